/* The report is a record whose cells are figures of the whole run, and all the tables. */
#ifndef GP_REPORT_H
#define GP_REPORT_H
#include "tables/rows.h"

extern const struct gp_schema gp_report_schema;

/* calls.c */
extern const struct gp_schema gp_calls, gp_sites, gp_ioctls, gp_in_progress;
/* counters.c */
extern const struct gp_schema gp_threads, gp_counters, gp_series;
/* gpus.c */
extern const struct gp_schema gp_gpus, gp_streams, gp_migrations;
/* idle.c */
extern const struct gp_schema gp_gpu_idle, gp_idle_causes;
/* lines.c */
extern const struct gp_schema gp_lines, gp_imports;
/* memory.c; a kind's parent is its struct gp_memory_summary */
extern const struct gp_schema gp_managed_memory, gp_plain_memory, gp_allocations;
/* processes.c */
extern const struct gp_schema gp_phases, gp_processes, gp_ranks, gp_rank_phases;
/* ranges.c */
extern const struct gp_schema gp_ranges, gp_rank_ranges;
/* samples.c */
extern const struct gp_schema gp_cpus, gp_functions, gp_activities, gp_firmware_polling, gp_driver_threads,
	gp_driver_functions;
/* steps.c */
extern const struct gp_schema gp_steps, gp_slow_steps;
/* waits.c */
extern const struct gp_schema gp_waits, gp_last_stacks;
/* work.c */
extern const struct gp_schema gp_kernels, gp_copies;
/* run.c */
extern const struct gp_schema gp_looked_for, gp_sampled_event, gp_lost, gp_warnings, gp_limits, gp_findings,
	gp_notes, gp_sampled, gp_summed, gp_overhead, gp_runs;

/* The whole document, as a new reference; NULL when memory has run out. */
json_t *gp_report_json(const struct gp_summary *summary);

/* Builds each of the report's cells when it is first asked for. Set summary in a zeroed one. */
struct gp_report {
	const struct gp_summary *summary;
	json_t *built;
	json_t *names;	    /* what check has gathered from those tables */
	bool out_of_memory; /* and so some cell was NULL */
};

/* The report keeps the reference. NULL for a key that it lacks. */
json_t *gp_report_get(struct gp_report *report, const char *key);
void gp_report_free(struct gp_report *report);

/* Visits the tables of rows, in the report or in one of its records. outer is that record, or NULL. */
typedef void gp_table_visitor(const struct gp_column *outer, const struct gp_column *table, void *context);
void gp_report_visit_tables(gp_table_visitor *visit, void *context);

/* calls, or ranks.phases. */
static inline struct gp_sentence gp_table_path(const struct gp_column *outer, const struct gp_column *table)
{
	return gp_sentence("%s%s%s", outer ? outer->name : "", outer ? "." : "", table->name);
}

/* The first of a table's gaps that a run has, or NULL. */
const struct gp_note *gp_schema_gap(const struct gp_schema *schema, const struct gp_profile *profile);

#endif
