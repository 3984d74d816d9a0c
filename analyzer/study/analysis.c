#include "study/analysis.h"

#include <math.h>

#include "base/message.h"
#include "base/numbers.h"
#include "study/matrix.h"

struct ranked_row {
	struct gp_study_row_key key;
	uint32_t row;
	size_t place;
	double rank; /* the same for all metrics of a name; the highest comes first */
	double second_rank;
};

/* The largest median among the cases, or NAN if none measured it. */
static double largest_median(struct gp_study *study, uint32_t row)
{
	double largest = NAN;

	for (uint32_t i = 0; row != GP_NONE && i < study->cases.count; i++) {
		struct gp_spread cell = gp_study_cell(study, row, i);

		if (cell.runs)
			largest = fmax(largest, cell.median);
	}
	return largest;
}

static bool is_worth_showing(struct gp_study *study, uint32_t row)
{
	const struct gp_study_row_key *key = &study->rows.items[row].key;
	bool shows_zero = key->section == &gp_chosen_section ||
			  key->metric == gp_schema_column(&gp_functions, "self_percent");

	gp_each(study_case, &study->cases)
		gp_each(run, &study_case->runs) {
			double value = gp_study_value(study, run, row);

			if (value > 0 || (shows_zero && !isnan(value)))
				return true;
		}
	return false;
}

static double metric_rank(struct gp_study *study, const struct gp_study_row_key *key, const char *metric)
{
	return fmax(0, largest_median(study, gp_study_find_row(study, key->section, key->name, metric)));
}

static void rank_row(struct gp_study *study, struct ranked_row *ranked)
{
	const char *const *metrics = ranked->key.section->compared.columns;

	ranked->place = gp_section_place(ranked->key.section);
	if (!metrics) {
		ranked->rank = -(double)ranked->row;
	} else if (ranked->key.section == &gp_phases) {
		ranked->rank = -(double)gp_phase_named(ranked->key.name);
	} else {
		ranked->rank = metric_rank(study, &ranked->key, metrics[0]);
		ranked->second_rank = metrics[1] ? metric_rank(study, &ranked->key, metrics[1]) : 0;
	}
}

static size_t metric_place(const struct gp_study_row_key *key)
{
	const char *const *metrics = key->section->compared.columns;
	size_t place = 0;

	while (metrics && metrics[place] && strcmp(metrics[place], key->metric->name) != 0)
		place++;
	return place;
}

static int by_rank(const void *left, const void *right)
{
	const struct ranked_row *a = left, *b = right;

	if (a->place != b->place)
		return GP_ORDER(a->place, b->place);
	if (a->rank != b->rank)
		return a->rank > b->rank ? -1 : 1;
	if (a->second_rank != b->second_rank)
		return a->second_rank > b->second_rank ? -1 : 1;
	return a->key.name != b->key.name ? strcmp(a->key.name, b->key.name)
					  : GP_ORDER(metric_place(&a->key), metric_place(&b->key));
}

static void order_rows(struct gp_study *study)
{
	GP_VEC(struct ranked_row) rows = { 0 };

	for (uint32_t row = 0; row < study->rows.count; row++)
		if (is_worth_showing(study, row))
			gp_study_append(study, &rows, { .key = study->rows.items[row].key, .row = row });
	gp_each(ranked, &rows)
		rank_row(study, ranked);
	gp_vec_sort(&rows, by_rank);
	gp_each(ranked, &rows)
		gp_study_append(study, &study->order, ranked->row);
	gp_vec_free(&rows);
}

static double scale_of(const struct gp_study *study, uint32_t study_case)
{
	return gp_matrix_number(
		study->parameters.items[study->scale]
			.values.items[gp_matrix_value_index(study, study_case, study->scale)]);
}

static void join_group(struct gp_study *study, uint32_t study_case)
{
	const char *name = study->scale == GP_NONE ? gp_study_text(study, "%s", "")
						   : gp_matrix_name(study, study_case, study->scale);
	uint32_t index = 0;

	while (index < study->groups.count && study->groups.items[index].name != name)
		index++;
	if (index == study->groups.count)
		gp_study_append(study, &study->groups, { .name = name });
	if (study->out_of_memory)
		return;

	struct gp_study_group *group = &study->groups.items[index];
	size_t at = group->cases.count;

	gp_study_append(study, &group->cases, study_case);
	if (study->out_of_memory || study->scale == GP_NONE)
		return;
	for (; at && scale_of(study, group->cases.items[at - 1]) > scale_of(study, study_case); at--)
		group->cases.items[at] = group->cases.items[at - 1];
	group->cases.items[at] = study_case;
}

/* A case is held against the first group's at the same scale, or else against the first of its own. */
static void choose_baselines(struct gp_study *study)
{
	const struct gp_study_group *first = &study->groups.items[0];

	gp_each(group, &study->groups)
		for (size_t i = 0; i < group->cases.count; i++) {
			uint32_t index = group->cases.items[i];
			uint32_t baseline = first->cases.items[study->groups.count > 1 ? i : 0];

			study->cases.items[index].baseline = baseline == index ? GP_NONE : baseline;
		}
}

static void add_points(struct gp_study *study, struct gp_study_group *group)
{
	gp_each(index, &group->cases)
		gp_study_append(study, &group->points,
				{ .study_case = *index, .value = scale_of(study, *index) });
}

static void note_mixed(struct gp_study *study, const char *name, const char *note)
{
	size_t count = 0;

	gp_each(fact, &study->facts)
		count += !strcmp(fact->key.name, name);
	if (count > 1)
		gp_study_add_note(study, note);
}

static void add_notes(struct gp_study *study)
{
	note_mixed(study, "event",
		   "The inputs sampled different events, so their percentages are of different things.");
	note_mixed(study, "sampler",
		   "The inputs used different sampler levels, so some stacks are seen only in some.");
	gp_each(column, &study->columns) {
		if (largest_median(study, gp_study_find_row(study, &gp_chosen_section, column->name,
							    gp_chosen_metric(column))) == 0)
			gp_study_add_note(study,
					  gp_study_text(study, "Column %s is empty: check its glob, %s.",
							column->name, column->glob));
	}
}

int gp_study_finish(struct gp_study *study)
{
	order_rows(study);
	for (uint32_t i = 0; i < study->cases.count; i++)
		join_group(study, i);
	if (study->out_of_memory)
		return gp_fail_memory();
	choose_baselines(study);
	gp_each(group, &study->groups)
		if (study->scale != GP_NONE) {
			add_points(study, group);
			gp_study_fit_scaling(study, group);
		}
	gp_study_find_only(study);
	gp_study_observe(study);
	add_notes(study);
	return study->out_of_memory ? gp_fail_memory() : 0;
}
