/* The source that samples through perf events, at the system, kernel and user levels. */
#include <sys/ioctl.h>
#include <unistd.h>

#include "sources/perf/sampler.h"

/* A thread's last records, and the sign that its whole process is ending, come this soon after its exit. */
#define THREAD_END_DELAY_NS (50 * GP_MS)
/* Freeing less than this takes under a sample's period. */
#define SLOW_EXIT_BYTES (16U << 20)

static struct gp_sampler *sampler_of(const struct gp_collector *collector)
{
	return collector->state[GP_SOURCE_perf];
}

/* NULL without perf events. */
static struct gp_sampler *active_sampler(const struct gp_collector *collector)
{
	return collector->run->level > GP_LEVEL_TIMER ? sampler_of(collector) : NULL;
}

struct gp_perf_process *gp_perf_process(struct gp_process *process)
{
	if (!process->state[GP_SOURCE_perf])
		process->state[GP_SOURCE_perf] = calloc(1, sizeof(struct gp_perf_process));
	return process->state[GP_SOURCE_perf];
}

static bool take_record(struct gp_collector *collector, const struct gp_perf_record *record)
{
	struct gp_sampler *sampler = sampler_of(collector);
	struct gp_tap *tap = gp_table_find(&sampler->taps, &record->id);

	if (!tap)
		return false;
	tap->received += record->type == PERF_RECORD_SAMPLE;
	if (record->type == PERF_RECORD_LOST)
		gp_taps_note_lost(sampler, record);
	else if (record->type == PERF_RECORD_THROTTLE)
		gp_collector_note(
			collector, "throttled",
			"the kernel held samples back, so they stand for less than the whole; sample less often, or raise kernel.perf_event_max_sample_rate");
	else if (tap->role == GP_TAP_TREE)
		gp_tree_handle(sampler, tap, record);
	else if (tap->role == GP_TAP_CPU)
		gp_short_lives_handle(sampler, tap, record);
	else if (tap->role == GP_TAP_MACHINE)
		gp_machine_handle(sampler, tap, record);
	else
		gp_faults_handle(sampler, record);
	return true;
}

/* From now on, samples the addresses of its page faults and the driver's threads, as the level allows. */
static void watch_managed(struct gp_collector *collector, struct gp_process *process)
{
	struct gp_sampler *sampler = active_sampler(collector);
	struct gp_perf_process *state = sampler ? gp_perf_process(process) : NULL;

	if (!state || state->has_managed)
		return;
	state->has_managed = true;
	gp_faults_watch(sampler, process);
	gp_machine_update(sampler, gp_now_ns());
}

static void start(struct gp_collector *collector, struct gp_process *first)
{
	struct gp_sampler *sampler = sampler_of(collector);

	sampler->collector = collector;
	gp_sampler_set_up(sampler, first);
}

static void joined(struct gp_collector *collector, struct gp_process *process)
{
	struct gp_sampler *sampler = active_sampler(collector);
	struct gp_perf_process *state = sampler ? gp_perf_process(process) : NULL;

	if (!state)
		return;
	state->joined_ns = gp_now_ns();
	gp_collector_read_rings(collector);
	state->exiting_ns = 0;
}

/* This reaches the copies that threads have inherited. */
static void switch_tree_taps(struct gp_sampler *sampler)
{
	gp_each(tap, &sampler->taps)
		if (tap->role == GP_TAP_TREE && tap->event)
			ioctl(tap->fd,
			      sampler->collector->is_paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE,
			      0);
}

static void paused(struct gp_collector *collector, uint64_t now_ns)
{
	struct gp_sampler *sampler = active_sampler(collector);

	if (!sampler)
		return;
	switch_tree_taps(sampler);
	sampler->owes_switch = true;
	gp_machine_update(sampler, now_ns);
	gp_short_lives_update(sampler, now_ns);
}

static void take_turn(struct gp_collector *collector, uint64_t now_ns)
{
	struct gp_sampler *sampler = active_sampler(collector);

	if (!sampler)
		return;
	if (sampler->owes_switch)
		switch_tree_taps(sampler);
	sampler->owes_switch = false;
	gp_tree_end_threads(sampler, now_ns - THREAD_END_DELAY_NS);
	gp_tree_check_exits(sampler);
	gp_machine_update(sampler, now_ns);
	gp_short_lives_update(sampler, now_ns);
	gp_taps_tend(sampler, now_ns, false);
}

static bool holds_much_memory(const struct gp_process *process)
{
	char text[128];
	const char *resident = gp_kernel_read(text, sizeof(text), "/proc/%u/statm", process->rec.pid)
				       ? strchr(text, ' ')
				       : NULL;

	return resident && strtoull(resident, NULL, 10) * (uint64_t)getpagesize() >= SLOW_EXIT_BYTES;
}

static void exiting(struct gp_collector *collector, struct gp_process *process)
{
	struct gp_sampler *sampler = active_sampler(collector);
	struct gp_perf_process *state = sampler ? gp_perf_process(process) : NULL;

	if (!state)
		return;
	gp_collector_read_rings(collector);
	gp_tree_end_threads(sampler, process->rec.last_code_ns);
	state->exiting_ns = process->rec.last_code_ns;
	state->has_slow_exit = sampler->machine && (process->rec.first_call_ns || holds_much_memory(process));
	gp_machine_update(sampler, gp_now_ns());
}

static void thread_ended(struct gp_collector *collector, struct gp_thread *thread)
{
	(void)collector;
	gp_tree_forget_thread(thread);
}

static void process_ended(struct gp_collector *collector, struct gp_process *process)
{
	struct gp_sampler *sampler = active_sampler(collector);
	const struct gp_perf_process *state = process->state[GP_SOURCE_perf];

	/* It came and went before the daemon could watch it. */
	if (state && state->left_ns && (state->ended_unwatched || !process->rec.end_ns) &&
	    (!process->rec.last_code_ns || process->rec.last_code_ns == state->left_ns)) {
		process->rec.end_ns = state->left_ns;
		process->rec.last_code_ns = 0;
	}
	if (sampler)
		gp_faults_forget(sampler, process);
	free(process->state[GP_SOURCE_perf]);
	process->state[GP_SOURCE_perf] = NULL;
}

static void stop(struct gp_collector *collector)
{
	struct gp_sampler *sampler = sampler_of(collector);

	gp_taps_tend(sampler, 0, true);
	gp_taps_close_all(sampler);
	gp_machine_close(sampler);
	gp_vec_free(&sampler->events);
	gp_vec_free(&sampler->cpus);
	gp_vec_free(&sampler->ending);
}

const struct gp_source gp_source_perf = {
	.id = GP_SOURCE_perf,
	.state_bytes = sizeof(struct gp_sampler),
	.start = start,
	.joined = joined,
	.record = take_record,
	.poll = take_turn,
	.paused = paused,
	.exiting = exiting,
	.thread_ended = thread_ended,
	.process_ended = process_ended,
	.stop = stop,
	.managed_ahead = watch_managed,
};
