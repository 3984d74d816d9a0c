/* The umon.out files that make up one recording. */
#ifndef GP_FILE_SET_H
#define GP_FILE_SET_H
#include "read/umon_file.h"

/* Some of a recording's records, in memory. */
struct gp_excerpt {
	GP_VEC(const struct gp_record *) records;
};

struct gp_recording_files {
	char *path; /* a directory, or one file */
	GP_VEC(struct gp_umon_file) files;
	struct gp_file_header header;	  /* of the first file that has one */
	const struct gp_excerpt *excerpt; /* read in place of the files, unless NULL */
	bool is_directory;
	bool is_live;
};

/* Lists and checks the files at files->path; a directory may turn out to have none. It waits for a
 * collector that is finishing, and until *deadline_ns for one that may be about to: the first wait sets
 * that, so that many live ranks share one. Returns 0, or a negative errno after a message. */
int gp_recording_files_list(struct gp_recording_files *files, uint64_t *deadline_ns);
void gp_recording_files_free(struct gp_recording_files *files);

#endif
