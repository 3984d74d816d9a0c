/* The first line of a sample in perf script: "COMM [PID/]TID [CPU] TIME: PERIOD EVENT: FRAME", any part of
 * which -F may have left out. */
#ifndef GP_TEXT_SCRIPT_HEADING_H
#define GP_TEXT_SCRIPT_HEADING_H
#include "read/text/lines.h"

/* The pointers are into the line. */
struct gp_script_heading {
	size_t command_bytes;
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu; /* or GP_NONE */
	double seconds;
	uint64_t period;
	bool has_period;
	char *event; /* up to its colon, or NULL */
	char *rest;
};

/* False for a line with no time. */
bool gp_script_parse_timed(const char *line, struct gp_script_heading *heading);

/* Takes any line for a heading that ends at frame, which is the line's end if the stack follows. */
void gp_script_parse_untimed(const struct gp_line *line, char *frame, struct gp_script_heading *heading);

/* Where the frame starts in a line with no time, or NULL. */
char *gp_script_find_frame(const struct gp_line *line);

/* The digits of the address that a text starts with, or 0. */
size_t gp_script_address_digits(const char *text);

static inline char *gp_next_word(const char *text)
{
	return gp_skip_blanks(text + strcspn(text, " \t"));
}

#endif
