#include "gp_range_names.h"

#include <stdbool.h>

/* Shorter words, such as fc1, are seldom meant as hexadecimal. */
#define LEAST_HEX_DIGITS 4

static bool is_digit(char letter)
{
	return letter >= '0' && letter <= '9';
}

static bool is_letter(char letter, char last)
{
	return (letter | 0x20) >= 'a' && (letter | 0x20) <= last;
}

/* The length of an address or an id that is the whole word at text, or else 0. */
static size_t hex_length(const char *text, size_t room)
{
	size_t length = room > 2 && text[0] == '0' && text[1] == 'x' ? 2 : 0;
	bool has_digit = length;

	for (; length < room && (is_digit(text[length]) || is_letter(text[length], 'f')); length++)
		has_digit |= is_digit(text[length]);
	return has_digit && length >= LEAST_HEX_DIGITS && (length == room || !is_letter(text[length], 'z'))
		       ? length
		       : 0;
}

size_t gp_range_pattern(char *pattern, const char *name, size_t length)
{
	size_t written = 0;
	bool has_number = false;

	for (size_t at = 0; at < length;) {
		size_t end =
			at + (at && is_letter(name[at - 1], 'z') ? 0 : hex_length(name + at, length - at));

		while (end < length && is_digit(name[end]))
			end++;
		has_number |= end > at;
		pattern[written++] = end > at ? '*' : name[at];
		at = end > at ? end : at + 1;
	}
	return has_number ? written : 0;
}
