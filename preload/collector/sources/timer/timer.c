/* Records the samples that hosts take of themselves at the timer level. */
#include "session/collector.h"

#define SAMPLE_BYTES (sizeof(struct gp_message) + sizeof(struct gp_timer_sample))

/* What ended threads used after their last samples goes to the first samples of the next ones, as if these
 * had taken over their periods. No one sample takes more than this of it, nor any that is older. */
#define MOST_TAIL_NS (40 * GP_MS)
#define TAIL_PATIENCE_NS (200 * GP_MS)

struct timer_state {
	gp_id event; /* 0 unless the threads sample themselves */
	uint64_t period_ns;
	uint64_t tails_ns;
	uint64_t last_end_ns;
};

/* What has been taken over from a thread's shared counts. */
struct thread_state {
	uint32_t lost_samples;
	uint32_t obstacles;
	bool has_sample;
};

static const struct {
	enum gp_timer_obstacle obstacle;
	const char *code;
	const char *text;
} obstacle_notes[] = {
	{ GP_TIMER_REFUSED, "timer-refused",
	  "some threads have no samples: timer_create failed; raise 'ulimit -i', or allow the call" },
	{ GP_TIMER_SIGNAL_BLOCKED, "timer-blocked",
	  "some threads have no samples while they blocked SIGURG; a higher sampler level needs no signal" },
	{ GP_TIMER_SMALL_STACK, "timer-stack",
	  "some threads have no samples while their alternate signal stack was too small; a higher sampler "
	  "level needs none" },
};

static void start(struct gp_collector *collector, struct gp_process *first)
{
	(void)first;
	if (!collector->run->level)
		collector->run->level = GP_LEVEL_TIMER;
	if (collector->run->level != GP_LEVEL_TIMER || !collector->options.frequency_hz)
		return;

	struct timer_state *state = collector->state[GP_SOURCE_timer];
	struct gp_rec_event event = { GP_ENTITY(event, EVENT),
				      .name = gp_writer_string(collector->writer, "cpu-clock"),
				      .period = GP_SECOND / collector->options.frequency_hz };

	event.entity.record.flags = GP_EVENT_SAMPLED | GP_EVENT_TIME;
	state->event = gp_writer_event(collector->writer, &event);
	state->period_ns = event.period;
}

static void joined(struct gp_collector *collector, struct gp_process *process)
{
	process->shared->is_paused = collector->is_paused;
}

static void paused(struct gp_collector *collector, uint64_t now_ns)
{
	(void)now_ns;
	gp_each(process, &collector->processes)
		if ((*process)->shared)
			joined(collector, *process);
}

static struct thread_state *state_of(struct gp_thread *thread)
{
	if (!thread->state[GP_SOURCE_timer])
		thread->state[GP_SOURCE_timer] = calloc(1, sizeof(struct thread_state));
	return thread->state[GP_SOURCE_timer];
}

static uint64_t most_tail_ns(const struct timer_state *state)
{
	return MOST_TAIL_NS + state->period_ns;
}

static uint64_t take_tails(struct timer_state *state, struct gp_thread *thread, uint64_t time_ns)
{
	struct thread_state *known = state_of(thread);

	if (!known || known->has_sample)
		return 0;
	known->has_sample = true;
	if (time_ns > state->last_end_ns + TAIL_PATIENCE_NS)
		state->tails_ns = 0;

	uint64_t taken_ns = state->tails_ns < most_tail_ns(state) ? state->tails_ns : most_tail_ns(state);

	state->tails_ns -= taken_ns;
	return taken_ns;
}

static void take_sample(struct gp_collector *collector, struct gp_thread *thread,
			const struct gp_message *message)
{
	struct timer_state *state = collector->state[GP_SOURCE_timer];
	const struct gp_timer_sample *taken = (const struct gp_timer_sample *)(message + 1);

	if (!state->event || message->type != GP_MESSAGE_TIMER_SAMPLE)
		return;
	/* A program that has overwritten its ring must not stretch the recording. */
	if (message->size_bytes < SAMPLE_BYTES || !taken->time_ns || taken->cpu_ns > taken->time_ns ||
	    taken->time_ns > gp_now_ns()) {
		collector->run->lost_samples++;
		return;
	}
	if (collector->options.mode == GP_MODE_ONE && message->cpu != collector->options.first_cpu)
		return;

	struct gp_capture capture = {
		.tid = (pid_t)thread->rec.tid,
		.time_ns = taken->time_ns,
		.registers = &taken->registers,
		.stack = taken->stack,
		.stack_bytes = message->size_bytes - SAMPLE_BYTES,
	};
	struct gp_rec_sample sample = {
		GP_RECORD(sample, SAMPLE),
		.record.time_ns = taken->time_ns,
		.thread = thread->rec.entity.id,
		.event = state->event,
		.weight = taken->cpu_ns + take_tails(state, thread, taken->time_ns),
		.cpu = message->cpu < GP_MAX_CPUS ? message->cpu : GP_CPU_UNKNOWN,
	};

	gp_collector_put_sample(collector, thread->process->space, &capture, &sample);
}

static void read_counts(struct gp_collector *collector, struct gp_thread *thread)
{
	const struct timer_state *state = collector->state[GP_SOURCE_timer];

	if (!state->event || !thread->shared)
		return;

	uint32_t lost_samples =
		atomic_load_explicit(&thread->shared->timer.lost_samples, memory_order_relaxed);
	uint32_t obstacles = atomic_load_explicit(&thread->shared->timer.obstacles, memory_order_relaxed);

	struct thread_state *known = lost_samples || obstacles ? state_of(thread) : NULL;

	if (!known)
		return;
	if (lost_samples > known->lost_samples) {
		collector->run->lost_samples += lost_samples - known->lost_samples;
		known->lost_samples = lost_samples;
	}
	for (size_t i = 0; i < GP_COUNT(obstacle_notes); i++)
		if (obstacles & ~known->obstacles & obstacle_notes[i].obstacle)
			gp_collector_note(collector, obstacle_notes[i].code, "%s", obstacle_notes[i].text);
	known->obstacles |= obstacles;
}

static void flush(struct gp_collector *collector, uint64_t now_ns)
{
	(void)now_ns;
	gp_each(process, &collector->processes)
		gp_each(thread, &(*process)->threads)
			read_counts(collector, *thread);
}

static void forget_thread(struct gp_collector *collector, struct gp_thread *thread)
{
	read_counts(collector, thread);
	free(thread->state[GP_SOURCE_timer]);
	thread->state[GP_SOURCE_timer] = NULL;
}

static void thread_leaving(struct gp_collector *collector, struct gp_thread *thread)
{
	struct timer_state *state = collector->state[GP_SOURCE_timer];
	uint64_t tail_ns = atomic_load(&thread->shared->timer.tail_ns);

	if (tail_ns && tail_ns <= most_tail_ns(state) && collector->options.mode != GP_MODE_ONE) {
		state->tails_ns += tail_ns;
		state->last_end_ns = gp_now_ns();
	}
	forget_thread(collector, thread);
}

const struct gp_source gp_source_timer = {
	.id = GP_SOURCE_timer,
	.state_bytes = sizeof(struct timer_state),
	.start = start,
	.joined = joined,
	.paused = paused,
	.message = take_sample,
	.flush = flush,
	.thread_leaving = thread_leaving,
	.thread_ended = forget_thread,
};
