/* A few sentences, each computed from the rows. None calls a difference real that is within the spread. */
#include <math.h>

#include "study/analysis.h"
#include "study/figures.h"

/* Smaller changes of a share are not worth a sentence. */
#define LEAST_POINTS 0.5
#define SINGLE_RUN " With a single run, this may be noise."

#define observe(study, ...) gp_study_append(study, &(study)->observations, gp_study_text(study, __VA_ARGS__))

static const char *prefix_of(struct gp_study *study, const struct gp_study_group *group)
{
	return *group->name ? gp_study_text(study, "With %s, the", group->name) : "The";
}

static const char *scale_name(const struct gp_study *study)
{
	return study->parameters.items[study->scale].name;
}

static const char *duration(struct gp_study *study, struct gp_spread spread)
{
	return gp_spread_text(study, GP_TYPE_NS, spread);
}

static const char *break_even_text(struct gp_study *study, const struct gp_study_group *group)
{
	if (!group->break_even.runs)
		return "";
	if (group->break_even.max <= 0)
		return gp_study_text(study, " Init, teardown and exit are always under %d%%.",
				     GP_BREAK_EVEN_PERCENT);
	return gp_study_text(study, " Init, teardown and exit fall under %d%% at %s=%s%s.",
			     GP_BREAK_EVEN_PERCENT, scale_name(study),
			     gp_spread_text(study, GP_TYPE_COUNT, group->break_even),
			     group->break_even.median > group->points.items[group->points.count - 1].value
				     ? ", beyond the largest that was run"
				     : "");
}

static void observe_fit(struct gp_study *study, const struct gp_study_group *group)
{
	if (!group->fixed_ns.runs)
		return;
	if (!group->per_iteration_ns.runs)
		observe(study,
			"%s fixed cost is %s. Any growth with %s is within the spread: try larger values.",
			prefix_of(study, group), duration(study, group->fixed_ns), scale_name(study));
	else
		observe(study, "%s fixed cost is %s, and each unit of %s adds %s.%s%s",
			prefix_of(study, group), duration(study, group->fixed_ns), scale_name(study),
			duration(study, group->per_iteration_ns), break_even_text(study, group),
			group->growth == GP_CHANGE_UNKNOWN ? SINGLE_RUN : "");
}

/* The text "A% to B%" if a share changed notably between two cases, and not within the spread; or NULL. */
static const char *share_change(struct gp_study *study, uint32_t row, uint32_t from, uint32_t to,
				bool *is_single)
{
	struct gp_spread before = gp_study_cell(study, row, from), after = gp_study_cell(study, row, to);
	enum gp_change change = gp_study_change_between(study, row, from, to);

	if ((!gp_change_is_real(change) && change != GP_CHANGE_UNKNOWN) ||
	    fabs(after.median - before.median) < LEAST_POINTS)
		return NULL;
	*is_single |= change == GP_CHANGE_UNKNOWN;
	return gp_study_text(study, "%s %s from %.2f%% to %.2f%%", study->rows.items[row].key.name,
			     after.median > before.median ? "rises" : "falls", before.median, after.median);
}

static void observe_shares(struct gp_study *study, uint32_t from, uint32_t to)
{
	const char *list = NULL;
	bool is_single = false;

	gp_each(row, &study->order) {
		const struct gp_study_row_key *key = &study->rows.items[*row].key;
		bool is_activity = key->section == &gp_activities && key->metric->type == GP_TYPE_PERCENT &&
				   strcmp(key->name, "other") != 0;
		const char *change = is_activity ? share_change(study, *row, from, to, &is_single) : NULL;

		if (change)
			list = list ? gp_study_text(study, "%s; %s", list, change) : change;
	}
	if (list)
		observe(study, "From %s to %s, the share of %s.%s", study->cases.items[from].name,
			study->cases.items[to].name, list, is_single ? SINGLE_RUN : "");
}

/* CPU time is steadier than wall time on a busy machine, and may show what that hides. */
static const char *cpu_change(struct gp_study *study, uint32_t study_case)
{
	uint32_t row = gp_study_find_row(study, &gp_run_section, "time", "cpu_ns");
	double difference_ns = gp_study_cell(study, row, study_case).median -
			       gp_study_cell(study, row, study->cases.items[study_case].baseline).median;

	if (!gp_change_is_real(gp_study_change(study, row, study_case)))
		return "";
	return gp_study_text(study, " It does use %s %s CPU time.",
			     gp_figure_text(study, GP_TYPE_NS, fabs(difference_ns)),
			     difference_ns > 0 ? "more" : "less");
}

/* Its name, if the run that stands for it was killed or is incomplete. */
static const char *partial_case(struct gp_study *study, uint32_t index)
{
	const struct gp_study_run *run = gp_study_typical_run(study, index);

	return run && run->is_partial ? study->cases.items[index].name : NULL;
}

static void observe_steps(struct gp_study *study, uint32_t index)
{
	const struct gp_study_case *study_case = &study->cases.items[index];
	uint32_t row = gp_study_find_row(study, &gp_steps, "steps", "median_ns");
	struct gp_spread before = gp_study_cell(study, row, study_case->baseline),
			 after = gp_study_cell(study, row, index);
	enum gp_change change = gp_spread_change(before, after);

	if (gp_change_is_real(change) || (change == GP_CHANGE_UNKNOWN && after.median != before.median))
		observe(study, "The median step takes %s in %s, and %s in %s (%+.1f%%).%s",
			duration(study, before), study->cases.items[study_case->baseline].name,
			duration(study, after), study_case->name, 100 * (after.median / before.median - 1),
			change == GP_CHANGE_UNKNOWN ? SINGLE_RUN : "");
}

static void observe_case(struct gp_study *study, uint32_t index)
{
	const struct gp_study_case *study_case = &study->cases.items[index];
	const char *baseline_name = study->cases.items[study_case->baseline].name;
	uint32_t row = gp_study_find_row(study, &gp_run_section, "time", "wall_ns");
	struct gp_spread before = gp_study_cell(study, row, study_case->baseline),
			 after = gp_study_cell(study, row, index);
	enum gp_change change = gp_spread_change(before, after);
	double difference_ns = after.median - before.median;
	const char *counts = gp_study_changed_counts(study, index);
	const char *partial = partial_case(study, index) ?: partial_case(study, study_case->baseline);
	const char *migrations = gp_study_changed_migrations(study, index);

	if (partial) {
		observe(study,
			"%s is not a whole run, so the figures cannot tell whether %s is faster than %s.",
			partial, study_case->name, baseline_name);
		return;
	}
	/* Noise cannot hide these, so they come first. */
	if (counts)
		observe(study, "Against %s, %s makes %s.", baseline_name, study_case->name, counts);
	if (migrations)
		observe(study, "Against %s, %s has %s.", baseline_name, study_case->name, migrations);
	if (change == GP_CHANGE_NONE)
		observe_shares(study, study_case->baseline, index);
	else if (difference_ns == 0)
		observe(study, "%s takes as long as %s: %s.", study_case->name, baseline_name,
			duration(study, after));
	else if (change == GP_CHANGE_WITHIN_SPREAD)
		observe(study, "%s takes %s and %s takes %s: the difference is within the spread.%s",
			study_case->name, duration(study, after), baseline_name, duration(study, before),
			cpu_change(study, index));
	else
		observe(study, "%s takes %s %s than %s (%+.1f%%)%s%s", study_case->name,
			gp_figure_text(study, GP_TYPE_NS, fabs(difference_ns)),
			difference_ns > 0 ? "more" : "less", baseline_name,
			100 * difference_ns / before.median,
			gp_study_changed_times(study, index, difference_ns),
			change == GP_CHANGE_UNKNOWN ? SINGLE_RUN : "");
	observe_steps(study, index);
}

static void observe_cost(struct gp_study *study, const struct gp_study_group *group, const char *cost,
			 struct gp_spread before, struct gp_spread after)
{
	enum gp_change change = gp_spread_change(before, after);

	if (gp_change_is_real(change))
		observe(study, "%s %s is %s %s than with %s.", prefix_of(study, group), cost,
			gp_figure_text(study, GP_TYPE_NS, fabs(after.median - before.median)),
			change == GP_CHANGE_HIGHER ? "higher" : "lower", study->groups.items[0].name);
	else if (change == GP_CHANGE_WITHIN_SPREAD)
		observe(study, "%s %s is within the spread of that with %s.", prefix_of(study, group), cost,
			study->groups.items[0].name);
}

void gp_study_observe(struct gp_study *study)
{
	const struct gp_study_group *first = &study->groups.items[0];

	gp_each(group, &study->groups) {
		if (study->scale == GP_NONE)
			break;
		observe_fit(study, group);
		if (group != first) {
			observe_cost(study, group, "fixed cost", first->fixed_ns, group->fixed_ns);
			observe_cost(study, group,
				     gp_study_text(study, "cost of each unit of %s", scale_name(study)),
				     first->per_iteration_ns, group->per_iteration_ns);
		}
		observe_shares(study, group->cases.items[0], group->cases.items[group->cases.count - 1]);
	}
	for (uint32_t i = 0; i < study->cases.count; i++)
		if (study->cases.items[i].baseline != GP_NONE &&
		    (study->scale == GP_NONE || study->groups.count > 1))
			observe_case(study, i);
}
