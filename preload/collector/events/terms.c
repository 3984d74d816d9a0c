/* Encodes pmu/event/ and pmu/field=value/ from the PMU's files in sysfs. */
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "events/resolvers.h"
#include "sys/kernel.h"

struct encoding {
	struct gp_event_spec *spec;
	const struct gp_pmu *pmu;
	const char *user_terms;
	struct gp_event_instance instance;
	char *error;
};

static __u64 *config_word(struct perf_event_attr *attr, const char *name, size_t length)
{
	static const char *const names[] = { "config", "config1", "config2" };
	__u64 *const words[] = { &attr->config, &attr->config1, &attr->config2 };

	for (size_t i = 0; i < GP_COUNT(names); i++)
		if (strlen(names[i]) == length && !strncmp(name, names[i], length))
			return words[i];
	return NULL;
}

int gp_pmu_format_apply(struct perf_event_attr *attr, const char *format, uint64_t value)
{
	size_t length = strcspn(format, ":");
	__u64 *word = config_word(attr, format, length);
	gp_numbers bits = { 0 }; /* bits are listed as CPUs are */
	int err = word && format[length] && gp_kernel_parse_list(&bits, format + length + 1) ? 0 : -EINVAL;
	uint64_t mask = 0;

	for (size_t i = 0; !err && i < bits.count; i++) {
		if (bits.items[i] < 64)
			mask |= UINT64_C(1) << bits.items[i];
		else
			err = -EINVAL;
	}
	gp_vec_free(&bits);
	if (err)
		return err;
	*word &= ~mask;
	for (; mask; mask &= mask - 1, value >>= 1)
		if (value & 1)
			*word |= mask & -mask;
	return value ? -ERANGE : 0;
}

bool gp_pmu_file_is_event(const char *file)
{
	static const char *const suffixes[] = { ".scale", ".unit", ".snapshot", ".per-pkg" };
	const char *dot = strrchr(file, '.');

	for (size_t i = 0; dot && i < GP_COUNT(suffixes); i++)
		if (!strcmp(dot, suffixes[i]))
			return false;
	return true;
}

static bool read_entry(const struct gp_pmu *pmu, const char *folder, const char *name, const char *suffix,
		       char value[GP_SYSFS_VALUE_BYTES])
{
	char file[256];

	snprintf(file, sizeof(file), "%s/%.200s%s", folder, name, suffix);
	return !strchr(name, '/') && gp_pmu_read(pmu, file, value);
}

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	return text + strspn(text, " \t");
}

static bool user_sets(const struct encoding *encoding, const char *field)
{
	const char *terms = encoding->user_terms;

	for (const char *at = terms; *field && (at = strstr(at, field)); at++)
		if ((at == terms || at[-1] == ',' || at[-1] == ' ') && at[strlen(field)] == '=')
			return true;
	return false;
}

/* -ENOENT, with a message, says that this PMU lacks the field; another of the family may have it. */
static int set_field(struct encoding *encoding, const char *field, const char *text)
{
	struct perf_event_attr *attr = &encoding->instance.attr;
	const char *pmu = encoding->pmu->name;
	char format[GP_SYSFS_VALUE_BYTES];
	__u64 *word = config_word(attr, field, strlen(field));
	uint64_t value;

	if (!gp_event_parse_number(text, &value))
		return gp_event_fail(encoding->error, "%s=%s is not a number", field, text);
	if (read_entry(encoding->pmu, "format", field, "", format)) {
		int err = gp_pmu_format_apply(attr, format, value);

		if (err == -ERANGE)
			return gp_event_fail(encoding->error, "%s=%s does not fit in %s", field, text,
					     format);
		if (err)
			return gp_event_fail(encoding->error, "cannot use %s/format/%s, which says '%s'", pmu,
					     field, format);
	} else if (word) {
		*word = value;
	} else if (!strcmp(field, "period")) {
		encoding->spec->period = value;
	} else {
		gp_event_fail(encoding->error,
			      "%s has no event or field '%s'; 'gpuprof list %s' shows its own", pmu, field,
			      pmu);
		return -ENOENT;
	}
	return 0;
}

static int read_labels(struct encoding *encoding, const char *event)
{
	struct gp_event_instance *instance = &encoding->instance;
	char value[GP_SYSFS_VALUE_BYTES];

	if (read_entry(encoding->pmu, "events", event, ".scale", value)) {
		char *end;

		instance->scale = strtod(value, &end);
		if (*end || !isfinite(instance->scale) || instance->scale <= 0)
			return gp_event_fail(encoding->error,
					     "%s/events/%s.scale holds '%s', which is no scale",
					     encoding->pmu->name, event, value);
	}
	if (read_entry(encoding->pmu, "events", event, ".unit", value))
		snprintf(instance->unit, sizeof(instance->unit), "%.31s", value);
	if (read_entry(encoding->pmu, "events", event, ".snapshot", value))
		instance->reading = GP_READING_LEVEL;
	/* Nothing in sysfs says so, but xe_pmu_event_update adds the frequency at every read. */
	if (gp_pmu_belongs(encoding->pmu, "xe") && !strcmp(instance->unit, "MHz"))
		instance->reading = GP_READING_ADDED_LEVEL;
	return 0;
}

static int apply_alias(struct encoding *encoding, const char *event, char *terms)
{
	int err = read_labels(encoding, event);

	for (char *term; !err && (term = strsep(&terms, ","));) {
		char *field = trim(strsep(&term, "="));
		const char *value = term ? trim(term) : "1";

		if (strcmp(value, "?") != 0)
			err = set_field(encoding, field, value);
		else if (!user_sets(encoding, field))
			err = gp_event_fail(encoding->error, "it needs a value for %s, as in %s/%s,%s=0/",
					    field, encoding->pmu->name, event, field);
	}
	return err;
}

/* Events come first, so that the user's fields override theirs in whichever order they stand. */
static int apply_terms(struct encoding *encoding, bool events)
{
	char copy[sizeof(encoding->spec->name)];
	char *terms = copy;
	int err = 0;

	snprintf(copy, sizeof(copy), "%s", encoding->user_terms);
	for (char *term; !err && (term = strsep(&terms, ","));) {
		char definition[GP_SYSFS_VALUE_BYTES];
		char *field = trim(strsep(&term, "="));
		const char *value = term ? trim(term) : "1";
		bool is_event = !term && gp_pmu_file_is_event(field) &&
				read_entry(encoding->pmu, "events", field, "", definition);

		if (is_event != events)
			continue;
		if (is_event)
			err = apply_alias(encoding, field, definition);
		else if (term && *value && !strcmp(field, "name"))
			snprintf(encoding->spec->name, sizeof(encoding->spec->name), "%s", value);
		else
			err = set_field(encoding, field, value);
	}
	return err;
}

static int encode(struct gp_event_spec *spec, const struct gp_pmu *pmu, const char *terms, char *error)
{
	struct encoding encoding = { spec, pmu, terms, { .attr.type = pmu->type }, error };
	int err = apply_terms(&encoding, true);

	if (!err)
		err = apply_terms(&encoding, false);
	if (err)
		return err;
	if (spec->instances.count && spec->machine_wide != gp_pmu_is_machine_wide(pmu))
		return gp_event_fail(error, "it matches both the processor's PMU and a device's; name one");
	err = gp_pmu_add_instances(spec, pmu, &encoding.instance);
	return err == -EINVAL ? gp_event_fail(error, "%s/cpumask is not a list of CPUs", pmu->name) : err;
}

int gp_resolve_pmu_terms(struct gp_event_spec *spec, const char *family, const char *terms,
			 char error[GP_EVENT_ERROR_BYTES])
{
	gp_pmu_list pmus = { 0 };
	int err = -ENOENT;

	gp_event_fail(error, "this machine has no PMU '%s'; 'gpuprof list' shows those that it has", family);
	gp_pmus_find(&pmus);
	gp_each(pmu, &pmus)
		if ((!err || err == -ENOENT) && gp_pmu_belongs(pmu, family))
			err = encode(spec, pmu, terms, error);
	gp_vec_free(&pmus);
	if (err == -ENOENT)
		return spec->instances.count ? 0 : -EINVAL;
	return err;
}

int gp_resolve_pmu_alias(struct gp_event_spec *spec, const char *name, char error[GP_EVENT_ERROR_BYTES])
{
	gp_pmu_list pmus = { 0 };
	char definition[GP_SYSFS_VALUE_BYTES];
	int err = 0;

	gp_pmus_find(&pmus);
	gp_each(pmu, &pmus)
		if (!err && gp_pmu_file_is_event(name) && read_entry(pmu, "events", name, "", definition))
			err = encode(spec, pmu, name, error);
	gp_vec_free(&pmus);
	if (err)
		return err == -ENOENT ? -EINVAL : err;
	return spec->instances.count ? 0 : -ENOENT;
}
