/* Folded stacks: frames from the root on, joined by semicolons, then a count. */
#include <ctype.h>
#include <math.h>

#include "read/text/forms.h"
#include "read/text/symbols.h"

struct folded_reader {
	struct gp_text_builder *builder;
	struct gp_text_sample_key key;
	GP_VEC(char *) frames;
	size_t stack_count;
	size_t two_count_lines;
	size_t first_line;
	size_t ambiguous_line; /* the first with a count such as 1,234 */
	bool has_plain_count;
	bool has_decimal_comma;
};

static char *last_word(const char *line)
{
	const char *word = line + strlen(line);

	while (word > line && !isblank((unsigned char)word[-1]))
		word--;
	return (char *)word;
}

/* Returns where the count starts, or NULL. */
static char *find_count(const char *line, double *count)
{
	char *word = last_word(line);
	char *end = word > line ? gp_scan_decimal(word, count) : NULL;
	uint64_t exponent;

	if (end && tolower((unsigned char)*end) == 'e') {
		double sign = end[1] == '-' ? -1 : 1;

		end = gp_scan_integer(end + 1 + (end[1] == '-' || end[1] == '+'), &exponent);
		if (end)
			*count *= pow(10, sign * (double)exponent);
	}
	return end && !*end && *count < 1e19 ? word : NULL;
}

bool gp_text_is_folded(const char *line)
{
	double count;

	return find_count(line, &count) &&
	       (*line != '#' || (line[1] != ' ' && line[1] != '#' && strchr(line, ';')));
}

static void note_spelling(struct folded_reader *reader, const char *count)
{
	const char *comma = strchr(count, ',');

	if (!comma)
		reader->has_plain_count = true;
	else if (strlen(comma) != 4 || *count == '0' || comma - count > 3)
		reader->has_decimal_comma = true;
	else if (!reader->ambiguous_line)
		reader->ambiguous_line = reader->builder->lines.line.number;
}

/* FlameGraph's marks: _[k] is the kernel's, and the others say how the code was made. */
static bool cut_mark(char *name)
{
	size_t length = strlen(name);
	char *mark = length > 4 ? name + length - 4 : NULL;

	if (!mark || mark[0] != '_' || mark[1] != '[' || !strchr("kjiw", mark[2]) || mark[3] != ']')
		return false;
	*mark = '\0';
	return mark[2] == 'k';
}

static bool is_library(const char *name)
{
	const char *suffix = strstr(name, ".so");

	return suffix && (!suffix[3] || suffix[3] == '.');
}

/* In main+0x387 the offset is within a function, and in libc.so.6+0x2a1c9 it names one. So does
 * app+0x1a40, where the stack's well-known functions have no offsets. */
static uint32_t function_of(struct gp_profile *profile, char *name, bool offsets_are_names, bool is_kernel)
{
	char *offset = gp_text_offset(name);

	if (!offset)
		return gp_text_function(profile, name, "", is_kernel);
	*offset = '\0';
	if (offsets_are_names || is_library(name))
		return gp_text_function(profile, offset + 1, name, is_kernel);
	return gp_text_function(profile, name, "", is_kernel);
}

static int read_stack(struct folded_reader *reader, char *frames)
{
	struct gp_profile *profile = reader->builder->profile;
	bool offsets_are_names = false, in_kernel = false;

	reader->frames.count = 0;
	for (char *name; (name = gp_text_next_frame(&frames));) {
		char **frame = gp_vec_push(&reader->frames);

		if (!frame)
			return gp_fail_memory();
		*frame = name;
		offsets_are_names |= gp_text_is_user_root(name);
	}
	if (reader->frames.count > GP_MAX_STACK_DEPTH)
		return gp_fail_line(&reader->builder->lines, "more than %u frames; shorten the stack",
				    GP_MAX_STACK_DEPTH);
	reader->key.stack = GP_NONE;
	gp_each(frame, &reader->frames) {
		bool is_marked = cut_mark(*frame);

		in_kernel |= gp_text_is_kernel_entry(*frame);

		uint32_t function = function_of(profile, *frame, offsets_are_names, in_kernel || is_marked);

		if (function != GP_NONE)
			reader->key.stack = gp_profile_frame(profile, reader->key.stack, function);
		if (function == GP_NONE || reader->key.stack == GP_NONE)
			return gp_fail_memory();
	}
	return 0;
}

static int read_line(struct folded_reader *reader)
{
	struct gp_text_builder *builder = reader->builder;
	char *text = builder->lines.line.text;
	double count, second_count;

	if (!gp_text_is_folded(text) && *text == '#')
		return 0;

	char *count_text = find_count(text, &count);

	if (!count_text)
		return gp_fail_line(
			&builder->lines,
			"a folded stack ends in a space and a count, not in '%.40s'; mend or remove the line",
			last_word(text));
	if (gp_text_is_report(text) || gp_text_is_script(&builder->lines.line))
		return gp_fail_line(&builder->lines,
				    "perf's text among folded stacks; give each its own file");
	note_spelling(reader, count_text);
	count_text[-1] = '\0';
	text = gp_trim(text);
	reader->two_count_lines += find_count(text, &second_count) != NULL;
	if (!reader->stack_count++)
		reader->first_line = builder->lines.line.number;
	if (count != floor(count))
		builder->profile->measured &= ~GP_HAS_COUNTS;
	builder->profile->events.items[reader->key.event].whole_weight += count;

	int err = read_stack(reader, text);

	return err ? err : gp_text_add_sample(builder, reader->key, (uint64_t)count, count);
}

static int check_counts(const struct folded_reader *reader)
{
	const struct gp_lines *lines = &reader->builder->lines;

	if (reader->ambiguous_line && reader->has_plain_count && !reader->has_decimal_comma)
		return gp_fail_at(
			lines, reader->ambiguous_line,
			"the comma in this count may mark thousands or decimals; remove it, or use a point");
	if (reader->stack_count && reader->two_count_lines == reader->stack_count)
		return gp_fail_at(
			lines, reader->first_line,
			"every stack has two counts, as in a differential file; give the two profiles "
			"to 'gpuprof compare'");
	return 0;
}

int gp_text_read_folded(struct gp_text_builder *builder)
{
	struct folded_reader reader = { .builder = builder,
					.key = { .thread = gp_text_thread(builder, "", 0, 0),
						 .event = gp_text_event(builder, "samples"),
						 .cpu = GP_NONE } };
	int err = reader.key.event == GP_NONE ? gp_fail_memory() : 0;

	while (!err && (err = gp_lines_next(&builder->lines)) > 0)
		err = read_line(&reader);
	gp_vec_free(&reader.frames);
	return err ? err : check_counts(&reader);
}
