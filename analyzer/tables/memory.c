/* Each kind of memory in all, and the allocations. */
#include "base/numbers.h"
#include "tables/report.h"

/* clang-format off */
#define PLAIN_COLUMNS(X) \
	X("allocations", COUNT, is_whole, memory->allocations, 0) \
	X("bytes", BYTES, is_whole, memory->bytes, 0) \
	X("peak_bytes", BYTES, is_whole, memory->peak_bytes, 0) \
	X("leaked_bytes", BYTES, GP_HAS(GP_HAS_LEAKS), memory->leaked_bytes, 0) \
	X("cached_bytes", BYTES, GP_HAS(GP_HAS_LEAKS), memory->cached_bytes, 0)

#define MANAGED_COLUMNS(X) \
	PLAIN_COLUMNS(X) \
	X("prefetches", COUNT, is_whole, memory->prefetches, 0) \
	X("prefetched_bytes", BYTES, is_whole, memory->prefetched_bytes, 0) \
	X("advises", COUNT, is_whole, memory->advises, 0) \
	X("faults", COUNT, GP_HAS(GP_HAS_FAULTS), memory->faults, 0)

#define ALLOCATION_COLUMNS(X) \
	X("kind", TEXT, true, gp_memory_kind_name(row->key.kind), GP_NAME, "Kind") \
	X("call", TEXT, true, row->key.call, GP_NAME) \
	X("pid", ID, true, process->pid, 0) \
	X("size_bytes", BYTES, true, row->key.size_bytes, GP_HIGHEST, "Size") \
	X("flags", ID, true, row->key.flags, 0) \
	X("count", COUNT, true, row->count, GP_TOTAL, "Count") \
	X("freed", COUNT, true, row->freed, GP_TOTAL) \
	X("leaked", COUNT, has_ends, leaked, GP_TOTAL, "Leaked") \
	X("lifetime_ns", NS, ended_count, row->lifetime_ns / ended_count, GP_HIGHEST, "Lifetime") \
	X("prefetches", COUNT, true, row->prefetches, GP_TOTAL, "Prefetches") \
	X("prefetched_bytes", BYTES, true, row->prefetched_bytes, GP_SUM) \
	X("advises", COUNT, true, row->advises, GP_TOTAL) \
	X("faults", COUNT, GP_HAS(GP_HAS_FAULTS) && is_managed, row->faults, GP_SUM, "Faults") \
	X("stack", STACK, true, row->key.site, 0, "From") \
	X("cached", COUNT, has_ends, gp_allocation_cached(rows->summary, row), GP_TOTAL) \
	GP_LINES_COLUMN(X, row->key.site)
/* clang-format on */

static void fill_plain(struct gp_rows *rows)
{
	const struct gp_memory_summary *memory = rows->parent;
	bool is_whole = GP_HAS(GP_HAS_PEAKS);

	GP_ADD_ROW(PLAIN_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_plain_memory = { GP_COLUMNS(PLAIN_COLUMNS), .fill = fill_plain,
					   .needs = GP_OF_CALLS };

static void fill_managed(struct gp_rows *rows)
{
	const struct gp_memory_summary *memory = rows->parent;
	bool is_whole = GP_HAS(GP_HAS_PEAKS);

	GP_ADD_ROW(MANAGED_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_managed_memory = { GP_COLUMNS(MANAGED_COLUMNS), .fill = fill_managed,
					     .needs = GP_OF_CALLS };

static void add_allocation(struct gp_rows *rows, const struct gp_allocation_row *row)
{
	const struct gp_profile_process *process = &rows->profile->processes.items[row->key.process];
	uint64_t ended_count = row->freed + row->held, leaked = gp_allocation_leaked(rows->summary, row);
	bool has_ends = GP_HAS(GP_HAS_PEAKS) && (process->ended || ended_count == row->count);
	bool is_managed = row->key.kind == GP_MEMORY_MANAGED;

	GP_ADD_ROW(ALLOCATION_COLUMNS, is_managed || leaked ? GP_ORDINARY : GP_WITH_TOP);
}

static int largest_first(const void *left, const void *right)
{
	const struct gp_allocation_row *a = *(const struct gp_allocation_row *const *)left;
	const struct gp_allocation_row *b = *(const struct gp_allocation_row *const *)right;
	int order = GP_ORDER(b->count * b->key.size_bytes, a->count * a->key.size_bytes);

	return order ? order : GP_ORDER(a, b);
}

static void fill_allocations(struct gp_rows *rows)
{
	GP_VEC(const struct gp_allocation_row *) order = { 0 };

	if (!gp_vec_extend(&order, rows->profile->allocations.count))
		gp_rows_fail(rows);
	for (size_t i = 0; i < order.count; i++)
		order.items[i] = &rows->profile->allocations.items[i];
	if (rows->is_for_text)
		gp_vec_sort(&order, largest_first);
	gp_each(row, &order)
		add_allocation(rows, *row);
	gp_vec_free(&order);
}

const struct gp_schema gp_allocations = {
	GP_COLUMNS(ALLOCATION_COLUMNS),
	.fill = fill_allocations,
	.other_name = gp_row_call_as_written,
	.usual = "count",
	.needs = GP_OF_CALLS,
	.gaps = GP_NAMES("memory-incomplete"),
	.vocabulary = GP_MEMORY_NAMES,
	.text = { NULL,
		  GP_NAMES("kind", "size_bytes", "count", "leaked", "lifetime_ns", "faults", "prefetches",
			   "stack"),
		  4 },
	.tab = "allocations",
};
