/* NVTX ranges, by phase and by rank. */
#include <math.h>

#include "tables/report.h"

/* The text shows the fastest and slowest rank of this many names. */
#define NAMES_BY_RANK 4

/* clang-format off */
#define RANGE_FIGURES(X) \
	X("count", COUNT, true, range->totals.count, GP_TOTAL | GP_ESTIMATE, "Count") \
	X("wall_ns", NS, true, range->totals.wall_ns, GP_TOTAL, "Wall") \
	X("max_ns", NS, true, range->totals.max_ns, GP_HIGHEST | GP_ZERO, "Longest") \
	X("interpolated", FLAG, true, range->totals.interpolated, 0) \
	X("mean_ns", NS, !isnan(times.mean_ns), whole_ns(times.mean_ns), GP_POOLED, "Mean") \
	X("median_ns", NS, !isnan(times.median_ns), whole_ns(times.median_ns), GP_POOLED, "Median") \
	X("p99_ns", NS, !isnan(times.p99_ns), whole_ns(times.p99_ns), GP_POOLED, "p99")

#define RANGE_COLUMNS(X) \
	X("name", TEXT, true, range->key.name, GP_NAME, "Range", .width = 48) \
	GP_PHASE_COLUMN(X, range->key.phase) \
	RANGE_FIGURES(X)

#define RANK_RANGE_COLUMNS(X) \
	X("name", TEXT, true, range->key.name, GP_NAME, "Range", .width = 48) \
	X("rank", ID, true, range->key.rank, 0, "Rank") \
	X("host", TEXT, true, gp_unless_empty(rows->profile->runs.items[run].host), 0) \
	RANGE_FIGURES(X)
/* clang-format on */

static uint64_t whole_ns(double ns)
{
	return (uint64_t)fmin(round(ns), 1e19);
}

static struct gp_range_times times_of(struct gp_rows *rows, const struct gp_range_summary *range)
{
	struct gp_range_times times;

	if (gp_range_times_of(&times, &rows->summary->ranges, range, 1))
		gp_rows_fail(rows);
	return times;
}

static int pool_ranges(double *value, const struct gp_summary *summary, const json_t *rows,
		       const char *column)
{
	struct gp_range_summary *ranges = calloc(json_array_size(rows) + 1, sizeof(*ranges)), *range = ranges;
	struct gp_range_times times;

	if (!ranges)
		return -ENOMEM;
	gp_each_row(row, rows) {
		bool is_by_rank = json_object_get(row, "rank");

		*range++ = (struct gp_range_summary){
			.key = { gp_row_text(row, "name"),
				 is_by_rank ? GP_NONE : gp_phase_named(gp_row_text(row, "phase")),
				 is_by_rank ? (uint32_t)gp_row_number(row, "rank") : GP_NONE },
			.totals = { .count = whole_ns(gp_row_number(row, "count")),
				    .wall_ns = whole_ns(gp_row_number(row, "wall_ns")),
				    .max_ns = whole_ns(gp_row_number(row, "max_ns")) },
		};
	}

	int err = gp_range_times_of(&times, &summary->ranges, ranges, json_array_size(rows));

	*value = round(!strcmp(column, "mean_ns")  ? times.mean_ns
		       : !strcmp(column, "p99_ns") ? times.p99_ns
						   : times.median_ns);
	free(ranges);
	return err;
}

static void fill_ranges(struct gp_rows *rows)
{
	gp_each(range, &rows->summary->ranges.by_phase) {
		struct gp_range_times times = times_of(rows, range);

		GP_ADD_ROW(RANGE_COLUMNS, GP_ORDINARY);
	}
}

#define RANGE_GAPS GP_NAMES("ranges-dropped", "ranges-unseen", "ranges-unnamed")

const struct gp_schema gp_ranges = {
	GP_COLUMNS(RANGE_COLUMNS),
	.fill = fill_ranges,
	.pool = pool_ranges,
	.usual = "count",
	.needs = GP_OF_CALLS,
	.gaps = RANGE_GAPS,
	.text = { "NVTX ranges",
		  GP_NAMES("wall_ns", "count", "mean_ns", "median_ns", "p99_ns", "max_ns", "phase", "name"),
		  6 },
	.tab = "ranges",
	.csv_first = GP_NAMES("name", "phase", "count", "wall_ns", "max_ns"),
	.compared = { "range", GP_NAMES("wall_ns", "count", "mean_ns", "median_ns", "p99_ns") },
};

/* Adds the rows of one name, and returns their end. */
static const struct gp_range_summary *add_ranks(struct gp_rows *rows, const struct gp_range_summary *first,
						bool leads)
{
	const gp_range_list *list = &rows->summary->ranges.by_rank;
	const struct gp_range_summary *end = first, *fastest = first, *slowest = first;
	double least_ns = INFINITY, most_ns = 0;

	for (; end < list->items + list->count && end->key.name == first->key.name; end++) {
		struct gp_range_times times = leads ? times_of(rows, end) : (struct gp_range_times){ 0 };
		double usual_ns = isnan(times.median_ns) ? times.mean_ns : times.median_ns;

		fastest = usual_ns < least_ns ? end : fastest;
		slowest = usual_ns >= most_ns ? end : slowest;
		least_ns = fmin(least_ns, usual_ns);
		most_ns = fmax(most_ns, usual_ns);
	}
	for (const struct gp_range_summary *range = first; range < end; range++) {
		struct gp_range_times times = times_of(rows, range);
		uint32_t run = rows->profile->processes.items[range->process].run;

		GP_ADD_ROW(RANK_RANGE_COLUMNS,
			   leads && (range == fastest || range == slowest) ? GP_ORDINARY : GP_WITH_TOP);
	}
	return end;
}

static void fill_rank_ranges(struct gp_rows *rows)
{
	const gp_range_list *list = &rows->summary->ranges.by_rank;
	const struct gp_range_summary *next = list->items;

	for (size_t names = 0; next && next < list->items + list->count; names++)
		next = add_ranks(rows, next, rows->is_for_text && names < NAMES_BY_RANK);
}

const struct gp_schema gp_rank_ranges = {
	GP_COLUMNS(RANK_RANGE_COLUMNS),
	.fill = fill_rank_ranges,
	.pool = pool_ranges,
	.usual = "count",
	.needs = GP_OF_CALLS,
	.gaps = RANGE_GAPS,
	.text = { NULL, GP_NAMES("rank", "count", "mean_ns", "median_ns", "p99_ns", "max_ns", "name"),
		  2 * NAMES_BY_RANK },
	.tab = "ranges by rank",
	.csv_first = GP_NAMES("name", "rank", "host", "count", "wall_ns", "max_ns"),
};
