/* perf script: for each sample a line "COMM [PID/]TID [[CPU]] TIME: [PERIOD] [EVENT:]", then either its
 * one frame on that line, or its stack on the next ones, callee first. */
#include <ctype.h>
#include <inttypes.h>

#include "read/text/forms.h"
#include "read/text/symbols.h"

#define HEX_DIGITS "0123456789abcdef"

struct heading {
	size_t command_bytes;
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;
	double seconds;
	char *rest;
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
	double first_seconds;
	struct gp_text_sample_key key;
	uint64_t period;
	uint32_t heading_function; /* or GP_NONE */
	GP_VEC(struct sample_frame) frames;
};

static const char *word_before(const char *line, const char *at)
{
	while (at > line && isblank((unsigned char)at[-1]))
		at--;
	while (at > line && !isblank((unsigned char)at[-1]))
		at--;
	return at;
}

static char *next_word(const char *text)
{
	return gp_skip_blanks(text + strcspn(text, " \t"));
}

static bool ends_word(const char *at)
{
	return at && (!*at || isblank((unsigned char)*at));
}

/* perf prints -1 for a task that has gone. */
static char *scan_id(const char *text, uint32_t *id)
{
	uint64_t value = 0;
	char *end = gp_after_prefix(text, "-1");

	if (!end)
		end = gp_scan_integer(text, &value);
	*id = (uint32_t)value;
	return value <= UINT32_MAX ? end : NULL;
}

/* Reads backwards from the time, since a thread's name may hold anything. */
static bool parse_task(const char *line, const char *time, struct heading *heading)
{
	const char *word = word_before(line, time);
	const char *end = *word == '[' ? scan_id(word + 1, &heading->cpu) : NULL;

	if (end && *end == ']')
		word = word_before(line, word);
	else
		heading->cpu = GP_NONE;
	heading->pid = 0;
	end = scan_id(word, &heading->tid);
	if (end && *end == '/') {
		heading->pid = heading->tid;
		end = scan_id(end + 1, &heading->tid);
	}
	heading->command_bytes = word - line;
	return ends_word(end);
}

static bool parse_heading(const char *line, struct heading *heading)
{
	for (const char *word = next_word(line); *word; word = next_word(word)) {
		char *end = gp_scan_decimal(word, &heading->seconds);

		if (end && *end == ':' && ends_word(end + 1) && word + strspn(word, "0123456789") < end &&
		    parse_task(line, word, heading)) {
			heading->rest = gp_skip_blanks(end + 1);
			return true;
		}
	}
	return false;
}

bool gp_text_is_script(const char *line)
{
	struct heading heading;

	return !gp_after_prefix(line, "# ") && parse_heading(line, &heading);
}

static bool starts_with_address(const char *text)
{
	size_t digits = strspn(text, HEX_DIGITS);

	return digits && digits <= 16 && ends_word(text + digits);
}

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
	return starts_with_address(line) && (strspn(line, HEX_DIGITS) >= 12 || strstr(line, "+0x") ||
					     strstr(line, " (/") || strstr(line, " (["));
}

static void parse_frame(char *text, struct frame *frame)
{
	char *module = find_module(text);
	char *name = next_word(text);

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

/* Takes "[PERIOD] [EVENT:]" and returns what follows. A period with no event after it is told from an
 * address by the word that follows. */
static char *take_event(struct script_reader *reader, char *text)
{
	char *after = next_word(text);
	bool has_period = ends_word(gp_scan_integer(text, &reader->period)) &&
			  (!*after || starts_with_address(after) || after[strcspn(after, " \t") - 1] == ':');
	char *event = has_period ? after : text;
	size_t length = strcspn(event, " \t");
	bool has_event = length > 1 && event[length - 1] == ':';
	char *rest = has_event ? next_word(event) : event;

	if (has_event)
		event[length - 1] = '\0';
	reader->key.event = gp_text_event(reader->builder, has_event ? event : "unknown");
	if (!has_period)
		reader->period = 1;
	else if (reader->key.event != GP_NONE)
		gp_text_event_has_periods(reader->builder, reader->key.event);
	return rest;
}

/* perf record -d puts the data's address, perhaps with its symbol, before the instruction's. */
static char *skip_data_address(char *text)
{
	char *second = next_word(text);

	if (starts_with_address(second) && *next_word(second) && *next_word(second) != '(')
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

static int begin_sample(struct script_reader *reader, char *line, const struct heading *heading)
{
	struct gp_text_builder *builder = reader->builder;
	struct frame frame;

	if (gp_after_prefix(heading->rest, "PERF_RECORD_")) {
		take_side_record(reader, heading->rest);
		return 0;
	}
	char *rest = take_event(reader, heading->rest);

	line[heading->command_bytes] = '\0';
	reader->key.thread = gp_text_thread(builder, gp_trim(line), heading->pid, heading->tid);
	reader->key.cpu = heading->cpu;
	if (reader->key.event == GP_NONE)
		return gp_fail_memory();
	builder->profile->events.items[reader->key.event].whole_weight += (double)reader->period;
	take_time(reader, heading->seconds);
	reader->in_sample = true;
	reader->heading_function = GP_NONE;
	if (!starts_with_address(rest))
		return 0;
	parse_frame(skip_data_address(rest), &frame);
	reader->heading_function = function_of(builder->profile, &frame);
	return reader->heading_function == GP_NONE ? gp_fail_memory() : 0;
}

static int add_frame(struct script_reader *reader, char *line)
{
	const struct gp_lines *lines = &reader->builder->lines;
	struct frame frame;

	if (!reader->in_sample)
		return gp_fail_line(
			lines, "a frame with no sample above it; start the text at a sample's first line");
	if (reader->frames.count == GP_MAX_STACK_DEPTH)
		return gp_fail_line(lines, "more than %u frames; use 'perf script --max-stack'",
				    GP_MAX_STACK_DEPTH);
	parse_frame(line, &frame);
	if (!frame.module && reader->has_modules)
		return gp_fail_line(
			lines, "this frame is cut short: it lacks its (module); mend or remove the sample");
	/* A C++ name's parameters are no module. */
	reader->has_modules |= frame.module && (*frame.module == '/' || *frame.module == '[');

	uint32_t function = function_of(reader->builder->profile, &frame);
	struct sample_frame *added = function == GP_NONE ? NULL : gp_vec_push(&reader->frames);

	if (!added)
		return gp_fail_memory();
	*added = (struct sample_frame){ frame.address, function, is_inlined(&frame) };
	return 0;
}

static int read_line(struct script_reader *reader, char *line)
{
	struct heading heading;

	if (!gp_after_prefix(line, "# ") && parse_heading(line, &heading)) {
		int err = end_sample(reader);

		return err ? err : begin_sample(reader, line, &heading);
	}
	if (*line == '#')
		return gp_text_add_comment(reader->builder, gp_skip_blanks(line + 1));
	if (starts_with_address(line))
		return add_frame(reader, line);
	return gp_fail_line(
		&reader->builder->lines,
		"'%.60s' is neither a sample nor a frame of 'perf script'; remove it, or run perf "
		"script without -F",
		line);
}

int gp_text_read_script(struct gp_text_builder *builder)
{
	struct script_reader reader = { .builder = builder };
	int err = 0;

	while (!err && (err = gp_lines_next(&builder->lines)) > 0)
		err = read_line(&reader, builder->lines.line.text);
	if (!err)
		err = end_sample(&reader);
	gp_vec_free(&reader.frames);
	return err;
}
