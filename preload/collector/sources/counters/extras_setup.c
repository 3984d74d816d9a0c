/* Chooses the events that are counted through perf, and opens the copies that threads inherit. */
#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "events/probe.h"
#include "sources/counters/extras.h"

/* A thread's total takes 64 bytes. The rings of one event share the budget. */
#define TOTALS_BUDGET_BYTES (2U << 20)
#define LARGEST_TOTALS_RING_BYTES (64U << 10)

struct setup {
	struct gp_extras *extras;
	struct gp_collector *collector;
	pid_t pid;
	bool wants_defaults;
	gp_numbers cpus;
};

static bool is_counted(const struct gp_extras *extras, const char *name)
{
	for (enum gp_basic_counter counter = 0; counter < GP_BASIC_COUNTERS; counter++)
		if (!strcmp(name, gp_basic_counter_name(counter)))
			return true;
	gp_each(extra, &extras->list)
		if (!strcmp(name, extra->name))
			return true;
	return false;
}

/* Leaves out the kernel's part if that is refused, unless the event would then read 0. */
static int open_on_cpu(const struct setup *setup, struct perf_event_attr *attr, uint32_t cpu,
		       bool is_in_kernel)
{
	int fd = gp_perf_open(attr, setup->pid, (int)cpu, -1);

	if (fd == -EACCES && !is_in_kernel && !attr->exclude_user) {
		attr->exclude_kernel = attr->exclude_hv = 1;
		fd = gp_perf_open(attr, setup->pid, (int)cpu, -1);
		return fd == -EINVAL ? -EACCES : fd;
	}
	if (fd < 0 || gp_descriptor_is_affordable(fd))
		return fd;
	close(fd);
	return -EMFILE;
}

/* On a hybrid processor, how one type of core refuses the events of another. */
static bool is_other_core_type(int err)
{
	return err == -ENOENT || err == -EINVAL;
}

static int open_inherited(const struct setup *setup, struct gp_extra *extra, bool is_in_kernel)
{
	struct perf_event_attr *attr = &extra->attr;
	int err = -ENODEV;

	gp_perf_attr_prepare(attr);
	attr->inherit = attr->inherit_stat = 1;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr->disabled = attr->enable_on_exec = setup->collector->first_awaits_exec;
	attr->precise_ip = 0;
	gp_each(cpu, &setup->cpus) {
		int fd = open_on_cpu(setup, attr, *cpu, is_in_kernel);
		int *place = fd >= 0 ? gp_vec_push(&extra->fds) : NULL;
		uint32_t *number = place ? gp_vec_push(&extra->cpus) : NULL;

		if (place)
			*place = fd;
		if (number) {
			*number = *cpu;
			continue;
		}
		err = fd < 0 ? fd : -ENOMEM;
		if (!is_other_core_type(err))
			return err;
	}
	return extra->fds.count ? 0 : err;
}

static void drop_from(struct gp_extras *extras, size_t first)
{
	for (; extras->list.count > first; extras->list.count--) {
		struct gp_extra *extra = &extras->list.items[extras->list.count - 1];

		gp_each(fd, &extra->fds)
			close(*fd);
		gp_vec_free(&extra->fds);
		gp_vec_free(&extra->cpus);
	}
}

static int add_spec(const struct setup *setup, const struct gp_event_spec *spec)
{
	struct gp_extras *extras = setup->extras;
	size_t first = extras->list.count;
	int err = -ENOENT;

	gp_each(instance, &spec->instances) {
		struct gp_extra *extra = gp_vec_push(&extras->list);

		if (!extra) {
			drop_from(extras, first);
			return -ENOMEM;
		}
		extra->attr = instance->attr;
		extra->instance = (size_t)(instance - spec->instances.items);
		snprintf(extra->name, sizeof(extra->name), "%s", spec->name);
		err = open_inherited(setup, extra, gp_event_is_in_kernel(spec));
		if (err)
			drop_from(extras, is_other_core_type(err) ? extras->list.count - 1 : first);
		if (err && !is_other_core_type(err))
			return err;
	}
	if (extras->list.count == first)
		return err;
	extras->list.items[first].instance_count = extras->list.count - first;
	return 0;
}

static void declare_spec(const struct setup *setup, const struct gp_event_spec *spec)
{
	gp_each(extra, &setup->extras->list) {
		if (extra->event)
			continue;

		const struct gp_event_instance *instance = &spec->instances.items[extra->instance];
		struct gp_rec_event rec = { GP_ENTITY(event, EVENT), .scale = instance->scale };

		rec.entity.record.flags =
			extra->attr.exclude_kernel && !spec->is_time ? GP_EVENT_USER_ONLY : 0;
		extra->event = gp_collector_add_event(setup->collector, spec, instance, rec);
	}
}

/* Generic events name their PMU in the upper half of config, if there are several. */
static uint64_t pmu_of(const struct perf_event_attr *attr)
{
	if (attr->type != PERF_TYPE_HARDWARE && attr->type != PERF_TYPE_HW_CACHE)
		return attr->type;
	return attr->config >> 32 ? attr->config >> 32 : PERF_TYPE_RAW;
}

/* Whether the hardware holds this many copies of its events at once. The kernel checks that for a group. */
static bool fits_pmu(const struct gp_extras *extras, const struct gp_extra *sample, unsigned copies)
{
	GP_VEC(int) fds = { 0 };
	bool fits = true;

	gp_each(extra, &extras->list) {
		struct perf_event_attr attr = extra->attr;
		bool shares_pmu = gp_extra_needs_hardware(extra) && pmu_of(&attr) == pmu_of(&sample->attr);

		attr.inherit = attr.inherit_stat = attr.enable_on_exec = 0;
		for (unsigned copy = 0; copy < copies && fits && shares_pmu; copy++) {
			int *fd = gp_vec_push(&fds);

			attr.disabled = fds.count == 1;
			fits = fd &&
			       (*fd = gp_perf_open(&attr, 0, -1, fds.count > 1 ? fds.items[0] : -1)) >= 0;
		}
	}
	gp_each(fd, &fds)
		if (*fd >= 0)
			close(*fd);
	gp_vec_free(&fds);
	return fits;
}

static bool fits_hardware(const struct gp_extras *extras, unsigned copies)
{
	gp_each(extra, &extras->list)
		if (gp_extra_needs_hardware(extra) && !fits_pmu(extras, extra, copies))
			return false;
	return true;
}

static void add_requested(struct setup *setup, const char *name)
{
	char error[GP_EVENT_ERROR_BYTES];
	struct gp_event_spec spec;

	if (!strcmp(name, GP_EVENTS_NO_DEFAULTS)) {
		setup->wants_defaults = false;
		return;
	}
	if (gp_event_resolve(&spec, name, error)) {
		gp_collector_warn(setup->collector, "event-unknown", "GPUPROF_EVENTS or -e: %s", error);
		return;
	}
	/* The devices source counts those of the whole machine. */
	if (!spec.machine_wide && !is_counted(setup->extras, spec.name)) {
		int err = add_spec(setup, &spec);

		if (err) {
			gp_event_explain(&spec, -err, error);
			gp_collector_warn(setup->collector, "event-unavailable", "%s", error);
		} else {
			declare_spec(setup, &spec);
		}
	}
	gp_event_spec_free(&spec);
}

/* Left out in silence where there is no PMU, or where it would crowd out an event that was asked for. */
static bool add_default(const struct setup *setup, const char *name)
{
	char error[GP_EVENT_ERROR_BYTES];
	size_t first = setup->extras->list.count;
	struct gp_event_spec spec;

	if (is_counted(setup->extras, name))
		return true;
	if (gp_event_resolve(&spec, name, error))
		return false;

	bool is_added = !add_spec(setup, &spec) && (!first || fits_hardware(setup->extras, 1));

	if (is_added)
		declare_spec(setup, &spec);
	else
		drop_from(setup->extras, first);
	gp_event_spec_free(&spec);
	return is_added;
}

/* Without the library, no thread reads its own faults at its end. */
static void add_stand_in_faults(const struct setup *setup)
{
	struct gp_extra *extra = gp_vec_push(&setup->extras->list);

	if (!extra)
		return;
	extra->attr = gp_perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
	if (open_inherited(setup, extra, false))
		drop_from(setup->extras, setup->extras->list.count - 1);
}

/* A thread writes its totals for all CPUs from the one that it ends on. Only the lock of one event keeps two
 * writers apart, so no two events may share a ring. */
static int connect_to_ring(const struct setup *setup, size_t index, int fd, uint32_t cpu)
{
	struct gp_perf_rings *rings = gp_collector_rings(setup->collector);
	size_t size_bytes = LARGEST_TOTALS_RING_BYTES;
	struct gp_perf_ring *ring = NULL;
	uint64_t key = 0;

	while (size_bytes * setup->cpus.count > TOTALS_BUDGET_BYTES)
		size_bytes /= 2;

	int ring_fd = rings ? gp_perf_rings_add(rings, cpu, size_bytes, &ring) : -EMFILE;

	if (ring_fd == -ENOMEM)
		ring_fd = gp_perf_rings_add(rings, cpu, 0, &ring);
	if (ring_fd < 0)
		return ring_fd;

	int err = ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) || ioctl(fd, PERF_EVENT_IOC_ID, &key) ? -errno
												      : 0;
	struct gp_extra_id *id = err ? NULL : gp_table_get(&setup->extras->ids, &key);

	close(ring_fd);
	if (id)
		id->index = index;
	return id || err ? err : -ENOMEM;
}

static void connect_extra(const struct setup *setup, size_t index, bool has_room)
{
	struct gp_extra *extra = &setup->extras->list.items[index];
	int err = 0;

	for (size_t i = 0; i < extra->fds.count && !err; i++)
		err = connect_to_ring(setup, index, extra->fds.items[i], extra->cpus.items[i]);
	setup->extras->has_lost_totals |= err != 0;
	extra->is_copied = extra->event && (err || has_room || !gp_extra_needs_hardware(extra));
	if (err && extra->event)
		gp_collector_note(setup->collector, "event-partial",
				  "event '%s' misses the first moments of each new thread: %s", extra->name,
				  err == -ENOMEM ? "locked memory is short; raise 'ulimit -l'"
						 : strerror(-err));
}

/* As an event that is not inherited, it also stops the kernel from trading the first thread's events, which
 * give no totals, for a child's. */
static int open_first_clock(const struct setup *setup)
{
	struct perf_event_attr attr = gp_perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);

	attr.exclude_kernel = 1;
	attr.disabled = attr.enable_on_exec = setup->collector->first_awaits_exec;
	return gp_perf_open(&attr, setup->pid, -1, -1);
}

void gp_extras_open(struct gp_extras *extras, struct gp_collector *collector, pid_t pid)
{
	bool has_perf = collector->run->level > GP_LEVEL_TIMER;
	struct setup setup = { extras, collector, pid, .wants_defaults = has_perf };
	char *list = collector->options.events ? strdup(collector->options.events) : NULL;

	if (list || has_perf)
		gp_kernel_allowed_cpus(&setup.cpus);
	for (char *rest = list, *name; (name = gp_event_list_next(&rest));)
		add_requested(&setup, name);
	free(list);
	if (setup.wants_defaults && add_default(&setup, "cycles"))
		add_default(&setup, "instructions");

	/* Second copies must not turn exact counts into estimates. */
	bool has_room = fits_hardware(extras, 2);

	if (has_perf && collector->first_awaits_exec)
		add_stand_in_faults(&setup);
	for (size_t i = 0; i < extras->list.count; i++)
		connect_extra(&setup, i, has_room);
	extras->first_clock_fd = extras->list.count ? open_first_clock(&setup) : -1;
	gp_vec_free(&setup.cpus);
}

void gp_extras_close(struct gp_extras *extras)
{
	drop_from(extras, 0);
	gp_vec_free(&extras->list);
	gp_table_free(&extras->ids);
	if (extras->first_clock_fd >= 0)
		close(extras->first_clock_fd);
	extras->first_clock_fd = -1;
}
