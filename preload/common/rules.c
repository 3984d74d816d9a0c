#include "gp_rules.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>

#define LINE_BYTES 4096

void gp_rules_free(struct gp_rules *rules)
{
	gp_each(name, &rules->activities)
		free(*name);
	gp_each(rule, &rules->rules)
		free(rule->glob);
	gp_vec_free(&rules->activities);
	gp_vec_free(&rules->rules);
}

size_t gp_symbol_stem(const char *name)
{
	static const char *const suffixes[] = { ".isra",     ".part",	    ".constprop", ".cold",
						".lto_priv", ".localalias", ".llvm" };

	for (const char *at = name; (at = strpbrk(at, ". @")); at++) {
		if (at == name)
			continue;
		if (!strncmp(at, " [clone ", 8) ||
		    (*at == '@' && (at[1] == '@' || isalpha((unsigned char)at[1]))))
			return (size_t)(at - name);
		for (size_t i = 0; *at == '.' && i < GP_COUNT(suffixes); i++) {
			size_t length = strlen(suffixes[i]);

			if (!strncmp(at, suffixes[i], length) &&
			    (at[length] == '.'
				     ? isdigit((unsigned char)at[length + 1]) || at[length + 1] == 'c'
				     : !at[length]))
				return (size_t)(at - name);
		}
	}
	return strlen(name);
}

void gp_symbol_shorten(char *name)
{
	name[gp_symbol_stem(name)] = '\0';
	if (strncmp(name, "cu", 2) != 0 || !isupper((unsigned char)name[strncmp(name, "cuda", 4) ? 2 : 4]))
		return;
	for (char *last; (last = strrchr(name, '_')); *last = '\0') {
		bool is_version = last[1] == 'v' && last[2] && !last[2 + strspn(last + 2, "0123456789")];

		if (!is_version && strcmp(last, "_ptsz") != 0 && strcmp(last, "_ptds") != 0)
			return;
	}
}

static bool rule_takes(const struct gp_rule *rule, const char *name)
{
	if (rule->literal_bytes &&
	    (name[0] != rule->glob[0] || strncmp(name, rule->glob, rule->literal_bytes) != 0))
		return false;
	return !strcmp(name, rule->glob) ||
	       (rule->glob[rule->literal_bytes] && !fnmatch(rule->glob, name, 0));
}

/* The allocators' rules are slow and seldom needed, so they are tried apart from the others. */
static struct gp_rule_match try_rules(const struct gp_rules *rules, const char *name, bool of_allocators)
{
	struct gp_rule_match match = { .activity = GP_RULE_NONE };
	char stem[LINE_BYTES];
	char bare[LINE_BYTES];

	*(char *)mempcpy(stem, name, strnlen(name, sizeof(stem) - 1)) = '\0';
	gp_symbol_shorten(stem);

	size_t bare_bytes = strcspn(stem, "(");

	*(char *)mempcpy(bare, stem, bare_bytes) = '\0';
	for (size_t i = 0; i < rules->rules.count; i++) {
		const struct gp_rule *rule = &rules->rules.items[i];

		if ((rule->target == GP_RULE_CACHING_ALLOCATOR) != of_allocators ||
		    (!rule_takes(rule, stem) && !(stem[bare_bytes] && rule_takes(rule, bare))))
			continue;
		if (of_allocators)
			match.caching_allocator = true;
		else if (rule->target == GP_RULE_FIRMWARE_POLL)
			match.firmware_poll = true;
		else if (rule->target == GP_RULE_DRIVER_THREAD)
			match.driver_thread = true;
		else
			match.activity = rule->target;
	}
	return match;
}

struct gp_rule_match gp_rules_match(const struct gp_rules *rules, const char *name)
{
	return try_rules(rules, name, false);
}

bool gp_rules_caching_allocator(const struct gp_rules *rules, const char *name)
{
	return try_rules(rules, name, true).caching_allocator;
}

bool gp_rules_driver_thread(const struct gp_rules *rules, const char *name)
{
	return gp_rules_match(rules, name).driver_thread;
}

bool gp_rules_adds_driver_threads(const struct gp_rules *rules)
{
	for (size_t i = rules->built_in_count; i < rules->rules.count; i++)
		if (rules->rules.items[i].target == GP_RULE_DRIVER_THREAD)
			return true;
	return false;
}

/* Returns the index of a known or new activity, a GP_RULE_ value, or GP_RULE_NONE when there is no room. */
static uint16_t find_target(struct gp_rules *rules, const char *word)
{
	if (!strcasecmp(word, "firmware-poll"))
		return GP_RULE_FIRMWARE_POLL;
	if (!strcasecmp(word, "driver-thread"))
		return GP_RULE_DRIVER_THREAD;
	if (!strcasecmp(word, "caching-allocator"))
		return GP_RULE_CACHING_ALLOCATOR;
	for (size_t i = 0; i < rules->activities.count; i++)
		if (!strcasecmp(word, rules->activities.items[i]))
			return (uint16_t)i;

	char *copy = rules->activities.count < GP_ACTIVITY_LIMIT ? strdup(word) : NULL;
	char **name = copy ? gp_vec_push(&rules->activities) : NULL;

	if (!name) {
		free(copy);
		return GP_RULE_NONE;
	}
	*name = copy;
	return (uint16_t)(rules->activities.count - 1);
}

/* Cuts off the comment, the spaces around the rest, and a byte-order mark. */
static char *trim(char *line)
{
	if (!strncmp(line, "\xef\xbb\xbf", 3))
		line += 3;
	for (char *space; (space = strstr(line, "\xc2\xa0"));)
		memset(space, ' ', 2);
	line += strspn(line, " \t");

	char *end = line;

	while (*end && !(*end == '#' && (end == line || isblank((unsigned char)end[-1]))))
		end++;
	while (end > line && isspace((unsigned char)end[-1]))
		end--;
	*end = '\0';
	return line;
}

/* Adds the rule on a line, which it changes. Returns NULL, or what is wrong. */
static const char *add_line(struct gp_rules *rules, char *line)
{
	char *word = trim(line);
	char *glob = word;

	if (!*word)
		return NULL;
	while (isalnum((unsigned char)*glob) || *glob == '-' || *glob == '_')
		glob++;
	if (!*glob)
		return "a rule needs an activity and a glob, as in 'copy my_memcpy*'";
	if (!isalpha((unsigned char)*word) || !isblank((unsigned char)*glob))
		return "a rule starts with an activity (letters, digits, - and _), then a space and a glob";
	*glob++ = '\0';
	glob += strspn(glob, " \t");

	size_t length = strlen(glob);

	if (length > 2 && strchr("'\"", glob[0]) && glob[length - 1] == glob[0]) {
		glob[length - 1] = '\0';
		glob++;
	}
	if (!strncmp(glob, "= ", 2))
		return "put only spaces between the activity and the glob";
	gp_symbol_shorten(glob);

	uint16_t target = find_target(rules, word);
	char *copy = target == GP_RULE_NONE ? NULL : strdup(glob);
	struct gp_rule *rule = copy ? gp_vec_push(&rules->rules) : NULL;

	if (!rule) {
		free(copy);
		return rules->activities.count == GP_ACTIVITY_LIMIT ? "more than 256 activities; merge some"
								    : "out of memory";
	}
	*rule = (struct gp_rule){ copy, strcspn(copy, "*?[\\"), target };
	return NULL;
}

int gp_rules_add_file(struct gp_rules *rules, FILE *file, const char *name)
{
	char line[LINE_BYTES];
	int byte = 0;

	for (size_t number = 1; byte != EOF; number++) {
		const char *cause = NULL;
		size_t used = 0;

		while (!cause && (byte = getc(file)) != EOF && byte != '\n' && byte != '\r') {
			if (!byte)
				cause = "a NUL byte; save the rules as UTF-8 text";
			else if (used + 1 == sizeof(line))
				cause = "the line is longer than 4,095 bytes";
			else
				line[used++] = (char)byte;
		}
		if (byte == '\r' && (byte = getc(file)) != '\n' && byte != EOF)
			ungetc(byte, file);
		line[used] = '\0';
		if (!cause)
			cause = ferror(file) ? strerror(errno) : add_line(rules, line);
		if (cause) {
			snprintf(rules->error, sizeof(rules->error), "%.700s:%zu: %s", name, number, cause);
			return -EINVAL;
		}
	}
	return 0;
}

static int add_built_in(struct gp_rules *rules)
{
#define GP_ACTIVITY_NAME(id, name) name,
	static const char *const names[] = { GP_ACTIVITIES(GP_ACTIVITY_NAME) };
#undef GP_ACTIVITY_NAME
	static const char *const lines[] = {
#include "activities.rules.inc"
	};
	char line[LINE_BYTES];
	bool failed = false;

	for (size_t i = 0; i < GP_COUNT(names) && !failed; i++)
		failed = find_target(rules, names[i]) == GP_RULE_NONE;
	for (size_t i = 0; i < GP_COUNT(lines) && !failed; i++)
		failed = add_line(rules, strcpy(line, lines[i]));
	rules->built_in_count = rules->rules.count;
	if (failed)
		strcpy(rules->error, "out of memory for the activity rules");
	return failed ? -ENOMEM : 0;
}

int gp_rules_load(struct gp_rules *rules, const char *path)
{
	const char *origin = path ? "--activities" : "GPUPROF_ACTIVITIES";
	int err = add_built_in(rules);

	if (!path)
		path = getenv(origin);
	if (err || !path || !*path)
		return err;

	FILE *file = fopen(path, "re");

	if (!file) {
		snprintf(rules->error, sizeof(rules->error), "%.700s: %s; %s must name a file of rules", path,
			 strerror(errno), origin);
		return -EINVAL;
	}
	err = gp_rules_add_file(rules, file, path);
	fclose(file);
	return err;
}
