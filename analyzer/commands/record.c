#include <getopt.h>
#include <stdlib.h>

#include "base/message.h"
#include "commands/commands.h"
#include "gp_config.h"
#include "run/launch.h"

static const char help[] =
	"Usage: gpuprof record [OPTION...] [--] COMMAND [ARGUMENT...]\n\n"
	"Runs a command under libgpuprof.so, records it and its children, and ends as the command did.\n"
	"Each option sets the variable named with it, which also works with a plain LD_PRELOAD.\n\n"
	"Options:\n"
	"  -o, --output DIR       where the recording goes; %h host, %p process id, %r rank, %q{VAR}\n"
	"                         (GPUPROF_OUTPUT; default: the current directory)\n"
	"  -F, --freq N           samples a second; 0 for calls and counters only (GPUPROF_FREQ; default 999)\n"
	"  -e, --events LIST      further counters, comma-separated; see 'gpuprof list' (GPUPROF_EVENTS)\n"
	"      --mode MODE        each: a file for each CPU; all: one file; one: the first CPU alone\n"
	"                         (GPUPROF_MODE; default each)\n"
	"      --sampler LEVEL    the highest level to use: system, kernel, user or timer (GPUPROF_SAMPLER)\n"
	"      --system           also keep other programs' samples; needs the system level (GPUPROF_SYSTEM)\n"
	"      --gpu LIST         status: utilisation, memory, power and clocks, from NVML; trace: the GPU's\n"
	"                         own times and page faults, from CUPTI; or status,trace (GPUPROF_GPU)\n"
	"      --no-python        native frames only (GPUPROF_PYTHON=0)\n"
	"      --activities FILE  further rules that name activities and the driver's threads\n"
	"                         (GPUPROF_ACTIVITIES)\n"
	"      --ranks LIST       record only these ranks of a job, such as 0,8-15 (GPUPROF_RANKS)\n"
	"      --delay TIME       start sampling after this long, such as 30s (GPUPROF_DELAY)\n"
	"      --duration TIME    sample for this long; calls and counters go on (GPUPROF_DURATION)\n"
	"      --max-size SIZE    the most on disk, for each rank; older detail becomes totals; 0 for no limit\n"
	"                         (GPUPROF_MAX_SIZE; default 1G)\n"
	"  -q, --quiet            print no closing line (GPUPROF_QUIET)\n\n"
	"Examples:\n"
	"  gpuprof record -- ./app --size 1G && gpuprof report\n"
	"  gpuprof record -o runs/%p -F 199 -- python3 train.py\n"
	"  gpuprof record --delay 10min --duration 30s --max-size 200M -- python3 train.py\n"
	"  mpirun -n 16 gpuprof record -o job --ranks 0,8-15 -- ./app\n";

static const char **value_of(struct gp_launch *launch, int option)
{
	switch (option) {
	case 'o':
		return &launch->output;
	case 'F':
		return &launch->frequency;
	case 'm':
		return &launch->mode;
	case 's':
		return &launch->sampler;
	case 'a':
		return &launch->activities;
	case 'g':
		return &launch->gpu;
	case 'r':
		return &launch->ranks;
	case 'D':
		return &launch->delay;
	case 'd':
		return &launch->duration;
	case 'M':
		return &launch->max_size;
	default:
		return NULL;
	}
}

/* -e may be given more than once. */
static int add_events(char *list, size_t size_bytes, const char *events)
{
	if (!*events || strlen(list) + strlen(events) + 2 > size_bytes)
		return gp_fail(
			"--events takes names with commas between, %zu bytes at most; see 'gpuprof list'",
			size_bytes - 2);
	gp_config_append(list, size_bytes, *list ? "," : "");
	gp_config_append(list, size_bytes, events);
	return 0;
}

static int parse_options(struct gp_launch *launch, int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "freq", required_argument, NULL, 'F' },
		{ "events", required_argument, NULL, 'e' },
		{ "mode", required_argument, NULL, 'm' },
		{ "sampler", required_argument, NULL, 's' },
		{ "system", no_argument, NULL, 'S' },
		{ "gpu", required_argument, NULL, 'g' },
		{ "no-python", no_argument, NULL, 'P' },
		{ "activities", required_argument, NULL, 'a' },
		{ "ranks", required_argument, NULL, 'r' },
		{ "delay", required_argument, NULL, 'D' },
		{ "duration", required_argument, NULL, 'd' },
		{ "max-size", required_argument, NULL, 'M' },
		{ "quiet", no_argument, NULL, 'q' },
		{ 0 },
	};
	static char events[8192];

	for (int option;
	     (option = gp_next_option(&gp_command_record, argc, argv, "+o:F:e:q", options)) != -1;) {
		if (option == '?')
			return gp_fail(
				"'gpuprof record --help' lists the options; put -- before the command");
		if (option == 'e' && add_events(events, sizeof(events), optarg))
			return -EINVAL;
		if (value_of(launch, option))
			*value_of(launch, option) = optarg;
		launch->whole_machine |= option == 'S';
		launch->no_python |= option == 'P';
		launch->quiet |= option == 'q';
	}
	launch->events = *events ? events : NULL;
	launch->command = argv + optind;
	return *launch->command ? 0 : gp_fail("name a command to record, as in 'gpuprof record -- ./app'");
}

static int run(int argc, char **argv)
{
	struct gp_launch launch = { 0 };
	struct gp_launch_result result;

	if (parse_options(&launch, argc, argv) || gp_launch_run(&launch, &result))
		return GP_EXIT_BAD_INPUT;
	if (!launch.quiet)
		gp_config_parse_switch(getenv("GPUPROF_QUIET"), &launch.quiet);
	if (result.live && !launch.quiet)
		gp_say("the recording in '%s' goes on until the command's children have ended; it can be read now",
		       result.directory);
	return gp_launch_end_like(result.wait_status);
}

const struct gp_command gp_command_record = { "record", "run a command and record it", help, run };
