/* Finds what only one mode shows. A mode is one value of a parameter other than the scale; in a study
 * without parameters, it is one case. */
#include <math.h>

#include "study/analysis.h"
#include "study/matrix.h"

/* Below these, a sampled row may be missing from the other modes by chance. */
#define LEAST_PERCENT 0.5
#define LEAST_SAMPLES 5

static size_t mode_of(const struct gp_study *study, uint32_t study_case, uint32_t parameter)
{
	return parameter == GP_NONE ? study_case : gp_matrix_value_index(study, study_case, parameter);
}

static bool is_telling(const struct gp_study_row_key *key)
{
	const char *metric = key->metric->name;

	if (key->section == &gp_run_section)
		return key->metric->type == GP_TYPE_BYTES || !strcmp(metric, "busy_ns");
	if (key->section == &gp_functions)
		return !strcmp(metric, "total_percent");
	if (gp_section_place(key->section) < GP_LONG_SECTIONS)
		return key->section != &gp_phases;
	return !strcmp(metric, key->section->compared.columns[0]) || !strcmp(metric, "errors");
}

static bool is_clear(struct gp_study *study, uint32_t row, uint32_t study_case, struct gp_spread cell)
{
	double samples = 0;

	if (cell.min <= 0 || study->rows.items[row].key.metric->type != GP_TYPE_PERCENT)
		return cell.min > 0;
	gp_each(run, &study->cases.items[study_case].runs)
		samples += gp_study_value(study, run, row) / 100 * run->samples;
	return cell.median >= LEAST_PERCENT && !(samples < LEAST_SAMPLES);
}

/* Returns the one mode that has the row, or SIZE_MAX. Another mode must have looked for it. */
static size_t sole_mode(struct gp_study *study, uint32_t row, uint32_t parameter, double *value)
{
	size_t mode = SIZE_MAX;
	bool is_absent_elsewhere = false;

	*value = 0;
	for (uint32_t i = 0; i < study->cases.count; i++) {
		struct gp_spread cell = gp_study_cell(study, row, i);

		if (cell.max <= 0)
			continue;
		if (mode != SIZE_MAX && mode != mode_of(study, i, parameter))
			return SIZE_MAX;
		mode = mode_of(study, i, parameter);
		if (is_clear(study, row, i, cell))
			*value = fmax(*value, cell.median);
	}
	for (uint32_t i = 0; *value > 0 && i < study->cases.count; i++)
		is_absent_elsewhere |=
			mode_of(study, i, parameter) != mode && gp_study_cell(study, row, i).runs;
	return is_absent_elsewhere ? mode : SIZE_MAX;
}

static const char *mode_name(struct gp_study *study, uint32_t parameter, size_t mode)
{
	if (parameter == GP_NONE)
		return study->cases.items[mode].name;
	return gp_study_text(study, "%s=%s", study->parameters.items[parameter].name,
			     study->parameters.items[parameter].values.items[mode]);
}

static void find_by(struct gp_study *study, uint32_t parameter, size_t mode_count)
{
	GP_VEC(struct {
		size_t mode;
		struct gp_study_only only;
	})
	found = { 0 };

	gp_each(row, &study->order) {
		double value;
		size_t mode = is_telling(&study->rows.items[*row].key)
				      ? sole_mode(study, *row, parameter, &value)
				      : SIZE_MAX;

		if (mode != SIZE_MAX)
			gp_study_append(study, &found,
					{ mode, { mode_name(study, parameter, mode), *row, value } });
	}
	for (size_t mode = 0; mode < mode_count; mode++)
		gp_each(entry, &found)
			if (entry->mode == mode)
				gp_study_append(study, &study->only, entry->only);
	gp_vec_free(&found);
}

void gp_study_find_only(struct gp_study *study)
{
	if (!study->parameters.count)
		find_by(study, GP_NONE, study->cases.count);
	for (uint32_t i = 0; i < study->parameters.count; i++)
		if (i != study->scale)
			find_by(study, i, study->parameters.items[i].values.count);
}
