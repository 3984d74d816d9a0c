/* The steps of the process that leads, and the slow ones among them. */
#include <math.h>

#include "model/loop.h"
#include "tables/report.h"

/* clang-format off */
#define TIME_COLUMN(X, name, title) X(#name, NS, !isnan(figures->name), (uint64_t)figures->name, 0, title)
#define COUNT_COLUMN(X, name, title) X(#name, COUNT, !isnan(figures->name), (uint64_t)fmin(figures->name, 1e18), 0, title)

#define STEP_COLUMNS(X) \
	X("source", TEXT, true, loop->is_from_ranges ? "nvtx" : "calls", 0) \
	X("pid", ID, true, process->pid, 0) \
	X("rank", ID, process->rank != GP_NONE, process->rank, 0) \
	X("count", COUNT, true, figures->count, 0, "Count") \
	X("interpolated", FLAG, true, figures->interpolated, 0) \
	X("before_ns", NS, true, figures->before_ns, 0, "Before") \
	X("warmup_count", COUNT, true, figures->warmup_count, 0) \
	X("warmup_ns", NS, true, figures->warmup_ns, 0, "Warm-up") \
	X("wall_ns", NS, true, figures->rest_ns, 0) \
	X("outside_ns", NS, true, figures->outside_ns, 0) \
	X("mean_ns", NS, figures->rest_count, figures->rest_ns / figures->rest_count, 0) \
	TIME_COLUMN(X, median_ns, "Median") \
	TIME_COLUMN(X, p99_ns, "p99") \
	TIME_COLUMN(X, max_ns, "Longest") \
	X("drift_percent", PERCENT, isfinite(figures->drift_percent), figures->drift_percent, 0) \
	COUNT_COLUMN(X, launches, "Launches") \
	COUNT_COLUMN(X, copies, "Copies") \
	COUNT_COLUMN(X, waits, "Waits") \
	X("slow_count", COUNT, !isnan(figures->median_ns), figures->slow_count, 0) \
	X("slow", ROWS, true, NULL, 0, .inner = &gp_slow_steps)

#define SLOW_COLUMNS(X) \
	X("index", ID, true, (json_int_t)slow->row->index, GP_NAME, "Step") \
	X("start_ns", CLOCK, true, origin_ns + slow->row->start_ns, 0) \
	X("at_ns", NS, true, slow->row->start_ns, 0, "At") \
	X("wall_ns", NS, true, slow->row->wall_ns, GP_TOTAL, "Wall") \
	X("cause", TEXT, true, slow->cause, 0, "What it did that a usual step does not", .width = 100) \
	X("stack", STACK, true, slow->stack, 0) \
	GP_LINES_COLUMN(X, slow->stack)
/* clang-format on */

static void fill_steps(struct gp_rows *rows)
{
	const struct gp_loop *loop = gp_leading_loop(rows->profile);
	const struct gp_profile_process *process = &rows->profile->processes.items[loop->process];
	const struct gp_step_figures *figures = &loop->figures;

	GP_ADD_ROW(STEP_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_steps = {
	GP_COLUMNS(STEP_COLUMNS),
	.fill = fill_steps,
	.needs = GP_OF_CALLS,
	.gaps = GP_NAMES("steps-missed"),
	.compared = { "step", GP_NAMES("median_ns", "p99_ns", "count", "warmup_ns", "launches") },
};

static void fill_slow_steps(struct gp_rows *rows)
{
	const struct gp_loop *loop = gp_leading_loop(rows->profile);

	if (!loop)
		return;
	uint64_t origin_ns =
		rows->profile->runs.items[rows->profile->processes.items[loop->process].run].origin_ns;

	gp_each(slow, &loop->slow)
		GP_ADD_ROW(SLOW_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_slow_steps = {
	GP_COLUMNS(SLOW_COLUMNS), .fill = fill_slow_steps,
	.usual = "count",	  .text = { NULL, GP_NAMES("index", "wall_ns", "at_ns", "cause"), 3 },
	.tab = "slow steps",	  .csv_first = GP_NAMES("index", "start_ns", "wall_ns", "cause"),
};
