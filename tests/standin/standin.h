/* What the stand-in offers to tests beyond cuda.h. */
#ifndef STANDIN_H
#define STANDIN_H
#include <cuda.h>
#include <time.h>

#define MAX_DEVICES 8

struct standin_arguments {
	long integers[12];
	double reals[10];
};

/* An entry point that no CUDA header declares. It copies its arguments, which overflow both kinds
 * of argument register, to *seen. */
typedef CUresult standin_future_fn(long, long, long, long, long, long, long, long, long, long, long, long,
				   double, double, double, double, double, double, double, double, double,
				   double, struct standin_arguments *seen);
standin_future_fn cuFutureEntryPoint;

static inline uint64_t standin_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* In the runtime: this thread's next runtime call returns no earlier than this time. */
void standin_hold_next_call(uint64_t until_ns);

/* Sleeps, and spins for the last part, which is more exact. */
void standin_wait_until(uint64_t time_ns);

#endif
