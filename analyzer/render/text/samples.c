/* The text report's functions and activities. */
#include "render/text/parts.h"

#define FUNCTION_ROWS 10
#define DRIVER_FUNCTION_ROWS 5
#define LIST_BYTES 2048

static void print_functions(struct gp_page *page, const gp_function_list *functions, const char *heading,
			    size_t default_rows)
{
	size_t omitted_count = 0;

	gp_page_begin(page, ">Self|>Total|Function|Module");
	gp_each(row, functions) {
		const struct gp_function *function = &page->profile->functions.items[row->function];

		if (row->self_percent <= 0 && page->top != GP_ALL_ROWS)
			break;
		if (!gp_page_has_room(page, default_rows)) {
			omitted_count++;
			continue;
		}
		CELL(page, "%.2f%%", row->self_percent);
		CELL(page, "%.2f%%", row->total_percent);
		gp_page_name_cell(page, function->key.name, 56);
		gp_page_name_cell(page, function->key.module, 24);
	}
	gp_page_end(page, heading, omitted_count);
}

void gp_text_functions(struct gp_page *page)
{
	print_functions(page, &page->summary->functions, "Functions", FUNCTION_ROWS);
}

static void add_to_list(char *list, const char *name, double percent)
{
	size_t length = strlen(list);

	snprintf(list + length, LIST_BYTES - length, "%s%s %.2f%%", length ? ", " : "", name, percent);
}

void gp_text_activities(struct gp_page *page)
{
	const struct gp_summary *summary = page->summary;
	char activities[LIST_BYTES] = "", polling[LIST_BYTES] = "";
	double polling_percent = 0;

	if (!summary->activities.count || !gp_measured(page->profile, GP_HAS_STACKS))
		return;
	gp_each(activity, &summary->activities)
		add_to_list(activities, activity->name, activity->percent);
	gp_page_heading(page, "Activities");
	gp_page_paragraph(page, "  ", "%s", activities);
	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++) {
		polling_percent += summary->firmware_percent[phase];
		if (summary->firmware_percent[phase] > 0)
			add_to_list(polling, gp_phase_name(phase), summary->firmware_percent[phase]);
	}
	if (*polling)
		gp_page_paragraph(page, "  ", "Polling the GPU's firmware: %.2f%%%s%s (%s)", polling_percent,
				  gp_summary_samples_time(summary) ? ", " : "",
				  gp_summary_samples_time(summary)
					  ? TIME(polling_percent * summary->whole_weight / 100)
					  : "",
				  polling);
}

void gp_text_driver_threads(struct gp_page *page)
{
	const struct gp_driver_summary *driver = &page->summary->driver;
	char threads[LIST_BYTES] = "", activities[LIST_BYTES] = "";

	if (!driver->samples)
		return;
	gp_each(row, &driver->threads)
		add_to_list(threads, row->key, gp_percent(row->weight, driver->weight));
	gp_each(row, &driver->activities)
		add_to_list(activities, row->key, gp_percent(row->weight, driver->weight));
	gp_page_heading(page, "The driver's kernel threads (apart, since other programs may share the GPU)");
	gp_page_paragraph(page, "  ", "%s samples%s%s, in %s", COUNT(driver->samples),
			  gp_summary_samples_time(page->summary) ? ", " : "",
			  gp_summary_samples_time(page->summary) ? TIME(driver->weight) : "", threads);
	gp_page_paragraph(page, "  ", "%s", activities);
	print_functions(page, &driver->functions, NULL, DRIVER_FUNCTION_ROWS);
}
