/* The time in which the GPU had no work, and where the program was meanwhile. */
#ifndef GP_MODEL_IDLE_H
#define GP_MODEL_IDLE_H
#include "model/callers.h"

/* That of the rank with the largest share; NULL if none was measured. */
const struct gp_idle_time *gp_idle_leading(const struct gp_profile *profile);

double gp_idle_percent(const struct gp_idle_time *idle);

/* "running", or a wait's reason; NULL for what nothing explains. */
const char *gp_idle_reason_name(uint32_t reason);

static inline bool gp_idle_has_cause(const struct gp_profile *profile, const struct gp_idle_time *idle,
				     const struct gp_idle_cause *cause)
{
	return profile->processes.items[profile->threads.items[cause->key.thread].process].rank == idle->key;
}

/* The causes that a user would name alike. */
struct gp_idle_place {
	struct {
		struct gp_caller caller;
		uint64_t reason;
	} key;
	uint64_t wall_ns;
	const struct gp_idle_cause *largest;
	struct gp_caller caller; /* with the line that has the most */
};

typedef GP_TABLE(struct gp_idle_place) gp_idle_places;

/* Fills a zeroed list, the largest first: with every line and reason for a table, or else with the functions
 * behind recurring gaps. Returns 0 or -ENOMEM. */
int gp_idle_places_find(gp_idle_places *places, const struct gp_profile *profile,
			const struct gp_idle_time *idle, bool is_for_table);

#endif
