/* When a thread was on a CPU, in bounded memory: the older the time, the coarser the record of it.
 * A thread counts nothing while it waits, so this places a count between two readings. */
#ifndef GP_TIMELINE_H
#define GP_TIMELINE_H
#include "gp_containers.h"

#define GP_TIMELINE_SPANS 64

struct gp_span {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t run_ns; /* less than its length once it has swallowed waits */
};

/* A zeroed one is empty. */
struct gp_timeline {
	GP_VEC(struct gp_span) spans;
	uint64_t running_since_ns; /* 0 while it waits */
};

void gp_timeline_run(struct gp_timeline *timeline, uint64_t time_ns);
void gp_timeline_wait(struct gp_timeline *timeline, uint64_t time_ns);
void gp_timeline_free(struct gp_timeline *timeline);

/* The part of an interval from its first moment on a CPU to its last; run_ns is 0 if it has none. */
struct gp_span gp_timeline_narrow(const struct gp_timeline *timeline, uint64_t start_ns, uint64_t end_ns);

struct gp_share {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t value;
};

#define GP_TIMELINE_MARKS 8

/* Divides a count at the marks (rising, and 0 for none) by the time on a CPU between them. shares has room
 * for GP_TIMELINE_MARKS + 1; the result is their number, at least 1, and they add up to the count. */
size_t gp_timeline_split(const struct gp_timeline *timeline, struct gp_share whole,
			 const uint64_t marks[GP_TIMELINE_MARKS], struct gp_share *shares);

#endif
