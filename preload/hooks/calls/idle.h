/* Finds the gaps in which the process's GPUs certainly have nothing to do: from a wait that has covered all
 * its work until its next submission. docs/reference/idle.md has the rules. Everything here preserves errno.
 */
#ifndef GP_HOST_IDLE_H
#define GP_HOST_IDLE_H
#include "calls/feeds.h"

/* When the open gap began; 0 if there is none. */
extern GP_HIDDEN _Atomic uint64_t gp_idle_since;

/* Before gp_idle_begin_call, unless calls->feed is set. */
GP_INLINE void gp_idle_prepare(gp_thread_calls *calls, size_t stub)
{
	if (!calls->feed && gp_stream_roles[stub].kind >= GP_ROLE_RUNTIME_SUBMITS)
		gp_feeds_choose(calls, GP_STREAM_UNKNOWN);
}

GP_INLINE void gp_idle_begin_call(gp_thread_calls *calls, size_t stub, uint64_t start)
{
	if (gp_stream_roles[stub].kind >= GP_ROLE_SUBMITS)
		atomic_store_explicit(&calls->feed->busy_since, start, memory_order_relaxed);
}

void gp_idle_follow(gp_thread_calls *calls, struct gp_stream_role role, const struct gp_arguments *arguments,
		    const struct gp_finished_call *call);

/* Returns whether this was one more launch in a busy stream, or a call of no interest. */
GP_INLINE bool gp_idle_follow_quickly(gp_thread_calls *calls, size_t stub,
				      const struct gp_arguments *arguments,
				      const struct gp_finished_call *call)
{
	const struct gp_stream_role *role = &gp_stream_roles[stub];
	struct gp_feed *feed = calls->feed;

	if (role->kind != GP_ROLE_SUBMITS)
		return role->kind == GP_ROLE_RUNTIME_SUBMITS
			       ? !role->is_plain_copy && feed->submitted >= call->start
			       : !role->kind || (call->result && role->kind < GP_ROLE_ENDS_CAPTURE);
	if (role->argument == GP_NO_ARGUMENT || call->result || gp_idle_since ||
	    calls->process->open_captures)
		return false;

	uint64_t stream = gp_argument(arguments, role->argument) ?: role->default_stream;

	if (stream != feed->quick_stream)
		return false;
	atomic_store_explicit(&feed->submitted, call->end, memory_order_release);
	atomic_store_explicit(&feed->busy_since, 0, memory_order_release);
	return true;
}

GP_INLINE void gp_idle_end_call(gp_thread_calls *calls, const struct gp_arguments *arguments,
				const struct gp_finished_call *call)
{
	if (gp_unlikely(!gp_idle_follow_quickly(calls, arguments->frame->stub, arguments, call)))
		gp_idle_follow(calls, gp_stream_roles[arguments->frame->stub], arguments, call);
}

void gp_idle_start_process(void);
void gp_idle_end_process(void);

#endif
