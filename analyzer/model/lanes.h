/* Further rows for the HTML timeline and the trace: labelled spans, or a value over time. A lane that
 * outgrows its room joins its short neighbours, so no stretch of it ever looks empty. */
#ifndef GP_LANES_H
#define GP_LANES_H
#include "gp_containers.h"

struct gp_profile;

struct gp_lane_kind {
	const char *name; /* of one span, in the legend and as the trace's category: "step" */
	const char *mark; /* what is_marked says of an item: "slow" */
	const char *unit; /* makes it a lane of values: "%", "bytes", "W" */
	double full;	  /* the value that fills the lane; 0 for its peak */
};

struct gp_lane_item {
	uint64_t start_ns;
	uint64_t end_ns;
	const char *name;   /* NULL for the kind's */
	const char *detail; /* or NULL */
	double value;	    /* where the kind has a unit; the mean of those that are joined */
	uint32_t stack;	    /* only with has_stack */
	bool has_stack;
	bool is_marked;
	/* Set here: how many it stands for, and the sum of their lengths. */
	uint64_t count;
	uint64_t covered_ns;
};

typedef GP_VEC(struct gp_lane_item) gp_lane_items;

struct gp_lane {
	struct {
		const struct gp_lane_kind *kind;
		const char *name;
		uint64_t process; /* GP_NONE for the machine */
	} key;
	gp_lane_items items; /* by start, and the longer first, once the input is read */
};

struct gp_lanes {
	GP_TABLE(struct gp_lane) list;
	size_t limit; /* of items in all; 0 where the command draws no lanes */
	size_t added; /* since they last were within it */
};

/* Adds an item, in any order, to the lane of this kind, process and name. It cleans and copies the texts, and
 * does nothing where the command draws no lanes. Returns 0 or -ENOMEM, with no message. */
int gp_lane_add(struct gp_profile *profile, const struct gp_lane_kind *kind, uint32_t process,
		const char *name, struct gp_lane_item item);

/* The most that each lane may hold, so that all hold about limit. */
size_t gp_lanes_share(const struct gp_lanes *lanes, size_t limit);

/* Orders the items, and joins short neighbours until at most limit, which is not 0, are left. */
void gp_lane_items_fit(gp_lane_items *items, size_t limit);

/* After the last item. */
void gp_lanes_fit(struct gp_lanes *lanes);
void gp_lanes_free(struct gp_lanes *lanes);

#endif
