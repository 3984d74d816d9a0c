#include "calls/idle.h"

#include <string.h>

#include "calls/contexts.h"
#include "gp_idle.h"

/* Brief gaps have their own records at this pace, after a start in which some thousands do. */
#define OWN_RECORD_US 10000U
#define OWN_RECORD_CREDIT 4096U
/* In gp_idle_since. */
#define BY_MAIN_THREAD 1U
#define CU_STREAM_NON_BLOCKING 1U
/* Of hStream in CUlaunchConfig, in words. */
#define CONFIGURED_STREAM 4

_Alignas(64) _Atomic uint64_t gp_idle_since;

static bool send_gap(const struct gp_idle_gap *gap)
{
	struct gp_message *message = gp_host_reserve(GP_MESSAGE_IDLE, sizeof(*message) + sizeof(*gap), true);

	if (!message)
		return false;
	memcpy(message + 1, gap, sizeof(*gap));
	gp_host_commit(message);
	return true;
}

/* Only one thread is here at a time, since no gap opens while it is busy. */
static void count_gap(gp_thread_calls *calls, struct gp_idle_gap gap)
{
	static uint64_t paid_until;
	struct gp_idle_gap *unsent = &calls->process->unsent_idle;
	uint64_t cost = gp_ticks_of_us(calls, OWN_RECORD_US), length = gap.end - gap.start;
	uint64_t quantum = gp_ticks_of_us(calls, GP_IDLE_QUANTUM_NS / GP_US);
	/* A gap that teardown ends must not be paid for in steady. */
	bool is_own = length >= quantum || calls->is_exiting ||
		      gp_afford(&paid_until, gap.end, cost, OWN_RECORD_CREDIT * cost);

	gap.wall = is_own ? length : gp_idle_choose(&unsent->wall, length, quantum);
	if (is_own && send_gap(&gap))
		return;
	if (!is_own && gap.wall && send_gap(&gap))
		gap.wall = 0;
	gap.wall += unsent->wall;
	*unsent = gap;
}

/* Work may begin as soon as the call that submits it has. */
static void close_gap(gp_thread_calls *calls, uint64_t start)
{
	uint64_t since = gp_idle_since ? atomic_exchange(&gp_idle_since, 0) : 0;
	uint64_t end = since ? gp_feeds_done_until(since, start) : 0;

	if (end > since)
		count_gap(calls,
			  (struct gp_idle_gap){ since, end, .is_for_main_thread = since & BY_MAIN_THREAD });
}

/* At the return of the outermost call, if it found work done. If the main thread waited and another goes on,
 * as PyTorch's backward pass does, the delay is the main one's. */
static void open_gap(const gp_thread_calls *calls, const struct gp_finished_call *call)
{
	uint64_t none = 0, since = (call->end | BY_MAIN_THREAD) + 1;

	if (!call->key.outer && calls->last_finish >= call->start && !gp_idle_since && gp_feeds_are_done())
		atomic_compare_exchange_strong(&gp_idle_since, &none,
					       since | (calls->main_pid && calls->feed ? BY_MAIN_THREAD : 0));
}

static void submit(gp_thread_calls *calls, uint64_t stream, const struct gp_finished_call *call)
{
	if (calls->process->open_captures && gp_feeds_is_capturing(calls, stream)) {
		calls->last_captured = call->end;
		return;
	}
	close_gap(calls, call->start);
	if (stream != calls->feed->quick_stream)
		gp_feeds_choose(calls, stream);
	atomic_store_explicit(&calls->feed->submitted, call->end, memory_order_release);
}

static uint64_t argument_of(struct gp_stream_role role, const struct gp_arguments *arguments)
{
	return role.argument == GP_NO_ARGUMENT ? 0 : gp_argument(arguments, role.argument);
}

static uint64_t word_at(uint64_t address, size_t index)
{
	return address ? ((const uint64_t *)address)[index] : 0;
}

static bool copies_to_host(const gp_thread_calls *calls, const struct gp_finished_call *call)
{
	return call->key.tail && call->bytes &&
	       calls->process->work.works[call->key.tail].direction == GP_DIRECTION_DEVICE_TO_HOST;
}

static void follow_submission(gp_thread_calls *calls, struct gp_stream_role role,
			      const struct gp_arguments *arguments, const struct gp_finished_call *call)
{
	struct gp_feed *busy = calls->feed;
	uint64_t given = argument_of(role, arguments);

	atomic_store_explicit(&busy->busy_since, call->start, memory_order_relaxed);
	if (call->result)
		;
	else if (role.kind == GP_ROLE_SUBMITS)
		submit(calls, given ?: role.default_stream, call);
	else if (role.kind == GP_ROLE_SUBMITS_AS_CONFIGURED)
		submit(calls, word_at(given, CONFIGURED_STREAM) ?: role.default_stream, call);
	/* Where the driver's call was not seen, the runtime may have gone another way. */
	else if (role.kind == GP_ROLE_MAY_SUBMIT ||
		 (busy->submitted < call->start && calls->last_captured < call->start &&
		  (given || role.argument == GP_NO_ARGUMENT)))
		submit(calls, GP_STREAM_UNKNOWN, call);
	atomic_store_explicit(&busy->busy_since, 0, memory_order_release);
	if (call->result || !role.is_plain_copy)
		return;
	/* Other plain copies may return before they are done. */
	if (copies_to_host(calls, call)) {
		gp_feeds_await_stream(calls, calls->feed->stream, call->start, true);
		calls->feed->done = calls->feed->stream ? calls->feed->submitted : calls->feed->done;
		calls->last_finish = call->end;
	}
	open_gap(calls, call);
}

static void follow_wait(gp_thread_calls *calls, struct gp_stream_role role, uint64_t given,
			const struct gp_finished_call *call)
{
	if ((role.kind == GP_ROLE_AWAITS_STREAM &&
	     gp_feeds_await_stream(calls, given ?: role.default_stream, call->start, false)) ||
	    (role.kind == GP_ROLE_AWAITS_EVENT && gp_feeds_await_event(given, call->start)) ||
	    (role.kind == GP_ROLE_AWAITS_CONTEXT &&
	     gp_feeds_await_context(given ?: gp_context_known(calls), call->start)))
		calls->last_finish = call->end;
	open_gap(calls, call);
}

static void follow_order(gp_thread_calls *calls, struct gp_stream_role role,
			 const struct gp_arguments *arguments, const struct gp_finished_call *call)
{
	uint64_t first = gp_argument(arguments, 0), second = gp_argument(arguments, 1);
	uint64_t given = argument_of(role, arguments);
	bool is_plain = role.argument != GP_NO_ARGUMENT && !((uint32_t)given & CU_STREAM_NON_BLOCKING);

	switch (role.kind) {
	/* With flags, these two make nodes of a graph. */
	case GP_ROLE_RECORDS_EVENT:
		gp_feeds_record_event(calls, first,
				      (uint32_t)given ? GP_STREAM_UNKNOWN : second ?: role.default_stream, call);
		break;
	case GP_ROLE_JOINS_EVENT:
		if (!(uint32_t)given)
			gp_feeds_join_event(calls, first ?: role.default_stream, second, call);
		break;
	case GP_ROLE_CHANGES_EVENT:
		gp_feeds_forget_event(given);
		break;
	case GP_ROLE_MAKES_EVENT:
		gp_feeds_forget_event(word_at(given, 0));
		break;
	case GP_ROLE_MAKES_STREAM:
		gp_feeds_add_stream(word_at(first, 0),
				    role.argument == GP_NO_ARGUMENT ? 0 : gp_context_known(calls), is_plain);
		break;
	case GP_ROLE_BEGINS_CAPTURE:
		gp_feeds_begin_capture(calls, given ?: role.default_stream, call->end);
		break;
	case GP_ROLE_ENDS_CAPTURE:
		gp_feeds_end_captures(call->end);
		break;
	case GP_ROLE_CHANGES_CONTEXT:
		if (calls->feed && calls->feed->context != gp_context_known(calls))
			calls->feed->quick_stream = GP_NO_QUICK_STREAM;
		break;
	}
}

void gp_idle_follow(gp_thread_calls *calls, struct gp_stream_role role, const struct gp_arguments *arguments,
		    const struct gp_finished_call *call)
{
	if (role.kind >= GP_ROLE_RUNTIME_SUBMITS)
		follow_submission(calls, role, arguments, call);
	else if (role.kind <= GP_ROLE_AWAITS_CONTEXT)
		follow_wait(calls, role, argument_of(role, arguments), call);
	else
		follow_order(calls, role, arguments, call);
}

void gp_idle_start_process(void)
{
	if (gp_idle_since)
		gp_idle_since = 0;
	gp_feeds_reset();
}

void gp_idle_end_process(void)
{
	struct gp_shared_thread *thread = gp_idle_since ? gp_calls_thread() : NULL;
	uint64_t since = thread ? atomic_exchange(&gp_idle_since, 0) : 0;
	uint64_t end = since ? gp_feeds_done_until(since, gp_tick(&thread->calls)) : 0;

	if (end > since)
		send_gap(&(struct gp_idle_gap){ since, end, end - since, true });
}
