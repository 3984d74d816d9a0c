#include "study/document.h"
#include "study/matrix.h"
#include "tables/json_values.h"

/* jansson takes over each value even when it fails, so one flag can stand for all checks. */
static void append(struct gp_study *study, json_t *array, json_t *value)
{
	if (json_array_append_new(array, value))
		study->out_of_memory = true;
}

static void set(struct gp_study *study, json_t *object, const char *key, json_t *value)
{
	if (json_object_set_new(object, key, value))
		study->out_of_memory = true;
}

static json_t *number(double value)
{
	return gp_json_number_if(true, value);
}

static json_t *spread_json(struct gp_spread spread)
{
	if (!spread.runs)
		return json_null();
	return json_pack("{s:o, s:o, s:o, s:I}", "median", number(spread.median), "min", number(spread.min),
			 "max", number(spread.max), "runs", (json_int_t)spread.runs);
}

const char *gp_study_fact_values(struct gp_study *study, const struct gp_study_fact *fact)
{
	const char *values = NULL;

	gp_each(other, &study->facts) {
		if (other->key.name != fact->key.name)
			continue;
		if (other < fact)
			return NULL;
		values = values ? gp_study_text(study, "%s, %s", values, other->key.value) : other->key.value;
	}
	return values;
}

static json_t *configuration_json(struct gp_study *study)
{
	json_t *array = json_array();

	gp_each(fact, &study->facts) {
		const char *values = gp_study_fact_values(study, fact);

		if (values)
			append(study, array,
			       json_pack("{s:s, s:s}", "name", fact->key.name, "value", values));
	}
	return array;
}

static json_t *strings_json(struct gp_study *study, const char *const *strings, size_t count)
{
	json_t *array = json_array();

	for (size_t i = 0; i < count; i++)
		append(study, array, json_string(strings[i]));
	return array;
}

static json_t *parameters_json(struct gp_study *study)
{
	json_t *array = json_array();

	gp_each(parameter, &study->parameters)
		append(study, array,
		       json_pack("{s:s, s:o}", "name", parameter->name, "values",
				 strings_json(study, parameter->values.items, parameter->values.count)));
	return array;
}

static json_t *stack_json(struct gp_study *study, const struct gp_driver_stack *stack)
{
	json_t *frames = json_array();

	for (const char *at = stack->key.frames, *end; (end = strstr(at, GP_FRAME_END));
	     at = end + strlen(GP_FRAME_END))
		append(study, frames, json_stringn(at, end - at));
	return json_pack("{s:o, s:s, s:o}", "percent", number(stack->percent), "activity",
			 stack->key.activity, "stack", frames);
}

static json_t *case_json(struct gp_study *study, uint32_t index, bool with_flames)
{
	const struct gp_study_case *study_case = &study->cases.items[index];
	const struct gp_study_run *typical = gp_study_typical_run(study, index);
	json_t *parameters = json_object(), *inputs = json_array(), *stacks = json_array(),
	       *findings = json_array();

	for (uint32_t i = 0; i < study->parameters.count; i++)
		set(study, parameters, study->parameters.items[i].name,
		    json_string(
			    study->parameters.items[i].values.items[gp_matrix_value_index(study, index, i)]));
	gp_each(run, &study_case->runs)
		append(study, inputs, json_string(run->input));
	if (typical) {
		gp_each(stack, &typical->driver_stacks)
			append(study, stacks, stack_json(study, stack));
		gp_each(finding, &typical->findings)
			append(study, findings,
			       json_pack("{s:s, s:s}", "id", finding->id, "message", finding->message));
	}
	return json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:O*}", "name", study_case->name, "parameters",
			 parameters, "inputs", inputs, "baseline",
			 study_case->baseline == GP_NONE ? json_null() : json_integer(study_case->baseline),
			 "driver_stacks", stacks, "findings", findings, "flames",
			 typical && with_flames ? typical->flames : NULL);
}

static json_t *row_json(struct gp_study *study, uint32_t row)
{
	static const char *const changes[] = { [GP_CHANGE_UNKNOWN] = "unknown",
					       [GP_CHANGE_WITHIN_SPREAD] = "within-spread",
					       [GP_CHANGE_HIGHER] = "higher",
					       [GP_CHANGE_LOWER] = "lower" };
	const struct gp_study_row_key *key = &study->rows.items[row].key;
	json_t *cells = json_array();

	for (uint32_t i = 0; i < study->cases.count; i++) {
		json_t *cell = spread_json(gp_study_cell(study, row, i));

		if (json_is_object(cell))
			set(study, cell, "change", json_pack("s?", changes[gp_study_change(study, row, i)]));
		append(study, cells, cell);
	}
	return json_pack("{s:s, s:s, s:s, s:o}", "section", key->section->compared.section, "name", key->name,
			 "metric", key->metric->name, "cells", cells);
}

static json_t *scaling_json(struct gp_study *study, const struct gp_study_group *group)
{
	if (study->scale == GP_NONE)
		return json_null();

	json_t *points = json_array();

	gp_each(point, &group->points)
		append(study, points,
		       json_pack("{s:i, s:o, s:o, s:o}", "case", (int)point->study_case, "value",
				 number(point->value), "wall_ns", spread_json(point->wall_ns),
				 "overhead_percent", spread_json(point->overhead_percent)));
	return json_pack("{s:o, s:o, s:o, s:o}", "points", points, "fixed_ns", spread_json(group->fixed_ns),
			 "per_iteration_ns", spread_json(group->per_iteration_ns), "break_even",
			 spread_json(group->break_even));
}

static json_t *groups_json(struct gp_study *study)
{
	json_t *array = json_array();

	gp_each(group, &study->groups) {
		json_t *cases = json_array();

		gp_each(index, &group->cases)
			append(study, cases, json_integer(*index));
		append(study, array,
		       json_pack("{s:s, s:o, s:o}", "name", group->name, "cases", cases, "scaling",
				 scaling_json(study, group)));
	}
	return array;
}

static json_t *only_json(struct gp_study *study)
{
	json_t *array = json_array();

	gp_each(only, &study->only) {
		const struct gp_study_row_key *key = &study->rows.items[only->row].key;

		append(study, array,
		       json_pack("{s:s, s:s, s:s, s:s, s:o}", "mode", only->mode, "section",
				 key->section->compared.section, "name", key->name, "metric",
				 key->metric->name, "value", number(only->value)));
	}
	return array;
}

json_t *gp_study_json(struct gp_study *study, bool with_flames)
{
	json_t *cases = json_array(), *rows = json_array(), *notes = json_array(), *failures = json_array();
	json_t *document = json_pack(
		"{s:i, s:s, s:o, s:o, s:s?}", "schema", 1, "kind", study->is_sweep ? "sweep" : "compare",
		"configuration", configuration_json(study), "parameters", parameters_json(study), "scale",
		study->scale == GP_NONE ? NULL : study->parameters.items[study->scale].name);

	for (uint32_t i = 0; i < study->cases.count; i++)
		append(study, cases, case_json(study, i, with_flames));
	gp_each(row, &study->order)
		append(study, rows, row_json(study, *row));
	gp_each(warning, &study->warnings)
		append(study, notes, json_string(*warning));
	gp_each(note, &study->notes)
		append(study, notes, json_string(note->key));
	gp_each(failure, &study->failures)
		append(study, failures,
		       json_pack("{s:s, s:s, s:s}", "case", failure->study_case, "input", failure->input,
				 "cause", failure->cause));
	set(study, document, "failures", failures);
	set(study, document, "observations",
	    strings_json(study, study->observations.items, study->observations.count));
	set(study, document, "warnings", strings_json(study, study->warnings.items, study->warnings.count));
	set(study, document, "notes", notes);
	set(study, document, "cases", cases);
	set(study, document, "groups", groups_json(study));
	set(study, document, "only", only_json(study));
	set(study, document, "rows", rows);
	if (!study->out_of_memory)
		return document;
	json_decref(document);
	return NULL;
}
