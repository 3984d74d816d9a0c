#include "read/text/script_heading.h"

#include <ctype.h>

#include "model/profile.h"

/* Without a time, perf's padding tells the fields apart. Each width includes the space before it. */
#define ADDRESS_WIDTH 17
#define PERIOD_WIDTH 11
#define LARGEST_TID (1U << 22)

static const char *end_before(const char *line, const char *at)
{
	while (at > line && isblank((unsigned char)at[-1]))
		at--;
	return at;
}

static char *word_before(const char *line, const char *at)
{
	at = end_before(line, at);
	while (at > line && !isblank((unsigned char)at[-1]))
		at--;
	return (char *)at;
}

static size_t word_length(const char *word)
{
	return strcspn(word, " \t");
}

static size_t field_width(const struct gp_line *line, const char *word)
{
	return word + word_length(word) - end_before(line->text, word) +
	       (word == line->text ? line->indent : 0);
}

static bool ends_word(const char *at)
{
	return at && (!*at || isblank((unsigned char)*at));
}

static bool is_event(const char *word)
{
	return word_length(word) > 1 && word[word_length(word) - 1] == ':';
}

size_t gp_script_address_digits(const char *text)
{
	size_t digits = strspn(text, "0123456789abcdef");

	return digits <= 16 && ends_word(text + digits) ? digits : 0;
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

/* Reads backwards from end, since a thread's name may hold anything. Returns whether there is a thread id. */
static bool parse_task(const char *line, const char *end, struct gp_script_heading *heading)
{
	const char *word = word_before(line, end);
	uint32_t first, second = 0;

	/* The letters of -F +misc. */
	if (strspn(word, "KUHGg") == word_length(word) && word > line &&
	    strchr("0123456789]", end_before(line, word)[-1]))
		word = word_before(line, end = word);

	const char *after = word < end && *word == '[' ? scan_id(word + 1, &heading->cpu) : NULL;

	if (after && *after == ']')
		word = word_before(line, end = word);
	else
		heading->cpu = GP_NONE;
	after = word < end ? scan_id(word, &first) : NULL;

	bool has_both = after && *after == '/',
	     has_id = ends_word(has_both ? scan_id(after + 1, &second) : after);

	heading->pid = has_id && has_both ? first : 0;
	heading->tid = !has_id ? 0 : has_both ? second : first;
	heading->command_bytes = (has_id ? word : end) - line;
	return has_id;
}

/* A period with no event after it is told from an address by the word that follows. */
static void parse_after_time(char *text, struct gp_script_heading *heading)
{
	char *after = gp_next_word(text);

	heading->has_period = ends_word(gp_scan_integer(text, &heading->period)) &&
			      (!*after || gp_script_address_digits(after) || is_event(after));
	text = heading->has_period ? after : text;
	heading->event = is_event(text) && !gp_after_prefix(text, "PERF_RECORD_") ? text : NULL;
	heading->rest = heading->event ? gp_next_word(text) : text;
}

bool gp_script_parse_timed(const char *line, struct gp_script_heading *heading)
{
	for (const char *word = line; *word; word = gp_next_word(word)) {
		char *end = gp_scan_decimal(word, &heading->seconds);
		size_t whole_digits = strspn(word, "0123456789");

		if (end && *end == ':' && ends_word(end + 1) && word + whole_digits < end &&
		    (parse_task(line, word, heading) || end - word - whole_digits > strlen("000000"))) {
			parse_after_time(gp_skip_blanks(end + 1), heading);
			return true;
		}
	}
	return false;
}

void gp_script_parse_untimed(const struct gp_line *line, char *frame, struct gp_script_heading *heading)
{
	char *end = frame, *word = word_before(line->text, end);

	*heading = (struct gp_script_heading){ .rest = frame };
	if (word < end && is_event(word))
		word = word_before(line->text, end = heading->event = word);
	heading->has_period = word < end && ends_word(gp_scan_integer(word, &heading->period)) &&
			      (field_width(line, word) + (word == line->text) >= PERIOD_WIDTH ||
			       heading->period > LARGEST_TID);
	if (heading->has_period)
		word = word_before(line->text, end = word);
	/* The 2 of "worker 2" has no padding. */
	if (parse_task(line->text, end, heading) && heading->cpu == GP_NONE && field_width(line, word) < 4) {
		heading->tid = 0;
		heading->command_bytes = end - line->text;
	}
}

char *gp_script_find_frame(const struct gp_line *line)
{
	char *found = NULL;

	/* The first word may be a thread called dd. */
	for (char *word = line->text; *word && (!found || found == line->text); word = gp_next_word(word))
		if (gp_script_address_digits(word) && *gp_next_word(word) &&
		    (field_width(line, word) >= ADDRESS_WIDTH || gp_script_address_digits(word) >= 12))
			found = word;
	return found;
}
