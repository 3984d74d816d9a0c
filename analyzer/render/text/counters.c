/* The text report's threads and counters. */
#include <math.h>

#include "model/thread_rows.h"
#include "model/timeline.h"
#include "render/text/parts.h"

#define THREAD_ROWS 5
#define COUNTER_ROWS 12
#define SPARK_COLUMNS 16

static void value_cell(struct gp_page *page, const char *unit, const struct gp_counter_value *value)
{
	const char *mark = gp_page_mark(page, value->interpolated || value->scaled);

	if (!value->measured)
		CELL(page, GP_NOT_MEASURED);
	else if (!strcmp(unit, "ns"))
		CELL(page, "%s%s", mark, TIME(value->value));
	else if (!strcmp(unit, "bytes"))
		CELL(page, "%s%s", mark, BYTES(value->value));
	else if (value->value < 0 || value->value >= 1e19 ||
		 (value->value < 1000 && value->value != floor(value->value)))
		CELL(page, "%s%.4g%s%s", mark, value->value, *unit ? " " : "", unit);
	else
		CELL(page, "%s%s%s%s", mark, COUNT((uint64_t)value->value), *unit ? " " : "", unit);
}

static const char *unit_of(const struct gp_profile *profile, const char *name)
{
	gp_each(event, &profile->events)
		if (event->key.name == name)
			return gp_event_unit(event);
	return "";
}

/* By the first counter, which is CPU time wherever there is any. */
static int busiest_first(const void *left, const void *right, void *context)
{
	const struct gp_thread_row *a = left, *b = right;
	const struct gp_thread_rows *threads = context;
	int order = threads->names.count ? GP_ORDER(threads->values.items[b->first_value].value,
						    threads->values.items[a->first_value].value)
					 : 0;

	order = order ? order : GP_ORDER(b->weight, a->weight);
	return order ? order : GP_ORDER(a->key.thread, b->key.thread);
}

static void thread_cells(struct gp_page *page, const struct gp_thread_rows *threads,
			 const struct gp_thread_row *row)
{
	const struct gp_profile_thread *thread = &page->profile->threads.items[row->key.thread];

	if (thread->tid)
		CELL(page, "%u", thread->tid);
	else
		CELL(page, GP_NOT_MEASURED);
	gp_page_name_cell(page, thread->name ? thread->name : "", 24);
	if (!gp_measured(page->profile, GP_HAS_WEIGHTS))
		CELL(page, "%.2f%%", gp_percent(row->weight, page->summary->whole_weight));
	else
		CELL(page, "%s",
		     gp_measured(page->profile, GP_HAS_SAMPLES) ? COUNT(row->samples) : GP_NOT_MEASURED);
	for (size_t i = 0; i < threads->names.count; i++)
		value_cell(page, unit_of(page->profile, threads->names.items[i]),
			   &threads->values.items[row->first_value + i]);
}

void gp_text_threads(struct gp_page *page)
{
	struct gp_thread_rows threads = { 0 };
	size_t at = 0;

	if (gp_thread_rows_build(&threads, page->profile, false)) {
		gp_page_need(page, NULL);
	} else if (threads.rows.count > (gp_measured(page->profile, GP_HAS_PROCESSES) ? 0 : 1)) {
		qsort_r(threads.rows.items, threads.rows.count, sizeof(*threads.rows.items), busiest_first,
			&threads);
		gp_page_begin(page, ">TID|Name|>Samples");
		gp_each(name, &threads.names)
			gp_text_table_column(&page->table, *name, true);
		for (; at < threads.rows.count && gp_page_has_room(page, THREAD_ROWS); at++)
			thread_cells(page, &threads, &threads.rows.items[at]);
		gp_page_end(page, "Threads", threads.rows.count - at);
	}
	gp_thread_rows_free(&threads);
}

/* The mean of the slices in one column of a sparkline, or NAN. */
static double column_mean(const double *values, size_t count, size_t column)
{
	double sum = 0, known_count = 0;

	for (size_t i = column * count / SPARK_COLUMNS; i < (column + 1) * count / SPARK_COLUMNS; i++) {
		sum += isnan(values[i]) ? 0 : values[i];
		known_count += !isnan(values[i]);
	}
	return known_count > 0 ? sum / known_count : NAN;
}

static void spark_cell(struct gp_page *page, const struct gp_event *event)
{
	static const char *const blocks[] = { "\u2581", "\u2582", "\u2583", "\u2584",
					      "\u2585", "\u2586", "\u2587", "\u2588" };
	char line[SPARK_COLUMNS * 3 + 1] = "", *end = line;
	size_t count = 0;
	double *values = page->profile->bin_ns
				 ? gp_page_need(page, gp_series_values(page->profile, event, &count))
				 : NULL;
	double highest = 0;

	for (size_t column = 0; values && column < SPARK_COLUMNS; column++)
		highest = fmax(highest, column_mean(values, count, column));
	for (size_t column = 0; values && highest > 0 && isfinite(highest) && column < SPARK_COLUMNS;
	     column++) {
		double mean = column_mean(values, count, column);

		end = stpcpy(end, mean > 0 ? blocks[(size_t)(mean / highest * 7.99)] : " ");
	}
	while (end > line && end[-1] == ' ')
		*--end = '\0';
	CELL(page, "%s", line);
	free(values);
}

static void counter_cells(struct gp_page *page, const struct gp_counter_summary *counter)
{
	const struct gp_event *event = counter->event;
	bool is_sum = counter->instance_count > 1;

	CELL(page, "%s%s", event->key.name, event->flags & GP_EVENT_MACHINE ? " *" : "");
	if (is_sum)
		CELL(page, "%s of %u", gp_event_is_frequency(event) ? "highest" : "sum",
		     counter->instance_count);
	else
		CELL(page, "%s", event->key.instance);
	for (unsigned phase = 0; phase <= GP_ALL_PHASES; phase++) {
		double busy_percent = gp_counter_busy_percent(page->summary, counter, phase);

		if (phase < GP_ALL_PHASES && !page->summary->phases[phase].has_wall)
			continue;
		if (isnan(busy_percent))
			value_cell(page, gp_event_unit(event), &counter->phases[phase]);
		else
			CELL(page, "%s%.1f%% busy", gp_page_mark(page, counter->phases[phase].interpolated),
			     busy_percent);
	}
	if (is_sum)
		CELL(page, "%s", "");
	else
		spark_cell(page, event);
}

/* The thread table has the usual counters, so by default this adds only what that cannot show. */
static bool is_listed(const struct gp_page *page, const struct gp_counter_summary *counter)
{
	if (counter->instance_count == 1)
		return false;
	return page->top || counter->event->flags & (GP_EVENT_MACHINE | GP_EVENT_DEVICE) ||
	       *counter->event->key.instance;
}

void gp_text_counters(struct gp_page *page)
{
	bool has_machine = false;
	size_t omitted_count = 0;

	gp_page_begin(page, "Counter|Instance");
	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++)
		if (page->summary->phases[phase].has_wall)
			gp_text_table_column(&page->table, gp_phase_name(phase), true);
	gp_page_begin(page, ">all|Over time");
	gp_each(counter, &page->summary->counters) {
		if (!is_listed(page, counter))
			continue;
		if (!counter->instance_count && !gp_page_has_room(page, COUNTER_ROWS)) {
			omitted_count++;
			continue;
		}
		has_machine |= counter->event->flags & GP_EVENT_MACHINE;
		counter_cells(page, counter);
	}
	gp_page_end(page, "Counters", omitted_count);
	if (has_machine)
		gp_page_paragraph(page, "  * ", "counts the whole machine, other programs included");
}
