#include "calls/tally.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

#include "calls/durations.h"

/* A thread cannot reach another CPU in much less than this. */
#define CPU_CHECK_US 10U
/* Under gVisor a check is a system call, which may outlast that. Checks then take a hundredth of the time. */
#define CPU_CHECK_SHARE 100U
/* Each move closes the thread's folds, so a restless thread's are followed at this pace. */
#define MOVE_COST_US 50000U
#define MOVE_CREDIT 64U
#define SPILL_PROBES 64U
/* Stands for a frame that every other is beyond. */
#define NO_FRAME 1U

struct gp_shared_thread *gp_calls_prepare_thread(void)
{
	struct gp_shared_thread *thread = gp_host_thread();

	if (!thread || thread->calls.process)
		return thread;
	gp_thread_calls *calls = &thread->calls;
	struct gp_shared_process_calls *process = &gp_host_process()->calls;

	memset(calls->hints, 0, sizeof(calls->hints));
	calls->folds[0].key.head = 0;
	calls->open[GP_CALL_DEPTH + 1].frame = NO_FRAME;
	calls->uses_cycles = process->uses_cycles && !gp_host_lacks_cycles;
	calls->slow_ticks = (uint64_t)process->ticks_per_ms * GP_SLOW_CALL_NS / GP_MS;
	atomic_signal_fence(memory_order_seq_cst);
	calls->process = process;
	return thread;
}

bool gp_send(uint16_t type, const void *body, size_t size_bytes)
{
	struct gp_message *message = gp_host_reserve(type, sizeof(*message) + size_bytes, true);

	if (!message)
		return false;
	memcpy(message + 1, body, size_bytes);
	gp_host_commit(message);
	return true;
}

/* For a range, or a call that is no longer open, the entry that stays empty. */
static struct gp_open_call *open_entry_of(gp_thread_calls *calls, const struct gp_finished_call *call)
{
	for (size_t i = 1; i <= GP_CALL_DEPTH && calls->open[i].frame; i++)
		if (calls->open[i].start == call->start && !calls->open[i + 1].start)
			return &calls->open[i];
	return calls->open;
}

static bool send_call(gp_thread_calls *calls, const struct gp_finished_call *call)
{
	struct gp_message *message = gp_host_reserve(GP_MESSAGE_CALL, sizeof(*message) + sizeof(*call), true);

	if (!message)
		return false;
	memcpy(message + 1, call, sizeof(*call));
	open_entry_of(calls, call)->start = 0;
	gp_host_commit(message);
	return true;
}

static bool same_key(struct gp_call_key a, struct gp_call_key b)
{
	return a.head == b.head && a.tail == b.tail;
}

static struct gp_spill *find_spill(struct gp_shared_process_calls *process,
				   const struct gp_finished_call *call)
{
	for (unsigned probe = 0; probe < SPILL_PROBES; probe++) {
		unsigned place = gp_fold_hint(call->key) * (GP_SPILL_LIMIT / GP_FOLD_HINTS) + probe;
		struct gp_spill *spill = &process->spills[place % GP_SPILL_LIMIT];
		uint32_t state = GP_SPILL_FREE;

		if (atomic_compare_exchange_strong(&spill->state, &state, GP_SPILL_CLAIMED)) {
			spill->key = call->key;
			spill->start = call->start;
			atomic_store(&spill->state, GP_SPILL_READY);
			return spill;
		}
		if (state == GP_SPILL_READY && same_key(spill->key, call->key))
			return spill;
	}
	return NULL;
}

static void raise_to(_Atomic uint64_t *value, uint64_t least)
{
	uint64_t seen = atomic_load(value);

	while (seen < least && !atomic_compare_exchange_weak(value, &seen, least))
		continue;
}

static void spill_call(struct gp_shared_process_calls *process, const struct gp_finished_call *call)
{
	struct gp_spill *spill = find_spill(process, call);

	if (!gp_host_is_writing() && !(atomic_load(&process->troubles) & GP_TROUBLE_RING_FULL))
		atomic_fetch_or(&process->troubles, GP_TROUBLE_RING_FULL);
	if (!spill) {
		atomic_fetch_add(&process->lost_calls, 1);
		return;
	}
	raise_to(&spill->end, call->end);
	raise_to(&spill->max, call->end - call->start);
	atomic_fetch_add(&spill->wall, call->end - call->start);
	atomic_fetch_add(&spill->cpu_ns, call->cpu_ns);
	atomic_fetch_add(&spill->count, 1);
	atomic_fetch_add(&spill->errors, call->failed);
	atomic_fetch_add(&spill->expected, call->expected);
	atomic_fetch_add(&process->spilled, 1);
}

static void follow_cpu(gp_thread_calls *calls, uint64_t now)
{
	static _Atomic uint64_t cheapest_ticks;
	int saved_errno = errno;
	uint64_t start = gp_tick(calls);
	uint16_t cpu = (uint16_t)sched_getcpu();
	uint64_t pause = CPU_CHECK_SHARE * gp_learn_cost(&cheapest_ticks, gp_tick(calls) - start);
	uint64_t least = gp_ticks_of_us(calls, CPU_CHECK_US), cost = gp_ticks_of_us(calls, MOVE_COST_US);

	errno = saved_errno;
	if (cpu != calls->cpu && gp_afford(&calls->moves_paid, now, cost, MOVE_CREDIT * cost))
		calls->cpu = cpu;
	calls->next_cpu_check = now + (pause < least ? least : pause < cost ? pause : cost);
}

/* NULL unless the fold is of ranges. */
static struct gp_durations *durations_of(gp_thread_calls *calls, const struct gp_fold *fold)
{
	return fold->key.kind == GP_KEY_RANGE ? &calls->durations[fold - calls->folds] : NULL;
}

static void open_fold(gp_thread_calls *calls, struct gp_fold *fold, const struct gp_finished_call *call,
		      uint32_t generation)
{
	uint32_t sequence = gp_fold_begin_change(fold);

	if (call->key.kind == GP_KEY_RANGE)
		gp_durations_clear(&calls->durations[fold - calls->folds]);
	fold->key = call->key;
	fold->cpu = calls->cpu;
	fold->start = fold->recent_start = call->start;
	fold->all = fold->early = (struct gp_tick_tally){ 0 };
	fold->result = 0;
	fold->error_number = 0;
	/* Until this, the collector takes the slot for the fold that it has had through the ring. */
	atomic_signal_fence(memory_order_seq_cst);
	fold->generation = generation;
	gp_fold_end_change(fold, sequence);
}

static bool send_and_reopen(gp_thread_calls *calls, struct gp_fold *fold, const struct gp_finished_call *call)
{
	const struct gp_durations *durations = durations_of(calls, fold);
	size_t bucket_bytes = durations && durations->end > durations->low
				      ? (durations->end - durations->low) * sizeof(*durations->buckets)
				      : 0;
	struct gp_message *message = gp_host_reserve(
		GP_MESSAGE_FOLD, sizeof(*message) + sizeof(struct gp_closed_fold) + bucket_bytes, true);

	if (!message)
		return false;

	struct gp_closed_fold *closed = (void *)(message + 1);

	closed->slot = (uint32_t)(fold - calls->folds);
	closed->first_bucket = durations ? durations->low : 0;
	memcpy(&closed->fold, fold, sizeof(*fold));
	if (durations)
		memcpy(closed->buckets, durations->buckets + durations->low, bucket_bytes);
	gp_host_commit(message);
	open_fold(calls, fold, call, fold->generation + 1);
	return true;
}

/* Sends the fold, and makes its slot an empty one for call. */
static bool replace_fold(gp_thread_calls *calls, struct gp_fold *fold, const struct gp_finished_call *call)
{
	calls->replaced_fold = (uint16_t)(fold - calls->folds + 1);
	atomic_signal_fence(memory_order_seq_cst);

	bool is_replaced = send_and_reopen(calls, fold, call);

	atomic_signal_fence(memory_order_seq_cst);
	calls->replaced_fold = 0;
	return is_replaced;
}

void gp_tally_mend(gp_thread_calls *calls, uintptr_t place)
{
	if (!calls->busy || (calls->busy != NO_FRAME && !gp_stack_has_left(calls->busy, place)))
		return;
	gp_calls_set_busy(calls, GP_OWN_FRAME());
	/* It may have been sent already, but the collector takes each generation once. */
	if (calls->replaced_fold) {
		struct gp_fold *fold = &calls->folds[(calls->replaced_fold - 1) % GP_FOLD_SLOTS];
		struct gp_finished_call next = { .key = fold->key, .start = gp_tick(calls) };

		if (!send_and_reopen(calls, fold, &next)) {
			gp_calls_set_busy(calls, NO_FRAME);
			return;
		}
		calls->replaced_fold = 0;
	}
	for (struct gp_fold *fold = calls->folds;
	     fold < calls->folds + (calls->work_fold_end ?: calls->fold_count); fold++)
		if (fold->sequence % 2)
			gp_fold_end_change(fold, fold->sequence);
	/* A fold that was being opened is not yet one that the collector reads. */
	if (calls->fold_count < GP_FOLD_LIMIT)
		calls->folds[calls->fold_count].key.head = 0;
	gp_calls_set_busy(calls, 0);
}

/* NULL unless the call has work, and that work's fold is its own. */
static struct gp_fold *find_work_fold(gp_thread_calls *calls, const struct gp_finished_call *call)
{
	if (!gp_key_work(call->key) || call->key.record_flags)
		return NULL;
	struct gp_fold *fold = gp_work_fold(calls, call->key.work);
	uint32_t end = (uint32_t)(fold - calls->folds + 1);

	if (end > calls->work_fold_end)
		calls->work_fold_end = end;
	if (!fold->all.count)
		open_fold(calls, fold, call, fold->generation);
	return same_key(fold->key, call->key) ? fold : NULL;
}

static struct gp_fold *find_fold(gp_thread_calls *calls, const struct gp_finished_call *call)
{
	uint32_t count = calls->fold_count;
	struct gp_fold *fold = &calls->folds[calls->hints[gp_fold_hint(call->key)] % GP_FOLD_LIMIT];

	if (same_key(fold->key, call->key))
		return fold;
	for (fold = calls->folds; fold < calls->folds + count; fold++)
		if (same_key(fold->key, call->key))
			return fold;
	if (count == GP_FOLD_LIMIT) {
		fold = &calls->folds[calls->next_victim++ % GP_FOLD_LIMIT];
		return replace_fold(calls, fold, call) ? fold : NULL;
	}
	open_fold(calls, fold, call, 0);
	atomic_thread_fence(memory_order_release);
	calls->fold_count = count + 1;
	return fold;
}

static bool add_to_fold(gp_thread_calls *calls, const struct gp_finished_call *call)
{
	const struct gp_shared_process_calls *process = calls->process;

	if (call->end >= calls->next_cpu_check)
		follow_cpu(calls, call->end);

	struct gp_fold *fold = find_work_fold(calls, call) ?: find_fold(calls, call);

	if (!fold)
		return false;
	if (fold < calls->folds + GP_FOLD_LIMIT)
		calls->hints[gp_fold_hint(call->key)] = (uint8_t)(fold - calls->folds);
	/* If the ring is full, the fold goes on: it is better across a bound than lost. */
	if (fold->all.count && (fold->cpu != calls->cpu || fold->start < process->firm_bound))
		replace_fold(calls, fold, call);

	struct gp_durations *durations = durations_of(calls, fold);
	uint32_t sequence = gp_fold_begin_change(fold);

	if (fold->all.count && fold->recent_start < process->latest_bound) {
		if (durations)
			gp_durations_split(durations);
		gp_fold_split(fold, call->start);
	}
	if (durations)
		gp_durations_add(durations, call->end - call->start);
	/* A range may end after another of its name that began later. */
	if (call->start < fold->start)
		fold->start = call->start;
	gp_fold_add(fold, call, open_entry_of(calls, call));
	gp_fold_end_change(fold, sequence);
	return true;
}

static void fold_or_spill(gp_thread_calls *calls, const struct gp_finished_call *call)
{
	bool is_folded = false;

	if (calls->busy)
		gp_tally_mend(calls, GP_OWN_FRAME());
	if (!calls->busy) {
		gp_calls_set_busy(calls, GP_OWN_FRAME());
		is_folded = add_to_fold(calls, call);
		gp_calls_set_busy(calls, 0);
	} else {
		/* A signal handler has interrupted a change. */
		is_folded = send_call(calls, call);
	}
	if (is_folded)
		return;
	open_entry_of(calls, call)->start = 0;
	spill_call(calls->process, call);
}

void gp_tally_alone(gp_thread_calls *calls, const struct gp_finished_call *call)
{
	struct gp_finished_call own = *call;

	/* A virtual machine that has moved may find its counter set back. */
	if (own.end < own.start)
		own.end = own.start;
	if (send_call(calls, &own))
		return;
	atomic_fetch_add(&calls->process->lost_details, 1);
	fold_or_spill(calls, &own);
}

void gp_tally_carefully(gp_thread_calls *calls, const struct gp_finished_call *call)
{
	if (call->end - call->start >= calls->slow_ticks)
		gp_tally_alone(calls, call);
	else
		fold_or_spill(calls, call);
}
