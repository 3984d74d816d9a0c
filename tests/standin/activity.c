/* Tells the stand-in CUPTI of each piece of work, with a real job's times if the replayer has given them.
 * Managed memory is made to move by rule: a kernel faults it in, and every wait gives that back. */
#include "driver.h"
#include <pthread.h>

#define BLOCK_BYTES 65536
#define THRASHING_VISITS 3
#define UNPLANNED_NS 1000
#define DEFAULT_STREAM 7

static void (*_Atomic observer)(const struct standin_activity *);
static __thread struct standin_activity plan;
static pthread_mutex_t residents_lock = PTHREAD_MUTEX_INITIALIZER;
static struct resident {
	uint64_t base, size_bytes;
	unsigned visits;
	bool is_on_gpu, was_prefetched;
} residents[64];

void standin_observe(void (*new_observer)(const struct standin_activity *))
{
	observer = new_observer;
}

bool standin_plan_work(const char *call, uint32_t stream, uint64_t start_ns, uint64_t end_ns)
{
	plan = (struct standin_activity){
		.call = call, .stream = stream, .start_ns = start_ns, .end_ns = end_ns
	};
	return observer;
}

bool activity_is_observed(void)
{
	return observer;
}

void activity_tell(struct standin_activity activity)
{
	if (!observer || (plan.call && !plan.start_ns && activity.kind <= STANDIN_GRAPH_KERNEL))
		return;
	activity.call = plan.call;
	activity.stream = plan.call ? plan.stream : DEFAULT_STREAM;
	activity.start_ns = plan.start_ns ?: standin_now_ns();
	activity.end_ns = plan.end_ns ?: activity.start_ns + UNPLANNED_NS;
	observer(&activity);
}

static void move(const struct resident *resident, enum standin_activity_kind kind, bool by_faults)
{
	for (uint64_t at = 0; at < resident->size_bytes; at += BLOCK_BYTES) {
		uint64_t left_bytes = resident->size_bytes - at;

		if (by_faults)
			activity_tell((struct standin_activity){
				STANDIN_FAULT, .address = resident->base + at, .amount = 1 });
		activity_tell((struct standin_activity){ kind, .address = resident->base + at,
							 .amount = left_bytes < BLOCK_BYTES ? left_bytes
											    : BLOCK_BYTES });
	}
}

void activity_touch(CUdeviceptr base, size_t size_bytes, bool is_prefetch)
{
	unsigned is_managed = 0;

	if (!observer || !memory_describe(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, base) || !is_managed)
		return;
	pthread_mutex_lock(&residents_lock);
	struct resident *resident = residents;

	while (resident < residents + COUNT(residents) - 1 && resident->base && resident->base != base)
		resident++;
	if (!resident->is_on_gpu) {
		*resident = (struct resident){ base, size_bytes, resident->visits + 1, true, is_prefetch };
		move(resident, STANDIN_TO_GPU, !is_prefetch);
		if (resident->visits >= THRASHING_VISITS)
			activity_tell((struct standin_activity){ STANDIN_THRASHING, .address = base,
								 .amount = size_bytes });
	}
	pthread_mutex_unlock(&residents_lock);
}

void activity_wait(void)
{
	if (!observer)
		return;
	pthread_mutex_lock(&residents_lock);
	for (struct resident *resident = residents; resident < residents + COUNT(residents); resident++) {
		if (resident->is_on_gpu && !resident->was_prefetched) {
			move(resident, STANDIN_TO_HOST, false);
			resident->is_on_gpu = false;
		}
	}
	pthread_mutex_unlock(&residents_lock);
}
