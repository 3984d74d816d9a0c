/* The source of calls, ioctls, ranges and allocations. */
#include "sources/calls/calls.h"

_Static_assert((int)GP_MESSAGE_CALL == GP_MESSAGES_CALLS, "each area has its own message numbers");

static const struct {
	enum gp_call_trouble trouble;
	const char *code;
	const char *message;
} trouble_notes[] = {
	{ GP_TROUBLE_MEMORY_DROPPED, "memory-incomplete",
	  "the collector fell behind and missed allocations or frees, so peak and leaked bytes are not known; "
	  "leave it a CPU" },
	{ GP_TROUBLE_MEMORY_UNKNOWN, "memory-incomplete",
	  "a call allocated or freed memory in a version that gpuprof cannot read, so peak and leaked bytes are "
	  "not known; use a newer gpuprof" },
	{ GP_TROUBLE_MEMORY_ABANDONED, "memory-incomplete",
	  "the program left a call that allocates or frees by an exception or a jump, so peak and leaked bytes "
	  "are not known" },
	{ GP_TROUBLE_SITES, "sites-skipped",
	  "calls came too fast for each to have its call site; they are still in the counts and times" },
	{ GP_TROUBLE_WORK, "kernels-incomplete",
	  "some launches or copies are counted only as calls: there were too many different kernels, or a call was "
	  "of a version that gpuprof cannot read" },
	{ GP_TROUBLE_STUBS, "calls-unseen",
	  "the program looked up too many different CUDA functions, as when it loads the driver again and "
	  "again; calls through the later ones are not counted" },
	{ GP_TROUBLE_BYPASSED, "calls-bypassed",
	  "the program loaded code out of gpuprof's reach, with dlmopen or an unusual RTLD_DEEPBIND; any CUDA calls "
	  "from it are sampled but not counted, unless it is loaded with a plain dlopen" },
	{ GP_TROUBLE_NAMES, "ranges-unnamed",
	  "there were too many different NVTX names; later ones are counted under their first word and *, or as [further ranges]" },
	{ GP_TROUBLE_NUMBERED, "ranges-numbered",
	  "many NVTX names differed only in their numbers; they are summed under one name, with * for each number" },
	{ GP_TROUBLE_RANGES, "ranges-dropped",
	  "NVTX ranges were nested over 64 deep, or about 4,000 were open at once; those beyond are missing" },
	{ GP_TROUBLE_FEEDS, "idle-unfollowed",
	  "over 1,000 streams or threads had work pending at once, so the GPU's idle time was not followed from then on" },
	{ GP_TROUBLE_NVTX_CLAIMED, "ranges-unseen",
	  "NVTX_INJECTION64_PATH names another tool, so NVTX ranges were not recorded; unset it to have them" },
};

struct gp_calls_thread *gp_calls_thread(struct gp_thread *thread)
{
	if (!thread->state[GP_SOURCE_calls])
		thread->state[GP_SOURCE_calls] = calloc(1, sizeof(struct gp_calls_thread));
	return thread->state[GP_SOURCE_calls];
}

static void start(struct gp_collector *collector, struct gp_process *first)
{
	struct gp_calls *calls = gp_calls_of(collector);

	(void)first;
	collector->run->entity.record.flags |= GP_RUN_EXPECTED | GP_RUN_ABANDONED | GP_RUN_WORK | GP_RUN_IDLE;
	gp_ticks_open(&calls->ticks);
	calls->driver_release = gp_collector_find_driver(collector);
}

static void joined(struct gp_collector *collector, struct gp_process *process)
{
	struct gp_calls *calls = gp_calls_of(collector);
	struct gp_shared_process_calls *shared = &process->shared->calls;
	const struct gp_thread *first = gp_thread_find(collector, (pid_t)process->rec.pid);
	struct gp_calls_process *state = first ? calloc(1, sizeof(*state)) : NULL;

	shared->ticks_per_ms = state ? gp_ticks_per_ms(&calls->ticks) : GP_MS;
	if (!state) {
		collector->run->entity.record.flags |= GP_RUN_CUT_SHORT;
		gp_collector_warn(collector, "calls-unseen",
				  "the collector is out of memory, so calls are not recorded");
		return;
	}
	shared->uses_cycles = calls->ticks.are_cycles;
	shared->driver_release = calls->driver_release;
	shared->awaits_managed = collector->run->level > GP_LEVEL_TIMER && collector->options.frequency_hz;
	state->collector = collector;
	state->process = process;
	state->first_thread = first->rec.entity.id;
	state->earlier_first_call_ns = process->rec.first_call_ns;
	state->earlier_first_work_ns = process->rec.first_work_ns;
	state->earlier_wait_ns = process->rec.hook_wait_ns;
	process->state[GP_SOURCE_calls] = state;
	gp_space_set_hook_namer(process->space, gp_calls_name_hook, process);
}

static void take_message(struct gp_collector *collector, struct gp_thread *thread,
			 const struct gp_message *message)
{
	struct gp_calls_process *state = gp_calls_process(thread->process);
	const void *body = message + 1;
	size_t size_bytes = message->size_bytes - sizeof(*message);

	if (!state)
		return;
	if (message->type == GP_MESSAGE_CALL && size_bytes >= sizeof(struct gp_finished_call))
		gp_folds_put_call(state, thread, body, message->cpu);
	if (message->type == GP_MESSAGE_FOLD && size_bytes >= sizeof(struct gp_closed_fold))
		gp_folds_close(state, thread, body, size_bytes);
	if (message->type == GP_MESSAGE_SITE && size_bytes >= sizeof(struct gp_site))
		gp_sites_add(state, thread, body, size_bytes);
	if (message->type == GP_MESSAGE_MEMORY && size_bytes >= sizeof(struct gp_memory_event))
		gp_memory_add_event(state, thread, body, message->cpu);
	if (message->type == GP_MESSAGE_CONTEXT_END && size_bytes >= sizeof(struct gp_context_end))
		gp_memory_end_context(state, thread, body);
	if (message->type == GP_MESSAGE_IDLE && size_bytes >= sizeof(struct gp_idle_gap))
		gp_idle_put(state, thread->rec.entity.id, *(const struct gp_idle_gap *)body);
	if (message->type == GP_MESSAGE_MANAGED_AHEAD)
		GP_TELL_SOURCES(managed_ahead, collector, thread->process);
}

/* Adds what a host's count has gained to the run's. */
static void follow_count(uint64_t *total, uint64_t *seen, uint64_t count)
{
	if (count > *seen && __builtin_add_overflow(*total, count - *seen, total))
		*total = UINT64_MAX;
	*seen = count > *seen ? count : *seen;
}

static void read_losses(struct gp_calls_process *state)
{
	const struct gp_shared_process_calls *shared = &state->process->shared->calls;
	struct gp_rec_run *run = state->collector->run;
	uint32_t new_troubles = atomic_load(&shared->troubles) & ~state->troubles;

	follow_count(&run->lost_calls, &state->lost_calls, atomic_load(&shared->lost_calls));
	follow_count(&run->lost_details, &state->lost_details, atomic_load(&shared->lost_details));
	state->troubles |= new_troubles;
	for (size_t i = 0; i < GP_COUNT(trouble_notes); i++)
		if (new_troubles & trouble_notes[i].trouble)
			gp_collector_note(state->collector, trouble_notes[i].code, "%s",
					  trouble_notes[i].message);
}

static void read_hook_cost(const struct gp_calls_process *state)
{
	struct gp_rec_run *run = state->collector->run;
	const struct gp_ticks *ticks = &gp_calls_of(state->collector)->ticks;
	const struct gp_shared_process_calls *shared = &state->process->shared->calls;
	uint64_t hook_ns = gp_ticks_length_ns(ticks, shared->trial_ticks) / GP_TRIAL_CALLS;

	state->process->rec.hook_wait_ns =
		state->earlier_wait_ns + gp_ticks_length_ns(ticks, atomic_load(&shared->waited_ticks));
	if (hook_ns && hook_ns <= UINT32_MAX && (!run->hook_ns || hook_ns < run->hook_ns))
		run->hook_ns = (uint32_t)hook_ns;
}

static void read_marks(struct gp_calls_process *state)
{
	gp_marks_read_process(state);
	if (!state->first_call.tick)
		return;
	gp_each(thread, &state->process->threads)
		if ((*thread)->shared)
			gp_marks_read_thread(state, *thread);
}

static void take_turn(struct gp_collector *collector, uint64_t now_ns)
{
	struct gp_calls *calls = gp_calls_of(collector);

	gp_each(process, &collector->processes) {
		struct gp_calls_process *state = gp_calls_process(*process);

		if (!state)
			continue;
		read_marks(state);
		gp_sequence_read(state, false);
		gp_memory_settle(state, calls->last_poll_ns);
	}
	calls->last_poll_ns = now_ns;
}

/* The first cuInit on a machine may load the kernel module. */
static void look_for_driver(struct gp_collector *collector)
{
	struct gp_calls *calls = gp_calls_of(collector);

	if (calls->driver_release || !(calls->driver_release = gp_collector_find_driver(collector)))
		return;
	gp_each(process, &collector->processes)
		if ((*process)->shared)
			(*process)->shared->calls.driver_release = calls->driver_release;
}

static void flush_process(struct gp_calls_process *state)
{
	gp_folds_read_spills(state);
	/* After the folds, so that no call in the recording lies beyond a mark that it has moved. */
	read_marks(state);
	read_losses(state);
	read_hook_cost(state);
	gp_memory_settle(state, gp_calls_of(state->collector)->last_poll_ns);
	gp_memory_flush(state);
	gp_sequence_flush(state);
}

static void flush(struct gp_collector *collector, uint64_t now_ns)
{
	bool has_called_cuda = false;

	(void)now_ns;
	gp_each(process, &collector->processes) {
		struct gp_calls_process *state = gp_calls_process(*process);

		if (!state)
			continue;
		gp_each(thread, &(*process)->threads) {
			if (!(*thread)->shared)
				continue;
			gp_folds_read(state, *thread, false);
			gp_sequence_name_thread(state, *thread);
			gp_marks_read_inside(state, *thread);
		}
		flush_process(state);
		has_called_cuda |= (*process)->rec.first_call_ns != 0;
	}
	if (has_called_cuda)
		look_for_driver(collector);
}

static void keep_stacks(struct gp_collector *collector)
{
	gp_each(process, &collector->processes) {
		if (gp_calls_process(*process))
			gp_memory_keep_stacks(gp_calls_process(*process));
		gp_each(thread, &(*process)->threads) {
			const struct gp_calls_thread *own = (*thread)->state[GP_SOURCE_calls];

			gp_writer_keep_stack(collector->writer, own ? own->site : 0);
		}
	}
}

static uint64_t last_seen_ns(const struct gp_process *process)
{
	const struct gp_rec_process *rec = &process->rec;

	return rec->last_code_ns ? rec->last_code_ns : rec->end_ns ? rec->end_ns : gp_now_ns();
}

static void free_thread(struct gp_collector *collector, struct gp_thread *thread)
{
	struct gp_calls_thread *own = thread->state[GP_SOURCE_calls];

	(void)collector;
	if (!own)
		return;
	gp_each(written, &own->folds)
		free(written->buckets);
	gp_vec_free(&own->folds);
	free(own->kept_blocks);
	free(own);
	thread->state[GP_SOURCE_calls] = NULL;
}

static void thread_leaving(struct gp_collector *collector, struct gp_thread *thread)
{
	struct gp_calls_process *state = gp_calls_process(thread->process);
	const struct gp_shared_thread_calls *shared = &thread->shared->calls;
	uint32_t depth = *(const volatile uint32_t *)&shared->range_depth;

	atomic_thread_fence(memory_order_acquire);
	if (state) {
		gp_marks_read_process(state);
		gp_marks_read_thread(state, thread);
		gp_marks_read_inside(state, thread);
		gp_folds_read(state, thread, true);
		gp_sequence_name_thread(state, thread);
		gp_folds_end_ranges(state, thread->rec.entity.id, shared->ranges,
				    depth < GP_RANGE_DEPTH ? depth : GP_RANGE_DEPTH,
				    shared->thread_end ? gp_calls_time_ns(state, shared->thread_end)
						       : last_seen_ns(thread->process));
	}
	free_thread(collector, thread);
}

static void leaving(struct gp_collector *collector, struct gp_process *process)
{
	struct gp_calls_process *state = gp_calls_process(process);

	if (!state)
		return;
	const struct gp_shared_process_calls *shared = &process->shared->calls;

	(void)collector;
	flush_process(state);
	gp_idle_put(state, state->first_thread, shared->unsent_idle);
	if (atomic_load(&shared->loose_range_count))
		gp_folds_end_ranges(state, state->first_thread, shared->loose_ranges, GP_LOOSE_RANGE_LIMIT,
				    last_seen_ns(process));
	gp_memory_close(state, last_seen_ns(process));
	gp_sequence_close(state);
	gp_vec_free(&state->strings);
	gp_vec_free(&state->works);
	free(state->written_spills);
	free(state);
	process->state[GP_SOURCE_calls] = NULL;
}

const struct gp_source gp_source_calls = {
	.id = GP_SOURCE_calls,
	.state_bytes = sizeof(struct gp_calls),
	.start = start,
	.joined = joined,
	.leaving = leaving,
	.message = take_message,
	.poll = take_turn,
	.flush = flush,
	.keep_stacks = keep_stacks,
	.thread_leaving = thread_leaving,
	.thread_ended = free_thread,
	.find_gpu_wait = gp_calls_find_gpu_wait,
	.faulted = gp_memory_add_fault,
};
