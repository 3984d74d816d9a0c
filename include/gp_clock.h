/* Clock readings in nanoseconds. Safe in signal handlers. */
#ifndef GP_CLOCK_H
#define GP_CLOCK_H
#include <stdint.h>
#include <time.h>

#define GP_US UINT64_C(1000)
#define GP_MS UINT64_C(1000000)
#define GP_SECOND UINT64_C(1000000000)

static inline uint64_t gp_clock_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * GP_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t gp_now_ns(void)
{
	return gp_clock_ns(CLOCK_MONOTONIC);
}

/* So long from now, as the timed waits of threads and semaphores take it. */
static inline struct timespec gp_deadline(uint64_t length_ns)
{
	uint64_t time_ns = gp_clock_ns(CLOCK_REALTIME) + length_ns;

	return (struct timespec){ (time_t)(time_ns / GP_SECOND), (long)(time_ns % GP_SECOND) };
}

#endif
