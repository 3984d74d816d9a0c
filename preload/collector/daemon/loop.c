/* The collector's life: open, take turns until the last process has ended, close. */
#include <signal.h>
#include <sys/signalfd.h>

#include "daemon/daemon.h"
#include "output/messages.h"
#include "sys/procfs.h"

#define TURN_MS 20
#define FLUSH_NS (500 * GP_MS)
/* The program may have got the same signal. This is how long it then has to end before we do. */
#define TERMINATION_GRACE_NS GP_SECOND
/* Where a user waits for us, this is how long we wait for what the command has left running. */
#define STRAGGLER_GRACE_NS (300 * GP_MS)

static struct gp_daemon_process *process_at(struct gp_daemon *daemon, size_t index)
{
	return gp_daemon_process_of(daemon->collector.processes.items[index]);
}

/* By index, since a source may add a process meanwhile. */
#define FOR_EACH_PROCESS(daemon, function)                                           \
	for (size_t index = 0; index < (daemon)->collector.processes.count; index++) \
	function(daemon, process_at(daemon, index))

static void store_process(struct gp_daemon *daemon, struct gp_daemon_process *process)
{
	if (!process->is_exiting && !process->is_gone)
		gp_process_refresh_names(daemon, &process->process);
	gp_process_store(&daemon->collector, &process->process);
}

void gp_daemon_flush(struct gp_daemon *daemon)
{
	struct gp_collector *collector = &daemon->collector;
	uint64_t now_ns = gp_now_ns();

	gp_collector_read_rings(collector);
	GP_TELL_SOURCES(flush, collector, now_ns);
	gp_unwinder_settle(collector->unwinder, daemon->wants_names);
	gp_each(process, &collector->processes)
		gp_seats_unmerge(collector, *process, now_ns);
	FOR_EACH_PROCESS(daemon, store_process);
	gp_run_measure(collector);
	gp_writer_set_finishing(collector->writer, daemon->is_finishing);
	gp_daemon_check_write(daemon, gp_writer_flush(collector->writer, now_ns));
	daemon->wants_flush = daemon->wants_names = false;
	daemon->next_flush_ns = gp_now_ns() + FLUSH_NS;
}

/* A batch system signals every process of a job, gives the program time to save its work, and then kills. */
static bool is_in_batch_job(void)
{
	return getenv("SLURM_JOB_ID") || getenv("PBS_JOBID") || getenv("LSB_JOBID");
}

static void read_signals(struct gp_daemon *daemon, uint64_t now_ns)
{
	struct signalfd_siginfo info;

	while (read(daemon->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		bool is_from_terminal = info.ssi_signo == SIGINT || info.ssi_signo == SIGQUIT;

		daemon->wants_flush = true;
		if (daemon->is_parent && daemon->first) {
			if (!is_from_terminal)
				kill(daemon->first_pid, (int)info.ssi_signo);
		} else if (!daemon->stop_ns && !is_in_batch_job()) {
			daemon->stop_ns = now_ns + TERMINATION_GRACE_NS;
		}
	}
}

static void read_endings(struct gp_daemon *daemon)
{
	struct gp_ending ending;

	while (gp_watcher_next(daemon->watcher, &ending)) {
		struct gp_daemon_process *process =
			gp_daemon_process_of(gp_process_find(&daemon->collector, ending.pid));

		if (process && process->has_pidfd && process->pidfd == ending.pidfd)
			gp_process_mark_gone(process, ending.time_ns);
	}
}

static void wait_for_work(struct gp_daemon *daemon)
{
	struct epoll_event events[64];
	int timeout_ms = TURN_MS;

	gp_each(item, &daemon->collector.processes) {
		const struct gp_daemon_process *process = gp_daemon_process_of(*item);

		if (process->is_gone || !process->is_watched)
			timeout_ms = 0;
		else if (!process->has_pidfd && process->is_exiting && timeout_ms)
			timeout_ms = 1;
	}
	int count = gp_collector_wait(&daemon->collector, events, GP_COUNT(events), timeout_ms);

	for (int i = 0; i < count; i++) {
		if (events[i].data.fd == daemon->server.socket)
			gp_server_accept(daemon);
		else if (events[i].data.fd == daemon->signal_fd)
			read_signals(daemon, gp_now_ns());
		/* A perf event whose tasks have ended would be ready for ever. */
		else if (events[i].events & EPOLLHUP)
			epoll_ctl(daemon->collector.epoll_fd, EPOLL_CTL_DEL, events[i].data.fd, NULL);
	}
}

static void retire_the_gone(struct gp_daemon *daemon)
{
	for (size_t index = daemon->collector.processes.count; index--;) {
		struct gp_daemon_process *process = process_at(daemon, index);

		if (!process->is_gone)
			continue;
		/* Whoever waited for it may read the files next. */
		daemon->wants_flush |= process == daemon->first || process->process.rec.first_call_ns;
		gp_process_retire(daemon, process);
	}
}

static size_t count_ours(struct gp_daemon *daemon, bool only_with_code_to_run)
{
	size_t count = 0;

	gp_each(item, &daemon->collector.processes) {
		const struct gp_daemon_process *process = gp_daemon_process_of(*item);

		count += gp_process_is_ours(*item) &&
			 !(only_with_code_to_run && (process->is_exiting || process->is_gone));
	}
	return count;
}

static void take_turn(struct gp_daemon *daemon)
{
	uint64_t now_ns = gp_now_ns();

	/* First learn who has ended or waits. What is read afterwards then holds all that they did. */
	FOR_EACH_PROCESS(daemon, gp_process_watch);
	read_endings(daemon);
	gp_server_listen(daemon, now_ns);
	FOR_EACH_PROCESS(daemon, gp_host_read_marks);

	uint64_t polled_ns = gp_now_ns();

	gp_collector_read_rings(&daemon->collector);
	GP_TELL_SOURCES(poll, &daemon->collector, polled_ns);
	FOR_EACH_PROCESS(daemon, gp_host_read_rings);

	gp_pauses_follow(daemon);
	gp_server_answer(daemon);
	FOR_EACH_PROCESS(daemon, gp_host_begin_exit);
	gp_each(process, &daemon->collector.processes)
		gp_process_retire_threads(&daemon->collector, *process, now_ns);
	retire_the_gone(daemon);
	gp_collector_sweep_stacks(&daemon->collector);
}

/* Ends the recording. A process that still waits keeps its memory, for the answer. */
static void close_recording(struct gp_daemon *daemon, struct gp_daemon_process *waiting)
{
	struct gp_collector *collector = &daemon->collector;
	struct gp_control *control = waiting ? gp_channel_keep_control(&waiting->channel) : NULL;
	uint32_t asked = waiting ? waiting->asked : 0;

	gp_server_close(&daemon->server);
	gp_collector_read_rings(collector);
	GP_TELL_SOURCES(flush, collector, gp_now_ns());
	while (collector->processes.count)
		gp_process_retire(daemon, process_at(daemon, collector->processes.count - 1));
	GP_TELL_SOURCES(stop, collector);
	gp_unwinder_close(collector->unwinder);
	gp_run_measure(collector);
	gp_daemon_check_write(daemon, gp_writer_flush(collector->writer, gp_now_ns()));
	gp_daemon_say_closing_line(daemon);
	gp_daemon_check_write(daemon, gp_writer_close(collector->writer, gp_now_ns()));
	collector->writer = NULL;
	gp_pauses_close(daemon);
	if (daemon->directory.is_kept_apart && !collector->used_cuda)
		gp_directory_discard(&daemon->directory);
	gp_messages_tell_observer(GP_NEWS_DONE, "");
	if (control) {
		gp_messages_deliver(control->mailbox);
		atomic_store(&control->answered, asked);
		gp_futex_wake(&control->answered);
	}
}

static void release(struct gp_daemon *daemon)
{
	gp_watcher_close(daemon->watcher);
	gp_server_close(&daemon->server);
	gp_shared_object_close(&daemon->server.bell);
	close(daemon->directory.fd);
	close(daemon->signal_fd);
	gp_collector_close(&daemon->collector);
}

static void explain_early_end(struct gp_daemon *daemon)
{
	struct gp_collector *collector = &daemon->collector;

	if (daemon->is_parent) {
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
static bool finish_turn(struct gp_daemon *daemon)
{
	uint64_t now_ns = gp_now_ns();
	bool expects_callers = gp_server_expects_callers(&daemon->server, now_ns);
	bool is_finishing = !count_ours(daemon, true);
	bool is_over = !count_ours(daemon, false) && !expects_callers;

	daemon->wants_flush |= is_finishing != daemon->is_finishing;
	/* At the very end, a flush is needed only to tell readers that the rest is on its way. */
	if (!daemon->mode->writes_at_end &&
	    (is_over ? !daemon->is_finishing && daemon->wants_flush
		     : daemon->wants_flush || now_ns >= daemon->next_flush_ns)) {
		daemon->is_finishing = is_finishing;
		gp_daemon_flush(daemon);
	}
	FOR_EACH_PROCESS(daemon, gp_host_answer);
	if (!daemon->first && !is_finishing && !daemon->has_told_of_others) {
		daemon->has_told_of_others = true;
		gp_messages_tell_observer(GP_NEWS_GOES_ON, "");
		if (daemon->is_parent)
			daemon->stop_ns = now_ns + STRAGGLER_GRACE_NS;
	}
	if (!is_over && daemon->stop_ns && now_ns >= daemon->stop_ns) {
		explain_early_end(daemon);
		return false;
	}
	return !is_over;
}

int gp_daemon_run(struct gp_daemon *daemon)
{
	struct gp_daemon_process *init = NULL;

	do {
		wait_for_work(daemon);
		take_turn(daemon);
		/* The kernel kills a namespace's processes, us included, when its first one ends. */
		if (daemon->first_pid == 1 && daemon->first && daemon->first->is_exiting)
			init = daemon->first;
	} while (!init && finish_turn(daemon));
	if (init)
		gp_collector_note(&daemon->collector, "exit-unseen",
				  "the program was PID 1, so its exit phase could not be seen; start it with "
				  "'gpuprof record', which waits for it");
	close_recording(daemon, init);
	release(daemon);
	return daemon->write_error;
}

static int open_waits(struct gp_daemon *daemon)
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
	daemon->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (daemon->signal_fd < 0)
		return -errno;
	int err = gp_collector_watch(&daemon->collector, daemon->signal_fd);

	if (!err && daemon->mode->has_library)
		err = gp_server_open(daemon);
	if (!err)
		err = gp_watcher_open(&daemon->watcher, daemon->server.bell.start);
	return err ? err : gp_collector_watch(&daemon->collector, gp_watcher_fd(daemon->watcher));
}

static int open_first_process(struct gp_daemon *daemon)
{
	struct gp_collector *collector = &daemon->collector;
	struct gp_procfs_stat stat = { 0 };
	int err = gp_collector_open_unwinder(collector);

	if (err)
		return err;
	gp_procfs_stat(daemon->first_pid, &stat);

	struct gp_process *first =
		gp_process_get(collector, daemon->first_pid, stat.parent_pid, daemon->start_ns);

	if (!first || !gp_thread_get(collector, first, daemon->first_pid, daemon->start_ns))
		return -ENOMEM;
	first->rec.command = gp_writer_string(collector->writer, daemon->command);
	daemon->first = gp_daemon_process_of(first);
	gp_process_watch(daemon, daemon->first);
	gp_pauses_open(daemon);
	GP_TELL_SOURCES(start, collector, first);
	if (collector->run->level <= GP_LEVEL_TIMER)
		gp_unwinder_poll_mappings(collector->unwinder);
	return 0;
}

int gp_daemon_open(struct gp_daemon *daemon, const struct gp_directory_request *request)
{
	struct gp_collector *collector = &daemon->collector;
	struct gp_writer_options files = { .single_file = collector->options.mode == GP_MODE_ALL,
					   .first_file_only = collector->options.mode == GP_MODE_ONE,
					   .first_cpu = collector->options.first_cpu,
					   .start_ns = daemon->start_ns,
					   .max_bytes = collector->options.max_bytes };

	daemon->first_pid = request->pid;
	daemon->rank = request->rank;
	daemon->directory.fd = daemon->server.socket = daemon->server.spare_fd = daemon->signal_fd = -1;

	int err = gp_collector_open(collector, daemon->mode->sources, sizeof(struct gp_daemon_process));

	if (!err)
		err = open_waits(daemon);
	if (!err && (err = gp_directory_open(&daemon->directory, request, &files, &collector->writer))) {
		release(daemon);
		return err;
	}
	if (!err) {
		collector->run = gp_writer_run(collector->writer);
		gp_run_describe(daemon);
		err = open_first_process(daemon);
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
	release(daemon);
	return err;
}
