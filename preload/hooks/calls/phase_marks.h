/* Sets the marks that bound the phases. Everything here preserves errno. */
#ifndef GP_HOST_PHASE_MARKS_H
#define GP_HOST_PHASE_MARKS_H
#include "calls/classes.h"
#include "calls/tally.h"
#include "counters/counters.h"

struct gp_marked_call {
	uint64_t start;
	struct gp_call_nature nature;
	bool held_first_work;
};

/* Around any call. The first reads the clock for its start. */
struct gp_marked_call gp_phase_marks_begin(struct gp_shared_thread *thread, size_t stub, bool is_nested);
void gp_phase_marks_end(struct gp_shared_thread *thread, const struct gp_marked_call *marked,
			const uint64_t *arguments, const struct gp_finished_call *call);

/* Whether gp_phase_marks_move, after a call, may stand for those two. */
GP_INLINE bool gp_phase_marks_only_move(const gp_thread_calls *calls, unsigned traits)
{
	const struct gp_shared_process_calls *process = calls->process;

	if (traits & (GP_TRAIT_PROFILER_START | GP_TRAIT_PROFILER_STOP) ||
	    (traits & GP_TRAIT_SITE && calls->holds_first_work))
		return false;
	return atomic_load_explicit(traits & GP_TRAIT_SUBMITS ? &process->first_work : &process->first_call,
				    memory_order_relaxed);
}

/* The marks that move with every call of their kind. */
GP_INLINE void gp_phase_marks_move(struct gp_shared_thread *thread, unsigned traits,
				   const struct gp_finished_call *call)
{
	if (!(traits & (GP_TRAIT_PREPARES | GP_TRAIT_COMPLETES)))
		return;
	uint64_t end = call->end;
	struct gp_shared_process_calls *process = thread->calls.process;
	bool has_work = atomic_load_explicit(&process->first_work, memory_order_relaxed);

	if (traits & GP_TRAIT_PREPARES)
		thread->calls.last_setup = end;
	if (!(traits & (has_work ? GP_TRAIT_COMPLETES : GP_TRAIT_PREPARES)))
		return;
	if (has_work)
		thread->calls.last_work = end;
	atomic_store_explicit(&process->latest_bound, end, memory_order_relaxed);
	gp_counters_offer(thread, has_work ? GP_MOMENT_WORK_DONE : GP_MOMENT_SETUP_DONE, end,
			  has_work && !(traits & GP_TRAIT_SUBMITS));
}

#endif
