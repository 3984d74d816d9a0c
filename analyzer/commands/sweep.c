#include <sys/wait.h>
#include <unistd.h>

#include "base/message.h"
#include "base/terminal.h"
#include "base/units.h"
#include "commands/commands.h"
#include "gp_clock.h"
#include "run/repeats.h"
#include "study/document.h"
#include "study/journal.h"
#include "study/matrix.h"
#include "study/options.h"

static const char help[] =
	"Usage: gpuprof sweep [OPTION...] -p NAME=VALUE,... [--] COMMAND [ARGUMENT...]\n\n"
	"Records COMMAND for every combination of the parameters, several times, and writes report.md,\n"
	"report.html and report.json: a table for each mode, what only one mode shows, the top driver\n"
	"stacks, and the fixed and per-iteration costs. {NAME} in an argument stands for each value; no\n"
	"shell sees it. Give the same command again to resume, to retry failed runs, or to add values and\n"
	"repeats. Exits with 1 if a run failed.\n\n"
	"Options:\n"
	"  -p, --parameter SPEC   a parameter and its values, as in n=100,1000; \\, is a comma\n"
	"  -o, --output DIR       where the runs and the report go; default: sweep\n"
	"  -r, --repeat N         runs of each combination; default 3\n"
	"  -F, --freq N           samples a second, as for record\n"
	"  -e, --events LIST      further counters, as for record\n"
	"  --sampler LEVEL        the highest level to use, as for record\n"
	"  --gpu LIST             status, trace or both, as for record\n"
	"  -q, --quiet            show no progress and no observations\n" GP_STUDY_HELP "\n" GP_SELECTION_HELP
	"\nExamples:\n"
	"  gpuprof sweep -p mode=device,uvm -p n=100,1000,10000 -o study -- ./app --mode {mode} --iterations {n}\n"
	"  gpuprof sweep -p load=LAZY,EAGER -r 5 -- env CUDA_MODULE_LOADING={load} ./app\n";

enum {
	OPTION_SAMPLER = 256,
	OPTION_GPU
};

struct sweep {
	struct gp_study study;
	struct gp_launch launch; /* with the placeholders in its command */
	const char *directory;
	size_t repeats;
	bool is_quiet;
	struct gp_repeats runs; /* of all cases */
	size_t kept_count;	/* the runs that an earlier call did */
	uint64_t start_ns;
};

static int take_option(struct sweep *sweep, int option, const char *value)
{
	switch (option) {
	case 'o':
		sweep->directory = value;
		return *value ? 0 : gp_fail("-o is empty; name a directory");
	case 'r':
		return gp_study_parse_count(&sweep->repeats, "--repeat", value, 1, GP_MAX_REPEATS);
	case 'F':
		sweep->launch.frequency = value;
		return 0;
	case 'e':
		sweep->launch.events = value;
		return 0;
	case OPTION_SAMPLER:
		sweep->launch.sampler = value;
		return 0;
	case OPTION_GPU:
		sweep->launch.gpu = value;
		return 0;
	case 'q':
		sweep->is_quiet = true;
		return 0;
	default:
		return gp_study_option(&sweep->study, option, value);
	}
}

/* A mistake in the rules would otherwise show only after the last run. */
static int check_rules(const char *path)
{
	struct gp_rules rules = { 0 };
	int err = gp_rules_load(&rules, path) ? gp_fail("%s", rules.error) : 0;

	gp_rules_free(&rules);
	return err;
}

static int parse_options(struct sweep *sweep, int argc, char **argv)
{
	static const struct option options[] = { { "output", required_argument, NULL, 'o' },
						 { "repeat", required_argument, NULL, 'r' },
						 { "freq", required_argument, NULL, 'F' },
						 { "events", required_argument, NULL, 'e' },
						 { "sampler", required_argument, NULL, OPTION_SAMPLER },
						 { "gpu", required_argument, NULL, OPTION_GPU },
						 { "quiet", no_argument, NULL, 'q' },
						 GP_STUDY_OPTIONS,
						 { 0 } };
	int err = 0;

	for (int option;
	     !err && (option = gp_next_option(&gp_command_sweep, argc, argv, "+p:o:r:F:e:q", options)) != -1;)
		err = take_option(sweep, option, optarg);
	if (err)
		return err;
	if (optind == argc)
		return gp_fail("no command to run; give it after --, as in '-p n=1,10 -- ./app {n}'");
	sweep->launch.command = argv + optind;
	sweep->launch.activities = sweep->study.selection.activities;
	err = gp_matrix_check_patterns(&sweep->study, sweep->launch.command, "the command");
	if (!err)
		err = check_rules(sweep->launch.activities);
	return err ? err : gp_matrix_add_cases(&sweep->study);
}

static void free_command(char **command)
{
	for (char **word = command; word && *word; word++)
		free(*word);
	free((void *)command);
}

/* An argument that is only an empty value is left out, so that a parameter can be an optional flag. */
static char **make_command(const struct sweep *sweep, uint32_t study_case)
{
	char *const *patterns = sweep->launch.command;
	size_t count = 0;

	while (patterns[count])
		count++;

	char **command = (char **)calloc(count + 1, sizeof(*command));

	for (size_t i = 0, used = 0; command && i < count; i++) {
		char *word = gp_matrix_expand(&sweep->study, study_case, patterns[i]);

		if (!word) {
			free_command(command);
			return NULL;
		}
		if (*word || !*patterns[i] || count == 1)
			command[used++] = word;
		else
			free(word);
	}
	return command;
}

static const char *describe_failure(struct gp_study *study, const struct gp_launch_result *result)
{
	int status = result->wait_status;

	if (WIFSIGNALED(status))
		return gp_study_text(study, "ended by signal %d, %s", WTERMSIG(status),
				     strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status))
		return gp_study_text(study, "exit status %d", WEXITSTATUS(status));
	return result->recorded ? NULL : "nothing was recorded; the program must be linked dynamically";
}

static void show_progress(const struct sweep *sweep, uint32_t study_case)
{
	size_t number = sweep->runs.done_count, count = sweep->runs.count;
	const char *name = sweep->study.cases.items[study_case].name;
	char label[256];
	int length = snprintf(label, sizeof(label), "%zu/%zu ", number + 1, count);

	if (number > sweep->kept_count) {
		double each_ns =
			(double)(gp_now_ns() - sweep->start_ns) / (double)(number - sweep->kept_count);

		length += snprintf(label + length, sizeof(label) - length, "(%s left) ",
				   gp_duration_text(each_ns * (double)(count - number)).text);
	}
	snprintf(label + length, sizeof(label) - length, "%s", name);
	gp_progress_clear();
	if (isatty(STDERR_FILENO))
		gp_progress_show(label, (double)number / (double)count);
	else
		gp_say("run %zu/%zu: %s", number + 1, count, name);
}

static int launch_case(struct sweep *sweep, uint32_t study_case, const struct gp_journal_run *run,
		       struct gp_launch_result *result)
{
	struct gp_launch launch = sweep->launch;
	char **command = make_command(sweep, study_case);

	if (!command)
		return gp_fail_memory();
	launch.command = command;
	launch.output = run->directory;
	launch.log_path = run->log_path;

	int err = *command ? gp_repeats_run_next(&sweep->runs, launch, result)
			   : gp_fail("the command is empty; give the program's name");

	free_command(command);
	return err;
}

static int run_once(struct sweep *sweep, uint32_t study_case, const struct gp_journal_run *run)
{
	struct gp_study *study = &sweep->study;
	struct gp_launch_result result = { 0 };
	int err = gp_journal_begin_run(run);

	if (err)
		return err;
	if (!sweep->is_quiet)
		show_progress(sweep, study_case);
	err = launch_case(sweep, study_case, run, &result);
	/* Unless the program itself is a parameter, no other run could start either. */
	if (err && (err == -EINVAL || !strchr(*sweep->launch.command, '{'))) {
		gp_journal_forget_run(run);
		return err;
	}
	if (result.interrupt)
		return -EINTR;

	const char *failure = err ? gp_study_text(study, "cannot start: %s", strerror(-err))
				  : describe_failure(study, &result);

	if (failure) {
		gp_progress_clear();
		gp_warn("%s: %s; its output is in %s", study->cases.items[study_case].name, failure,
			run->log_path);
	}
	return gp_journal_end_run(study, run, result.directory, failure);
}

static int count_kept(struct sweep *sweep, uint32_t study_case, const struct gp_journal_run *run)
{
	(void)study_case;
	sweep->kept_count += gp_journal_has_succeeded(run);
	return 0;
}

static int run_unless_kept(struct sweep *sweep, uint32_t study_case, const struct gp_journal_run *run)
{
	return gp_journal_has_succeeded(run) ? 0 : run_once(sweep, study_case, run);
}

/* Round by round, so that a machine which drifts affects every case alike. */
static int visit_runs(struct sweep *sweep,
		      int (*visit)(struct sweep *, uint32_t, const struct gp_journal_run *))
{
	struct gp_journal_run run;
	int err = 0;

	for (size_t repeat = 0; repeat < sweep->repeats; repeat++)
		for (uint32_t i = 0; !err && i < sweep->study.cases.count; i++)
			if (!(err = gp_journal_find_run(&run, &sweep->study, sweep->directory, i, repeat)))
				err = visit(sweep, i, &run);
	return err;
}

static int run_matrix(struct sweep *sweep)
{
	int err = visit_runs(sweep, count_kept);

	sweep->runs.count = sweep->repeats * sweep->study.cases.count;
	sweep->runs.done_count = sweep->kept_count;
	if (sweep->kept_count && !sweep->is_quiet)
		gp_say("resuming: %s already holds %zu of the %zu runs; to measure afresh, choose another -o",
		       sweep->directory, sweep->kept_count, sweep->runs.count);
	sweep->start_ns = gp_now_ns();
	if (!err)
		err = visit_runs(sweep, run_unless_kept);
	gp_progress_clear();
	if (sweep->runs.interrupt)
		gp_say("interrupted after %zu of %zu runs; give the same command to resume, or 'gpuprof compare %s' "
		       "to see these",
		       sweep->runs.done_count, sweep->runs.count, sweep->directory);
	return err;
}

static int write_reports(struct sweep *sweep)
{
	static const struct {
		const char *name;
		enum gp_study_format format;
	} reports[] = { { "report.md", GP_STUDY_MARKDOWN },
			{ "report.json", GP_STUDY_JSON },
			{ "report.html", GP_STUDY_HTML } };
	struct gp_study *study = &sweep->study;
	char path[PATH_MAX];
	int err = gp_journal_read_runs(study, sweep->directory);

	if (!err)
		err = gp_study_finish(study);
	for (size_t i = 0; !err && i < GP_COUNT(reports); i++) {
		snprintf(path, sizeof(path), "%s/%s", sweep->directory, reports[i].name);
		err = gp_study_write(study, reports[i].format, path);
	}
	if (err || sweep->is_quiet)
		return err;
	err = gp_study_print_summary(study, stdout);
	fflush(stdout);
	gp_say("wrote %s/report.md, report.html and report.json", sweep->directory);
	return err;
}

static int run(int argc, char **argv)
{
	struct sweep sweep = {
		.study = { .is_sweep = true, .keeps_flames = true, .top_count = GP_STUDY_DEFAULT_TOP },
		.directory = "sweep",
		.repeats = 3
	};
	int err = parse_options(&sweep, argc, argv);
	int lock = err ? -1 : gp_journal_open(&sweep.study, sweep.directory, &sweep.launch, sweep.repeats);

	if (!err)
		err = lock < 0 ? lock : run_matrix(&sweep);
	if (!err)
		err = write_reports(&sweep);
	if (lock >= 0)
		close(lock);

	bool has_failures = sweep.study.failures.count;

	gp_study_free(&sweep.study);
	if (err < 0)
		return gp_repeats_end(&sweep.runs, GP_EXIT_BAD_INPUT);
	return has_failures ? GP_EXIT_CHECK_FAILED : GP_EXIT_DONE;
}

const struct gp_command gp_command_sweep = { "sweep",
					     "record a command over a matrix of parameters, and report", help,
					     run };
