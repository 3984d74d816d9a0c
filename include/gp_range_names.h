/* The names under which the host and the analyzer sum ranges that have too many of their own. */
#ifndef GP_RANGE_NAMES_H
#define GP_RANGE_NAMES_H
#include <stddef.h>

#define GP_FURTHER_RANGES "[further ranges]"

/* Writes the name with * for each number, which is never longer, and returns that length; or 0 if the name
 * has no number. Neither text ends with a NUL. */
size_t gp_range_pattern(char *pattern, const char *name, size_t length);

#endif
