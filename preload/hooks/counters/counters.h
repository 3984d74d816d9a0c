/* A thread reads its own counters at the marks that bound the phases, so that they need no interpolation.
 * Everything here preserves errno and is safe in signal handlers. */
#ifndef GP_HOST_COUNTERS_H
#define GP_HOST_COUNTERS_H
#include "gp_channel.h"

/* Between a framework's launches a reading takes about 3 us, and it is earned by about 3 ms. A thread may run
 * up a debt, so that a program with few calls has a reading at every one. */
#define GP_TICKS_FOR_A_READING (UINT64_C(1) << 23)
#define GP_DEBT_TICKS (256 * GP_TICKS_FOR_A_READING)

/* For a moment that comes once. It costs two system calls. */
void gp_counters_read(struct gp_shared_thread *thread, enum gp_moment moment);
void gp_counters_read_before_mark(struct gp_shared_thread *thread, enum gp_moment moment);

void gp_counters_read_paced(struct gp_shared_thread *thread, enum gp_moment moment, uint64_t tick);

/* For a moment that recurs, such as the return of each launch. tick is the present on any rising clock of
 * 1 to 5 ticks a nanosecond. Most calls of a fast series cost one comparison. A wait often ends such a
 * series, and the phase with it, so it may run up twice the debt. */
static inline void gp_counters_offer(struct gp_shared_thread *thread, enum gp_moment moment, uint64_t tick,
				     bool is_wait)
{
	if (__builtin_expect(tick + (is_wait ? GP_DEBT_TICKS : 0) >= thread->counters.next_tick, 0))
		gp_counters_read_paced(thread, moment, tick);
}

#endif
