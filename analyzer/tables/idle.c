/* The time of steady in which the GPU had no work, and its causes. */
#include "model/idle.h"

#include "base/numbers.h"
#include "tables/report.h"

/* clang-format off */
#define IDLE_COLUMNS(X) \
	X("wall_ns", NS, true, idle->wall_ns, GP_LOWER_BOUND, "Wall") \
	X("percent", PERCENT, idle->steady_ns, gp_idle_percent(idle), GP_LOWER_BOUND, "Share") \
	X("certain_ns", NS, true, idle->wall_ns, 0) \
	X("certain_percent", PERCENT, idle->steady_ns, gp_idle_percent(idle), 0) \
	X("recurring_ns", NS, true, idle->wall_ns - idle->rare_ns, 0) \
	X("exact", FLAG, true, !idle->is_lower_bound, 0) \
	X("interpolated", FLAG, true, idle->interpolated, 0) \
	X("rank", ID, idle->key != GP_NONE, idle->key, 0) \
	X("causes", ROWS, true, NULL, 0, .inner = &gp_idle_causes)

#define CAUSE_COLUMNS(X) \
	X("pid", ID, true, profile->processes.items[thread->process].pid, 0, "PID") \
	X("tid", ID, true, thread->tid, 0, "TID") \
	X("function", TEXT, true, gp_caller_of(profile, cause->key.stack).own, GP_NAME, "Function") \
	X("reason", TEXT, true, gp_idle_reason_name(cause->key.reason), GP_NAME, "State") \
	X("wall_ns", NS, true, wall_ns, GP_TOTAL, "Wall") \
	X("percent", PERCENT, true, gp_percent((double)wall_ns, (double)idle->steady_ns), GP_TOTAL, "Share") \
	X("recurring", FLAG, true, !cause->key.is_rare, 0, "Recurring") \
	X("stack", STACK, true, cause->key.stack, 0, "Stack") \
	X("where", TEXT, true, cause->key.stack == GP_NONE ? "(not seen)" : gp_caller_text(caller).text, \
	  GP_TEXT_ONLY, "Where") \
	GP_LINES_COLUMN(X, cause->key.stack)
/* clang-format on */

static void add_cause(struct gp_rows *rows, const struct gp_idle_time *idle,
		      const struct gp_idle_cause *cause, uint64_t wall_ns, struct gp_caller caller)
{
	const struct gp_profile *profile = rows->profile;
	const struct gp_profile_thread *thread = &profile->threads.items[cause->key.thread];

	GP_ADD_ROW(CAUSE_COLUMNS, wall_ns >= idle->steady_ns / 100 ? GP_ORDINARY : GP_WITH_TOP);
}

static void fill_places(struct gp_rows *rows, const struct gp_idle_time *idle)
{
	gp_idle_places places = { 0 };

	if (gp_idle_places_find(&places, rows->profile, idle, true))
		gp_rows_fail(rows);
	gp_each(place, &places)
		add_cause(rows, idle, place->largest, place->wall_ns, place->caller);
	gp_table_free(&places);
}

static void fill_causes(struct gp_rows *rows)
{
	const struct gp_idle_time *idle = gp_idle_leading(rows->profile);

	if (idle && rows->is_for_text)
		fill_places(rows, idle);
	gp_each(cause, &rows->profile->idle_causes)
		if (idle && !rows->is_for_text && gp_idle_has_cause(rows->profile, idle, cause))
			add_cause(rows, idle, cause, cause->wall_ns, (struct gp_caller){ 0 });
}

const struct gp_schema gp_idle_causes = {
	GP_COLUMNS(CAUSE_COLUMNS),
	.fill = fill_causes,
	.usual = "wall_ns",
	.needs = GP_OF_CALLS,
	.text = { NULL, GP_NAMES("wall_ns", "percent", "reason", "where"), 5 },
	.gaps = GP_NAMES("paused", "totals", "totals-estimated"),
	.tab = "GPU idle",
	.csv_first = GP_NAMES("pid", "tid", "function", "reason", "wall_ns", "stack"),
	.compared = { "idle", GP_NAMES("wall_ns") },
};

static void fill_idle(struct gp_rows *rows)
{
	const struct gp_idle_time *idle = gp_idle_leading(rows->profile);

	GP_ADD_ROW(IDLE_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_gpu_idle = { GP_COLUMNS(IDLE_COLUMNS), .fill = fill_idle, .needs = GP_OF_CALLS };
