/* System-wide sampling. It taxes every program on the machine, so it runs only while the tree's taps are
 * blind: in a process's exit, and on the driver's kernel threads once there is managed memory. */
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "sources/perf/strangers.h"

/* An exit that was expected to be quick is sampled once it has taken this long. */
#define QUICK_EXIT_NS (2 * GP_MS)
#define CLAIM_RETRY_NS GP_SECOND

struct gp_machine {
	struct gp_rules rules;
	struct gp_strangers *strangers;
	bool has_user_rule;
	bool is_ranked;
	int claim_fd;
	uint64_t next_claim_ns;
	bool has_taps;
	bool is_on;
	bool watches_driver;
};

static bool load_rules(struct gp_sampler *sampler)
{
	struct gp_machine *machine = sampler->machine;

	if (machine->strangers)
		return true;
	if (gp_rules_load(&machine->rules, sampler->collector->options.activities))
		gp_collector_warn(sampler->collector, "rules", "%s", machine->rules.error);
	machine->has_user_rule = gp_rules_adds_driver_threads(&machine->rules);
	machine->strangers = gp_strangers_open(sampler->collector, &machine->rules);
	if (!machine->strangers)
		gp_rules_free(&machine->rules);
	return machine->strangers;
}

void gp_machine_close(struct gp_sampler *sampler)
{
	struct gp_machine *machine = sampler->machine;

	if (!machine)
		return;
	if (machine->strangers)
		gp_strangers_close(machine->strangers);
	if (machine->claim_fd >= 0)
		close(machine->claim_fd);
	gp_rules_free(&machine->rules);
	free(machine);
	sampler->machine = NULL;
}

static int open_taps_on(struct gp_sampler *sampler, uint32_t cpu)
{
	bool is_whole = sampler->collector->options.whole_machine;
	bool needs_bookkeeping = is_whole;

	gp_each(event, &sampler->events) {
		struct gp_tap tap = { .role = GP_TAP_MACHINE, .cpu = cpu, .event = event->id };
		struct perf_event_attr attr = event->attr;

		attr.disabled = 1;
		attr.exclude_user |= !is_whole;
		attr.exclude_idle = !is_whole && attr.type == PERF_TYPE_SOFTWARE;
		attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = needs_bookkeeping;

		int err = gp_tap_open(sampler, attr, -1, tap);

		/* ENOENT and EINVAL come from the PMU of another type of core. */
		if (err && (attr.type == PERF_TYPE_SOFTWARE || (err != -ENOENT && err != -EINVAL)))
			return err;
		needs_bookkeeping &= err != 0;
	}
	return 0;
}

static void open_taps(struct gp_sampler *sampler)
{
	for (uint32_t cpu = 0; cpu < sampler->cpus.count; cpu++) {
		int err = sampler->cpus.items[cpu].is_online && gp_sampler_samples_cpu(sampler, cpu)
				  ? open_taps_on(sampler, cpu)
				  : 0;

		if (err)
			gp_collector_note(
				sampler->collector, "system-wide-failed",
				"some CPUs have no system-wide samples, and so no stacks of the exit or of the driver's threads: %s",
				strerror(-err));
	}
	sampler->machine->has_taps = true;
}

/* One rank of a node watches the driver's threads for all. The claim is a socket's name, which ends with
 * its holder and leaves no file. Nothing listens on it. */
static bool claim_driver_threads(struct gp_sampler *sampler, uint64_t now_ns)
{
	struct gp_machine *machine = sampler->machine;
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (!machine->is_ranked || machine->claim_fd >= 0 || sampler->collector->options.whole_machine)
		return true;
	if (now_ns < machine->next_claim_ns)
		return false;
	machine->next_claim_ns = now_ns + CLAIM_RETRY_NS;
	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "gpuprof-driver-threads-%u",
		 (unsigned)geteuid());
	machine->claim_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (machine->claim_fd < 0 ||
	    !bind(machine->claim_fd, (const struct sockaddr *)&address, sizeof(address)) ||
	    errno != EADDRINUSE)
		return true;
	close(machine->claim_fd);
	machine->claim_fd = -1;
	gp_collector_note(sampler->collector, "driver-threads-elsewhere",
			  "another rank on this node samples the driver's kernel threads");
	return false;
}

void gp_machine_update(struct gp_sampler *sampler, uint64_t now_ns)
{
	struct gp_machine *machine = sampler->machine;
	struct gp_collector *collector = sampler->collector;
	bool has_managed = false;
	bool has_exit = false;

	if (!machine)
		return;
	gp_each(process, &collector->processes) {
		const struct gp_perf_process *state = (*process)->state[GP_SOURCE_perf];

		has_managed |= state && state->has_managed;
		has_exit |= state && state->exiting_ns && !(*process)->rec.end_ns &&
			    (state->has_slow_exit || state->exiting_ns + QUICK_EXIT_NS < now_ns);
	}

	/* The driver's workers are known by their stacks. */
	bool wants_driver = (has_managed || machine->has_user_rule || collector->options.whole_machine) &&
			    collector->wants_stacks && load_rules(sampler) &&
			    claim_driver_threads(sampler, now_ns);
	bool wants_on =
		(wants_driver || has_exit || collector->options.whole_machine) && !collector->is_paused;

	/* It stays set, for the samples that are still in the rings when the taps go off. */
	machine->watches_driver |= wants_driver;
	if (wants_driver)
		collector->run->entity.record.flags |= GP_RUN_DRIVER_THREADS;
	if (wants_on == machine->is_on)
		return;
	if (!machine->has_taps)
		open_taps(sampler);
	gp_each(tap, &sampler->taps)
		if (tap->role == GP_TAP_MACHINE)
			ioctl(tap->fd, wants_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
	machine->is_on = wants_on;
}

/* While a thread has the tree's taps, they sample it, and these samples would count its time again. */
static void handle_own_sample(struct gp_sampler *sampler, const struct gp_tap *tap,
			      const struct gp_perf_record *record)
{
	const struct gp_thread *thread = gp_thread_find(sampler->collector, (pid_t)record->tid);

	if (thread && gp_tree_thread_has_left(thread) && !gp_perf_process(thread->process)->is_detached)
		gp_sample_put(sampler->collector, tap, record, thread->rec.entity.id, NULL);
}

void gp_machine_handle(struct gp_sampler *sampler, struct gp_tap *tap, const struct gp_perf_record *record)
{
	const struct gp_machine *machine = sampler->machine;

	if (!gp_process_find(sampler->collector, (pid_t)record->pid)) {
		if (machine->strangers)
			gp_strangers_handle(machine->strangers, tap, record, machine->watches_driver);
	} else if (record->type == PERF_RECORD_SAMPLE) {
		handle_own_sample(sampler, tap, record);
	}
}

static void start(struct gp_collector *collector, struct gp_process *first)
{
	struct gp_sampler *sampler = collector->state[GP_SOURCE_perf];
	const struct gp_options *options = &collector->options;

	if (collector->run->level != GP_LEVEL_SYSTEM || !sampler->events.count)
		return;
	sampler->machine = calloc(1, sizeof(*sampler->machine));
	if (!sampler->machine)
		return;
	sampler->machine->claim_fd = -1;
	sampler->machine->is_ranked =
		first->rec.entity.record.flags & GP_PROCESS_RANKED || gp_config_rank(environ).known;
	if (options->activities || options->whole_machine)
		load_rules(sampler);
	if (options->whole_machine)
		collector->run->entity.record.flags |= GP_RUN_WHOLE_MACHINE;
	if (options->whole_machine && collector->wants_stacks)
		gp_collector_note(
			collector, "other-programs",
			"samples of other programs have their kernel stack or their innermost user function, and no user stack");
	gp_machine_update(sampler, gp_now_ns());
}

/* Adds to the perf source, which keeps it up to date and closes it. */
const struct gp_source gp_source_machine = { .start = start };
