/* The source that counts for each thread. Totals come from the thread's own last reading, or from the kernel
 * at its end. Its readings at the phase marks divide them over time. */
#include "sources/counters/counters.h"

#include "sources/counters/extras.h"
#include "sources/counters/kept.h"

/* The kernel gives a thread's totals moments after its end, unless their record was dropped. */
#define TOTALS_PATIENCE_NS (2 * GP_SECOND)

struct counters {
	struct gp_series basic[GP_BASIC_COUNTERS]; /* as each account starts */
	struct gp_extras extras;
	pid_t first_tid;
	struct gp_account *first;	   /* once it has ended */
	GP_VEC(struct gp_account *) ended; /* awaiting their totals */
};

static struct counters *counters_of(const struct gp_collector *collector)
{
	return collector->state[GP_SOURCE_counters];
}

static bool has_switch_records(const struct gp_collector *collector)
{
	return collector->run->level > GP_LEVEL_TIMER;
}

/* NULL when memory has run out. */
static struct gp_account *account_of(struct gp_collector *collector, struct gp_thread *thread)
{
	const struct counters *counters = counters_of(collector);
	struct gp_account *account = thread->state[GP_SOURCE_counters];

	if (account || !(account = calloc(1, sizeof(*account))))
		return account;
	if (!gp_vec_extend(&account->series, GP_BASIC_COUNTERS) ||
	    !gp_extras_prepare(&counters->extras, account)) {
		gp_account_free(account);
		return NULL;
	}
	memcpy(account->series.items, counters->basic, sizeof(counters->basic));
	account->thread = thread->rec.entity.id;
	account->tid = (pid_t)thread->rec.tid;
	account->cpu = GP_CPU_UNKNOWN;
	account->start_ns = thread->rec.entity.record.time_ns;
	account->has_run = true;
	account->inherits = account->tid != counters->first_tid;
	return thread->state[GP_SOURCE_counters] = account;
}

static void switched(struct gp_collector *collector, struct gp_thread *thread, uint64_t time_ns, uint16_t cpu,
		     enum gp_switch kind)
{
	struct gp_account *account = account_of(collector, thread);
	bool is_in = kind == GP_SWITCH_IN;

	if (!account)
		return;
	account->has_run = true;
	account->migrations += account->switched_cpu && account->switched_cpu != cpu + 1U;
	account->switched_cpu = cpu + 1U;
	account->switches += !is_in;
	if (is_in)
		gp_timeline_run(&account->timeline, time_ns);
	else
		gp_timeline_wait(&account->timeline, time_ns);
}

static void thread_detached(struct gp_collector *collector, struct gp_thread *thread, uint64_t time_ns)
{
	struct gp_account *account = thread->state[GP_SOURCE_counters];

	(void)collector;
	/* Its timeline goes on running, for the rest of its exit. */
	if (account)
		account->left_ns = time_ns;
}

static void add_migrations(struct gp_collector *collector, struct gp_account *account, uint64_t time_ns)
{
	if (has_switch_records(collector))
		gp_account_add(account,
			       (struct gp_reading){ time_ns, account->migrations, GP_CPU_MIGRATIONS, 0 });
}

static void read_thread(struct gp_collector *collector, struct gp_thread *thread, enum gp_poll_depth depth)
{
	struct gp_account *account = account_of(collector, thread);

	if (!account || account->has_last_reading || thread->rec.end_ns)
		return;
	if (depth == GP_POLL_IF_RUN && has_switch_records(collector) && !account->has_run)
		return;
	account->has_run = account->timeline.running_since_ns && !account->left_ns;
	gp_account_poll(account, collector, thread, depth);
	if (depth == GP_POLL_CPU_TIME)
		return;
	add_migrations(collector, account, gp_now_ns());
	if (account->attached_ns || !thread->process->rec.last_code_ns)
		gp_extras_poll(&counters_of(collector)->extras, account, false);
}

void gp_counters_read_process(struct gp_collector *collector, struct gp_process *process,
			      enum gp_poll_depth depth)
{
	gp_each(thread, &process->threads)
		read_thread(collector, *thread, depth);
}

/* The threads that are still alive will be killed, and cannot read their own. */
static void exiting(struct gp_collector *collector, struct gp_process *process)
{
	gp_counters_read_process(collector, process,
				 collector->run->lost_details ? GP_POLL_ALL : GP_POLL_IF_RUN);
}

static void refresh_thread(struct gp_collector *collector, struct gp_thread *thread)
{
	struct gp_account *account = account_of(collector, thread);

	if (account)
		gp_account_refresh(account, thread);
}

static void joined(struct gp_collector *collector, struct gp_process *process)
{
	struct gp_account *first = NULL;
	struct gp_account *caller = NULL; /* of the exec, if there was one */

	gp_each(thread, &process->threads) {
		struct gp_account *account = account_of(collector, *thread);

		if (!account)
			continue;
		if ((*thread)->rec.tid == process->rec.pid)
			first = account;
		if (account->own_times[GP_MOMENT_PROCESS_END] >
		    (caller ? caller->own_times[GP_MOMENT_PROCESS_END] : 0))
			caller = account;
	}
	if (first && caller && caller != first) {
		gp_account_take_over(first, caller);
		caller->own_times[GP_MOMENT_PROCESS_END] = 0;
	}
}

static void close_account(struct gp_collector *collector, struct gp_account *account)
{
	gp_extras_finish(&counters_of(collector)->extras, account, collector);
	gp_account_write(account, collector->writer);
	gp_account_free(account);
}

static void close_ended(struct gp_collector *collector, size_t index)
{
	struct counters *counters = counters_of(collector);

	close_account(collector, counters->ended.items[index]);
	counters->ended.items[index] = counters->ended.items[--counters->ended.count];
}

static void flush(struct gp_collector *collector, uint64_t now_ns)
{
	struct counters *counters = counters_of(collector);

	gp_each(process, &collector->processes) {
		gp_each(thread, &(*process)->threads) {
			refresh_thread(collector, *thread);
			if ((*thread)->state[GP_SOURCE_counters])
				gp_account_write((*thread)->state[GP_SOURCE_counters], collector->writer);
		}
	}
	for (size_t i = counters->ended.count; i--;)
		if (counters->ended.items[i]->end_ns + TOTALS_PATIENCE_NS < now_ns)
			close_ended(collector, i);
}

/* What the switch records saw after the last reading. It is all that there is of a short thread that had no
 * library, or that was killed. */
static void add_tail(struct gp_collector *collector, struct gp_account *account)
{
	struct gp_reading cpu = gp_account_latest(account, GP_TASK_CLOCK);
	uint64_t left_ns = account->left_ns ? account->left_ns : account->end_ns;

	if (!has_switch_records(collector)) {
		/* A thread moves only while it waits. */
		if (account->has_last_reading && !gp_account_latest(account, GP_CONTEXT_SWITCHES).value)
			gp_account_add(account, (struct gp_reading){ left_ns, 0, GP_CPU_MIGRATIONS, 0 });
		return;
	}
	add_migrations(collector, account, left_ns);
	if (!account->left_ns || left_ns <= cpu.time_ns)
		return;
	cpu.value += gp_timeline_narrow(&account->timeline, cpu.time_ns, left_ns).run_ns;
	gp_account_add(account, (struct gp_reading){ left_ns, cpu.value, GP_TASK_CLOCK, 0 });
	gp_account_add(account, (struct gp_reading){ left_ns, account->switches, GP_CONTEXT_SWITCHES, 0 });
}

static void note_missed_faults(struct gp_collector *collector, const struct gp_account *account)
{
	uint64_t read_ns = gp_account_latest(account, GP_PAGE_FAULTS).time_ns;

	if (read_ns && account->left_ns && !account->has_last_reading && !collector->first_awaits_exec &&
	    gp_timeline_narrow(&account->timeline, read_ns, account->left_ns).run_ns > GP_MS)
		gp_collector_note(
			collector, "faults-cut-short",
			"some threads were killed or had no library, so their page-faults miss the moments after their last reading");
}

static void thread_ended(struct gp_collector *collector, struct gp_thread *thread)
{
	struct counters *counters = counters_of(collector);
	struct gp_account *account = account_of(collector, thread);
	struct gp_account **slot;

	if (!account)
		return;
	thread->state[GP_SOURCE_counters] = NULL;
	gp_account_refresh(account, thread);
	/* A first thread can be read until its parent reaps it. */
	if (thread->rec.tid == thread->process->rec.pid)
		gp_account_poll(account, collector, thread, GP_POLL_ALL);
	account->end_ns = thread->rec.end_ns ? thread->rec.end_ns : gp_now_ns();
	/* After the reading at the exit, a thread runs on mostly to release the process's memory. */
	if (!thread->process->rec.last_code_ns)
		note_missed_faults(collector, account);
	add_tail(collector, account);
	gp_account_write(account, collector->writer);
	if (!account->inherits && !counters->first) {
		counters->first = account;
		counters->first_tid = 0;
	} else if (gp_extras_awaits_totals(&counters->extras, account) &&
		   (slot = gp_vec_push(&counters->ended))) {
		*slot = account;
	} else {
		close_account(collector, account);
	}
}

static bool take_total(struct gp_collector *collector, const struct gp_perf_record *record)
{
	struct counters *counters = counters_of(collector);
	pid_t tid = record->word_count ? (pid_t)(record->words[0] >> 32) : 0;

	if (!gp_table_find(&counters->extras.ids, &record->id))
		return false;
	if (record->type == PERF_RECORD_LOST && record->word_count > 1) {
		counters->extras.has_lost_totals = true;
		collector->run->lost_details += record->words[1];
		gp_collector_note(
			collector, "totals-lost",
			"threads ended faster than their perf counters were read, so some threads' counts are missing or too low");
	}
	for (size_t i = 0; i < counters->ended.count && record->type == PERF_RECORD_READ; i++) {
		if (counters->ended.items[i]->tid != tid)
			continue;
		gp_extras_take_total(&counters->extras, counters->ended.items[i], record);
		if (!gp_extras_awaits_totals(&counters->extras, counters->ended.items[i]))
			close_ended(collector, i);
		return true;
	}

	struct gp_thread *thread = gp_thread_find(collector, tid);

	gp_extras_take_total(&counters->extras, thread ? account_of(collector, thread) : NULL, record);
	return true;
}

static void declare_basic(struct gp_collector *collector, struct counters *counters)
{
	bool is_kept[GP_BASIC_COUNTERS];

	gp_find_kept_counters(collector, is_kept);
	for (size_t i = 0; i < GP_BASIC_COUNTERS; i++) {
		struct gp_rec_event rec = { GP_ENTITY(event, EVENT),
					    .name = gp_writer_string(collector->writer,
								     gp_basic_counter_name(i)) };

		if (i == GP_TASK_CLOCK) {
			rec.entity.record.flags = GP_EVENT_TIME;
			rec.unit = gp_writer_string(collector->writer, "ns");
			if (collector->run->entity.record.flags & GP_RUN_COARSE_CPU_CLOCK)
				counters->basic[i].flags = GP_COUNTER_SPREAD;
		}
		if (is_kept[i])
			counters->basic[i].event = gp_writer_event(collector->writer, &rec);
	}
}

static void start(struct gp_collector *collector, struct gp_process *first)
{
	struct gp_thread *thread = gp_thread_find(collector, (pid_t)first->rec.pid);
	struct counters *counters = counters_of(collector);

	counters->first_tid = (pid_t)first->rec.pid;
	counters->extras.first_clock_fd = -1;
	declare_basic(collector, counters);

	struct gp_account *account = account_of(collector, thread);

	if (!account)
		return;
	gp_account_poll(account, collector, thread, GP_POLL_ALL);
	if (!collector->first_awaits_exec)
		return;
	/* So far it has run our own code. */
	gp_each(reading, &account->readings)
		account->series.items[reading->series].value = reading->value;
	account->readings.count = 0;
}

static void start_extras(struct gp_collector *collector, struct gp_process *first)
{
	struct counters *counters = counters_of(collector);
	struct gp_account *account = account_of(collector, gp_thread_find(collector, (pid_t)first->rec.pid));

	if (!account)
		return;
	gp_extras_open(&counters->extras, collector, counters->first_tid);
	if (gp_extras_prepare(&counters->extras, account))
		gp_extras_poll(&counters->extras, account, collector->first_awaits_exec);
	else
		gp_extras_close(&counters->extras);
}

static void stop(struct gp_collector *collector)
{
	struct counters *counters = counters_of(collector);

	while (counters->ended.count)
		close_ended(collector, 0);
	if (counters->first && !(collector->run->entity.record.flags & GP_RUN_CUT_SHORT))
		gp_extras_take_first_totals(&counters->extras, counters->first);
	if (counters->first)
		close_account(collector, counters->first);
	gp_extras_close(&counters->extras);
	gp_vec_free(&counters->ended);
}

const struct gp_source gp_source_counters = {
	.id = GP_SOURCE_counters,
	.state_bytes = sizeof(struct counters),
	.start = start,
	.joined = joined,
	.flush = flush,
	.exiting = exiting,
	.thread_leaving = refresh_thread,
	.thread_ended = thread_ended,
	.stop = stop,
	.switched = switched,
	.thread_detached = thread_detached,
};

const struct gp_source gp_source_perf_counters = { .start = start_extras, .record = take_total };
