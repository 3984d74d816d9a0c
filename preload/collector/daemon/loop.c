/* The collector's life: open, take turns until the last process has ended, close. */
#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "daemon/core.h"
#include "output/messages.h"
#include "sys/procfs.h"

/* The inode that the kernel gives it. */
#define FIRST_PID_NAMESPACE 0xeffffffcU
#define TURN_MS 20
#define FLUSH_NS (500 * GP_MS)
/* The program may have got the same signal. This is how long it then has to end before we do. */
#define TERMINATION_GRACE_NS GP_SECOND
/* Where a user waits for us, this is how long we wait for what the command has left running. */
#define STRAGGLER_GRACE_NS (300 * GP_MS)

int gp_collector_watch(struct gp_collector *collector, int fd)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	return epoll_ctl(gp_core_of(collector)->epoll_fd, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

static struct gp_core_process *process_at(struct gp_core *core, size_t index)
{
	return gp_core_process_of(core->collector.processes.items[index]);
}

/* By index, since a source may add a process meanwhile. */
#define FOR_EACH_PROCESS(core, function, ...)                                      \
	for (size_t index = 0; index < (core)->collector.processes.count; index++) \
	function(core, process_at(core, index), ##__VA_ARGS__)

static void store_process(struct gp_core *core, struct gp_core_process *process)
{
	if (!process->is_exiting && !process->is_gone)
		gp_process_refresh_names(core, &process->process);
	gp_process_store(core, &process->process);
}

void gp_core_flush(struct gp_core *core)
{
	struct gp_collector *collector = &core->collector;
	uint64_t now_ns = gp_now_ns();

	GP_TELL_SOURCES(flush, collector, now_ns);
	gp_unwinder_settle(collector->unwinder, core->wants_names);
	FOR_EACH_PROCESS(core, store_process);
	gp_run_measure(collector);
	gp_writer_set_finishing(collector->writer, core->is_finishing);
	gp_core_check_write(core, gp_writer_flush(collector->writer, now_ns));
	core->wants_flush = core->wants_names = false;
	/* A histogram's file must not grow with time. */
	core->next_flush_ns = collector->options.bucket_bits ? UINT64_MAX : gp_now_ns() + FLUSH_NS;
}

/* A batch system signals every process of a job, gives the program time to save its work, and then kills. */
static bool is_in_batch_job(void)
{
	return getenv("SLURM_JOB_ID") || getenv("PBS_JOBID") || getenv("LSB_JOBID");
}

static void read_signals(struct gp_core *core, uint64_t now_ns)
{
	struct signalfd_siginfo info;

	while (read(core->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		bool is_from_terminal = info.ssi_signo == SIGINT || info.ssi_signo == SIGQUIT;

		core->wants_flush = !core->collector.options.bucket_bits;
		if (core->collector.options.before_exec && core->first) {
			if (!is_from_terminal)
				kill(core->first_pid, (int)info.ssi_signo);
		} else if (!core->stop_ns && !is_in_batch_job()) {
			core->stop_ns = now_ns + TERMINATION_GRACE_NS;
		}
	}
}

static void read_endings(struct gp_core *core)
{
	struct gp_ending ending;

	while (gp_watcher_next(core->watcher, &ending)) {
		struct gp_core_process *process =
			gp_core_process_of(gp_process_find(&core->collector, ending.pid));

		if (process && process->pidfd == ending.pidfd)
			gp_process_mark_gone(process, ending.time_ns);
	}
}

static void wait_for_work(struct gp_core *core)
{
	struct epoll_event events[64];
	int timeout_ms = TURN_MS;

	gp_each(item, &core->collector.processes) {
		const struct gp_core_process *process = gp_core_process_of(*item);

		if (process->is_gone || !process->is_watched)
			timeout_ms = 0;
		else if (process->pidfd < 0 && process->is_exiting && timeout_ms)
			timeout_ms = 1;
	}
	int count = epoll_wait(core->epoll_fd, events, GP_COUNT(events), timeout_ms);

	for (int i = 0; i < count; i++) {
		if (events[i].data.fd == core->server.socket)
			gp_server_accept(core);
		else if (events[i].data.fd == core->signal_fd)
			read_signals(core, gp_now_ns());
		/* A perf event whose tasks have ended would be ready for ever. */
		else if (events[i].events & EPOLLHUP)
			epoll_ctl(core->epoll_fd, EPOLL_CTL_DEL, events[i].data.fd, NULL);
	}
}

static void retire_the_gone(struct gp_core *core)
{
	for (size_t index = core->collector.processes.count; index--;) {
		struct gp_core_process *process = process_at(core, index);

		if (!process->is_gone)
			continue;
		/* Whoever waited for it may read the files next. */
		core->wants_flush |= !core->collector.options.bucket_bits &&
				     (process == core->first || process->process.rec.first_call_ns);
		gp_process_retire(core, process);
	}
}

static size_t count_ours(struct gp_core *core, bool only_with_code_to_run)
{
	size_t count = 0;

	gp_each(item, &core->collector.processes) {
		const struct gp_core_process *process = gp_core_process_of(*item);

		count += gp_process_is_ours(*item) &&
			 !(only_with_code_to_run && (process->is_exiting || process->is_gone));
	}
	return count;
}

static void take_turn(struct gp_core *core)
{
	uint64_t now_ns = gp_now_ns();

	/* First learn who has ended or waits. What is read afterwards then holds all that they did. */
	FOR_EACH_PROCESS(core, gp_process_watch);
	read_endings(core);
	gp_server_listen(core, now_ns);
	FOR_EACH_PROCESS(core, gp_host_read_marks);

	GP_TELL_SOURCES(poll, &core->collector, gp_now_ns());
	FOR_EACH_PROCESS(core, gp_host_read_rings);

	gp_server_answer(core);
	FOR_EACH_PROCESS(core, gp_host_begin_exit);
	FOR_EACH_PROCESS(core, gp_process_retire_threads, now_ns);
	retire_the_gone(core);
}

/* Ends the recording. A process that still waits keeps its memory, for the answer. */
static void close_recording(struct gp_core *core, struct gp_core_process *waiting)
{
	struct gp_collector *collector = &core->collector;
	struct gp_control *control = waiting ? gp_channel_keep_control(&waiting->channel) : NULL;
	uint32_t asked = waiting ? waiting->asked : 0;

	gp_server_close(&core->server);
	GP_TELL_SOURCES(flush, collector, gp_now_ns());
	while (collector->processes.count)
		gp_process_retire(core, process_at(core, collector->processes.count - 1));
	GP_TELL_SOURCES(stop, collector);
	gp_unwinder_close(collector->unwinder);
	gp_run_measure(collector);
	gp_core_check_write(core, gp_writer_flush(collector->writer, gp_now_ns()));
	gp_core_say_closing_line(core);
	gp_core_check_write(core, gp_writer_close(collector->writer, gp_now_ns()));
	collector->writer = NULL;
	if (core->directory.is_kept_apart && !core->used_cuda)
		gp_directory_discard(&core->directory);
	gp_messages_tell_observer(GP_NEWS_DONE, "");
	if (control) {
		gp_messages_deliver(control->mailbox);
		atomic_store(&control->answered, asked);
		gp_futex_wake(&control->answered);
	}
}

static void release(struct gp_core *core)
{
	gp_watcher_close(core->watcher);
	gp_server_close(&core->server);
	gp_shared_object_close(&core->server.bell);
	gp_vec_free(&core->collector.processes);
	gp_table_free(&core->processes);
	gp_table_free(&core->threads);
	close(core->directory.fd);
	close(core->signal_fd);
	close(core->epoll_fd);
}

static void explain_early_end(struct gp_collector *collector)
{
	if (collector->options.before_exec) {
		gp_collector_warn(collector, "processes-left",
				  "the command left processes running; they were profiled until it ended");
		return;
	}
	collector->run->entity.record.flags |= GP_RUN_CUT_SHORT;
	gp_collector_warn(
		collector, "collector-terminated",
		"the collector was told to end while the program still ran, so the recording is incomplete");
}

/* Returns false when the recording is to end. */
static bool finish_turn(struct gp_core *core)
{
	uint64_t now_ns = gp_now_ns();
	bool expects_callers = gp_server_expects_callers(&core->server, now_ns);
	bool is_finishing = !count_ours(core, true);
	bool is_over = !count_ours(core, false) && !expects_callers;

	core->wants_flush |= is_finishing != core->is_finishing && !core->collector.options.bucket_bits;
	/* At the very end, a flush is needed only to tell readers that the rest is on its way. */
	if (is_over ? !core->is_finishing && core->wants_flush
		    : core->wants_flush || now_ns >= core->next_flush_ns) {
		core->is_finishing = is_finishing;
		gp_core_flush(core);
	}
	FOR_EACH_PROCESS(core, gp_host_answer);
	if (!core->first && !is_finishing && !core->has_told_of_others) {
		core->has_told_of_others = true;
		gp_messages_tell_observer(GP_NEWS_GOES_ON, "");
		if (core->collector.options.before_exec)
			core->stop_ns = now_ns + STRAGGLER_GRACE_NS;
	}
	if (!is_over && core->stop_ns && now_ns >= core->stop_ns) {
		explain_early_end(&core->collector);
		return false;
	}
	return !is_over;
}

int gp_core_run(struct gp_core *core)
{
	struct gp_core_process *init = NULL;

	do {
		wait_for_work(core);
		take_turn(core);
		/* The kernel kills a namespace's processes, us included, when its first one ends. */
		if (core->first_pid == 1 && core->first && core->first->is_exiting)
			init = core->first;
	} while (!init && finish_turn(core));
	if (init)
		gp_collector_note(&core->collector, "exit-unseen",
				  "the program was PID 1, so its exit phase could not be seen; start it with "
				  "'gpuprof record', which waits for it");
	close_recording(core, init);
	release(core);
	return core->write_error;
}

static int open_waits(struct gp_core *core)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGQUIT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	core->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	core->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (core->epoll_fd < 0 || core->signal_fd < 0)
		return -errno;
	int err = gp_collector_watch(&core->collector, core->signal_fd);

	if (!err && (!core->collector.options.before_exec || core->collector.options.awaits_library))
		err = gp_server_open(core);
	if (!err)
		err = gp_watcher_open(&core->watcher, core->server.bell.start);
	return err ? err : gp_collector_watch(&core->collector, gp_watcher_fd(core->watcher));
}

/* Whether a container's PID 1 is the program's parent, or that of its shell. */
static bool is_under_init(pid_t parent_pid)
{
	struct gp_procfs_stat parent;
	struct stat space;

	return !stat("/proc/self/ns/pid", &space) && space.st_ino != FIRST_PID_NAMESPACE &&
	       (parent_pid == 1 || (gp_procfs_stat(parent_pid, &parent) && parent.parent_pid == 1));
}

static int open_first_process(struct gp_core *core)
{
	struct gp_collector *collector = &core->collector;
	struct gp_procfs_stat stat = { 0 };
	int err = gp_collector_open_unwinder(collector);

	if (err)
		return err;
	gp_procfs_stat(core->first_pid, &stat);
	if (!collector->options.before_exec && !gp_messages_have_observer() && is_under_init(stat.parent_pid))
		collector->run->entity.record.flags |= GP_RUN_UNDER_INIT;

	struct gp_process *first =
		gp_process_get(collector, core->first_pid, stat.parent_pid, core->start_ns);

	if (!first || !gp_thread_get(collector, first, core->first_pid, core->start_ns))
		return -ENOMEM;
	first->rec.command = gp_writer_string(collector->writer, core->command);
	core->first = gp_core_process_of(first);
	gp_process_watch(core, core->first);
	GP_TELL_SOURCES(start, collector, first);
	if (collector->run->level <= GP_LEVEL_TIMER)
		gp_unwinder_poll_mappings(collector->unwinder);
	return 0;
}

int gp_core_open(struct gp_core *core, const struct gp_directory_request *request)
{
	struct gp_collector *collector = &core->collector;
	struct gp_writer_options files = { .single_file = collector->options.mode == GP_MODE_ALL,
					   .first_file_only = collector->options.mode == GP_MODE_ONE,
					   .first_cpu = collector->options.first_cpu,
					   .start_ns = core->start_ns };

	core->first_pid = request->pid;
	core->rank = request->rank;
	core->cpu_count = (uint32_t)get_nprocs_conf();
	core->directory.fd = core->server.socket = core->server.spare_fd = -1;

	int err = open_waits(core);

	if (!err && (err = gp_directory_open(&core->directory, request, &files, &collector->writer))) {
		release(core);
		return err;
	}
	if (!err) {
		collector->run = gp_writer_run(collector->writer);
		gp_run_describe(collector);
		err = open_first_process(core);
	}
	if (!err)
		return 0;
	gp_messages_say(
		"not recording: the collector cannot start: %s; check the limits that 'ulimit -a' shows",
		strerror(-err));
	if (collector->writer) {
		collector->run->entity.record.flags |= GP_RUN_CUT_SHORT;
		gp_writer_close(collector->writer, gp_now_ns());
	}
	release(core);
	return err;
}
