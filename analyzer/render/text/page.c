/* Headings, tables and wrapped sentences for the text report. */
#include <stdarg.h>

#include "base/message.h"
#include "base/terminal.h"
#include "render/text/parts.h"

#define PAGE_COLUMNS 100
#define SITE_FUNCTIONS 2
#define ARROW " \u2192 "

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
	if (omitted_count)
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

void gp_page_site_cell(struct gp_page *page, uint32_t site)
{
	const char *names[SITE_FUNCTIONS + 1] = { gp_site_runtime_call(page->profile, site) };
	size_t count = names[0] != NULL, most = count + SITE_FUNCTIONS;
	char text[1024] = "";

	for (; site != GP_NONE && count < most; site = page->profile->frames.items[site].key.caller) {
		const struct gp_function *function = gp_frame_function(page->profile, site);

		if (!gp_function_is_own(function))
			continue;
		names[count++] = function->key.name;
		if (!strcmp(function->key.name, "main"))
			break;
	}
	while (count--)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%s",
			 gp_text_clip(names[count], 28).text, count ? ARROW : "");
	CELL(page, "%s", text);
}

void gp_page_chain_cell(struct gp_page *page, const char *outer_call, const char *call, const char *request,
			const char *detail)
{
	CELL(page, "%s%s%s%s%s%s%s", outer_call ? outer_call : "", outer_call ? ARROW : "", call ? call : "",
	     call && request ? ARROW : "", request ? request : "", detail ? " " : "", detail ? detail : "");
}

void *gp_page_need(struct gp_page *page, void *allocated)
{
	if (!allocated && !page->error)
		page->error = gp_fail_memory();
	return allocated;
}
