#include "calls/patterns.h"

#include <string.h>

static bool matches(const char *pattern, const char *end, const char *name)
{
	for (; pattern < end && *pattern != '*'; pattern++, name++)
		if (*pattern != *name)
			return false;
	if (pattern == end)
		return !*name;
	while (!matches(pattern + 1, end, name))
		if (!*name++)
			return false;
	return true;
}

bool gp_patterns_match(const char *patterns, const char *name)
{
	while (*patterns) {
		const char *end = strchrnul(patterns, ' ');

		if (matches(patterns, end, name))
			return true;
		patterns = end + (*end != '\0');
	}
	return false;
}
