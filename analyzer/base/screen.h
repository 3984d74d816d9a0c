/* Takes the whole terminal, and gives it back as it was: also on a signal that ends or suspends us. */
#ifndef GP_SCREEN_H
#define GP_SCREEN_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct gp_screen_size {
	unsigned columns;
	unsigned rows;
};

enum gp_screen_event {
	GP_SCREEN_TIME,
	GP_SCREEN_REDRAW,
	GP_SCREEN_LEFT,
	GP_SCREEN_RIGHT,
	GP_SCREEN_QUIT
};

void gp_screen_open(void);
void gp_screen_close(void);
struct gp_screen_size gp_screen_size(void);

/* Cuts the text to the window, blank lines first. Lines that are not indented, or follow a blank one, are
 * bold. */
void gp_screen_show(const char *text, struct gp_screen_size size);

enum gp_screen_event gp_screen_wait(uint64_t deadline_ns);

size_t gp_count_lines(const char *text, bool with_blank_ones);

#endif
