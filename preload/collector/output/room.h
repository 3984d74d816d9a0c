/* Keeps a recording within its size. It is written in stretches of a sixth of that. Once it has about half, a
 * thread rewrites each file with totals in place of the older stretches, and the new files are then renamed
 * over the old. Every record is in one file, so a kill at any moment leaves each counted once. */
#ifndef GP_ROOM_H
#define GP_ROOM_H
#include <pthread.h>

#include "output/rewrite.h"

typedef GP_VEC(struct gp_output_file *) gp_file_list;

struct gp_room {
	struct gp_file_set *set;
	gp_file_list *files;
	uint64_t max_bytes;
	uint64_t stretch_end_bytes; /* of the set, at which gp_room_tend is due */
	bool has_seen_init;	    /* since the last flush */
	bool has_seen_work;
	bool is_rewriting;
	bool has_thread;
	bool has_told;
	int error; /* no more room is made then */
	pthread_t thread;
	struct gp_rewrite rewrite;
};

/* max_bytes is 0 for no limit. */
void gp_room_open(struct gp_room *room, struct gp_file_set *set, gp_file_list *files, uint64_t max_bytes);
void gp_room_close(struct gp_room *room);

/* Between two records, and after each flush. Once, it returns the negative errno for which no more room can
 * be made: -EOVERFLOW if the coarsest totals do not fit. Otherwise 0. */
int gp_room_tend(struct gp_room *room);

/* Whether there is room for a file more. Call gp_room_size_chunks after adding it. */
bool gp_room_takes_file(const struct gp_room *room);
void gp_room_size_chunks(struct gp_room *room);

/* For each process that has called CUDA, before a flush; before is its last record, or NULL. */
void gp_room_see_process(struct gp_room *room, const struct gp_rec_process *process,
			 const struct gp_rec_process *before);
/* Decides whether this flush will stay in detail. */
void gp_room_choose_kept(struct gp_room *room);

#endif
