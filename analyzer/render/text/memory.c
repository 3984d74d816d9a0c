/* The text report's memory. */
#include "render/text/parts.h"

void gp_text_memory(struct gp_page *page)
{
	const struct gp_summary *summary = page->summary;

	if (!page->profile->allocations.count)
		return;
	gp_page_heading(page, "Memory");
	for (enum gp_memory_kind kind = 0; kind < GP_MEMORY_KINDS; kind++) {
		const struct gp_memory_summary *memory = &summary->memory[kind];
		bool is_cached = gp_measured(summary->profile, GP_HAS_LEAKS) && memory->cached_bytes;

		if (memory->allocations)
			gp_page_paragraph(
				page, "  ", "%s: %s%s in %s allocation%s, peak %s, leaked %s%s%s",
				gp_memory_kind_name(kind),
				gp_measured(summary->profile, GP_HAS_PEAKS) ? "" : "at least ",
				BYTES(memory->bytes), COUNT(memory->allocations),
				memory->allocations == 1 ? "" : "s",
				gp_measured(summary->profile, GP_HAS_PEAKS) ? BYTES(memory->peak_bytes)
									    : "not measured",
				gp_measured(summary->profile, GP_HAS_LEAKS) ? BYTES(memory->leaked_bytes)
									    : "not measured",
				is_cached ? ", cached " : "", is_cached ? BYTES(memory->cached_bytes) : "");
	}
	gp_page_table(page, &gp_allocations, NULL);
}
