/* Fills a table. Its file lists the columns once, in a macro whose lines are
 *
 *	X(name, type, whether it was measured, value, flags, further fields of struct gp_column)
 *
 * GP_COLUMNS makes the declaration of that list, and GP_ADD_ROW makes a row. A value is worked out only if it
 * was measured and is wanted. */
#ifndef GP_ROWS_H
#define GP_ROWS_H
#include "model/callers.h"
#include "tables/json_values.h"
#include "tables/schema.h"

#define GP_ALL_ROWS SIZE_MAX

/* How much the text report wants a row. The other forms have every row. */
enum gp_interest {
	GP_ORDINARY,
	GP_NOTABLE,  /* it may pass the usual number of rows */
	GP_WITH_TOP, /* only with --top or --all */
	GP_WITH_ALL,
};

/* Set the first group, then call gp_rows_build. */
struct gp_rows {
	const struct gp_schema *schema;
	const struct gp_summary *summary;
	const void *parent;	      /* the value of the cell that holds this table */
	const struct gp_column *only; /* or NULL for all */
	bool is_for_text;
	bool is_for_page; /* every row, with the columns of the text too */
	size_t top;	  /* the most rows for text; 0 for the table's own number */

	const struct gp_profile *profile;
	size_t omitted_count;
	json_t *list; /* NULL once memory has run out */
	json_t *row;
	const struct gp_column *column;
};

/* A new list of objects, or NULL when memory has run out. */
json_t *gp_rows_build(struct gp_rows *rows);

/* The same for a table of one row, as that object. */
json_t *gp_record_build(struct gp_rows *rows);

#define GP_DECLARE_COLUMN(name_, type_, measured, value, ...) \
	{ .name = name_, .type = GP_TYPE_##type_, .flags = __VA_ARGS__ },
#define GP_COLUMNS(COLUMNS)                   \
	.columns = (const struct gp_column[]) \
	{                                     \
		COLUMNS(GP_DECLARE_COLUMN)    \
		{                             \
			0                     \
		}                             \
	}

/* These use the variable rows, which every fill function has. */
#define GP_PUT_CELL(name, type, measured, value, ...) \
	gp_rows_put(rows, gp_rows_wants_cell(rows) && (measured) ? GP_CELL_##type(value) : json_null());
#define GP_ADD_ROW(COLUMNS, interest)                \
	do {                                         \
		if (gp_rows_begin(rows, interest)) { \
			COLUMNS(GP_PUT_CELL)         \
		}                                    \
	} while (0)
#define GP_HAS(flags) gp_measured(rows->profile, flags)

/* The file and line of each frame of a stack. */
#define GP_LINES_COLUMN(X, stack) X("lines", LIST, true, gp_rows_lines(rows, stack), GP_OPTIONAL)
#define GP_PHASE_COLUMN(X, phase) X("phase", TEXT, true, gp_phase_name(phase), 0, "Phase")

#define GP_CELL_TEXT(text) json_pack("s?", (const char *)(text))
#define GP_CELL_FLAG(is_so) json_boolean(is_so)
#define GP_CELL_ID(number) json_integer(number)
#define GP_CELL_COUNT(count) gp_json_count(count)
#define GP_CELL_NS(ns) gp_json_count(ns)
#define GP_CELL_CLOCK(ns) gp_json_count(ns)
#define GP_CELL_BYTES(bytes) gp_json_count(bytes)
#define GP_CELL_PERCENT(percent) gp_json_real_if(true, percent)
#define GP_CELL_REAL(number) gp_json_real_if(true, number)
#define GP_CELL_NUMBER(number) gp_json_number_if(true, number)
#define GP_CELL_COUNTERS(object) (object)
#define GP_CELL_STACK(stack) gp_rows_stack(rows, stack)
#define GP_CELL_LIST(list) (list)
#define GP_CELL_ROWS(parent) gp_rows_inner(rows, parent)
#define GP_CELL_RECORD(parent) gp_rows_inner(rows, parent)

/* The parts of those macros. */
bool gp_rows_begin(struct gp_rows *rows, enum gp_interest interest);
bool gp_rows_wants_cell(const struct gp_rows *rows);
void gp_rows_put(struct gp_rows *rows, json_t *cell);
json_t *gp_rows_stack(const struct gp_rows *rows, uint32_t stack);
json_t *gp_rows_lines(const struct gp_rows *rows, uint32_t stack);
json_t *gp_rows_inner(const struct gp_rows *rows, const void *parent);

/* For a fill function whose own memory ran out. */
void gp_rows_fail(struct gp_rows *rows);

/* The other_name of a table whose rows are calls. */
static inline const char *gp_row_call_as_written(const json_t *row)
{
	return gp_call_as_written(gp_row_text(row, json_object_get(row, "name") ? "name" : "call"));
}

/* NULL for "". */
static inline const char *gp_unless_empty(const char *text)
{
	return text && *text ? text : NULL;
}

#endif
