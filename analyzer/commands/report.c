#include "render/text/report.h"
#include "base/message.h"
#include "commands/commands.h"
#include "gp_config.h"
#include "read/input.h"
#include "render/call_tree.h"
#include "render/json.h"
#include "tables/report.h"

#define SERIES_BINS 96
#define LEAST_BRANCH_PERCENT 1

static const char help[] =
	"Usage: gpuprof report [OPTION...] [INPUT]\n"
	"\n"
	"Shows how long each phase took, which calls and functions took that time, and who called them.\n"
	"INPUT is a recording's directory (by default the current one), a directory of ranks, a umon.out\n"
	"file, perf.data, or the text of perf report, perf script or folded stacks, which may be compressed;\n"
	"- reads standard input.\n"
	"\n"
	"Options:\n"
	"  --json               print every figure as JSON\n"
	"  --top N              show N rows of each table, and the tables that are otherwise left out\n"
	"  --all                show every row, and whole names\n"
	"  --callers NAME       show who called a function or CUDA call; * and ? match any text\n"
	"  --callees NAME       show what a function called\n"
	"  --tree               show all sampled stacks as a tree, from their roots\n"
	"\n" GP_SELECTION_HELP "\n"
	"Examples:\n"
	"  gpuprof report\n"
	"  gpuprof report --phase init --top 20 run/\n"
	"  gpuprof report --callers cuInit\n"
	"  perf script | gpuprof report --json -\n";

struct request {
	struct gp_selection selection;
	struct gp_call_tree tree;
	const char *input;
	size_t top;
	bool wants_json;
	bool wants_tree;
};

static int take_option(struct request *request, int option)
{
	uint32_t top;

	switch (option) {
	case 'j':
		request->wants_json = true;
		return 0;
	case 'a':
		request->top = GP_ALL_ROWS;
		return 0;
	case 'n':
		if (!gp_config_parse_number(optarg, UINT32_MAX, &top) || !top)
			return gp_fail("--top: '%s' is no number of rows; give 1 or more, or use --all",
				       optarg);
		request->top = top;
		return 0;
	case 'r':
	case 'e':
	case 't':
		if (request->wants_tree)
			return gp_fail("give only one of --callers, --callees and --tree");
		request->wants_tree = true;
		request->tree = (struct gp_call_tree){ .pattern = optarg, .of_callers = option == 'r' };
		return 0;
	default:
		return gp_selection_option(&request->selection, option, optarg);
	}
}

static int parse(struct request *request, int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "all", no_argument, NULL, 'a' },
		{ "top", required_argument, NULL, 'n' },
		{ "callers", required_argument, NULL, 'r' },
		{ "callees", required_argument, NULL, 'e' },
		{ "tree", no_argument, NULL, 't' },
		GP_SELECTION_OPTIONS,
		{ 0 },
	};

	for (int option; (option = gp_next_option(&gp_command_report, argc, argv, "", options)) != -1;)
		if (take_option(request, option))
			return -EINVAL;
	if (argc - optind > 1)
		return gp_fail(
			"report takes one input, and got %d; name the files' directory, or use 'gpuprof compare'",
			argc - optind);
	request->input = optind < argc ? argv[optind] : ".";
	return 0;
}

static int print_json(const struct request *request, const struct gp_summary *summary)
{
	json_t *report = gp_report_json(summary);

	if (request->wants_tree)
		gp_json_put(&report, request->tree.of_callers ? "callers" : "callees",
			    gp_call_tree_json(&request->tree));
	return gp_json_write(report, stdout);
}

static int print(struct request *request, const struct gp_summary *summary)
{
	request->tree.summary = summary;
	if (request->wants_tree && gp_call_tree_build(&request->tree))
		return -EINVAL;
	if (request->wants_json)
		return print_json(request, summary);
	if (request->wants_tree)
		return gp_call_tree_print(&request->tree,
					  request->top == GP_ALL_ROWS ? 0 : LEAST_BRANCH_PERCENT, stdout);
	return gp_report_text(summary, request->top, stdout);
}

static int run(int argc, char **argv)
{
	struct request request = { .selection.bin_count = SERIES_BINS };
	struct gp_profile profile = { 0 };
	struct gp_summary summary = { 0 };
	int err = parse(&request, argc, argv);

	if (!err)
		err = gp_input_read(&profile, request.input, &request.selection);
	if (!err)
		err = gp_summary_build(&summary, &profile, &request.selection);
	if (!err)
		err = print(&request, &summary);
	gp_call_tree_free(&request.tree);
	gp_summary_free(&summary);
	gp_profile_free(&profile);
	return err ? GP_EXIT_BAD_INPUT : GP_EXIT_DONE;
}

const struct gp_command gp_command_report = { "report", "explain a recording, or another profiler's text",
					      help, run };
