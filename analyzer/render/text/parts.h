/* The sections of the text report, and what they share. A section with nothing to say prints nothing. */
#ifndef GP_TEXT_PARTS_H
#define GP_TEXT_PARTS_H
#include "base/numbers.h"
#include "base/table.h"
#include "base/unit_text.h"
#include "render/text/report.h"

#define GP_NOT_MEASURED "-"

#define CELL(page, ...) gp_text_table_cell(&(page)->table, __VA_ARGS__)

struct gp_page {
	const struct gp_summary *summary;
	const struct gp_profile *profile;
	FILE *out;
	size_t top;
	struct gp_text_table table; /* being filled */
	bool has_estimates;	    /* some figure was marked with ~ */
	bool hides_omitted;	    /* it does not say how many more rows there are */
	int error;
};

/* titles: one for each column, parted by |; a > before one aligns it right. */
void gp_page_begin(struct gp_page *page, const char *titles);

/* Prints the table under its heading, if it has rows, and says how many more there are. */
void gp_page_end(struct gp_page *page, const char *heading, size_t omitted_count);

void gp_page_heading(struct gp_page *page, const char *heading);

/* Wraps a sentence at the page's width, after a lead such as "  * ". */
__attribute__((format(printf, 3, 4))) void gp_page_paragraph(struct gp_page *page, const char *lead,
							     const char *format, ...);

/* Whether a table that holds this many rows by default has room for another. */
bool gp_page_has_room(const struct gp_page *page, size_t default_rows);

/* "~" for an estimate, which the page then explains; otherwise "". */
const char *gp_page_mark(struct gp_page *page, bool is_estimate);

/* A name from the program, in this many columns unless every row was asked for. */
void gp_page_name_cell(struct gp_page *page, const char *name, unsigned columns);

/* Prints a declared table, under its own heading if heading is NULL. */
void gp_page_table(struct gp_page *page, const struct gp_schema *schema, const char *heading);

/* Passes on what was just allocated, and keeps the error if that is NULL. */
void *gp_page_need(struct gp_page *page, void *allocated);

void gp_text_phases(struct gp_page *page);
void gp_text_steps(struct gp_page *page);
void gp_text_ranks(struct gp_page *page);
void gp_text_processes(struct gp_page *page);
/* The waits come early where one holds the run up, and otherwise late. */
void gp_text_stall(struct gp_page *page);
void gp_text_waits(struct gp_page *page);
void gp_text_idle(struct gp_page *page);
void gp_text_last_stacks(struct gp_page *page);
void gp_text_memory(struct gp_page *page);
void gp_text_activities(struct gp_page *page);
void gp_text_driver_threads(struct gp_page *page);
void gp_text_threads(struct gp_page *page);
void gp_text_counters(struct gp_page *page);

#endif
