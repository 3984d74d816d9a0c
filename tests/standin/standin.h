/* What the stand-in offers to tests beyond cuda.h. */
#ifndef STANDIN_H
#define STANDIN_H
#include <cuda.h>
#include <stdbool.h>
#include <time.h>

#define MAX_DEVICES 8
/* A device's UUID is this plus its number, and then the bytes from 1 to 15. */
#define STANDIN_UUID_START 0xa0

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

enum standin_activity_kind {
	STANDIN_KERNEL = 1,
	STANDIN_COPY,
	STANDIN_SET,
	STANDIN_GRAPH_KERNEL,
	STANDIN_CONTEXT_END,
	STANDIN_FAULT,
	STANDIN_TO_GPU,
	STANDIN_TO_HOST,
	STANDIN_THRASHING,
};

enum standin_place {
	STANDIN_PAGEABLE,
	STANDIN_PINNED,
	STANDIN_DEVICE
};

/* What the driver tells the stand-in CUPTI. */
struct standin_activity {
	enum standin_activity_kind kind;
	const char *call, *name;
	unsigned grid[3], block[3];
	enum standin_place from, to;
	uint32_t device, stream;
	uint64_t start_ns, end_ns, address, amount;
};

void standin_observe(void (*observer)(const struct standin_activity *));

/* Gives this thread's next work its times on a GPU; with 0, it has no record. Returns whether anything
 * observes. */
bool standin_plan_work(const char *call, uint32_t stream, uint64_t start_ns, uint64_t end_ns);

#endif
