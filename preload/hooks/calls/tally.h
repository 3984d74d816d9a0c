/* Counts finished calls, ioctls and ranges: slow ones one by one through the ring, the rest in folds. No
 * count is lost to a full ring. Everything here preserves errno and is safe in signal handlers. */
#ifndef GP_HOST_TALLY_H
#define GP_HOST_TALLY_H
#include "core/host.h"
#include "core/stack_place.h"
#include "gp_clock.h"

#define gp_likely(condition) __builtin_expect(!!(condition), 1)
#define gp_unlikely(condition) __builtin_expect(!!(condition), 0)
#define GP_INLINE __attribute__((always_inline)) static inline

typedef struct gp_shared_thread_calls gp_thread_calls;

struct gp_shared_thread *gp_calls_prepare_thread(void);

/* The calling thread's part, ready for use; NULL when nothing is being recorded. */
GP_INLINE struct gp_shared_thread *gp_calls_thread(void)
{
	struct gp_shared_thread *thread = gp_host_current;

	return gp_likely(thread && thread->calls.process) ? thread : gp_calls_prepare_thread();
}

/* The same as gp_tick, on any thread. */
uint64_t gp_process_tick(const struct gp_shared_process_calls *process);
void gp_ticks_leave_cycles(void);

GP_INLINE uint64_t gp_tick(const gp_thread_calls *calls)
{
	return gp_likely(calls->uses_cycles) ? gp_cycles() : gp_process_tick(calls->process);
}

static inline uint64_t gp_ticks_of_us(const gp_thread_calls *calls, uint64_t microseconds)
{
	return microseconds * calls->process->ticks_per_ms / 1000;
}

/* For work beyond an ordinary hook's, which the report adds to gpuprof's own cost. */
static inline void gp_count_own_time(const gp_thread_calls *calls, uint64_t ticks)
{
	if ((int64_t)ticks > 0)
		atomic_fetch_add_explicit(&calls->process->waited_ticks, ticks, memory_order_relaxed);
}

/* Rations something that must be earned by the passing of cost ticks, with credit ticks given in advance. */
static inline bool gp_afford(uint64_t *paid_until, uint64_t now, uint64_t cost, uint64_t credit)
{
	if (*paid_until > now + credit)
		return false;
	*paid_until = (*paid_until > now ? *paid_until : now) + cost;
	return true;
}

/* Built in a register: setting the fields one by one stalls the load of the whole word. */
GP_INLINE uint64_t gp_key_head(union gp_inside inside, uint8_t kind, uint8_t family)
{
	return (uint32_t)inside.word | (uint64_t)kind << 32 | (uint64_t)family << 40;
}

/* From now on, no fold holds calls from both sides of tick. */
static inline void gp_set_firm_bound(struct gp_shared_process_calls *process, uint64_t tick)
{
	atomic_store_explicit(&process->firm_bound, tick, memory_order_relaxed);
	atomic_store_explicit(&process->latest_bound, tick, memory_order_relaxed);
}

bool gp_send(uint16_t type, const void *body, size_t size_bytes);

/* In a record of its own, if the ring has room. */
void gp_tally_alone(gp_thread_calls *calls, const struct gp_finished_call *call);

void gp_tally_carefully(gp_thread_calls *calls, const struct gp_finished_call *call);

/* Finishes a change of the folds whose maker the code at place has left for good. */
void gp_tally_mend(gp_thread_calls *calls, uintptr_t place);

GP_INLINE unsigned gp_fold_hint(struct gp_call_key key)
{
	return (key.head ^ key.tail << 7) * UINT64_C(0x9e3779b97f4a7c15) >> 56;
}

/* The first call with a work takes this fold. Other calls with it use the ordinary ones. */
GP_INLINE struct gp_fold *gp_work_fold(gp_thread_calls *calls, uint32_t work)
{
	return &calls->folds[GP_FOLD_LIMIT + work];
}

GP_INLINE uint32_t gp_key_work(struct gp_call_key key)
{
	return key.kind & GP_KEY_CALL ? (uint32_t)key.tail : 0;
}

GP_INLINE void gp_calls_set_busy(gp_thread_calls *calls, uintptr_t frame)
{
	atomic_signal_fence(memory_order_seq_cst);
	calls->busy = frame;
	atomic_signal_fence(memory_order_seq_cst);
}

/* Pairs with copy_fold in the collector. */
GP_INLINE uint32_t gp_fold_begin_change(struct gp_fold *fold)
{
	uint32_t sequence = atomic_load_explicit(&fold->sequence, memory_order_relaxed) | 1;

	atomic_store_explicit(&fold->sequence, sequence, memory_order_relaxed);
	atomic_thread_fence(memory_order_release);
	return sequence;
}

GP_INLINE void gp_fold_end_change(struct gp_fold *fold, uint32_t sequence)
{
	atomic_store_explicit(&fold->sequence, sequence + 1, memory_order_release);
}

/* The totals stay right wherever SIGKILL stops this. */
GP_INLINE void gp_fold_split(struct gp_fold *fold, uint64_t next_start)
{
	fold->early.errors = fold->all.errors;
	fold->early.expected = fold->all.expected;
	fold->early.wall = fold->all.wall;
	fold->early.cpu_ns = fold->all.cpu_ns;
	fold->early.max = fold->all.max > fold->early.max ? fold->all.max : fold->early.max;
	fold->early.end = fold->all.end;
	atomic_signal_fence(memory_order_seq_cst);
	fold->early.count = fold->all.count;
	fold->all.max = 0;
	fold->recent_start = next_start;
}

/* open's start goes as the count comes, so that a jump out of here does not count the call again. */
GP_INLINE void gp_fold_add(struct gp_fold *fold, const struct gp_finished_call *call,
			   struct gp_open_call *open)
{
	uint64_t wall = call->end - call->start;

	fold->all.end = call->end;
	fold->all.wall += wall;
	fold->all.cpu_ns += call->cpu_ns;
	if (wall > fold->all.max)
		fold->all.max = wall;
	open->start = 0;
	atomic_signal_fence(memory_order_seq_cst);
	fold->all.count++;
	if (gp_unlikely(call->result | call->error_number)) {
		fold->all.errors += call->failed;
		fold->all.expected += call->expected;
		fold->result = call->failed ? call->result : fold->result;
		fold->error_number = call->error_number ? call->error_number : fold->error_number;
	}
}

/* Adds a fast call to the fold that is already open for it, and otherwise returns false. */
GP_INLINE bool gp_tally_quickly(gp_thread_calls *calls, const struct gp_finished_call *call,
				struct gp_open_call *open)
{
	const struct gp_shared_process_calls *process = calls->process;

	if (gp_unlikely(call->end - call->start >= calls->slow_ticks || call->end >= calls->next_cpu_check ||
			calls->busy))
		return false;
	gp_calls_set_busy(calls, open->frame);

	struct gp_fold *fold = gp_key_work(call->key)
				       ? gp_work_fold(calls, gp_key_work(call->key))
				       : &calls->folds[calls->hints[gp_fold_hint(call->key)] % GP_FOLD_LIMIT];
	bool fits = fold->key.head == call->key.head && fold->key.tail == call->key.tail &&
		    fold->cpu == calls->cpu &&
		    fold->start >= atomic_load_explicit(&process->firm_bound, memory_order_relaxed);

	if (gp_likely(fits)) {
		uint32_t sequence = gp_fold_begin_change(fold);

		/* Work in steady prolongs it, so no bound can lie among the calls so far. */
		if (!(gp_key_work(call->key) && calls->is_in_steady) &&
		    fold->recent_start < atomic_load_explicit(&process->latest_bound, memory_order_relaxed))
			gp_fold_split(fold, call->start);
		gp_fold_add(fold, call, open);
		gp_fold_end_change(fold, sequence);
	}
	gp_calls_set_busy(calls, 0);
	return fits;
}

#endif
