/* Quantities as people write and read them. */
#ifndef GP_UNITS_H
#define GP_UNITS_H
#include <stdbool.h>
#include <stdint.h>

/* Returned by value, so that gp_duration_text(ns).text can stand in a printf. */
struct gp_text {
	char text[32];
};

struct gp_text gp_duration_text(double ns);   /* 1.25 s, 340 ms, 12.5 us */
struct gp_text gp_bytes_text(double bytes);   /* 2.00 GiB */
struct gp_text gp_count_text(uint64_t count); /* 8,192 */

struct gp_clipped {
	char text[4 * 120 + 1];
};

/* UTF-8 text in at most this many characters, up to 120, with ... in place of the rest. */
struct gp_clipped gp_text_clip(const char *text, unsigned columns);

struct gp_sentence {
	char text[768];
};

/* Clip the names that go into one, so that its end is never cut inside a character. */
__attribute__((format(printf, 1, 2))) struct gp_sentence gp_sentence(const char *format, ...);

enum gp_dimension {
	GP_PLAIN,
	GP_DURATION,
	GP_BYTES,
	GP_PERCENT,
	GP_RATIO
};

struct gp_quantity {
	double value; /* in nanoseconds or bytes, for those */
	enum gp_dimension dimension;
};

/* Reads a whole string such as 12, 500 ms, 0.5s, 2 GiB, 5% or 1.2x. */
bool gp_quantity_parse(const char *text, struct gp_quantity *quantity);

#endif
