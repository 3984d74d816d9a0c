#include "calls/phase_marks.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "calls/entries.h"
#include "calls/names.h"

/* Waits this close together are one wait, for several streams or devices. */
#define SAME_WAIT_US 10000U
/* A wait that takes one part in this many of the time since the last one had work to wait for. */
#define BLOCKED_PARTS 10U

/* What C++ destroys thread_local objects with. */
int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, void *in_library);

/* Returns whether this thread was the one to set it. */
static bool set_mark_once(struct gp_shared_process_calls *process, _Atomic uint64_t *mark, uint64_t tick)
{
	uint64_t unset = 0;

	if (!atomic_compare_exchange_strong(mark, &unset, tick))
		return false;
	gp_set_firm_bound(process, tick);
	return true;
}

static void mark_exit_call(void *unused)
{
	struct gp_shared_thread *thread = gp_host_current;

	(void)unused;
	/* A child of vfork has its parent's memory. */
	if (!thread || !thread->calls.process || thread->calls.main_pid != getpid())
		return;
	thread->calls.is_exiting = true;
	thread->calls.is_in_steady = false;
	atomic_store(&thread->calls.process->exit_call, gp_tick(&thread->calls));
}

/* exit runs its thread's destructors before any handler, whenever that was registered. */
static void watch_for_exit(gp_thread_calls *calls)
{
	static char in_library;
	int saved_errno = errno;

	if (syscall(SYS_gettid) == getpid()) {
		calls->main_pid = getpid();
		__cxa_thread_atexit_impl(mark_exit_call, NULL, &in_library);
	}
	errno = saved_errno;
}

/* Another thread may end a capture. */
static bool is_capturing(gp_thread_calls *calls)
{
	if (!atomic_load(&calls->process->open_captures))
		calls->open_captures = 0;
	return calls->open_captures;
}

static void refresh(gp_thread_calls *calls)
{
	calls->is_in_steady =
		atomic_load(&calls->process->latest_submission) && !calls->is_exiting && !is_capturing(calls);
}

/* Whether steady was over when the exit handlers began. */
static bool is_tearing_down(const gp_thread_calls *calls)
{
	return calls->is_exiting &&
	       atomic_load(&calls->process->first_work) < atomic_load(&calls->process->exit_call);
}

void gp_phase_marks_prolong_init(struct gp_shared_thread *thread, uint64_t end)
{
	if (GP_PEEK(thread->calls.process->first_work))
		return;
	GP_POKE(thread->calls.process->latest_bound, end);
	gp_counters_offer(thread, GP_MOMENT_SETUP_DONE, end, false);
}

void gp_phase_marks_weigh_wait(struct gp_shared_thread *thread, uint64_t start, uint64_t end)
{
	gp_thread_calls *calls = &thread->calls;
	uint64_t submission = GP_PEEK(calls->process->latest_submission);
	uint64_t wait = GP_PEEK(calls->process->latest_wait);
	bool is_pending = submission > wait;
	int64_t idle = (int64_t)(start - (is_pending ? submission : wait));
	bool has_blocked = (int64_t)((end - start) * BLOCKED_PARTS) >= idle;

	if (!GP_PEEK(calls->process->first_work))
		return;
	if (is_tearing_down(calls)
		    ? idle < 0 || (is_pending && has_blocked)
		    : is_pending || has_blocked || idle < (int64_t)gp_ticks_of_us(calls, SAME_WAIT_US))
		gp_phase_marks_prolong(thread, GP_TRAIT_COMPLETES, end);
}

/* Each stream or event is found done once after a submission, so that polling alone prolongs nothing. */
void gp_phase_marks_weigh_poll(struct gp_shared_thread *thread, uint64_t end)
{
	gp_thread_calls *calls = &thread->calls;
	uint64_t submission = GP_PEEK(calls->process->latest_submission);

	if (!submission || (is_tearing_down(calls) && calls->last_not_ready < submission))
		return;
	if (calls->done_handles_as_of != submission)
		calls->done_handle_count = 0;
	calls->done_handles_as_of = submission;
	if (calls->done_handle_count >= GP_DONE_HANDLE_LIMIT)
		return;
	for (unsigned i = 0; i < calls->done_handle_count; i++)
		if (calls->done_handles[i] == calls->polled_handle)
			return;
	calls->done_handles[calls->done_handle_count++] = calls->polled_handle;
	gp_phase_marks_prolong(thread, GP_TRAIT_COMPLETES, end);
}

static void follow_switch(struct gp_shared_thread *thread, enum gp_call_class class,
			  const struct gp_finished_call *call)
{
	gp_thread_calls *calls = &thread->calls;
	struct gp_shared_process_calls *process = calls->process;
	const char *name = gp_name_text(call->key.name);

	if (class == GP_CALL_DESTROY) {
		atomic_store(&process->context_end, call->end);
	} else if (strstr(name, "ProfilerStart")) {
		if (set_mark_once(process, &process->profiler_start, call->end))
			gp_counters_read(thread, GP_MOMENT_PROFILER_START);
	} else if (strstr(name, "ProfilerStop")) {
		atomic_store(&process->profiler_stop, call->end);
		gp_set_firm_bound(process, call->end);
		gp_counters_read(thread, GP_MOMENT_PROFILER_STOP);
	} else if (strstr(name, "EndCapture")) {
		/* One that fails has also ended its capture. */
		uint32_t open = atomic_load(&process->open_captures);

		while (open && !atomic_compare_exchange_weak(&process->open_captures, &open, open - 1))
			continue;
		calls->open_captures -= calls->open_captures != 0;
	} else if (!call->result) {
		atomic_fetch_add(&process->open_captures, 1);
		calls->open_captures++;
	}
}

struct gp_marked_call gp_phase_marks_begin(struct gp_shared_thread *thread, size_t stub, bool is_nested)
{
	gp_thread_calls *calls = &thread->calls;
	struct gp_shared_process_calls *process = calls->process;
	struct gp_marked_call marked = { .nature = gp_entries[stub].nature,
					 .held_first_work = is_nested && calls->holds_first_work };

	/* A captured launch runs nothing, and work that an exit handler adds is teardown. */
	if (marked.nature.traits & GP_TRAIT_SUBMITS && !calls->is_in_steady &&
	    (is_capturing(calls) || (atomic_load(&process->first_work) && is_tearing_down(calls))))
		marked.nature.traits = GP_TRAIT_PREPARES;
	/* The runtime sets itself up and loads its kernel inside its first call, and only then submits it. */
	if (marked.held_first_work && marked.nature.traits & GP_TRAIT_PREPARES &&
	    marked.nature.class != GP_CALL_OTHER && !atomic_load(&process->latest_submission))
		marked.put_off_work = atomic_exchange(&process->first_work, 0);

	bool is_first_call = stub && !atomic_load(&process->first_call);
	bool is_first_work = marked.nature.traits & GP_TRAIT_SUBMITS && !atomic_load(&process->first_work);

	calls->holds_first_work = marked.held_first_work;
	if (stub && !calls->has_called) {
		calls->has_called = true;
		watch_for_exit(calls);
	}
	if (is_first_call)
		gp_counters_read_before_mark(thread, GP_MOMENT_FIRST_CALL);
	if (is_first_work)
		gp_counters_read_before_mark(thread, GP_MOMENT_FIRST_WORK);
	marked.start = gp_tick(calls);
	if (is_first_call && !set_mark_once(process, &process->first_call, marked.start))
		marked.start = gp_tick(calls);
	if (is_first_work &&
	    !(calls->holds_first_work = set_mark_once(process, &process->first_work, marked.start)))
		marked.start = gp_tick(calls);
	return marked;
}

void gp_phase_marks_end(struct gp_shared_thread *thread, const struct gp_marked_call *marked,
			const uint64_t *arguments, const struct gp_finished_call *call)
{
	gp_thread_calls *calls = &thread->calls;

	calls->holds_first_work = marked->held_first_work;
	calls->polled_handle = arguments[0];
	if (marked->put_off_work && set_mark_once(calls->process, &calls->process->first_work, call->end))
		gp_counters_read(thread, GP_MOMENT_FIRST_WORK);
	if (marked->nature.traits & GP_TRAIT_SWITCHES)
		follow_switch(thread, marked->nature.class, call);
	gp_phase_marks_move(thread, marked->nature.traits, call);
	if (!calls->is_in_steady || marked->nature.traits & GP_TRAIT_SWITCHES)
		refresh(calls);
}
