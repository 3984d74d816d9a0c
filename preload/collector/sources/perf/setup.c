/* Chooses the level and the sampled events, and attaches them to the first process. */
#include <errno.h>
#include <stdio.h>

#include "events/level.h"
#include "sources/perf/sampler.h"
#include "sys/registers.h"

static void add_event(struct gp_sampler *sampler, const struct gp_event_spec *spec,
		      const struct gp_event_instance *instance)
{
	struct gp_collector *collector = sampler->collector;
	struct gp_sampled_event *event = gp_vec_push(&sampler->events);

	if (!event)
		return;
	event->attr = instance->attr;
	gp_perf_attr_prepare(&event->attr);
	event->attr.sample_type |= collector->wants_stacks ? PERF_SAMPLE_CALLCHAIN : 0;
	event->attr.sample_period = spec->period;
	event->attr.exclude_callchain_user = 1;
	event->attr.exclude_user |= collector->options.kernel_only;
	event->attr.exclude_kernel |= collector->run->level == GP_LEVEL_USER;
	event->attr.exclude_callchain_kernel = event->attr.exclude_kernel;

	struct gp_rec_event rec = { GP_ENTITY(event, EVENT), .period = spec->period };

	rec.entity.record.flags = GP_EVENT_SAMPLED | (event->attr.exclude_kernel ? GP_EVENT_USER_ONLY : 0);
	event->id = gp_collector_add_event(collector, spec, instance, rec);
}

static void add_named_event(struct gp_sampler *sampler, const char *name, uint64_t default_period)
{
	char error[GP_EVENT_ERROR_BYTES];
	struct gp_event_spec spec;

	if (gp_event_resolve(&spec, name, error)) {
		gp_collector_warn(sampler->collector, "event-unknown", "%s", error);
		return;
	}
	if (!spec.period)
		spec.period = default_period;
	gp_each(instance, &spec.instances)
		add_event(sampler, &spec, instance);
	gp_event_spec_free(&spec);
}

static uint64_t clock_period_ns(struct gp_collector *collector)
{
	uint32_t frequency_hz = collector->options.frequency_hz;
	int64_t limit_hz = 0;

	if (gp_kernel_setting("perf_event_max_sample_rate", &limit_hz) && limit_hz > 0 &&
	    frequency_hz > limit_hz) {
		gp_collector_warn(
			collector, "rate-lowered",
			"sampling %u times a second, not %u: that is the limit in kernel.perf_event_max_sample_rate",
			(unsigned)limit_hz, frequency_hz);
		frequency_hz = (uint32_t)limit_hz;
	}
	return GP_SECOND / frequency_hz;
}

static void choose_events(struct gp_sampler *sampler)
{
	const struct gp_options *options = &sampler->collector->options;

	for (size_t i = 0; i < GP_COUNT(options->sampled_events); i++)
		if (options->sampled_events[i])
			add_named_event(sampler, options->sampled_events[i], 4096);
	if (!options->sampled_events[0] && !options->sampled_events[1] && options->frequency_hz)
		add_named_event(sampler, "cpu-clock", clock_period_ns(sampler->collector));
}

bool gp_sampler_samples_cpu(const struct gp_sampler *sampler, uint32_t cpu)
{
	const struct gp_options *options = &sampler->collector->options;

	return options->mode != GP_MODE_ONE || cpu == options->first_cpu;
}

struct perf_event_attr gp_sampler_attr_on(const struct gp_sampled_event *event, const struct gp_perf_cpu *cpu)
{
	struct perf_event_attr attr = event->attr;

	if (cpu->stack_bytes) {
		attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr.sample_regs_user = gp_perf_register_mask;
		attr.sample_stack_user = cpu->stack_bytes;
	}
	return attr;
}

static int open_tree_tap(struct gp_sampler *sampler, struct perf_event_attr attr, pid_t tid,
			 struct gp_tap tap, bool with_bookkeeping)
{
	attr.inherit = 1;
	attr.disabled = attr.enable_on_exec = sampler->collector->first_awaits_exec;
	attr.disabled |= sampler->collector->is_paused && !with_bookkeeping;
	/* Switch records work without privileges, where the counters of switches and migrations read 0. */
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.context_switch =
		with_bookkeeping;
	return gp_tap_open(sampler, attr, tid, tap);
}

/* Every new thread pays for each inherited event, so the first sampled event also does the bookkeeping,
 * unless a pause may have to turn it off. */
static int follow_on_cpu(struct gp_sampler *sampler, pid_t tid, uint32_t number)
{
	const struct gp_perf_cpu *cpu = &sampler->cpus.items[number];
	struct gp_tap tap = { .role = GP_TAP_TREE, .cpu = number, .pid = tid };
	bool needs_bookkeeping = true;
	bool can_pause = sampler->collector->can_pause;

	for (size_t i = 0; i < sampler->events.count && gp_sampler_samples_cpu(sampler, number); i++) {
		struct perf_event_attr attr = gp_sampler_attr_on(&sampler->events.items[i], cpu);

		tap.event = sampler->events.items[i].id;

		int err = open_tree_tap(sampler, attr, tid, tap, needs_bookkeeping && !can_pause);

		/* The PMU of another type of core. */
		if (attr.type != PERF_TYPE_SOFTWARE && (err == -ENOENT || err == -EINVAL))
			continue;
		if (err)
			return err;
		needs_bookkeeping = can_pause;
	}

	struct perf_event_attr dummy = gp_perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	dummy.exclude_kernel = 1;
	tap.event = 0;
	return needs_bookkeeping ? open_tree_tap(sampler, dummy, tid, tap, true) : 0;
}

static int follow(struct gp_sampler *sampler, const struct gp_process *process)
{
	gp_numbers tids = { 0 };
	pid_t pid = (pid_t)process->rec.pid;
	int err = 0;

	/* A hook can start the recording late, when there are threads already. Listing them first keeps a
	 * thread from both inheriting a tap and getting its own. */
	gp_kernel_list_threads(pid, &tids);
	for (uint32_t cpu = 0; cpu < sampler->cpus.count && !err; cpu++) {
		if (!sampler->cpus.items[cpu].is_allowed)
			continue;
		err = follow_on_cpu(sampler, pid, cpu);
		/* The CPU has just gone offline. */
		if (err == -ENODEV)
			err = 0;
		gp_each(tid, &tids)
			if (!err && (pid_t)*tid != pid)
				follow_on_cpu(sampler, (pid_t)*tid, cpu);
	}
	gp_vec_free(&tids);
	return err;
}

static void note_small_rings(const struct gp_sampler *sampler)
{
	const struct gp_perf_cpu *cpu = gp_sampler_typical_cpu(sampler);

	if (cpu && cpu->stack_bytes && cpu->ring_bytes < GP_AMPLE_RING_BYTES)
		gp_collector_note(
			sampler->collector, "rings-shrunk",
			"locked memory is short, so each CPU's ring has only %zu KiB; raise 'ulimit -l' if samples are lost or stacks cut",
			cpu->ring_bytes / 1024);
}

static int follow_first(struct gp_sampler *sampler, struct gp_process *first)
{
	int err = -ENOMEM;

	gp_sampler_find_cpus(sampler, (pid_t)first->rec.pid);
	if (!gp_sampler_raise_limits(sampler) || !gp_collector_rings(sampler->collector))
		return -EMFILE;
	for (unsigned shrink = gp_sampler_fair_shrink(sampler); gp_sampler_size_rings(sampler, shrink);
	     shrink++) {
		err = follow(sampler, first);
		if (err)
			gp_taps_close_all(sampler);
		else if (shrink)
			note_small_rings(sampler);
		if (err != -ENOMEM)
			break;
	}
	return err;
}

static void warn_of_unsampled_events(struct gp_sampler *sampler)
{
	gp_each(event, &sampler->events) {
		bool is_open = false;

		gp_each(tap, &sampler->taps)
			is_open |= tap->event == event->id;
		if (is_open)
			return;
	}
	if (sampler->events.count)
		gp_collector_warn(
			sampler->collector, "event-unavailable",
			"no CPU can sample on the chosen events; 'gpuprof list' shows this machine's events");
}

void gp_sampler_set_up(struct gp_sampler *sampler, struct gp_process *first)
{
	struct gp_collector *collector = sampler->collector;
	struct gp_level_advice advice;
	struct gp_level_facts facts;

	gp_level_probe(&facts, collector->options.highest_level, false);
	gp_level_advise(&facts, &advice);
	if (facts.level > GP_LEVEL_TIMER) {
		collector->run->level = facts.level;
		choose_events(sampler);

		int err = follow_first(sampler, first);

		if (err) {
			gp_level_advise_failure(err, &advice);
			collector->run->level = GP_LEVEL_NONE;
		} else {
			warn_of_unsampled_events(sampler);
		}
	}
	/* Only the clock can be sampled without perf events. */
	if (!collector->run->level && collector->options.sampled_events[0])
		gp_collector_warn(collector, "no-samples", "no samples can be taken: %s", advice.reason);
	if (collector->options.whole_machine && collector->run->level != GP_LEVEL_SYSTEM)
		gp_collector_warn(
			collector, "program-only",
			"sampling the program alone, since the whole machine needs the system level: %s",
			advice.reason);
	collector->run->level_reason = gp_writer_string(collector->writer, advice.reason);
}
