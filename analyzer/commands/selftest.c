#include <getopt.h>
#include <string.h>

#include "base/message.h"
#include "base/units.h"
#include "commands/commands.h"
#include "gp_clock.h"
#include "gp_program.h"
#include "render/output.h"
#include "selftest/parts.h"

/* Leaves enough of the three minutes for a job that is killed, its report and the archive. */
#define DEFAULT_LIMIT_NS (140 * GP_SECOND)

static const char help[] =
	"Usage: gpuprof selftest [OPTION...] [PART...]\n\n"
	"Shows, in under three minutes, whether gpuprof tells the truth on this machine's GPU. It runs\n"
	"real kernels with and without the library, and holds the report against the program's own counts\n"
	"and clock. It needs only NVIDIA's driver. Exits with 0 if no check failed, with 1 if one did, and\n"
	"with 2 if nothing could be checked, as without a GPU.\n\n"
	"The parts are the sampler levels (system, kernel, user, timer), the sources of --gpu (status,\n"
	"trace), and a small job for each of python, pytorch, nvcc, nvcc-shared, cupy and jax. By default all\n"
	"run that are present and allowed.\n\n"
	"Options:\n"
	"  -o, --output FILE  keep the log and the recordings, as a .tar.gz of less than 16 MB\n"
	"  --managed          also use 4 MiB of managed memory\n"
	"  --time-limit TIME  stop the jobs after this long; default 140s\n\n"
	"Examples:\n"
	"  gpuprof selftest -o selftest.tar.gz\n"
	"  CUDA_VISIBLE_DEVICES=1 gpuprof selftest --managed timer pytorch\n";

struct options {
	const char *output;
	unsigned parts;
	uint64_t limit_ns;
	bool uses_managed;
};

static int parse_limit(const char *text, uint64_t *limit_ns)
{
	struct gp_quantity limit;

	if (!gp_quantity_parse(text, &limit) || limit.dimension != GP_DURATION || limit.value < GP_SECOND ||
	    limit.value > 86400.0 * GP_SECOND)
		return gp_fail("--time-limit takes a time from 1s to a day, such as 300s, not '%s'", text);
	*limit_ns = (uint64_t)limit.value;
	return 0;
}

static int parse_options(struct options *options, int argc, char **argv)
{
	static const struct option known[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "managed", no_argument, NULL, 'm' },
		{ "time-limit", required_argument, NULL, 't' },
		{ 0 },
	};
	char path[PATH_MAX];

	for (int option; (option = gp_next_option(&gp_command_selftest, argc, argv, "o:", known)) != -1;) {
		if (option == '?')
			return gp_fail("'gpuprof selftest --help' lists the options");
		if (option == 't' && parse_limit(optarg, &options->limit_ns))
			return -EINVAL;
		if (option == 'o')
			options->output = optarg;
		options->uses_managed |= option == 'm';
	}
	for (char **name = argv + optind; *name; name++) {
		if (!gp_selftest_part_bit(*name))
			return gp_fail("'%s' is not a part; 'gpuprof selftest --help' lists them", *name);
		options->parts |= gp_selftest_part_bit(*name);
	}
	if (!options->output)
		return 0;
	if (!*options->output || !strcmp(options->output, "-") || !strcmp(options->output, "/dev/stdout"))
		return gp_fail("-o takes the name of a file, such as selftest.tar.gz");
	if (gp_program_find("tar", path) || gp_program_find("gzip", path))
		return gp_fail("-o needs tar and gzip in PATH; install them, or leave it out");
	return 0;
}

static int run(int argc, char **argv)
{
	struct options options = { .limit_ns = DEFAULT_LIMIT_NS };
	struct gp_output archive = { 0 };
	int err = parse_options(&options, argc, argv);

	if (err || (options.output && gp_output_open(&archive, options.output)))
		return GP_EXIT_BAD_INPUT;

	struct gp_selftest test = { .uses_managed = options.uses_managed,
				    .deadline_ns = gp_now_ns() + options.limit_ns };

	err = gp_selftest_open(&test);
	if (!err)
		gp_selftest_run_parts(&test, options.parts ? options.parts : ~0U);
	if (!err && archive.file && !test.runs.interrupt)
		err = gp_selftest_pack(&test, fileno(archive.file));
	err = gp_output_close(&archive, test.runs.interrupt ? -EINTR : err);
	gp_selftest_close(&test);
	if (test.runs.interrupt)
		return gp_repeats_end(&test.runs, GP_EXIT_BAD_INPUT);
	if (!err && options.output)
		gp_say("wrote %s", options.output);
	if (!err && test.counts[GP_FAIL])
		return GP_EXIT_CHECK_FAILED;
	return err || !test.counts[GP_PASS] ? GP_EXIT_BAD_INPUT : GP_EXIT_DONE;
}

const struct gp_command gp_command_selftest = { "selftest", "check that gpuprof tells the truth on this GPU",
						help, run };
