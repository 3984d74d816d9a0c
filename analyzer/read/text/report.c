#include "read/text/report.h"

#include <ctype.h>

#include "read/text/forms.h"
#include "read/text/symbols.h"

/* How much further right each level of --hierarchy starts. */
#define LEVEL_STEP 3
#define MIXED "trees and other stacks are mixed; keep one report"

struct report_reader {
	struct gp_text_builder *builder;
	struct gp_report_section section;
	bool in_row;
	bool in_tree;
	bool in_flat_stack;	      /* -g flat gives a percentage, then a frame on each line */
	struct gp_report_cells above; /* the latest row of --hierarchy, with its strings kept */
	size_t first_level_column;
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
	gp_vec_free(&section->members);
	gp_vec_free(&section->member_amounts);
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
				"cores'; restore that line, or run perf report with --no-group");
	return 0;
}

/* A group's count is the sum of its events'. So each has its own only where the rows give all the periods. */
static void split_event_count(const struct gp_report_section *section, uint64_t *counts)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < section->member_amounts.count; i++) {
		counts[i % (section->members.count + 1)] += section->member_amounts.items[i].period;
		sum += section->member_amounts.items[i].period;
	}
	if (!section->members.count)
		counts[0] = section->event_count;
	else if (sum != section->event_count)
		memset(counts, 0, GP_REPORT_MAX_GROUP * sizeof(*counts));
}

static int add_events(struct report_reader *reader)
{
	struct gp_report_section *section = &reader->section;
	uint64_t counts[GP_REPORT_MAX_GROUP] = { 0 };

	split_event_count(section, counts);
	section->event_count = counts[0];

	int err = check_weights(reader) ?: gp_report_settle_stacks(section, &reader->builder->lines) ?:
		  gp_report_add_section(reader->builder, section);

	for (size_t member = 1; !err && member <= section->members.count; member++) {
		size_t at = member;

		section->event = section->members.items[member - 1];
		section->event_count = counts[member];
		gp_each(row, &section->rows) {
			row->key.event = section->event;
			row->stack_count = 0;
			if (!row->is_cut_off) {
				row->amount = section->member_amounts.items[at];
				at += section->members.count + 1;
			}
		}
		err = check_weights(reader) ?: gp_report_add_section(reader->builder, section);
	}
	if (err || !section->members.count || !section->stacks.count)
		return err;
	return gp_profile_note(
		reader->builder->profile, "group-stacks",
		"perf report gives stacks only for a group's first event; --no-group gives all.");
}

static int end_section(struct report_reader *reader)
{
	struct gp_report_section *section = &reader->section;
	/* A section with a count and no rows is still part of the whole. */
	bool is_empty = section->event == GP_NONE || (!section->rows.count && !section->event_count);
	int err = is_empty ? 0 : add_events(reader);

	clear_section(section);
	reader->in_row = reader->in_flat_stack = reader->in_tree = false;
	reader->above.level = 0;
	return err;
}

static int name_event(struct report_reader *reader, const char *spelling)
{
	reader->section.event = gp_text_event(reader->builder, spelling);
	reader->section.line_number = reader->builder->lines.line.number;
	return reader->section.event == GP_NONE ? gp_fail_memory() : 0;
}

/* "cycles", or a group: "cycles, instructions" or "anon group { cycles, instructions }". */
static int name_events(struct report_reader *reader, char *names)
{
	char *open = strstr(names, " { "), *close = open ? strstr(open + 2, " }") : NULL;

	if (close) {
		*close = '\0';
		names = gp_skip_blanks(open + 2);
	}
	for (char *name = names, *comma; name; name = comma ? comma + 2 : NULL) {
		if ((comma = strstr(name, ", ")))
			*comma = '\0';
		if (name == names) {
			if (name_event(reader, name))
				return -ENOMEM;
			continue;
		}
		if (reader->section.members.count + 1 == GP_REPORT_MAX_GROUP)
			return gp_fail_line(
				&reader->builder->lines,
				"too many events share this section; run perf report with --no-group");

		uint32_t *member = gp_vec_push(&reader->section.members);

		if (!member || (*member = gp_text_event(reader->builder, name)) == GP_NONE)
			return gp_fail_memory();
	}
	return 0;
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

	const char *count = strstr(close + 1, "Event count");

	err = name_events(reader, open + 1);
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
	reader->in_flat_stack = reader->in_tree = false;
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

/* A row of --hierarchy has the names of the rows above it. Returns NULL, or what is wrong. */
static const char *find_level(struct report_reader *reader, struct gp_report_cells *cells)
{
	const struct gp_line *line = &reader->builder->lines.line;
	size_t column = line->indent + strcspn(line->text, "%");

	if (!reader->above.level)
		reader->first_level_column = column;

	size_t steps = (column - reader->first_level_column) / LEVEL_STEP;

	if (column != reader->first_level_column + steps * LEVEL_STEP || steps > reader->above.level ||
	    steps >= reader->section.header.level_count)
		return "this row is at no level of the hierarchy; keep perf's spaces, or leave --hierarchy out";
	if (steps)
		*cells = reader->above;
	cells->level = (uint8_t)(steps + 1);
	return NULL;
}

static int keep_level(struct report_reader *reader, const struct gp_report_cells *cells)
{
	struct gp_strings *strings = &reader->builder->profile->strings;
	struct gp_report_cells *above = &reader->above;

	*above = *cells;
	above->command = gp_strings_add(strings, cells->command);
	above->module = gp_strings_add(strings, cells->module);
	above->symbol = cells->symbol ? gp_strings_add(strings, cells->symbol) : NULL;
	reader->in_row = reader->in_flat_stack = reader->in_tree = false;
	return above->command && above->module && !above->symbol == !cells->symbol ? 0 : gp_fail_memory();
}

static int read_row(struct report_reader *reader)
{
	struct gp_report_section *section = &reader->section;
	const struct gp_lines *lines = &reader->builder->lines;
	struct gp_report_cells cells = {
		.group_size = section->members.count + 1, .command = "", .module = "", .cpu = GP_NONE
	};
	const char *cause = section->header.level_count ? find_level(reader, &cells) : NULL;
	bool is_first = true;

	if (cause || (cause = gp_report_parse_row(&section->header, &lines->line, &cells)))
		return gp_fail_line(lines, "%s", cause);
	if (cells.level && keep_level(reader, &cells))
		return -ENOMEM;
	if (cells.level < section->header.level_count)
		return 0;
	for (size_t i = 0; is_first && i < section->rows.count; i++)
		is_first = section->rows.items[i].is_cut_off;
	if (!is_first && cells.has_children != section->has_children)
		return gp_fail_line(lines,
				    "rows with and without a Children column are mixed; keep one report");
	section->has_children = cells.has_children;
	section->has_samples = cells.has_samples;

	struct gp_report_row *row = add_row(reader, cells.command, cells.tid);
	struct gp_report_amount *amounts =
		row ? gp_vec_extend(&section->member_amounts, cells.group_size) : NULL;

	if (!amounts)
		return gp_fail_memory();
	memcpy(amounts, cells.amounts, cells.group_size * sizeof(*amounts));
	row->key.cpu = cells.cpu;
	row->amount = cells.amounts[0];
	return take_function(reader->builder->profile, row, &cells);
}

/* -g address gives each frame as "solve app.c:12". */
static const char *without_source(char *frame)
{
	char *space = strrchr(frame, ' '), *colon = space ? strrchr(space, ':') : NULL;

	if (colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")] && !strchr(frame, '/'))
		*space = '\0';
	return frame;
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
	for (char *frame; (frame = gp_text_next_frame(&frames)); stack->depth++) {
		const char *name = gp_strings_add(&reader->builder->profile->strings, without_source(frame));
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

	if (section->has_trees)
		return gp_fail_line(&reader->builder->lines, MIXED);
	if (!reader->in_row) {
		struct gp_report_row *row = add_row(reader, "", 0);

		if (!row)
			return gp_fail_memory();
		row->is_cut_off = true;
	}
	struct gp_report_stack *stack = gp_vec_push(&section->stacks);

	if (!stack)
		return gp_fail_memory();
	*stack = (struct gp_report_stack){ .value = value,
					   .is_percent = is_percent,
					   .line_number = reader->builder->lines.line.number,
					   .first_name = section->names.count };
	section->rows.items[section->rows.count - 1].stack_count++;
	reader->in_flat_stack = !*frames;
	section->has_flat_stacks |= !*frames;
	return *frames ? add_frames(reader, frames) : 0;
}

static int read_tree_line(struct report_reader *reader)
{
	struct gp_report_section *section = &reader->section;
	char *frame;

	reader->in_tree = true;
	if (!reader->in_row)
		return gp_profile_note(reader->builder->profile, "cut-trees",
				       "Parts of call trees have lost their rows, and were left out.");
	if (section->stacks.count && !section->has_trees)
		return gp_fail_line(&reader->builder->lines, MIXED);

	int err = gp_report_read_branch(section, &reader->builder->lines, &frame);

	return err || !*frame ? err : add_frames(reader, frame);
}

/* What people and grep put for the lines that they leave out. */
static bool is_gap(const char *text)
{
	return !strcmp(text, "...") || !strcmp(text, "\u2026") || !strcmp(text, "[...]") ||
	       !strcmp(text, "--");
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
	if (is_gap(text) || gp_after_prefix(text, "no entry >= ")) {
		reader->in_row = reader->in_flat_stack = false;
		return 0;
	}
	/* A frame's line has no bar where no branch remains to its left. */
	if (gp_report_is_tree(text) || (reader->in_tree && reader->builder->lines.line.indent &&
					!gp_scan_percent(text, &value) && !strstr(text, "%  ")))
		return read_tree_line(reader);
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
	return gp_fail_line(&reader->builder->lines,
			    "'%.60s' is neither a row nor a stack of 'perf report'; mend or remove the line",
			    text);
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
