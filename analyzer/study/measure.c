#include "study/measure.h"

#include <math.h>

#include "base/message.h"
#include "model/caveats.h"
#include "model/waits.h"
#include "read/input.h"
#include "render/html/html.h"
#include "run/repeats.h"

void gp_measure_add(const struct gp_measurement *measurement, const struct gp_schema *section,
		    const char *name, const struct gp_column *metric, double value)
{
	struct gp_study *study = measurement->study;
	struct gp_study_row_key key = { gp_strings_add(&study->strings, name), section, metric };
	const struct gp_study_row *row = key.name ? gp_table_get(&study->rows, &key) : NULL;
	uint32_t index = row ? (uint32_t)(row - study->rows.items) : GP_NONE;
	__typeof__(measurement->run->values.items) cell =
		row ? gp_table_get(&measurement->run->values, &index) : NULL;

	if (cell && (isnan(value) || !(metric->flags & GP_HIGHEST)))
		cell->value += value;
	else if (cell && value > cell->value)
		cell->value = value;
	study->out_of_memory |= !cell;
}

double gp_measure_percent(const struct gp_profile *profile, uint32_t event, double weight)
{
	return profile->events.items[event].selected && weight > 0
		       ? 100 * weight / gp_profile_whole_weight(profile)
		       : 0;
}

static bool has_shares(const struct gp_measurement *measurement)
{
	return gp_measured(measurement->profile, GP_HAS_SAMPLES) &&
	       gp_profile_whole_weight(measurement->profile) > 0;
}

static double value_of(const json_t *cell)
{
	return json_is_number(cell) ? json_number_value(cell) : NAN;
}

static void take_absent_as_zero(const struct gp_measurement *measurement, const struct gp_column *metric)
{
	measurement->study->out_of_memory |= !gp_table_get(&measurement->run->whole_metrics, &metric);
}

static bool is_met(const struct gp_measurement *measurement, unsigned needs)
{
	/* Waits and imports are times, which a pause makes too short. */
	if (needs & (GP_OF_WAITS | GP_OF_PYTHON) &&
	    gp_profile_was_paused(measurement->profile, GP_PHASE_COUNT))
		return false;
	return (!(needs & GP_OF_CALLS) || gp_measured(measurement->profile, GP_HAS_CALLS)) &&
	       (!(needs & GP_OF_PYTHON) || gp_measured(measurement->profile, GP_HAS_PYTHON)) &&
	       (!(needs & GP_OF_WAITS) || gp_measured(measurement->profile, GP_HAS_WAITS)) &&
	       (!(needs & GP_OF_SAMPLES) || has_shares(measurement));
}

static const char *name_of(struct gp_study *study, const struct gp_schema *schema, const json_t *row)
{
	const char *name = NULL;

	gp_each_column(column, schema) {
		const char *part = column->flags & GP_NAME
					   ? json_string_value(json_object_get(row, column->name))
					   : NULL;

		if (part)
			name = name ? gp_study_text(study, "%s %s", name, part) : part;
	}
	return name ?: "";
}

/* The rows of one name, as in its several phases, give one median between them. */
static void measure_pooled(const struct gp_measurement *measurement, const struct gp_column *table,
			   const struct gp_column *metric)
{
	struct gp_study *study = measurement->study;
	json_t *by_name = json_object(), *rows;
	const char *name;
	double value;

	gp_each_row(row, gp_report_get(measurement->report, table->name)) {
		name = name_of(study, table->inner, row);
		if (!json_object_get(by_name, name))
			json_object_set_new(by_name, name, json_array());
		study->out_of_memory |= json_array_append(json_object_get(by_name, name), row) != 0;
	}
	json_object_foreach(by_name, name, rows) {
		if (table->inner->pool(&value, measurement->summary, rows, metric->name))
			study->out_of_memory = true;
		else
			gp_measure_add(measurement, table->inner, name, metric, value);
	}
	json_decref(by_name);
}

static void add_record_cell(const struct gp_measurement *measurement, const struct gp_column *record,
			    const struct gp_column *metric)
{
	const json_t *cell = json_object_get(gp_report_get(measurement->report, record->name), metric->name);

	if (json_is_number(cell))
		gp_measure_add(measurement, record->inner, record->name, metric, json_number_value(cell));
}

static void measure_table(const struct gp_measurement *measurement, const struct gp_column *table)
{
	const struct gp_schema *schema = table->inner;

	if (!is_met(measurement, schema->needs) || gp_schema_gap(schema, measurement->profile) ||
	    json_is_null(gp_report_get(measurement->report, table->name)))
		return;
	if (gp_gpu_side_lack(measurement->profile, schema->measured))
		return;
	for (const char *const *name = schema->compared.columns; *name; name++) {
		const struct gp_column *metric = gp_schema_column(schema, *name);

		if (metric->flags & GP_ZERO && is_met(measurement, metric->flags))
			take_absent_as_zero(measurement, metric);
	}
	/* Functions are matched by a name that is not theirs, and the totals of two do not add up. */
	if (schema == &gp_functions) {
		gp_measure_functions(measurement);
		return;
	}
	if (table->type == GP_TYPE_RECORD) {
		for (const char *const *name = schema->compared.columns; *name; name++)
			add_record_cell(measurement, table, gp_schema_column(schema, *name));
		return;
	}
	gp_each_row(row, gp_report_get(measurement->report, table->name))
		for (const char *const *name = schema->compared.columns; *name; name++)
			if (!(gp_schema_column(schema, *name)->flags & GP_POOLED))
				gp_measure_add(measurement, schema, name_of(measurement->study, schema, row),
					       gp_schema_column(schema, *name),
					       value_of(json_object_get(row, *name)));
	for (const char *const *name = schema->compared.columns; *name; name++)
		if (gp_schema_column(schema, *name)->flags & GP_POOLED)
			measure_pooled(measurement, table, gp_schema_column(schema, *name));
}

static void add_to_run(const struct gp_measurement *measurement, const char *name, const char *metric,
		       double value)
{
	if (!isnan(value))
		gp_measure_add(measurement, &gp_run_section, name, gp_schema_column(&gp_run_section, metric),
			       value);
}

/* A cell of the report, or with a key, of one of its records. */
static double figure(const struct gp_measurement *measurement, const char *name, const char *key)
{
	const json_t *cell = gp_report_get(measurement->report, name);

	return value_of(key ? json_object_get(cell, key) : cell);
}

/* The program's own counts, and its time on a GPU's engines. */
static void measure_counters(const struct gp_measurement *measurement)
{
	gp_each_row(row, gp_report_get(measurement->report, "counters")) {
		bool is_time = gp_row_is(row, "unit", "ns");

		if (!json_is_true(json_object_get(row, "gauge")) && !gp_row_is(row, "scope", "machine") &&
		    (!is_time || gp_row_is(row, "scope", "process")))
			add_to_run(measurement, gp_row_text(row, "name"), is_time ? "busy_ns" : "count",
				   value_of(json_object_get(row, "value")));
	}
}

static void measure_run(const struct gp_measurement *measurement)
{
	const struct gp_summary *summary = measurement->summary;

	measurement->run->samples = figure(measurement, "samples", NULL);
	add_to_run(measurement, "time", "wall_ns",
		   summary->wall_ns ? figure(measurement, "wall_ns", NULL) : NAN);
	add_to_run(measurement, "time", "cpu_ns", figure(measurement, "cpu_ns", NULL));
	add_to_run(measurement, "samples", "count", measurement->run->samples);
	add_to_run(measurement, "unlisted", "percent",
		   has_shares(measurement) ? summary->unlisted_percent : NAN);
	add_to_run(measurement, "firmware polling", "percent",
		   figure(measurement, "firmware_polling", "percent"));
	measure_counters(measurement);
	for (enum gp_memory_kind kind = 0; kind < GP_MEMORY_KINDS; kind++)
		add_to_run(measurement, gp_sentence("%s memory", gp_memory_kind_name(kind)).text, "bytes",
			   figure(measurement, gp_memory_kind_name(kind), "peak_bytes"));
}

/* A lower bound is not compared with an exact figure. */
static void measure_idle(const struct gp_measurement *measurement)
{
	const json_t *idle = gp_report_get(measurement->report, "gpu_idle");
	const char *name = json_is_true(json_object_get(idle, "exact")) ? "GPU idle" : "GPU idle, at least";
	const struct gp_column *wall = gp_schema_column(&gp_idle_causes, "wall_ns");

	add_to_run(measurement, name, "wall_ns", figure(measurement, "gpu_idle", "wall_ns"));
	add_to_run(measurement, name, "percent", figure(measurement, "gpu_idle", "percent"));
	if (json_is_object(idle))
		take_absent_as_zero(measurement, wall);
	gp_each_row(row, json_object_get(idle, "causes"))
		gp_measure_add(measurement, &gp_idle_causes,
			       *gp_row_text(row, "reason") ? name_of(measurement->study, &gp_idle_causes, row)
							   : "unexplained",
			       wall, gp_row_number(row, "wall_ns"));
}

/* Other programs share these threads, so their samples are no part of the percentages. */
static void measure_driver_threads(const struct gp_measurement *measurement)
{
	const struct gp_column *count = gp_schema_column(&gp_run_section, "count");

	if (measurement->summary->level == GP_LEVEL_SYSTEM)
		take_absent_as_zero(measurement, count);
	gp_each(share, &measurement->summary->driver.activities)
		gp_measure_add(measurement, &gp_activities,
			       gp_study_text(measurement->study, "%s (driver threads' samples)", share->key),
			       count, (double)share->samples);
}

static void take_own_calls(const struct gp_measurement *measurement)
{
	struct gp_study *study = measurement->study;

	gp_each(row, &measurement->profile->calls) {
		const char *name = row->key.outer_call || row->key.class == GP_CALL_RANGE
					   ? NULL
					   : gp_strings_add(&study->strings, row->key.name);
		__typeof__(study->own_calls.items) call =
			name ? gp_table_get(&study->own_calls, &name) : NULL;

		if (call)
			call->class = row->key.class;
	}
}

static void take_facts(const struct gp_measurement *measurement)
{
	struct gp_study *study = measurement->study;
	const struct gp_profile *profile = measurement->profile;

	gp_study_add_fact(study, "inputs", profile->form);
	gp_each(run, &profile->runs) {
		gp_study_add_fact(study, "host", run->host);
		gp_study_add_fact(study, "kernel", run->kernel_version);
		gp_study_add_fact(study, "driver", run->driver_version);
		if (run->rec.frequency_hz)
			gp_study_add_fact(study, "frequency",
					  gp_study_text(study, "%u Hz", run->rec.frequency_hz));
	}
	if (gp_measured(profile, GP_HAS_COLLECTOR))
		gp_study_add_fact(study, "sampler", gp_summary_sampler(measurement->summary));
	gp_each(event, &profile->events)
		if (event->selected)
			gp_study_add_fact(study, "event", event->key.name);
}

static void take_notes(const struct gp_measurement *measurement)
{
	struct gp_study *study = measurement->study;
	const char *input = measurement->run->input;

	gp_each(note, &measurement->profile->notes)
		gp_study_add_note(study, note->key.message);
	gp_each_row(row, gp_report_get(measurement->report, "warnings"))
		gp_study_append(study, &study->warnings,
				gp_study_text(study, "%s: %s", input, gp_row_text(row, "message")));
	measurement->run->is_partial = gp_run_is_partial(measurement->summary);
	gp_each_row(row, gp_report_get(measurement->report, "findings"))
		gp_study_append(study, &measurement->run->findings,
				{ gp_study_text(study, "%s", gp_row_text(row, "id")),
				  gp_study_text(study, "%s", gp_row_text(row, "message")) });
}

static int measure(struct gp_study *study, struct gp_study_run *run, const struct gp_summary *summary)
{
	struct gp_report report = { .summary = summary };
	const struct gp_measurement measurement = { study, run, summary->profile, summary, &report };

	measure_run(&measurement);
	gp_each_column(column, &gp_report_schema)
		if (column->inner && column->inner->compared.section)
			measure_table(&measurement, column);
	/* No stack shows that a program is starting. */
	if (!gp_measured(summary->profile, GP_HAS_TIMES))
		gp_measure_add(&measurement, &gp_phases, gp_phase_name(GP_PHASE_STARTUP),
			       gp_schema_column(&gp_phases, "percent"), NAN);
	if (has_shares(&measurement))
		gp_measure_driver_stacks(&measurement);
	measure_idle(&measurement);
	measure_driver_threads(&measurement);
	take_own_calls(&measurement);
	take_facts(&measurement);
	take_notes(&measurement);
	study->out_of_memory |= report.out_of_memory;
	gp_report_free(&report);
	return study->out_of_memory ? gp_fail_memory() : 0;
}

static int keep_flames(struct gp_study_run *run, struct gp_profile *profile)
{
	if (!gp_measured(profile, GP_HAS_WAITS) || !gp_wall_stacks_build(profile))
		run->flames = gp_html_study_flames(profile);
	return run->flames ? 0 : gp_fail_memory();
}

static int add_run(struct gp_study *study, uint32_t study_case, const char *input)
{
	struct gp_profile profile = { 0 };
	struct gp_summary summary = { 0 };
	int err = gp_input_read(&profile, input, &study->selection);

	if (!err)
		err = gp_summary_build(&summary, &profile, &study->selection);
	if (!err) {
		struct gp_study_run *run = gp_vec_push(&study->cases.items[study_case].runs);

		if (run)
			run->input = gp_study_text(study, "%s", input);
		err = run ? measure(study, run, &summary) : gp_fail_memory();
		if (!err && study->keeps_flames)
			err = keep_flames(run, &profile);
	}
	gp_summary_free(&summary);
	gp_profile_free(&profile);
	return err;
}

int gp_study_add_run(struct gp_study *study, uint32_t study_case, const char *input)
{
	struct gp_kept_runs runs = { .input = input };
	int found;

	while ((found = gp_kept_runs_next(&runs)) > 0)
		if (add_run(study, study_case, runs.path))
			return -EINVAL;
	return found;
}
