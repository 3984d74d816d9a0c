/* Matches names against lists of patterns. Safe in signal handlers, which fnmatch is not. */
#ifndef GP_HOST_PATTERNS_H
#define GP_HOST_PATTERNS_H
#include <stdbool.h>

/* patterns are separated by spaces, and a star stands for any text. */
bool gp_patterns_match(const char *patterns, const char *name);

#endif
