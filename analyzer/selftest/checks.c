/* docs/reference/selftest.md states these checks' limits. */
#include "selftest/checks.h"

#include <math.h>
#include <string.h>

#include "base/unit_text.h"
#include "gp_clock.h"
#include "gp_containers.h"

/* The hooks read the cycle counter, and the workload reads the kernel's clock. */
#define CLOCK_SLACK_NS (2.0 * GP_MS)
/* Two processes that wait for the same event may wake this far apart. */
#define WAKING_SLACK_NS (100.0 * GP_MS)
/* Two ticks of the coarsest CPU clock, gVisor's. */
#define TICK_SLACK_NS (20.0 * GP_MS)
/* The kernel gives a process's start to a tick. */
#define START_SLACK_NS (10.0 * GP_MS)
#define MOST_ADDED_QUERY_NS 500
#define MOST_ADDED_LAUNCH_PERCENT 25
#define MOST_ADDED_START_NS (1.0 * GP_SECOND)

#define each_row(row, object, key)                                                                        \
	for (size_t row##_index = 0; ((row) = json_array_get(json_object_get(object, key), row##_index)); \
	     row##_index++)

static struct gp_text count_text(double count)
{
	return isnan(count) ? (struct gp_text){ "no figure" } : gp_count_text((uint64_t)count);
}

static struct gp_text time_text(double ns)
{
	return isnan(ns) ? (struct gp_text){ "no figure" } : gp_duration_text(fabs(ns));
}

static void expect_count(struct gp_selftest_verdict *verdict, double wanted, double seen, const char *what)
{
	gp_expect(verdict, seen == wanted, "expected %s %s, saw %s", count_text(wanted).text, what,
		  count_text(seen).text);
}

static void check_result(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const char *wanted = gp_text_at(trial->plain.run.json, "result");
	const char *seen = gp_text_at(trial->recorded.run.json, "result");

	gp_expect(verdict, !strcmp(seen, wanted), "expected '%s', as without gpuprof, saw '%s'", wanted,
		  seen);
	gp_conclude(verdict, GP_PASS, "%s, as without gpuprof", seen);
}

static void check_calls(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const json_t *account = trial->recorded.run.json, *report = trial->report.run.json, *row;
	double total = gp_sum_where(account, "calls", "count", "name", "*", NULL, NULL);

	each_row(row, account, "calls") {
		const char *name = gp_text_at(row, "name"), *phase = gp_text_at(row, "phase");
		char what[96];

		snprintf(what, sizeof(what), "of %s in %s", name, phase);
		expect_count(verdict, gp_number_at(row, "count"),
			     gp_sum_where(report, "calls", "count", "name", name, "phase", phase), what);
		snprintf(what, sizeof(what), "refusals of %s in %s", name, phase);
		expect_count(verdict, gp_number_at(row, "refusals"),
			     gp_sum_where(report, "calls", "expected", "name", name, "phase", phase), what);
	}
	each_row(row, report, "calls")
		gp_expect(verdict, gp_row_where(account, "calls", "name", gp_text_at(row, "name")),
			  "expected no %s, saw %s", gp_text_at(row, "name"),
			  count_text(gp_number_at(row, "count")).text);
	expect_count(verdict, total, gp_number_at(report, "call_count"), "calls in all");
	gp_conclude(verdict, GP_PASS, "%s calls, each counted in its phase", count_text(total).text);
}

/* A framework's own calls are not known, but each of its steps launches something. */
static void check_launches(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const json_t *report = trial->report.run.json;
	double wanted = gp_number_at(trial->recorded.run.json, "launches");
	double all = gp_sum_where(report, "calls", "count", "name", "*Launch*", "phase", "steady");
	double runtime = gp_sum_where(report, "calls", "count", "name", "*cuda*Launch*", "phase", "steady");
	double seen = fmax(runtime, all - runtime);

	gp_expect(verdict, seen >= wanted, "expected at least %s launches in steady, saw %s",
		  count_text(wanted).text, count_text(seen).text);
	gp_conclude(verdict, GP_PASS, "%s launches among %s calls", count_text(seen).text,
		    count_text(gp_number_at(report, "call_count")).text);
}

/* The workload's clock runs around a call, so it also has the hook and any wait for the CPU there. */
static void check_times(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const json_t *report = trial->report.run.json, *row;
	double hooks_ns = fmax(0, gp_number_at(json_object_get(report, "overhead"), "hooks_ns"));
	double own_total_ns = 0, seen_total_ns = 0;

	each_row(row, trial->recorded.run.json, "calls") {
		const char *name = gp_text_at(row, "name");
		double own_ns = gp_number_at(row, "wall_ns");
		double seen_ns = gp_sum_where(report, "calls", "wall_ns", "name", name, "phase",
					      gp_text_at(row, "phase"));

		gp_expect(verdict,
			  seen_ns <= 1.01 * own_ns + CLOCK_SLACK_NS &&
				  seen_ns >= 0.8 * own_ns - hooks_ns - TICK_SLACK_NS,
			  "expected %s in %s, saw %s", TIME(own_ns), name, time_text(seen_ns).text);
		own_total_ns += own_ns;
		seen_total_ns += seen_ns;
	}
	gp_conclude(verdict, GP_PASS, "%s in calls, and %s by the program's clock",
		    time_text(seen_total_ns).text, TIME(own_total_ns));
}

struct span {
	double from_ns, to_ns;
};

static const char *const phases[] = { "startup", "init", "steady", "teardown", "exit" };

/* When a phase began, or with the index after the last when exit ended, as the workload and we saw it. */
static struct span true_bound(const struct gp_trial *trial, size_t index)
{
	double start_ns = (double)trial->recorded.run.start_ns;
	double end_ns = start_ns + (double)trial->recorded.run.wall_ns;

	if (index == GP_COUNT(phases))
		return (struct span){ end_ns - WAKING_SLACK_NS, end_ns + WAKING_SLACK_NS };

	const json_t *pair =
		json_object_get(json_object_get(trial->recorded.run.json, "bounds_ns"), phases[index]);
	double from_ns = json_number_value(json_array_get(pair, 0));
	double to_ns = json_number_value(json_array_get(pair, 1));

	return (struct span){ (from_ns ? from_ns : start_ns - START_SLACK_NS) - CLOCK_SLACK_NS,
			      (to_ns ? to_ns : end_ns) + CLOCK_SLACK_NS };
}

static void expect_bound(struct gp_selftest_verdict *verdict, const struct gp_trial *trial,
			 struct span wanted, double seen_ns, const char *phase, const char *verb)
{
	double origin_ns = (double)trial->recorded.run.start_ns;

	gp_expect(verdict, seen_ns >= wanted.from_ns && seen_ns <= wanted.to_ns,
		  "expected %s to %s %.1f to %.1f ms into the run, saw %.1f", phase, verb,
		  (wanted.from_ns - origin_ns) / GP_MS, (wanted.to_ns - origin_ns) / GP_MS,
		  (seen_ns - origin_ns) / GP_MS);
}

static double phase_wall_ns(const struct gp_trial *trial, const char *phase)
{
	return gp_number_at(gp_row_where(trial->report.run.json, "phases", "phase", phase), "wall_ns");
}

static void check_all_phases_timed(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	for (size_t i = 0; i < GP_COUNT(phases); i++)
		gp_expect(verdict, phase_wall_ns(trial, phases[i]) > 0, "expected a time for %s, saw %s",
			  phases[i], time_text(phase_wall_ns(trial, phases[i])).text);
	for (size_t i = 0; i < GP_COUNT(phases); i++)
		gp_conclude(verdict, GP_PASS, "%s %s", phases[i],
			    time_text(phase_wall_ns(trial, phases[i])).text);
}

static void check_phases(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const json_t *process;

	each_row(process, trial->report.run.json, "processes")
		if (json_is_true(json_object_get(process, "used_cuda")))
			break;
	for (size_t i = 0; i < GP_COUNT(phases); i++) {
		const json_t *row = gp_row_where(process, "phases", "phase", phases[i]);
		struct span start = true_bound(trial, i), end = true_bound(trial, i + 1);
		/* gpuprof's own waits are left out of the first phase and the last. */
		double least_ns =
			i == 0 || i + 1 == GP_COUNT(phases) ? 0 : fmax(0, end.from_ns - start.to_ns);
		double most_ns = end.to_ns - start.from_ns, seen_ns = phase_wall_ns(trial, phases[i]);

		expect_bound(verdict, trial, start, gp_number_at(row, "start_ns"), phases[i], "begin");
		if (i + 1 == GP_COUNT(phases))
			expect_bound(verdict, trial, end, gp_number_at(row, "end_ns"), phases[i], "end");
		gp_expect(verdict, seen_ns >= least_ns && seen_ns <= most_ns,
			  "expected %s to take %s to %s, saw %s", phases[i], TIME(least_ns), TIME(most_ns),
			  time_text(seen_ns).text);
	}
	check_all_phases_timed(verdict, trial);
}

static void expect_request(struct gp_selftest_verdict *verdict, const json_t *report, const char *name,
			   const char *detail)
{
	double count = gp_sum_where(report, "ioctls", "count", "name", name, "detail", detail);
	double errors = gp_sum_where(report, "ioctls", "errors", "name", name, "detail", detail);

	gp_expect(verdict, count > errors, "expected a successful %s%s%s, saw %s, with %s failed", name,
		  *detail ? " of " : "", detail, count_text(count).text, count_text(errors).text);
}

static void expect_named(struct gp_selftest_verdict *verdict, const json_t *report, const char *key,
			 const char *name, double least_percent)
{
	double count = gp_sum_where(report, "ioctls", "count", "device", "nvidia*", "name", name);
	double unnamed = gp_sum_where(report, "ioctls", "count", "device", "nvidia*", key, "*0x*");

	gp_expect(verdict, count - unnamed >= count * least_percent / 100,
		  "expected %.0f%% of the requests to have a known %s, saw %s of %s", least_percent, key,
		  count_text(fmax(0, count - unnamed)).text, count_text(count).text);
}

/* A real driver sends some requests that fail, and many controls for its firmware that have no public name.
 */
static void check_ioctls(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const json_t *account = trial->recorded.run.json, *report = trial->report.run.json, *row;
	double count = gp_sum_where(report, "ioctls", "count", "device", "nvidia*", NULL, NULL);
	double errors = gp_sum_where(report, "ioctls", "errors", "device", "nvidia*", NULL, NULL);

	each_row(row, account, "calls") {
		const char *name = gp_text_at(row, "name");
		char what[96];

		snprintf(what, sizeof(what), "ioctls in %s", name);
		if (row == gp_row_where(account, "calls", "name", name))
			expect_count(verdict,
				     gp_sum_where(account, "calls", "ioctls", "name", name, NULL, NULL),
				     gp_sum_where(report, "ioctls", "count", "call", name, NULL, NULL), what);
	}
	if (!json_is_true(json_object_get(account, "nvidiactl"))) {
		gp_conclude(verdict, GP_SKIP, "this driver does not open /dev/nvidiactl");
		return;
	}
	expect_request(verdict, report, "NV_ESC_RM_ALLOC", "NV01_DEVICE_0");
	expect_request(verdict, report, "NV_ESC_RM_CONTROL", "NV2080_CTRL_CMD_*");
	if (json_is_true(json_object_get(account, "nvidia-uvm")))
		expect_request(verdict, report, "UVM_INITIALIZE", "");
	expect_named(verdict, report, "name", "*", 90);
	expect_named(verdict, report, "detail", "NV_ESC_RM_[AC]*", 30);
	/* A status that is read at the wrong offset is a handle or a size. */
	gp_expect(verdict, errors <= count / 4, "expected at most a quarter of %s requests to fail, saw %s",
		  count_text(count).text, count_text(errors).text);
	each_row(row, report, "ioctls")
		gp_expect(verdict, !gp_row_matches(row, "failure", "*0x*"),
			  "expected a known status from %s, saw %s", gp_text_at(row, "name"),
			  gp_text_at(row, "failure"));
	gp_conclude(verdict, GP_PASS, "%s counted and decoded, of which the driver refused %s",
		    count_text(count).text, count_text(errors).text);
}

static double total_percent(const json_t *report, const char *key, const char *glob)
{
	const json_t *row;
	double most = 0;

	each_row(row, report, "functions")
		if (gp_row_matches(row, key, glob))
			most = fmax(most, gp_number_at(row, "total_percent"));
	return most;
}

static void check_function_time(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const json_t *report = trial->report.run.json;
	double own_ns = gp_number_at(trial->recorded.run.json, "compute_cpu_ns");
	double seen_ns = gp_number_at(json_object_get(report, "event"), "weight") *
			 total_percent(report, "name", "compute_on_cpu") / 100;

	gp_expect(verdict, fabs(seen_ns - own_ns) <= 0.2 * own_ns + TICK_SLACK_NS,
		  "expected samples for %s in compute_on_cpu, saw %s", time_text(own_ns).text,
		  time_text(seen_ns).text);
	gp_conclude(verdict, GP_PASS, "%s sampled in a function that ran for %s", time_text(seen_ns).text,
		    time_text(own_ns).text);
}

static void check_samples(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const json_t *report = trial->report.run.json;

	gp_expect(verdict, !strcmp(gp_text_at(report, "sampler"), trial->level),
		  "expected the %s level, saw %s (%s)", trial->level, gp_text_at(report, "sampler"),
		  gp_text_at(json_array_get(json_object_get(report, "runs"), 0), "sampler_reason"));
	check_function_time(verdict, trial);
}

static void check_whole_stacks(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	double samples = gp_number_at(trial->report.run.json, "samples");
	double whole = gp_number_at(trial->report.run.json, "complete_stacks");

	gp_expect(verdict, whole > 0 && whole >= 0.99 * samples - 2,
		  "expected 99%% of %s stacks to be whole, saw %s", count_text(samples).text,
		  count_text(whole).text);
	gp_conclude(verdict, GP_PASS, "%s of %s whole", count_text(whole).text, count_text(samples).text);
}

static bool lists(const json_t *site, const char *key, const char *text)
{
	const json_t *frame;

	each_row(frame, site, key)
		if (json_is_string(frame) && !strcmp(json_string_value(frame), text))
			return true;
	return false;
}

static void check_stacks(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const json_t *steady = trial->steady.run.json;
	const json_t *site = gp_row_where(trial->report.run.json, "sites", "name", "cuInit");
	double in_main = total_percent(steady, "name", "main");
	double in_driver = total_percent(steady, "module", "libcuda.so*");
	double in_launches = total_percent(steady, "name", "launch_kernels");
	double two_samples = 200 / gp_number_at(steady, "samples");

	gp_expect(verdict, lists(site, "stack", "main") && lists(site, "stack", "open_device"),
		  "expected cuInit to be called from main and open_device, saw %s",
		  site ? "other callers" : "no site");
	gp_expect(verdict, in_main >= 99 - two_samples,
		  "expected main in 99%% of the stacks of steady, saw %.1f%%", in_main);
	gp_expect(verdict, in_driver > 0, "expected libcuda in the stacks of steady, saw it in none");
	gp_expect(verdict, in_launches >= in_driver / 2,
		  "expected launch_kernels under libcuda's %.1f%% of steady, saw it in %.1f%%", in_driver,
		  in_launches);
	check_whole_stacks(verdict, trial);
	gp_conclude(verdict, GP_PASS, "%.0f%% of steady goes through one function of libcuda", in_driver);
}

static void check_memory(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const json_t *managed = json_object_get(trial->report.run.json, "managed");
	json_t *kinds = json_object_get(trial->recorded.run.json, "bytes"), *bytes;
	double faults = gp_number_at(managed, "faults"), total = 0;
	bool sees_faults = gp_number_at(kinds, "managed") > 0 && strcmp(trial->level, "timer") != 0;
	const char *kind;

	json_object_foreach(kinds, kind, bytes) {
		const json_t *seen = json_object_get(trial->report.run.json, kind);
		char what[64];

		snprintf(what, sizeof(what), "%s bytes at the peak", kind);
		expect_count(verdict, json_number_value(bytes), gp_number_at(seen, "peak_bytes"), what);
		snprintf(what, sizeof(what), "%s bytes leaked", kind);
		expect_count(verdict, 0, gp_number_at(seen, "leaked_bytes"), what);
		total += json_number_value(bytes);
	}
	gp_expect(verdict, !sees_faults || faults > 0, "expected page faults on managed memory, saw %s",
		  count_text(faults).text);
	gp_conclude(verdict, GP_PASS, "%s allocated and freed", BYTES(total));
	if (sees_faults)
		gp_conclude(verdict, GP_PASS, "%s page faults on managed memory", count_text(faults).text);
}

static bool skips_without_python(struct gp_selftest_verdict *verdict, const json_t *report)
{
	const json_t *note = gp_row_where(report, "notes", "id", "python-un*");

	if (note)
		gp_conclude(verdict, GP_SKIP, "%s", gp_text_at(note, "message"));
	return note;
}

static void check_python_frames(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const json_t *report = trial->report.run.json,
		     *site = gp_row_where(report, "sites", "name", "cuInit");
	const char *line = gp_text_at(trial->recorded.run.json, "init_line");

	if (skips_without_python(verdict, report))
		return;
	gp_expect(verdict, lists(site, "stack", "start_cuda") && lists(site, "lines", line),
		  "expected cuInit to be called from start_cuda at %s, saw %s", basename(line),
		  site ? "other callers" : "no site");
	check_function_time(verdict, trial);
}

static void check_python_waits(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const json_t *report = trial->report.run.json, *row;
	double own_ns = gp_number_at(trial->recorded.run.json, "wait_ns"), seen_ns = 0;
	bool has_stacks = false;

	each_row(row, report, "waits") {
		has_stacks |= json_array_size(json_object_get(row, "stack")) > 0;
		if (gp_row_matches(row, "reason", "sleep") && lists(row, "stack", "wait_for_data"))
			seen_ns += gp_number_at(row, "wall_ns");
	}
	if (skips_without_python(verdict, report))
		return;
	if (!has_stacks && gp_row_where(report, "notes", "id", "wait*")) {
		gp_conclude(verdict, GP_SKIP, "%s",
			    gp_text_at(gp_row_where(report, "notes", "id", "wait*"), "message"));
		return;
	}
	gp_expect(verdict, fabs(seen_ns - own_ns) <= 0.2 * own_ns + TICK_SLACK_NS,
		  "expected a sleep of %s in wait_for_data, saw %s", time_text(own_ns).text,
		  time_text(seen_ns).text);
	gp_conclude(verdict, GP_PASS, "%s seen of a sleep of %s", time_text(seen_ns).text,
		    time_text(own_ns).text);
}

static void check_idle(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const json_t *account = trial->recorded.run.json, *report = trial->report.run.json;
	const json_t *idle = json_object_get(report, "gpu_idle");
	double least_ns = gp_number_at(account, "idle_ns"), seen_ns = gp_number_at(idle, "wall_ns");
	double most_ns = gp_number_at(gp_row_where(report, "phases", "phase", "steady"), "wall_ns") -
			 gp_sum_where(report, "calls", "wall_ns", "name", "cuLaunchKernel", NULL, NULL);
	double own_ns = gp_number_at(account, "compute_ns");
	double blamed_ns = gp_sum_where(idle, "causes", "wall_ns", "function", "compute_on_cpu", NULL, NULL);

	gp_expect(verdict, seen_ns >= least_ns - CLOCK_SLACK_NS && seen_ns <= most_ns,
		  "expected the GPU to be idle for %s to %s, saw %s", time_text(least_ns).text,
		  time_text(most_ns).text, time_text(seen_ns).text);
	gp_expect(verdict, fabs(blamed_ns - own_ns) <= 0.2 * own_ns + TICK_SLACK_NS,
		  "expected %s of it in compute_on_cpu, saw %s", time_text(own_ns).text,
		  time_text(blamed_ns).text);
	gp_conclude(verdict, GP_PASS, "%s without work, %s of it in compute_on_cpu", time_text(seen_ns).text,
		    time_text(blamed_ns).text);
}

static double start_ns(const struct gp_outcome *outcome)
{
	const json_t *bound = json_object_get(json_object_get(outcome->run.json, "bounds_ns"), "startup");

	return json_number_value(json_array_get(bound, 1)) - (double)outcome->run.start_ns;
}

static void check_overhead(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const json_t *plain = trial->plain.run.json, *recorded = trial->recorded.run.json;
	double query_ns = gp_number_at(recorded, "query_ns") - gp_number_at(plain, "query_ns");
	double plain_launch_ns = gp_number_at(plain, "launch_ns"),
	       launch_ns = gp_number_at(recorded, "launch_ns");
	double percent = 100 * (launch_ns / plain_launch_ns - 1);
	double added_start_ns = start_ns(&trial->recorded) - start_ns(&trial->plain);

	gp_expect(verdict, query_ns <= MOST_ADDED_QUERY_NS,
		  "expected at most %d ns added to a call, saw %.0f ns", MOST_ADDED_QUERY_NS, query_ns);
	gp_expect(verdict, percent <= MOST_ADDED_LAUNCH_PERCENT,
		  "expected a launch to take at most %d%% more than %s, saw %s", MOST_ADDED_LAUNCH_PERCENT,
		  time_text(plain_launch_ns).text, time_text(launch_ns).text);
	gp_expect(verdict, added_start_ns <= MOST_ADDED_START_NS,
		  "expected at most %s added to the start, saw %s", TIME(MOST_ADDED_START_NS),
		  TIME(added_start_ns));
	gp_conclude(verdict, GP_PASS, "%+.0f ns a call, %+.1f%% on launches of %s, %+.0f ms at the start",
		    query_ns, percent, time_text(plain_launch_ns).text, added_start_ns / GP_MS);
}

static bool is_true_finding(const json_t *finding, const json_t *account)
{
	const json_t *bytes = json_object_get(account, "bytes");

	/* Every job is short. The frameworks load their kernels as they go. */
	return gp_row_matches(finding, "id", "*-dominates") || gp_row_matches(finding, "id", "few-samples") ||
	       gp_row_matches(finding, "id", "slow-*") ||
	       gp_row_matches(finding, "id", "garbage-collection") ||
	       gp_row_matches(finding, "id", "waiting") ||
	       (gp_row_matches(finding, "id", "gpu-starves") && !bytes) ||
	       (gp_row_matches(finding, "id", "setup-in-steady") && !bytes) ||
	       (gp_row_matches(finding, "id", "cuda-at-import") && !bytes) ||
	       (gp_row_matches(finding, "id", "*-every-step") && !bytes) ||
	       (gp_row_matches(finding, "id", "managed-faults") && gp_number_at(bytes, "managed") > 0);
}

static void check_report(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	const json_t *report = trial->report.run.json, *lost = json_object_get(report, "lost"), *row;

	gp_expect(verdict, json_is_true(json_object_get(report, "complete")),
		  "expected a complete recording, saw one that is cut short");
	expect_count(verdict, 0, gp_number_at(lost, "calls"), "lost calls");
	expect_count(verdict, 0, gp_number_at(lost, "samples"), "lost samples");
	expect_count(verdict, 0, gp_number_at(lost, "details"), "lost details");
	expect_count(verdict, 0, gp_number_at(report, "errors"), "errors");
	each_row(row, report, "findings")
		gp_expect(verdict, is_true_finding(row, trial->recorded.run.json),
			  "expected no %s finding, saw '%s'", gp_text_at(row, "id"),
			  gp_text_at(row, "message"));
	gp_conclude(verdict, GP_PASS, "complete, with no error, loss or false finding");
	each_row(row, report, "notes")
		if (row == gp_row_where(report, "notes", "id", gp_text_at(row, "id")))
			gp_conclude(verdict, GP_PASS, "note %s", gp_text_at(row, "id"));
}

const struct gp_check gp_checks[] = {
	{ "result", ~GP_TOLERANCE, check_result },
	{ "calls", GP_FOR_WORKLOAD, check_calls },
	{ "calls", GP_FOR_FRAMEWORKS, check_launches },
	{ "kernels", GP_FOR_WORKLOAD, gp_check_kernels },
	{ "kernels", GP_FOR_FRAMEWORKS, gp_check_kernel_names },
	{ "copies", GP_FOR_WORKLOAD, gp_check_copies },
	{ "times", GP_FOR_WORKLOAD | GP_TOLERANCE, check_times },
	{ "phases", GP_FOR_WORKLOAD | GP_TOLERANCE, check_phases },
	{ "phases", GP_FOR_FRAMEWORKS, check_all_phases_timed },
	{ "steps", GP_FOR_WORKLOAD | GP_FOR_FRAMEWORKS | GP_TOLERANCE, gp_check_steps },
	{ "ioctls", GP_FOR_WORKLOAD, check_ioctls },
	{ "memory", GP_FOR_WORKLOAD, check_memory },
	{ "samples", GP_FOR_WORKLOAD | GP_TOLERANCE, check_samples },
	{ "stacks", GP_FOR_WORKLOAD, check_stacks },
	{ "stacks", GP_FOR_FRAMEWORKS, check_whole_stacks },
	{ "frames", GP_FOR_PYTHON, check_python_frames },
	{ "waits", GP_FOR_PYTHON, check_python_waits },
	{ "gauges", GP_FOR_STATUS, gp_check_gauges },
	{ "work", GP_FOR_TRACE, gp_check_gpu_work },
	{ "idle", GP_FOR_TRACE, gp_check_exact_idle },
	{ "paging", GP_FOR_TRACE, gp_check_migrations },
	{ "idle", GP_FOR_WORKLOAD | GP_TOLERANCE, check_idle },
	{ "overhead", GP_FOR_WORKLOAD | GP_TOLERANCE, check_overhead },
	{ "report", GP_FOR_WORKLOAD | GP_FOR_FRAMEWORKS, check_report },
	{ 0 },
};
_Static_assert(GP_COUNT(gp_checks) <= GP_MOST_CHECKS, "raise GP_MOST_CHECKS");
