/* Writes a recording's files anew, each as its kept chunks, totals in place of the other old ones, and a copy
 * of its latest stretches. It knows the old files only from the disk, so it can run beside their writer. */
#ifndef GP_REWRITE_H
#define GP_REWRITE_H
#include <stdatomic.h>

#include "output/writer_file.h"

struct gp_rewrite_job {
	struct gp_output_file *live; /* the writer's; not for gp_rewrite_run */
	struct gp_output_file old;   /* its name and bounds, as they were at the start */
	struct gp_output_file new;
	uint64_t totals_end; /* in the new file */
	bool has_new;
};

/* Zeroed at first, and used again and again. */
struct gp_rewrite {
	GP_VEC(struct gp_rewrite_job) jobs;
	struct gp_file_set set; /* of the new files */
	unsigned coarseness;	/* of the totals; it rises until they fit */
	_Atomic bool is_cancelled;
	_Atomic bool is_done;
};

/* In this order. add returns 0 or -ENOMEM. The kept chunks and the totals of all files may take totals_bytes.
 */
int gp_rewrite_add(struct gp_rewrite *rewrite, struct gp_output_file *file);
void gp_rewrite_prepare(struct gp_rewrite *rewrite, const struct gp_file_set *live, uint64_t totals_bytes);
void gp_rewrite_run(struct gp_rewrite *rewrite);

/* Adds what the live files have gained, and replaces them. Returns 0, or a negative errno with the rest of
 * them as they were. No new file is left either way. */
int gp_rewrite_finish(struct gp_rewrite *rewrite, struct gp_file_set *live);

#endif
