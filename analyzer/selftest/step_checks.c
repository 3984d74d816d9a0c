/* Holds the steps that gpuprof found against those that the job timed, or only counted. */
#include <math.h>

#include "base/spread.h"
#include "base/unit_text.h"
#include "gp_containers.h"
#include "selftest/checks.h"

#define MEDIAN_SLACK 0.05

/* Of the job's own times, without those that gpuprof took for the warm-up. */
static double own_median_ns(const json_t *lengths, size_t warmup_count)
{
	GP_VEC(double) rest = { 0 };

	for (size_t i = warmup_count; i < json_array_size(lengths) && gp_vec_push(&rest); i++)
		rest.items[rest.count - 1] = json_number_value(json_array_get(lengths, i));
	/* The report's median is the lower of two middle ones. */
	if (rest.count % 2 == 0 && gp_vec_push(&rest))
		rest.items[rest.count - 1] = 0;

	double median_ns = gp_spread_of(rest.items, rest.count).median;

	gp_vec_free(&rest);
	return median_ns;
}

void gp_check_steps(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const json_t *account = trial->recorded.run.json, *lengths = json_object_get(account, "steps_ns");
	const json_t *steps = json_object_get(trial->report.run.json, "steps");
	double own_count = lengths ? (double)json_array_size(lengths) : gp_number_at(account, "steps");
	double count = json_is_object(steps) ? gp_number_at(steps, "count") : 0;
	double median_ns = gp_number_at(steps, "median_ns");

	if (isnan(own_count))
		return;
	gp_expect(verdict, fabs(count - own_count) <= 1, "expected %.0f steps, saw %.0f", own_count, count);
	if (lengths && count) {
		double own_ns = own_median_ns(lengths, (size_t)fmax(0, gp_number_at(steps, "warmup_count")));

		gp_expect(verdict, fabs(median_ns - own_ns) <= MEDIAN_SLACK * own_ns,
			  "expected a median step of %s, saw %s", TIME(own_ns), TIME(median_ns));
	}
	gp_conclude(verdict, GP_PASS, "%.0f of %.0f, with a median of %s", count, own_count, TIME(median_ns));
}
