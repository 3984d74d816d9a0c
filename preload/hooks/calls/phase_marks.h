/* Sets the marks that bound the phases, by the rules of docs/reference/report.md. Everything here preserves
 * errno. */
#ifndef GP_HOST_PHASE_MARKS_H
#define GP_HOST_PHASE_MARKS_H
#include "calls/classes.h"
#include "calls/tally.h"
#include "counters/counters.h"

#define GP_RESULT_NOT_READY 600
#define GP_PEEK(shared) atomic_load_explicit(&(shared), memory_order_relaxed)
#define GP_POKE(shared, value) atomic_store_explicit(&(shared), value, memory_order_relaxed)

struct gp_marked_call {
	uint64_t start;
	struct gp_call_nature nature;
	bool held_first_work;
	bool put_off_work;
};

/* Around any call. The first reads the clock for its start. */
struct gp_marked_call gp_phase_marks_begin(struct gp_shared_thread *thread, size_t stub, bool is_nested);
void gp_phase_marks_end(struct gp_shared_thread *thread, const struct gp_marked_call *marked,
			const uint64_t *arguments, const struct gp_finished_call *call);

/* Whether gp_phase_marks_move, after a call, may stand for those two. */
GP_INLINE bool gp_phase_marks_only_move(gp_thread_calls *calls, unsigned traits, uint64_t first_argument)
{
	if (traits & (GP_TRAIT_POLLS | GP_TRAIT_SWITCHES | GP_TRAIT_SITE)) {
		if (traits & GP_TRAIT_SWITCHES || calls->holds_first_work)
			return false;
		calls->polled_handle = first_argument;
	}
	return calls->is_in_steady || (!(traits & GP_TRAIT_SUBMITS) && calls->has_called);
}

GP_INLINE void gp_phase_marks_prolong(struct gp_shared_thread *thread, unsigned traits, uint64_t end)
{
	struct gp_shared_process_calls *process = thread->calls.process;

	if (traits & GP_TRAIT_SUBMITS)
		GP_POKE(process->latest_submission, end);
	if (traits & GP_TRAIT_COMPLETES)
		GP_POKE(process->latest_wait, end);
	thread->calls.last_work = end;
	GP_POKE(process->latest_bound, end);
	gp_counters_offer(thread, GP_MOMENT_WORK_DONE, end, !(traits & GP_TRAIT_SUBMITS));
}

/* The cases of gp_phase_marks_move that a busy loop does not meet. */
void gp_phase_marks_weigh_wait(struct gp_shared_thread *thread, uint64_t start, uint64_t end);
void gp_phase_marks_weigh_poll(struct gp_shared_thread *thread, uint64_t end);
void gp_phase_marks_prolong_init(struct gp_shared_thread *thread, uint64_t end);

GP_INLINE void gp_phase_marks_poll(struct gp_shared_thread *thread, const struct gp_finished_call *call)
{
	gp_thread_calls *calls = &thread->calls;
	struct gp_shared_process_calls *process = calls->process;
	uint64_t submission = GP_PEEK(process->latest_submission);

	if (!call->result) {
		uint64_t wait = GP_PEEK(process->latest_wait);

		if (submission > wait || calls->last_not_ready > wait)
			gp_phase_marks_weigh_poll(thread, call->end);
	} else if (call->result == GP_RESULT_NOT_READY) {
		calls->last_not_ready = call->end;
		/* This work may never be done. A watchdog has none of its own. */
		if (calls->last_work == submission && calls->is_in_steady && submission) {
			calls->last_pending = call->end;
			GP_POKE(process->latest_bound, call->end);
			gp_counters_offer(thread, GP_MOMENT_WORK_DONE, call->end, false);
		}
	}
}

/* The marks that move with every call of their kind. */
GP_INLINE void gp_phase_marks_move(struct gp_shared_thread *thread, unsigned traits,
				   const struct gp_finished_call *call)
{
	gp_thread_calls *calls = &thread->calls;

	if (!(traits & (GP_TRAIT_PREPARES | GP_TRAIT_SUBMITS | GP_TRAIT_COMPLETES | GP_TRAIT_POLLS)))
		return;
	if (traits & GP_TRAIT_SUBMITS) {
		gp_phase_marks_prolong(thread, traits, call->end);
	} else if (traits & GP_TRAIT_POLLS) {
		gp_phase_marks_poll(thread, call);
	} else if (traits & GP_TRAIT_PREPARES) {
		calls->last_setup = call->end;
		if (!calls->is_in_steady)
			gp_phase_marks_prolong_init(thread, call->end);
	} else if (calls->is_in_steady &&
		   GP_PEEK(calls->process->latest_submission) > GP_PEEK(calls->process->latest_wait)) {
		gp_phase_marks_prolong(thread, GP_TRAIT_COMPLETES, call->end);
	} else {
		gp_phase_marks_weigh_wait(thread, call->start, call->end);
	}
}

#endif
