/* perf script: for each sample a heading, then either its one frame on that line, or its stack on the next
 * ones, callee first. */
#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "read/text/forms.h"
#include "read/text/script_heading.h"
#include "read/text/symbols.h"

/* The column at which perf ends a frame's address, after one space or one tab. */
#define ADDRESS_END 17

enum headings {
	NO_HEADING_YET,
	TIMED,
	UNTIMED,
	LEFT_OUT
};

struct frame {
	uint64_t address;
	const char *name;
	const char *module; /* NULL where perf was not asked for it */
};

struct sample_frame {
	uint64_t address;
	uint32_t function;
	bool is_inlined;
};

struct script_reader {
	struct gp_text_builder *builder;
	bool in_sample;
	bool in_time; /* the sample is within --from and --to */
	bool has_modules;
	bool has_frames;
	bool lacks_periods;
	enum headings headings;
	size_t first_line;
	size_t line_without_module; /* of the latest frame, whose source line may yet say that it is inlined
				     */
	double first_seconds;
	struct gp_text_sample_key key;
	uint64_t period;
	uint32_t heading_function; /* or GP_NONE */
	GP_VEC(struct sample_frame) frames;
};

/* The parenthesis that opens "(MODULE)" at the end. Both the name and the path may hold others. */
static char *find_module(const char *text)
{
	const char *at = text + strlen(text);

	if (at == text || at[-1] != ')')
		return NULL;
	for (size_t depth = 0; --at > text;) {
		depth += *at == ')';
		if (*at == '(' && !--depth)
			return isblank((unsigned char)at[-1]) ? (char *)at : NULL;
	}
	return NULL;
}

bool gp_text_is_script_frame(const char *line)
{
	size_t digits = gp_script_address_digits(line);

	return digits && (digits >= 12 || strstr(line, "+0x") || strstr(line, " (/") || strstr(line, " (["));
}

/* A line of a stack, which cannot be the heading of a thread called dd. */
static bool is_padded_frame(const struct gp_line *line)
{
	size_t digits = gp_script_address_digits(line->text);

	return digits && line->indent + digits >= ADDRESS_END;
}

static bool is_certain_frame(const struct gp_line *line)
{
	return (is_padded_frame(line) && line->has_tab) ||
	       ((is_padded_frame(line) || gp_text_is_script_frame(line->text)) &&
		!gp_text_is_folded(line->text));
}

bool gp_text_starts_stack(const struct gp_line *line)
{
	struct gp_script_heading heading;

	return !line->follows_blank && is_certain_frame(line) &&
	       !gp_script_parse_timed(line->text, &heading) &&
	       (line->has_tab || line->indent + gp_script_address_digits(line->text) != ADDRESS_END);
}

bool gp_text_is_script(const struct gp_line *line)
{
	struct gp_script_heading heading;

	if (gp_after_prefix(line->text, "# "))
		return false;
	return gp_script_parse_timed(line->text, &heading) || is_certain_frame(line) ||
	       (gp_script_find_frame(line) && !gp_text_is_folded(line->text));
}

static void parse_frame(char *text, struct frame *frame)
{
	char *further = strstr(text, " insn: ") ?: strstr(text, " ABI:");

	if (further)
		*further = '\0';

	char *module = find_module(gp_trim(text));
	char *name = gp_next_word(text);

	frame->address = strtoull(text, NULL, 16);
	frame->module = module ? module + 1 : NULL;
	if (module) {
		char *deleted = strstr(module, " (deleted))");

		*(deleted ? deleted : module + strlen(module) - 1) = '\0';
		*module = '\0';
	}
	name = gp_trim(name);

	char *offset = gp_text_offset(name);

	if (offset)
		*offset = '\0';
	frame->name = name;
}

static bool is_inlined(const struct frame *frame)
{
	return frame->module && !strcmp(frame->module, "inlined");
}

static uint32_t function_of(struct gp_profile *profile, const struct frame *frame)
{
	const char *module = frame->module && !is_inlined(frame) ? frame->module : "";
	bool is_kernel = frame->address >> 48 == 0xffff || gp_after_prefix(module, "[kernel");
	char address[24];

	if (*frame->name && strcmp(frame->name, "[unknown]") != 0)
		return gp_text_function(profile, frame->name, module, is_kernel);
	snprintf(address, sizeof(address), "0x%" PRIx64, frame->address);
	return gp_text_function(profile, address, module, is_kernel);
}

/* perf report gives self time to the function that the innermost inlined ones are part of. */
static size_t innermost_frame(const struct script_reader *reader)
{
	const struct sample_frame *frames = reader->frames.items;

	for (size_t i = 0; i < reader->frames.count && frames[i].address == frames[0].address; i++)
		if (!frames[i].is_inlined)
			return i;
	return 0;
}

static uint32_t build_stack(const struct script_reader *reader)
{
	struct gp_profile *profile = reader->builder->profile;
	uint32_t stack = GP_NONE;

	if (!reader->frames.count) {
		uint32_t function = reader->heading_function != GP_NONE
					    ? reader->heading_function
					    : gp_text_function(profile, "", "", false);

		return function == GP_NONE ? GP_NONE : gp_profile_frame(profile, GP_NONE, function);
	}
	for (size_t i = reader->frames.count, innermost = innermost_frame(reader); i-- > innermost;)
		if ((stack = gp_profile_frame(profile, stack, reader->frames.items[i].function)) == GP_NONE)
			break;
	return stack;
}

static int end_sample(struct script_reader *reader)
{
	bool is_wanted = reader->in_sample && reader->in_time;

	reader->key.stack = is_wanted ? build_stack(reader) : GP_NONE;
	reader->in_sample = false;
	reader->frames.count = 0;
	return is_wanted ? gp_text_add_sample(reader->builder, reader->key, 1, (double)reader->period) : 0;
}

static void take_time(struct script_reader *reader, double seconds)
{
	struct gp_text_builder *builder = reader->builder;

	if (!builder->has_times)
		reader->first_seconds = seconds;
	builder->has_times = true;

	double since_ns = (seconds - reader->first_seconds) * 1e9;
	uint64_t time_ns = since_ns > 0 && since_ns < 1e19 ? (uint64_t)since_ns : 0;

	reader->in_time = time_ns >= builder->selection->from_ns &&
			  (!builder->selection->to_ns || time_ns < builder->selection->to_ns);
}

static int take_event(struct script_reader *reader, const struct gp_script_heading *heading)
{
	struct gp_text_builder *builder = reader->builder;

	if (heading->event)
		heading->event[strcspn(heading->event, " \t") - 1] = '\0';
	reader->key.event = gp_text_event(builder, heading->event ?: "unknown");
	if (reader->key.event == GP_NONE)
		return gp_fail_memory();
	reader->period = heading->has_period ? heading->period : 1;
	reader->lacks_periods |= !heading->has_period;
	if (heading->has_period)
		gp_text_event_has_periods(builder, reader->key.event);
	builder->profile->events.items[reader->key.event].whole_weight += (double)reader->period;
	return 0;
}

/* perf record -d puts the data's address, perhaps with its symbol, before the instruction's. */
static char *skip_data_address(char *text)
{
	char *second = gp_next_word(text);

	if (gp_script_address_digits(second) && *gp_next_word(second) && *gp_next_word(second) != '(')
		return second;
	for (char *at = text; (at = strstr(at, ") ")); at++)
		if (gp_text_is_script_frame(gp_skip_blanks(at + 1)))
			return gp_skip_blanks(at + 1);
	return text;
}

static void take_side_record(struct script_reader *reader, const char *text)
{
	const char *lost = gp_after_prefix(text, "PERF_RECORD_LOST lost ");
	uint64_t samples;

	if (lost && gp_scan_integer(lost, &samples))
		gp_text_add_lost(reader->builder, samples);
}

/* One run of perf gives every sample the same fields. */
static int check_headings(struct script_reader *reader, enum headings headings)
{
	const struct gp_lines *lines = &reader->builder->lines;

	if (!reader->headings) {
		reader->headings = headings;
		reader->first_line = lines->line.number;
	}
	if (reader->headings == headings)
		return 0;
	return gp_fail_at(lines, reader->first_line,
			  "a frame with no sample above it; start the text at a sample's first line");
}

static int begin_sample(struct script_reader *reader, const struct gp_script_heading *heading,
			enum headings headings)
{
	struct gp_text_builder *builder = reader->builder;
	char *line = builder->lines.line.text;
	bool has_frame = gp_script_address_digits(heading->rest);
	struct frame frame;
	int err = check_headings(reader, headings) ?: end_sample(reader) ?: take_event(reader, heading);

	if (err)
		return err;
	if (heading->command_bytes)
		line[heading->command_bytes -
		     (isblank((unsigned char)line[heading->command_bytes - 1]) ? 1 : 0)] = '\0';
	reader->key.thread = gp_text_thread(builder, heading->command_bytes ? gp_trim(line) : "",
					    heading->pid, heading->tid);
	reader->key.cpu = heading->cpu;
	reader->in_sample = reader->in_time = true;
	if (headings == TIMED)
		take_time(reader, heading->seconds);
	reader->heading_function = GP_NONE;
	if (!has_frame)
		return 0;
	parse_frame(skip_data_address(heading->rest), &frame);
	reader->has_frames = true;
	reader->heading_function = function_of(builder->profile, &frame);
	return reader->heading_function == GP_NONE ? gp_fail_memory() : 0;
}

static int add_frame(struct script_reader *reader, char *line)
{
	const struct gp_lines *lines = &reader->builder->lines;
	struct frame frame;

	if (reader->frames.count == GP_MAX_STACK_DEPTH)
		return gp_fail_line(lines, "more than %u frames; use 'perf script --max-stack'",
				    GP_MAX_STACK_DEPTH);
	parse_frame(line, &frame);
	reader->has_frames = true;
	if (!frame.module && reader->has_modules)
		reader->line_without_module = lines->line.number;
	/* A C++ name's parameters are no module. */
	reader->has_modules |= frame.module && (*frame.module == '/' || *frame.module == '[');

	uint32_t function = function_of(reader->builder->profile, &frame);
	struct sample_frame *added = function == GP_NONE ? NULL : gp_vec_push(&reader->frames);

	if (!added)
		return gp_fail_memory();
	*added = (struct sample_frame){ frame.address, function, is_inlined(&frame) };
	return 0;
}

/* What -F +srcline prints below a frame: app.c:12, or libc.so.6[2724a], or memcpy+18. */
static bool is_source_line(const char *text)
{
	static const char *const shapes[] = { "*:[0-9?]*", "*\\[[0-9a-f]*]*", "*+[0-9]*" };

	for (size_t i = 0; i < GP_COUNT(shapes); i++)
		if (!fnmatch(shapes[i], text, 0))
			return true;
	return false;
}

/* What +srccode, +insn and +iregs add. */
static bool is_further_field(const char *text)
{
	return (*text == '|' && isdigit((unsigned char)text[1])) || gp_after_prefix(text, "insn: ") ||
	       gp_after_prefix(text, "ilen: ") || gp_after_prefix(text, "ABI:");
}

static int read_untimed(struct script_reader *reader, const struct gp_line *line)
{
	struct gp_script_heading heading = { .cpu = GP_NONE, .rest = line->text + strlen(line->text) };
	bool is_in_stack =
		line->has_tab || line->indent + gp_script_address_digits(line->text) != ADDRESS_END;
	bool has_stack = reader->in_sample && reader->heading_function == GP_NONE;
	char *frame = gp_script_find_frame(line);

	if (is_certain_frame(line) && is_in_stack && (!frame || frame == line->text || line->has_tab)) {
		bool is_first = !has_stack || (line->follows_blank && reader->headings == LEFT_OUT);

		return (is_first ? begin_sample(reader, &heading, LEFT_OUT) : 0)
			       ?: add_frame(reader, line->text);
	}
	if (has_stack && !line->follows_blank && gp_script_address_digits(line->text))
		return add_frame(reader, line->text);
	if (!frame && reader->in_sample && (!has_stack || !line->follows_blank))
		return -ENOMSG;
	gp_script_parse_untimed(line, frame ?: heading.rest, &heading);
	return begin_sample(reader, &heading, frame == line->text ? LEFT_OUT : UNTIMED);
}

/* --header lists the events in perf report's order, so that both forms show the same one first. */
static int read_comment(struct gp_text_builder *builder, char *comment)
{
	char *name = gp_after_prefix(comment, "event : name = "), *end = name ? strstr(name, ", ") : NULL;

	if (!end || gp_after_prefix(name, "dummy"))
		return gp_text_add_comment(builder, comment);
	*end = '\0';
	return gp_text_event(builder, name) == GP_NONE ? gp_fail_memory() : 0;
}

/* Returns -ENOMSG, with no message, for a line that is neither a heading nor a frame. */
static int read_sample_line(struct script_reader *reader, const struct gp_line *line)
{
	const char *side_record = strstr(line->text, "PERF_RECORD_");
	struct gp_script_heading heading;

	if (side_record && (side_record == line->text || !is_padded_frame(line))) {
		take_side_record(reader, side_record);
		return 0;
	}
	if (!gp_after_prefix(line->text, "# ") && gp_script_parse_timed(line->text, &heading))
		return begin_sample(reader, &heading, TIMED);
	if (*line->text == '#')
		return read_comment(reader->builder, gp_skip_blanks(line->text + 1));
	if (reader->headings != TIMED)
		return read_untimed(reader, line);
	return gp_script_address_digits(line->text) ? add_frame(reader, line->text) : -ENOMSG;
}

static int check_module(const struct script_reader *reader)
{
	if (!reader->line_without_module)
		return 0;
	return gp_fail_at(&reader->builder->lines, reader->line_without_module,
			  "this frame is cut short: it lacks its (module); mend or remove the sample");
}

static int read_line(struct script_reader *reader, const struct gp_line *line)
{
	if (reader->frames.count && !is_padded_frame(line) && gp_text_is_inlined(line->text) &&
	    !gp_script_address_digits(line->text)) {
		reader->frames.items[reader->frames.count - 1].is_inlined = true;
		reader->line_without_module = 0;
		return 0;
	}

	int err = check_module(reader) ?: is_further_field(line->text) ? 0 : read_sample_line(reader, line);

	if (err != -ENOMSG || (reader->has_frames && is_source_line(line->text)))
		return err == -ENOMSG ? 0 : err;
	return gp_fail_line(
		&reader->builder->lines,
		"'%.60s' is neither a sample nor a frame of 'perf script'; remove it, or run perf "
		"script without -F",
		line->text);
}

int gp_text_read_script(struct gp_text_builder *builder)
{
	struct script_reader reader = { .builder = builder };
	int err = 0;

	while (!err && (err = gp_lines_next(&builder->lines)) > 0)
		err = read_line(&reader, &builder->lines.line);
	err = err ?: check_module(&reader) ?: end_sample(&reader);
	gp_vec_free(&reader.frames);
	if (err || !reader.lacks_periods)
		return err;
	return gp_profile_note(
		builder->profile, "no-periods",
		"The samples have no periods, so each counts the same; give perf script -F the "
		"fields period and event, unless perf recorded one clock event.");
}
