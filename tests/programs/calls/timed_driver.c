/* Goes in front of the stand-in driver, and gives work a duration: a kernel runs for grid_x milliseconds.
 * Streams are the numbers 0 to 3, and an event is the number of its stream. */
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "scenes.h"

#define NOT_READY 600

static _Atomic int64_t busy_until_ms[4];
static atomic_bool is_capturing[4];

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int query(uintptr_t stream)
{
	return now_ms() < busy_until_ms[stream] ? NOT_READY : 0;
}

static int wait_for(uintptr_t first, uintptr_t last)
{
	for (uintptr_t stream = first; stream <= last; stream++)
		while (query(stream))
			pause_ms(1);
	return 0;
}

int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
		   unsigned block_y, unsigned block_z, unsigned shared_bytes, uintptr_t stream)
{
	if (!is_capturing[stream])
		busy_until_ms[stream] = now_ms() + grid_x;
	return 0;
}

int cuStreamQuery(uintptr_t stream)
{
	return query(stream);
}

int cuEventQuery(uintptr_t stream)
{
	return query(stream);
}

/* On an idle stream too, an event takes a moment. */
int cuEventRecord(uintptr_t event, uintptr_t stream)
{
	if (!query(stream))
		busy_until_ms[stream] = now_ms() + 2;
	return 0;
}

int cuStreamSynchronize(uintptr_t stream)
{
	return wait_for(stream, stream);
}

int cuCtxSynchronize(void)
{
	return wait_for(0, 2);
}

int cuStreamBeginCapture_v2(uintptr_t stream)
{
	is_capturing[stream] = true;
	return 0;
}

int cuStreamEndCapture(uintptr_t stream)
{
	is_capturing[stream] = false;
	return 0;
}

int cuGraphInstantiateWithFlags(void)
{
	return 0;
}

int cuStreamWriteValue32_v2(void)
{
	return 0;
}
