#include "sources/devices/fdinfo.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <strings.h>

#include "gp_containers.h"

#define SPACE " \t\r"

/* A prefix stands before any shorter one that it begins with. */
static const struct {
	const char *prefix;
	enum gp_fdinfo_kind kind;
} keys[] = {
	{ "drm-engine-capacity-", GP_FDINFO_CAPACITY },
	{ "drm-engine-", GP_FDINFO_BUSY },
	{ "drm-cycles-", GP_FDINFO_CYCLES },
	{ "drm-total-cycles-", GP_FDINFO_TOTAL_CYCLES },
	{ "drm-curfreq-", GP_FDINFO_FREQUENCY },
	{ "drm-maxfreq-", GP_FDINFO_FREQUENCY },
	{ "drm-total-", GP_FDINFO_MEMORY },
	{ "drm-shared-", GP_FDINFO_MEMORY },
	{ "drm-resident-", GP_FDINFO_MEMORY },
	{ "drm-purgeable-", GP_FDINFO_MEMORY },
	{ "drm-active-", GP_FDINFO_MEMORY },
	{ "drm-memory-", GP_FDINFO_MEMORY },
	{ "v3d-jobs-", GP_FDINFO_JOBS },
};

/* 0 for a unit that this kind cannot have. */
static uint64_t unit_factor(enum gp_fdinfo_kind kind, const char *unit)
{
	static const struct {
		enum gp_fdinfo_kind kind;
		const char *name;
		uint64_t factor;
	} units[] = {
		{ GP_FDINFO_BUSY, "ns", 1 },
		{ GP_FDINFO_JOBS, "jobs", 1 },
		{ GP_FDINFO_FREQUENCY, "Hz", 1 },
		{ GP_FDINFO_FREQUENCY, "KHz", 1000 },
		{ GP_FDINFO_FREQUENCY, "MHz", 1000000 },
		{ GP_FDINFO_MEMORY, "KiB", 1U << 10 },
		{ GP_FDINFO_MEMORY, "MiB", 1U << 20 },
		{ GP_FDINFO_MEMORY, "GiB", 1U << 30 },
	};

	for (size_t i = 0; i < GP_COUNT(units); i++)
		if (units[i].kind == kind && !strcasecmp(unit, units[i].name))
			return units[i].factor;
	return !*unit;
}

static bool parse_value(enum gp_fdinfo_kind kind, const char *text, uint64_t *value)
{
	char *unit;

	if (!isdigit((unsigned char)*text))
		return false;
	errno = 0;
	uint64_t number = strtoull(text, &unit, 10);
	uint64_t factor = unit_factor(kind, unit + strspn(unit, SPACE));

	return !errno && factor && !__builtin_mul_overflow(number, factor, value);
}

static void add_figure(struct gp_fdinfo *info, const char *key, const char *text)
{
	size_t i = 0;

	while (i < GP_COUNT(keys) && strncmp(key, keys[i].prefix, strlen(keys[i].prefix)) != 0)
		i++;
	if (i == GP_COUNT(keys) || info->figure_count == GP_FDINFO_MAX_FIGURES ||
	    strlen(key) >= GP_FDINFO_KEY_BYTES)
		return;
	for (size_t earlier = 0; earlier < info->figure_count; earlier++)
		if (!strcmp(info->figures[earlier].key, key))
			return;

	struct gp_fdinfo_figure figure = { .subject_offset = strlen(keys[i].prefix), .kind = keys[i].kind };

	memcpy(figure.key, key, strlen(key));
	if (*gp_fdinfo_subject(&figure) && parse_value(figure.kind, text, &figure.value))
		info->figures[info->figure_count++] = figure;
}

static void parse_line(struct gp_fdinfo *info, char *line)
{
	char *end = line + strlen(line);

	while (end > line && strchr(SPACE, end[-1]))
		*--end = '\0';
	const char *key = strsep(&line, ":");

	if (!line || strpbrk(key, SPACE))
		return;
	const char *value = line + strspn(line, SPACE);

	if (!strcmp(key, "drm-driver"))
		snprintf(info->driver, sizeof(info->driver), "%s", value);
	else if (!strcmp(key, "drm-pdev"))
		snprintf(info->device, sizeof(info->device), "%s", value);
	else if (!strcmp(key, "drm-client-id"))
		info->client_id = strtoull(value, NULL, 10);
	else
		add_figure(info, key, value);
}

bool gp_fdinfo_parse(struct gp_fdinfo *info, const char *text)
{
	memset(info, 0, offsetof(struct gp_fdinfo, figures));
	while (*text) {
		size_t length = strcspn(text, "\n");
		char line[256];

		if (length < sizeof(line)) {
			memcpy(line, text, length);
			line[length] = '\0';
			parse_line(info, line);
		}
		text += length + (text[length] == '\n');
	}
	return info->driver[0];
}

const struct gp_fdinfo_figure *gp_fdinfo_find(const struct gp_fdinfo *info, enum gp_fdinfo_kind kind,
					      const char *engine)
{
	for (size_t i = 0; i < info->figure_count; i++) {
		const struct gp_fdinfo_figure *figure = &info->figures[i];

		if (figure->kind == kind && (!engine || !strcmp(gp_fdinfo_subject(figure), engine)))
			return figure;
	}
	return NULL;
}
