/* What the GPU was given: kernels, graphs, copies and sets. */
#ifndef GP_WORK_H
#define GP_WORK_H
#include "model/profile.h"

/* The launches of one kernel with one shape, or the copies of one kind, in one phase. */
struct gp_work_summary {
	struct gp_work_summary_key {
		struct gp_work_key work; /* without size_bits */
		uint64_t phase;
	} key;
	struct gp_shape shape; /* one of them, where shapes are merged */
	struct gp_totals totals;
	uint64_t bytes;
	uint64_t gpu_ns;
	uint64_t heaviest_ns; /* of the part whose site this is */
	uint32_t site;
	bool has_gpu_ns;
	bool lacks_bytes;
	bool has_several_shapes;
};

typedef GP_TABLE(struct gp_work_summary) gp_work_list;

/* Fills a zeroed list, the longest first. Returns 0 or -ENOMEM. */
int gp_sum_kernels(gp_work_list *list, const struct gp_profile *profile, bool merges_shapes);
int gp_sum_copies(gp_work_list *list, const struct gp_profile *profile);

/* host-to-device and so on, or set. */
const char *gp_copy_name(const struct gp_work_key *copy);

static inline bool gp_work_is_launch(const struct gp_work_key *work)
{
	return work->kind == GP_WORK_KERNEL || work->kind == GP_WORK_GRAPH;
}

#endif
