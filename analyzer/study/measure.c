#include "study/measure.h"

#include <inttypes.h>
#include <math.h>

#include "base/message.h"
#include "model/findings.h"
#include "read/input.h"
#include "render/html/html.h"

#define BIT(metric) (1U << GP_METRIC_##metric)

uint32_t gp_measure_add(const struct gp_measurement *measurement, enum gp_section section, const char *name,
			enum gp_metric metric, double value)
{
	struct gp_study *study = measurement->study;
	struct gp_study_row_key key = { gp_strings_add(&study->strings, name), section, metric };
	const struct gp_study_row *row = key.name ? gp_table_get(&study->rows, &key) : NULL;
	uint32_t index = row ? (uint32_t)(row - study->rows.items) : GP_NONE;
	__typeof__(measurement->run->values.items) cell =
		row ? gp_table_get(&measurement->run->values, &index) : NULL;

	if (cell)
		cell->value += value;
	study->out_of_memory |= !cell;
	return index;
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

static void measure_phases(const struct gp_measurement *measurement)
{
	for (enum gp_phase phase = GP_PHASE_STARTUP; phase < GP_PHASE_COUNT; phase++) {
		const struct gp_phase_summary *figures = &measurement->summary->phases[phase];
		const char *name = gp_phase_name(phase);
		/* No stack shows that a program is starting. */
		bool can_tell = gp_measured(measurement->profile, GP_HAS_TIMES) || phase != GP_PHASE_STARTUP;

		if (!gp_selection_has_phase(&measurement->study->selection, phase))
			continue;
		gp_measure_add(measurement, GP_SECTION_PHASE, name, GP_METRIC_WALL,
			       figures->has_wall ? (double)figures->wall_ns : NAN);
		gp_measure_add(measurement, GP_SECTION_PHASE, name, GP_METRIC_CPU,
			       figures->has_cpu ? (double)figures->cpu_ns : NAN);
		gp_measure_add(measurement, GP_SECTION_PHASE, name, GP_METRIC_PERCENT,
			       has_shares(measurement) && can_tell ? figures->percent : NAN);
	}
}

static void measure_times(const struct gp_measurement *measurement)
{
	const struct gp_summary *summary = measurement->summary;
	struct gp_cpu_time cpu = gp_summary_cpu_time(summary);

	if (gp_measured(measurement->profile, GP_HAS_TIMES) && summary->wall_ns)
		gp_measure_add(measurement, GP_SECTION_RUN, "time", GP_METRIC_WALL, (double)summary->wall_ns);
	if (cpu.measured)
		gp_measure_add(measurement, GP_SECTION_RUN, "time", GP_METRIC_CPU, (double)cpu.total_ns);
}

static void measure_samples(const struct gp_measurement *measurement)
{
	const struct gp_summary *summary = measurement->summary;

	if (gp_measured(measurement->profile, GP_HAS_SAMPLES | GP_HAS_COUNTS)) {
		measurement->run->samples = (double)summary->samples;
		gp_measure_add(measurement, GP_SECTION_RUN, "samples", GP_METRIC_NUMBER,
			       (double)summary->samples);
	}
	if (!has_shares(measurement))
		return;
	gp_measure_add(measurement, GP_SECTION_RUN, "unlisted", GP_METRIC_PERCENT, summary->unlisted_percent);
	for (size_t i = 0; i < GP_PHASE_COUNT; i++)
		gp_measure_add(measurement, GP_SECTION_RUN, "firmware polling", GP_METRIC_PERCENT,
			       summary->firmware_percent[i]);
	measurement->run->complete_metrics[GP_SECTION_ACTIVITY] |= BIT(PERCENT);
	gp_each(activity, &summary->activities)
		gp_measure_add(measurement, GP_SECTION_ACTIVITY, activity->name, GP_METRIC_PERCENT,
			       activity->percent);
	gp_measure_functions(measurement);
	gp_measure_driver_stacks(measurement);
}

/* Other programs share these threads, so their samples are no part of the percentages. */
static void measure_driver_threads(const struct gp_measurement *measurement)
{
	const struct gp_activities *rules = &measurement->summary->rules;

	if (measurement->summary->level == GP_LEVEL_SYSTEM)
		measurement->run->complete_metrics[GP_SECTION_ACTIVITY] |= BIT(NUMBER);
	gp_each(row, &measurement->profile->driver_samples) {
		uint16_t activity = row->key.stack == GP_NONE ? GP_ACTIVITY_OTHER
							      : rules->of_stack[row->key.stack].activity;

		gp_measure_add(measurement, GP_SECTION_ACTIVITY,
			       gp_study_text(measurement->study, "%s (driver threads' samples)",
					     rules->names.items[activity]),
			       GP_METRIC_NUMBER, (double)row->count);
	}
}

static void measure_counters(const struct gp_measurement *measurement)
{
	gp_each(row, &measurement->profile->counters) {
		const struct gp_event *event = &measurement->profile->events.items[row->key.event];

		if (!(event->flags & (GP_EVENT_TIME | GP_EVENT_GAUGE | GP_EVENT_MACHINE)))
			gp_measure_add(measurement, GP_SECTION_RUN, event->key.name, GP_METRIC_NUMBER,
				       (double)row->count);
	}
}

static void add_totals(const struct gp_measurement *measurement, enum gp_section section, const char *name,
		       const struct gp_totals *totals)
{
	gp_measure_add(measurement, section, name, GP_METRIC_WALL, (double)totals->wall_ns);
	gp_measure_add(measurement, section, name, GP_METRIC_NUMBER, (double)totals->count);
	gp_measure_add(measurement, section, name, GP_METRIC_ERRORS, (double)totals->errors);
}

static void measure_calls(const struct gp_measurement *measurement)
{
	static const char *const memory_names[GP_MEMORY_KINDS] = { "managed memory", "device memory",
								   "pinned memory" };
	const struct gp_summary *summary = measurement->summary;

	if (!gp_measured(summary->profile, GP_HAS_CALLS))
		return;
	for (size_t i = 0; i < GP_MEMORY_KINDS; i++)
		gp_measure_add(measurement, GP_SECTION_RUN, memory_names[i], GP_METRIC_BYTES,
			       (double)summary->memory[i].peak_bytes);
	measurement->run->complete_metrics[GP_SECTION_CALL] = BIT(WALL) | BIT(NUMBER) | BIT(ERRORS);
	measurement->run->complete_metrics[GP_SECTION_IOCTL] =
		BIT(WALL) | BIT(CPU) | BIT(NUMBER) | BIT(ERRORS);
	gp_each(call, &summary->calls)
		add_totals(measurement, GP_SECTION_CALL, call->key.name, &call->totals);
	gp_each(row, &summary->ioctls) {
		const char *name = row->key.detail ? gp_study_text(measurement->study, "%s %s", row->key.name,
								   row->key.detail)
						   : row->key.name;

		add_totals(measurement, GP_SECTION_IOCTL, name, &row->totals);
		gp_measure_add(measurement, GP_SECTION_IOCTL, name, GP_METRIC_CPU, (double)row->cpu_ns);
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
		gp_study_add_fact(study, "sampler", gp_level_name(measurement->summary->level));
	gp_each(event, &profile->events)
		if (event->selected)
			gp_study_add_fact(study, "event", event->key.name);
}

static void take_notes(const struct gp_measurement *measurement)
{
	struct gp_study *study = measurement->study;
	const struct gp_summary *summary = measurement->summary;
	const char *input = measurement->run->input;

	gp_each(note, &measurement->profile->notes)
		gp_study_add_note(study, note->key.message);
	if (!summary->complete)
		gp_study_add_note(
			study, gp_study_text(study, "%s is incomplete, so its figures are too low.", input));
	if (summary->lost_samples || summary->lost_calls)
		gp_study_add_note(study,
				  gp_study_text(study, "%s lost %" PRIu64 " samples and %" PRIu64 " calls.",
						input, summary->lost_samples, summary->lost_calls));
	for (const struct gp_finding_kind *kind = gp_finding_kinds; kind->id; kind++) {
		struct gp_sentence message = kind->find(summary);

		if (*message.text)
			gp_study_append(study, &measurement->run->findings,
					{ kind->id, gp_study_text(study, "%s", message.text) });
	}
}

static int measure(struct gp_study *study, struct gp_study_run *run, const struct gp_summary *summary)
{
	const struct gp_measurement measurement = { study, run, summary->profile, summary };

	measure_times(&measurement);
	measure_phases(&measurement);
	measure_samples(&measurement);
	measure_driver_threads(&measurement);
	measure_counters(&measurement);
	measure_calls(&measurement);
	take_facts(&measurement);
	take_notes(&measurement);
	if (study->keeps_flames && !(run->flames = gp_html_study_flames(summary->profile)))
		study->out_of_memory = true;
	return study->out_of_memory ? gp_fail_memory() : 0;
}

int gp_study_add_run(struct gp_study *study, uint32_t study_case, const char *input)
{
	struct gp_profile profile = { 0 };
	struct gp_summary summary = { 0 };
	int err = gp_input_read(&profile, input, &study->selection);

	if (!err)
		err = gp_summary_build(&summary, &profile, &study->selection);
	if (!err) {
		struct gp_study_run *run = gp_vec_push(&study->cases.items[study_case].runs);

		if (run)
			*run = (struct gp_study_run){ .input = gp_study_text(study, "%s", input),
						      .samples = NAN };
		err = run ? measure(study, run, &summary) : gp_fail_memory();
	}
	gp_summary_free(&summary);
	gp_profile_free(&profile);
	return err;
}
