/* Chooses where a recording goes, and makes room there without losing an earlier one. */
#ifndef GP_OUTPUT_DIRECTORY_H
#define GP_OUTPUT_DIRECTORY_H
#include <limits.h>
#include <sys/types.h>

#include "gp_config.h"
#include "output/writer.h"

struct gp_directory_request {
	const char *pattern; /* as GPUPROF_OUTPUT, or NULL */
	pid_t pid;
	struct gp_rank rank;
	bool keep_apart; /* it outlived its parent's collector, whose recording must stay where it is */
};

struct gp_directory {
	int fd;
	char path[PATH_MAX];	   /* absolute */
	char shown[PATH_MAX];	   /* as the user would write it */
	char job_folder[PATH_MAX]; /* likewise, without rank-N */
	char first_file[32];
	bool is_kept_apart;
	bool moved_earlier;
};

/* Returns 0, or -ENAMETOOLONG. The pattern must have passed gp_config_is_output. */
int gp_directory_expand(const struct gp_directory_request *request, char path[PATH_MAX]);

/* Also opens the writer, whose directory_fd it sets. Returns 0, or a negative errno after a message. */
int gp_directory_open(struct gp_directory *directory, const struct gp_directory_request *request,
		      struct gp_writer_options *options, struct gp_writer **writer);

/* Removes a folder of its own, with the recording in it. */
void gp_directory_discard(const struct gp_directory *directory);

enum gp_occupant {
	GP_OCCUPANT_NONE,
	GP_OCCUPANT_WITHOUT_CUDA,
	GP_OCCUPANT_WITH_CUDA,
	GP_OCCUPANT_FOREIGN, /* not ours to move */
	GP_OCCUPANT_FINISHING,
	GP_OCCUPANT_LIVE,
};

/* earlier.c: what has the names of a recording's files in a folder. */
enum gp_occupant gp_earlier_find(int folder);
int gp_earlier_remove(int folder);
/* Returns 1 if it is now in umon.old, 0 if it was worth less than what is there, or a negative errno. */
int gp_earlier_move(int folder, enum gp_occupant occupant);

/* As openat, for a folder, and never through a link. */
int gp_open_subfolder(int folder, const char *name);

#endif
