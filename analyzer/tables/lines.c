/* Source lines, and Python's imports. */
#include "gp_clock.h"
#include "tables/report.h"

#define LISTED_IMPORT_NS (20.0 * GP_MS)

/* clang-format off */
#define LINE_COLUMNS(X) \
	X("name", TEXT, true, line->place, GP_NAME, "Line", .width = 40) \
	X("file", TEXT, true, line->key.file, 0) \
	X("line", ID, true, line->key.number, 0) \
	X("function", TEXT, true, rows->profile->functions.items[line->key.function].key.name, GP_SYMBOL, \
	  "Function", .width = 48) \
	X("self_percent", PERCENT, true, share->self_percent, GP_TOTAL, "Self") \
	X("own_percent", PERCENT, true, share->own_percent, GP_TOTAL, "Own") \
	X("total_percent", PERCENT, true, share->total_percent, GP_APART | GP_ZERO, "Total")

#define IMPORT_COLUMNS(X) \
	X("name", TEXT, true, import->key.name, GP_NAME, "Module", .width = 40) \
	X("pid", ID, true, rows->profile->processes.items[import->key.process].pid, 0, "PID") \
	X("wall_ns", NS, gp_summary_samples_time(rows->summary), (uint64_t)fmin(import->wall_ns, 0x1p63), \
	  GP_HIGHEST | GP_ZERO, "Wall") \
	X("cuda_inits", COUNT, GP_HAS(GP_HAS_CALLS), import->cuda_inits, GP_TOTAL | GP_OF_CALLS) \
	X("from", STACK, true, import->site, GP_TEXT_ONLY, "From")
/* clang-format on */

static void fill_lines(struct gp_rows *rows)
{
	gp_line_list shares = { 0 };

	if (gp_line_shares(&shares, rows->summary))
		gp_rows_fail(rows);
	gp_each(share, &shares) {
		const struct gp_code_line *line = &rows->profile->lines.items[share->line];

		GP_ADD_ROW(LINE_COLUMNS, share->own_percent > 0	   ? GP_ORDINARY
					 : share->self_percent > 0 ? GP_WITH_TOP
								   : GP_WITH_ALL);
	}
	gp_vec_free(&shares);
}

const struct gp_schema gp_lines = {
	GP_COLUMNS(LINE_COLUMNS),
	.fill = fill_lines,
	.needs = GP_OF_SAMPLES,
	.text = { "Your lines, each with the libraries that it called",
		  GP_NAMES("own_percent", "total_percent", "name", "function"), 6 },
	.tab = "lines",
	.csv_first =
		GP_NAMES("name", "file", "line", "function", "self_percent", "own_percent", "total_percent"),
	.compared = { "line", GP_NAMES("own_percent", "self_percent") },
};

static void fill_imports(struct gp_rows *rows)
{
	gp_each(import, &rows->summary->imports)
		GP_ADD_ROW(IMPORT_COLUMNS, import->is_nested || import->wall_ns < LISTED_IMPORT_NS
						   ? GP_WITH_TOP
						   : GP_ORDINARY);
}

const struct gp_schema gp_imports = {
	GP_COLUMNS(IMPORT_COLUMNS),
	.fill = fill_imports,
	.needs = GP_OF_PYTHON,
	.usual = "wall_ns",
	.text = { "Imports", GP_NAMES("wall_ns", "pid", "name", "from"), 4 },
	.tab = "imports",
	.csv_first = GP_NAMES("name", "pid", "wall_ns"),
	.compared = { "import", GP_NAMES("wall_ns") },
};
