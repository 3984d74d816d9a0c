#include "calls/phase_marks.h"

#include "calls/entries.h"

/* Returns whether this thread was the one to set it. */
static bool set_mark_once(struct gp_shared_process_calls *process, _Atomic uint64_t *mark, uint64_t tick)
{
	uint64_t unset = 0;

	if (!atomic_compare_exchange_strong(mark, &unset, tick))
		return false;
	gp_set_firm_bound(process, tick);
	return true;
}

static void set_rare_marks(struct gp_shared_thread *thread, struct gp_call_nature nature, uint64_t end)
{
	struct gp_shared_process_calls *process = thread->calls.process;

	if (nature.traits & GP_TRAIT_PROFILER_START && set_mark_once(process, &process->profiler_start, end))
		gp_counters_read(thread, GP_MOMENT_PROFILER_START);
	if (nature.traits & GP_TRAIT_PROFILER_STOP) {
		atomic_store(&process->profiler_stop, end);
		gp_set_firm_bound(process, end);
		gp_counters_read(thread, GP_MOMENT_PROFILER_STOP);
	}
	/* The runtime sets itself up inside its first call. That work is submitted only afterwards. */
	if (nature.class == GP_CALL_SETUP && thread->calls.holds_first_work) {
		atomic_store(&process->first_work, end);
		gp_set_firm_bound(process, end);
		gp_counters_read(thread, GP_MOMENT_FIRST_WORK);
	}
}

struct gp_marked_call gp_phase_marks_begin(struct gp_shared_thread *thread, size_t stub, bool is_nested)
{
	gp_thread_calls *calls = &thread->calls;
	struct gp_shared_process_calls *process = calls->process;
	struct gp_marked_call marked = { 0, gp_entries[stub].nature, is_nested && calls->holds_first_work };
	bool is_first_call = stub && !atomic_load(&process->first_call);
	bool is_first_work = marked.nature.traits & GP_TRAIT_SUBMITS && !atomic_load(&process->first_work);

	calls->holds_first_work = marked.held_first_work;
	if (is_first_call)
		gp_counters_read(thread, GP_MOMENT_FIRST_CALL);
	if (is_first_work)
		gp_counters_read(thread, GP_MOMENT_FIRST_WORK);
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
	(void)arguments;
	thread->calls.holds_first_work = marked->held_first_work;
	set_rare_marks(thread, marked->nature, call->end);
	gp_phase_marks_move(thread, marked->nature.traits, call);
}
