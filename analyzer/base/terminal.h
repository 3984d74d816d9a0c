/* Colour and progress, which only a terminal gets. */
#ifndef GP_TERMINAL_H
#define GP_TERMINAL_H
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define GP_STYLE_PLAIN "\033[0m"
#define GP_STYLE_BOLD "\033[1m"
#define GP_STYLE_DIM "\033[2m"

bool gp_is_terminal(FILE *out);

/* The escape sequence if out is a terminal and NO_COLOR is not set; otherwise "". */
const char *gp_style(FILE *out, const char *sequence);

/* The columns that UTF-8 text takes, counting one for each character. */
size_t gp_text_width(const char *text);

/* Redraws a bar on stderr, at most ten times a second. */
void gp_progress_show(const char *label, double fraction);
void gp_progress_clear(void);

#endif
