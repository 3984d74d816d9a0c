/* How a table is declared. The report in each of its forms, check, compare and sweep read nothing else about
 * it. docs/internals/architecture.md has the recipe for a new one. */
#ifndef GP_SCHEMA_H
#define GP_SCHEMA_H
#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/units.h"

/* A cell of any type may be null. */
enum gp_type {
	GP_TYPE_TEXT,
	GP_TYPE_FLAG,
	GP_TYPE_ID, /* a number that is no amount */
	GP_TYPE_COUNT,
	GP_TYPE_NS,
	GP_TYPE_CLOCK, /* a host's CLOCK_MONOTONIC */
	GP_TYPE_BYTES,
	GP_TYPE_PERCENT,
	GP_TYPE_REAL,
	GP_TYPE_NUMBER,	  /* in a unit that the row names */
	GP_TYPE_COUNTERS, /* an object, with a number for each counter */
	GP_TYPE_STACK,
	GP_TYPE_LIST,	/* of texts or numbers */
	GP_TYPE_ROWS,	/* an inner table */
	GP_TYPE_RECORD, /* an inner table of one row */
};

enum gp_column_flag {
	GP_NAME = 1 << 0, /* rules and comparisons know a row by it */
	/* The figure of several rows. Without one of these, the rows must agree. */
	GP_SUM = 1 << 1,
	GP_HIGHEST = 1 << 2,
	GP_APART = 1 << 3,   /* there is none */
	GP_POOLED = 1 << 15, /* the table's pool function works it out */
	GP_ZERO = 1 << 4,    /* a row that is absent stands for 0 */
	/* What a run must have seen in full for the figure to be true. A table may have them too. */
	GP_OF_CALLS = 1 << 5,
	GP_OF_SAMPLES = 1 << 6,
	GP_OF_PYTHON = 1 << 16,

	GP_OPTIONAL = 1 << 7,  /* JSON leaves it out where it is null */
	GP_TEXT_ONLY = 1 << 8, /* only the text report and the HTML page have it */
	GP_QUIET = 1 << 9,     /* text leaves a 0 blank */
	GP_ESTIMATE = 1 << 10, /* text marks it where the row is interpolated */
	GP_IF_ANY = 1 << 20,   /* text leaves it out where no row has it */
	GP_SYMBOL = 1 << 11,   /* text shortens a C++ name that is too wide */

	GP_OF_WAITS = 1 << 21, /* as GP_OF_CALLS */

	GP_LOWER_BOUND = 1 << 26, /* the true figure may be higher, unless its row says that it is exact */

	GP_TOTAL = GP_SUM | GP_ZERO,
};

struct gp_column {
	const char *name;
	enum gp_type type;
	unsigned flags;
	const char *title;	       /* in the text report and in comparisons */
	unsigned width;		       /* of a text there, unless all is asked for; 0 for any */
	const struct gp_schema *inner; /* of rows or a record */
};

/* The names that a table's rows can have. A rule on another is misspelt. */
enum gp_vocabulary {
	GP_ANY_NAME, /* the program's own */
	GP_CALL_NAMES,
	GP_IOCTL_NAMES,
	GP_ACTIVITY_NAMES,
	GP_FINDING_NAMES,
	GP_MEMORY_NAMES,
	GP_WAIT_NAMES,
	GP_COPY_NAMES,
};

/* Lists of names end with NULL. */
#define GP_NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct gp_rows;
struct gp_summary;

struct gp_schema {
	const struct gp_column *columns; /* the last has no name */
	void (*fill)(struct gp_rows *rows);
	/* A GP_POOLED figure of these rows together; NAN if it was not measured. Returns 0, or -ENOMEM. */
	int (*pool)(double *value, const struct gp_summary *summary, const json_t *rows, const char *column);
	unsigned needs;		 /* GP_OF_CALLS and the like */
	unsigned measured;	 /* likewise, the GP_HAS_GPU_ flags */
	const char *const *gaps; /* the notes that say that rows are missing */
	enum gp_vocabulary vocabulary;
	const char *(*other_name)(const json_t *row); /* that a rule may give a row; it may return NULL */
	const char *usual; /* what a rule means that ends with a row's name; "count" may count the rows */

	/* The rest is optional, and each part puts the table in one more place. */
	struct {
		const char *heading;
		const char *const *columns;
		unsigned row_count; /* without --top */
	} text;
	const char *tab;	      /* in the HTML page */
	const char *const *csv_first; /* the columns that lead, even without rows */
	bool has_row_for_each_phase;  /* in CSV and HTML; otherwise a phase makes columns */
	struct {
		const char *section;
		const char *const *columns; /* the first ranks the rows */
	} compared;
};

#define gp_each_column(column, schema) \
	for (const struct gp_column *column = (schema)->columns; column->name; column++)

/* NULL if there is none. */
const struct gp_column *gp_schema_column(const struct gp_schema *schema, const char *name);

static inline bool gp_type_is_number(enum gp_type type)
{
	return type >= GP_TYPE_ID && type <= GP_TYPE_NUMBER;
}

const char *gp_type_name(enum gp_type type);

/* A number of this type as people read it. */
struct gp_text gp_type_text(enum gp_type type, double value);

#endif
