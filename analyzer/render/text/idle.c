/* The text report's idle time of the GPU. */
#include "model/idle.h"

#include "render/text/parts.h"

void gp_text_idle(struct gp_page *page)
{
	const struct gp_idle_time *idle = gp_idle_leading(page->profile);

	if (!idle || (!page->top && gp_idle_percent(idle) < 1))
		return;
	gp_page_heading(page, "GPU idle");
	gp_page_paragraph(
		page, "  ", "%s%s%s (%.1f%% of steady)%s.%s", idle->is_lower_bound ? "At least " : "",
		gp_page_mark(page, idle->interpolated), TIME(idle->wall_ns), gp_idle_percent(idle),
		page->profile->idle.count > 1 && idle->key != GP_NONE
			? gp_sentence(" on rank %u, which has the most", idle->key).text
			: "",
		idle->is_lower_bound
			? " Only the time from a wait for all work to the next submission is certain."
			: "");
	gp_page_table(page, &gp_idle_causes, NULL);
}
