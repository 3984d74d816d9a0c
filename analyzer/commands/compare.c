#include <glob.h>
#include <unistd.h>

#include "base/message.h"
#include "base/terminal.h"
#include "commands/commands.h"
#include "render/output.h"
#include "study/journal.h"
#include "study/matrix.h"
#include "study/options.h"

static const char help[] =
	"Usage: gpuprof compare [OPTION...] [NAME=]INPUT...\n"
	"       gpuprof compare [OPTION...] -p NAME=VALUE,... PATTERN...\n"
	"       gpuprof compare [OPTION...] SWEEP_DIRECTORY\n\n"
	"Puts inputs side by side by phase, activity, call, ioctl and function. An INPUT is a recording,\n"
	"perf's text, folded stacks, or - for standard input. Inputs with one NAME are repeats, whose\n"
	"spread says which differences are real. With -p, {NAME} in a PATTERN stands for each value, a\n"
	"wildcard finds the repeats, and the report is that of 'gpuprof sweep'.\n\n"
	"Options:\n"
	"  -f, --format FORMAT    text, markdown, csv, json or html; default: by -o's ending, or text\n"
	"  --json                 the same as --format json\n"
	"  -o, --output FILE      write here, and not to standard output\n"
	"  -p, --parameter SPEC   a parameter and its values, as in n=100,1000\n" GP_STUDY_HELP
	"\n" GP_SELECTION_HELP "\nExamples:\n"
	"  gpuprof compare before after\n"
	"  gpuprof compare old=run1 old=run2 old=run3 new=run4 new=run5 new=run6 -o diff.html\n"
	"  gpuprof compare --column 'faults=total:service_fault_batch' device.txt uvm.txt\n"
	"  gpuprof compare -p mode=device,uvm -p n=100,1000 'perf_{mode}_{n}.txt' -o report.md\n";

enum {
	OPTION_JSON = 256
};

struct request {
	const char *format;
	const char *output;
};

static int parse_options(struct gp_study *study, struct request *request, int argc, char **argv)
{
	static const struct option options[] = { { "format", required_argument, NULL, 'f' },
						 { "json", no_argument, NULL, OPTION_JSON },
						 { "output", required_argument, NULL, 'o' },
						 GP_STUDY_OPTIONS,
						 { 0 } };
	int err = 0;

	for (int option;
	     !err && (option = gp_next_option(&gp_command_compare, argc, argv, "f:o:p:", options)) != -1;) {
		if (option == 'f' || option == OPTION_JSON)
			request->format = option == 'f' ? optarg : "json";
		else if (option == 'o')
			request->output = optarg;
		else
			err = gp_study_option(study, option, optarg);
	}
	return err;
}

static int choose_format(const struct request *request, enum gp_study_format *format)
{
	static const struct {
		const char *name;
		enum gp_study_format format;
	} formats[] = { { "text", GP_STUDY_TEXT },   { "markdown", GP_STUDY_MARKDOWN },
			{ "md", GP_STUDY_MARKDOWN }, { "csv", GP_STUDY_CSV },
			{ "json", GP_STUDY_JSON },   { "html", GP_STUDY_HTML } };
	const char *dot = request->output ? strrchr(request->output, '.') : NULL;
	const char *name = request->format ? request->format : dot ? dot + 1 : "text";

	for (size_t i = 0; i < GP_COUNT(formats); i++)
		if (!strcasecmp(name, formats[i].name)) {
			*format = formats[i].format;
			return 0;
		}
	return request->format ? gp_fail("--format %s: choose from text, markdown, csv, json and html", name)
			       : 0;
}

/* A path may hold = too, as a sweep's runs do. */
static const char *find_name_end(const char *argument)
{
	const char *equals = access(argument, F_OK) ? strchr(argument, '=') : NULL;

	return equals && equals > argument && !memchr(argument, '/', equals - argument) ? equals : NULL;
}

/* How much of the paths is a directory that they all share. */
static size_t shared_bytes(char *const *arguments)
{
	size_t length = strlen(*arguments);

	for (char *const *other = arguments; *other; other++) {
		size_t same = 0;

		while (same < length && (*other)[same] == (*arguments)[same] && (*other)[same + 1])
			same++;
		length = same;
	}
	while (length && (*arguments)[length - 1] != '/')
		length--;
	return length;
}

static int add_input(struct gp_study *study, const char *argument, size_t hidden_bytes)
{
	const char *name_end = find_name_end(argument);
	const char *name = name_end ? gp_study_text(study, "%.*s", (int)(name_end - argument), argument)
				    : gp_study_text(study, "%s", argument + hidden_bytes);
	uint32_t index = name_end ? 0 : (uint32_t)study->cases.count;

	while (index < study->cases.count && study->cases.items[index].name != name)
		index++;
	if (index == study->cases.count)
		gp_study_append(study, &study->cases, { .name = name });
	return study->out_of_memory ? gp_fail_memory()
				    : gp_study_add_run(study, index, name_end ? name_end + 1 : argument);
}

static int check_inputs(char *const *arguments)
{
	size_t stdin_count = 0;

	for (; *arguments; arguments++) {
		const char *name_end = find_name_end(*arguments);
		const char *path = name_end ? name_end + 1 : *arguments;

		if (!strcmp(path, "-") && stdin_count++)
			return gp_fail(
				"standard input can be read only once; save one of the inputs in a file");
		if (gp_journal_exists(path))
			return gp_fail(
				"%s is a whole sweep; give it alone and without -p, or choose runs below %s/runs",
				path, path);
	}
	return 0;
}

static int add_inputs(struct gp_study *study, char *const *arguments, size_t count)
{
	int err = study->scale_name ? gp_fail("--scale needs a parameter; give one with -p") : 0;

	for (size_t i = 0; !err && i < count; i++) {
		gp_progress_show("reading", (double)i / (double)count);
		err = add_input(study, arguments[i], shared_bytes(arguments));
	}
	return err;
}

static int add_matches(struct gp_study *study, uint32_t study_case, const char *pattern)
{
	char *path = gp_matrix_expand(study, study_case, pattern);
	glob_t matches = { 0 };
	int err = 0;

	if (!path)
		return gp_fail_memory();
	if (!access(path, F_OK))
		err = gp_study_add_run(study, study_case, path);
	else if (glob(path, 0, NULL, &matches))
		err = gp_fail("%s: no such input for %s; check the pattern, or leave out that value", path,
			      study->cases.items[study_case].name);
	for (size_t i = 0; !err && i < matches.gl_pathc; i++)
		err = gp_study_add_run(study, study_case, matches.gl_pathv[i]);
	globfree(&matches);
	free(path);
	return err;
}

static int add_patterns(struct gp_study *study, char *const *patterns)
{
	int err = 0;

	for (char *const *pattern = patterns; !err && *pattern; pattern++) {
		err = gp_matrix_check_patterns(study, (char *const[]){ *pattern, NULL }, *pattern);
		gp_study_add_fact(study, "pattern", *pattern);
	}
	if (!err)
		err = gp_matrix_add_cases(study);
	for (uint32_t i = 0; i < study->cases.count; i++)
		for (char *const *pattern = patterns; !err && *pattern; pattern++) {
			gp_progress_show("reading", (double)i / (double)study->cases.count);
			err = add_matches(study, i, *pattern);
		}
	return err;
}

static int read_inputs(struct gp_study *study, char *const *arguments, size_t count)
{
	if (!count)
		return gp_fail("nothing to compare; give the inputs, as in 'gpuprof compare before after'");

	bool is_sweep = count == 1 && !study->parameters.count && gp_journal_exists(*arguments);
	int err = is_sweep ? gp_journal_load(study, *arguments) : check_inputs(arguments);

	if (err)
		return err;
	if (is_sweep)
		return gp_journal_read_runs(study, *arguments);
	return study->parameters.count ? add_patterns(study, arguments) : add_inputs(study, arguments, count);
}

static int spare_inputs(const struct gp_study *study, const char *output)
{
	gp_each(study_case, &study->cases)
		gp_each(run, &study_case->runs)
			if (gp_is_same_file(output, run->input))
				return gp_fail("%s is an input, which would be lost; give -o another name",
					       output);
	return 0;
}

static int run(int argc, char **argv)
{
	struct gp_study study = { .top_count = GP_STUDY_DEFAULT_TOP, .scale = GP_NONE };
	struct request request = { 0 };
	enum gp_study_format format = GP_STUDY_TEXT;
	int err = parse_options(&study, &request, argc, argv);

	if (!err)
		err = choose_format(&request, &format);
	study.keeps_flames = format == GP_STUDY_HTML;
	if (!err)
		err = read_inputs(&study, argv + optind, argc - optind);
	gp_progress_clear();
	if (!err && request.output)
		err = spare_inputs(&study, request.output);
	if (!err)
		err = gp_study_finish(&study);
	if (!err)
		err = gp_study_write(&study, format, request.output);
	gp_study_free(&study);
	return err < 0 ? GP_EXIT_BAD_INPUT : GP_EXIT_DONE;
}

const struct gp_command gp_command_compare = { "compare", "put recordings or profiles side by side", help,
					       run };
