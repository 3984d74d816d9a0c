#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "events/resolvers.h"
#include "sys/perf_event.h"

#define NAME_BYTES sizeof(((struct gp_event_spec *)0)->name)

int gp_event_fail(char error[GP_EVENT_ERROR_BYTES], const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error, GP_EVENT_ERROR_BYTES, format, arguments);
	va_end(arguments);
	return -EINVAL;
}

bool gp_event_parse_number(const char *text, uint64_t *number)
{
	char *end;

	if (!isdigit((unsigned char)text[0]))
		return false;
	errno = 0;
	*number = strtoull(text, &end, text[0] == '0' && tolower((unsigned char)text[1]) == 'x' ? 16 : 10);
	return !errno && !*end;
}

static bool is_modifiers(const char *text)
{
	return *text && !text[strspn(text, "ukhGHp")];
}

static void apply_modifiers(struct gp_event_spec *spec, const char *modifiers)
{
	unsigned precision = 0;

	for (const char *at = modifiers; *at; at++)
		precision += *at == 'p' && precision < 3;
	gp_each(instance, &spec->instances) {
		struct perf_event_attr *attr = &instance->attr;

		if (strpbrk(modifiers, "ukh")) {
			attr->exclude_user = !strchr(modifiers, 'u');
			attr->exclude_kernel = !strchr(modifiers, 'k');
			attr->exclude_hv = !strchr(modifiers, 'h');
		}
		if (strpbrk(modifiers, "GH")) {
			attr->exclude_guest = !strchr(modifiers, 'G');
			attr->exclude_host = !strchr(modifiers, 'H');
		}
		if (precision)
			attr->precise_ip = precision;
	}
}

static int resolve_with_pmu(struct gp_event_spec *spec, char *text, char *cause)
{
	const char *family = strsep(&text, "/");
	const char *terms = strsep(&text, "/");

	if (!*family || !*terms || !text)
		return gp_event_fail(cause, "write a PMU's event as pmu/event/ or pmu/field=value/");
	const char *modifiers = text + (*text == ':');

	if (*text && !is_modifiers(modifiers))
		return gp_event_fail(cause, "'%s' after the last / is no modifier; use u, k, h, G, H or p",
				     text);
	int err = gp_resolve_pmu_terms(spec, family, terms, cause);

	if (!err && *modifiers && spec->machine_wide)
		return gp_event_fail(cause, "it counts the whole machine, and takes no modifier");
	apply_modifiers(spec, modifiers);
	return err;
}

static int resolve_bare(struct gp_event_spec *spec, char *text, char *cause)
{
	char *colon = strrchr(text, ':');
	const char *modifiers = "";
	const char *name = text;

	if (colon && is_modifiers(colon + 1)) {
		*colon = '\0';
		modifiers = colon + 1;
	}
	int err = gp_resolve_generic(spec, &name);

	if (!err && name != text)
		snprintf(spec->name, sizeof(spec->name), "%s%s%.64s", name, *modifiers ? ":" : "", modifiers);
	if (err == -ENOENT)
		err = gp_resolve_pmu_alias(spec, text, cause);
	/* libpfm4 reads modifiers by itself, and some of its masks look like them. */
	if (err == -ENOENT)
		return gp_resolve_libpfm(spec, spec->name, cause);
	apply_modifiers(spec, modifiers);
	return err;
}

static int take_period(struct gp_event_spec *spec, char *cause)
{
	char *at = strrchr(spec->name, '@');

	if (!at)
		return 0;
	if (!gp_event_parse_number(at + 1, &spec->period) || !spec->period || spec->period > INT64_MAX)
		return gp_event_fail(cause, "the period after @ must be a whole number above 0");
	*at = '\0';
	return 0;
}

static void finish_instances(struct gp_event_spec *spec)
{
	gp_each(instance, &spec->instances) {
		struct perf_event_attr *attr = &instance->attr;

		attr->size = sizeof(*attr);
		if (instance->scale == 0)
			instance->scale = 1;
		if (spec->instances.count == 1)
			instance->instance[0] = '\0';
		if (!instance->unit[0] && attr->type == PERF_TYPE_SOFTWARE &&
		    (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK))
			strcpy(instance->unit, "ns");
		spec->is_time = !strcmp(instance->unit, "ns");
	}
}

int gp_event_resolve(struct gp_event_spec *spec, const char *name, char error[GP_EVENT_ERROR_BYTES])
{
	char cause[GP_EVENT_ERROR_BYTES] = "";
	char text[NAME_BYTES];

	*spec = (struct gp_event_spec){ 0 };
	if (strlen(name) >= NAME_BYTES)
		return gp_event_fail(error, "event '%.60s...' is longer than %zu characters", name,
				     NAME_BYTES - 1);
	memcpy(spec->name, name, strlen(name));

	int err = take_period(spec, cause);

	memcpy(text, spec->name, sizeof(text));
	if (!err && !text[0])
		err = gp_event_fail(cause, "the name is empty");
	if (!err && strpbrk(text, "{}"))
		err = gp_event_fail(cause, "leave the braces out; a device's events are grouped anyway");
	if (!err)
		err = strchr(text, '/') ? resolve_with_pmu(spec, text, cause)
					: resolve_bare(spec, text, cause);
	if (!err) {
		finish_instances(spec);
		return 0;
	}
	if (err == -ENOENT)
		gp_event_fail(error, "unknown event '%s'; 'gpuprof list' shows this machine's events", name);
	else
		gp_event_fail(error, "event '%s': %s", name, err == -ENOMEM ? "out of memory" : cause);
	gp_event_spec_free(spec);
	return err;
}

void gp_event_spec_free(struct gp_event_spec *spec)
{
	gp_vec_free(&spec->instances);
}

char *gp_event_list_next(char **list)
{
	if (!*list)
		return NULL;
	char *name = *list + strspn(*list, ", \t\r\n");
	char *end = name;

	if (!*name)
		return NULL;
	/* Commas between two slashes belong to the name. */
	while (*end && *end != ',' && *end != '\n') {
		char *closing = *end == '/' ? strchr(end + 1, '/') : NULL;

		end = closing ? closing + 1 : end + 1;
	}
	*list = *end ? end + 1 : end;
	while (end > name && isspace((unsigned char)end[-1]))
		end--;
	*end = '\0';
	return name;
}

int gp_event_open(const struct gp_event_spec *spec, const struct perf_event_attr *attr, int cpu, int leader)
{
	return gp_perf_open(attr, spec->machine_wide ? -1 : 0, spec->machine_wide ? cpu : -1, leader);
}

static bool machine_has_core_pmu(void)
{
	gp_pmu_list pmus = { 0 };
	bool found = false;

	gp_pmus_find(&pmus);
	gp_each(pmu, &pmus)
		found |= pmu->is_core;
	gp_vec_free(&pmus);
	return found;
}

bool gp_event_lacks_hardware(const struct gp_event_spec *spec)
{
	uint32_t type = spec->instances.count ? spec->instances.items[0].attr.type : PERF_TYPE_SOFTWARE;

	return (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW) &&
	       !machine_has_core_pmu();
}

void gp_event_explain_refusal(const struct gp_event_spec *spec, int error_number,
			      char cause[GP_EVENT_ERROR_BYTES])
{
	char paranoid[GP_SYSFS_VALUE_BYTES];
	bool is_known = gp_read_value(paranoid, "/proc/sys/kernel/perf_event_paranoid");
	long level = strtol(paranoid, NULL, 10);

	if (error_number == ENOSYS || !is_known)
		gp_event_fail(cause, "this kernel or sandbox has no perf events");
	else if (error_number == EPERM)
		gp_event_fail(cause, "perf_event_open is not permitted; in a container, add CAP_PERFMON");
	else if (spec->machine_wide)
		gp_event_fail(cause,
			      "it counts the whole machine, which needs root, CAP_PERFMON or "
			      "kernel.perf_event_paranoid of 0 or less (now %ld)",
			      level);
	else
		gp_event_fail(
			cause,
			"it needs root, CAP_PERFMON or kernel.perf_event_paranoid of %d or less (now %ld)",
			level > 2 ? 2 : 1, level);
}

void gp_event_explain(const struct gp_event_spec *spec, int error_number, char error[GP_EVENT_ERROR_BYTES])
{
	char refusal[GP_EVENT_ERROR_BYTES];
	const char *cause = refusal;

	error_number = abs(error_number);
	if (gp_event_lacks_hardware(spec))
		cause = "this machine has no hardware counters, as is usual in a virtual machine; 'gpuprof list' shows what it has";
	else if (error_number == EACCES || error_number == EPERM || error_number == ENOSYS)
		gp_event_explain_refusal(spec, error_number, refusal);
	else if (error_number == EMFILE || error_number == ENFILE)
		cause = "too many files are open; raise 'ulimit -n'";
	else if (error_number == EBUSY)
		cause = "another program holds its counters; try again when that has ended";
	else
		gp_event_fail(refusal,
			      "the kernel does not accept it here (%s); 'gpuprof list' shows what it does",
			      strerror(error_number));
	gp_event_fail(error, "event '%s' is unavailable: %s", spec->name, cause);
}
