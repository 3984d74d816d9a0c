/* NVTX ranges. */
#include "tables/report.h"

/* clang-format off */
#define RANGE_COLUMNS(X) \
	X("name", TEXT, true, range->key.name, GP_NAME, "Range", .width = 60) \
	GP_PHASE_COLUMN(X, range->key.phase) \
	X("count", COUNT, true, range->totals.count, GP_TOTAL | GP_ESTIMATE, "Count") \
	X("wall_ns", NS, true, range->totals.wall_ns, GP_TOTAL, "Wall") \
	X("max_ns", NS, true, range->totals.max_ns, GP_HIGHEST | GP_ZERO, "Longest") \
	X("interpolated", FLAG, true, range->totals.interpolated, 0)
/* clang-format on */

static void fill_ranges(struct gp_rows *rows)
{
	gp_each(range, &rows->summary->ranges)
		GP_ADD_ROW(RANGE_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_ranges = {
	GP_COLUMNS(RANGE_COLUMNS),
	.fill = fill_ranges,
	.usual = "count",
	.needs = GP_OF_CALLS,
	.gaps = GP_NAMES("ranges-dropped", "ranges-unnamed", "ranges-unseen"),
	.text = { "NVTX ranges", GP_NAMES("wall_ns", "count", "max_ns", "phase", "name"), 6 },
	.tab = "ranges",
	.csv_first = GP_NAMES("name", "phase", "count", "wall_ns", "max_ns"),
	.compared = { "range", GP_NAMES("wall_ns", "count") },
};
