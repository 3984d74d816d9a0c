/* How the threads' wall time divides, and the wait that holds a run up. */
#ifndef GP_MODEL_WAITS_H
#define GP_MODEL_WAITS_H
#include "model/callers.h"

#define GP_WALL_EVENT "wall-clock"

const char *gp_wait_reason_name(enum gp_wait_reason reason);

static inline const char *gp_sighting_state(const struct gp_sighting *sighting)
{
	return sighting->reason == GP_NONE ? "running" : gp_wait_reason_name(sighting->reason);
}

/* A stack with one more frame, for what it waits in, if it has room. GP_NONE when memory has run out. */
uint32_t gp_wait_stack(struct gp_profile *profile, uint32_t caller, const char *name, enum gp_code_kind kind);

/* The user's function and line. Only where there is none, or for the GPU, is the library worth naming. */
struct gp_caller gp_wait_caller(const struct gp_profile *profile, const struct gp_wait_row *row);

/* Once every row has been read: fills in each thread's times, and chooses those that lead. Returns 0 or
 * -ENOMEM. */
int gp_waits_sum(struct gp_profile *profile);

/* One place at which a leading thread spent much of a phase, blocked on something other than the GPU. */
struct gp_stall {
	const struct gp_wait_row *row; /* the largest there; NULL if there is no such place */
	uint64_t wall_ns;
	double percent; /* of the phase */
};

/* In one phase, or GP_ALL_PHASES. */
struct gp_stall gp_find_stall(const struct gp_profile *profile, unsigned wanted);

/* wall_stacks.c. Fills profile->wall_samples from the samples and the waits, before a summary is built.
 * Returns 0 or -ENOMEM. */
int gp_wall_stacks_build(struct gp_profile *profile);

/* Makes those the profile's samples. */
void gp_wall_stacks_select(struct gp_profile *profile);

#endif
