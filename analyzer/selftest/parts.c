#include "selftest/parts.h"

#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/numbers.h"
#include "gp_clock.h"
#include "gp_config.h"
#include "gp_containers.h"
#include "gp_program.h"
#include "selftest/checks.h"

#define MOST_TRIES 3
/* The workload's exit status when it finds no GPU. */
#define NO_GPU 2

struct run {
	struct gp_selftest *test;
	struct gp_outcome baseline; /* the workload without gpuprof */
	struct gp_outcome doctor;
	unsigned baseline_count;
};

struct part {
	const char *name;
	void (*run)(struct run *run, const struct part *part);
	const char *argument;
	enum gp_check_trait kind;
};

/* A job that hangs leaves half of the time to the others. */
static void run_plain(struct gp_selftest *test, const char *name, char *const *command,
		      struct gp_outcome *outcome)
{
	uint64_t limit_ns = gp_max(1, gp_selftest_time_left_ns(test) / 2);

	gp_selftest_run(test, name, (struct gp_launch){ command, GP_UNRECORDED, .limit_ns = limit_ns },
			outcome);
}

/* With less, a job that is merely slow would be taken for one that hangs. */
static bool has_time_for(const struct gp_selftest *test, const struct gp_outcome *plain)
{
	return gp_selftest_time_left_ns(test) > 2 * plain->run.wall_ns + GP_SECOND;
}

static bool skips_for_time(struct gp_selftest *test, const char *part, const struct gp_outcome *plain)
{
	if (has_time_for(test, plain))
		return false;
	gp_selftest_mark(test, GP_SKIP, part, "",
			 "no time is left; run 'gpuprof selftest %s', or raise --time-limit", part);
	return true;
}

/* Records the command, and reads the report. Returns false after marking a failure. */
static bool record(struct gp_selftest *test, const char *part, const char *name, char *const *command,
		   struct gp_trial *trial)
{
	uint64_t limit_ns =
		gp_min(10 * GP_SECOND + 4 * trial->plain.run.wall_ns, gp_selftest_time_left_ns(test));
	struct gp_launch launch = { .command = command,
				    .sampler = trial->level,
				    .gpu = trial->gpu,
				    .limit_ns = gp_max(1, limit_ns) };
	struct gp_launch_result *result = &trial->recorded.run;

	gp_selftest_run(test, name, launch, &trial->recorded);
	if (result->recorded)
		gp_selftest_ask(test, (char *[]){ "report", "--json", result->directory, NULL },
				&trial->report);

	const json_t *stuck = json_array_get(json_object_get(trial->report.run.json, "in_progress"), 0);

	if (*trial->recorded.problem)
		gp_selftest_mark(test, GP_FAIL, part, "result",
				 "expected the job to succeed, as without gpuprof, but it %s%s%s%s",
				 trial->recorded.problem, stuck ? " (inside " : "", gp_text_at(stuck, "call"),
				 stuck ? ")" : "");
	else if (!result->recorded)
		gp_selftest_mark(test, GP_FAIL, part, "report", "expected a recording, saw none");
	else if (*trial->report.problem)
		gp_selftest_mark(test, GP_FAIL, part, "report", "expected a report, but 'gpuprof report' %s",
				 trial->report.problem);
	else
		return true;
	return false;
}

/* Makes the checks of one kind of job; after the first try, only the tolerances that failed. Returns one of
 * those that still fails, or NULL. */
static const struct gp_check *judge(const struct gp_trial *trial, unsigned kind, bool is_first,
				    struct gp_selftest_verdict *verdicts)
{
	const struct gp_check *doubtful = NULL;

	for (const struct gp_check *check = gp_checks; check->name; check++) {
		struct gp_selftest_verdict *verdict = &verdicts[check - gp_checks];
		bool is_tolerance = check->traits & GP_TOLERANCE;

		if (!(check->traits & kind) || !(is_first || (is_tolerance && verdict->mark == GP_FAIL)))
			continue;
		*verdict = (struct gp_selftest_verdict){ GP_PASS, "" };
		check->judge(verdict, trial);
		if (is_tolerance && verdict->mark == GP_FAIL)
			doubtful = check;
	}
	return doubtful;
}

static void finish(struct gp_selftest *test, const char *part, struct gp_trial *trial,
		   const struct gp_selftest_verdict *verdicts)
{
	for (size_t i = 0; gp_checks[i].name; i++)
		if (*verdicts[i].text)
			gp_selftest_mark(test, verdicts[i].mark, part, gp_checks[i].name, "%s",
					 verdicts[i].text);
	json_decref(trial->plain.run.json);
	json_decref(trial->recorded.run.json);
	json_decref(trial->report.run.json);
	json_decref(trial->steady.run.json);
}

static void run_baseline(struct run *run, struct gp_outcome *outcome)
{
	struct gp_selftest *test = run->test;
	struct gp_path workload = gp_path_in(test->jobs, "workload");
	char *const command[] = { workload.text, test->uses_managed ? "managed" : "device", NULL };
	char name[32];

	snprintf(name, sizeof(name), "plain-%u", ++run->baseline_count);
	run_plain(test, name, command, outcome);
}

static bool record_workload(struct gp_selftest *test, int number, struct gp_trial *trial)
{
	struct gp_path workload = gp_path_in(test->jobs, "workload");
	char *const command[] = { workload.text, test->uses_managed ? "managed" : "device", NULL };
	char name[32], tid[32];

	snprintf(name, sizeof(name), "%s-%d", trial->level, number);
	if (!record(test, trial->level, name, command, trial))
		return false;
	snprintf(tid, sizeof(tid), "--thread=%.0f", gp_number_at(trial->recorded.run.json, "pid"));
	gp_selftest_ask(
		test,
		(char *[]){ "report", "--json", "--phase=steady", tid, trial->recorded.run.directory, NULL },
		&trial->steady);
	return true;
}

static void run_level(struct run *run, const struct part *part)
{
	struct gp_selftest_verdict verdicts[GP_MOST_CHECKS] = { 0 };
	enum gp_level level = GP_LEVEL_TIMER, highest = GP_LEVEL_TIMER;
	struct gp_selftest *test = run->test;

	gp_config_parse_level(part->name, &level);
	gp_config_parse_level(gp_text_at(run->doctor.run.json, "sampler"), &highest);
	if (level > highest) {
		gp_selftest_mark(test, GP_SKIP, part->name, "", "not allowed here: %s",
				 gp_text_at(run->doctor.run.json, "reason"));
		return;
	}
	if (skips_for_time(test, part->name, &run->baseline))
		return;

	struct gp_trial trial = { .level = part->name, .plain = run->baseline };

	json_incref(trial.plain.run.json);
	for (int number = 1; record_workload(test, number, &trial); number++) {
		const struct gp_check *doubtful = judge(&trial, part->kind, number == 1, verdicts);

		if (!doubtful || number == MOST_TRIES)
			break;
		gp_selftest_print(test, "Measuring %s again, for %s: %s", part->name, doubtful->name,
				  verdicts[doubtful - gp_checks].text);
		run_baseline(run, &trial.plain);
		if (*trial.plain.problem || !has_time_for(test, &trial.plain))
			break;
	}
	finish(test, part->name, &trial, verdicts);
}

/* That the machine lacks NVML or CUPTI, or that they refuse this GPU, is no fault of gpuprof's. */
static void run_gpu_source(struct run *run, const struct part *part)
{
	struct gp_selftest_verdict verdicts[GP_MOST_CHECKS] = { 0 };
	struct gp_selftest *test = run->test;
	struct gp_path workload = gp_path_in(test->jobs, "workload");
	char *const command[] = { workload.text, test->uses_managed ? "managed" : "device", NULL };
	struct gp_trial trial = { .gpu = part->name, .plain = run->baseline };

	json_incref(trial.plain.run.json);
	if (!skips_for_time(test, part->name, &run->baseline) &&
	    record(test, part->name, part->name, command, &trial)) {
		const json_t *lack = gp_row_where(trial.report.run.json, "notes", "id", part->argument);

		if (lack)
			gp_selftest_mark(test, GP_SKIP, part->name, "", "%s", gp_text_at(lack, "message"));
		else
			judge(&trial, part->kind, true, verdicts);
	}
	finish(test, part->name, &trial, verdicts);
}

/* A job that fails without gpuprof says nothing about gpuprof. */
static void run_framework(struct run *run, const struct part *part, char *const *command)
{
	struct gp_selftest_verdict verdicts[GP_MOST_CHECKS] = { 0 };
	struct gp_selftest *test = run->test;
	struct gp_trial trial = { 0 };
	char name[32];

	snprintf(name, sizeof(name), "%s-plain", part->name);
	run_plain(test, name, command, &trial.plain);
	if (*trial.plain.problem || !trial.plain.run.json)
		gp_selftest_mark(test, GP_SKIP, part->name, "", "without gpuprof, %s %s",
				 basename(command[0]),
				 *trial.plain.problem ? trial.plain.problem : "printed no result");
	else if (!skips_for_time(test, part->name, &trial.plain) &&
		 record(test, part->name, part->name, command, &trial))
		judge(&trial, part->kind, true, verdicts);
	finish(test, part->name, &trial, verdicts);
}

static void run_python(struct run *run, const struct part *part)
{
	struct gp_path script = gp_path_in(run->test->jobs, "%s", part->argument);
	char python[PATH_MAX];

	if (gp_program_find("python3", python))
		gp_selftest_mark(run->test, GP_SKIP, part->name, "", "python3 is not in PATH");
	else if (!skips_for_time(run->test, part->name, &run->baseline))
		run_framework(run, part, (char *[]){ python, script.text, NULL });
}

static bool find_nvcc(char path[PATH_MAX])
{
	const char *home = gp_config_value(environ, "CUDA_HOME");

	return !gp_program_find("nvcc", path) ||
	       !gp_program_find(gp_path_in(home ? home : "/usr/local/cuda", "bin/nvcc").text, path);
}

static void run_nvcc(struct run *run, const struct part *part)
{
	struct gp_selftest *test = run->test;
	struct gp_path source = gp_path_in(test->jobs, "runtime_job.cu");
	struct gp_path program = gp_path_in(test->runs.temporary, "%s-job", part->name);
	char nvcc[PATH_MAX], real[PATH_MAX], rpath[3 * PATH_MAX], name[32];
	struct gp_outcome built = { 0 };

	if (!find_nvcc(nvcc) || !realpath(nvcc, real)) {
		gp_selftest_mark(test, GP_SKIP, part->name, "", "nvcc is not in PATH or in CUDA_HOME");
		return;
	}
	if (skips_for_time(test, part->name, &run->baseline))
		return;
	*strrchr(real, '/') = '\0';
	snprintf(rpath, sizeof(rpath), "-Xlinker=-rpath=%s/../lib64:%s/../lib", real, real);
	snprintf(name, sizeof(name), "%s-build", part->name);

	char *const command[] = {
		nvcc, (char *)part->argument, rpath, source.text, "-o", program.text, NULL
	};

	run_plain(test, name, command, &built);
	json_decref(built.run.json);
	if (*built.problem)
		gp_selftest_mark(test, GP_SKIP, part->name, "", "nvcc %s", built.problem);
	else
		run_framework(run, part, (char *[]){ program.text, NULL });
}

/* In the order in which they run. The first matter most, should time run out. */
static const struct part parts[] = {
	{ "system", run_level, NULL, GP_FOR_WORKLOAD },
	{ "kernel", run_level, NULL, GP_FOR_WORKLOAD },
	{ "user", run_level, NULL, GP_FOR_WORKLOAD },
	{ "timer", run_level, NULL, GP_FOR_WORKLOAD },
	{ "status", run_gpu_source, "gpu-status-unavailable", GP_FOR_STATUS },
	{ "trace", run_gpu_source, "gpu-trace-unavailable", GP_FOR_TRACE },
	{ "python", run_python, "python_job.py", GP_FOR_PYTHON },
	{ "pytorch", run_python, "pytorch_job.py", GP_FOR_FRAMEWORKS },
	{ "nvcc", run_nvcc, "-cudart=static", GP_FOR_FRAMEWORKS },
	{ "nvcc-shared", run_nvcc, "-cudart=shared", GP_FOR_FRAMEWORKS },
	{ "cupy", run_python, "cupy_job.py", GP_FOR_FRAMEWORKS },
	{ "jax", run_python, "jax_job.py", GP_FOR_FRAMEWORKS },
};

unsigned gp_selftest_part_bit(const char *name)
{
	for (size_t i = 0; i < GP_COUNT(parts); i++)
		if (!strcasecmp(name, parts[i].name))
			return 1U << i;
	return 0;
}

/* Returns whether the parts can run. */
static bool begin(struct run *run)
{
	int version = (int)json_integer_value(json_object_get(run->baseline.run.json, "driver_version"));
	const char *problem = run->baseline.problem, *words = strstr(problem, ": ");
	struct gp_selftest *test = run->test;
	struct utsname system;

	if (run->baseline.run.wait_status == W_EXITCODE(NO_GPU, 0)) {
		gp_selftest_print(test, "There is no GPU here, so nothing was checked%s", words ? words : "");
		return false;
	}
	if (*problem || !run->baseline.run.json) {
		gp_selftest_print(test,
				  "The workload fails even without gpuprof, so nothing was checked: it %s",
				  *problem ? problem : "printed no result");
		return false;
	}
	uname(&system);
	gp_selftest_print(test, "gpuprof " GP_VERSION " on %s, CUDA driver %d.%d, Linux %s",
			  gp_text_at(run->baseline.run.json, "device"), version / 1000, version % 1000 / 10,
			  system.release);
	gp_selftest_ask(test, (char *[]){ "doctor", "--json", NULL }, &run->doctor);
	if (*run->doctor.problem)
		gp_selftest_mark(test, GP_FAIL, "doctor", "",
				 "expected a sampler level, but 'gpuprof doctor' %s", run->doctor.problem);
	return !*run->doctor.problem;
}

void gp_selftest_run_parts(struct gp_selftest *test, unsigned chosen)
{
	struct run run = { .test = test };

	run_baseline(&run, &run.baseline);
	if (begin(&run)) {
		for (size_t i = 0; i < GP_COUNT(parts) && !test->runs.interrupt; i++)
			if (chosen & 1U << i)
				parts[i].run(&run, &parts[i]);
		gp_selftest_print(test, "%u passed, %u failed, %u skipped on %s", test->counts[GP_PASS],
				  test->counts[GP_FAIL], test->counts[GP_SKIP],
				  gp_text_at(run.baseline.run.json, "device"));
	}
	json_decref(run.baseline.run.json);
	json_decref(run.doctor.run.json);
}
