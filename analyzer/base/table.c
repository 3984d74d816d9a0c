#include "base/table.h"

#include <stdarg.h>

#include "base/message.h"
#include "base/terminal.h"

void gp_text_table_column(struct gp_text_table *table, const char *title, bool is_number)
{
	struct gp_text_column *column = gp_vec_push(&table->columns);

	if (column)
		*column = (struct gp_text_column){ strdup(title), is_number };
	table->out_of_memory |= !column || !column->title;
}

void gp_text_table_cell(struct gp_text_table *table, const char *format, ...)
{
	char **cell = gp_vec_push(&table->cells);
	va_list arguments;

	va_start(arguments, format);
	if (cell && vasprintf(cell, format, arguments) < 0)
		*cell = NULL;
	va_end(arguments);
	table->out_of_memory |= !cell || !*cell;
}

static bool is_plain_number(const char *text)
{
	char *end;

	strtod(text, &end);
	return end != text && !*end && !text[strspn(text, "+-0123456789.eE")];
}

void gp_csv_put_text(const char *text, FILE *out)
{
	char first = text[strspn(text, " ")];
	/* A spreadsheet would run such a cell as a formula. */
	bool looks_like_formula = first && strchr("=+-@\t\r", first) && text[1] && !is_plain_number(text);

	if (!looks_like_formula && !strpbrk(text, ",;\"\r\n")) {
		fputs(text, out);
		return;
	}
	fputs(looks_like_formula ? "\"'" : "\"", out);
	for (; *text; text++) {
		if (*text == '"')
			fputc('"', out);
		fputc(*text, out);
	}
	fputc('"', out);
}

void gp_markdown_put_text(const char *text, FILE *out)
{
	for (const char *at = text; *at; at++) {
		/* An underscore inside a word starts no emphasis, and names are full of them. */
		bool is_inside_word = at > text && !strchr(" _", at[-1]) && !strchr(" _", at[1]);

		if (*at == '<')
			fputs("&lt;", out);
		else if (*at == '&')
			fputs("&amp;", out);
		else if (strchr("\\`*[]|~$", *at) || (*at == '_' && !is_inside_word))
			fprintf(out, "\\%c", *at);
		else
			fputc(*at, out);
	}
}

/* Row 0 holds the titles. */
static const char *cell_at(const struct gp_text_table *table, size_t row, size_t column)
{
	if (!row)
		return table->columns.items[column].title;

	size_t index = (row - 1) * table->columns.count + column;

	return index < table->cells.count ? table->cells.items[index] : "";
}

static size_t row_count(const struct gp_text_table *table)
{
	return 1 + (table->cells.count + table->columns.count - 1) / table->columns.count;
}

static int print_aligned(const struct gp_text_table *table, FILE *out)
{
	size_t *widths = calloc(table->columns.count, sizeof(*widths));

	if (!widths)
		return gp_fail_memory();
	for (size_t row = 0; row < row_count(table); row++)
		for (size_t column = 0; column < table->columns.count; column++)
			if (gp_text_width(cell_at(table, row, column)) > widths[column])
				widths[column] = gp_text_width(cell_at(table, row, column));
	for (size_t row = 0; row < row_count(table); row++) {
		size_t owed_spaces = 0; /* held back, so that no line ends in them */

		fputs(row ? "" : gp_style(out, GP_STYLE_DIM), out);
		for (size_t column = 0; column < table->columns.count; column++) {
			const char *text = cell_at(table, row, column);
			size_t padding = widths[column] - gp_text_width(text);
			bool is_number = table->columns.items[column].is_number;

			owed_spaces += 2 + (is_number ? padding : 0);
			if (*text) {
				fprintf(out, "%*s%s", (int)owed_spaces, "", text);
				owed_spaces = 0;
			}
			owed_spaces += is_number ? 0 : padding;
		}
		fprintf(out, "%s\n", row ? "" : gp_style(out, GP_STYLE_PLAIN));
	}
	free(widths);
	return 0;
}

static void print_markdown(const struct gp_text_table *table, FILE *out)
{
	for (size_t row = 0; row < row_count(table); row++) {
		for (size_t column = 0; column < table->columns.count; column++) {
			fputs(column ? " " : "| ", out);
			gp_markdown_put_text(cell_at(table, row, column), out);
			fputs(" |", out);
		}
		fputc('\n', out);
		if (row)
			continue;
		gp_each(column, &table->columns)
			fputs(column->is_number ? "|--:" : "|---", out);
		fputs("|\n", out);
	}
}

static void print_csv(const struct gp_text_table *table, FILE *out)
{
	for (size_t row = 0; row < row_count(table); row++)
		for (size_t column = 0; column < table->columns.count; column++) {
			gp_csv_put_text(cell_at(table, row, column), out);
			fputc(column + 1 < table->columns.count ? ',' : '\n', out);
		}
}

static int print_as(const struct gp_text_table *table, enum gp_table_form form, FILE *out)
{
	if (table->out_of_memory)
		return gp_fail_memory();
	if (!table->columns.count)
		return 0;
	if (form == GP_FORM_TEXT)
		return print_aligned(table, out);
	(form == GP_FORM_CSV ? print_csv : print_markdown)(table, out);
	return 0;
}

int gp_text_table_print(struct gp_text_table *table, enum gp_table_form form, FILE *out)
{
	int err = print_as(table, form, out);

	gp_text_table_free(table);
	return err;
}

void gp_text_table_free(struct gp_text_table *table)
{
	gp_each(column, &table->columns)
		free(column->title);
	gp_each(cell, &table->cells)
		free(*cell);
	gp_vec_free(&table->columns);
	gp_vec_free(&table->cells);
	table->out_of_memory = false;
}
