/* The text report's calls, ioctls, ranges and memory. */
#include "render/text/parts.h"

#define CALL_ROWS 8
#define FAILED_ROWS 4
#define IOCTL_ROWS 6
#define RANGE_ROWS 6
#define ALLOCATION_ROWS 4

/* The site from which a call took the longest in its phase; of a failed call, where it failed. */
static uint32_t main_site(const struct gp_profile *profile, const struct gp_call_summary *call)
{
	const struct gp_call_row *most = NULL;

	gp_each(row, &profile->calls) {
		if (row->key.name != call->key.name || row->key.phase != call->key.phase ||
		    row->key.site == GP_NONE)
			continue;
		if (!most || row->totals.errors > most->totals.errors ||
		    (row->totals.errors == most->totals.errors && row->totals.wall_ns > most->totals.wall_ns))
			most = row;
	}
	return most ? most->key.site : GP_NONE;
}

static void count_cells(struct gp_page *page, const struct gp_totals *totals)
{
	CELL(page, "%s%s", gp_page_mark(page, totals->interpolated), COUNT(totals->count));
	CELL(page, "%s", totals->errors ? COUNT(totals->errors) : "");
}

/* Failures are worth a row however fast they were. */
static bool has_room(const struct gp_page *page, const struct gp_totals *totals, size_t default_rows)
{
	return gp_page_has_room(page, default_rows + (totals->errors ? FAILED_ROWS : 0));
}

void gp_text_calls(struct gp_page *page)
{
	size_t omitted_count = 0;

	gp_page_begin(page, ">Wall|>Count|>Errors|Phase|Call|Mostly from");
	gp_each(call, &page->summary->calls) {
		if (!has_room(page, &call->totals, CALL_ROWS)) {
			omitted_count++;
			continue;
		}
		CELL(page, "%s", TIME(call->totals.wall_ns));
		count_cells(page, &call->totals);
		CELL(page, "%s", gp_phase_name(call->key.phase));
		gp_page_name_cell(page, call->key.name, 40);
		gp_page_site_cell(page, main_site(page->profile, call));
	}
	gp_page_end(page, "Calls", omitted_count);
}

static void request_cell(struct gp_page *page, const struct gp_ioctl_row *ioctl)
{
	/* The number adds nothing to a plain name. */
	bool is_named = ioctl->key.family == GP_DEVICE_NONE && ioctl->key.detail;
	const char *plain =
		ioctl->key.family == GP_DEVICE_NONE && !is_named ? "(not sent to a GPU)" : ioctl->key.detail;
	char detail[256];

	if (ioctl->failure)
		snprintf(detail, sizeof(detail), "%s%s(%s)", plain ? plain : "", plain ? " " : "",
			 ioctl->failure);
	plain = ioctl->failure ? detail : plain;
	gp_page_chain_cell(page, ioctl->key.outer_call, ioctl->key.call, is_named ? plain : ioctl->key.name,
			   is_named ? NULL : plain);
}

void gp_text_ioctls(struct gp_page *page)
{
	size_t omitted_count = 0;

	gp_page_begin(page, ">Wall|>CPU|>Count|>Errors|Phase|Request");
	gp_each(ioctl, &page->summary->ioctls) {
		bool is_for_gpu = ioctl->key.family != GP_DEVICE_NONE;

		/* Terminals' and sockets' ioctls matter only when the driver sent them. */
		if (!is_for_gpu && !ioctl->key.call && !page->top)
			continue;
		if (!has_room(page, &ioctl->totals, IOCTL_ROWS)) {
			omitted_count++;
			continue;
		}
		CELL(page, "%s",
		     ioctl->flags & GP_IOCTL_UNTIMED ? GP_NOT_MEASURED : TIME(ioctl->totals.wall_ns));
		CELL(page, "%s", ioctl->flags & GP_IOCTL_CPU_TIME ? TIME(ioctl->cpu_ns) : GP_NOT_MEASURED);
		count_cells(page, &ioctl->totals);
		CELL(page, "%s", gp_phase_name(ioctl->key.phase));
		request_cell(page, ioctl);
	}
	gp_page_end(page, "ioctls", omitted_count);
}

void gp_text_ranges(struct gp_page *page)
{
	const gp_call_list *ranges = &page->summary->ranges;
	size_t at = 0;

	gp_page_begin(page, ">Wall|>Count|>Longest|Phase|Range");
	for (; at < ranges->count && gp_page_has_room(page, RANGE_ROWS); at++) {
		const struct gp_call_summary *range = &ranges->items[at];

		CELL(page, "%s", TIME(range->totals.wall_ns));
		CELL(page, "%s%s", gp_page_mark(page, range->totals.interpolated),
		     COUNT(range->totals.count));
		CELL(page, "%s", TIME(range->totals.max_ns));
		CELL(page, "%s", gp_phase_name(range->key.phase));
		gp_page_name_cell(page, range->key.name, 60);
	}
	gp_page_end(page, "NVTX ranges", ranges->count - at);
}

static int largest_first(const void *left, const void *right)
{
	const struct gp_allocation_row *a = *(const struct gp_allocation_row *const *)left;
	const struct gp_allocation_row *b = *(const struct gp_allocation_row *const *)right;
	int order = GP_ORDER(b->count * b->key.size_bytes, a->count * a->key.size_bytes);

	return order ? order : GP_ORDER(a, b);
}

static void print_allocations(struct gp_page *page)
{
	GP_VEC(const struct gp_allocation_row *) listed = { 0 };
	size_t at = 0;

	gp_each(row, &page->profile->allocations)
		if ((row->key.kind == GP_MEMORY_MANAGED || gp_allocation_leaked(page->summary, row) ||
		     page->top) &&
		    gp_page_need(page, gp_vec_push(&listed)))
			listed.items[listed.count - 1] = row;
	gp_vec_sort(&listed, largest_first);
	gp_page_begin(page, "Kind|>Size|>Count|>Leaked|>Lifetime|>Faults|>Prefetches|From");
	for (; at < listed.count && gp_page_has_room(page, ALLOCATION_ROWS); at++) {
		const struct gp_allocation_row *row = listed.items[at];
		bool is_managed = row->key.kind == GP_MEMORY_MANAGED;
		uint64_t ended_count = row->freed + row->held;

		CELL(page, "%s", gp_memory_kind_name(row->key.kind));
		CELL(page, "%s", BYTES(row->key.size_bytes));
		CELL(page, "%s", COUNT(row->count));
		CELL(page, "%s",
		     gp_measured(page->profile, GP_HAS_LEAKS)
			     ? COUNT(gp_allocation_leaked(page->summary, row))
			     : GP_NOT_MEASURED);
		CELL(page, "%s",
		     ended_count ? TIME((double)row->lifetime_ns / (double)ended_count) : GP_NOT_MEASURED);
		CELL(page, "%s",
		     !is_managed				 ? ""
		     : gp_measured(page->profile, GP_HAS_FAULTS) ? COUNT(row->faults)
								 : GP_NOT_MEASURED);
		CELL(page, "%s", is_managed ? COUNT(row->prefetches) : "");
		gp_page_site_cell(page, row->key.site);
	}
	gp_page_end(page, NULL, listed.count - at);
	gp_vec_free(&listed);
}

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
				is_cached ? ", cached by the program's allocator " : "",
				is_cached ? BYTES(memory->cached_bytes) : "");
	}
	print_allocations(page);
}
