/* NVTX ranges, summed over threads: by phase, and by rank. */
#ifndef GP_RANGE_SUMS_H
#define GP_RANGE_SUMS_H
#include "model/profile.h"

/* The ranges of one name: in one phase or GP_NONE for all, and of one rank or GP_NONE for all. */
struct gp_range_key {
	const char *name;
	uint32_t phase;
	uint32_t rank;
};

struct gp_range_summary {
	struct gp_range_key key;
	struct gp_totals totals;
	uint32_t process; /* one that has such ranges */
};

typedef GP_TABLE(struct gp_range_summary) gp_range_list;

struct gp_range_bin {
	struct gp_range_key key;
	const struct gp_duration_row *row;
};

struct gp_range_sums {
	gp_range_list by_phase;		  /* the longest in total first */
	gp_range_list by_rank;		  /* names in that order, each with its ranks in theirs */
	GP_VEC(struct gp_range_bin) bins; /* by name, then rank */
};

/* Return 0, or -ENOMEM. */
int gp_range_sums_build(struct gp_range_sums *sums, const struct gp_profile *profile);
void gp_range_sums_free(struct gp_range_sums *sums);

/* NAN where the recording cannot give one. */
struct gp_range_times {
	double mean_ns;
	double median_ns;
	double p99_ns;
};

/* Of all the ranges in these rows, taken together. Their names may be any copies. Returns 0, or -ENOMEM. */
int gp_range_times_of(struct gp_range_times *times, const struct gp_range_sums *sums,
		      const struct gp_range_summary *rows, size_t row_count);

/* Whether no range of this name can be among those that were counted under a shared one, for lack of room. */
bool gp_range_was_named(const struct gp_profile *profile, const char *name);

#endif
