#include <strings.h>
#include <unistd.h>

#include "base/message.h"
#include "base/units.h"
#include "commands/commands.h"
#include "model/waits.h"
#include "read/input.h"
#include "render/csv.h"
#include "render/formats/formats.h"
#include "render/formats/gmon.h"
#include "render/html/html.h"
#include "render/output.h"

#define FORMAT_NAMES "html, pprof, trace, folded, csv or gmon"

enum format_id {
	FORMAT_HTML,
	FORMAT_PPROF,
	FORMAT_TRACE,
	FORMAT_FOLDED,
	FORMAT_CSV,
	FORMAT_GMON,
	FORMAT_NONE
};

static const struct format {
	const char *name;
	const char *endings[3]; /* of a file name that implies it; the first is for examples */
	bool suits_terminal;
} formats[] = {
	[FORMAT_HTML] = { "html", { ".html", ".htm" }, false },
	[FORMAT_PPROF] = { "pprof", { ".pb.gz", ".pprof" }, false },
	[FORMAT_TRACE] = { "trace", { ".json" }, true },
	[FORMAT_FOLDED] = { "folded", { ".folded" }, true },
	[FORMAT_CSV] = { "csv", { ".csv" }, true },
	[FORMAT_GMON] = { "gmon", { ".gmon", "gmon.out" }, false },
};

struct request {
	enum format_id format;
	const char *input;
	const char *output;
	const char *table;
	size_t max_spans;
	bool driver_threads;
	bool wall;
	struct gp_selection selection;
};

static int parse_format(struct request *request, const char *name)
{
	for (request->format = 0; request->format < FORMAT_NONE; request->format++)
		if (!strcasecmp(name, formats[request->format].name))
			return 0;
	return gp_fail("--format: '%s' is not a format; choose " FORMAT_NAMES, name);
}

static enum format_id format_of_file(const char *path)
{
	for (enum format_id id = 0; path && id < FORMAT_NONE; id++)
		for (const char *const *ending = formats[id].endings; *ending; ending++)
			if (strlen(path) >= strlen(*ending) &&
			    !strcasecmp(path + strlen(path) - strlen(*ending), *ending))
				return id;
	return FORMAT_NONE;
}

static int parse_max_spans(struct request *request, const char *text)
{
	struct gp_quantity count;

	if (!gp_quantity_parse(text, &count) || count.dimension != GP_PLAIN || count.value < 1 ||
	    count.value > 1e9)
		return gp_fail("--max-spans: '%s' is not a number from 1 to 1000000000", text);
	request->max_spans = (size_t)count.value;
	return 0;
}

static int parse_options(struct request *request, int argc, char **argv)
{
	static const struct option options[] = {
		{ "format", required_argument, NULL, 'f' },
		{ "output", required_argument, NULL, 'o' },
		{ "table", required_argument, NULL, 't' },
		{ "max-spans", required_argument, NULL, 'm' },
		{ "driver-threads", no_argument, NULL, 'd' },
		{ "wall", no_argument, NULL, 'w' },
		GP_SELECTION_OPTIONS,
		{ 0 },
	};
	int option, err = 0;

	while (!err && (option = gp_next_option(&gp_command_export, argc, argv, "f:o:", options)) != -1) {
		if (option == 'f')
			err = parse_format(request, optarg);
		else if (option == 'o')
			request->output = optarg;
		else if (option == 't')
			request->table = optarg;
		else if (option == 'm')
			err = parse_max_spans(request, optarg);
		else if (option == 'd')
			request->driver_threads = true;
		else if (option == 'w')
			request->wall = true;
		else
			err = gp_selection_option(&request->selection, option, optarg);
	}
	if (!err && argc - optind > 1)
		return gp_fail(
			"export takes one input, and '%s' is a second; 'gpuprof compare' takes several",
			argv[optind + 1]);
	request->input = optind < argc ? argv[optind] : ".";
	return err;
}

static int complete_request(struct request *request)
{
	if (request->format == FORMAT_NONE)
		request->format = format_of_file(request->output);

	enum format_id format = request->format;

	if (format == FORMAT_NONE)
		return gp_fail("export needs --format: " FORMAT_NAMES);
	if (request->table && format != FORMAT_CSV)
		return gp_fail("--table goes with --format csv");
	if (request->max_spans && format != FORMAT_TRACE)
		return gp_fail("--max-spans goes with --format trace");
	if (request->driver_threads && format != FORMAT_PPROF && format != FORMAT_FOLDED)
		return gp_fail("--driver-threads goes with --format pprof or folded");
	if (request->wall && (request->driver_threads || (format != FORMAT_PPROF && format != FORMAT_FOLDED)))
		return gp_fail("--wall goes with --format pprof or folded, and without --driver-threads");
	if (request->output && gp_is_same_file(request->output, request->input))
		return gp_fail("%s is the input, which would be lost; give -o another name", request->output);

	request->selection.keep_instructions = format == FORMAT_GMON;
	if (format == FORMAT_HTML) {
		request->selection.span_limit = GP_HTML_SPAN_LIMIT;
		request->selection.bin_count = GP_HTML_BIN_COUNT;
	} else if (format == FORMAT_TRACE) {
		request->selection.span_limit = request->max_spans ? request->max_spans : GP_TRACE_SPAN_LIMIT;
		request->selection.bin_count = GP_TRACE_BIN_COUNT;
	} else if (request->table && !strcmp(request->table, "series")) {
		request->selection.bin_count = GP_TRACE_BIN_COUNT;
	}
	return 0;
}

static int write_stacks(const struct request *request, const struct gp_summary *summary, FILE *out)
{
	const struct gp_profile *profile = summary->profile;
	const gp_sample_table *samples =
		request->driver_threads ? &profile->driver_samples : &profile->samples;

	if (!samples->count)
		gp_warn("the export is empty: %s has no samples %s", request->input,
			request->driver_threads ? "of the driver's kernel threads" : "in this selection");
	return request->format == FORMAT_PPROF ? gp_export_pprof(summary, samples, out)
					       : gp_export_folded(profile, samples, out);
}

static int write_format(const struct request *request, const struct gp_summary *summary, FILE *out)
{
	switch (request->format) {
	case FORMAT_HTML:
		return gp_html_write_report(summary, &request->selection, out);
	case FORMAT_TRACE:
		return gp_export_trace(summary->profile, out);
	case FORMAT_CSV:
		return gp_export_csv(summary, request->table ? request->table : "functions", out);
	case FORMAT_GMON:
		return gp_export_gmon(summary->profile, out);
	default:
		return write_stacks(request, summary, out);
	}
}

static int write_output(const struct request *request, const struct gp_summary *summary)
{
	const struct format *format = &formats[request->format];
	struct gp_output output;
	int err = gp_output_open(&output, request->output);

	if (err)
		return err;
	if (!format->suits_terminal && isatty(fileno(output.file)))
		err = gp_fail("%s output is not for a terminal; add -o profile%s, or use a pipe",
			      format->name, format->endings[0]);
	else
		err = write_format(request, summary, output.file);
	return gp_output_close(&output, err);
}

static int add_wall_stacks(const struct request *request, struct gp_profile *profile)
{
	if (!gp_measured(profile, GP_HAS_WAITS))
		return request->wall
			       ? gp_fail("--wall: %s has no waits; they need a whole recording of format 1.1, "
					 "without --cpu",
					 request->input)
			       : 0;
	if (gp_wall_stacks_build(profile))
		return gp_fail_memory();
	if (request->wall)
		gp_wall_stacks_select(profile);
	return 0;
}

static int run_export(int argc, char **argv)
{
	struct request request = { .format = FORMAT_NONE };
	struct gp_profile profile = { 0 };
	struct gp_summary summary = { 0 };
	int err = parse_options(&request, argc, argv);

	if (!err)
		err = complete_request(&request);
	if (!err)
		err = gp_input_read(&profile, request.input, &request.selection);
	if (!err && (request.wall || request.format == FORMAT_HTML))
		err = add_wall_stacks(&request, &profile);
	if (!err)
		err = gp_summary_build(&summary, &profile, &request.selection);
	if (!err)
		err = write_output(&request, &summary);
	gp_summary_free(&summary);
	gp_profile_free(&profile);
	return err ? GP_EXIT_BAD_INPUT : GP_EXIT_DONE;
}

const struct gp_command gp_command_export = {
	.name = "export",
	.summary = "write a recording as an HTML page, or for pprof, Perfetto and other tools",
	.help = "Usage: gpuprof export --format FORMAT [-o FILE] [OPTION...] [INPUT]\n\n"
		"Writes INPUT for a browser or another tool. INPUT is a recording's directory (default .),\n"
		"a umon.out file, profile text, or - for standard input.\n\n"
		"Formats:\n"
		"  html    one page that needs no network: findings, timeline, flame graphs and tables\n"
		"  pprof   for go tool pprof, Pyroscope and Parca; phase, thread and rank are labels\n"
		"  trace   Chrome's JSON, for Perfetto: phases, calls, ioctls, NVTX ranges and counters\n"
		"  folded  one line for each stack, for flame graph tools\n"
		"  csv     one table of the report\n"
		"  gmon    for GNU gprof\n\n"
		"Options:\n"
		"  -f, --format FORMAT  the format; without it, the ending of FILE decides\n"
		"  -o, --output FILE    write here, and not to standard output\n"
		"  --table NAME         csv: functions (default), phases, processes, threads, calls, sites,\n"
		"                       ioctls, ranges, activities, or another list of report --json\n"
		"  --max-spans N        trace: keep the N longest calls, ioctls and ranges (default 500000)\n"
		"  --wall               pprof, folded: wall time with the waits, in place of CPU time\n"
		"  --driver-threads     pprof, folded: the driver's kernel threads, in place of the program\n\n" GP_SELECTION_HELP
		"\nExamples:\n"
		"  gpuprof export --format html -o report.html\n"
		"  gpuprof export --format pprof -o run.pb.gz run && go tool pprof -top run.pb.gz\n"
		"  gpuprof export --format folded --phase init | flamegraph.pl > init.svg\n"
		"  gpuprof export --format csv --table calls -o calls.csv\n",
	.run = run_export,
};
