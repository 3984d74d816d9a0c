/* The text report's activities, and the driver's kernel threads. */
#include "render/text/parts.h"

#define LIST_BYTES 2048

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
	gp_page_table(page, &gp_driver_functions, NULL);
}
