#include <getopt.h>

#include "base/message.h"
#include "commands/commands.h"
#include "gp_config.h"
#include "render/counts_print.h"
#include "render/output.h"
#include "run/launch.h"
#include "run/passes.h"

#define DEFAULT_EVENTS "task-clock,page-faults,context-switches,cpu-migrations,cycles,instructions"

struct request {
	struct gp_passes passes;
	char *events; /* every -e, joined */
	const char *output;
	bool is_json;
	bool is_multiplexed;
};

static int add_events(struct request *request, const char *list)
{
	char *joined;

	if (asprintf(&joined, "%s,%s", request->events ? request->events : "", list) < 0)
		return gp_fail_memory();
	free(request->events);
	request->events = joined;
	return 0;
}

static int parse(struct request *request, int argc, char **argv)
{
	static const struct option options[] = {
		{ "events", required_argument, NULL, 'e' }, { "slots", required_argument, NULL, 's' },
		{ "multiplex", no_argument, NULL, 'm' },    { "no-phases", no_argument, NULL, 'n' },
		{ "json", no_argument, NULL, 'j' },	    { "output", required_argument, NULL, 'o' },
		{ "quiet", no_argument, NULL, 'q' },	    { 0 },
	};
	struct gp_passes *passes = &request->passes;
	uint32_t slots = 0;

	for (int option; (option = gp_next_option(&gp_command_stat, argc, argv, "+e:o:q", options)) != -1;) {
		if (option == '?')
			return gp_fail("'gpuprof stat --help' shows the options");
		if (option == 'e' && add_events(request, optarg))
			return -ENOMEM;
		if (option == 's' && (!gp_config_parse_number(optarg, UINT32_MAX, &slots) || !slots))
			return gp_fail("--slots takes a number of counters, 1 or more; not '%s'", optarg);
		if (option == 's')
			passes->slots = optarg;
		if (option == 'o')
			request->output = optarg;
		request->is_multiplexed |= option == 'm';
		passes->wants_phases &= option != 'n';
		request->is_json |= option == 'j';
		passes->is_quiet |= option == 'q';
	}
	if (slots && request->is_multiplexed)
		return gp_fail("--slots repeats the command, and --multiplex runs it once; choose one");
	if (optind == argc)
		return gp_fail("name a command to run, as in 'gpuprof stat -e page-faults -- ./app'");
	if (!slots)
		passes->slots = request->is_multiplexed ? "any" : "0";
	passes->command = argv + optind;
	passes->events = request->events ? request->events : DEFAULT_EVENTS;
	passes->stdout_to_stderr = request->is_json && (!request->output || !strcmp(request->output, "-"));
	return 0;
}

static int count(struct request *request, struct gp_counts *counts)
{
	struct gp_output output;
	/* Opened first, so that a bad path costs no run. */
	int err = gp_output_open(&output, request->output);

	if (err)
		return err;
	err = gp_passes_run(&request->passes, counts);
	if (!err) {
		gp_counts_check(counts, request->is_multiplexed);
		err = (request->is_json ? gp_counts_print_json : gp_counts_print)(counts, output.file);
	}
	return gp_output_close(&output, err);
}

static int run(int argc, char **argv)
{
	struct request request = { .passes.wants_phases = true };
	struct gp_counts counts = { 0 };
	int wait_status = 0;
	int err = parse(&request, argc, argv);

	if (!err)
		err = count(&request, &counts);
	gp_each(pass, &counts.passes)
		wait_status = wait_status ? wait_status : pass->wait_status;
	gp_counts_free(&counts);
	free(request.events);
	if (err)
		return GP_EXIT_BAD_INPUT;
	fflush(stdout);
	/* A wait status that is a signal's number stands for an end by that signal. */
	return gp_launch_end_like(wait_status ? wait_status : request.passes.runs.interrupt);
}

const struct gp_command gp_command_stat = {
	.name = "stat",
	.summary = "count events exactly, for each thread and phase",
	.help = "Usage: gpuprof stat [OPTION...] [--] COMMAND [ARGUMENT...]\n\n"
		"Prints each thread's exact totals, and their split by phase. When the events do not fit the\n"
		"hardware together, it runs the command once for each group and merges the results. It ends as\n"
		"the first run that failed did.\n\n"
		"Options:\n"
		"  -e, --events LIST  events of 'gpuprof list', with commas between; may be repeated. Default:\n"
		"                     task-clock, page-faults, context-switches, cpu-migrations, cycles, instructions\n"
		"  --slots N          count at most N events in one run\n"
		"  --multiplex        run once; events that must share a counter become estimates\n"
		"  --no-phases        load nothing into the command, so that its counts are its own alone\n"
		"  --json             print JSON; the command's own output then goes to stderr\n"
		"  -o, --output FILE  write the result here\n"
		"  -q, --quiet        do not announce each run\n\n"
		"Examples:\n"
		"  gpuprof stat -- ./app\n"
		"  gpuprof stat --slots 2 -e page-faults,major-faults,context-switches -- ./app\n"
		"  sudo gpuprof stat -e task-clock,i915/rcs0-busy/ --json -o counts.json -- ./app\n",
	.run = run,
};
