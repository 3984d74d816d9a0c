/* Turns the hosts' ticks into CLOCK_MONOTONIC, the clock of the samples.
 *
 * The two clocks are read together now and then, and a tick lies on the line between the readings around
 * it. So later ticks never give earlier times, and adjustments of the clock are followed. */
#ifndef GP_CALLS_TICKS_H
#define GP_CALLS_TICKS_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GP_ANCHOR_LIMIT 4096U

struct gp_anchor {
	uint64_t tick;
	uint64_t time_ns;
};

struct gp_ticks {
	bool are_cycles; /* otherwise they are the clock's own nanoseconds */
	size_t count;
	struct gp_anchor anchors[GP_ANCHOR_LIMIT];
};

/* Uses the cycle counter if it is invariant and the kernel trusts it. Takes some tens of microseconds. */
void gp_ticks_open(struct gp_ticks *ticks);

/* Ignores a reading that is not later than the last on both clocks. */
void gp_ticks_add_anchor(struct gp_ticks *ticks, struct gp_anchor anchor);

/* Any tick gives a time between the opening and now. */
uint64_t gp_ticks_time_ns(struct gp_ticks *ticks, uint64_t tick);
uint64_t gp_ticks_length_ns(const struct gp_ticks *ticks, uint64_t length);
uint32_t gp_ticks_per_ms(const struct gp_ticks *ticks);

#endif
