/* Follows the program's processes and threads through the kernel's records. */
#include <sys/utsname.h>

#include "sources/perf/sampler.h"
#include "sys/procfs.h"

/* When ld.so is run as a command, older versions pop its arguments, and so start the program higher up. */
#define LOADER_ARGUMENT_BYTES 256U

/* The perf source's slot in a thread, from its PERF_RECORD_EXIT on. */
struct departure {
	uint64_t time_ns;
};

bool gp_tree_thread_has_left(const struct gp_thread *thread)
{
	return thread->state[GP_SOURCE_perf];
}

static void clear_departure(struct gp_thread *thread)
{
	free(thread->state[GP_SOURCE_perf]);
	thread->state[GP_SOURCE_perf] = NULL;
}

void gp_tree_forget_thread(struct gp_thread *thread)
{
	const struct departure *departure = thread->state[GP_SOURCE_perf];
	const struct gp_perf_process *state = thread->process->state[GP_SOURCE_perf];

	if (departure && (!thread->rec.end_ns || (state && state->ended_unwatched)))
		thread->rec.end_ns = departure->time_ns;
	clear_departure(thread);
}

/* Adds the thread and its process if the record of their creation was dropped. */
static struct gp_thread *running_thread(struct gp_collector *collector, const struct gp_perf_record *record)
{
	struct gp_thread *thread = gp_thread_find(collector, (pid_t)record->tid);

	if (thread && thread->process->rec.pid == record->pid)
		return thread;
	/* A thread that our PID namespace does not hold. */
	if ((pid_t)record->pid <= 0 || (pid_t)record->tid <= 0)
		return NULL;

	struct gp_process *process = gp_process_get(collector, (pid_t)record->pid, 0, record->time_ns);

	return process ? gp_thread_get(collector, process, (pid_t)record->tid, record->time_ns) : NULL;
}

static struct gp_process *add_child(struct gp_collector *collector, const struct gp_perf_task *task,
				    uint64_t time_ns)
{
	struct gp_process *process =
		gp_process_get(collector, (pid_t)task->pid, (pid_t)task->parent_pid, time_ns);
	struct gp_process *parent = gp_process_find(collector, (pid_t)task->parent_pid);
	struct gp_perf_process *state = process ? gp_perf_process(process) : NULL;
	const struct gp_perf_process *parent_state = parent ? gp_perf_process(parent) : NULL;

	if (!state)
		return NULL;
	if (parent_state)
		state->faults_pid = parent_state->faults_pid;
	/* If it joined before this record was read, the kernel's time is the better one. */
	process->rec.entity.record.time_ns = time_ns;
	return process;
}

static void handle_fork(struct gp_collector *collector, const struct gp_perf_record *record)
{
	const struct gp_perf_task *task = (const void *)record->words;

	if (record->word_count < 2 || (pid_t)task->pid <= 0)
		return;

	struct gp_process *process =
		task->pid == task->tid ? add_child(collector, task, record->time_ns)
				       : gp_process_get(collector, (pid_t)task->pid, 0, record->time_ns);
	const struct gp_thread *creator = gp_thread_find(collector, (pid_t)record->tid);
	gp_id name = creator ? creator->rec.name : 0;
	struct gp_thread *thread = gp_thread_find(collector, (pid_t)task->tid);
	const struct departure *departure = thread ? thread->state[GP_SOURCE_perf] : NULL;

	/* The id is being used again. */
	if (departure)
		gp_thread_end(thread, departure->time_ns);
	thread = process ? gp_thread_get(collector, process, (pid_t)task->tid, record->time_ns) : NULL;
	if (!thread)
		return;
	clear_departure(thread);
	thread->rec.entity.record.time_ns = record->time_ns;
	if (!thread->rec.name)
		thread->rec.name = name;
}

static bool has_running_thread(const struct gp_process *process)
{
	gp_each(thread, &process->threads)
		if (!gp_tree_thread_has_left(*thread) && !(*thread)->rec.end_ns)
			return true;
	return false;
}

static void handle_exit(struct gp_sampler *sampler, const struct gp_perf_record *record)
{
	struct gp_thread *thread = gp_thread_find(sampler->collector, (pid_t)record->tid);
	struct gp_perf_process *state = thread ? gp_perf_process(thread->process) : NULL;
	struct departure *departure =
		state && !gp_tree_thread_has_left(thread) ? malloc(sizeof(*departure)) : NULL;

	if (!departure)
		return;
	departure->time_ns = record->time_ns;
	thread->state[GP_SOURCE_perf] = departure;
	gp_short_lives_note_end(sampler, thread, record->time_ns);
	GP_TELL_SOURCES(thread_detached, sampler->collector, thread, record->time_ns);
	/* The first thread's id lasts as long as the process, and passes to a thread that calls exec. */
	if (record->tid == record->pid) {
		state->leader_has_ended = true;
	} else {
		struct gp_ending_thread *ending = gp_vec_push(&sampler->ending);

		if (ending)
			*ending = (struct gp_ending_thread){ (pid_t)record->tid, record->time_ns };
	}
	if (!state->leader_has_ended || has_running_thread(thread->process))
		return;
	state->left_ns = record->time_ns;
	if (!state->exiting_ns)
		state->exiting_ns = record->time_ns;
}

/* Whether the library saw an exec begin that the kernel did not report. */
static bool has_unreported_exec(const struct gp_process *process, const struct gp_perf_process *state)
{
	gp_each(thread, &process->threads)
		if ((*thread)->shared &&
		    (*thread)->shared->counters.readings[GP_MOMENT_PROCESS_END].time_ns > state->exec_ns)
			return true;
	return false;
}

/* Earlier kernels free a thread's memory first, and the record then marks the end of the exit. */
static bool exit_records_come_first(void)
{
	struct utsname system;

	return !uname(&system) && strverscmp(system.release, "6.16") >= 0;
}

static void check_exit(struct gp_collector *collector, struct gp_process *process,
		       struct gp_perf_process *state)
{
	struct gp_procfs_stat stat;
	bool is_released = !gp_procfs_stat((pid_t)process->rec.pid, &stat) || stat.is_dead;

	state->is_exit_checked = true;
	if (!is_released && !stat.is_exiting) {
		state->left_ns = state->exiting_ns = 0;
		state->is_detached = true;
		gp_collector_note(
			collector, "process-unsampled",
			"process %u ran a set-id or unreadable program, of which the kernel allows no samples",
			process->rec.pid);
	} else if (is_released && !state->was_seen_alive) {
		state->ended_unwatched = true;
	} else if (!has_unreported_exec(process, state) && exit_records_come_first()) {
		/* It was killed, or had no library to mark its last code. */
		process->rec.last_code_ns = state->left_ns;
	}
}

void gp_tree_check_exits(struct gp_sampler *sampler)
{
	gp_each(process, &sampler->collector->processes) {
		struct gp_perf_process *state = gp_perf_process(*process);

		if (state && !state->left_ns)
			state->was_seen_alive = true;
		else if (state && !state->is_exit_checked && !(*process)->rec.last_code_ns)
			check_exit(sampler->collector, *process, state);
	}
}

void gp_tree_end_threads(struct gp_sampler *sampler, uint64_t before_ns)
{
	size_t done = 0;

	for (; done < sampler->ending.count && sampler->ending.items[done].end_ns < before_ns; done++) {
		const struct gp_ending_thread *ending = &sampler->ending.items[done];
		struct gp_thread *thread = gp_thread_find(sampler->collector, ending->tid);
		const struct gp_perf_process *state = thread ? gp_perf_process(thread->process) : NULL;

		/* Any thread of an exiting process may be the one that frees its memory. */
		if (state && gp_tree_thread_has_left(thread) && !state->exiting_ns)
			gp_thread_end(thread, ending->end_ns);
	}
	if (!done)
		return;
	sampler->ending.count -= done;
	memmove(sampler->ending.items, sampler->ending.items + done,
		sampler->ending.count * sizeof(*sampler->ending.items));
}

static void handle_exec(struct gp_thread *thread, const struct gp_perf_record *record)
{
	struct gp_process *process = thread->process;
	struct gp_perf_process *state = gp_perf_process(process);

	clear_departure(thread);
	gp_space_exec(process->space);
	process->rec.entity.record.flags &= (uint16_t)~GP_PROCESS_LIBCUDA;
	if (!state)
		return;
	state->leader_has_ended = state->is_exit_checked = state->has_told_stack_top = false;
	state->left_ns = state->exiting_ns = 0;
	state->exec_ns = record->time_ns;
	/* The library gives the name in full, and the kernel only 15 bytes of it. */
	if (record->time_ns > state->joined_ns)
		process->rec.command = thread->rec.name;
}

static void handle_name(struct gp_collector *collector, const struct gp_perf_record *record)
{
	const char *name = gp_perf_record_text(record, 1);
	/* One thread can name another. */
	struct gp_thread *thread = name ? gp_thread_find(collector, (pid_t)(record->words[0] >> 32)) : NULL;

	if (name && !thread && record->words[0] >> 32 == record->tid)
		thread = running_thread(collector, record);
	if (!thread)
		return;
	gp_thread_set_name(collector, thread, name);
	if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
		handle_exec(thread, record);
}

static void handle_mapping(struct gp_collector *collector, const struct gp_perf_record *record)
{
	const struct gp_thread *thread = running_thread(collector, record);
	const char *path = thread ? gp_perf_record_map(record, thread->process->space) : NULL;

	if (path && strstr(path, GP_LIBCUDA_PATH_PART))
		thread->process->rec.entity.record.flags |= GP_PROCESS_LIBCUDA;
}

static void note_running(struct gp_sampler *sampler, struct gp_thread *thread, uint16_t number)
{
	struct gp_perf_cpu *cpu = &sampler->cpus.items[number];

	thread->last_cpu = number;
	if (!cpu->has_run && gp_sampler_samples_cpu(sampler, number))
		gp_writer_touch(sampler->collector->writer, number);
	cpu->has_run = true;
}

static void handle_switch(struct gp_sampler *sampler, const struct gp_perf_record *record)
{
	struct gp_thread *thread = gp_thread_find(sampler->collector, (pid_t)record->tid);

	if (!thread)
		return;
	note_running(sampler, thread, record->cpu);
	GP_TELL_SOURCES(switched, sampler->collector, thread, record->time_ns, record->cpu,
			!(record->misc & PERF_RECORD_MISC_SWITCH_OUT)	     ? GP_SWITCH_IN
			: record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? GP_SWITCH_PREEMPTED
									     : GP_SWITCH_BLOCKED);
}

static void tell_stack_top(struct gp_collector *collector, struct gp_process *process)
{
	struct gp_perf_process *state = gp_perf_process(process);
	struct gp_procfs_stat stat = { 0 };

	if (!state || state->has_told_stack_top)
		return;
	state->has_told_stack_top = true;
	gp_procfs_stat((pid_t)process->rec.pid, &stat);
	gp_perf_rings_hint(collector->rings,
			   (struct gp_perf_hint){ process->rec.pid,
						  .stack_top = stat.stack_top + LOADER_ARGUMENT_BYTES });
}

static void handle_sample(struct gp_sampler *sampler, const struct gp_tap *tap,
			  const struct gp_perf_record *record)
{
	struct gp_thread *thread = running_thread(sampler->collector, record);

	if (!thread) {
		sampler->collector->run->lost_samples++;
		return;
	}
	note_running(sampler, thread, record->cpu);
	tell_stack_top(sampler->collector, thread->process);
	if (!gp_short_lives_cover(sampler, record))
		gp_sample_put(sampler->collector, tap, record, thread->rec.entity.id, thread->process->space);
}

void gp_tree_handle(struct gp_sampler *sampler, struct gp_tap *tap, const struct gp_perf_record *record)
{
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		handle_sample(sampler, tap, record);
		break;
	case PERF_RECORD_SWITCH:
		handle_switch(sampler, record);
		break;
	case PERF_RECORD_FORK:
		handle_fork(sampler->collector, record);
		break;
	case PERF_RECORD_EXIT:
		handle_exit(sampler, record);
		break;
	case PERF_RECORD_COMM:
		handle_name(sampler->collector, record);
		break;
	case PERF_RECORD_MMAP2:
		handle_mapping(sampler->collector, record);
		break;
	default:
		break;
	}
}
