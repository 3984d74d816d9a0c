/* Replays a real job's runtime calls on the stand-in, each on its own thread and at its own time. */
#include "calls.h"
#include "standin.h"
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Lets the threads start before their first calls are due. */
#define LEAD_NS 2000000

static struct trace trace;
static double speed = 1;
static uint64_t origin_ns;
/* Only under the stand-in CUPTI. The GPU's clock starts with the first work, however late that is. */
static _Atomic uint64_t gpu_origin_ns;

static struct thread {
	pthread_t id;
	_Atomic uint64_t pending_end_ns; /* in the trace, of its first call that has not returned */
	uint64_t late_ns;
} threads[MAX_THREADS];

static uint64_t due_ns(uint64_t trace_ns)
{
	return origin_ns + (uint64_t)((double)trace_ns / speed);
}

/* Returns the thread's first call from this one on, or NULL, and tells the other threads. */
static const struct call *advance(struct thread *thread, const struct call *call)
{
	const struct call *end = trace.calls + trace.call_count;

	while (call < end && &threads[call->thread] != thread)
		call++;
	thread->pending_end_ns = call < end ? call->end_ns : UINT64_MAX;
	return call < end ? call : NULL;
}

/* On a busy machine times slip, but a call still follows all that had returned before it in the trace. */
static void wait_for_turn(const struct call *call)
{
	standin_wait_until(due_ns(call->start_ns));
	for (unsigned i = 0; i < trace.thread_count; i++)
		while (threads[i].pending_end_ns < call->start_ns)
			usleep(10);
}

static void plan_work(const struct call *call)
{
	uint64_t unset = 0;

	if (!standin_plan_work(call->player->name, 0, 0, 0) || !call->gpu_end_ns)
		return;
	atomic_compare_exchange_strong(&gpu_origin_ns, &unset, standin_now_ns() - call->start_ns);
	standin_plan_work(call->player->name, call->lane, gpu_origin_ns + call->gpu_start_ns,
			  gpu_origin_ns + call->gpu_end_ns);
}

static void do_nothing(void *unused)
{
}

/* Work with no record, on each side of the GPU's: some traces end while it still works, and calls may be
 * late. */
static void enclose_gpus_work(void)
{
	for (const struct call *call = trace.calls; gpu_origin_ns && call < trace.calls + trace.call_count;
	     call++)
		standin_wait_until(gpu_origin_ns + call->gpu_end_ns);
	cuLaunchHostFunc(NULL, do_nothing, NULL);
}

static void *replay_thread(void *argument)
{
	struct thread *thread = argument;

	for (const struct call *call = advance(thread, trace.calls); call; call = advance(thread, call + 1)) {
		wait_for_turn(call);
		uint64_t late_ns = standin_now_ns() - due_ns(call->start_ns);

		if (late_ns > thread->late_ns)
			thread->late_ns = late_ns;
		plan_work(call);
		standin_hold_next_call(due_ns(call->end_ns));
		cudaError_t error = call->player->play(call);

		if (error)
			errx(1, "%s at %" PRIu64 " ns gave %d", call->player->name, call->start_ns, error);
	}
	return NULL;
}

/* Returns how late the latest call began. */
static uint64_t replay(void)
{
	uint64_t late_ns = 0;

	origin_ns = standin_now_ns() + LEAD_NS;
	for (unsigned i = 1; i < trace.thread_count; i++)
		if (pthread_create(&threads[i].id, NULL, replay_thread, &threads[i]) != 0)
			errx(1, "thread %u could not be started", i);
	replay_thread(&threads[0]);
	for (unsigned i = 0; i < trace.thread_count; i++) {
		if (i)
			pthread_join(threads[i].id, NULL);
		if (threads[i].late_ns > late_ns)
			late_ns = threads[i].late_ns;
	}
	return late_ns;
}

int main(int count, char **arguments)
{
	char *end = "";

	if (count == 3)
		speed = strtod(arguments[2], &end);
	if (count < 2 || count > 3 || *end || !(speed > 0))
		errx(2, "usage: replayer TRACE [SPEED], where SPEED is above 0");
	trace_read(&trace, arguments[1]);
	calls_prepare(&trace);
	if (standin_plan_work(NULL, 0, 0, 0))
		enclose_gpus_work();
	uint64_t late_ns = replay();

	if (gpu_origin_ns)
		enclose_gpus_work();
	calls_finish();
	printf("{\"driver\": \"stand-in (not a GPU)\", \"calls\": %zu, \"origin_ns\": %" PRIu64
	       ", \"gpu_origin_ns\": %" PRIu64 ", \"late_ns\": %" PRIu64 "}\n",
	       trace.call_count, origin_ns, (uint64_t)gpu_origin_ns, late_ns);
	return 0;
}
