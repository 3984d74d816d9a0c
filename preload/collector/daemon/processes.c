/* The tables of processes and threads, from first sight to the last record. */
#include <signal.h>

#include "daemon/core.h"
#include "sys/procfs.h"

/* Other CPUs' rings are read well within this. */
#define THREAD_LINGER_NS (50 * GP_MS)

struct gp_process *gp_process_find(struct gp_collector *collector, pid_t pid)
{
	const struct gp_known_process *known = gp_table_find(&gp_core_of(collector)->processes, &pid);

	return known ? &known->process->process : NULL;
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
	struct gp_core *core = gp_core_of(collector);
	struct gp_process *process = gp_process_find(collector, pid);

	if (process)
		return process;
	const struct gp_process *parent = parent_pid > 0 ? gp_process_find(collector, parent_pid) : NULL;
	struct gp_core_process *added = calloc(1, sizeof(*added));
	struct gp_space *space =
		added ? gp_space_open(collector->unwinder, pid, parent ? parent->space : NULL) : NULL;
	struct gp_process **place = space ? gp_vec_push(&collector->processes) : NULL;
	struct gp_known_process *known = place ? gp_table_get(&core->processes, &pid) : NULL;

	if (!known) {
		collector->processes.count -= place != NULL;
		if (space)
			gp_space_close(space);
		free(added);
		return NULL;
	}
	known->process = added;
	*place = process = &added->process;
	added->pidfd = -1;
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
	const struct gp_known_thread *known = gp_table_find(&gp_core_of(collector)->threads, &tid);

	return known ? &known->thread->thread : NULL;
}

struct gp_thread *gp_thread_get(struct gp_collector *collector, struct gp_process *process, pid_t tid,
				uint64_t start_ns)
{
	struct gp_thread *thread = gp_thread_find(collector, tid);

	if (thread && thread->process == process)
		return thread;
	struct gp_core_thread *added = calloc(1, sizeof(*added));
	struct gp_thread **place = added ? gp_vec_push(&process->threads) : NULL;
	struct gp_known_thread *known = place ? gp_table_get(&gp_core_of(collector)->threads, &tid) : NULL;

	if (!known) {
		process->threads.count -= place != NULL;
		free(added);
		return NULL;
	}
	known->thread = added;
	*place = thread = &added->thread;
	thread->process = process;
	thread->last_cpu = GP_CPU_UNKNOWN;
	thread->rec = (struct gp_rec_thread){ GP_ENTITY(thread, THREAD), .entity.record.time_ns = start_ns,
					      .process = process->rec.entity.id, .tid = (uint32_t)tid };
	if (thread->rec.tid == process->rec.pid && process->rec.entity.record.time_ns)
		thread->rec.entity.record.time_ns = process->rec.entity.record.time_ns;
	gp_writer_update(collector->writer, &thread->rec.entity);
	return thread;
}

void gp_thread_end(struct gp_collector *collector, struct gp_thread *thread, uint64_t end_ns)
{
	(void)collector;
	if (end_ns > thread->rec.end_ns)
		thread->rec.end_ns = end_ns;
	((struct gp_core_thread *)thread)->retire_ns = gp_now_ns() + THREAD_LINGER_NS;
	gp_core_process_of(thread->process)->has_ended_threads = true;
}

static void retire_thread(struct gp_core *core, struct gp_thread *thread)
{
	pid_t tid = (pid_t)thread->rec.tid;

	GP_TELL_SOURCES(thread_ended, &core->collector, thread);
	gp_writer_update(core->collector.writer, &thread->rec.entity);
	if (gp_thread_find(&core->collector, tid) == thread)
		gp_table_remove(&core->threads, &tid);
	free(thread);
}

void gp_process_retire_threads(struct gp_core *core, struct gp_core_process *process, uint64_t now_ns)
{
	__typeof__(process->process.threads) *threads = &process->process.threads;

	if (!process->has_ended_threads)
		return;
	process->has_ended_threads = false;
	for (size_t i = threads->count; i--;) {
		struct gp_thread *thread = threads->items[i];
		uint64_t retire_ns = ((struct gp_core_thread *)thread)->retire_ns;

		/* The first thread lasts as long as its process, and may come back to life in an exec. */
		if (!retire_ns || thread->rec.tid == process->process.rec.pid)
			continue;
		if (retire_ns > now_ns || thread->shared) {
			process->has_ended_threads = true;
			continue;
		}
		threads->items[i] = threads->items[--threads->count];
		retire_thread(core, thread);
	}
}

static void set_wait_status(struct gp_process *process, uint32_t wait_status)
{
	process->rec.wait_status = wait_status;
	process->rec.entity.record.flags |= GP_PROCESS_STATUS;
}

void gp_process_mark_gone(struct gp_core_process *process, uint64_t end_ns)
{
	struct gp_procfs_stat stat;
	uint32_t wait_status;

	process->is_gone = true;
	process->process.rec.end_ns = end_ns;
	/* /proc knows until the parent has reaped it, and the pidfd from then on. */
	if (gp_procfs_stat((pid_t)process->process.rec.pid, &stat) && stat.is_dead && stat.wait_status)
		set_wait_status(&process->process, stat.wait_status);
	else if (process->pidfd >= 0 && gp_pidfd_wait_status(process->pidfd, &wait_status))
		set_wait_status(&process->process, wait_status);
}

/* 0 unless a source has seen every thread end. */
static uint64_t last_thread_end_ns(const struct gp_process *process)
{
	uint64_t end_ns = 0;

	gp_each(thread, &process->threads) {
		if (!(*thread)->rec.end_ns)
			return 0;
		end_ns = (*thread)->rec.end_ns > end_ns ? (*thread)->rec.end_ns : end_ns;
	}
	return end_ns;
}

static bool has_ended(pid_t pid)
{
	struct gp_procfs_stat stat;

	return gp_procfs_stat(pid, &stat) ? stat.is_dead : kill(pid, 0) && errno == ESRCH;
}

void gp_process_watch(struct gp_core *core, struct gp_core_process *process)
{
	pid_t pid = (pid_t)process->process.rec.pid;
	bool is_new = !process->is_watched;

	if (process->is_gone || process->pidfd >= 0)
		return;
	process->is_watched = true;
	if (!gp_process_is_ours(&process->process)) {
		uint64_t end_ns = last_thread_end_ns(&process->process);

		if (end_ns && end_ns + THREAD_LINGER_NS < gp_now_ns())
			gp_process_mark_gone(process, end_ns);
		return;
	}
	int pidfd = is_new ? gp_watcher_add(core->watcher, pid) : -1;

	if (pidfd >= 0)
		process->pidfd = pidfd;
	else if (has_ended(pid))
		gp_process_mark_gone(process, is_new ? 0 : gp_now_ns());
}

void gp_process_adopt_children(struct gp_core *core, struct gp_process *process)
{
	gp_pid_list children = { 0 };

	gp_procfs_children((pid_t)process->rec.pid, &children);
	gp_each(pid, &children) {
		char name[GP_THREAD_NAME_BYTES];
		struct gp_procfs_stat stat;

		/* A child from before the recording, such as the stub, is no part of it. */
		if (*pid == core->stub_pid || gp_process_find(&core->collector, *pid) ||
		    !gp_procfs_stat(*pid, &stat) || stat.is_dead ||
		    stat.start_ns + stat.tick_ns < core->start_ns ||
		    !gp_procfs_thread_name(*pid, *pid, name) || !strcmp(name, GP_STUB_NAME))
			continue;
		uint64_t start_ns = stat.start_ns > core->start_ns ? stat.start_ns : core->start_ns;
		struct gp_process *child =
			gp_process_get(&core->collector, *pid, (pid_t)process->rec.pid, start_ns);

		if (child)
			child->rec.command = gp_writer_string(core->collector.writer, name);
	}
	gp_vec_free(&children);
}

void gp_process_refresh_names(struct gp_core *core, struct gp_process *process)
{
	struct gp_collector *collector = &core->collector;
	const struct gp_control *control = gp_core_process_of(process)->channel.control;
	/* Above this level, the kernel reports each change. */
	bool may_be_stale = collector->run->level <= GP_LEVEL_TIMER;
	bool ran_another = may_be_stale && (!control || control->execs);
	uint16_t *flags = &process->rec.entity.record.flags;

	if (ran_another && !(*flags & GP_PROCESS_LIBCUDA) && gp_procfs_maps_libcuda((pid_t)process->rec.pid))
		*flags |= GP_PROCESS_LIBCUDA;
	gp_each(item, &process->threads) {
		struct gp_rec_thread *thread = &(*item)->rec;
		char name[GP_THREAD_NAME_BYTES];

		if (thread->end_ns || (thread->name && !may_be_stale) ||
		    !gp_procfs_thread_name((pid_t)process->rec.pid, (pid_t)thread->tid, name))
			continue;
		gp_id earlier = thread->name;

		thread->name = gp_writer_string(collector->writer, name);
		if (thread->tid == process->rec.pid &&
		    (!process->rec.command || (ran_another && thread->name != earlier)))
			process->rec.command = thread->name;
	}
}

void gp_process_store(struct gp_core *core, struct gp_process *process)
{
	core->used_cuda |= process->rec.first_call_ns != 0;
	gp_writer_update(core->collector.writer, &process->rec.entity);
	gp_each(thread, &process->threads)
		gp_writer_update(core->collector.writer, &(*thread)->rec.entity);
}

void gp_process_retire(struct gp_core *core, struct gp_core_process *retired)
{
	struct gp_collector *collector = &core->collector;
	struct gp_process *process = &retired->process;
	pid_t pid = (pid_t)process->rec.pid;

	gp_host_detach(core, retired);
	/* It came and went between two turns. */
	if (retired->is_gone && !process->rec.end_ns && !process->rec.last_code_ns)
		process->rec.end_ns = last_thread_end_ns(process);
	while (process->threads.count) {
		struct gp_thread *thread = process->threads.items[--process->threads.count];

		if (!thread->rec.end_ns)
			thread->rec.end_ns = process->rec.end_ns;
		retire_thread(core, thread);
	}
	GP_TELL_SOURCES(process_ended, collector, process);
	gp_process_store(core, process);
	for (size_t i = collector->processes.count; i--;)
		if (collector->processes.items[i] == process)
			collector->processes.items[i] =
				collector->processes.items[--collector->processes.count];
	gp_table_remove(&core->processes, &pid);
	if (retired == core->first)
		core->first = NULL;
	if (retired->pidfd >= 0)
		close(retired->pidfd);
	gp_space_close(process->space);
	gp_vec_free(&process->threads);
	free(retired);
}
