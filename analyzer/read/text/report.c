#include "read/text/report.h"

#include <ctype.h>
#include <math.h>

#include "base/numbers.h"
#include "read/text/forms.h"
#include "read/text/symbols.h"

struct report_reader {
	struct gp_text_builder *builder;
	struct gp_report_section section;
	bool in_row;
	bool has_flat_stacks;
	bool in_flat_stack;    /* -g flat gives a percentage, then a frame on each line */
	size_t uncounted_line; /* the first section with no event count */
};

static const char *comment_of(const char *line)
{
	return *line == '#' ? gp_skip_blanks(line + 1) : NULL;
}

/* The terminal interface shows the same lines without their #. */
static const char *heading_of(const char *line)
{
	const char *text = *line == '#' ? comment_of(line) : line;
	bool names_event = gp_after_prefix(text, "Samples:") && strstr(text, " of event");

	return names_event || gp_report_is_header(text) ? text : NULL;
}

bool gp_text_is_report(const char *line)
{
	double percent;
	const char *rest = gp_scan_percent(line, &percent);

	if (!rest)
		return heading_of(line);
	return strchr(".,", line[strspn(line, "0123456789")]) &&
	       (strchr(rest, ';') || gp_report_is_row(&(struct gp_report_header){ 0 }, line));
}

static void clear_section(struct gp_report_section *section)
{
	gp_vec_free(&section->rows);
	gp_vec_free(&section->stacks);
	gp_vec_free(&section->names);
	*section = (struct gp_report_section){ .event = GP_NONE };
}

/* Sections of one event are weighted by their counts, so each needs one. */
static int check_weights(struct report_reader *reader)
{
	const struct gp_profile *profile = reader->builder->profile;
	const struct gp_report_section *section = &reader->section;
	const struct gp_event *event = &profile->events.items[section->event];

	if (event->whole_weight > 0)
		return gp_fail_at(
			&reader->builder->lines, section->line_number,
			"a second report of the event '%s' starts here; give each report its own file",
			reader->builder->events.items[section->event].key.spelling);
	if (!section->event_count && *event->key.instance && !reader->uncounted_line)
		reader->uncounted_line = section->line_number;
	gp_each(other, &profile->events)
		if (reader->uncounted_line && other->whole_weight > 0 && other->key.name == event->key.name)
			return gp_fail_at(
				&reader->builder->lines, reader->uncounted_line,
				"this section has no '# Event count' to weight it against the other "
				"cores'; restore that line");
	return 0;
}

static int deepest_first(const void *left, const void *right)
{
	const struct gp_report_stack *a = left, *b = right;

	return a->depth != b->depth ? GP_ORDER(b->depth, a->depth) : GP_ORDER(a->line_number, b->line_number);
}

/* With -g flat, a stack's value includes those of the longer stacks that start with it. */
static void separate_flat_stacks(struct gp_report_section *section, const struct gp_report_row *row)
{
	struct gp_report_stack *stacks = section->stacks.items + row->first_stack;

	qsort(stacks, row->stack_count, sizeof(*stacks), deepest_first);
	for (struct gp_report_stack *stack = stacks; stack < stacks + row->stack_count; stack++)
		for (const struct gp_report_stack *longer = stacks;
		     stack->depth && longer->depth > stack->depth; longer++)
			if (!memcmp((const void *)&section->names.items[stack->first_name],
				    (const void *)&section->names.items[longer->first_name],
				    stack->depth * sizeof(*section->names.items)))
				stack->value = fmax(0, stack->value - longer->value);
}

static int end_section(struct report_reader *reader)
{
	struct gp_report_section *section = &reader->section;

	gp_each(row, &section->rows)
		if (reader->has_flat_stacks && row->stack_count)
			separate_flat_stacks(section, row);

	/* A section with a count and no rows is still part of the whole. */
	bool is_empty = section->event == GP_NONE || (!section->rows.count && !section->event_count);
	int err = is_empty ? 0 : check_weights(reader);

	if (!err && !is_empty)
		err = gp_report_add_section(reader->builder, section);
	clear_section(section);
	reader->in_row = reader->in_flat_stack = false;
	return err;
}

static int name_event(struct report_reader *reader, const char *spelling)
{
	reader->section.event = gp_text_event(reader->builder, spelling);
	reader->section.line_number = reader->builder->lines.line.number;
	return reader->section.event == GP_NONE ? gp_fail_memory() : 0;
}

static int read_event_count(struct report_reader *reader, const char *text)
{
	const char *colon = strchr(text, ':');
	const char *digits = gp_skip_blanks(colon ? colon + 1 : "");
	uint64_t count = 0;

	for (; isdigit((unsigned char)*digits) || (*digits && strchr(",.' ", *digits)); digits++)
		if (isdigit((unsigned char)*digits) && (__builtin_mul_overflow(count, 10, &count) ||
							__builtin_add_overflow(count, *digits - '0', &count)))
			break;
	if (!colon || *digits)
		return gp_fail_line(&reader->builder->lines,
				    "the event count is no whole number; restore perf's line");

	int err = reader->section.rows.count ? end_section(reader) : 0;

	reader->section.event_count = count;
	return err;
}

static int read_samples_line(struct report_reader *reader, char *text)
{
	char *open = strchr(text, '\'');
	char *close = open ? strchr(open + 1, '\'') : NULL;
	int err = end_section(reader);

	if (err)
		return err;
	if (!close)
		return gp_fail_line(&reader->builder->lines,
				    "the event's 'name' is missing; restore perf's line");
	*close = '\0';
	if (strstr(open, ", ") || strstr(open, " { "))
		return gp_fail_line(&reader->builder->lines,
				    "several events share this section; run perf report with --no-group");

	const char *count = strstr(close + 1, "Event count");

	err = name_event(reader, open + 1);
	return err || !count ? err : read_event_count(reader, count);
}

static int read_heading(struct report_reader *reader, char *text)
{
	if (gp_after_prefix(text, "Samples:"))
		return read_samples_line(reader, text);

	int err = reader->section.rows.count ? end_section(reader) : 0;
	const char *cause = err ? NULL : gp_report_parse_header(&reader->section.header, text);

	return cause ? gp_fail_line(&reader->builder->lines, "%s", cause) : err;
}

static int read_comment(struct report_reader *reader, const char *line)
{
	const char *comment = comment_of(line);

	if (gp_after_prefix(comment, "Event count"))
		return read_event_count(reader, comment);
	if (*comment == '.' && !comment[strspn(comment, ". ")])
		gp_report_parse_dots(&reader->section.header, line);
	return gp_text_add_comment(reader->builder, comment);
}

static struct gp_report_row *add_row(struct report_reader *reader, const char *command, uint32_t tid)
{
	struct gp_report_section *section = &reader->section;

	if (section->event == GP_NONE && name_event(reader, "unknown"))
		return NULL;

	uint32_t thread = gp_text_thread(reader->builder, command, 0, tid);
	struct gp_report_row *row = thread == GP_NONE ? NULL : gp_vec_push(&section->rows);

	if (row)
		*row = (struct gp_report_row){ .key = { thread, GP_NONE, section->event, GP_NONE },
					       .function = GP_NONE,
					       .line_number = reader->builder->lines.line.number,
					       .first_stack = section->stacks.count };
	reader->in_row = row;
	reader->in_flat_stack = false;
	return row;
}

static int take_function(struct gp_profile *profile, struct gp_report_row *row,
			 const struct gp_report_cells *cells)
{
	row->is_kernel = cells->symbol ? cells->is_kernel : gp_after_prefix(cells->module, "[kernel") != NULL;
	row->function =
		gp_text_function(profile, cells->symbol ? cells->symbol : "", cells->module, row->is_kernel);
	row->symbol = cells->symbol ? gp_strings_add(&profile->strings, cells->symbol) : NULL;
	return row->function == GP_NONE || (cells->symbol && !row->symbol) ? gp_fail_memory() : 0;
}

static int read_row(struct report_reader *reader)
{
	struct gp_report_section *section = &reader->section;
	const struct gp_lines *lines = &reader->builder->lines;
	struct gp_report_cells cells;
	const char *cause = gp_report_parse_row(&section->header, &lines->line, &cells);
	bool is_first = true;

	if (cause)
		return gp_fail_line(lines, "%s", cause);
	for (size_t i = 0; is_first && i < section->rows.count; i++)
		is_first = section->rows.items[i].is_cut_off;
	if (!is_first && cells.has_children != section->has_children)
		return gp_fail_line(lines,
				    "rows with and without a Children column are mixed; keep one report");
	section->has_children = cells.has_children;
	section->has_samples = cells.has_samples;

	struct gp_report_row *row = add_row(reader, cells.command, cells.tid);

	if (!row)
		return gp_fail_memory();
	row->key.cpu = cells.cpu;
	row->self_percent = cells.self_percent;
	row->children_percent = cells.children_percent;
	row->samples = cells.samples;
	row->period = cells.period;
	return take_function(reader->builder->profile, row, &cells);
}

static int add_frames(struct report_reader *reader, char *frames)
{
	struct gp_report_section *section = &reader->section;
	struct gp_report_stack *stack = &section->stacks.items[section->stacks.count - 1];

	/* perf report -t joins frames with its separator. In a C++ name, a space follows each comma. */
	for (char *at = frames; section->header.separator && (at = strchr(at, section->header.separator));
	     at++)
		if (at[1] != ' ')
			*at = ';';
	for (const char *frame; (frame = gp_text_next_frame(&frames)); stack->depth++) {
		const char *name = gp_strings_add(&reader->builder->profile->strings, frame);
		const char **added = name ? gp_vec_push(&section->names) : NULL;

		if (!added)
			return gp_fail_memory();
		*added = name;
	}
	if (stack->depth >= GP_MAX_STACK_DEPTH)
		return gp_fail_line(&reader->builder->lines,
				    "more than %u frames; use 'perf report --max-stack'",
				    GP_MAX_STACK_DEPTH - 1);
	return 0;
}

static int read_stack(struct report_reader *reader, double value, bool is_percent, char *frames)
{
	struct gp_report_section *section = &reader->section;

	if (!reader->in_row) {
		struct gp_report_row *row = add_row(reader, "", 0);

		if (!row)
			return gp_fail_memory();
		row->is_cut_off = true;
	}
	struct gp_report_stack *stack = gp_vec_push(&section->stacks);

	if (!stack)
		return gp_fail_memory();
	*stack = (struct gp_report_stack){ value, is_percent, reader->builder->lines.line.number,
					   section->names.count, 0 };
	section->rows.items[section->rows.count - 1].stack_count++;
	reader->in_flat_stack = !*frames;
	reader->has_flat_stacks |= !*frames;
	return *frames ? add_frames(reader, frames) : 0;
}

static int fail_line(const struct report_reader *reader, const char *text)
{
	const struct gp_lines *lines = &reader->builder->lines;

	if (*text == '|' || (gp_after_prefix(text, "--") && text[strspn(text, "-")]))
		return gp_fail_line(
			lines,
			"a call graph drawn as a tree; run 'perf report --stdio -g folded', or -g none");
	return gp_fail_line(lines,
			    "'%.60s' is neither a row nor a stack of 'perf report'; mend or remove the line",
			    text);
}

static int read_line(struct report_reader *reader, char *text)
{
	const char *heading = heading_of(text);
	double value;
	uint64_t count;

	if (heading)
		return read_heading(reader, (char *)heading);
	if (*text == '#')
		return read_comment(reader, text);
	if (!strcmp(text, "...") || !strcmp(text, "\u2026") || !strcmp(text, "[...]")) {
		reader->in_row = reader->in_flat_stack = false;
		return 0;
	}
	if (gp_report_is_row(&reader->section.header, text))
		return read_row(reader);

	char *rest = gp_scan_percent(text, &value);

	if (rest && (!*rest || isblank((unsigned char)*rest)))
		return read_stack(reader, value, true, gp_skip_blanks(rest));
	if (reader->in_flat_stack && !strchr(text, '%'))
		return add_frames(reader, text);
	rest = gp_scan_integer(text, &count);
	if (reader->in_row && rest && isblank((unsigned char)*rest) && !strchr(rest, '%'))
		return read_stack(reader, (double)count, false, gp_skip_blanks(rest));
	return fail_line(reader, text);
}

int gp_text_read_report(struct gp_text_builder *builder)
{
	struct report_reader reader = { .builder = builder, .section = { .event = GP_NONE } };
	int err = 0;

	builder->profile->measured |= GP_HAS_BARE_ROWS;
	while (!err && (err = gp_lines_next(&builder->lines)) > 0)
		err = read_line(&reader, builder->lines.line.text);
	if (!err)
		err = end_section(&reader);
	clear_section(&reader.section);
	if (!err && !builder->profile->threads.count)
		return gp_fail_line(&builder->lines,
				    "the report ends without a row; check the command that made it");
	return err;
}
