#include "check/rule.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>

#include "base/message.h"
#include "base/strings.h"
#include "read/text/lines.h"

/* Longer signs come before those that they begin with, and each comparison's own form first. */
static const struct sign {
	const char *text;
	enum gp_comparison comparison;
} signs[] = {
	{ "<=", GP_AT_MOST }, { ">=", GP_AT_LEAST }, { "==", GP_EQUAL }, { "!=", GP_UNEQUAL },
	{ "<", GP_BELOW },    { ">", GP_ABOVE },     { "=", GP_EQUAL },
};

/* What word processors and chat programs make of the characters that rules use. */
static const struct {
	const char *typeset;
	const char *plain;
} look_alikes[] = {
	{ "\u2264", "<=" }, { "\u2265", ">=" }, { "\u2260", "!=" }, { "\u201c", "\"" }, { "\u201d", "\"" },
	{ "\u2018", "'" },  { "\u2019", "'" },	{ "\u00a0", " " },  { "\u202f", " " },	{ "\u2009", " " },
	{ "\ufeff", "" },   { "\u200b", "" },	{ "\t", " " },	    { "\r", " " },	{ "\n", " " },
};

const char *gp_comparison_text(enum gp_comparison comparison)
{
	const struct sign *sign = signs;

	while (sign->comparison != comparison)
		sign++;
	return sign->text;
}

bool gp_comparison_holds(enum gp_comparison comparison, double value, double limit)
{
	/* 1.1ms and 1.1x have no exact double, and must still equal what they stand for. */
	bool is_equal = fabs(value - limit) <= fabs(limit) * 1e-15;

	switch (comparison) {
	case GP_BELOW:
		return value < limit && !is_equal;
	case GP_AT_MOST:
		return value < limit || is_equal;
	case GP_EQUAL:
		return is_equal;
	case GP_UNEQUAL:
		return !is_equal;
	case GP_AT_LEAST:
		return value > limit || is_equal;
	case GP_ABOVE:
		return value > limit && !is_equal;
	}
	return false;
}

bool gp_has_comparison(const char *text)
{
	return strpbrk(text, "<>=") || strstr(text, "\u2264") || strstr(text, "\u2265") ||
	       strstr(text, "\u2260");
}

int gp_check_refuse(char **error, const char *format, ...)
{
	va_list arguments;

	free(*error);
	va_start(arguments, format);
	int length = vasprintf(error, format, arguments);

	va_end(arguments);
	if (length >= 0)
		return -EINVAL;
	*error = NULL;
	return gp_fail_memory();
}

static void make_plain(char *text)
{
	char *out = text;

	while (*text) {
		size_t i = 0;

		while (i < GP_COUNT(look_alikes) && !gp_after_prefix(text, look_alikes[i].typeset))
			i++;
		if (i == GP_COUNT(look_alikes)) {
			*out++ = *text++;
			continue;
		}
		text += strlen(look_alikes[i].typeset);
		out = mempcpy(out, look_alikes[i].plain, strlen(look_alikes[i].plain));
	}
	*out = '\0';
}

/* The first of these characters that no quotes enclose, or the end. */
static char *find_unquoted(char *text, const char *characters)
{
	for (; *text && !strchr(characters, *text); text++) {
		char *closing = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;

		if (closing)
			text = closing;
	}
	return text;
}

static bool is_in_quotes(const char *text)
{
	return (*text == '"' || *text == '\'') && strchr(text + 1, *text) == text + strlen(text) - 1;
}

static char *without_quotes(char *text)
{
	if (!is_in_quotes(text))
		return text;
	text[strlen(text) - 1] = '\0';
	return text + 1;
}

/* Drops a comment, and the quotes of a rule that was copied from a command line. */
static char *bare_rule(char *text)
{
	make_plain(text);
	*find_unquoted(text, "#") = '\0';
	return gp_trim(without_quotes(gp_trim(text)));
}

static int parse_figure(struct gp_check_rule *rule, char *text)
{
	rule->figure = strdup(text);
	if (!rule->figure)
		return gp_fail_memory();
	if (!*text)
		return gp_check_refuse(&rule->error,
				       "it names no figure; write one such as init.wall < 500ms");
	for (bool is_last = false; !is_last;) {
		char *end = find_unquoted(text, ".");

		is_last = !*end;
		*end = '\0';
		text = gp_trim(text);
		bool is_quoted = is_in_quotes(text);

		if (!*text)
			return gp_check_refuse(&rule->error, "its figure has a dot too many");
		if (!is_quoted && strpbrk(text, "\"'"))
			return gp_check_refuse(
				&rule->error,
				"quotes must enclose a whole name, as in functions.\"a<b>\".self");
		if (rule->step_count == GP_RULE_MAX_STEPS)
			return gp_check_refuse(&rule->error,
					       "its figure has over %d parts; put a name in quotes",
					       GP_RULE_MAX_STEPS);
		struct gp_step *step = &rule->steps[rule->step_count++];

		*step = (struct gp_step){ strdup(without_quotes(text)), is_quoted };
		if (!step->text)
			return gp_fail_memory();
		text = end + 1;
	}
	return 0;
}

static int parse_limit(struct gp_check_rule *rule, char *text)
{
	if (!*text)
		return gp_check_refuse(&rule->error, "it has no limit after the %s",
				       gp_comparison_text(rule->comparison));
	if (gp_quantity_parse(text, &rule->limit))
		return 0;
	if (*find_unquoted(text, "<>="))
		return gp_check_refuse(&rule->error, "it has more than one comparison; write one to a rule, "
						     "and put a name that holds <, > or = in quotes");
	if (isalpha((unsigned char)*text) || is_in_quotes(text)) {
		rule->word = strdup(without_quotes(text));
		return rule->word ? 0 : gp_fail_memory();
	}
	if (strchr(text, ','))
		return gp_check_refuse(&rule->error, "the comma in '%s' is ambiguous; write 1.5 or 1500",
				       text);
	return gp_check_refuse(&rule->error,
			       "'%s' is not a limit; write one such as 3, 500ms, 0.5s, 2GiB, 5%% or 1.2x",
			       text);
}

static int parse(struct gp_check_rule *rule, char *text)
{
	char *at = find_unquoted(text, "<>=!");

	for (size_t i = 0; i < GP_COUNT(signs); i++) {
		char *limit = gp_after_prefix(at, signs[i].text);

		if (!limit)
			continue;
		rule->comparison = signs[i].comparison;
		*at = '\0';
		int err = parse_figure(rule, gp_trim(text));

		return err ? err : parse_limit(rule, gp_trim(limit));
	}
	return gp_check_refuse(&rule->error, "it has no comparison (<, <=, ==, !=, >= or >)%s",
			       rule->origin ? "" : "; quote each rule, or the shell takes its < or >");
}

/* Changes text, and takes origin over. */
static int append(gp_check_rule_list *rules, char *text, char *origin)
{
	struct gp_check_rule *rule = gp_vec_push(rules);

	if (!rule) {
		free(origin);
		return gp_fail_memory();
	}
	rule->origin = origin;
	rule->text = gp_string_clean(text, strnlen(text, GP_RULE_MAX_BYTES));
	char *copy = rule->text ? strdup(rule->text) : NULL;
	int err;

	if (!copy)
		err = gp_fail_memory();
	else if (strlen(text) > GP_RULE_MAX_BYTES)
		err = gp_check_refuse(&rule->error, "it is longer than %d bytes", GP_RULE_MAX_BYTES);
	else
		err = parse(rule, copy);
	free(copy);
	return err == -EINVAL ? 0 : err;
}

int gp_check_rules_add(gp_check_rule_list *rules, const char *text)
{
	char *copy = strdup(text);
	int err = copy ? append(rules, bare_rule(copy), NULL) : gp_fail_memory();

	free(copy);
	return err;
}

static int append_line(gp_check_rule_list *rules, struct gp_lines *lines, const char *clean_name)
{
	char *text = bare_rule(lines->line.text);
	char *origin;

	if (!*text)
		return 0;
	if (rules->count >= GP_RULE_MAX_COUNT)
		return gp_fail_line(lines, "there are over %d rules; is this a file of rules?",
				    GP_RULE_MAX_COUNT);
	if (asprintf(&origin, "%s:%zu", clean_name, lines->line.number) < 0)
		return gp_fail_memory();
	return append(rules, text, origin);
}

int gp_check_rules_read(gp_check_rule_list *rules, FILE *file, const char *name)
{
	struct gp_lines lines = { .file = file, .name = name };
	char *clean_name = gp_string_clean(name, strlen(name));
	size_t count_before = rules->count;
	int err = clean_name ? 0 : gp_fail_memory();

	while (!err && (err = gp_lines_next(&lines)) > 0)
		err = append_line(rules, &lines, clean_name);
	if (!err && rules->count == count_before)
		err = gp_fail("%s holds no rules; write one to a line, such as init.wall < 500ms", name);
	gp_lines_free(&lines);
	free(clean_name);
	return err;
}

void gp_check_rules_free(gp_check_rule_list *rules)
{
	gp_each(rule, rules) {
		for (size_t i = 0; i < rule->step_count; i++)
			free(rule->steps[i].text);
		free(rule->text);
		free(rule->origin);
		free(rule->error);
		free(rule->figure);
		free(rule->word);
	}
	gp_vec_free(rules);
}
