/* Watches each process for its end, and reads from /proc what no source reports. */
#include <signal.h>

#include "daemon/daemon.h"
#include "sys/procfs.h"

static void set_wait_status(struct gp_process *process, uint32_t wait_status)
{
	process->rec.wait_status = wait_status;
	process->rec.entity.record.flags |= GP_PROCESS_STATUS;
}

void gp_process_mark_gone(struct gp_daemon_process *process, uint64_t end_ns)
{
	struct gp_procfs_stat stat;
	uint32_t wait_status;

	process->is_gone = true;
	process->process.rec.end_ns = end_ns;
	/* /proc knows until the parent has reaped it, and the pidfd from then on. */
	if (gp_procfs_stat((pid_t)process->process.rec.pid, &stat) && stat.is_dead && stat.wait_status)
		set_wait_status(&process->process, stat.wait_status);
	else if (process->has_pidfd && gp_pidfd_wait_status(process->pidfd, &wait_status))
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

void gp_process_watch(struct gp_daemon *daemon, struct gp_daemon_process *process)
{
	pid_t pid = (pid_t)process->process.rec.pid;
	bool is_new = !process->is_watched;

	if (process->is_gone || process->has_pidfd)
		return;
	process->is_watched = true;
	if (!gp_process_is_ours(&process->process)) {
		uint64_t end_ns = last_thread_end_ns(&process->process);

		if (end_ns && end_ns + GP_THREAD_LINGER_NS < gp_now_ns())
			gp_process_mark_gone(process, end_ns);
		return;
	}
	process->pidfd = is_new ? gp_watcher_add(daemon->watcher, pid) : -1;
	process->has_pidfd = process->pidfd >= 0;
	if (!process->has_pidfd && has_ended(pid))
		gp_process_mark_gone(process, is_new ? 0 : gp_now_ns());
}

void gp_process_adopt_children(struct gp_daemon *daemon, struct gp_process *process)
{
	gp_numbers children = { 0 };

	gp_procfs_children((pid_t)process->rec.pid, &children);
	gp_each(number, &children) {
		pid_t pid = (pid_t)*number;
		char name[GP_THREAD_NAME_BYTES];
		struct gp_procfs_stat stat;

		/* A child from before the recording, such as the stub, is no part of it. */
		if (pid == daemon->stub_pid || gp_process_find(&daemon->collector, pid) ||
		    !gp_procfs_stat(pid, &stat) || stat.is_dead ||
		    stat.start_ns + stat.tick_ns < daemon->start_ns ||
		    !gp_procfs_thread_name(pid, pid, name) || !strcmp(name, GP_STUB_NAME))
			continue;
		uint64_t start_ns = stat.start_ns > daemon->start_ns ? stat.start_ns : daemon->start_ns;
		struct gp_process *child =
			gp_process_get(&daemon->collector, pid, (pid_t)process->rec.pid, start_ns);

		if (child)
			child->rec.command = gp_writer_string(daemon->collector.writer, name);
	}
	gp_vec_free(&children);
}

void gp_process_refresh_names(struct gp_daemon *daemon, struct gp_process *process)
{
	struct gp_collector *collector = &daemon->collector;
	const struct gp_control *control = gp_daemon_process_of(process)->channel.control;
	/* Above this level, the kernel reports each change. */
	bool may_be_stale = collector->run->level <= GP_LEVEL_TIMER;
	bool ran_another = may_be_stale && (!control || control->execs);
	uint16_t *flags = &process->rec.entity.record.flags;

	if (ran_another && !(*flags & GP_PROCESS_LIBCUDA) &&
	    gp_procfs_maps_file((pid_t)process->rec.pid, GP_LIBCUDA_PATH_PART))
		*flags |= GP_PROCESS_LIBCUDA;
	gp_each(item, &process->threads) {
		struct gp_rec_thread *thread = &(*item)->rec;
		char name[GP_THREAD_NAME_BYTES];

		if (thread->end_ns || (*item)->seat ||
		    (thread->name && (!may_be_stale || (*item)->idle_to_ns)) ||
		    !gp_procfs_thread_name((pid_t)process->rec.pid, (pid_t)thread->tid, name))
			continue;
		gp_id earlier = thread->name;

		thread->name = gp_writer_string(collector->writer, name);
		if (thread->tid == process->rec.pid &&
		    (!process->rec.command || (ran_another && thread->name != earlier)))
			process->rec.command = thread->name;
	}
}

void gp_process_retire(struct gp_daemon *daemon, struct gp_daemon_process *retired)
{
	struct gp_process *process = &retired->process;

	gp_host_detach(daemon, retired);
	/* It came and went between two turns. */
	if (retired->is_gone && !process->rec.end_ns && !process->rec.last_code_ns)
		process->rec.end_ns = last_thread_end_ns(process);
	if (retired == daemon->first)
		daemon->first = NULL;
	if (retired->has_pidfd)
		close(retired->pidfd);
	gp_process_remove(&daemon->collector, process);
}
