/* What the report says about the run itself: what was measured, lost, found and noted, and at what cost. */
#include "model/caveats.h"
#include "tables/report.h"

/* clang-format off */
#define LOOKED_FOR_COLUMNS(X) \
	X("samples", FLAG, true, GP_HAS(GP_HAS_SAMPLES), 0) \
	X("calls", FLAG, true, GP_HAS(GP_HAS_CALLS), 0) \
	X("python", FLAG, true, GP_HAS(GP_HAS_PYTHON), 0) \
	X("gpu_status", FLAG, true, GP_HAS(GP_HAS_GPU_STATUS), 0) \
	X("gpu_trace", FLAG, true, GP_HAS(GP_HAS_GPU_TIMES), 0) \
	X("migrations", FLAG, true, GP_HAS(GP_HAS_GPU_PAGING), 0) \
	X("waits", FLAG, true, GP_HAS(GP_HAS_WAITS), 0)

#define EVENT_COLUMNS(X) \
	X("name", TEXT, true, rows->summary->event->key.name, 0) \
	X("unit", TEXT, true, gp_unless_empty(gp_event_unit(rows->summary->event)), 0) \
	X("weight", NUMBER, GP_HAS(GP_HAS_WEIGHTS), rows->summary->whole_weight, 0)

#define LOST_COLUMNS(X) \
	X("samples", COUNT, GP_HAS(GP_HAS_COLLECTOR), rows->summary->lost_samples, 0) \
	X("calls", COUNT, GP_HAS(GP_HAS_CALLS), rows->summary->lost_calls, 0) \
	X("details", COUNT, GP_HAS(GP_HAS_CALLS), rows->summary->lost_details, 0)

#define FINDING_COLUMNS(X) \
	X("id", TEXT, true, kind->id, GP_NAME) \
	X("message", TEXT, true, message.text, 0)

#define NOTE_COLUMNS(X) \
	X("id", TEXT, true, note->key.code, GP_NAME) \
	X("message", TEXT, true, note->key.message, 0)

#define STRETCH_COLUMNS(X) \
	X("path", TEXT, true, rows->profile->runs.items[stretch->run].path, GP_NAME) \
	X("from_ns", NS, true, stretch->start_ns, 0) \
	X("to_ns", NS, true, stretch->end_ns, GP_HIGHEST) \
	X("wall_ns", NS, true, stretch->end_ns - stretch->start_ns, GP_SUM)

#define OVERHEAD_COLUMNS(X) \
	X("start_wait_ns", NS, true, cost->start_wait_ns, 0) \
	X("end_wait_ns", NS, true, cost->end_wait_ns, 0) \
	X("hooks_ns", NS, cost->hooks_ns || had_no_call, cost->hooks_ns, 0) \
	X("collector_cpu_ns", NS, cost->collector_cpu_ns, cost->collector_cpu_ns, 0) \
	X("collector_peak_bytes", BYTES, cost->collector_peak_bytes, cost->collector_peak_bytes, 0) \
	X("file_bytes", BYTES, true, cost->file_bytes, 0)

#define RUN_COLUMNS(X) \
	X("path", TEXT, true, gp_unless_empty(run->path), GP_NAME) \
	X("host", TEXT, true, gp_unless_empty(run->host), GP_NAME) \
	X("kernel", TEXT, true, gp_unless_empty(run->kernel_version), 0) \
	X("driver", TEXT, true, gp_unless_empty(run->driver_version), 0) \
	X("sampler", TEXT, run->rec.level, gp_level_name(run->rec.level), 0) \
	X("sampler_reason", TEXT, true, gp_unless_empty(run->level_reason), 0) \
	X("frequency_hz", COUNT, GP_HAS(GP_HAS_COLLECTOR), run->rec.frequency_hz, 0) \
	X("origin_ns", CLOCK, GP_HAS(GP_HAS_TIMES), run->origin_ns, 0) \
	X("complete", FLAG, true, run->complete, 0) \
	X("live", FLAG, true, run->live, 0)
/* clang-format on */

static void fill_looked_for(struct gp_rows *rows)
{
	GP_ADD_ROW(LOOKED_FOR_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_looked_for = { GP_COLUMNS(LOOKED_FOR_COLUMNS), .fill = fill_looked_for };

static void fill_event(struct gp_rows *rows)
{
	GP_ADD_ROW(EVENT_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_sampled_event = { GP_COLUMNS(EVENT_COLUMNS), .fill = fill_event };

static void fill_lost(struct gp_rows *rows)
{
	GP_ADD_ROW(LOST_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_lost = { GP_COLUMNS(LOST_COLUMNS), .fill = fill_lost };

static void add_sentences(struct gp_rows *rows, const struct gp_finding_kind *kinds)
{
	for (const struct gp_finding_kind *kind = kinds; kind->id; kind++) {
		struct gp_sentence message = kind->find(rows->summary);

		if (*message.text)
			GP_ADD_ROW(FINDING_COLUMNS, GP_ORDINARY);
	}
}

static void fill_warnings(struct gp_rows *rows)
{
	add_sentences(rows, gp_warning_kinds);
}

const struct gp_schema gp_warnings = { GP_COLUMNS(FINDING_COLUMNS), .fill = fill_warnings, .usual = "count" };

static void fill_limits(struct gp_rows *rows)
{
	add_sentences(rows, gp_limit_kinds);
}

const struct gp_schema gp_limits = { GP_COLUMNS(FINDING_COLUMNS), .fill = fill_limits };

static void fill_findings(struct gp_rows *rows)
{
	add_sentences(rows, gp_finding_kinds);
}

const struct gp_schema gp_findings = {
	GP_COLUMNS(FINDING_COLUMNS), .fill = fill_findings,	     .usual = "count",
	.needs = GP_OF_CALLS,	     .vocabulary = GP_FINDING_NAMES, .csv_first = GP_NAMES("id", "message"),
};

static void fill_notes(struct gp_rows *rows)
{
	gp_each(note, &rows->profile->notes)
		GP_ADD_ROW(NOTE_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_notes = { GP_COLUMNS(NOTE_COLUMNS), .fill = fill_notes, .usual = "count" };

static void fill_stretches(struct gp_rows *rows)
{
	const gp_stretch_list *list =
		rows->schema == &gp_sampled ? &rows->profile->sampled : &rows->profile->summed;

	gp_each(stretch, list)
		GP_ADD_ROW(STRETCH_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_sampled = { GP_COLUMNS(STRETCH_COLUMNS), .fill = fill_stretches,
				      .usual = "wall_ns" };
const struct gp_schema gp_summed = { GP_COLUMNS(STRETCH_COLUMNS), .fill = fill_stretches,
				     .usual = "wall_ns" };

static void fill_overhead(struct gp_rows *rows)
{
	const struct gp_cost *cost = &rows->summary->cost;
	bool had_no_call = GP_HAS(GP_HAS_CALLS) && !rows->summary->call_count;

	GP_ADD_ROW(OVERHEAD_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_overhead = { GP_COLUMNS(OVERHEAD_COLUMNS), .fill = fill_overhead };

static void fill_runs(struct gp_rows *rows)
{
	gp_each(run, &rows->profile->runs)
		GP_ADD_ROW(RUN_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_runs = { GP_COLUMNS(RUN_COLUMNS), .fill = fill_runs, .usual = "count" };
