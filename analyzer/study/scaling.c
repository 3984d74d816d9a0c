/* Fits wall time = fixed + per_iteration * n. Each round of repeats gives a line of its own, and the lines
 * give the spread. */
#include <math.h>

#include "study/analysis.h"

/* Fitted apart, so that noise in a long init does not tilt the line of a short loop. */
enum part {
	PART_STARTUP,
	PART_STEADY,
	PART_OVERHEAD, /* init, teardown and exit */
	PART_COUNT,
	PART_WHOLE = PART_COUNT,
	PART_OVERHEAD_PERCENT,
};

struct line {
	double fixed;
	double slope;
};

struct fitting {
	struct gp_study *study;
	GP_VEC(struct gp_scaling_point) points; /* those with a wall time */
	uint32_t wall_rows[GP_PHASE_UNKNOWN];
	size_t round_count;
	double *scratch; /* room for every pair of points, or for every run of one */
};

static enum part part_of(enum gp_phase phase)
{
	if (phase == GP_PHASE_STARTUP)
		return PART_STARTUP;
	return phase == GP_PHASE_STEADY ? PART_STEADY : PART_OVERHEAD;
}

static double run_value(const struct fitting *fitting, const struct gp_study_run *run, enum part part)
{
	double sums[PART_COUNT + 1] = { 0 };

	for (enum gp_phase phase = GP_PHASE_STARTUP; phase < GP_PHASE_UNKNOWN; phase++) {
		double wall_ns = fmax(0, gp_study_value(fitting->study, run, fitting->wall_rows[phase]));

		sums[part_of(phase)] += wall_ns;
		sums[PART_WHOLE] += wall_ns;
	}
	if (sums[PART_WHOLE] <= 0)
		return NAN;
	return part == PART_OVERHEAD_PERCENT ? 100 * sums[PART_OVERHEAD] / sums[PART_WHOLE] : sums[part];
}

static const struct gp_study_case *case_of(const struct fitting *fitting,
					   const struct gp_scaling_point *point)
{
	return &fitting->study->cases.items[point->study_case];
}

static struct gp_spread spread_at(const struct fitting *fitting, const struct gp_scaling_point *point,
				  enum part part)
{
	size_t count = 0;

	gp_each(run, &case_of(fitting, point)->runs)
		fitting->scratch[count++] = run_value(fitting, run, part);
	return gp_spread_of(fitting->scratch, count);
}

/* A case that lost some repeats lends its others to those rounds. */
static double round_value(const struct fitting *fitting, const struct gp_scaling_point *point, size_t round,
			  enum part part)
{
	const struct gp_study_case *study_case = case_of(fitting, point);

	return run_value(fitting, &study_case->runs.items[round % study_case->runs.count], part);
}

static enum gp_change growth_of(const struct fitting *fitting, enum part part)
{
	return gp_spread_change(spread_at(fitting, &fitting->points.items[0], part),
				spread_at(fitting, &fitting->points.items[fitting->points.count - 1], part));
}

/* Theil and Sen's line: the median slope of all pairs, which one disturbed run does not move. */
static struct line fit_part(const struct fitting *fitting, size_t round, enum part part)
{
	bool is_flat = part != PART_STEADY && growth_of(fitting, part) == GP_CHANGE_WITHIN_SPREAD;
	struct line line = { 0 };
	size_t count = 0;

	gp_each(low, &fitting->points)
		gp_each(high, &fitting->points)
			if (!is_flat && high->value > low->value)
				fitting->scratch[count++] = (round_value(fitting, high, round, part) -
							     round_value(fitting, low, round, part)) /
							    (high->value - low->value);
	line.slope = gp_spread_of(fitting->scratch, count).median;
	count = 0;
	gp_each(point, &fitting->points)
		fitting->scratch[count++] =
			round_value(fitting, point, round, part) - line.slope * point->value;
	line.fixed = gp_spread_of(fitting->scratch, count).median;
	return line;
}

/* The least n with overhead(n) < share * whole(n), or NAN if there is none. */
static double break_even(struct line overhead, struct line whole)
{
	double share = GP_BREAK_EVEN_PERCENT / 100.0;
	double excess = overhead.fixed - share * whole.fixed;
	double gain = share * whole.slope - overhead.slope;

	if (gain <= 0)
		return NAN;
	return excess < 0 ? 0 : floor(excess / gain) + 1;
}

static void fit_rounds(const struct fitting *fitting, struct gp_study_group *group, double *results)
{
	size_t rounds = fitting->round_count;
	double *fixed = results, *slopes = results + rounds, *counts = results + 2 * rounds;

	for (size_t round = 0; round < rounds; round++) {
		struct line whole = { 0 }, parts[PART_COUNT];

		for (enum part part = PART_STARTUP; part < PART_COUNT; part++) {
			parts[part] = fit_part(fitting, round, part);
			whole.fixed += parts[part].fixed;
			whole.slope += parts[part].slope;
		}
		fixed[round] = whole.fixed;
		slopes[round] = whole.slope;
		counts[round] = break_even(parts[PART_OVERHEAD], whole);
	}
	group->fixed_ns = gp_spread_of(fixed, rounds);
	group->growth = growth_of(fitting, PART_STEADY);
	if (!gp_change_is_real(group->growth))
		group->growth = growth_of(fitting, PART_WHOLE);
	if (group->growth == GP_CHANGE_WITHIN_SPREAD)
		return;
	group->per_iteration_ns = gp_spread_of(slopes, rounds);
	group->break_even = gp_spread_of(counts, rounds);
	/* A filter by phase hides part of the share, and a count that some rounds never reach has no bound.
	 */
	if (group->break_even.runs < rounds || fitting->study->selection.phases)
		group->break_even = (struct gp_spread){ 0 };
}

void gp_study_fit_scaling(struct gp_study *study, struct gp_study_group *group)
{
	struct fitting fitting = { .study = study };

	for (enum gp_phase phase = GP_PHASE_STARTUP; phase < GP_PHASE_UNKNOWN; phase++)
		fitting.wall_rows[phase] =
			gp_study_find_row(study, &gp_phases, gp_phase_name(phase), "wall_ns");
	gp_each(point, &group->points)
		if (case_of(&fitting, point)->runs.count > fitting.round_count)
			fitting.round_count = case_of(&fitting, point)->runs.count;

	size_t scratch_count = group->points.count * group->points.count + fitting.round_count;

	fitting.scratch = calloc(scratch_count + 3 * fitting.round_count + 1, sizeof(*fitting.scratch));
	if (!fitting.scratch) {
		study->out_of_memory = true;
		return;
	}
	gp_each(point, &group->points) {
		point->wall_ns = spread_at(&fitting, point, PART_WHOLE);
		point->overhead_percent = spread_at(&fitting, point, PART_OVERHEAD_PERCENT);
		if (point->wall_ns.runs)
			gp_study_append(study, &fitting.points, *point);
	}
	if (fitting.points.count > 1 &&
	    fitting.points.items[0].value < fitting.points.items[fitting.points.count - 1].value)
		fit_rounds(&fitting, group, fitting.scratch + scratch_count);
	gp_vec_free(&fitting.points);
	free(fitting.scratch);
}
