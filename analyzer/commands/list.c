#include <getopt.h>

#include "base/message.h"
#include "commands/commands.h"
#include "gp_containers.h"
#include "run/installation.h"

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "all", no_argument, NULL, 'a' },
		{ "json", no_argument, NULL, 'j' },
		{ "encode", required_argument, NULL, 'e' },
		{ 0 },
	};
	char *settings[] = { NULL, "list", "text", "offered" };
	char *encoded = NULL;

	for (int option; (option = gp_next_option(&gp_command_list, argc, argv, "a", options)) != -1;) {
		if (option == 'a')
			settings[3] = "all";
		else if (option == 'j')
			settings[2] = "json";
		else if (option == 'e')
			encoded = optarg;
		else
			return GP_EXIT_BAD_INPUT;
	}
	if (encoded && optind < argc) {
		gp_say("--encode takes one list, with commas between its events; '%s' is left over",
		       argv[optind]);
		return GP_EXIT_BAD_INPUT;
	}
	if (encoded) {
		gp_become_collector((char *[]){ NULL, "resolve", encoded, NULL });
		return GP_EXIT_BAD_INPUT;
	}
	size_t pattern_count = (size_t)(argc - optind);
	char **arguments = calloc(GP_COUNT(settings) + pattern_count + 1, sizeof(*arguments));

	if (!arguments) {
		gp_say("out of memory");
		return GP_EXIT_BAD_INPUT;
	}
	memcpy(arguments, settings, sizeof(settings));
	memcpy(arguments + GP_COUNT(settings), argv + optind, pattern_count * sizeof(*argv));
	gp_become_collector(arguments);
	free(arguments);
	return GP_EXIT_BAD_INPUT;
}

const struct gp_command gp_command_list = {
	.name = "list",
	.summary = "show this machine's counters, and which you may open",
	.help = "Usage: gpuprof list [OPTION...] [PATTERN...]\n\n"
		"Shows the counters that this machine offers, and whether you may open each: yes, user (without\n"
		"the kernel's part) or refused. A PATTERN is a part of a name, a glob, or a kind: generic, classic,\n"
		"libpfm, core, machine, drm or tracepoint.\n\n"
		"Options:\n"
		"  -a, --all        also show the kernel's tracepoints, and what this machine lacks\n"
		"  --json           print JSON, with the reason for each refusal\n"
		"  --encode EVENTS  print, as JSON, what perf_event_open is given for these events\n\n"
		"Examples:\n"
		"  gpuprof list\n"
		"  gpuprof list i915 'syscalls:*ioctl'\n"
		"  gpuprof list --encode cycles,msr/tsc/\n",
	.run = run,
};
