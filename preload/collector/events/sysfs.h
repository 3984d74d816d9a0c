/* The perf PMUs that the kernel describes under /sys/bus/event_source/devices. */
#ifndef GP_EVENTS_SYSFS_H
#define GP_EVENTS_SYSFS_H
#include <dirent.h>

#include "events/events.h"

#define GP_SYSFS_VALUE_BYTES 4096

struct gp_pmu {
	char name[64];
	uint32_t type;
	bool is_core; /* the processor's own, which counts for one thread */
	bool has_cpumask;
};

typedef GP_VEC(struct gp_pmu) gp_pmu_list;

/* /sys, or GPUPROF_SYSFS. */
const char *gp_sysfs_root(void);

/* Reads a small file, without white space at its ends. */
__attribute__((format(printf, 2, 3))) bool gp_read_value(char value[GP_SYSFS_VALUE_BYTES],
							 const char *path_format, ...);
bool gp_pmu_read(const struct gp_pmu *pmu, const char *file, char value[GP_SYSFS_VALUE_BYTES]);

/* Calls visit for each name in a directory that does not begin with a dot, in natural order. */
__attribute__((format(printf, 3, 4))) void gp_visit_directory(void (*visit)(void *context, const char *name),
							      void *context, const char *path_format, ...);

/* In natural order. Empty where sysfs is not mounted. */
void gp_pmus_find(gp_pmu_list *pmus);

/* Whether family is the PMU's name, that name without its card or tile number, or a glob on it. */
bool gp_pmu_belongs(const struct gp_pmu *pmu, const char *family);

/* Whether this PMU counts the whole machine, rather than one thread. */
bool gp_pmu_is_machine_wide(const struct gp_pmu *pmu);

/* Adds the instance to spec: once, or for a machine-wide PMU once for each CPU that it must be opened on. */
int gp_pmu_add_instances(struct gp_event_spec *spec, const struct gp_pmu *pmu,
			 const struct gp_event_instance *instance);

#endif
