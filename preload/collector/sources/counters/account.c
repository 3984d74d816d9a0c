#include "sources/counters/account.h"

/* A thread reads its counters just before or after it notes a mark. */
#define NEAR_MARK_NS (100 * GP_US)

void gp_account_free(struct gp_account *account)
{
	gp_vec_free(&account->series);
	gp_vec_free(&account->readings);
	gp_vec_free(&account->events);
	gp_timeline_free(&account->timeline);
	free(account);
}

void gp_account_add(struct gp_account *account, struct gp_reading reading)
{
	struct gp_reading *added = gp_vec_push(&account->readings);

	if (added)
		*added = reading;
}

struct gp_reading gp_account_latest(const struct gp_account *account, uint32_t series)
{
	struct gp_reading latest = { account->series.items[series].time_ns,
				     account->series.items[series].value, series, 0 };

	gp_each(reading, &account->readings) {
		if (reading->series != series)
			continue;
		latest.time_ns = reading->time_ns > latest.time_ns ? reading->time_ns : latest.time_ns;
		latest.value = reading->value > latest.value ? reading->value : latest.value;
	}
	return latest;
}

void gp_account_add_total(struct gp_account *account, enum gp_basic_counter counter, uint64_t time_ns,
			  uint64_t total)
{
	gp_account_add(account,
		       (struct gp_reading){ time_ns, total + account->offsets[counter], counter, 0 });
}

void gp_account_take_over(struct gp_account *first, const struct gp_account *caller)
{
	for (enum gp_basic_counter counter = 0; counter < GP_BASIC_COUNTERS; counter++)
		first->offsets[counter] =
			gp_account_latest(first, counter).value - gp_account_latest(caller, counter).value;
	first->has_last_reading = false;
	first->left_ns = 0;
}

/* Returns its time, or 0 if it is absent or being written. Pairs with store_reading in the library. */
static uint64_t copy_own_reading(struct gp_own_reading *own, uint64_t values[GP_BASIC_COUNTERS])
{
	uint64_t time_ns = atomic_load_explicit(&own->time_ns, memory_order_acquire);

	values[GP_TASK_CLOCK] = atomic_load_explicit(&own->cpu_ns, memory_order_relaxed);
	values[GP_PAGE_FAULTS] = atomic_load_explicit(&own->faults, memory_order_relaxed);
	values[GP_CONTEXT_SWITCHES] = atomic_load_explicit(&own->switches, memory_order_relaxed);
	atomic_thread_fence(memory_order_acquire);
	return atomic_load_explicit(&own->time_ns, memory_order_relaxed) == time_ns ? time_ns : 0;
}

static uint64_t mark_of(const struct gp_rec_process *process, enum gp_moment moment)
{
	const uint64_t marks[GP_MOMENT_COUNT] = {
		[GP_MOMENT_FIRST_CALL] = process->first_call_ns,
		[GP_MOMENT_SETUP_DONE] = process->last_setup_ns,
		[GP_MOMENT_FIRST_WORK] = process->first_work_ns,
		[GP_MOMENT_WORK_DONE] = process->last_work_ns,
		[GP_MOMENT_PROFILER_START] = process->profiler_start_ns,
		[GP_MOMENT_PROFILER_STOP] = process->profiler_stop_ns,
		[GP_MOMENT_PROCESS_END] = process->last_code_ns,
	};

	return marks[moment];
}

static void take_own_reading(struct gp_account *account, const struct gp_thread *thread,
			     enum gp_moment moment)
{
	uint64_t values[GP_BASIC_COUNTERS];
	uint64_t time_ns = copy_own_reading(&thread->shared->counters.readings[moment], values);
	uint64_t mark_ns = mark_of(&thread->process->rec, moment);

	if (!time_ns || time_ns == account->own_times[moment] || time_ns > gp_now_ns())
		return;
	account->own_times[moment] = time_ns;
	account->has_last_reading |= moment == GP_MOMENT_THREAD_END;
	if (time_ns + NEAR_MARK_NS > mark_ns && time_ns < mark_ns + NEAR_MARK_NS)
		time_ns = mark_ns;
	for (uint32_t series = 0; series <= GP_CONTEXT_SWITCHES; series++)
		gp_account_add_total(account, series, time_ns, values[series]);
}

static int by_number(const void *left, const void *right)
{
	return (*(const uint64_t *)left > *(const uint64_t *)right) -
	       (*(const uint64_t *)left < *(const uint64_t *)right);
}

void gp_account_refresh(struct gp_account *account, const struct gp_thread *thread)
{
	const struct gp_rec_process *process = &thread->process->rec;

	_Static_assert(GP_MOMENT_COUNT == GP_TIMELINE_MARKS, "a mark for each moment");
	for (enum gp_moment moment = 0; moment < GP_MOMENT_COUNT; moment++) {
		/* Once there is work, the last set-up call bounds no phase. */
		account->marks[moment] = moment == GP_MOMENT_SETUP_DONE && process->first_work_ns
						 ? 0
						 : mark_of(process, moment);
		if (thread->shared)
			take_own_reading(account, thread, moment);
	}
	qsort(account->marks, GP_TIMELINE_MARKS, sizeof(account->marks[0]), by_number);
	account->start_ns = thread->rec.tid == process->pid ? process->entity.record.time_ns
							    : thread->rec.entity.record.time_ns;
	account->exit_ns = process->last_code_ns;
	account->cpu = thread->last_cpu;
	account->thread = thread->rec.entity.id;
}

static bool crosses_mark(const struct gp_account *account, struct gp_share count)
{
	for (size_t i = 0; i < GP_TIMELINE_MARKS; i++)
		if (account->marks[i] > count.start_ns && account->marks[i] < count.end_ns)
			return true;
	return false;
}

void gp_account_write_count(struct gp_account *account, struct gp_writer *writer, uint32_t series,
			    struct gp_share count, uint16_t flags)
{
	struct gp_series *written = &account->series.items[series];
	struct gp_share shares[GP_TIMELINE_MARKS + 1];

	if (count.start_ns > count.end_ns)
		count.start_ns = count.end_ns;
	/* A zero shows that a counter was measured: once for the thread, and once for its exit. */
	bool is_in_exit = account->exit_ns && count.end_ns > account->exit_ns;
	bool needs_zero = !written->is_written || (is_in_exit && !written->is_written_in_exit);

	if (!written->event || (!count.value && !needs_zero))
		return;
	if (!count.value && is_in_exit && count.start_ns < account->exit_ns)
		count.start_ns = account->exit_ns;
	written->is_written = true;
	written->is_written_in_exit |= is_in_exit;

	size_t share_count = gp_timeline_split(&account->timeline, count, account->marks, shares);

	/* Time on a CPU is just what the timeline holds; any other count is only presumed to follow it. */
	if (count.value && (account->is_timeline_guessed ? crosses_mark(account, count)
							 : share_count > 1 && series != GP_TASK_CLOCK))
		flags |= GP_COUNTER_SPREAD;
	for (size_t i = 0; i < share_count; i++) {
		struct gp_rec_counter rec = { GP_RECORD(counter, COUNTER),
					      .record.flags = flags | written->flags,
					      .record.time_ns = shares[i].start_ns,
					      .end_ns = shares[i].end_ns,
					      .value = shares[i].value,
					      .owner = account->thread,
					      .event = written->event };

		gp_writer_put(writer, account->cpu, &rec.record);
	}
}

static int by_series_and_time(const void *left_item, const void *right_item)
{
	const struct gp_reading *left = left_item;
	const struct gp_reading *right = right_item;

	if (left->series != right->series)
		return left->series < right->series ? -1 : 1;
	return left->time_ns != right->time_ns ? by_number(&left->time_ns, &right->time_ns)
					       : by_number(&left->value, &right->value);
}

void gp_account_write(struct gp_account *account, struct gp_writer *writer)
{
	gp_vec_sort(&account->readings, by_series_and_time);
	gp_each(reading, &account->readings) {
		struct gp_series *series = &account->series.items[reading->series];
		uint64_t end_ns = account->end_ns && reading->time_ns > account->end_ns ? account->end_ns
											: reading->time_ns;
		/* /proc shows the CPU time of a running thread as of the last tick, so a total can seem to
		 * fall. */
		uint64_t value = reading->value > series->value ? reading->value : series->value;

		/* A thread that has left its memory takes no faults, however long the kernel frees it. */
		if (reading->series == GP_PAGE_FAULTS && account->left_ns &&
		    series->time_ns < account->left_ns && end_ns > account->left_ns)
			end_ns = account->left_ns;
		if (end_ns < series->time_ns)
			end_ns = series->time_ns;
		gp_account_write_count(
			account, writer, reading->series,
			(struct gp_share){ series->time_ns ? series->time_ns : account->start_ns, end_ns,
					   value - series->value },
			(uint16_t)reading->flags);
		series->time_ns = end_ns;
		series->value = value;
	}
	account->readings.count = 0;
}
