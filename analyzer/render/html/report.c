/* The page of one input. Each part has its share of the bytes. web/report.js reads the data. */
#include "tables/report.h"
#include "base/numbers.h"
#include "model/caveats.h"
#include "model/waits.h"
#include "render/html/data.h"
#include "render/html/html.h"
#include "render/html/page.h"

#define FRAME_LIMIT 32768
#define TABLES_BYTES (GP_PAGE_DATA_BYTES / 4)
#define TIMELINE_BYTES (GP_PAGE_DATA_BYTES / 3)

static double total_of(const json_t *const *function)
{
	return json_number_value(json_object_get(*function, "total_percent"));
}

static int by_total(const void *a, const void *b)
{
	return GP_ORDER(total_of(b), total_of(a));
}

/* A list loses its last rows. By self time those would include main, so functions go by their totals. */
static int order_by_total(json_t *report)
{
	const json_t *functions = json_object_get(report, "functions");
	GP_VEC(json_t *) order = { 0 };
	json_t *ordered = gp_vec_extend(&order, json_array_size(functions)) ? json_array() : NULL;
	int err = 0;

	for (size_t i = 0; i < order.count; i++)
		order.items[i] = json_array_get(functions, i);
	gp_vec_sort(&order, by_total);
	gp_each(function, &order)
		err |= json_array_append(ordered, *function);
	gp_vec_free(&order);
	return json_object_set_new(report, "functions", ordered) | err;
}

static json_t *fitted_report(const struct gp_summary *summary, json_t *omitted)
{
	json_t *report = gp_record_build(
		&(struct gp_rows){ .schema = &gp_report_schema, .summary = summary, .is_for_page = true });

	json_object_del(report, "series"); /* the timeline has them */

	json_t *fitted = order_by_total(report) ? NULL : gp_page_fit_lists(report, TABLES_BYTES, omitted);

	json_decref(report);
	return fitted;
}

/* Gives up spans first, then threads, then processes and counters. */
static json_t *fitted_timeline(const struct gp_profile *profile)
{
	struct gp_timeline_limits limits = {
		.processes = 256, .threads = 512, .spans = GP_HTML_SPAN_LIMIT, .counters = 48
	};

	if (!gp_measured(profile, GP_HAS_TIMES))
		return json_null();
	for (;;) {
		json_t *timeline = gp_html_timeline(profile, &limits);

		if (gp_page_size_bytes(timeline) <= TIMELINE_BYTES)
			return timeline;
		json_decref(timeline);
		limits.spans = limits.spans * 2 / 3;
		limits.threads = limits.threads * 3 / 4;
		limits.processes = limits.processes * 7 / 8;
		limits.counters = limits.counters * 7 / 8;
	}
}

static json_t *fitted_flames(const struct gp_profile *profile, size_t size_bytes)
{
	json_t *flames = gp_html_flames(profile, FRAME_LIMIT);
	json_t *fitted = flames ? gp_html_flames_fitted(flames, size_bytes) : NULL;

	json_decref(flames);
	return fitted;
}

/* Arguments are any bytes. */
static json_t *clean_text(const char *text)
{
	char *clean = text ? gp_string_clean(text, strnlen(text, GP_MAX_NAME_BYTES)) : NULL;
	json_t *value = json_string(clean);

	free(clean);
	return value;
}

static json_t *time_if(bool is_given, uint64_t time_ns)
{
	return is_given ? json_integer((json_int_t)time_ns) : NULL;
}

/* By the names of their options. */
static json_t *filters_json(const struct gp_selection *selection)
{
	json_t *phases = selection->phases ? json_array() : NULL;

	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++)
		if (selection->phases & 1U << phase)
			json_array_append_new(phases, json_string(gp_phase_name(phase)));
	return json_pack(
		"{so* so* so* so* so* so* so* so* so* so* so* so* so* ss* so*}", "phase", phases, "process",
		clean_text(selection->processes), "thread", clean_text(selection->threads), "rank",
		clean_text(selection->ranks), "cpu", clean_text(selection->cpus), "event",
		clean_text(selection->event), "range", clean_text(selection->range), "from",
		time_if(selection->from_ns, selection->from_ns), "to",
		time_if(selection->to_ns, selection->to_ns), "steady-start",
		time_if(selection->moves_steady_start, selection->steady_start_ns), "steady-end",
		time_if(selection->moves_steady_end, selection->steady_end_ns), "steady-range",
		clean_text(selection->steady_range), "steps", clean_text(selection->steps), "after-warmup",
		selection->after_warmup ? "" : NULL, "steps-range", clean_text(selection->steps_range));
}

static const char *title_of(const struct gp_profile *profile)
{
	const struct gp_profile_process *process = gp_main_process(profile);
	const char *path = profile->runs.count ? profile->runs.items[0].path : NULL;

	return process && process->command ? process->command : path ? basename(path) : "Profile";
}

static json_t *about_json(const struct gp_summary *summary)
{
	const struct gp_profile *profile = summary->profile;
	const struct gp_run *run = profile->runs.count == 1 ? profile->runs.items : &(struct gp_run){ 0 };
	json_t *whole_percent =
		gp_json_real_if(summary->user_stacks && gp_measured(profile, GP_HAS_UNWINDING),
				gp_percent((double)summary->whole_stacks, (double)summary->user_stacks));

	return json_pack("{ss ss? ss? ss? ss? so so}", "title", title_of(profile), "path", run->path, "host",
			 run->host, "driver", run->driver_version, "sampler",
			 gp_measured(profile, GP_HAS_COLLECTOR) ? gp_summary_sampler(summary) : NULL,
			 "whole_percent", whole_percent, "limits",
			 gp_rows_build(&(struct gp_rows){ .schema = &gp_limits, .summary = summary }));
}

/* For each phase, the share of its wall time in which it waited, and pairs of an activity and its share of
 * the phase's samples. */
static json_t *activities_json(const struct gp_summary *summary)
{
	json_t *phases = json_object();

	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++) {
		json_t *shares = json_array();

		gp_each(activity, &summary->activities)
			if (activity->phase_percent[phase] > 0 &&
			    gp_summary_has_telling_samples(summary, phase))
				gp_json_append(&shares,
					       json_pack("[sf]", activity->name,
							 gp_percent(activity->phase_percent[phase],
								    summary->phases[phase].percent)));
		gp_json_put(&phases, gp_phase_name(phase),
			    json_pack("{sf so}", "waiting", gp_find_stall(summary->profile, phase).percent,
				      "shares", shares));
	}
	return phases;
}

/* The type of each column, and of each that a row's phases have. */
static json_t *column_types(const struct gp_schema *schema)
{
	const struct gp_column *phases = gp_schema_column(schema, "phases");
	json_t *types = phases ? column_types(phases->inner) : json_object();

	gp_each_column(column, schema)
		gp_json_put(&types, column->name, json_string(gp_type_name(column->type)));
	return types;
}

/* The page leads with the columns that the text report has, and those that name a row. */
static json_t *tab_json(const char *name, const char *path, const struct gp_schema *schema)
{
	json_t *keys = json_array(), *in_text = json_array(), *titles = json_object();

	for (const char *const *column = schema->text.columns; column && *column; column++)
		gp_json_append(&in_text, json_string(*column));
	gp_each_column(column, schema) {
		if (column->flags & GP_NAME)
			gp_json_append(&keys, json_string(column->name));
		if (column->title && (column->flags & GP_TEXT_ONLY || column->type == GP_TYPE_STACK))
			gp_json_put(&titles, column->name, json_string(column->title));
	}
	return json_pack("{ss ss so so so so sb}", "name", name, "path", path, "types", column_types(schema),
			 "keys", keys, "in_text", in_text, "titles", titles, "by_phase",
			 schema->has_row_for_each_phase && gp_schema_column(schema, "phases"));
}

static void add_tab(const struct gp_column *outer, const struct gp_column *table, void *tabs)
{
	if (table->inner->tab)
		gp_json_append(tabs,
			       tab_json(table->inner->tab, gp_table_path(outer, table).text, table->inner));
}

static json_t *tabs_json(void)
{
	json_t *tabs = json_pack("[o]", tab_json("memory", "memory", &gp_managed_memory));

	gp_report_visit_tables(add_tab, &tabs);
	return tabs;
}

int gp_html_write_report(const struct gp_summary *summary, const struct gp_selection *selection, FILE *out)
{
	json_t *omitted = json_object();
	json_t *report = omitted ? fitted_report(summary, omitted) : NULL;
	json_t *data = json_pack("{ss ss so so so so so so so}", "page", "report", "version", GP_VERSION,
				 "about", about_json(summary), "activities", activities_json(summary),
				 "report", report, "omitted", omitted, "tabs", tabs_json(), "filters",
				 filters_json(selection), "timeline", fitted_timeline(summary->profile));
	size_t left_bytes = GP_PAGE_DATA_BYTES - gp_page_size_bytes(data);

	if (json_object_set_new(data, "flames", fitted_flames(summary->profile, left_bytes))) {
		json_decref(data);
		data = NULL;
	}
	return gp_page_write(data, out);
}
