/* Threads with their counters, the counters' totals, and their series over time. */
#include "base/numbers.h"
#include "model/thread_rows.h"
#include "model/timeline.h"
#include "tables/report.h"

/* clang-format off */
#define THREAD_COLUMNS(X) \
	X("pid", ID, pid || GP_HAS(GP_HAS_PROCESSES), pid, 0) \
	X("tid", ID, thread->tid || GP_HAS(GP_HAS_PROCESSES), thread->tid, GP_NAME, "TID") \
	X("name", TEXT, true, thread->name ?: "", GP_NAME, "Name") \
	GP_PHASE_COLUMN(X, row->key.phase) \
	X("samples", COUNT, GP_HAS(GP_HAS_SAMPLES | GP_HAS_COUNTS), row->samples, GP_SUM | GP_OF_SAMPLES) \
	X("percent", PERCENT, whole_weight > 0, gp_percent(row->weight, whole_weight), GP_SUM | GP_OF_SAMPLES) \
	X("counters", COUNTERS, true, counters_of(&threads, row), 0) \
	X("interpolated", LIST, true, estimates_of(&threads, row, false), 0) \
	X("scaled", LIST, true, estimates_of(&threads, row, true), 0) \
	X("wall_ns", NS, time, time->wall_ns, GP_SUM, "Wall") \
	X("running_ns", NS, time, gp_wall_running_ns(time), GP_SUM, "Running") \
	X("preempted_ns", NS, time && sees_preemption, time->preempted_ns, GP_SUM, "Preempted") \
	X("blocked_ns", NS, time, time->blocked_ns, GP_SUM, "Blocked")

#define VALUE_COLUMNS(X, phase) \
	X("value", NUMBER, counter->phases[phase].measured, counter->phases[phase].value, 0) \
	X("busy_percent", PERCENT, true, gp_counter_busy_percent(rows->summary, counter, phase), GP_OPTIONAL) \
	X("interpolated", FLAG, true, counter->phases[phase].interpolated, 0) \
	X("scaled", FLAG, true, counter->phases[phase].scaled, 0)

#define BY_PHASE_COLUMNS(X) \
	X("phase", TEXT, true, gp_phase_name(phase), GP_NAME) \
	VALUE_COLUMNS(X, phase)

#define INSTANCE_COLUMNS(X) \
	X("instance", TEXT, true, counter->event->key.instance, GP_NAME) \
	VALUE_COLUMNS(X, GP_ALL_PHASES) \
	X("phases", ROWS, true, counter, 0, .inner = &by_phase)

#define COUNTER_COLUMNS(X) \
	X("name", TEXT, true, counter->event->key.name, GP_NAME) \
	X("unit", TEXT, true, gp_unless_empty(gp_event_unit(counter->event)), 0) \
	X("scope", TEXT, true, scope_of(counter->event), 0) \
	X("gauge", FLAG, true, counter->event->flags & GP_EVENT_GAUGE, 0) \
	X("user_only", FLAG, true, counter->event->flags & GP_EVENT_USER_ONLY, 0) \
	VALUE_COLUMNS(X, GP_ALL_PHASES) \
	X("phases", ROWS, true, counter, 0, .inner = &by_phase) \
	X("instances", ROWS, true, counter, 0, .inner = &instances)

#define SERIES_COLUMNS(X) \
	X("name", TEXT, true, event->key.name, GP_NAME) \
	X("instance", TEXT, true, gp_unless_empty(event->key.instance), 0) \
	X("unit", TEXT, true, gp_unless_empty(gp_event_unit(event)), 0) \
	X("bin_ns", NS, true, rows->profile->bin_ns, 0) \
	X("values", LIST, true, points_of(rows->profile, event), 0)
/* clang-format on */

static json_t *counters_of(const struct gp_thread_rows *threads, const struct gp_thread_row *row)
{
	json_t *counters = json_object();

	for (size_t i = 0; i < threads->names.count; i++) {
		const struct gp_counter_value *value = &threads->values.items[row->first_value + i];

		gp_json_put(&counters, threads->names.items[i],
			    gp_json_number_if(value->measured, value->value));
	}
	return counters;
}

/* The names of the counters that are scaled, or else of those that are interpolated. */
static json_t *estimates_of(const struct gp_thread_rows *threads, const struct gp_thread_row *row,
			    bool scaled)
{
	json_t *names = json_array();

	for (size_t i = 0; i < threads->names.count; i++) {
		const struct gp_counter_value *value = &threads->values.items[row->first_value + i];

		if (scaled ? value->scaled : value->interpolated)
			gp_json_append(&names, json_string(threads->names.items[i]));
	}
	return names;
}

static void fill_threads(struct gp_rows *rows)
{
	struct gp_thread_rows threads = { 0 };
	double whole_weight = rows->summary->whole_weight;
	bool sees_preemption = !gp_profile_find_note(rows->profile, "preemption-unseen");

	if (gp_thread_rows_build(&threads, rows->profile, true))
		gp_rows_fail(rows);
	gp_each(row, &threads.rows) {
		const struct gp_profile_thread *thread = &rows->profile->threads.items[row->key.thread];
		uint32_t pid = rows->profile->processes.items[thread->process].pid;
		const struct gp_wall_time *time = thread->has_wall && row->key.phase < GP_PHASE_EXIT
							  ? &thread->times[row->key.phase]
							  : NULL;

		GP_ADD_ROW(THREAD_COLUMNS, GP_ORDINARY);
	}
	gp_thread_rows_free(&threads);
}

const struct gp_schema gp_threads = {
	GP_COLUMNS(THREAD_COLUMNS),
	.fill = fill_threads,
	.usual = "count",
	.text = { NULL,
		  GP_NAMES("tid", "name", "phase", "wall_ns", "running_ns", "preempted_ns", "blocked_ns"),
		  1 },
	.tab = "threads",
	.csv_first = GP_NAMES("pid", "tid", "name", "phase"),
};

static void fill_by_phase(struct gp_rows *rows)
{
	const struct gp_counter_summary *counter = rows->parent;

	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++)
		if (counter->phases[phase].measured || gp_summary_shows_phase(rows->summary, NULL, phase))
			GP_ADD_ROW(BY_PHASE_COLUMNS, GP_ORDINARY);
}

static const struct gp_schema by_phase = { GP_COLUMNS(BY_PHASE_COLUMNS), .fill = fill_by_phase };

static void fill_instances(struct gp_rows *rows)
{
	const struct gp_counter_summary *sum = rows->parent;

	for (const struct gp_counter_summary *counter = sum + 1; counter <= sum + sum->instance_count;
	     counter++)
		if (*counter->event->key.instance)
			GP_ADD_ROW(INSTANCE_COLUMNS, GP_ORDINARY);
}

static const struct gp_schema instances = { GP_COLUMNS(INSTANCE_COLUMNS), .fill = fill_instances,
					    .usual = "value" };

static const char *scope_of(const struct gp_event *event)
{
	if (event->flags & GP_EVENT_MACHINE)
		return "machine";
	return event->flags & GP_EVENT_DEVICE ? "process" : "thread";
}

static void fill_counters(struct gp_rows *rows)
{
	gp_each(counter, &rows->summary->counters)
		if (counter->instance_count)
			GP_ADD_ROW(COUNTER_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_counters = { GP_COLUMNS(COUNTER_COLUMNS), .fill = fill_counters, .usual = "value",
				       .tab = "counters" };

static json_t *points_of(const struct gp_profile *profile, const struct gp_event *event)
{
	size_t count;
	double *values = gp_series_values(profile, event, &count);
	json_t *points = values ? json_array() : NULL;

	for (size_t i = 0; points && i < count; i++)
		gp_json_append(&points, gp_json_number_if(true, values[i]));
	free(values);
	return points;
}

static void add_series(struct gp_rows *rows, const struct gp_event *event)
{
	GP_ADD_ROW(SERIES_COLUMNS, GP_ORDINARY);
}

static void fill_series(struct gp_rows *rows)
{
	gp_each(counter, &rows->summary->counters)
		if (!counter->instance_count && rows->profile->bin_ns)
			add_series(rows, counter->event);
	gp_each(event, &rows->profile->events)
		if (event->is_gpu_status)
			add_series(rows, event);
}

const struct gp_schema gp_series = { GP_COLUMNS(SERIES_COLUMNS), .fill = fill_series };
