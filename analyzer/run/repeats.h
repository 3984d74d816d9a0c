/* Launches one run after another, each with a recording of its own, until all are done or a signal comes. */
#ifndef GP_REPEATS_H
#define GP_REPEATS_H
#include "run/launch.h"

/* Set what applies of the first three in a zeroed one. */
struct gp_repeats {
	const char *name;      /* of the gpuprof command that asks */
	const char *directory; /* keeps the recordings; NULL for a temporary one */
	size_t count;
	size_t done_count;
	int interrupt; /* the signal that asked us to stop, or 0 */
	char temporary[PATH_MAX];
};

/* Where a directory keeps the recording of a run. Runs count from 1. */
void gp_repeats_path(char path[PATH_MAX], const char *directory, size_t number);

/* The runs that a directory keeps; any other input is its own only run. Set input in a zeroed one. */
struct gp_kept_runs {
	const char *input;
	const char *path; /* of the latest */
	size_t count;
	char kept[PATH_MAX];
};

/* Returns 1 for a run, 0 at the end, or a negative errno after a message. */
int gp_kept_runs_next(struct gp_kept_runs *runs);

/* Makes the temporary directory, if one is needed. Returns 0, or a negative errno after a message, which
 * ends with remedy, if there is a better one than to set TMPDIR. */
int gp_repeats_open(struct gp_repeats *repeats, const char *remedy);

bool gp_repeats_remain(const struct gp_repeats *repeats);

/* As gp_launch_run. The launch's output, if it has one, is no pattern. An interrupted run is not done. */
int gp_repeats_run_next(struct gp_repeats *repeats, struct gp_launch launch, struct gp_launch_result *result);

/* Removes the temporary directory. */
void gp_repeats_close(struct gp_repeats *repeats);

/* Ends by the interrupt, if one came. Otherwise returns status. */
int gp_repeats_end(const struct gp_repeats *repeats, int status);

#endif
