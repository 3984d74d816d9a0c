/* A table of text cells, printed aligned, as Markdown or as CSV. Each form escapes what it must. */
#ifndef GP_TEXT_TABLE_H
#define GP_TEXT_TABLE_H
#include <stdio.h>

#include "gp_containers.h"

enum gp_table_form {
	GP_FORM_TEXT,
	GP_FORM_MARKDOWN,
	GP_FORM_CSV
};

struct gp_text_column {
	char *title;
	bool is_number; /* aligned right */
};

/* A zeroed table is empty. Add every column, then the cells row by row. */
struct gp_text_table {
	GP_VEC(struct gp_text_column) columns;
	GP_VEC(char *) cells;
	bool out_of_memory;
};

void gp_text_table_column(struct gp_text_table *table, const char *title, bool is_number);
__attribute__((format(printf, 2, 3))) void gp_text_table_cell(struct gp_text_table *table, const char *format,
							      ...);

/* Prints the table and empties it. Returns 0, or -ENOMEM after a message. */
int gp_text_table_print(struct gp_text_table *table, enum gp_table_form form, FILE *out);
void gp_text_table_free(struct gp_text_table *table);

/* One cell, for those who print rows as they go. */
void gp_csv_put_text(const char *text, FILE *out);
void gp_markdown_put_text(const char *text, FILE *out);

#endif
