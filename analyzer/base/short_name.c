#include "base/short_name.h"

#include <stdio.h>
#include <string.h>

/* Past a pair of brackets and all within them. */
static const char *after_brackets(const char *at)
{
	for (size_t depth = 0; *at; at++) {
		depth += strchr("<({[", *at) != NULL;
		if (strchr(">)}]", *at) && at[-1] != '-' && !--depth)
			return at + 1;
	}
	return at;
}

static size_t word_length(const char *at)
{
	if (strncmp(at, "operator", 8) != 0)
		return strcspn(at, "<({[: ");
	return strncmp(at + 8, "()", 2) != 0 ? 8 + strcspn(at + 8, "(") : 10;
}

struct gp_clipped gp_short_name(const char *name, unsigned columns)
{
	struct {
		const char *text;
		size_t length;
	} outer = { "", 0 }, inner = outer;
	bool is_member = false;
	char text[2048];

	/* The parameters end it, since a lambda is best known by the function that holds it. */
	for (const char *at = name; *at && !(*at == '(' && inner.length && at[-1] != ':' && at[-1] != ' ');) {
		size_t length = word_length(at);

		if (length) {
			outer.text = inner.text;
			outer.length = is_member ? inner.length : 0;
			inner.text = at;
			inner.length = length;
			at += length;
		} else if (*at == ':' || *at == ' ') {
			inner.length = *at == ' ' && strchr(at, '(') ? 0 : inner.length;
			is_member = *at++ == ':';
		} else {
			at = after_brackets(at);
		}
	}
	if (!inner.length || *name == '[' || (!strchr(name, '(') && !strstr(name, "::")) ||
	    outer.length + inner.length > sizeof(text) - 3)
		return gp_text_clip(name, columns);
	snprintf(text, sizeof(text), "%.*s%s%.*s", (int)outer.length, outer.text, outer.length ? "::" : "",
		 (int)inner.length, inner.text);
	return gp_text_clip(text, columns);
}
