#include <sys/wait.h>
#include <unistd.h>

#include "base/message.h"
#include "check/results.h"
#include "commands/commands.h"
#include "gp_config.h"
#include "render/output.h"
#include "run/repeats.h"

#define MOST_REPEATS 1000

typedef GP_VEC(const char *) path_list;

struct check {
	struct gp_selection selection;
	const char *input;
	path_list rule_paths;
	path_list baseline_paths;
	const char *junit_path;
	const char *markdown_path;
	char *const *command;
	struct gp_repeats repeats;
	gp_check_rule_list rules;
	gp_subject_list runs;
	gp_subject_list baselines;
	gp_verdict_list verdicts;
};

static int add_path(path_list *paths, const char *path)
{
	const char **slot = gp_vec_push(paths);

	if (!slot)
		return gp_fail_memory();
	*slot = path;
	return 0;
}

static int take_option(struct check *check, int option, const char *value)
{
	uint32_t count;

	switch (option) {
	case 'r':
		return add_path(&check->rule_paths, value);
	case 'b':
		return add_path(&check->baseline_paths, value);
	case 'j':
		check->junit_path = value;
		return 0;
	case 'm':
		check->markdown_path = value;
		return 0;
	case 'o':
		check->repeats.directory = value;
		return *value ? 0 : gp_fail("--output needs a directory");
	case 'n':
		if (!gp_config_parse_number(value, MOST_REPEATS, &count) || !count)
			return gp_fail("--repeat: '%s' is not a number from 1 to %d", value, MOST_REPEATS);
		check->repeats.count = count;
		return 0;
	default:
		return gp_selection_option(&check->selection, option, value);
	}
}

static int read_rules(struct check *check, const char *path)
{
	bool is_stdin = !strcmp(path, "-");
	FILE *file = is_stdin ? stdin : fopen(path, "re");

	if (!file)
		return gp_fail("cannot read the rules in %s: %s", path, strerror(errno));
	int err = gp_check_rules_read(&check->rules, file, is_stdin ? "standard input" : path);

	if (!is_stdin)
		fclose(file);
	return err;
}

/* The first word is the INPUT, unless it can only be a rule. */
static int take_words(struct check *check, char **words, int count)
{
	bool has_command = check->command;
	bool has_input = count && (access(*words, F_OK) == 0 ? !has_command || !gp_has_comparison(*words)
							     : !has_command && !gp_has_comparison(*words));
	int err = 0;

	if (has_input && has_command)
		return gp_fail("give an INPUT (%s) or a command after --, and not both", *words);
	if (!has_command && (check->repeats.count || check->repeats.directory))
		return gp_fail(
			"--repeat and --output need a command, as in: gpuprof check --repeat 5 RULE -- ./app");
	check->input = has_input ? *words : ".";
	gp_each(path, &check->rule_paths)
		err = err ?: read_rules(check, *path);
	for (int i = has_input; !err && i < count; i++)
		err = gp_check_rules_add(&check->rules, words[i]);
	if (!err && !check->rules.count)
		return gp_fail(
			"no rules were given; add one in quotes, such as 'init.wall < 500ms', or --rules FILE");
	return err;
}

static int parse_arguments(struct check *check, int argc, char **argv)
{
	static const struct option options[] = { { "rules", required_argument, NULL, 'r' },
						 { "baseline", required_argument, NULL, 'b' },
						 { "repeat", required_argument, NULL, 'n' },
						 { "output", required_argument, NULL, 'o' },
						 { "junit", required_argument, NULL, 'j' },
						 { "markdown", required_argument, NULL, 'm' },
						 GP_SELECTION_OPTIONS,
						 { 0 } };
	int own_count = 1, err = 0;

	while (own_count < argc && strcmp(argv[own_count], "--") != 0)
		own_count++;
	/* Every option is taken, so that the files that they name tell of a bad one too. */
	for (int option; (option = gp_next_option(&gp_command_check, own_count, argv, "o:", options)) != -1;)
		err = take_option(check, option, optarg) ?: err;
	if (!err && own_count + 1 == argc)
		return gp_fail("no command follows the --");
	if (own_count < argc) {
		check->command = argv + own_count + 1;
		check->repeats.count += !check->repeats.count;
	}
	return err ?: take_words(check, argv + optind, own_count - optind);
}

static int judge_all(struct check *check)
{
	int err = 0;

	gp_verdicts_free(&check->verdicts);
	gp_each(rule, &check->rules)
		err = err ?: gp_verdict_judge(&check->verdicts, rule, &check->runs, &check->baselines);
	return err;
}

static bool has_lasting_error(const gp_verdict_list *verdicts)
{
	gp_each(verdict, verdicts)
		if (verdict->outcome == GP_NOT_JUDGED && !verdict->lacks_name)
			return true;
	return false;
}

static int run_next(struct check *check)
{
	struct gp_launch launch = { .command = check->command, .stdout_fd = STDERR_FILENO };
	size_t number = check->repeats.done_count + 1, count = check->repeats.count;
	struct gp_launch_result result;
	char path[PATH_MAX];

	if (count > 1 && isatty(STDERR_FILENO))
		gp_say("run %zu of %zu", number, count);
	int err = gp_repeats_run_next(&check->repeats, launch, &result), status = result.wait_status;

	if (err)
		return err;
	if (result.interrupt)
		return gp_fail("interrupted in run %zu of %zu", number, count);
	if (status)
		return gp_fail(
			"%s ended with %s %d in run %zu of %zu; to judge a failing command, record it and check the recording",
			*launch.command, WIFSIGNALED(status) ? "signal" : "status",
			WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status), number, count);
	if (!result.recorded)
		return gp_fail("%s left no recording; 'gpuprof record' and 'gpuprof doctor' explain why",
			       *launch.command);
	gp_repeats_path(path, check->repeats.directory, number);
	return gp_subjects_read(&check->runs, path, &check->selection);
}

/* A misspelt rule shows after the first run, and need not wait for the others. */
static int run_and_judge(struct check *check)
{
	int err = gp_repeats_open(&check->repeats, "name one with --output") ?: run_next(check) ?: judge_all(check);

	if (err || has_lasting_error(&check->verdicts))
		return err;
	while (!err && gp_repeats_remain(&check->repeats))
		err = run_next(check);
	return err ?: judge_all(check);
}

static int judge(struct check *check)
{
	bool uses_baseline = false;
	int err = 0;

	gp_each(rule, &check->rules) {
		err = err ?: gp_verdict_inspect(&check->verdicts, rule, check->baseline_paths.count);
		uses_baseline |= rule->limit.dimension == GP_RATIO;
	}
	if (err || check->verdicts.count)
		return err;
	if (check->baseline_paths.count && !uses_baseline)
		gp_warn("no rule uses the baseline; one that does has a limit such as 1.2x");
	gp_each(path, &check->baseline_paths)
		err = err ?: gp_subjects_read(&check->baselines, *path, &check->selection);
	if (!err && check->command)
		err = run_and_judge(check);
	else if (!err)
		err = gp_subjects_read(&check->runs, check->input, &check->selection) ?: judge_all(check);
	if (!err && gp_verdicts_count(&check->verdicts, GP_PASSED) == check->verdicts.count)
		gp_subjects_warn_if_idle(&check->runs);
	return err;
}

static bool is_among(const char *path, const path_list *paths)
{
	gp_each(other, paths)
		if (gp_is_same_file(path, *other))
			return true;
	return false;
}

static bool is_input(const struct check *check, const char *path)
{
	return (check->input && gp_is_same_file(path, check->input)) || is_among(path, &check->rule_paths) ||
	       is_among(path, &check->baseline_paths);
}

static int write_file(const struct check *check, const char *path,
		      void (*print)(const gp_verdict_list *, FILE *))
{
	struct gp_output output;

	if (!path)
		return 0;
	if (is_input(check, path))
		return gp_fail("%s is an input, which would be lost; choose another name", path);
	int err = gp_output_open(&output, path);

	if (err)
		return err;
	print(&check->verdicts, output.file);
	return gp_output_close(&output, 0);
}

static bool is_stdout(const char *path)
{
	return path && !strcmp(path, "-");
}

static int publish(const struct check *check)
{
	gp_each(verdict, &check->verdicts) {
		const char *origin = verdict->rule->origin;

		if (verdict->outcome == GP_NOT_JUDGED)
			gp_say("%s%srule '%s': %s", origin ? origin : "", origin ? ": " : "",
			       gp_text_clip(verdict->rule->text, 120).text, verdict->error);
	}
	/* The files come first, so that a closed pipe cannot cost them. */
	int err = write_file(check, check->junit_path, gp_results_print_junit);

	err = write_file(check, check->markdown_path, gp_results_print_markdown) ?: err;
	if (gp_verdicts_count(&check->verdicts, GP_NOT_JUDGED) < check->verdicts.count)
		gp_results_print_text(
			&check->verdicts,
			is_stdout(check->junit_path) || is_stdout(check->markdown_path) ? stderr : stdout);
	return err;
}

static int run(int argc, char **argv)
{
	struct check check = { .repeats.name = "check" };
	int err = parse_arguments(&check, argc, argv) ?: judge(&check);
	int status = GP_EXIT_DONE;

	gp_repeats_close(&check.repeats);
	if (err)
		gp_verdicts_free(&check.verdicts);
	if (publish(&check) || err || gp_verdicts_count(&check.verdicts, GP_NOT_JUDGED))
		status = GP_EXIT_BAD_INPUT;
	else if (gp_verdicts_count(&check.verdicts, GP_FAILED))
		status = GP_EXIT_CHECK_FAILED;
	gp_verdicts_free(&check.verdicts);
	gp_subjects_free(&check.runs);
	gp_subjects_free(&check.baselines);
	gp_check_rules_free(&check.rules);
	gp_vec_free(&check.rule_paths);
	gp_vec_free(&check.baseline_paths);
	return gp_repeats_end(&check.repeats, status);
}

const struct gp_command gp_command_check = {
	.name = "check",
	.summary = "pass or fail a run by rules, for CI",
	.help = "Usage: gpuprof check [OPTION...] [INPUT] RULE...\n"
		"       gpuprof check [OPTION...] RULE... -- COMMAND [ARGUMENT...]\n\n"
		"Judges a recording (default .), or runs COMMAND and judges that. A rule is a figure, one of\n"
		"< <= == != >= >, and a limit such as 0, 500ms, 2GiB, 5% or, with a baseline, 1.2x.\n"
		"Any figure of 'gpuprof report --json' will do, with dots between its keys and names.\n\n"
		"Figures:\n"
		"  wall, cpu, errors, call_count   the whole run\n"
		"  PHASE.wall                      also cpu, samples, wall_percent, and percent, which is of the samples\n"
		"  calls.NAME.count                also errors, wall, max; NAME may be a glob\n"
		"  ioctls.NAME.count               likewise, and cpu; ranges.NAME.wall for NVTX\n"
		"  PHASE.calls.NAME.count          in one phase; likewise ioctls, activities, counters\n"
		"  waits.REASON.lead               of the leading threads; wall for all; or name a function\n"
		"  managed.leaked_bytes            also cached_bytes, peak_bytes, bytes; device and pinned too\n"
		"  functions.NAME.self             also total; activities.NAME.percent\n"
		"  counters.NAME                   such as page-faults; threads.NAME.page-faults\n"
		"  findings.ID.count               findings.count for all\n\n"
		"Options:\n"
		"  --rules FILE         read rules, one to a line, with # comments; may be repeated\n"
		"  --baseline INPUT     what a limit such as 1.2x multiplies; of several, the median\n"
		"  --repeat N           run COMMAND N times, and judge the median\n"
		"  -o, --output DIR     keep the runs of COMMAND, to serve as an INPUT or a baseline\n"
		"  --junit FILE         write JUnit XML\n"
		"  --markdown FILE      write a job summary; - for standard output\n\n" GP_SELECTION_HELP
		"\nExit status:\n"
		"  0  every rule passed\n"
		"  1  a rule failed\n"
		"  2  a rule could not be judged, the recording is empty or incomplete, or COMMAND failed\n\n"
		"Examples:\n"
		"  gpuprof check . 'init.wall < 500ms' 'errors == 0' 'managed.leaked_bytes == 0'\n"
		"  gpuprof check 'calls.cuInit.count == 0' -- python3 -c 'import mymodule'\n"
		"  gpuprof check new/ --baseline old/ 'init.wall <= 1.2x'\n"
		"  gpuprof check --repeat 5 --junit gpuprof.xml 'exit.wall < 1s' -- ./app\n",
	.run = run,
};
