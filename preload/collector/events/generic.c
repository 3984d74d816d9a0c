/* The names that perf gives to events that do not depend on the processor. */
#include <errno.h>
#include <stdio.h>
#include <strings.h>

#include "events/resolvers.h"

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id

static const struct generic_event {
	const char *name;
	const char *synonym;
	uint32_t type;
	uint64_t config;
	const char *description;
} generic_events[] = {
	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK), "time on a CPU, by the CPU's timer" },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK), "time on a CPU" },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS), "page faults" },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "page faults served from memory" },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "page faults that waited for storage" },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "times that a thread left its CPU" },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "moves to another CPU" },
	{ "alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS), "unaligned accesses that the kernel fixed" },
	{ "emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS), "instructions that the kernel emulated" },
	{ "cgroup-switches", NULL, PERF_TYPE_SOFTWARE, GP_SW_CGROUP_SWITCHES,
	  "switches to another control group" },
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "processor cycles" },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS), "instructions retired" },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES), "accesses to the last cache level" },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES), "misses of the last cache level" },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "branches retired" },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES), "mispredicted branches" },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES), "bus cycles" },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
	  "cycles with no instruction to issue" },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
	  "cycles in which execution was stalled" },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "cycles at the nominal frequency" },
};

/* In the order of enum perf_hw_cache_id, perf_hw_cache_op_id and perf_hw_cache_op_result_id. */
static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node" };
static const char *const cache_outcomes[][2] = {
	{ "loads", "load-misses" },
	{ "stores", "store-misses" },
	{ "prefetches", "prefetch-misses" },
};

#define CACHE_EVENT_COUNT (GP_COUNT(caches) * GP_COUNT(cache_outcomes) * 2)
#define CACHE_NAME_BYTES 32

static uint64_t describe_cache_event(size_t index, char name[CACHE_NAME_BYTES])
{
	size_t result = index % 2;
	size_t operation = index / 2 % GP_COUNT(cache_outcomes);
	size_t cache = index / 2 / GP_COUNT(cache_outcomes);

	snprintf(name, CACHE_NAME_BYTES, "%s-%s", caches[cache], cache_outcomes[operation][result]);
	return cache | operation << 8 | result << 16;
}

static int add_plain(struct gp_event_spec *spec, uint32_t type, uint64_t config)
{
	struct gp_event_instance *instance = gp_vec_push(&spec->instances);

	if (!instance)
		return -ENOMEM;
	*instance = (struct gp_event_instance){ .attr = { .type = type, .config = config }, .cpu = -1 };
	return 0;
}

/* A hybrid processor counts a thread only while it runs on the daemon type that the event names. */
static int add_for_each_core_type(struct gp_event_spec *spec, uint32_t type, uint64_t config)
{
	gp_pmu_list pmus = { 0 };
	size_t core_types = 0;
	int err = 0;

	gp_pmus_find(&pmus);
	gp_each(pmu, &pmus)
		core_types += pmu->is_core;
	if (core_types < 2)
		err = add_plain(spec, type, config);
	gp_each(pmu, &pmus) {
		if (err || core_types < 2 || !pmu->is_core)
			continue;
		struct gp_event_instance instance = { .attr = { .type = pmu->type, .config = config } };

		if (type != PERF_TYPE_RAW) {
			instance.attr.type = type;
			instance.attr.config |= (uint64_t)pmu->type << 32;
		}
		err = gp_pmu_add_instances(spec, pmu, &instance);
	}
	gp_vec_free(&pmus);
	return err;
}

static int resolve_tracepoint(struct gp_event_spec *spec, const char *name)
{
	static const char *const mounts[] = { "kernel/tracing", "kernel/debug/tracing" };
	const char *colon = strchr(name, ':');
	char value[GP_SYSFS_VALUE_BYTES];
	uint64_t id;

	if (!colon || strpbrk(name, "./"))
		return -ENOENT;
	for (size_t i = 0; i < GP_COUNT(mounts); i++)
		if (gp_read_value(value, "%s/%s/events/%.*s/%s/id", gp_sysfs_root(), mounts[i],
				  (int)(colon - name), name, colon + 1) &&
		    gp_event_parse_number(value, &id))
			return add_plain(spec, PERF_TYPE_TRACEPOINT, id);
	return -ENOENT;
}

static bool is_raw(const char *name)
{
	size_t digits = name[0] == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;

	return digits && digits <= 16 && !name[1 + digits];
}

int gp_resolve_generic(struct gp_event_spec *spec, const char **name)
{
	for (size_t i = 0; i < GP_COUNT(generic_events); i++) {
		const struct generic_event *event = &generic_events[i];

		if (strcmp(*name, event->name) != 0 &&
		    (!event->synonym || strcmp(*name, event->synonym) != 0))
			continue;
		*name = event->name;
		if (event->type == PERF_TYPE_SOFTWARE)
			return add_plain(spec, event->type, event->config);
		return add_for_each_core_type(spec, event->type, event->config);
	}
	for (size_t i = 0; i < CACHE_EVENT_COUNT; i++) {
		char cache_name[CACHE_NAME_BYTES];
		uint64_t config = describe_cache_event(i, cache_name);

		if (!strcasecmp(*name, cache_name))
			return add_for_each_core_type(spec, PERF_TYPE_HW_CACHE, config);
	}
	if (is_raw(*name))
		return add_for_each_core_type(spec, PERF_TYPE_RAW, strtoull(*name + 1, NULL, 16));
	return resolve_tracepoint(spec, *name);
}

void gp_visit_generic_names(gp_name_visitor *visit, void *context)
{
	for (size_t i = 0; i < GP_COUNT(generic_events); i++)
		visit(context, generic_events[i].name, generic_events[i].description);
	for (size_t i = 0; i < CACHE_EVENT_COUNT; i++) {
		char name[CACHE_NAME_BYTES];

		describe_cache_event(i, name);
		visit(context, name, "");
	}
}
