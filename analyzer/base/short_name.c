#include "base/short_name.h"

#include <ctype.h>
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

static bool is_plain_value(const char *word, size_t length)
{
	static const char types[] = " bool char short int long unsigned signed float double true false ";
	char padded[16];

	snprintf(padded, sizeof(padded), " %.*s ", (int)length, word);
	return isdigit((unsigned char)*word) || *word == '-' || strstr(types, padded);
}

/* Keeps the words that no :: follows, and the template brackets and commas between them. */
static void keep_names(char *text, size_t room_bytes, const char *name, bool keeps_values)
{
	char *end = text;

	for (const char *at = name; *at;) {
		size_t length = strcspn(at, "<>,({[:*& ");
		char last = end > text ? end[-1] : '<';
		bool is_first = last == '<' || last == ',';

		if (end + length + 1 >= text + room_bytes)
			break;
		if (length && at[length] != ':' && is_first && strncmp(at, "unsigned ", 9) != 0 &&
		    (keeps_values || !is_plain_value(at, length)))
			end = mempcpy(end, at, length);
		if (*at == '>' && last == ',')
			last = (--end)[-1];
		if (*at == '>' && last == '<' && end > text)
			end--;
		else if (*at == '>' || *at == '<' || (*at == ',' && !is_first))
			*end++ = *at;
		at = strchr("({[", *at) ? after_brackets(at) : at + (length ? length : 1);
	}
	*end = '\0';
}

struct gp_clipped gp_short_kernel_name(const char *name, unsigned columns)
{
	char text[1024] = "";

	if (*name != '[' && strpbrk(name, "(<:")) {
		const char *rest = name + (strncmp(name, "void ", 5) != 0 ? 0 : 5);

		keep_names(text, sizeof(text), rest, true);
		if (strlen(text) > columns)
			keep_names(text, sizeof(text), rest, false);
	}
	return gp_text_clip(*text ? text : name, columns);
}
