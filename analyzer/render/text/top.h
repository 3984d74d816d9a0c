/* One view of a live job: each rank's state, and the leading rows of its last seconds. */
#ifndef GP_TOP_TEXT_H
#define GP_TOP_TEXT_H
#include <stdio.h>

#include "read/live_job.h"

struct gp_top_view {
	struct gp_live_job *job; /* with at least one rank */
	size_t first_rank;	 /* among the job's; moved back if there is room */
	size_t top;		 /* rows of each table */
	unsigned columns;	 /* 0 for as many as it takes */
};

/* Returns 0, or a negative errno after a message. */
int gp_top_text(struct gp_top_view *view, FILE *out);

#endif
