/* The source of Python frames: finds each process's interpreter, and has its stacks joined. */
#include "sources/python/python.h"

/* Now and then a thread is caught between two steps of a call, or in the interpreter's teardown. */
#define FEWEST_FAILURES 10U
#define TOLERATED_SHARE 10U

_Static_assert((int)GP_MESSAGE_PYTHON_CODE == GP_MESSAGES_PYTHON, "each area has its own message numbers");

/* A process may load its interpreter at any time, or call exec. */
struct search {
	uint64_t layout; /* of the mappings that were searched last, as are the next */
	size_t region_count;
	bool has_rescanned;
	struct gp_python_process *found;
};

static const struct {
	const char *code;
	const char *text;
} failure_notes[GP_PYTHON_OUTCOME_COUNT] = {
	[GP_PYTHON_TORN] = { "python-torn",
			     "the Python interpreter's frames often made no sense, so those stacks are native only" },
	[GP_PYTHON_UNREADABLE] = { "python-unreadable",
				   "the collector may not read the program's memory, so stacks taken from outside lack "
				   "Python frames; with GPUPROF_SAMPLER=timer, samples have them" },
	[GP_PYTHON_TOO_DEEP] = { "python-too-deep", "stacks of over 2,000 Python frames are native only" },
};

static void note_failures(struct gp_python_process *state)
{
	uint64_t total = 0;

	for (size_t i = 0; i < GP_PYTHON_OUTCOME_COUNT; i++)
		total += state->outcomes[i];
	for (size_t i = 0; i < GP_PYTHON_OUTCOME_COUNT; i++)
		if (failure_notes[i].code && state->outcomes[i] >= FEWEST_FAILURES &&
		    state->outcomes[i] * TOLERATED_SHARE > total)
			gp_collector_note(state->collector, failure_notes[i].code, "%s",
					  failure_notes[i].text);
}

static void watch_samples(struct gp_collector *collector)
{
	struct gp_python_watch *watch = &gp_python_of(collector)->watch;

	if (collector->run->level > GP_LEVEL_TIMER && collector->options.frequency_hz &&
	    gp_collector_rings(collector))
		gp_perf_rings_watch(gp_collector_rings(collector),
				    watch->processes.count ? gp_python_watch_look : NULL, watch,
				    GP_SECOND / collector->options.frequency_hz);
}

static void close_process(struct search *search)
{
	struct gp_python_process *state = search->found;

	if (!state)
		return;
	note_failures(state);
	gp_space_set_joiner(state->process->space, NULL, NULL);
	gp_python_watch_remove(&gp_python_of(state->collector)->watch, (pid_t)state->process->rec.pid);
	watch_samples(state->collector);
	gp_each(thread, &state->threads)
		gp_snapshots_free(thread);
	gp_table_free(&state->threads);
	gp_python_sightings_clear(&state->sightings);
	gp_codes_close(&state->codes);
	free(state);
	search->found = NULL;
}

static struct gp_python_process *open_process(struct gp_collector *collector, struct gp_process *process)
{
	struct gp_interpreter interpreter;

	if (!gp_interpreter_find(&interpreter, process->space))
		return NULL;
	if (*interpreter.unknown) {
		gp_collector_note(
			collector, "python-unknown",
			"the program runs %s, so its stacks are native only; Python frames need a usual build of CPython 3.10 to 3.14",
			interpreter.unknown);
		return NULL;
	}

	struct gp_python_process *state = malloc(sizeof(*state));

	if (!state)
		return NULL;
	*state = (struct gp_python_process){
		.collector = collector,
		.process = process,
		.interpreter = interpreter,
		.codes = { .writer = collector->writer,
			   .layout = &state->interpreter.target.layout,
			   .pid = (pid_t)process->rec.pid },
		.sightings.codes = &state->codes,
	};
	gp_space_set_joiner(process->space, gp_python_join, state);
	gp_python_watch_add(&gp_python_of(collector)->watch, (pid_t)process->rec.pid, &interpreter.target);
	watch_samples(collector);
	return state;
}

static void publish(struct gp_shared_process_python *shared, const struct gp_python_target *target)
{
	if (atomic_load(&shared->has_target))
		return;
	shared->target = *target;
	/* Pairs with the load in gp_python_send. */
	atomic_store_explicit(&shared->has_target, 1, memory_order_release);
}

static void follow_process(struct gp_collector *collector, struct gp_process *process)
{
	struct gp_space *space = process->space;

	if (!process->state[GP_SOURCE_python])
		process->state[GP_SOURCE_python] = calloc(1, sizeof(struct search));

	struct search *search = process->state[GP_SOURCE_python];

	if (!search)
		return;
	if (!space->joiner)
		close_process(search);
	if (!search->found && !search->has_rescanned && process->shared &&
	    atomic_load(&process->shared->python.is_present)) {
		search->has_rescanned = true;
		gp_space_rescan(space);
	}
	if (!search->found &&
	    (search->layout != space->layout || search->region_count != space->regions.count))
		search->found = open_process(collector, process);
	search->layout = space->layout;
	search->region_count = space->regions.count;
	if (search->found && process->shared)
		publish(&process->shared->python, &search->found->interpreter.target);
}

static struct gp_python_process *state_of(const struct gp_process *process)
{
	const struct search *search = process->state[GP_SOURCE_python];

	return search ? search->found : NULL;
}

static void start(struct gp_collector *collector, struct gp_process *first)
{
	struct gp_python *python = collector->options.no_python ? NULL : calloc(1, sizeof(*python));

	(void)first;
	if (python)
		pthread_mutex_init(&python->watch.lock, NULL);
	collector->state[GP_SOURCE_python] = python;
}

static void joined(struct gp_collector *collector, struct gp_process *process)
{
	struct search *search = process->state[GP_SOURCE_python];

	if (!gp_python_of(collector))
		return;
	if (search)
		search->has_rescanned = false;
	process->shared->python.is_wanted = true;
	/* The child of a fork is told at once. Any other process need not wait while its files are read. */
	const struct gp_process *parent = gp_process_find(collector, (pid_t)process->rec.parent_pid);

	if (state_of(process) || (parent && state_of(parent)))
		follow_process(collector, process);
}

static void take_message(struct gp_collector *collector, struct gp_thread *thread,
			 const struct gp_message *message)
{
	struct gp_python_process *state = state_of(thread->process);
	const void *body = message + 1;
	size_t size_bytes = message->size_bytes - sizeof(*message);

	(void)collector;
	if (state && message->type == GP_MESSAGE_PYTHON_CODE)
		gp_codes_add(&state->codes, body, size_bytes);
	if (state && message->type == GP_MESSAGE_PYTHON_STACK)
		gp_snapshots_take_sent(state, (pid_t)thread->rec.tid, body, size_bytes);
}

static void take_turn(struct gp_collector *collector, uint64_t now_ns)
{
	if (!gp_python_of(collector))
		return;
	gp_each(process, &collector->processes) {
		follow_process(collector, *process);
		if (state_of(*process))
			gp_snapshots_catch_up(state_of(*process), now_ns);
	}
}

static void flush(struct gp_collector *collector, uint64_t now_ns)
{
	(void)now_ns;
	gp_each(process, &collector->processes)
		if (state_of(*process))
			note_failures(state_of(*process));
}

static void thread_ended(struct gp_collector *collector, struct gp_thread *thread)
{
	struct gp_python_process *state = state_of(thread->process);
	pid_t tid = (pid_t)thread->rec.tid;

	if (!state)
		return;
	gp_python_watch_forget_thread(&gp_python_of(collector)->watch, (pid_t)thread->process->rec.pid, tid);

	struct gp_python_thread_state *own = gp_table_find(&state->threads, &tid);

	if (own)
		gp_snapshots_free(own);
	gp_table_remove(&state->threads, &tid);
}

static void process_ended(struct gp_collector *collector, struct gp_process *process)
{
	(void)collector;
	if (process->state[GP_SOURCE_python])
		close_process(process->state[GP_SOURCE_python]);
	free(process->state[GP_SOURCE_python]);
	process->state[GP_SOURCE_python] = NULL;
}

static void stop(struct gp_collector *collector)
{
	struct gp_python *python = gp_python_of(collector);

	if (!python)
		return;
	gp_table_free(&python->watch.processes);
	gp_vec_free(&python->letters);
	gp_vec_free(&python->functions);
	gp_vec_free(&python->joined);
	free(python);
	collector->state[GP_SOURCE_python] = NULL;
}

const struct gp_source gp_source_python = {
	.start = start,
	.joined = joined,
	.message = take_message,
	.poll = take_turn,
	.flush = flush,
	.thread_ended = thread_ended,
	.process_ended = process_ended,
	.stop = stop,
};
