/* The tables of processes and threads, from first sight to the last record. */
#include "session/upkeep.h"

struct gp_process *gp_process_find(struct gp_collector *collector, pid_t pid)
{
	const struct gp_known_process *known = gp_table_find(&collector->known_processes, &pid);

	return known ? known->process : NULL;
}

static void inherit(struct gp_process *process, const struct gp_process *parent)
{
	process->rec.command = parent->rec.command;
	process->rec.rank = parent->rec.rank;
	process->rec.rank_count = parent->rec.rank_count;
	process->rec.entity.record.flags |= parent->rec.entity.record.flags & GP_PROCESS_RANKED;
}

struct gp_process *gp_process_get(struct gp_collector *collector, pid_t pid, pid_t parent_pid,
				  uint64_t start_ns)
{
	struct gp_process *process = gp_process_find(collector, pid);

	if (process)
		return process;
	const struct gp_process *parent = parent_pid > 0 ? gp_process_find(collector, parent_pid) : NULL;

	process = calloc(1, collector->process_bytes);

	struct gp_space *space =
		process ? gp_space_open(collector->unwinder, pid, parent ? parent->space : NULL) : NULL;
	struct gp_process **place = space ? gp_vec_push(&collector->processes) : NULL;
	struct gp_known_process *known = place ? gp_table_get(&collector->known_processes, &pid) : NULL;

	if (!known) {
		collector->processes.count -= place != NULL;
		if (space)
			gp_space_close(space);
		free(process);
		return NULL;
	}
	known->process = *place = process;
	process->space = space;
	process->rec =
		(struct gp_rec_process){ GP_ENTITY(process, PROCESS), .entity.record.time_ns = start_ns,
					 .pid = (uint32_t)pid, .parent_pid = (uint32_t)parent_pid };
	if (parent)
		inherit(process, parent);
	gp_writer_update(collector->writer, &process->rec.entity);
	return process;
}

struct gp_thread *gp_thread_find(struct gp_collector *collector, pid_t tid)
{
	const struct gp_known_thread *known = gp_table_find(&collector->known_threads, &tid);

	return known ? known->thread : NULL;
}

struct gp_thread *gp_thread_get(struct gp_collector *collector, struct gp_process *process, pid_t tid,
				uint64_t start_ns)
{
	struct gp_thread *thread = gp_thread_find(collector, tid);

	if (thread && thread->process == process)
		return thread;
	thread = calloc(1, sizeof(*thread));

	struct gp_thread **place = thread ? gp_vec_push(&process->threads) : NULL;
	struct gp_known_thread *known = place ? gp_table_get(&collector->known_threads, &tid) : NULL;

	if (!known) {
		process->threads.count -= place != NULL;
		free(thread);
		return NULL;
	}
	known->thread = *place = thread;
	thread->process = process;
	thread->last_cpu = GP_CPU_UNKNOWN;
	thread->rec = (struct gp_rec_thread){ GP_ENTITY(thread, THREAD), .entity.record.time_ns = start_ns,
					      .process = process->rec.entity.id, .tid = (uint32_t)tid };
	if (thread->rec.tid == process->rec.pid && process->rec.entity.record.time_ns)
		thread->rec.entity.record.time_ns = process->rec.entity.record.time_ns;
	gp_seat_take(collector, thread);
	gp_thread_store(collector, thread);
	return thread;
}

void gp_thread_set_name(struct gp_collector *collector, struct gp_thread *thread, const char *name)
{
	if (!thread->seat)
		thread->rec.name = gp_writer_string(collector->writer, name);
}

void gp_thread_end(struct gp_thread *thread, uint64_t end_ns)
{
	if (end_ns > thread->rec.end_ns)
		thread->rec.end_ns = end_ns;
	thread->retire_ns = gp_now_ns() + GP_THREAD_LINGER_NS;
	thread->process->has_ended_threads = true;
}

static void retire_thread(struct gp_collector *collector, struct gp_thread *thread)
{
	pid_t tid = (pid_t)thread->rec.tid;

	GP_TELL_SOURCES(thread_ended, collector, thread);
	gp_thread_store_last(collector, thread);
	if (gp_thread_find(collector, tid) == thread)
		gp_table_remove(&collector->known_threads, &tid);
	free(thread);
}

void gp_process_retire_threads(struct gp_collector *collector, struct gp_process *process, uint64_t now_ns)
{
	if (!process->has_ended_threads)
		return;
	process->has_ended_threads = false;
	for (size_t i = process->threads.count; i--;) {
		struct gp_thread *thread = process->threads.items[i];

		/* The first thread lasts as long as its process, and may come back to life in an exec. */
		if (!thread->retire_ns || thread->rec.tid == process->rec.pid)
			continue;
		if (thread->retire_ns > now_ns || thread->shared) {
			process->has_ended_threads = true;
			continue;
		}
		process->threads.items[i] = process->threads.items[--process->threads.count];
		retire_thread(collector, thread);
	}
}

void gp_process_store(struct gp_collector *collector, struct gp_process *process)
{
	collector->used_cuda |= process->rec.first_call_ns != 0;
	gp_writer_update(collector->writer, &process->rec.entity);
	gp_each(thread, &process->threads)
		gp_thread_store(collector, *thread);
}

void gp_process_remove(struct gp_collector *collector, struct gp_process *process)
{
	pid_t pid = (pid_t)process->rec.pid;

	while (process->threads.count) {
		struct gp_thread *thread = process->threads.items[--process->threads.count];

		if (!thread->rec.end_ns)
			thread->rec.end_ns = process->rec.end_ns;
		retire_thread(collector, thread);
	}
	GP_TELL_SOURCES(process_ended, collector, process);
	gp_process_store(collector, process);
	gp_seats_free(collector, &process->seats);
	gp_writer_retire(collector->writer, process->rec.entity.id);
	for (size_t i = collector->processes.count; i--;)
		if (collector->processes.items[i] == process)
			collector->processes.items[i] =
				collector->processes.items[--collector->processes.count];
	gp_table_remove(&collector->known_processes, &pid);
	gp_space_close(process->space);
	gp_vec_free(&process->threads);
	free(process);
}
