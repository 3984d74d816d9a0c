#include "render/text/top.h"
#include "base/message.h"
#include "base/numbers.h"
#include "base/screen.h"
#include "base/terminal.h"
#include "commands/commands.h"
#include "gp_clock.h"
#include "gp_config.h"

#define SHORTEST_NS (100 * GP_MS)
#define RETRY_NS (250 * GP_MS)
#define USUAL_WAIT_NS (5 * GP_SECOND)
#define BLOCK_ROWS 5U
#define TABLE_COUNT 4U
/* To show this many rows of each table, a window does without blank lines. */
#define FEW_ROWS 4U

static const char help[] =
	"Usage: gpuprof top [OPTION...] [DIR]\n"
	"\n"
	"Shows a job while it is being recorded: its phase, step time and GPU idle time, and the leading calls,\n"
	"kernels, functions and waits of the last seconds, with ranks side by side. DIR is a recording's\n"
	"directory, or that of a job's ranks (default: the current one).\n"
	"In a terminal, q quits, and the left and right arrows show further ranks. Anywhere else it prints one\n"
	"block for each interval, until the job ends.\n"
	"\n"
	"Options:\n"
	"  --interval TIME  between two refreshes (default: 1s)\n"
	"  --window TIME    the last so much is shown (default: 5s)\n"
	"  --count N        print N blocks and stop, in a terminal too\n"
	"  --top N          show N rows of each table (default: what fits, or 5 in a block)\n"
	"  --rank LIST      ranks, such as 0,8-15\n"
	"  --wait TIME      for a recording to begin (default: 5s; no limit on a full screen)\n"
	"\n"
	"Examples:\n"
	"  gpuprof top run\n"
	"  gpuprof top --count 1 --rank 0-3 run\n"
	"  gpuprof top --interval 1min --window 1min run >> top.log\n";

struct request {
	struct gp_live_job job;
	struct gp_top_view view;
	uint64_t interval_ns;
	uint64_t wait_ns;
	uint32_t count;
	uint32_t top;
	uint64_t read_ns;	    /* when there was last something to show, or else the start */
	struct gp_sentence trouble; /* of the latest look; "" if there was none */
};

static int take_time(uint64_t *time_ns, const char *option, uint64_t least_ns)
{
	if (!gp_config_parse_time(optarg, time_ns) || *time_ns < least_ns || *time_ns > INT64_MAX / 2)
		return gp_fail(
			"--%s: '%s' is no time%s; give a number and its unit, such as 500ms, 2s or 1min",
			option, optarg, least_ns ? " of 100ms or more" : "");
	return 0;
}

static int take_count(uint32_t *count, const char *option)
{
	return gp_config_parse_number(optarg, UINT32_MAX, count) && *count
		       ? 0
		       : gp_fail("--%s: '%s' is no count; give 1 or more", option, optarg);
}

static int parse(struct request *request, int argc, char **argv)
{
	static const struct option options[] = {
		{ "interval", required_argument, NULL, 'i' },
		{ "window", required_argument, NULL, 'w' },
		{ "count", required_argument, NULL, 'c' },
		{ "top", required_argument, NULL, 'n' },
		{ "rank", required_argument, NULL, GP_OPTION_RANK },
		{ "wait", required_argument, NULL, 'p' },
		{ 0 },
	};
	struct gp_selection selection = { 0 };

	for (int option; (option = gp_next_option(&gp_command_top, argc, argv, "", options)) != -1;)
		if (option == 'i'   ? take_time(&request->interval_ns, "interval", SHORTEST_NS)
		    : option == 'w' ? take_time(&request->job.window_ns, "window", SHORTEST_NS)
		    : option == 'p' ? take_time(&request->wait_ns, "wait", 0)
		    : option == 'c' ? take_count(&request->count, "count")
		    : option == 'n' ? take_count(&request->top, "top")
				    : gp_selection_option(&selection, option, optarg))
			return -EINVAL;
	if (argc - optind > 1)
		return gp_fail("name one directory, as in 'gpuprof top run'");
	request->job.path = argv[optind] ?: ".";
	request->job.chosen_ranks = selection.ranks;
	return 0;
}

/* A run that begins, or replaces another, passes through states that are errors if they last. Returns false
 * once one has. */
static bool look(struct request *request)
{
	gp_message_hold();

	int err = gp_live_job_advance(&request->job);
	const char *message = gp_message_release();

	request->trouble = gp_sentence("%.700s", err ? message : "");
	if (request->job.ranks.count)
		request->read_ns = gp_now_ns();
	return request->job.ranks.count || gp_now_ns() - request->read_ns < request->wait_ns;
}

/* After a late one, as after a suspension, there is no rush to catch up. */
static uint64_t next_refresh_ns(const struct request *request, uint64_t last_ns)
{
	return gp_max(gp_now_ns(), last_ns + (request->job.ranks.count ? request->interval_ns : RETRY_NS));
}

static int print_blocks(struct request *request)
{
	uint64_t due_ns = gp_now_ns();

	request->view.top = request->top ?: BLOCK_ROWS;
	for (uint32_t count = 0; look(request);) {
		if (request->job.ranks.count) {
			if (*request->trouble.text)
				gp_warn("%s", request->trouble.text);
			fputs(count++ ? "\n\n" : "", stdout);

			bool is_over = gp_live_job_is_over(&request->job);
			int err = gp_top_text(&request->view, stdout);

			if (err || fflush(stdout) || count == request->count || is_over)
				return err;
		}
		due_ns = next_refresh_ns(request, due_ns);
		clock_nanosleep(
			CLOCK_MONOTONIC, TIMER_ABSTIME,
			&(struct timespec){ (time_t)(due_ns / GP_SECOND), (long)(due_ns % GP_SECOND) }, NULL);
	}
	return gp_fail("%s", request->trouble.text);
}

/* The caller frees *text, whatever the result. */
static int compose(struct request *request, char **text)
{
	size_t size_bytes;
	FILE *out = open_memstream(text, &size_bytes);
	int err = 0;

	if (!out)
		return gp_fail_memory();
	if (request->job.ranks.count)
		err = gp_top_text(&request->view, out);
	else
		fputs("Waiting for a recording; q quits\n", out);
	if (*request->trouble.text)
		fprintf(out, "  %s\n", request->trouble.text);
	else if (gp_live_job_is_over(&request->job))
		fputs("\nThe recording has ended; q quits, and 'gpuprof report' shows all of it.\n", out);
	return fclose(out) ? gp_fail_memory() : err;
}

static int draw(struct request *request)
{
	struct gp_screen_size size = gp_screen_size();
	size_t *top = &request->view.top;

	request->view.columns = size.columns;
	*top = request->top ?: gp_max(1, size.rows / 3);
	for (;;) {
		char *text = NULL;
		int err = compose(request, &text);
		size_t rows = err ? 0 : gp_count_lines(text, *top > FEW_ROWS);
		bool is_final = rows <= size.rows || request->top || *top == 1;

		if (is_final && !err)
			gp_screen_show(text, size);
		free(text);
		if (is_final)
			return err;
		*top = gp_max(*top > FEW_ROWS ? FEW_ROWS : 1,
			      *top - gp_min(*top, (rows - size.rows + TABLE_COUNT - 1) / TABLE_COUNT));
	}
}

static int fill_screen(struct request *request)
{
	enum gp_screen_event event = GP_SCREEN_TIME;
	uint64_t due_ns = gp_now_ns();
	int err = 0;

	gp_screen_open();
	gp_screen_show("Reading the recording\n", gp_screen_size());
	for (; !err && event != GP_SCREEN_QUIT; event = err ? event : gp_screen_wait(due_ns)) {
		if (event == GP_SCREEN_TIME && !look(request)) {
			err = -ENOENT;
			break;
		}
		due_ns = event == GP_SCREEN_TIME ? next_refresh_ns(request, due_ns) : due_ns;
		request->view.first_rank += event == GP_SCREEN_RIGHT;
		request->view.first_rank -= event == GP_SCREEN_LEFT && request->view.first_rank;
		gp_message_hold();
		err = draw(request);

		const char *message = gp_message_release();

		if (err)
			request->trouble = gp_sentence("%.700s", message);
	}
	gp_screen_close();
	return err ? gp_fail("%s", request->trouble.text) : 0;
}

static int run(int argc, char **argv)
{
	struct request request = { .job.window_ns = 5 * GP_SECOND,
				   .view.job = &request.job,
				   .interval_ns = GP_SECOND,
				   .wait_ns = UINT64_MAX,
				   .read_ns = gp_now_ns() };
	int err = parse(&request, argc, argv);
	bool fills_screen = gp_is_terminal(stdout) && !request.count;

	if (!fills_screen && request.wait_ns == UINT64_MAX)
		request.wait_ns = USUAL_WAIT_NS;
	err = err ?: fills_screen ? fill_screen(&request) : print_blocks(&request);
	gp_live_job_free(&request.job);
	return err ? GP_EXIT_BAD_INPUT : GP_EXIT_DONE;
}

const struct gp_command gp_command_top = { "top", "watch a job while it is being recorded", help, run };
