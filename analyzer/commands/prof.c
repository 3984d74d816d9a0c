#include <inttypes.h>
#include <sys/stat.h>

#include "base/message.h"
#include "commands/commands.h"
#include "gp_config.h"
#include "read/input.h"
#include "render/flat.h"

#define DEFAULT_DETAIL_ROWS 30U

struct request {
	struct gp_flat_options options;
	struct gp_selection selection;
	const char *input;
	uint32_t top;
	bool has_top;
	bool is_json;
};

static int choose_detail(struct request *request, enum gp_flat_detail detail)
{
	if (request->options.detail != GP_FLAT_FUNCTIONS && request->options.detail != detail)
		return gp_fail("--pcs and --lines are two listings; choose one");
	request->options.detail = detail;
	return 0;
}

static int take_option(struct request *request, int option)
{
	struct stat status;

	switch (option) {
	case 'p':
		return choose_detail(request, GP_FLAT_INSTRUCTIONS);
	case 'l':
		return choose_detail(request, GP_FLAT_LINES);
	case 'c':
		request->options.by_cpu = true;
		return 0;
	case 'j':
		request->is_json = true;
		return 0;
	case 'd':
		request->options.debug_folder = optarg;
		return stat(optarg, &status) || !S_ISDIR(status.st_mode)
			       ? gp_fail("--debug-dir: '%s' is not a directory", optarg)
			       : 0;
	case 'n':
		request->has_top = true;
		return gp_config_parse_number(optarg, UINT32_MAX, &request->top)
			       ? 0
			       : gp_fail("--top takes a number of rows, or 0 for all; not '%s'", optarg);
	default:
		return gp_selection_option(&request->selection, option, optarg);
	}
}

static int parse(struct request *request, int argc, char **argv)
{
	static const struct option options[] = {
		{ "pcs", no_argument, NULL, 'p' },
		{ "lines", no_argument, NULL, 'l' },
		{ "each-cpu", no_argument, NULL, 'c' },
		{ "json", no_argument, NULL, 'j' },
		{ "debug-dir", required_argument, NULL, 'd' },
		{ "top", required_argument, NULL, 'n' },
		GP_SELECTION_OPTIONS,
		{ 0 },
	};

	for (int option; (option = gp_next_option(&gp_command_prof, argc, argv, "n:", options)) != -1;)
		if (take_option(request, option))
			return -EINVAL;
	if (argc - optind > 1)
		return gp_fail("prof takes one input, and no program: names are in the recording. "
			       "For all of a run's files, give their directory");
	request->input = optind < argc ? argv[optind] : ".";
	request->selection.keep_instructions = true;
	request->options.selected_event_only = request->selection.event;
	if (!request->has_top && !request->is_json && request->options.detail != GP_FLAT_FUNCTIONS)
		request->top = DEFAULT_DETAIL_ROWS;
	return 0;
}

static void warn_about_gaps(const struct gp_flat *flat)
{
	uint64_t lost_samples = 0;
	bool has_rows = false;
	bool has_lines = false;

	gp_each(run, &flat->profile->runs)
		lost_samples += run->rec.lost_samples;
	if (lost_samples)
		gp_warn("%" PRIu64 " samples were lost while recording, and are not listed", lost_samples);
	gp_flat_warn_saturated(flat->profile);
	gp_each(section, &flat->sections)
		gp_each(row, &section->rows) {
			has_rows = true;
			has_lines |= row->key.file != NULL;
		}
	if (flat->options.detail == GP_FLAT_LINES && has_rows && !has_lines)
		gp_warn("no sampled code has line numbers; build with -g, or name its debug files in --debug-dir");
}

static int run(int argc, char **argv)
{
	struct request request = { 0 };
	struct gp_profile profile = { 0 };
	struct gp_flat flat = { 0 };
	int err = parse(&request, argc, argv);

	if (!err)
		err = gp_input_read(&profile, request.input, &request.selection);
	if (!err)
		err = gp_flat_build(&flat, &profile, &request.options);
	if (!err && !flat.sections.count && !request.is_json)
		puts("Nothing was sampled.");
	if (!err)
		err = (request.is_json ? gp_flat_print_json : gp_flat_print)(&flat, request.top, stdout);
	if (!err) {
		fflush(stdout);
		warn_about_gaps(&flat);
	}
	gp_flat_free(&flat);
	gp_profile_free(&profile);
	return err ? GP_EXIT_BAD_INPUT : GP_EXIT_DONE;
}

const struct gp_command gp_command_prof = {
	.name = "prof",
	.summary = "list the functions, instructions or lines that each counter saw",
	.help = "Usage: gpuprof prof [OPTION...] [INPUT]\n\n"
		"Prints a flat listing for each sampled counter: percent, seconds or events, cumulative percent,\n"
		"module and function. INPUT is a recording's directory (default .), one umon.out file, or\n"
		"profile text.\n\n"
		"Options:\n"
		"  --pcs                list instructions\n"
		"  --lines              list source lines\n"
		"  --debug-dir DIR      look here for debug files, before /usr/lib/debug\n"
		"  --each-cpu           one listing for each CPU\n"
		"  -n, --top N          at most N rows; 0 for all. Default: all functions, 30 lines or instructions\n"
		"  --json               print JSON, with all rows\n\n" GP_SELECTION_HELP "\n"
		"Examples:\n"
		"  uprofile ./app && gpuprof prof\n"
		"  gpuprof prof --lines --event page-faults\n"
		"  gpuprof prof --pcs --phase init run/\n",
	.run = run,
};
