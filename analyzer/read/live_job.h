/* A job that is being recorded: its ranks as they come, and a profile of each one's last seconds. */
#ifndef GP_LIVE_JOB_H
#define GP_LIVE_JOB_H
#include "model/summary.h"
#include "read/tail.h"

struct gp_live_rank {
	uint32_t rank; /* GP_NONE in a job without ranks */
	struct gp_tail *tail;
	bool shares_recording;
	bool is_paused;
	bool has_process_left;
	uint64_t last_work_ns; /* the host's time; 0 before any */
	/* After gp_live_rank_read. */
	struct gp_profile profile;
	struct gp_summary summary;
};

/* Set the first three in a zeroed one. */
struct gp_live_job {
	const char *path;
	const char *chosen_ranks; /* a list such as 0,8-15; NULL for all */
	uint64_t window_ns;
	uint64_t stamp;
	bool is_found;
	struct gp_umon_decoder decoder;
	GP_VEC(struct gp_tail) tails;
	GP_VEC(struct gp_live_rank) ranks; /* in order */
};

/* Reads what is new, and lists the ranks anew. Returns 0, or a negative errno after a message; the ranks that
 * could be read are listed even then. */
int gp_live_job_advance(struct gp_live_job *job);
bool gp_live_job_is_over(const struct gp_live_job *job);
void gp_live_job_free(struct gp_live_job *job);

/* Builds its profile and summary, unless it has them. Returns 0, or a negative errno after a message. */
int gp_live_rank_read(struct gp_live_rank *rank);

#endif
