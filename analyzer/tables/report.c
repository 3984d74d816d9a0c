#include "tables/report.h"

#include "model/loop.h"

#define SCHEMA 1

/* clang-format off */
#define REPORT_COLUMNS(X) \
	X("schema", ID, true, SCHEMA, 0) \
	X("form", TEXT, true, profile->form, 0) \
	X("sampler", TEXT, summary->level, gp_level_name(summary->level), 0) \
	X("unseen", TEXT, true, gp_level_blind_spot(summary->level), 0) \
	X("complete", FLAG, true, summary->complete, 0) \
	X("measured", RECORD, true, NULL, 0, .inner = &gp_looked_for) \
	X("event", RECORD, summary->event, NULL, 0, .inner = &gp_sampled_event) \
	X("samples", COUNT, GP_HAS(GP_HAS_SAMPLES | GP_HAS_COUNTS), summary->samples, 0) \
	X("complete_stacks", COUNT, GP_HAS(GP_HAS_UNWINDING), summary->samples - truncated_stacks, 0) \
	X("rate_hz", REAL, true, gp_summary_rate_hz(summary), 0) \
	X("lost", RECORD, true, NULL, 0, .inner = &gp_lost) \
	X("wall_ns", NS, GP_HAS(GP_HAS_TIMES) && profile->processes.count, summary->wall_ns, 0) \
	X("cpu_ns", NS, cpu.measured, cpu.total_ns, 0) \
	X("unsampled_ns", NS, cpu.has_unsampled, cpu.unsampled_ns, 0) \
	X("paused_cpu_ns", NS, cpu.measured, cpu.paused_ns, 0) \
	X("unlisted_percent", PERCENT, GP_HAS(GP_HAS_UNLISTED), summary->unlisted_percent, 0) \
	X("call_count", COUNT, GP_HAS(GP_HAS_CALLS), summary->call_count, GP_OF_CALLS) \
	X("errors", COUNT, GP_HAS(GP_HAS_CALLS), summary->call_errors, GP_OF_CALLS) \
	X("expected", COUNT, GP_HAS(GP_HAS_CALLS | GP_HAS_EXPECTED), summary->call_answers, GP_OF_CALLS) \
	X("warnings", ROWS, true, NULL, 0, .inner = &gp_warnings) \
	X("findings", ROWS, true, NULL, 0, .inner = &gp_findings) \
	X("phases", ROWS, true, NULL, 0, .inner = &gp_phases) \
	X("steps", RECORD, gp_leading_loop(profile), NULL, 0, .inner = &gp_steps) \
	X("processes", ROWS, true, NULL, 0, .inner = &gp_processes) \
	X("ranks", RECORD, summary->ranks.count, NULL, 0, .inner = &gp_ranks) \
	X("in_progress", ROWS, true, NULL, 0, .inner = &gp_in_progress) \
	X("last_stacks", ROWS, true, NULL, 0, .inner = &gp_last_stacks) \
	X("waits", ROWS, true, NULL, 0, .inner = &gp_waits) \
	X("gpu_idle", RECORD, GP_HAS(GP_HAS_IDLE), NULL, 0, .inner = &gp_gpu_idle) \
	X("cpus", ROWS, true, NULL, 0, .inner = &gp_cpus) \
	X("gpus", ROWS, true, NULL, 0, .inner = &gp_gpus) \
	X("streams", ROWS, true, NULL, 0, .inner = &gp_streams) \
	X("migrations", ROWS, true, NULL, 0, .inner = &gp_migrations) \
	X("calls", ROWS, true, NULL, 0, .inner = &gp_calls) \
	X("kernels", ROWS, GP_HAS(GP_HAS_CALLS | GP_HAS_WORK), NULL, 0, .inner = &gp_kernels) \
	X("copies", ROWS, GP_HAS(GP_HAS_CALLS | GP_HAS_WORK), NULL, 0, .inner = &gp_copies) \
	X("sites", ROWS, true, NULL, 0, .inner = &gp_sites) \
	X("ioctls", ROWS, true, NULL, 0, .inner = &gp_ioctls) \
	X("ranges", ROWS, true, NULL, 0, .inner = &gp_ranges) \
	X("imports", ROWS, true, NULL, 0, .inner = &gp_imports) \
	X("lines", ROWS, true, NULL, 0, .inner = &gp_lines) \
	X("functions", ROWS, true, NULL, 0, .inner = &gp_functions) \
	X("activities", ROWS, true, NULL, 0, .inner = &gp_activities) \
	X("firmware_polling", RECORD, summary->whole_weight > 0 && GP_HAS(GP_HAS_KERNEL), NULL, 0, \
	  .inner = &gp_firmware_polling) \
	X("driver_threads", RECORD, GP_HAS(GP_HAS_DRIVER_THREADS), NULL, 0, .inner = &gp_driver_threads) \
	X("managed", RECORD, true, &summary->memory[GP_MEMORY_MANAGED], 0, .inner = &gp_managed_memory) \
	X("device", RECORD, true, &summary->memory[GP_MEMORY_DEVICE], 0, .inner = &gp_plain_memory) \
	X("pinned", RECORD, true, &summary->memory[GP_MEMORY_PINNED], 0, .inner = &gp_plain_memory) \
	X("allocations", ROWS, true, NULL, 0, .inner = &gp_allocations) \
	X("threads", ROWS, true, NULL, 0, .inner = &gp_threads) \
	X("counters", ROWS, true, NULL, 0, .inner = &gp_counters) \
	X("series", ROWS, true, NULL, 0, .inner = &gp_series) \
	X("sampled", ROWS, true, NULL, 0, .inner = &gp_sampled) \
	X("summed", ROWS, true, NULL, 0, .inner = &gp_summed) \
	X("notes", ROWS, true, NULL, 0, .inner = &gp_notes) \
	X("overhead", RECORD, GP_HAS(GP_HAS_COLLECTOR), NULL, 0, .inner = &gp_overhead) \
	X("runs", ROWS, true, NULL, 0, .inner = &gp_runs)
/* clang-format on */

static void fill_report(struct gp_rows *rows)
{
	const struct gp_summary *summary = rows->summary;
	const struct gp_profile *profile = rows->profile;
	uint64_t truncated_stacks = summary->user_stacks - summary->whole_stacks;
	struct gp_cpu_time cpu = gp_summary_cpu_time(summary);

	GP_ADD_ROW(REPORT_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_report_schema = { GP_COLUMNS(REPORT_COLUMNS), .fill = fill_report };

json_t *gp_report_json(const struct gp_summary *summary)
{
	return gp_record_build(&(struct gp_rows){ .schema = &gp_report_schema, .summary = summary });
}

json_t *gp_report_get(struct gp_report *report, const char *key)
{
	struct gp_rows rows = { .schema = &gp_report_schema,
				.summary = report->summary,
				.only = gp_schema_column(&gp_report_schema, key) };

	if (rows.only && !json_object_get(report->built, key)) {
		report->built = report->built ? report->built : json_object();
		report->out_of_memory |= json_object_update_new(report->built, gp_record_build(&rows)) != 0;
	}
	return json_object_get(report->built, key);
}

void gp_report_free(struct gp_report *report)
{
	json_decref(report->built);
	json_decref(report->names);
}

void gp_report_visit_tables(gp_table_visitor *visit, void *context)
{
	gp_each_column(column, &gp_report_schema) {
		if (column->type == GP_TYPE_ROWS)
			visit(NULL, column, context);
		if (column->type != GP_TYPE_RECORD)
			continue;
		gp_each_column(inner, column->inner)
			if (inner->type == GP_TYPE_ROWS)
				visit(column, inner, context);
	}
}

const struct gp_note *gp_schema_gap(const struct gp_schema *schema, const struct gp_profile *profile)
{
	const struct gp_note *note = NULL;

	for (const char *const *code = schema->gaps; code && *code && !note; code++)
		note = gp_profile_find_note(profile, *code);
	return note;
}
