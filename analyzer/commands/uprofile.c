#include <getopt.h>
#include <inttypes.h>

#include "base/executable.h"
#include "base/message.h"
#include "base/units.h"
#include "commands/commands.h"
#include "gp_config.h"
#include "read/input.h"
#include "render/flat.h"
#include "run/launch.h"

struct request {
	bool is_verbose;
	bool has_wide_buckets;
	bool kernel_only;
	bool whole_machine;
	const char *mode;
	const char *output;
	char *const *words; /* the statistics, then the command */
};

static int choose_mode(struct request *request, const char *mode)
{
	if (request->mode && strcmp(request->mode, mode) != 0)
		return gp_fail("-%s and -%s exclude each other; choose one", request->mode, mode);
	request->mode = mode;
	return 0;
}

static int parse(struct request *request, int argc, char **argv)
{
	static const struct option options[] = {
		{ "all", no_argument, NULL, 'm' },
		{ "each", no_argument, NULL, 'm' },
		{ "one", no_argument, NULL, 'm' },
		{ "kernel", no_argument, NULL, 'k' },
		{ "system", no_argument, NULL, 's' },
		{ "output", required_argument, NULL, 'o' },
		{ 0 },
	};
	int index = 0;

	for (int option; (option = getopt_long_only(argc, argv, "+vio:", options, &index)) != -1;) {
		if (option == '?')
			return gp_fail("'uprofile --help' shows the options");
		if (option == 'm' && choose_mode(request, options[index].name))
			return -EINVAL;
		if (option == 'o')
			request->output = optarg;
		request->is_verbose |= option == 'v';
		request->has_wide_buckets |= option == 'i';
		request->kernel_only |= option == 'k';
		request->whole_machine |= option == 's';
	}
	if (optind == argc)
		return gp_fail(
			"name a command to profile, as in 'uprofile ./app'; 'uprofile --help' says more");
	if (request->output && (!*request->output || !gp_config_is_output(request->output)))
		return gp_fail("-o takes %s", gp_config_objection("GPUPROF_OUTPUT", "%"));
	/* A -- before any statistic says that there are none, which the collector must learn too. */
	request->words = argv + optind - !strcmp(argv[optind - 1], "--");
	return 0;
}

static int launch(const struct request *request, struct gp_launch_result *result)
{
	char *options[7] = { "--bits", request->has_wide_buckets ? "32" : "16", "--mode",
			     (char *)(request->mode ? request->mode : "all") };
	struct gp_launch launch = { .command = request->words,
				    .recorder = GP_BY_COLLECTOR,
				    .output = request->output,
				    .collector_options = options };
	size_t count = 4;

	if (request->kernel_only)
		options[count++] = "--kernel";
	if (request->whole_machine)
		options[count] = "--system";
	return gp_launch_run(&launch, result);
}

static void describe_program(const char *program)
{
	struct gp_executable executable;

	if (!gp_executable_describe(program, &executable)) {
		gp_say("program %s: a script, so its interpreter was profiled", program);
		return;
	}
	gp_say("program %s: %s, %s; %s of code, from 0x%" PRIx64 " to 0x%" PRIx64, program,
	       executable.is_static ? "static" : "dynamic",
	       executable.is_position_independent ? "position-independent" : "at a fixed address",
	       gp_bytes_text((double)(executable.code_end - executable.code_start)).text,
	       executable.code_start, executable.code_end);
}

static void describe_counter(const struct request *request, const struct gp_profile *profile,
			     const struct gp_flat_section *section)
{
	const struct gp_event *event = &profile->events.items[section->event_index];
	const char *unit = event->flags & GP_EVENT_TIME ? "ns" : "events";

	if (request->is_verbose)
		gp_say("%s: %s samples at %s PCs, one every %s %s, in %d-bit buckets", section->key.event,
		       gp_count_text(section->samples).text, gp_count_text(section->rows.count).text,
		       gp_count_text(event->period).text, unit, request->has_wide_buckets ? 32 : 16);
	if (!section->samples)
		gp_warn("%s has no samples: no thread saw %s %s%s; try a shorter period, as in %s@%" PRIu64,
			section->key.event, gp_count_text(event->period).text, unit,
			request->kernel_only ? " in the kernel" : "", section->key.event,
			event->period > 16 ? event->period / 16 : 1);
}

static void describe_run(const struct request *request, const char *directory, const char *program)
{
	struct gp_profile profile = { 0 };
	struct gp_flat flat = { 0 };

	if (request->is_verbose)
		describe_program(program);
	if (!gp_input_read(&profile, directory, &(struct gp_selection){ .keep_instructions = true }) &&
	    !gp_flat_build(&flat, &profile, &(struct gp_flat_options){ .detail = GP_FLAT_INSTRUCTIONS })) {
		gp_each(section, &flat.sections)
			describe_counter(request, &profile, section);
		gp_flat_warn_saturated(&profile);
	}
	gp_each(run, &profile.runs) {
		if (run->rec.lost_samples)
			gp_warn("%s samples came too fast to be kept; use a longer period, as in EVENT@PERIOD",
				gp_count_text(run->rec.lost_samples).text);
		if (request->is_verbose)
			gp_say("ran for %s at the %s level; wrote %s in %s, which 'gpuprof prof' lists",
			       gp_duration_text((double)profile.duration_ns).text,
			       gp_level_name((enum gp_level)run->rec.level),
			       gp_bytes_text((double)run->file_bytes).text, directory);
	}
	gp_flat_free(&flat);
	gp_profile_free(&profile);
}

static int run(int argc, char **argv)
{
	struct request request = { 0 };
	struct gp_launch_result result;

	argv[0] = "uprofile"; /* getopt begins its messages with this */
	if (parse(&request, argc, argv) || launch(&request, &result))
		return GP_EXIT_BAD_INPUT;
	describe_run(&request, result.directory, result.program);
	return gp_launch_end_like(result.wait_status);
}

const struct gp_command gp_command_uprofile = {
	.name = "uprofile",
	.summary = "profile a command with one or two counters",
	.help = "Usage: uprofile [-v] [-i] [-all|-each|-one] [--kernel] [STATISTIC...] COMMAND [ARGUMENT...]\n\n"
		"Runs an unmodified command, and counts in a histogram where it was each time that a counter\n"
		"overflowed. 'gpuprof prof' lists the result. It ends with the command's status.\n\n"
		"A STATISTIC is a classic name or any event of 'gpuprof list', with an optional @PERIOD. There are\n"
		"two counters: counter 0 has cycles and counter 1 is off, unless statistics say otherwise.\n"
		"0disabled and 1disabled turn one off. The classic names are, for counter 0, issues, pipedry, loads,\n"
		"pipefrozen, branches, cycles, PALcycles, nonissues and victims; for counter 1, dcache, icache,\n"
		"dualissues, mispredicts, floatops, intops, stores and novictims.\n\n"
		"Options:\n"
		"  -v                print facts about the program and its profile\n"
		"  -i                use 32-bit buckets instead of 16-bit\n"
		"  -all              write all CPUs into umon.out (the default)\n"
		"  -each             write umon.out.N for each CPU\n"
		"  -one              profile only the current CPU; pin the run with taskset\n"
		"  --kernel          profile the kernel's code alone, as kprofile did\n"
		"  --system          profile the whole machine while the command runs\n"
		"  -o, --output DIR  write into this directory\n\n"
		"Examples:\n"
		"  uprofile ./app && gpuprof prof\n"
		"  uprofile -i 0disabled page-faults@16 ./app\n"
		"  uprofile -each PALcycles icache ./app\n"
		"  sudo uprofile --kernel --system sleep 10\n",
	.run = run,
};
