/* Reads the counters of GPUs and other devices at intervals. */
#include "sources/devices/drm.h"
#include "sources/devices/machine.h"

#define SHORTEST_INTERVAL_NS (5 * GP_MS)
#define LONGEST_INTERVAL_NS GP_SECOND
/* The interval is this part of the run so far, which keeps short phases sharp and long recordings small. */
#define READINGS_IN_A_RUN 200U
/* It is also this many times what a reading costs, however many descriptors there are to look at. */
#define IDLE_FACTOR 100U

struct devices {
	struct gp_machine_counters machine;
	struct gp_drm_clients drm;
	bool has_drm;
	uint64_t start_ns;
	uint64_t due_ns; /* 0 if there is nothing to read */
};

static void schedule(struct devices *devices, uint64_t now_ns, uint64_t cost_ns)
{
	uint64_t interval_ns = (now_ns - devices->start_ns) / READINGS_IN_A_RUN;

	if (interval_ns < SHORTEST_INTERVAL_NS)
		interval_ns = SHORTEST_INTERVAL_NS;
	if (interval_ns > LONGEST_INTERVAL_NS)
		interval_ns = LONGEST_INTERVAL_NS;
	if (interval_ns < cost_ns * IDLE_FACTOR)
		interval_ns = cost_ns * IDLE_FACTOR;
	devices->due_ns = now_ns + interval_ns;
}

static void start(struct gp_collector *collector, struct gp_process *first)
{
	struct devices *devices = collector->state[GP_SOURCE_devices];

	gp_machine_counters_open(&devices->machine, collector);
	devices->has_drm = gp_drm_is_present();
	if (!devices->machine.groups.count && !devices->has_drm)
		return;
	if (devices->has_drm)
		gp_drm_read_process(&devices->drm, collector, first, true);
	devices->start_ns = gp_now_ns();
	schedule(devices, devices->start_ns, 0);
	gp_collector_wake_by(collector, devices->due_ns);
}

static void read_if_due(struct gp_collector *collector, uint64_t now_ns)
{
	struct devices *devices = collector->state[GP_SOURCE_devices];

	if (!devices->due_ns)
		return;
	if (now_ns >= devices->due_ns) {
		uint64_t cpu_ns = gp_clock_ns(CLOCK_THREAD_CPUTIME_ID);

		gp_machine_counters_read(&devices->machine, collector);
		if (devices->has_drm)
			gp_drm_read_all(&devices->drm, collector);
		schedule(devices, now_ns, gp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
	}
	gp_collector_wake_by(collector, devices->due_ns);
}

/* A client's counts go with its last descriptor, so this is the last chance to read them. */
static void exiting(struct gp_collector *collector, struct gp_process *process)
{
	struct devices *devices = collector->state[GP_SOURCE_devices];

	gp_machine_counters_read(&devices->machine, collector);
	if (devices->has_drm)
		gp_drm_read_process(&devices->drm, collector, process, false);
}

static void process_ended(struct gp_collector *collector, struct gp_process *process)
{
	struct devices *devices = collector->state[GP_SOURCE_devices];

	gp_drm_process_ended(&devices->drm, collector, process);
}

static void stop(struct gp_collector *collector)
{
	struct devices *devices = collector->state[GP_SOURCE_devices];

	gp_machine_counters_read(&devices->machine, collector);
	gp_machine_counters_close(&devices->machine, collector);
	gp_drm_clients_free(&devices->drm);
}

const struct gp_source gp_source_devices = {
	.id = GP_SOURCE_devices,
	.state_bytes = sizeof(struct devices),
	.start = start,
	.poll = read_if_due,
	.exiting = exiting,
	.process_ended = process_ended,
	.stop = stop,
};
