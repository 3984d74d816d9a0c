/* GPUPROF_GPU=trace: takes what the tracer in each host sends, and says whether that is all. */
#include "sources/gpu_trace/trace.h"

_Static_assert((int)GP_MESSAGE_GPU_WORK == GP_MESSAGES_GPU, "each area has its own message numbers");

#define UNAVAILABLE "gpu-trace-unavailable"
#define INCOMPLETE "gpu-trace-incomplete"
#define TRACE_FLAGS (GP_PROCESS_TRACED | GP_PROCESS_EXACT_IDLE | GP_PROCESS_PAGING)
#define MOST_TIDS 4096U

static struct gp_traced *traced_of(const struct gp_process *process)
{
	return process->state[GP_SOURCE_gpu_trace];
}

static void joined(struct gp_collector *collector, struct gp_process *process)
{
	const struct gp_thread *first = gp_thread_find(collector, (pid_t)process->rec.pid);
	struct gp_traced *traced =
		collector->options.gpu_sources & GP_GPU_TRACE && first ? calloc(1, sizeof(*traced)) : NULL;

	if (!traced)
		return;
	*traced = (struct gp_traced){ collector, process, .first_thread = first->rec.entity.id };
	/* What an earlier program of this process missed stays missing. */
	traced->allowed_flags = process->rec.first_work_ns ? process->rec.entity.record.flags : TRACE_FLAGS;
	process->state[GP_SOURCE_gpu_trace] = traced;
	process->shared->gpu.sources |= GP_GPU_TRACE;
}

static void take_message(struct gp_collector *collector, struct gp_thread *thread,
			 const struct gp_message *message)
{
	struct gp_traced *traced = traced_of(thread->process);
	size_t size_bytes = message->size_bytes - sizeof(*message);

	(void)collector;
	if (traced && message->type == GP_MESSAGE_GPU_WORK)
		gp_traced_add_batch(traced, (const void *)(message + 1), size_bytes);
	if (traced && message->type == GP_MESSAGE_GPU_PAGING)
		gp_paging_add(traced, (const void *)(message + 1), size_bytes / sizeof(struct gp_paging));
}

static void take_turn(struct gp_collector *collector, uint64_t now_ns)
{
	gp_each(process, &collector->processes) {
		struct gp_traced *traced = traced_of(*process);

		if (!traced)
			continue;
		traced->sent_until_ns = (*process)->shared->gpu.sent_until_ns;
		memmove(traced->polls_ns + 1, traced->polls_ns, sizeof(traced->polls_ns) - sizeof(now_ns));
		traced->polls_ns[0] = now_ns;
	}
}

/* Returns why some of the work is missing, or NULL. */
static const char *loss_of(const struct gp_traced *traced, uint32_t state, bool is_gone)
{
	if (state == GP_TRACE_GAVE_WAY)
		return "the program wanted CUPTI for itself, as PyTorch's profiler does, and gpuprof gave way; run it "
		       "without its own profiler";
	if (traced->has_lost || traced->process->shared->gpu.lost_records)
		return "work came faster than it could be taken from CUPTI, and some was dropped; leave the "
		       "collector a CPU";
	if (is_gone && state != GP_TRACE_ENDED)
		return "a process ended before its last work had been taken from CUPTI, as when it is killed";
	return NULL;
}

/* Returns the flags that the process has earned so far. */
static uint16_t judge(struct gp_traced *traced, uint32_t state, bool is_gone)
{
	const struct gp_shared_process_gpu *shared = &traced->process->shared->gpu;
	struct gp_collector *collector = traced->collector;
	const char *loss = loss_of(traced, state, is_gone);

	if (state == GP_TRACE_FAILED) {
		gp_collector_warn(collector, UNAVAILABLE, "no GPU trace: %.*s", (int)GP_PROBLEM_BYTES,
				  shared->problem);
		return 0;
	}
	if (loss) {
		gp_collector_warn(collector, INCOMPLETE, "the GPU's times are not known in full: %s", loss);
		return 0;
	}
	bool has_paging = !*shared->paging_problem, is_untimed = shared->untimed_records;

	if (!has_paging && traced->lives.count)
		gp_collector_note(collector, "gpu-paging-unavailable",
				  "the GPU's faults and migrations were not measured: CUPTI gave %.*s",
				  (int)GP_PROBLEM_BYTES, shared->paging_problem);
	if (is_untimed)
		gp_collector_note(
			collector, "gpu-work-untimed",
			"some of the GPU's work has no time, as when it still ran at exit; it is left out, "
			"and idle time is from the calls. Synchronise before the program ends");
	if (traced->gaps.is_wrong)
		gp_collector_note(collector, "gpu-work-late",
				  "CUPTI told of some work too late, as of a kernel that outlasts a million "
				  "others, so idle time is from the calls");
	return GP_PROCESS_TRACED | (has_paging ? GP_PROCESS_PAGING : 0) |
	       (is_untimed || traced->gaps.is_wrong ? 0 : GP_PROCESS_EXACT_IDLE);
}

static void set_flags(struct gp_traced *traced, bool is_gone)
{
	uint16_t *flags = &traced->process->rec.entity.record.flags;
	uint32_t state = traced->process->shared->gpu.trace_state;

	if (state != GP_TRACE_UNTRIED)
		*flags = (*flags & ~TRACE_FLAGS) | (judge(traced, state, is_gone) & traced->allowed_flags);
	/* Until the end, the latest gaps are still to come. */
	if (!is_gone)
		*flags &= ~GP_PROCESS_EXACT_IDLE;
}

static void flush(struct gp_collector *collector, uint64_t now_ns)
{
	(void)now_ns;
	gp_each(process, &collector->processes) {
		struct gp_traced *traced = traced_of(*process);

		if (!traced)
			continue;
		gp_traced_put_folds(traced);
		gp_gaps_settle(traced, traced->sent_until_ns);
		gp_paging_settle(traced, traced->polls_ns[GP_COUNT(traced->polls_ns) - 1]);
		set_flags(traced, false);
	}
}

/* Its work may arrive after it has been forgotten. */
static void thread_leaving(struct gp_collector *collector, struct gp_thread *thread)
{
	struct gp_traced *traced = traced_of(thread->process);

	(void)collector;
	if (!traced || thread->process->shared->gpu.own_pid != thread->process->rec.pid)
		return;
	if (traced->tids.count >= MOST_TIDS)
		gp_table_free(&traced->tids);

	struct gp_known_tid *known = gp_table_get(&traced->tids, &thread->rec.tid);

	if (known)
		known->thread = thread->rec.entity.id;
}

static void thread_unmerging(struct gp_collector *collector, struct gp_thread *thread, uint64_t now_ns)
{
	struct gp_traced *traced = traced_of(thread->process);

	(void)collector;
	(void)now_ns;
	if (!traced)
		return;
	gp_each(known, &traced->tids)
		known->thread = known->thread == thread->rec.entity.id ? 0 : known->thread;
}

static void keep_stacks(struct gp_collector *collector)
{
	gp_each(process, &collector->processes)
		if (traced_of(*process))
			gp_each(life, &traced_of(*process)->lives)
				gp_writer_keep_stack(collector->writer, life->rec.site);
}

static void follow_managed(struct gp_collector *collector, struct gp_process *process, uint64_t address,
			   const struct gp_rec_memory *rec)
{
	(void)collector;
	if (traced_of(process))
		gp_paging_follow(traced_of(process), address, rec);
}

static void leaving(struct gp_collector *collector, struct gp_process *process)
{
	struct gp_traced *traced = traced_of(process);

	if (!traced)
		return;
	if (process->shared->gpu.trace_state == GP_TRACE_ENDED)
		gp_gaps_finish(traced, process->rec.last_code_ns ?: gp_now_ns());
	gp_traced_put_folds(traced);
	gp_paging_settle(traced, UINT64_MAX);
	set_flags(traced, true);
	*(bool *)collector->state[GP_SOURCE_gpu_trace] |=
		process->shared->gpu.trace_state != GP_TRACE_UNTRIED;
	gp_table_free(&traced->works);
	gp_table_free(&traced->tids);
	gp_vec_free(&traced->gaps.busy);
	gp_vec_free(&traced->lives);
	gp_vec_free(&traced->pagings);
	free(traced);
	process->state[GP_SOURCE_gpu_trace] = NULL;
}

static void stop(struct gp_collector *collector)
{
	const bool *was_tried = collector->state[GP_SOURCE_gpu_trace];

	if (collector->options.gpu_sources & GP_GPU_TRACE && !*was_tried)
		gp_collector_note(collector, UNAVAILABLE,
				  "no GPU trace: no process had a cuInit that succeeded");
}

const struct gp_source gp_source_gpu_trace = {
	.id = GP_SOURCE_gpu_trace,
	.state_bytes = sizeof(bool),
	.joined = joined,
	.leaving = leaving,
	.message = take_message,
	.poll = take_turn,
	.flush = flush,
	.thread_unmerging = thread_unmerging,
	.keep_stacks = keep_stacks,
	.thread_leaving = thread_leaving,
	.stop = stop,
	.managed_changed = follow_managed,
};
