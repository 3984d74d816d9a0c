/* Gives the lines of a profile text without what editors, terminals and mail add: a byte-order mark,
 * UTF-16, carriage returns, colours, no-break spaces, blank lines and Markdown fences. */
#ifndef GP_TEXT_LINES_H
#define GP_TEXT_LINES_H
#include <stdio.h>

#include "base/message.h"
#include "gp_containers.h"

/* The errno of a read that has given its own message. */
#define GP_READ_HAS_SAID_WHY ENOMSG

struct gp_line {
	char *text; /* without the spaces around it; the reader may change it until it asks for the next */
	size_t indent;
	size_t number;
	bool follows_blank; /* or is the first */
	bool has_tab;	    /* in its indent */
};

/* Set file and name in a zeroed one. */
struct gp_lines {
	FILE *file;
	const char *name;
	struct gp_line line;
	char *buffer;
	size_t buffer_bytes;
	char *rest; /* of the buffer, after a lone carriage return */
	size_t read_count;
	FILE *converted;
	char *converted_text;
	GP_VEC(struct gp_line) kept;
	size_t replayed_count;
};

/* Moves to the next line. Returns 1, 0 at the end, or a negative errno after a message. */
int gp_lines_next(struct gp_lines *lines);

/* Copies the current line, so that it comes again after gp_lines_replay. */
int gp_lines_keep(struct gp_lines *lines);
void gp_lines_replay(struct gp_lines *lines);
void gp_lines_free(struct gp_lines *lines);

#define gp_fail_at(lines, number, format, ...) \
	gp_fail("%s:%zu: " format, (lines)->name, (size_t)(number), ##__VA_ARGS__)
#define gp_fail_line(lines, ...) gp_fail_at(lines, (lines)->line.number, __VA_ARGS__)

/* Each reads a number at the start of text and returns what follows it, or NULL if there is none. A
 * decimal has a point or a comma. */
char *gp_scan_integer(const char *text, uint64_t *value);
char *gp_scan_decimal(const char *text, double *value);
char *gp_scan_percent(const char *text, double *value);

static inline char *gp_skip_blanks(const char *text)
{
	return (char *)text + strspn(text, " \t");
}

/* Returns what follows the prefix, or NULL. */
static inline char *gp_after_prefix(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) ? NULL : (char *)text + strlen(prefix);
}

/* Cuts the spaces off both ends. */
char *gp_trim(char *text);

#endif
