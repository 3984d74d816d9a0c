/* Threads' counters, counter totals and series, as JSON. */
#include "model/thread_rows.h"
#include "model/timeline.h"
#include "render/json_parts.h"

static json_t *thread_row(const struct gp_summary *summary, const struct gp_thread_rows *threads,
			  const struct gp_thread_row *row)
{
	const struct gp_profile *profile = summary->profile;
	const struct gp_profile_thread *thread = &profile->threads.items[row->key.thread];
	uint32_t pid = profile->processes.items[thread->process].pid;
	json_t *counters = json_object(), *interpolated = json_array(), *scaled = json_array();

	for (size_t i = 0; i < threads->names.count; i++) {
		const struct gp_counter_value *value = &threads->values.items[row->first_value + i];

		gp_json_put(&counters, threads->names.items[i],
			    gp_json_number_if(value->measured, value->value));
		if (value->interpolated)
			gp_json_append(&interpolated, json_string(threads->names.items[i]));
		if (value->scaled)
			gp_json_append(&scaled, json_string(threads->names.items[i]));
	}
	return json_pack(
		"{so so ss ss so so so so so}", "pid",
		gp_json_count_if(pid || gp_measured(profile, GP_HAS_PROCESSES), pid), "tid",
		gp_json_count_if(thread->tid || gp_measured(profile, GP_HAS_PROCESSES), thread->tid), "name",
		thread->name ? thread->name : "", "phase", gp_phase_name(row->key.phase), "samples",
		gp_json_count_if(gp_measured(profile, GP_HAS_SAMPLES | GP_HAS_COUNTS), row->samples),
		"percent",
		gp_json_real_if(summary->whole_weight > 0, 100 * row->weight / summary->whole_weight),
		"counters", counters, "interpolated", interpolated, "scaled", scaled);
}

static json_t *thread_rows(const struct gp_summary *summary)
{
	struct gp_thread_rows threads = { 0 };
	json_t *rows = gp_thread_rows_build(&threads, summary->profile, true) ? NULL : json_array();

	for (size_t i = 0; rows && i < threads.rows.count; i++)
		gp_json_append(&rows, thread_row(summary, &threads, &threads.rows.items[i]));
	gp_thread_rows_free(&threads);
	return rows;
}

static json_t *with_value(json_t *row, const struct gp_summary *summary,
			  const struct gp_counter_summary *counter, unsigned phase)
{
	const struct gp_counter_value *value = &counter->phases[phase];
	double busy_percent = gp_counter_busy_percent(summary, counter, phase);

	gp_json_put(&row, "value", gp_json_number_if(value->measured, value->value));
	if (!isnan(busy_percent))
		gp_json_put(&row, "busy_percent", gp_json_real_if(true, busy_percent));
	gp_json_put(&row, "interpolated", json_boolean(value->interpolated));
	gp_json_put(&row, "scaled", json_boolean(value->scaled));
	return row;
}

static json_t *with_phases(json_t *row, const struct gp_summary *summary,
			   const struct gp_counter_summary *counter)
{
	json_t *phases = json_array();

	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++)
		if (counter->phases[phase].measured || gp_summary_shows_phase(summary, NULL, phase))
			gp_json_append(&phases, with_value(json_pack("{ss}", "phase", gp_phase_name(phase)),
							   summary, counter, phase));
	row = with_value(row, summary, counter, GP_ALL_PHASES);
	gp_json_put(&row, "phases", phases);
	return row;
}

static const char *scope_of(const struct gp_event *event)
{
	if (event->flags & GP_EVENT_MACHINE)
		return "machine";
	return event->flags & GP_EVENT_DEVICE ? "process" : "thread";
}

static json_t *counter_row(const struct gp_summary *summary, const struct gp_counter_summary *sum)
{
	const struct gp_event *event = sum->event;
	json_t *instances = json_array();
	json_t *row = json_pack("{ss so ss sb sb}", "name", event->key.name, "unit",
				gp_json_text(gp_event_unit(event)), "scope", scope_of(event), "gauge",
				!!(event->flags & GP_EVENT_GAUGE), "user_only",
				!!(event->flags & GP_EVENT_USER_ONLY));

	for (uint32_t i = 1; i <= sum->instance_count; i++)
		if (*sum[i].event->key.instance)
			gp_json_append(&instances,
				       with_phases(json_pack("{ss}", "instance", sum[i].event->key.instance),
						   summary, &sum[i]));
	row = with_phases(row, summary, sum);
	gp_json_put(&row, "instances", instances);
	return row;
}

static json_t *series_row(const struct gp_profile *profile, const struct gp_event *event)
{
	size_t count;
	double *values = gp_series_values(profile, event, &count);
	json_t *points = values ? json_array() : NULL;

	for (size_t i = 0; points && i < count; i++)
		gp_json_append(&points, gp_json_number_if(true, values[i]));
	free(values);
	return json_pack("{ss so so so so}", "name", event->key.name, "instance",
			 gp_json_text(event->key.instance), "unit", gp_json_text(gp_event_unit(event)),
			 "bin_ns", gp_json_count(profile->bin_ns), "values", points);
}

void gp_json_add_counters(json_t **report, const struct gp_summary *summary)
{
	json_t *counters = json_array(), *series = json_array();

	gp_each(counter, &summary->counters) {
		if (counter->instance_count)
			gp_json_append(&counters, counter_row(summary, counter));
		else if (summary->profile->bin_ns)
			gp_json_append(&series, series_row(summary->profile, counter->event));
	}
	gp_json_put(report, "threads", thread_rows(summary));
	gp_json_put(report, "counters", counters);
	gp_json_put(report, "series", series);
}
