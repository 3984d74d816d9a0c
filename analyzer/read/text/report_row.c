#include <ctype.h>

#include "read/text/report.h"

#define CUT_ROW "this row lacks a column; mend or remove it"
#define NO_PERCENT "a percentage from 0 to 100 is missing; mend or remove the row"
#define GROUPED "several events share these columns; restore the '# Samples' line that names them"

static const struct {
	const char *title;
	enum gp_report_column column;
} titles[] = {
	{ "Overhead", GP_REPORT_SELF },		  { "Self", GP_REPORT_SELF },
	{ "Children", GP_REPORT_CHILDREN },	  { "Samples", GP_REPORT_SAMPLES },
	{ "Period", GP_REPORT_PERIOD },		  { "Command", GP_REPORT_COMMAND },
	{ "Pid:Command", GP_REPORT_TID_COMMAND }, { "Shared Object", GP_REPORT_MODULE },
	{ "Symbol", GP_REPORT_SYMBOL },		  { "CPU", GP_REPORT_CPU },
};

/* The [k] or [.] before a symbol. */
static char *find_marker(const char *text)
{
	for (const char *at = text; (at = strchr(at, '[')); at++)
		if (at[1] && strchr("k.guH", at[1]) && at[2] == ']' &&
		    (!at[3] || isblank((unsigned char)at[3])) &&
		    (at == text || (!isalnum((unsigned char)at[-1]) && at[-1] != '_')))
			return (char *)at;
	return NULL;
}

/* Columns are apart by a tab, or by two spaces or more. */
static char *find_gap(const char *text)
{
	while (*text && *text != '\t' && !(text[0] == ' ' && isblank((unsigned char)text[1])))
		text++;
	return (char *)text;
}

static size_t count_cells(const char *text)
{
	size_t count = 0;

	for (; *text; count++)
		text = gp_skip_blanks(find_gap(text));
	return count;
}

/* Cuts off the next cell. NULL at the end. */
static char *next_cell(char **text, char separator)
{
	char *cell = gp_skip_blanks(*text);
	double percent;
	char *after_percent = gp_scan_percent(cell, &percent);
	char *end = separator ? strchrnul(after_percent ? after_percent : cell, separator) : find_gap(cell);

	if (!*cell)
		return NULL;
	*text = *end ? end + 1 : end;
	*end = '\0';
	return gp_trim(cell);
}

static bool has_column(const struct gp_report_header *header, enum gp_report_column column)
{
	for (size_t i = 0; i < header->column_count; i++)
		if (header->columns[i] == column)
			return true;
	return false;
}

static const char *after_first_title(const char *comment)
{
	static const char *const first_titles[] = { "Overhead", "Children", "Self", "Latency" };
	const char *rest = NULL;

	for (size_t i = 0; !rest && i < GP_COUNT(first_titles); i++)
		rest = gp_after_prefix(comment, first_titles[i]);
	return rest;
}

bool gp_report_is_header(const char *comment)
{
	const char *rest = after_first_title(comment);

	if (!rest || isalnum((unsigned char)*rest))
		return false;
	return find_gap(rest) == rest ? *rest
				      : strstr(rest, "Symbol") &&
						(strstr(rest, "Command") || strstr(rest, "Shared Object") ||
						 ispunct((unsigned char)*gp_skip_blanks(rest)));
}

/* One title, or those of --hierarchy: "Command / Shared Object+Symbol". */
static bool add_columns(struct gp_report_header *header, const char *title)
{
	bool has_levels = strstr(title, " / ");

	for (header->level_count += has_levels; *title; header->column_count++) {
		size_t length = strcspn(title, has_levels ? "/+" : "");
		size_t name_bytes = length - (title[length] == '/' && length);

		if (header->column_count == GP_REPORT_MAX_COLUMNS)
			return false;
		for (size_t i = 0; i < GP_COUNT(titles); i++)
			if (strlen(titles[i].title) == name_bytes &&
			    !strncmp(title, titles[i].title, name_bytes))
				header->columns[header->column_count] = titles[i].column;
		header->levels[header->column_count] = has_levels ? header->level_count : 0;
		header->level_count += title[length] == '/';
		title = gp_skip_blanks(title + length + (title[length] != '\0'));
	}
	return true;
}

const char *gp_report_parse_header(struct gp_report_header *header, char *comment)
{
	char after = *gp_skip_blanks(after_first_title(comment));

	*header = (struct gp_report_header){ .separator = ispunct((unsigned char)after) ? after : '\0' };
	/* Pasting has shrunk the gaps, so the rows must speak for themselves. */
	if (!header->separator && count_cells(comment) == 1)
		return NULL;
	for (const char *title; (title = next_cell(&comment, header->separator));)
		if (!add_columns(header, title))
			return "too many columns; give perf report fewer --sort keys";
	if (!has_column(header, GP_REPORT_SYMBOL) && !has_column(header, GP_REPORT_COMMAND) &&
	    !has_column(header, GP_REPORT_MODULE) && !has_column(header, GP_REPORT_TID_COMMAND))
		return "no column names a function; run perf report with --sort comm,dso,sym, and without -w";
	return has_column(header, GP_REPORT_SELF) ? NULL
						  : "no column gives self time; run perf report without -F";
}

void gp_report_parse_dots(struct gp_report_header *header, const char *line)
{
	size_t count = 0;

	for (const char *at = line; (at = strchr(at, '.')) && count < GP_REPORT_MAX_COLUMNS;
	     at += strspn(at, "."))
		header->starts[count++] = at - line;
	header->has_starts = count == header->column_count && !header->level_count;
}

bool gp_report_is_row(const struct gp_report_header *header, const char *line)
{
	double percent;
	const char *rest = gp_scan_percent(line, &percent);

	if (!rest || !*rest)
		return false;

	const char *next = gp_skip_blanks(rest);

	if (find_marker(rest) || (header->separator && *next == header->separator))
		return true;
	return (find_gap(rest) == rest && !strchr(rest, ';')) || gp_scan_percent(next, &percent);
}

static const char *take_symbol(struct gp_report_cells *cells, char *text)
{
	char *marker = find_marker(text);

	if (!marker || !*gp_skip_blanks(marker + 3))
		return "this row lacks its symbol, as in '[k] name'; mend or remove it";
	cells->is_kernel = marker[1] == 'k' || marker[1] == 'g';
	cells->symbol = gp_skip_blanks(marker + 3);
	return NULL;
}

static bool is_amount(enum gp_report_column column)
{
	return column >= GP_REPORT_SELF && column <= GP_REPORT_PERIOD;
}

/* Takes a number for each event of the group, and moves on past them. */
static const char *take_amounts(struct gp_report_cells *cells, enum gp_report_column column, char **text)
{
	cells->has_children |= column == GP_REPORT_CHILDREN;
	cells->has_samples |= column == GP_REPORT_SAMPLES;
	for (struct gp_report_amount *amount = cells->amounts; amount < cells->amounts + cells->group_size;
	     amount++) {
		double *percent =
			column == GP_REPORT_SELF ? &amount->self_percent : &amount->children_percent;

		if (column == GP_REPORT_SAMPLES || column == GP_REPORT_PERIOD) {
			*text = gp_scan_integer(*text, column == GP_REPORT_SAMPLES ? &amount->samples
										   : &amount->period);
			if (!*text || isalnum((unsigned char)**text) || **text == '.')
				return "a count is no whole number; mend or remove the row";
		} else if (!(*text = gp_scan_percent(*text, percent)) || *percent > 100) {
			return NO_PERCENT;
		}
		*text = gp_skip_blanks(*text);
	}
	return NULL;
}

static const char *take_amount_cell(struct gp_report_cells *cells, enum gp_report_column column, char *text)
{
	const char *cause = take_amounts(cells, column, &text);

	if (cause || !*text)
		return cause;
	return isdigit((unsigned char)*text) ? GROUPED : "a number has text after it; mend or remove the row";
}

static void take_tid_command(struct gp_report_cells *cells, const char *text)
{
	const char *colon = strchr(text, ':');
	uint64_t tid;

	cells->command = colon ? colon + 1 : text;
	if (gp_scan_integer(text, &tid) == colon && colon && tid <= UINT32_MAX)
		cells->tid = (uint32_t)tid;
}

static const char *take_cell(struct gp_report_cells *cells, enum gp_report_column column, char *text)
{
	uint64_t cpu;

	if (is_amount(column))
		return take_amount_cell(cells, column, text);
	if (column != GP_REPORT_SYMBOL && find_marker(text) == text)
		return "a symbol in a column not titled Symbol; restore perf's header and spaces, or use --sort comm,dso,sym";
	switch (column) {
	case GP_REPORT_COMMAND:
		cells->command = text;
		return NULL;
	case GP_REPORT_TID_COMMAND:
		take_tid_command(cells, text);
		return NULL;
	case GP_REPORT_MODULE:
		cells->module = text;
		return NULL;
	case GP_REPORT_SYMBOL:
		return take_symbol(cells, text);
	case GP_REPORT_CPU:
		cells->cpu = gp_scan_integer(text, &cpu) && cpu < GP_MAX_CPUS ? (uint32_t)cpu : GP_NONE;
		return NULL;
	default:
		return NULL;
	}
}

static bool is_aligned(const struct gp_report_header *header, const struct gp_line *line)
{
	size_t length = strlen(line->text);

	for (size_t i = 1; header->has_starts && i < header->column_count; i++) {
		size_t start = header->starts[i] - line->indent;

		if (header->starts[i] < line->indent + 3 || start >= length || line->text[start - 1] != ' ' ||
		    line->text[start - 2] != ' ')
			return false;
	}
	return header->has_starts;
}

/* Positions are right even for a thread whose name is empty, or holds two spaces in a row. */
static const char *parse_by_position(const struct gp_report_header *header, const struct gp_line *line,
				     struct gp_report_cells *cells)
{
	for (size_t i = header->column_count; i--;) {
		char *cell = line->text + (i ? header->starts[i] - line->indent : 0);
		const char *cause = take_cell(cells, header->columns[i], gp_trim(cell));

		if (cause)
			return cause;
		if (i)
			cell[-1] = '\0';
	}
	return NULL;
}

static const char *parse_by_gaps(const struct gp_report_header *header, char *text,
				 struct gp_report_cells *cells)
{
	for (size_t i = 0; i < header->column_count; i++) {
		bool is_last = i + 1 == header->column_count ||
			       (header->levels[i] && header->levels[i + 1] > cells->level);
		const char *cause = NULL;

		if (header->levels[i] && header->levels[i] != cells->level)
			continue;
		if (is_amount(header->columns[i]) && !header->separator && !is_last) {
			text = gp_skip_blanks(text);
			cause = take_amounts(cells, header->columns[i], &text);
			if (!cause && !is_amount(header->columns[i + 1]) && header->columns[i + 1] &&
			    gp_scan_percent(text, &(double){ 0 }))
				cause = GROUPED;
		} else {
			char *cell = is_last ? gp_skip_blanks(text) : next_cell(&text, header->separator);

			cause = cell && *cell ? take_cell(cells, header->columns[i], cell) : CUT_ROW;
		}
		if (cause)
			return cause;
	}
	return NULL;
}

static bool looks_like_module(const char *text)
{
	return *text == '[' || *text == '/' || strstr(text, ".so");
}

/* Where the module starts in "COMMAND MODULE". It has no spaces, unless it is perf's "[JIT] tid 12". */
static char *find_module(char *text)
{
	char *start = strstr(text, "[JIT] tid ");

	if (start)
		return start;
	start = text + strlen(text);
	while (start > text && !isblank((unsigned char)start[-1]))
		start--;
	return start;
}

static void take_command_and_module(struct gp_report_cells *cells, char *text)
{
	size_t count = count_cells(text);
	uint64_t number;

	for (; count > 2 && gp_scan_integer(text, &number) == find_gap(text); count--)
		text = gp_skip_blanks(find_gap(text));

	char *module = count > 1 ? text : find_module(text);

	while (count-- > 1)
		module = gp_skip_blanks(find_gap(module));
	if (module > text) {
		module[-1] = '\0';
		cells->command = gp_trim(text);
		cells->module = module;
	} else {
		*(looks_like_module(text) ? &cells->module : &cells->command) = text;
	}
}

/* perf's default columns: [CHILDREN] SELF [COUNTS] COMMAND MODULE SYMBOL. */
static const char *parse_by_shape(char *text, struct gp_report_cells *cells)
{
	size_t count = 0;

	for (const char *at = text; (at = gp_scan_percent(gp_skip_blanks(at), &(double){ 0 }));)
		count++;

	const char *cause = count > cells->group_size ? take_amounts(cells, GP_REPORT_CHILDREN, &text) : NULL;

	cause = cause ?: take_amounts(cells, GP_REPORT_SELF, &text);
	if (!cause && cells->has_children &&
	    (count > 2 * cells->group_size ||
	     cells->amounts->children_percent < cells->amounts->self_percent))
		return "cannot tell what these percentages are; include perf's header";
	cause = cause ?: take_symbol(cells, text);
	if (cause)
		return cause;
	*find_marker(text) = '\0';
	take_command_and_module(cells, gp_trim(text));
	return NULL;
}

const char *gp_report_parse_row(const struct gp_report_header *header, const struct gp_line *line,
				struct gp_report_cells *cells)
{
	if (is_aligned(header, line))
		return parse_by_position(header, line, cells);
	if (header->column_count &&
	    (header->separator || header->level_count || count_cells(line->text) >= header->column_count))
		return parse_by_gaps(header, line->text, cells);
	if (header->column_count && (count_cells(line->text) > 1 || !has_column(header, GP_REPORT_SYMBOL)))
		return CUT_ROW;
	return parse_by_shape(line->text, cells);
}
