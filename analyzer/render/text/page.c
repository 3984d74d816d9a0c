/* Headings, tables and wrapped sentences for the text report. */
#include <stdarg.h>

#include "base/message.h"
#include "base/short_name.h"
#include "base/terminal.h"
#include "render/text/parts.h"

#define PAGE_COLUMNS 100

void gp_page_begin(struct gp_page *page, const char *titles)
{
	for (const char *at = titles;; at++) {
		bool is_number = *at == '>';
		int length = (int)strcspn(at += is_number, "|");
		char title[64];

		snprintf(title, sizeof(title), "%.*s", length, at);
		gp_text_table_column(&page->table, title, is_number);
		if (!*(at += length))
			return;
	}
}

void gp_page_heading(struct gp_page *page, const char *heading)
{
	fprintf(page->out, "\n%s%s%s\n", gp_style(page->out, GP_STYLE_BOLD), heading,
		gp_style(page->out, GP_STYLE_PLAIN));
}

void gp_page_end(struct gp_page *page, const char *heading, size_t omitted_count)
{
	if (!page->table.cells.count && !page->table.out_of_memory) {
		gp_text_table_free(&page->table);
		return;
	}
	if (heading)
		gp_page_heading(page, heading);
	if (gp_text_table_print(&page->table, GP_FORM_TEXT, page->out))
		page->error = -ENOMEM;
	if (omitted_count && !page->hides_omitted)
		fprintf(page->out, "  %s... %s more%s\n", gp_style(page->out, GP_STYLE_DIM),
			COUNT(omitted_count), gp_style(page->out, GP_STYLE_PLAIN));
}

void gp_page_paragraph(struct gp_page *page, const char *lead, const char *format, ...)
{
	size_t indent = gp_text_width(lead), column = indent;
	char *text, *rest;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	if (!text) {
		page->error = gp_fail_memory();
		return;
	}
	fputs(lead, page->out);
	for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
		if (column > indent && column + 1 + gp_text_width(word) > PAGE_COLUMNS) {
			fprintf(page->out, "\n%*s", (int)indent, "");
			column = indent;
		}
		fprintf(page->out, "%s%s", column > indent ? " " : "", word);
		column += (column > indent) + gp_text_width(word);
	}
	fputc('\n', page->out);
	free(text);
}

bool gp_page_has_room(const struct gp_page *page, size_t default_rows)
{
	return page->table.cells.count / gp_max(1, page->table.columns.count) <
	       (page->top ? page->top : default_rows);
}

const char *gp_page_mark(struct gp_page *page, bool is_estimate)
{
	page->has_estimates |= is_estimate;
	return is_estimate ? "~" : "";
}

void gp_page_name_cell(struct gp_page *page, const char *name, unsigned columns)
{
	CELL(page, "%s", page->top == GP_ALL_ROWS ? name : gp_text_clip(name, columns).text);
}

static void put_cell(struct gp_page *page, const struct gp_column *column, const json_t *row)
{
	const json_t *cell = json_object_get(row, column->name);
	bool is_estimate = column->flags & GP_ESTIMATE && json_is_true(json_object_get(row, "interpolated"));

	if (json_is_null(cell))
		CELL(page, GP_NOT_MEASURED);
	else if (json_is_boolean(cell))
		CELL(page, "%s", json_is_true(cell) ? "yes" : "no");
	else if (column->flags & GP_SYMBOL && page->top != GP_ALL_ROWS &&
		 json_string_length(cell) > column->width)
		CELL(page, "%s", gp_short_name(json_string_value(cell), column->width).text);
	else if (column->width)
		gp_page_name_cell(page, gp_row_text(row, column->name), column->width);
	else if (!json_is_number(cell) || (column->flags & GP_QUIET && !json_number_value(cell)))
		CELL(page, "%s", gp_row_text(row, column->name));
	else
		CELL(page, "%s%s", gp_page_mark(page, is_estimate),
		     gp_type_text(column->type, json_number_value(cell)).text);
}

static bool is_shown(const struct gp_column *column, const json_t *list)
{
	if (!(column->flags & GP_IF_ANY))
		return true;
	gp_each_row(row, list)
		if (!json_is_null(json_object_get(row, column->name)))
			return true;
	return false;
}

void gp_page_table(struct gp_page *page, const struct gp_schema *schema, const char *heading)
{
	struct gp_rows rows = {
		.schema = schema, .summary = page->summary, .is_for_text = true, .top = page->top
	};
	json_t *list = gp_page_need(page, gp_rows_build(&rows));

	for (const char *const *name = schema->text.columns; *name; name++) {
		const struct gp_column *column = gp_schema_column(schema, *name);

		if (is_shown(column, list))
			gp_text_table_column(&page->table, column->title, gp_type_is_number(column->type));
	}
	gp_each_row(row, list)
		for (const char *const *name = schema->text.columns; *name; name++)
			if (is_shown(gp_schema_column(schema, *name), list))
				put_cell(page, gp_schema_column(schema, *name), row);
	gp_page_end(page, heading ?: schema->text.heading, rows.omitted_count);
	json_decref(list);
}

void *gp_page_need(struct gp_page *page, void *allocated)
{
	if (!allocated && !page->error)
		page->error = gp_fail_memory();
	return allocated;
}
