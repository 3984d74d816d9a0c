#include "study/study.h"

#include <math.h>
#include <stdarg.h>

#define LEAST_SAMPLES_APART 2.5

static const struct gp_column own_metrics[] = {
	{ .name = "wall_ns", GP_TYPE_NS, .title = "Wall" },
	{ .name = "cpu_ns", GP_TYPE_NS, .title = "CPU" },
	{ .name = "busy_ns", GP_TYPE_NS, .title = "Busy" },
	{ .name = "count", GP_TYPE_COUNT, .title = "Count" },
	{ .name = "bytes", GP_TYPE_BYTES, .title = "Peak" },
	{ .name = "percent", GP_TYPE_PERCENT, .title = "Share" },
	{ .name = "self_percent", GP_TYPE_PERCENT, .title = "Self" },
	{ .name = "total_percent", GP_TYPE_PERCENT, .title = "Total" },
	{ 0 },
};

const struct gp_schema gp_chosen_section = { .columns = own_metrics, .compared.section = "column" };
const struct gp_schema gp_run_section = { .columns = own_metrics, .compared.section = "run" };

size_t gp_section_place(const struct gp_schema *section)
{
	static const struct gp_schema *const first[GP_LONG_SECTIONS] = { &gp_chosen_section, &gp_run_section,
									 &gp_steps, &gp_phases,
									 &gp_activities };
	size_t place = 0;

	section = section == &gp_idle_causes ? &gp_gpu_idle : section;
	while (place < GP_LONG_SECTIONS && first[place] != section)
		place++;
	while (place >= GP_LONG_SECTIONS &&
	       gp_report_schema.columns[place - GP_LONG_SECTIONS].inner != section)
		place++;
	return place;
}

static void free_case(struct gp_study_case *study_case)
{
	gp_each(run, &study_case->runs) {
		gp_table_free(&run->whole_metrics);
		gp_table_free(&run->values);
		gp_table_free(&run->driver_stacks);
		gp_vec_free(&run->findings);
		json_decref(run->flames);
	}
	gp_vec_free(&study_case->runs);
}

void gp_study_free(struct gp_study *study)
{
	gp_each(parameter, &study->parameters) {
		gp_each(value, &parameter->raw_values)
			free(*value);
		gp_vec_free(&parameter->raw_values);
		gp_vec_free(&parameter->values);
	}
	gp_each(study_case, &study->cases)
		free_case(study_case);
	gp_each(group, &study->groups) {
		gp_vec_free(&group->cases);
		gp_vec_free(&group->points);
	}
	gp_vec_free(&study->parameters);
	gp_vec_free(&study->columns);
	gp_table_free(&study->facts);
	gp_table_free(&study->notes);
	gp_vec_free(&study->warnings);
	gp_table_free(&study->rows);
	gp_table_free(&study->own_calls);
	gp_vec_free(&study->cases);
	gp_vec_free(&study->failures);
	gp_vec_free(&study->order);
	gp_vec_free(&study->groups);
	gp_vec_free(&study->only);
	gp_vec_free(&study->observations);
	gp_strings_free(&study->strings);
}

const char *gp_study_text(struct gp_study *study, const char *format, ...)
{
	const char *stored = NULL;
	char *text;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) >= 0) {
		stored = gp_strings_add(&study->strings, text);
		free(text);
	}
	va_end(arguments);
	study->out_of_memory |= !stored;
	return stored ? stored : "";
}

void gp_study_add_fact(struct gp_study *study, const char *name, const char *value)
{
	if (!value || !*value)
		return;

	GP_KEY(&study->facts) key = { gp_study_text(study, "%s", name), gp_study_text(study, "%s", value) };

	if (!gp_table_get(&study->facts, &key))
		study->out_of_memory = true;
}

void gp_study_add_note(struct gp_study *study, const char *note)
{
	const char *key = gp_study_text(study, "%s", note);

	if (!gp_table_get(&study->notes, &key))
		study->out_of_memory = true;
}

uint32_t gp_study_find_row(struct gp_study *study, const struct gp_schema *section, const char *name,
			   const char *metric)
{
	struct gp_study_row_key key = { gp_study_text(study, "%s", name), section,
					gp_schema_column(section, metric) };
	const struct gp_study_row *row = gp_table_find(&study->rows, &key);

	return row ? (uint32_t)(row - study->rows.items) : GP_NONE;
}

double gp_study_value(const struct gp_study *study, const struct gp_study_run *run, uint32_t row)
{
	if (row == GP_NONE)
		return NAN;

	const struct gp_study_row_key *key = &study->rows.items[row].key;
	__typeof__(run->values.items) known = gp_table_find(&run->values, &row);

	if (known)
		return known->value;
	return key->section->compared.columns && gp_table_find(&run->whole_metrics, &key->metric) ? 0 : NAN;
}

struct gp_spread gp_study_cell(struct gp_study *study, uint32_t row, uint32_t study_case)
{
	const struct gp_study_case *chosen = &study->cases.items[study_case];
	double *values = malloc((chosen->runs.count + 1) * sizeof(*values));
	struct gp_spread spread = { 0 };

	for (size_t i = 0; values && i < chosen->runs.count; i++)
		values[i] = gp_study_value(study, &chosen->runs.items[i], row);
	if (values)
		spread = gp_spread_of(values, chosen->runs.count);
	study->out_of_memory |= !values;
	free(values);
	return spread;
}

/* What one sample is worth in the case's shortest run; 0 where samples were not counted. */
static double sample_percent(const struct gp_study_case *study_case)
{
	double percent = 0;

	gp_each(run, &study_case->runs)
		if (run->samples > 0)
			percent = fmax(percent, 100 / run->samples);
	return percent;
}

enum gp_change gp_study_change_between(struct gp_study *study, uint32_t row, uint32_t from, uint32_t to)
{
	struct gp_spread before = gp_study_cell(study, row, from), after = gp_study_cell(study, row, to);
	enum gp_change change = gp_spread_change(before, after);

	if (!gp_change_is_real(change) || study->rows.items[row].key.metric->type != GP_TYPE_PERCENT)
		return change;

	/* Short runs can agree to the sample by chance, and then show no spread. */
	double grain =
		fmax(sample_percent(&study->cases.items[from]), sample_percent(&study->cases.items[to]));

	return fabs(after.median - before.median) < LEAST_SAMPLES_APART * grain ? GP_CHANGE_WITHIN_SPREAD
										: change;
}

enum gp_change gp_study_change(struct gp_study *study, uint32_t row, uint32_t study_case)
{
	uint32_t baseline = study->cases.items[study_case].baseline;

	return baseline == GP_NONE ? GP_CHANGE_NONE
				   : gp_study_change_between(study, row, baseline, study_case);
}

const struct gp_study_run *gp_study_typical_run(struct gp_study *study, uint32_t study_case)
{
	uint32_t row = gp_study_find_row(study, &gp_run_section, "time", "wall_ns");
	double median = gp_study_cell(study, row, study_case).median;
	const struct gp_study_run *typical = NULL;

	gp_each(run, &study->cases.items[study_case].runs)
		if (!typical || fabs(gp_study_value(study, run, row) - median) <
					fabs(gp_study_value(study, typical, row) - median))
			typical = run;
	return typical;
}
