#include "sources/waits/waits.h"

/* The loop turns this often by itself. */
#define TURN_NS (20 * GP_MS)
#define SHORTEST_PAUSE_NS (4 * GP_MS)
#define LONGEST_IDLE_PAUSE_NS (250 * GP_MS)
/* Looks take a hundredth of a CPU for each thread that leads, and another for all the rest. */
#define PAUSE_TO_COST 100U
/* A look that takes longer has read symbols, which the next will not. */
#define DEAREST_LOOK_NS (300 * GP_US)
#define SMALL_POOL 6U
#define LARGE_POOL 32U
#define BATCH_NS (500 * GP_MS)
#define ACTIVE_NS GP_SECOND
/* A younger wait is not written before it ends. */
#define OPEN_WAIT_NS (250 * GP_MS)

struct waits {
	uint32_t first_pid;
	uint32_t active_count; /* of the threads, at the last turn */
	uint64_t turn_ns;
	unsigned short seed[3];
};

#define each_thread(thread, collector)            \
	gp_each(process, &(collector)->processes) \
		gp_each(thread, &(*process)->threads)

static uint64_t clamp(uint64_t value, uint64_t lowest, uint64_t highest)
{
	return value < lowest ? lowest : value > highest ? highest : value;
}

static bool has_switch_records(const struct gp_collector *collector)
{
	return collector->run->level > GP_LEVEL_TIMER;
}

/* NULL for a thread whose waits are not recorded, or no longer. */
static struct gp_waiter *waiter_of(const struct gp_collector *collector, struct gp_thread *thread)
{
	struct gp_waiter *waiter = thread->state[GP_SOURCE_waits];

	if (waiter)
		return waiter->has_ended ? NULL : waiter;
	if (!(collector->run->entity.record.flags & GP_RUN_WAITS) ||
	    thread->process->rec.entity.record.flags & (GP_PROCESS_FOREIGN | GP_PROCESS_DRIVER) ||
	    !(waiter = calloc(1, sizeof(*waiter))))
		return NULL;
	waiter->since_ns = waiter->read_ns = waiter->settled_ns = thread->rec.entity.record.time_ns;
	waiter->next_look_ns = waiter->since_ns + SHORTEST_PAUSE_NS;
	waiter->is_paused = collector->is_paused;
	/* A process may be older than its record. */
	if (thread->rec.tid == thread->process->rec.pid && !has_switch_records(collector))
		gp_clocks_restart(waiter, thread);
	else if (thread->rec.tid != thread->process->rec.pid && has_switch_records(collector))
		waiter->state = GP_PREEMPTED;
	return thread->state[GP_SOURCE_waits] = waiter;
}

void gp_waiter_enter(struct gp_waiter *waiter, enum gp_thread_state state, uint64_t time_ns)
{
	uint64_t wall_ns = time_ns > waiter->since_ns ? time_ns - waiter->since_ns : 0;
	struct gp_wait wait = { waiter->since_ns, time_ns, wall_ns, waiter->place, gp_wait_scale(wall_ns) };

	if (waiter->state == GP_PREEMPTED)
		wait.place = (struct gp_wait_place){ 0, GP_WAIT_PREEMPTED, true };
	if (waiter->state != GP_RUNNING && !waiter->is_paused)
		gp_ledger_add(&waiter->ledger, wait);
	if (waiter->state == GP_BLOCKED && !wait.place.is_known)
		waiter->unseen_ns += wall_ns;
	waiter->state = state;
	waiter->since_ns = time_ns;
	waiter->place = (struct gp_wait_place){ 0 };
	waiter->is_open_written = false;
}

/* The records show that the thread kept its state up to this time. If it woke during the look, only the
 * reason is sure. */
static void confirm_look(struct gp_waiter *waiter, uint64_t time_ns)
{
	struct gp_wait *look = &waiter->look;

	if (!look->place.is_known || time_ns < look->start_ns)
		return;
	if (waiter->state == GP_BLOCKED && waiter->since_ns <= look->start_ns) {
		waiter->place = look->place;
		waiter->place.stack = time_ns < look->end_ns ? 0 : look->place.stack;
	}
	look->place.is_known = false;
}

static void switched(struct gp_collector *collector, struct gp_thread *thread, uint64_t time_ns, uint16_t cpu,
		     enum gp_switch kind)
{
	struct gp_waiter *waiter = waiter_of(collector, thread);

	(void)cpu;
	if (!waiter)
		return;
	confirm_look(waiter, time_ns);
	/* The record of its return may have been dropped. */
	if (kind != GP_SWITCH_IN)
		waiter->state = GP_RUNNING;
	gp_waiter_enter(waiter,
			kind == GP_SWITCH_IN	    ? GP_RUNNING
			: kind == GP_SWITCH_BLOCKED ? GP_BLOCKED
						    : GP_PREEMPTED,
			time_ns);
}

static bool leads(const struct waits *waits, const struct gp_thread *thread)
{
	const struct gp_rec_process *process = &thread->process->rec;

	return (thread->shared && thread->shared->calls.last_work) ||
	       (thread->rec.tid == process->pid &&
		(process->first_call_ns || process->pid == waits->first_pid));
}

/* Looks at fixed intervals would keep meeting the same part of a loop. */
static uint64_t about(struct waits *waits, uint64_t pause_ns)
{
	return (uint64_t)((double)pause_ns * (0.5 + erand48(waits->seed)));
}

static uint64_t pause_after_look(const struct waits *waits, const struct gp_thread *thread, uint64_t start_ns)
{
	uint64_t pause_ns = PAUSE_TO_COST * clamp(gp_now_ns() - start_ns, 0, DEAREST_LOOK_NS);

	return leads(waits, thread) ? clamp(pause_ns, SHORTEST_PAUSE_NS, TURN_NS)
				    : clamp(pause_ns * waits->active_count, SHORTEST_PAUSE_NS, UINT64_MAX);
}

static void follow_by_records(struct gp_collector *collector, struct gp_thread *thread,
			      struct gp_waiter *waiter, uint64_t now_ns)
{
	struct waits *waits = collector->state[GP_SOURCE_waits];
	bool has_short_waits = waiter->unseen_ns > (now_ns - waits->turn_ns) / 50;
	uint64_t long_wait_ns = TURN_NS + 2 * GP_MS * waits->active_count;

	waiter->unseen_ns = 0;
	confirm_look(waiter, now_ns);
	if (waiter->state == GP_BLOCKED && !waiter->place.is_known &&
	    (now_ns >= waiter->next_look_ns || now_ns >= waiter->since_ns + long_wait_ns)) {
		waiter->look.start_ns = gp_now_ns();
		waiter->look.place = gp_look_at_thread(collector, thread);
		waiter->look.end_ns = gp_now_ns();
		waiter->next_look_ns =
			now_ns + about(waits, pause_after_look(waits, thread, waiter->look.start_ns));
	} else if (has_short_waits && now_ns >= waiter->next_look_ns) {
		waiter->next_look_ns = now_ns + about(waits, SHORTEST_PAUSE_NS * waits->active_count);
	}
	if (has_short_waits && waiter->next_look_ns < now_ns + TURN_NS)
		gp_collector_wake_by(collector, waiter->next_look_ns);
}

/* The end of a wait is known only to a pause, which therefore grows with the wait, and with the pool. */
static uint64_t idle_pause(const struct waits *waits, const struct gp_thread *thread, uint64_t idle_ns)
{
	if (leads(waits, thread))
		return clamp(idle_ns / 16, 0, 2 * TURN_NS);
	return clamp(idle_ns / 16, SHORTEST_PAUSE_NS, LONGEST_IDLE_PAUSE_NS) *
	       (1 + thread->process->threads.count / SMALL_POOL);
}

static void follow_by_clocks(struct gp_collector *collector, struct gp_thread *thread,
			     struct gp_waiter *waiter, uint64_t now_ns)
{
	struct waits *waits = collector->state[GP_SOURCE_waits];
	bool was_blocked = waiter->state == GP_BLOCKED;

	if (now_ns >= waiter->next_look_ns) {
		uint64_t start_ns = gp_now_ns();

		was_blocked = gp_clocks_advance(waiter, collector, thread);

		uint64_t pause_ns = pause_after_look(waits, thread, start_ns);

		if (waiter->state == GP_BLOCKED && waiter->since_ns < now_ns)
			pause_ns = clamp(idle_pause(waits, thread, now_ns - waiter->since_ns), pause_ns,
					 UINT64_MAX);
		waiter->next_look_ns = now_ns + about(waits, pause_ns);
		/* Readings that follow one another find the kernel's code in the cache. */
		if (pause_ns > BATCH_NS)
			waiter->next_look_ns -= waiter->next_look_ns % BATCH_NS;
		thread->idle_from_ns = waiter->since_ns + ACTIVE_NS / 4;
		thread->idle_to_ns = waiter->state == GP_BLOCKED && thread->idle_from_ns < start_ns &&
						     !leads(waits, thread) &&
						     thread->process->threads.count >= LARGE_POOL
					     ? start_ns
					     : 0;
	}
	/* A pool's threads make do with the loop's own turns. */
	if (was_blocked && waiter->next_look_ns < now_ns + TURN_NS &&
	    (thread->process->threads.count < SMALL_POOL || leads(waits, thread)))
		gp_collector_wake_by(collector, waiter->next_look_ns);
}

/* A process's waits for us as it starts are in no phase. */
static void leave_out_own_wait(const struct gp_collector *collector, const struct gp_thread *thread,
			       struct gp_waiter *waiter)
{
	if (has_switch_records(collector)) {
		waiter->state = GP_RUNNING;
		return;
	}
	gp_waiter_enter(waiter, GP_RUNNING, waiter->read_ns);
	gp_clocks_restart(waiter, thread);
	waiter->next_look_ns = waiter->read_ns + SHORTEST_PAUSE_NS;
}

static void take_turn(struct gp_collector *collector, uint64_t now_ns)
{
	struct waits *waits = collector->state[GP_SOURCE_waits];
	uint32_t active_count = 0;

	if (collector->is_paused)
		return;
	each_thread(thread, collector)
	{
		struct gp_waiter *waiter = waiter_of(collector, *thread);

		if (!waiter || (*thread)->rec.end_ns || (*process)->rec.last_code_ns)
			continue;
		if ((*process)->awaits_answer && !(*process)->rec.first_call_ns &&
		    (*process)->threads.count == 1) {
			leave_out_own_wait(collector, *thread, waiter);
			continue;
		}
		active_count += waiter->state != GP_BLOCKED || waiter->since_ns + ACTIVE_NS > now_ns;
		(has_switch_records(collector) ? follow_by_records : follow_by_clocks)(collector, *thread,
										       waiter, now_ns);
	}
	waits->active_count = active_count ? active_count : 1;
	waits->turn_ns = now_ns;
}

/* A sample or a call shows that an idle thread has woken, long before its next reading would. */
static void take_message(struct gp_collector *collector, struct gp_thread *thread,
			 const struct gp_message *message)
{
	struct gp_waiter *waiter = thread->state[GP_SOURCE_waits];

	(void)message;
	if (waiter && !has_switch_records(collector) && waiter->state == GP_BLOCKED &&
	    waiter->next_look_ns > waiter->read_ns + 2 * TURN_NS &&
	    waiter->since_ns + OPEN_WAIT_NS < gp_now_ns())
		waiter->next_look_ns = 0;
}

static void flush(struct gp_collector *collector, uint64_t now_ns)
{
	each_thread(thread, collector)
	{
		struct gp_waiter *waiter = (*thread)->state[GP_SOURCE_waits];

		if (!waiter)
			continue;
		if (!has_switch_records(collector) && !waiter->has_ended && !waiter->is_paused)
			gp_clocks_settle(waiter, *thread);
		waiter->ledger.is_detailed =
			waiter->ledger.waits.count && leads(collector->state[GP_SOURCE_waits], *thread);
		gp_ledger_write(&waiter->ledger, collector->writer, *thread);
		if (waiter->state != GP_BLOCKED || waiter->is_open_written || waiter->is_paused ||
		    waiter->since_ns + OPEN_WAIT_NS > now_ns)
			continue;
		gp_ledger_write_open(collector->writer, *thread, waiter->since_ns, waiter->place);
		waiter->is_open_written = waiter->place.is_known;
	}
}

static void finish(struct gp_collector *collector, struct gp_thread *thread, uint64_t end_ns)
{
	struct gp_waiter *waiter = waiter_of(collector, thread);

	if (!waiter)
		return;
	if (!has_switch_records(collector) && !waiter->is_paused)
		gp_clocks_finish(waiter, thread, end_ns);
	else if (waiter->state == GP_PREEMPTED)
		waiter->state = GP_RUNNING; /* it may never have had a record */
	confirm_look(waiter, end_ns);
	gp_waiter_enter(waiter, GP_RUNNING, end_ns);
	waiter->has_ended = true;
}

/* No wait lies across the start or the end of a pause. Switch records go on telling each thread's state. */
static void paused(struct gp_collector *collector, uint64_t now_ns)
{
	each_thread(thread, collector)
	{
		struct gp_waiter *waiter = waiter_of(collector, *thread);

		if (!waiter || (*thread)->rec.end_ns)
			continue;
		if (has_switch_records(collector)) {
			confirm_look(waiter, now_ns);
			gp_waiter_enter(waiter, waiter->state, now_ns);
		} else if (collector->is_paused) {
			gp_clocks_finish(waiter, *thread, now_ns);
		} else {
			gp_waiter_enter(waiter, GP_RUNNING, now_ns);
			gp_clocks_restart(waiter, *thread);
		}
		waiter->is_paused = collector->is_paused;
		waiter->next_look_ns = now_ns;
		waiter->unseen_ns = 0;
		gp_ledger_write(&waiter->ledger, collector->writer, *thread);
	}
}

/* No wait lies across the change of id either. */
static void thread_unmerging(struct gp_collector *collector, struct gp_thread *thread, uint64_t now_ns)
{
	struct gp_waiter *waiter = waiter_of(collector, thread);

	if (!waiter)
		return;
	confirm_look(waiter, now_ns);
	if (!has_switch_records(collector) && !waiter->is_paused)
		gp_clocks_advance(waiter, collector, thread);

	struct gp_wait_place place = waiter->place;

	gp_waiter_enter(waiter, waiter->state, now_ns > waiter->since_ns ? now_ns : waiter->since_ns);
	waiter->place = place;
	gp_ledger_write(&waiter->ledger, collector->writer, thread);
}

static void keep_stacks(struct gp_collector *collector)
{
	each_thread(thread, collector)
	{
		const struct gp_waiter *waiter = (*thread)->state[GP_SOURCE_waits];

		if (!waiter)
			continue;
		gp_writer_keep_stack(collector->writer, waiter->place.stack);
		gp_writer_keep_stack(collector->writer, waiter->look.place.stack);
		gp_each(wait, &waiter->ledger.waits)
			gp_writer_keep_stack(collector->writer, wait->place.stack);
		gp_each(wait, &waiter->ledger.examples)
			gp_writer_keep_stack(collector->writer, wait->place.stack);
	}
}

static void exiting(struct gp_collector *collector, struct gp_process *process)
{
	gp_each(thread, &process->threads)
		finish(collector, *thread,
		       (*thread)->rec.end_ns ? (*thread)->rec.end_ns : process->rec.last_code_ns);
}

static void thread_leaving(struct gp_collector *collector, struct gp_thread *thread)
{
	uint64_t end_ns = thread->shared->counters.readings[GP_MOMENT_THREAD_END].time_ns;

	if (end_ns && end_ns <= gp_now_ns())
		finish(collector, thread, end_ns);
}

static void thread_ended(struct gp_collector *collector, struct gp_thread *thread)
{
	finish(collector, thread, thread->rec.end_ns ? thread->rec.end_ns : gp_now_ns());

	struct gp_waiter *waiter = thread->state[GP_SOURCE_waits];

	if (!waiter)
		return;
	waiter->ledger.is_detailed = leads(collector->state[GP_SOURCE_waits], thread);
	gp_ledger_write(&waiter->ledger, collector->writer, thread);
	gp_ledger_free(&waiter->ledger);
	free(waiter);
	thread->state[GP_SOURCE_waits] = NULL;
}

static void joined(struct gp_collector *collector, struct gp_process *process)
{
	struct gp_thread *first = gp_thread_find(collector, (pid_t)process->rec.pid);
	struct gp_waiter *waiter = first ? first->state[GP_SOURCE_waits] : NULL;

	if (waiter) {
		waiter->has_ended = false;
		waiter->is_paused = collector->is_paused;
	}
	if (first && (waiter = waiter_of(collector, first)))
		leave_out_own_wait(collector, first, waiter);
}

static void start(struct gp_collector *collector, struct gp_process *first)
{
	struct waits *waits = collector->state[GP_SOURCE_waits];

	if (!has_switch_records(collector) && !gp_kernel_proc_is_ours())
		return;
	*waits = (struct waits){ .first_pid = first->rec.pid, .active_count = 1 };
	collector->run->entity.record.flags |= GP_RUN_WAITS;
	if (!has_switch_records(collector) && !gp_clocks_have_queue_times())
		gp_collector_note(
			collector, "preemption-unseen",
			"preempted time counts as blocked: this kernel does not tell them apart, as under gVisor");
}

const struct gp_source gp_source_waits = {
	.id = GP_SOURCE_waits,
	.state_bytes = sizeof(struct waits),
	.start = start,
	.joined = joined,
	.message = take_message,
	.poll = take_turn,
	.flush = flush,
	.paused = paused,
	.thread_unmerging = thread_unmerging,
	.keep_stacks = keep_stacks,
	.exiting = exiting,
	.thread_leaving = thread_leaving,
	.thread_ended = thread_ended,
	.switched = switched,
};
