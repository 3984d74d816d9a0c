#include "events/sysfs.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "sys/kernel.h"

const char *gp_sysfs_root(void)
{
	const char *root = secure_getenv("GPUPROF_SYSFS");

	return root && *root ? root : "/sys";
}

bool gp_read_value(char value[GP_SYSFS_VALUE_BYTES], const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, path_format);
	vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	value[0] = '\0';
	if (fd < 0)
		return false;
	ssize_t length = read(fd, value, GP_SYSFS_VALUE_BYTES - 1);

	close(fd);
	if (length < 0)
		return false;
	while (length > 0 && isspace((unsigned char)value[length - 1]))
		length--;
	value[length] = '\0';
	size_t indent = strspn(value, " \t\r\n");

	memmove(value, value + indent, (size_t)length - indent + 1);
	return true;
}

bool gp_pmu_read(const struct gp_pmu *pmu, const char *file, char value[GP_SYSFS_VALUE_BYTES])
{
	return gp_read_value(value, "%s/bus/event_source/devices/%s/%s", gp_sysfs_root(), pmu->name, file);
}

void gp_visit_directory(void (*visit)(void *context, const char *name), void *context,
			const char *path_format, ...)
{
	char path[PATH_MAX];
	struct dirent **entries = NULL;
	va_list arguments;

	va_start(arguments, path_format);
	vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);

	int count = scandir(path, &entries, NULL, versionsort);

	for (int i = 0; i < count; i++) {
		if (entries[i]->d_name[0] != '.')
			visit(context, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
}

static void add_pmu(void *context, const char *name)
{
	gp_pmu_list *pmus = context;
	struct gp_pmu pmu = { 0 };
	char value[GP_SYSFS_VALUE_BYTES];
	char *end;

	if (strlen(name) >= sizeof(pmu.name))
		return;
	memcpy(pmu.name, name, strlen(name));
	if (!gp_pmu_read(&pmu, "type", value) || !isdigit((unsigned char)value[0]))
		return;
	unsigned long long type = strtoull(value, &end, 10);

	if (*end || type > UINT32_MAX)
		return;
	pmu.type = (uint32_t)type;
	/* Hybrid x86 and every Arm processor list the CPUs of each core type. */
	pmu.is_core = !strcmp(name, "cpu") || gp_pmu_read(&pmu, "cpus", value);
	pmu.has_cpumask = gp_pmu_read(&pmu, "cpumask", value);

	struct gp_pmu *added = gp_vec_push(pmus);

	if (added)
		*added = pmu;
}

void gp_pmus_find(gp_pmu_list *pmus)
{
	gp_visit_directory(add_pmu, pmus, "%s/bus/event_source/devices", gp_sysfs_root());
}

/* "", "_0" or "_0000_03_00.0", but not the "_df_0" by which amdgpu_df_0 differs from amdgpu_0. */
static bool is_instance_suffix(const char *suffix)
{
	return !*suffix || (suffix[0] == '_' && isdigit((unsigned char)suffix[1]) &&
			    !suffix[strspn(suffix, "0123456789abcdef_.:")]);
}

static bool name_belongs(const char *name, const char *family)
{
	size_t length = strlen(family);

	return !fnmatch(family, name, 0) ||
	       (!strncmp(name, family, length) && is_instance_suffix(name + length));
}

bool gp_pmu_belongs(const struct gp_pmu *pmu, const char *family)
{
	static const char uncore[] = "uncore_";

	if (pmu->is_core && !strcmp(family, "cpu"))
		return true;
	return name_belongs(pmu->name, family) || (!strncmp(pmu->name, uncore, sizeof(uncore) - 1) &&
						   name_belongs(pmu->name + sizeof(uncore) - 1, family));
}

bool gp_pmu_is_machine_wide(const struct gp_pmu *pmu)
{
	return !pmu->is_core && (pmu->has_cpumask || pmu->type >= PERF_TYPE_MAX);
}

/* A cpumask names one CPU for each socket or die. Without one, a device's PMU (amdgpu) gives the same
 * count on every CPU, so one is enough; msr alone has registers of its own on each. */
static bool find_cpus(const struct gp_pmu *pmu, gp_numbers *cpus)
{
	char value[GP_SYSFS_VALUE_BYTES];

	if (gp_pmu_read(pmu, "cpumask", value) && value[0])
		return gp_kernel_parse_list(cpus, value);
	if (!strcmp(pmu->name, "msr") &&
	    gp_read_value(value, "%s/devices/system/cpu/online", gp_sysfs_root()))
		return gp_kernel_parse_list(cpus, value);
	return gp_kernel_parse_list(cpus, "0");
}

static int add_instance(struct gp_event_spec *spec, const struct gp_pmu *pmu,
			const struct gp_event_instance *instance, int cpu, bool names_cpu)
{
	struct gp_event_instance *added = gp_vec_push(&spec->instances);

	if (!added)
		return -ENOMEM;
	*added = *instance;
	added->cpu = cpu;
	if (names_cpu)
		snprintf(added->instance, sizeof(added->instance), "%.48s:cpu%d", pmu->name, cpu);
	else
		memcpy(added->instance, pmu->name, sizeof(added->instance));
	return 0;
}

int gp_pmu_add_instances(struct gp_event_spec *spec, const struct gp_pmu *pmu,
			 const struct gp_event_instance *instance)
{
	if (!gp_pmu_is_machine_wide(pmu))
		return add_instance(spec, pmu, instance, -1, false);

	gp_numbers cpus = { 0 };
	int err = find_cpus(pmu, &cpus) ? 0 : -EINVAL;

	spec->machine_wide = true;
	for (size_t i = 0; !err && i < cpus.count; i++)
		err = add_instance(spec, pmu, instance, (int)cpus.items[i], cpus.count > 1);
	gp_vec_free(&cpus);
	return err;
}
