/* Kernels and copies. */
#include "model/work.h"
#include "base/short_name.h"
#include "tables/report.h"

/* clang-format off */
#define COUNT_COLUMN(X) X("count", COUNT, true, sum->totals.count, GP_TOTAL | GP_ESTIMATE, "Count")
#define TIME_COLUMNS(X) \
	X("wall_ns", NS, true, sum->totals.wall_ns, GP_TOTAL, "Wall") \
	X("max_ns", NS, true, sum->totals.max_ns, GP_HIGHEST | GP_ZERO, "Longest") \
	X("gpu_ns", NS, (sum->has_gpu_ns || sum->key.work.is_captured) && GP_HAS(GP_HAS_GPU_TIMES), sum->gpu_ns, GP_SUM | GP_IF_ANY, \
	  "On GPU")
#define ORIGIN_COLUMNS(X) \
	X("captured", FLAG, true, sum->key.work.is_captured, 0) \
	X("interpolated", FLAG, true, sum->totals.interpolated, 0) \
	X("stack", STACK, sum->site != GP_NONE, sum->site, 0, "Mostly from") \
	GP_LINES_COLUMN(X, sum->site)

#define KERNEL_COLUMNS(X) \
	X("name", TEXT, true, sum->key.work.name, GP_NAME) \
	GP_PHASE_COLUMN(X, sum->key.phase) \
	COUNT_COLUMN(X) \
	X("grid", LIST, sum->shape.grid[0], sizes_json(sum->shape.grid), 0) \
	X("block", LIST, sum->shape.grid[0], sizes_json(sum->shape.block), 0) \
	TIME_COLUMNS(X) \
	ORIGIN_COLUMNS(X) \
	X("shape", TEXT, true, shape_text(sum).text, GP_TEXT_ONLY, "Grid, block") \
	X("kernel", TEXT, true, kernel_text(rows, &sum->key.work), GP_TEXT_ONLY, "Kernel")

#define COPY_COLUMNS(X) \
	X("direction", TEXT, true, gp_copy_name(&sum->key.work), GP_NAME) \
	X("pinned", FLAG, sum->key.work.pinning, sum->key.work.pinning == GP_PINNED, 0) \
	X("memory", TEXT, true, pinning_name(&sum->key.work), GP_NAME) \
	GP_PHASE_COLUMN(X, sum->key.phase) \
	COUNT_COLUMN(X) \
	X("bytes", BYTES, !sum->lacks_bytes, sum->bytes, GP_TOTAL, "Bytes") \
	TIME_COLUMNS(X) \
	ORIGIN_COLUMNS(X) \
	X("copy", TEXT, true, copy_text(&sum->key.work).text, GP_TEXT_ONLY, "Copy")
/* clang-format on */

#define KERNEL_NAME_COLUMNS 56

static json_t *sizes_json(const uint32_t sizes[3])
{
	return json_pack("[III]", (json_int_t)sizes[0], (json_int_t)sizes[1], (json_int_t)sizes[2]);
}

static struct gp_sentence sizes_text(const uint32_t sizes[3])
{
	return sizes[2] != 1   ? gp_sentence("%ux%ux%u", sizes[0], sizes[1], sizes[2])
	       : sizes[1] != 1 ? gp_sentence("%ux%u", sizes[0], sizes[1])
			       : gp_sentence("%u", sizes[0]);
}

static struct gp_sentence shape_text(const struct gp_work_summary *sum)
{
	if (sum->has_several_shapes || !sum->shape.grid[0])
		return gp_sentence("%s", sum->has_several_shapes ? "various" : "");
	return gp_sentence("%s, %s", sizes_text(sum->shape.grid).text, sizes_text(sum->shape.block).text);
}

/* The text lasts until the next call. */
static const char *kernel_text(const struct gp_rows *rows, const struct gp_work_key *kernel)
{
	static struct gp_sentence text;

	text = gp_sentence("%s%s", gp_short_kernel_name(kernel->name, KERNEL_NAME_COLUMNS).text,
			   kernel->is_captured ? " (captured)" : "");
	return rows->top == GP_ALL_ROWS && !kernel->is_captured ? kernel->name : text.text;
}

/* Text has a row for each shape only with --all. */
static void fill_kernels(struct gp_rows *rows)
{
	gp_work_list list = { 0 };

	if (gp_sum_kernels(&list, rows->profile, rows->is_for_text && rows->top != GP_ALL_ROWS))
		gp_rows_fail(rows);
	gp_each(sum, &list)
		GP_ADD_ROW(KERNEL_COLUMNS, GP_ORDINARY);
	gp_table_free(&list);
}

/* saxpy, for void blas::saxpy<float>(int, float*). The text lasts until the next call. */
static const char *bare_name(const json_t *row)
{
	static struct gp_clipped name;

	name = gp_short_kernel_name(gp_row_text(row, "name"), 120);
	name.text[strcspn(name.text, "<")] = '\0';
	return name.text;
}

const struct gp_schema gp_kernels = {
	GP_COLUMNS(KERNEL_COLUMNS),
	.fill = fill_kernels,
	.other_name = bare_name,
	.usual = "count",
	.needs = GP_OF_CALLS,
	.gaps = GP_NAMES("kernels-incomplete"),
	.text = { "Kernel launches",
		  GP_NAMES("gpu_ns", "wall_ns", "count", "phase", "shape", "kernel", "stack"), 6 },
	.tab = "kernels",
	.csv_first = GP_NAMES("name", "phase", "count", "grid", "block", "wall_ns", "gpu_ns"),
	.compared = { "kernel", GP_NAMES("wall_ns", "count", "gpu_ns") },
};

static const char *pinning_name(const struct gp_work_key *copy)
{
	return copy->pinning == GP_PINNED ? "pinned" : copy->pinning == GP_PAGEABLE ? "pageable" : NULL;
}

static struct gp_sentence copy_text(const struct gp_work_key *copy)
{
	return gp_sentence("%s%s%s%s", gp_copy_name(copy), pinning_name(copy) ? ", " : "",
			   pinning_name(copy) ?: "", copy->is_captured ? " (captured)" : "");
}

static void fill_copies(struct gp_rows *rows)
{
	gp_work_list list = { 0 };

	if (gp_sum_copies(&list, rows->profile))
		gp_rows_fail(rows);
	gp_each(sum, &list)
		GP_ADD_ROW(COPY_COLUMNS, GP_ORDINARY);
	gp_table_free(&list);
}

const struct gp_schema gp_copies = {
	GP_COLUMNS(COPY_COLUMNS),
	.fill = fill_copies,
	.usual = "count",
	.needs = GP_OF_CALLS,
	.gaps = GP_NAMES("kernels-incomplete"),
	.vocabulary = GP_COPY_NAMES,
	.text = { "Copies", GP_NAMES("gpu_ns", "wall_ns", "count", "bytes", "phase", "copy", "stack"), 5 },
	.tab = "copies",
	.csv_first = GP_NAMES("direction", "pinned", "phase", "count", "bytes", "wall_ns", "gpu_ns"),
	.compared = { "copy", GP_NAMES("wall_ns", "count", "bytes", "gpu_ns") },
};
