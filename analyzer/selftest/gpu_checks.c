/* The checks of --gpu status and --gpu trace. docs/reference/selftest.md states their limits. */
#include <math.h>
#include <string.h>

#include "base/unit_text.h"
#include "gp_clock.h"
#include "selftest/checks.h"

/* CUPTI brings the GPU's clock to the CPU's by interpolation. */
#define CLOCK_SLACK_NS (2.0 * GP_MS)

void gp_check_gauges(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const json_t *account = trial->recorded.run.json, *report = trial->report.run.json;
	const json_t *row = gp_row_where(report, "gpus", "phase", "steady");
	const char *device = gp_text_at(account, "device"), *model = gp_text_at(row, "model");
	double own_bytes = gp_number_at(json_object_get(account, "bytes"), "device");
	double bytes = gp_number_at(row, "memory_bytes"), percent = gp_number_at(row, "utilization_percent");
	double watts = gp_number_at(row, "power_watts");
	double watched_ns = gp_sum_where(report, "gpus", "wall_ns", "phase", "steady", NULL, NULL);
	double steady_ns = gp_sum_where(report, "phases", "wall_ns", "phase", "steady", NULL, NULL);

	gp_expect(verdict, *model && (strstr(device, model) || strstr(model, device)),
		  "expected %s, saw '%s'", device, model);
	gp_expect(verdict, watched_ns >= steady_ns / 2 && watched_ns <= steady_ns + CLOCK_SLACK_NS,
		  "expected one GPU's readings for the %s of steady, saw %s", TIME(steady_ns),
		  TIME(watched_ns));
	/* A gauge that this GPU lacks is NAN, and passes. */
	gp_expect(verdict, !(bytes < own_bytes || bytes > gp_number_at(row, "memory_total_bytes")),
		  "expected between %s and all of the memory in use, saw %s", BYTES(own_bytes), BYTES(bytes));
	gp_expect(verdict, !(percent <= 0 || percent > 100), "expected some utilisation, saw %.1f%%",
		  percent);
	gp_expect(verdict, !(watts <= 0 || watts > 2 * gp_number_at(row, "power_limit_watts")),
		  "expected a power within the limit, saw %.1f W", watts);
	gp_conclude(verdict, GP_PASS, "%s, watched for %s of steady", gp_text_at(row, "uuid"),
		    TIME(watched_ns));
}

void gp_check_gpu_work(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const json_t *account = trial->recorded.run.json, *report = trial->report.run.json;
	double wanted = gp_sum_where(account, "calls", "count", "name", "cuLaunchKernel", NULL, NULL) +
			gp_sum_where(account, "calls", "count", "name", "cuMem[cs][pe][yt]*", NULL, NULL);
	double seen = gp_sum_where(report, "streams", "count", "phase", "steady", NULL, NULL);
	double kernel_ns = gp_sum_where(report, "kernels", "gpu_ns", "name", "stream_add", NULL, NULL);

	gp_expect(verdict, seen == wanted, "expected %.0f kernels, copies and sets on the GPU, saw %.0f",
		  wanted, seen);
	gp_expect(verdict, kernel_ns > 0, "expected stream_add to have a time on the GPU, saw none");
	gp_conclude(verdict, GP_PASS, "%.0f kernels, copies and sets, with %s in stream_add", seen,
		    TIME(kernel_ns));
}

/* The workload has one stream, so the GPU is either idle or at work on that. */
void gp_check_exact_idle(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const json_t *report = trial->report.run.json, *idle = json_object_get(report, "gpu_idle");
	double idle_ns = gp_number_at(idle, "wall_ns"),
	       own_ns = gp_number_at(trial->recorded.run.json, "compute_cpu_ns");
	double busy_ns = gp_sum_where(report, "streams", "gpu_ns", "name", "*", NULL, NULL);
	double steady_ns = gp_sum_where(report, "phases", "wall_ns", "phase", "steady", NULL, NULL);

	gp_expect(verdict, json_is_true(json_object_get(idle, "exact")),
		  "expected an exact idle time, saw none");
	gp_expect(verdict, idle_ns >= 0.9 * own_ns,
		  "expected at least the %s of work on the CPU, saw %.0f ns", TIME(own_ns), idle_ns);
	gp_expect(verdict, fabs(idle_ns + busy_ns - steady_ns) <= 0.01 * steady_ns + CLOCK_SLACK_NS,
		  "expected idle and busy to make up the %s of steady, saw %.0f ns", TIME(steady_ns),
		  idle_ns + busy_ns);
	gp_conclude(verdict, GP_PASS, "%s idle and %s busy make up steady", TIME(idle_ns), TIME(busy_ns));
}

void gp_check_migrations(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const json_t *report = trial->report.run.json;
	const json_t *refusal = gp_row_where(report, "notes", "id", "gpu-paging-unavailable");
	double own_bytes = gp_number_at(json_object_get(trial->recorded.run.json, "bytes"), "managed");
	double faults = gp_sum_where(report, "migrations", "gpu_faults", "name", "* MiB in *", NULL, NULL);

	if (!own_bytes || refusal) {
		gp_conclude(verdict, GP_SKIP, "%s",
			    refusal ? gp_text_at(refusal, "message") : "it takes --managed");
		return;
	}
	gp_expect(verdict, faults > 0, "expected faults of the GPU on the managed array, saw none");
	for (const char *const *way = (const char *const[]){ "to_gpu_bytes", "to_host_bytes", NULL }; *way;
	     way++) {
		double bytes = gp_sum_where(report, "migrations", *way, "name", "* MiB in *", NULL, NULL);

		gp_expect(verdict, bytes >= own_bytes / 2 && bytes <= 2 * own_bytes,
			  "expected about %s in %s, saw %s", BYTES(own_bytes), *way, BYTES(bytes));
	}
	gp_conclude(verdict, GP_PASS, "%s went to the GPU and back, in %.0f groups of faults",
		    BYTES(own_bytes), faults);
}
