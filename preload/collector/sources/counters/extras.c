#include "sources/counters/extras.h"

#include <unistd.h>

#define MAX_INSTANCES 8

enum {
	READ_VALUE = 1,
	READ_ENABLED,
	READ_RUNNING,
	READ_WORDS
};

bool gp_extras_prepare(const struct gp_extras *extras, struct gp_account *account)
{
	struct gp_series *series = gp_vec_extend(&account->series, extras->list.count);
	struct gp_thread_event *events = gp_vec_extend(&account->events, extras->list.count);

	for (size_t i = 0; series && events && i < extras->list.count; i++) {
		series[i].event = extras->list.items[i].event;
		events[i].fd = -1;
	}
	return series && events;
}

bool gp_descriptor_is_affordable(int fd)
{
	struct rlimit limit;

	return fd >= 0 && !getrlimit(RLIMIT_NOFILE, &limit) && (rlim_t)fd < limit.rlim_cur / 2;
}

static void close_copies(struct gp_thread_event *events, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (events[i].fd >= 0)
			close(events[i].fd);
		events[i].fd = -1;
	}
}

static void attach(const struct gp_extras *extras, struct gp_account *account, bool before_exec)
{
	account->attached_ns = gp_now_ns();
	for (size_t i = 0; i < extras->list.count; i++) {
		struct perf_event_attr attr = extras->list.items[i].attr;

		account->series.items[GP_BASIC_COUNTERS + i].time_ns = account->attached_ns;
		if (!extras->list.items[i].is_copied)
			continue;
		attr.inherit = attr.inherit_stat = 0;
		attr.disabled = attr.enable_on_exec = before_exec;
		account->events.items[i].fd = gp_perf_open(&attr, account->tid, -1, -1);
		if (!gp_descriptor_is_affordable(account->events.items[i].fd)) {
			close_copies(account->events.items, account->events.count);
			return;
		}
	}
}

static uint64_t scaled(uint64_t value, double factor)
{
	return factor == 1 ? value : (uint64_t)((double)value * factor);
}

/* Perf events leave a thread early in its exit, and count nothing afterwards. */
static uint64_t counted_until(const struct gp_account *account, uint64_t time_ns)
{
	return account->left_ns && account->left_ns < time_ns ? account->left_ns : time_ns;
}

static void read_copies(struct gp_account *account, size_t first, size_t count)
{
	struct gp_thread_event *events = &account->events.items[first];
	struct gp_count totals[MAX_INSTANCES];
	struct gp_count steps[MAX_INSTANCES] = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (read(events[i].fd, &totals[i], sizeof(totals[i])) != sizeof(totals[i]))
			return;
		steps[i] = gp_count_minus(totals[i], events[i].read);
	}

	double factor = gp_count_factor(steps, count, count > 1);
	uint64_t time_ns = counted_until(account, gp_now_ns());

	/* An interval in which it had no counter is estimated together with the next. */
	for (size_t i = 0; i < count && factor; i++) {
		events[i].read = totals[i];
		events[i].estimate += scaled(steps[i].value, factor);
		gp_account_add(account, (struct gp_reading){ time_ns, events[i].estimate,
							     (uint32_t)(GP_BASIC_COUNTERS + first + i),
							     factor == 1 ? 0 : GP_COUNTER_SCALED });
	}
}

void gp_extras_poll(const struct gp_extras *extras, struct gp_account *account, bool before_exec)
{
	if (!account->attached_ns) {
		attach(extras, account, before_exec);
		return;
	}
	for (size_t i = 0; i < extras->list.count; i++) {
		size_t count = extras->list.items[i].instance_count;

		if (count && count <= MAX_INSTANCES && account->events.items[i].fd >= 0)
			read_copies(account, i, count);
	}
}

void gp_extras_take_total(struct gp_extras *extras, struct gp_account *account,
			  const struct gp_perf_record *record)
{
	const struct gp_extra_id *id = gp_table_find(&extras->ids, &record->id);

	if (!id || record->type != PERF_RECORD_READ || record->word_count < READ_WORDS)
		return;

	struct gp_count total = { record->words[READ_VALUE], record->words[READ_ENABLED],
				  record->words[READ_RUNNING] };

	gp_count_add_cpu(&extras->list.items[id->index].descendants, total);
	if (account) {
		gp_count_add_cpu(&account->events.items[id->index].total, total);
		account->events.items[id->index].total_count++;
	}
}

static bool has_total(const struct gp_extra *extra, const struct gp_thread_event *event)
{
	return event->total_count >= extra->fds.count;
}

bool gp_extras_awaits_totals(const struct gp_extras *extras, const struct gp_account *account)
{
	for (size_t i = 0; i < extras->list.count && account->inherits; i++)
		if (!has_total(&extras->list.items[i], &account->events.items[i]))
			return true;
	return false;
}

void gp_extras_take_first_totals(const struct gp_extras *extras, struct gp_account *account)
{
	uint64_t cpu_ns = 0;

	if (!extras->list.count || extras->has_lost_totals ||
	    read(extras->first_clock_fd, &cpu_ns, sizeof(cpu_ns)) < 0)
		return;
	for (size_t i = 0; i < extras->list.count; i++) {
		const struct gp_extra *extra = &extras->list.items[i];
		struct gp_thread_event *event = &account->events.items[i];
		struct gp_count tree = { 0 };
		struct gp_count on_cpu;

		event->total_count = 0;
		gp_each(fd, &extra->fds) {
			if (event->fd >= 0 || read(*fd, &on_cpu, sizeof(on_cpu)) != sizeof(on_cpu))
				break;
			gp_count_add_cpu(&tree, on_cpu);
			event->total_count++;
		}
		event->total = gp_count_minus(tree, extra->descendants);
		event->total.enabled_ns = cpu_ns;
	}
}

static void write_rest(struct gp_account *account, struct gp_collector *collector,
		       const struct gp_extra *extra, size_t first)
{
	const struct gp_thread_event *events = &account->events.items[first];
	size_t count = extra->instance_count;
	struct gp_count rests[MAX_INSTANCES] = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (!has_total(&extra[i], &events[i]) || count > MAX_INSTANCES)
			return;
		rests[i] = gp_count_minus(events[i].total, events[i].read);
	}

	double factor = gp_extra_needs_hardware(extra) ? gp_count_factor(rests, count, true) : 1;
	struct gp_share rest = { account->start_ns,
				 events->fd >= 0 ? account->attached_ns
						 : counted_until(account, account->end_ns),
				 0 };

	if (!factor)
		gp_collector_note(
			collector, "event-uncounted",
			"event '%s' never had a hardware counter in some threads; 'gpuprof stat' counts many events in several runs",
			extra->name);
	for (size_t i = 0; i < count && factor; i++) {
		rest.value = scaled(rests[i].value, factor);
		gp_account_write_count(account, collector->writer, (uint32_t)(GP_BASIC_COUNTERS + first + i),
				       rest, factor == 1 ? 0 : GP_COUNTER_SCALED);
	}
}

void gp_extras_finish(const struct gp_extras *extras, struct gp_account *account,
		      struct gp_collector *collector)
{
	if (account->attached_ns)
		gp_extras_poll(extras, account, false);
	for (size_t i = 0; i < extras->list.count; i++) {
		const struct gp_extra *extra = &extras->list.items[i];
		const struct gp_thread_event *event = &account->events.items[i];

		if (extra->event && extra->instance_count)
			write_rest(account, collector, extra, i);
		else if (!extra->event && has_total(extra, event) && account->inherits &&
			 !account->has_last_reading)
			gp_account_add(account, (struct gp_reading){ counted_until(account, account->end_ns),
								     event->total.value, GP_PAGE_FAULTS, 0 });
	}
	close_copies(account->events.items, account->events.count);
}
