/* Keeps the calls and ioctls that a thread is inside, outermost first. A signal handler may interrupt any
 * step, make calls of its own, and never come back. Everything here preserves errno. */
#ifndef GP_HOST_NESTING_H
#define GP_HOST_NESTING_H
#include "calls/tally.h"

/* For a call beyond GP_CALL_DEPTH, which nothing else sees. */
struct gp_spare_call {
	struct gp_open_call around, open;
};

/* The free entry for a call at frame, after that of the call around it. NULL where that needs a closer look.
 */
GP_INLINE struct gp_open_call *gp_nesting_find_quickly(gp_thread_calls *calls, uintptr_t frame)
{
	struct gp_open_call *open = &calls->open[1];

	for (; open->frame; open++)
		if (gp_unlikely(open->frame - frame - 1 >= GP_STACK_NEAR_BYTES))
			return NULL;
	return open;
}

struct gp_open_call *gp_nesting_find_carefully(gp_thread_calls *calls, uintptr_t frame,
					       struct gp_spare_call *spare);

GP_INLINE struct gp_open_call *gp_nesting_find(gp_thread_calls *calls, uintptr_t frame,
					       struct gp_spare_call *spare)
{
	struct gp_open_call *open = gp_nesting_find_quickly(calls, frame);

	return gp_likely(open) ? open : gp_nesting_find_carefully(calls, frame, spare);
}

GP_INLINE union gp_inside gp_nesting_around(const struct gp_open_call *open)
{
	return open[-1].inside;
}

GP_INLINE void gp_nesting_claim(struct gp_open_call *open, uintptr_t frame, union gp_inside inside)
{
	open->frame = frame;
	atomic_signal_fence(memory_order_seq_cst);
	open->inside = inside;
}

/* From here on, the call is counted however it ends. */
GP_INLINE void gp_nesting_begin(struct gp_open_call *open, uint64_t start)
{
	atomic_signal_fence(memory_order_seq_cst);
	open->start = start;
}

/* Once the call has been counted. */
GP_INLINE void gp_nesting_end(struct gp_open_call *open)
{
	open->inside.word = 0;
	atomic_signal_fence(memory_order_seq_cst);
	open->frame = 0;
}

/* False if the call has been counted as abandoned, or has come back on another thread or in a forked child.
 */
GP_INLINE bool gp_nesting_is_kept(const struct gp_shared_thread *thread, const struct gp_open_call *open,
				  uint64_t start)
{
	return thread == gp_host_current && open->start == start;
}

/* Ends a call that was not kept. Returns whether it came back on the thread that made it. */
bool gp_nesting_resume(const struct gp_shared_thread *thread, struct gp_open_call *open, uintptr_t frame,
		       struct gp_finished_call call);

union gp_inside gp_nesting_innermost(const gp_thread_calls *calls);

/* Abandons the calls that a jump to this stack pointer leaves. */
void gp_nesting_jump(uintptr_t target);

/* Abandons the innermost CUDA call, which an exception or a cancellation is passing through. */
void gp_nesting_unwind(void);

void gp_nesting_end_thread(void);

/* Puts a context's calls back, which were abandoned while another context ran. */
void gp_nesting_restore(gp_thread_calls *calls, const struct gp_open_call kept[GP_CALL_DEPTH]);

#endif
