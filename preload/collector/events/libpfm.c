/* The processor's own event names, through libpfm4. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

#include "events/resolvers.h"

/* libpfm4 brings its own copy of the kernel's header, and skips it when this is defined. */
#define __PERFMON_PERF_EVENT_H__
#include <perfmon/pfmlib_perf_event.h>

/* It is loaded on demand, since relocating its tables would add a fifth to the start of every recording. */
static void *library;
#define PFM(function) ((__typeof__(function) *)dlsym(library, #function))

static bool is_ready(void)
{
	if (!library)
		library = dlopen("libpfm.so.4", RTLD_NOW);
	/* Calls after the first return at once. */
	return library && PFM(pfm_initialize)() == PFM_SUCCESS;
}

static bool describe_pmu(int index, pfm_pmu_info_t *info)
{
	*info = (pfm_pmu_info_t){ .size = sizeof(*info) };
	return PFM(pfm_get_pmu_info)((pfm_pmu_t)index, info) == PFM_SUCCESS && info->is_present;
}

/* Returns libpfm4's status. */
static int encode(const char *name, struct gp_event_instance *instance, pfm_pmu_info_t *pmu)
{
	/* libpfm4 may know a longer perf_event_attr than the kernel's header does. */
	union {
		struct perf_event_attr attr;
		char room[512];
	} out = { .room = { 0 } };
	pfm_perf_encode_arg_t argument = { .attr = &out.attr, .size = sizeof(argument), .cpu = -1 };
	pfm_event_info_t event = { .size = sizeof(event) };
	int status = PFM(pfm_get_os_event_encoding)(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &argument);

	if (status == PFM_SUCCESS)
		status = PFM(pfm_get_event_info)(argument.idx, PFM_OS_PERF_EVENT, &event);
	if (status != PFM_SUCCESS)
		return status;
	*instance = (struct gp_event_instance){ .attr = out.attr, .cpu = -1 };
	return describe_pmu((int)event.pmu, pmu) ? PFM_SUCCESS : PFM_ERR_NOTFOUND;
}

static int add_encoded(struct gp_event_spec *spec, const struct gp_event_instance *instance,
		       const pfm_pmu_info_t *info)
{
	struct gp_pmu chosen = { .type = instance->attr.type, .is_core = info->type != PFM_PMU_TYPE_UNCORE };
	gp_pmu_list pmus = { 0 };

	gp_each(earlier, &spec->instances)
		if (earlier->attr.type == instance->attr.type)
			return 0;
	snprintf(chosen.name, sizeof(chosen.name), "%s", info->name);
	gp_pmus_find(&pmus);
	gp_each(pmu, &pmus)
		if (pmu->type == instance->attr.type)
			chosen = *pmu;
	gp_vec_free(&pmus);

	struct gp_event_instance copy = *instance;

	/* These PMUs refuse every exclude bit, and libpfm4 sets some unasked. */
	if (gp_pmu_is_machine_wide(&chosen))
		copy.attr = (struct perf_event_attr){ .type = copy.attr.type,
						      .config = copy.attr.config,
						      .config1 = copy.attr.config1,
						      .config2 = copy.attr.config2 };
	return gp_pmu_add_instances(spec, &chosen, &copy);
}

/* libpfm4 gives a name without a PMU to the first core type alone. */
static int add_other_core_types(struct gp_event_spec *spec, const char *name)
{
	int err = 0;

	for (int index = 0; !err && index < PFM_PMU_MAX; index++) {
		struct gp_event_instance instance;
		pfm_pmu_info_t info;
		char qualified[256];

		if (!describe_pmu(index, &info) || info.type != PFM_PMU_TYPE_CORE)
			continue;
		snprintf(qualified, sizeof(qualified), "%s::%s", info.name, name);
		if (encode(qualified, &instance, &info) == PFM_SUCCESS)
			err = add_encoded(spec, &instance, &info);
	}
	return err;
}

int gp_resolve_libpfm(struct gp_event_spec *spec, const char *name, char error[GP_EVENT_ERROR_BYTES])
{
	struct gp_event_instance instance;
	pfm_pmu_info_t info;
	int status = is_ready() && !strchr(name, ',') ? encode(name, &instance, &info) : PFM_ERR_NOTFOUND;

	if (status == PFM_ERR_NOTFOUND)
		return -ENOENT;
	if (status != PFM_SUCCESS)
		return gp_event_fail(error, "libpfm4 says: %s; 'gpuprof list' shows the event's masks",
				     PFM(pfm_strerror)(status));
	int err = add_encoded(spec, &instance, &info);

	if (!err && info.type == PFM_PMU_TYPE_CORE && !strstr(name, "::"))
		err = add_other_core_types(spec, name);
	return err;
}

static void visit_event(const pfm_pmu_info_t *pmu, const pfm_event_info_t *event, gp_name_visitor *visit,
			void *context)
{
	char name[256];
	bool has_masks = false;

	for (int i = 0; i < event->nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (PFM(pfm_get_event_attr_info)(event->idx, i, PFM_OS_PERF_EVENT, &mask) != PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		has_masks = true;
		snprintf(name, sizeof(name), "%s::%s:%s", pmu->name, event->name, mask.name);
		visit(context, name, mask.desc ? mask.desc : "");
	}
	snprintf(name, sizeof(name), "%s::%s", pmu->name, event->name);
	if (!has_masks)
		visit(context, name, event->desc ? event->desc : "");
}

void gp_visit_libpfm_names(gp_name_visitor *visit, void *context)
{
	for (int index = 0; is_ready() && index < PFM_PMU_MAX; index++) {
		pfm_pmu_info_t pmu;

		/* The generic PMU repeats perf's names. */
		if (!describe_pmu(index, &pmu) || pmu.type == PFM_PMU_TYPE_OS_GENERIC)
			continue;
		for (int id = pmu.first_event; id != -1; id = PFM(pfm_get_event_next)(id)) {
			pfm_event_info_t event = { .size = sizeof(event) };

			if (PFM(pfm_get_event_info)(id, PFM_OS_PERF_EVENT, &event) == PFM_SUCCESS)
				visit_event(&pmu, &event, visit, context);
		}
	}
}
