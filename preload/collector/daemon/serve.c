/* The two ways to start a recording: for a process that has the library, or for a child of ours. */
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "daemon/commands/commands.h"
#include "daemon/daemon.h"
#include "output/messages.h"
#include "sys/procfs.h"

#define STACK_BYTES (8U << 20)

/* We inherit what was meant for the program. Bound to its CPU, we would take that CPU from it. */
static void shed_inheritance(void)
{
	cpu_set_t any[GP_MAX_CPUS / CPU_SETSIZE];

	memset(any, 0xff, sizeof(any));
	sched_setaffinity(0, sizeof(any), any);
	gp_kernel_raise_limit(RLIMIT_NOFILE, RLIM_INFINITY);
	gp_kernel_raise_limit(RLIMIT_FSIZE, RLIM_INFINITY);
	gp_kernel_raise_limit(RLIMIT_STACK, STACK_BYTES);
	gp_kernel_raise_limit(RLIMIT_CPU, RLIM_INFINITY);
	gp_kernel_raise_limit(RLIMIT_AS, RLIM_INFINITY);
	gp_kernel_raise_limit(RLIMIT_MEMLOCK, RLIM_INFINITY);
	/* A folder that we make must be one that we can write to. */
	umask(umask(0) & 077);
}

/* The stub blocked every signal, and closed stdin and stdout. */
static void settle_in(void)
{
	sigset_t none;

	for (int fd = 0; fd >= 0 && fd < STDERR_FILENO;)
		if ((fd = open("/dev/null", O_RDWR)) > STDERR_FILENO)
			close(fd);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGCHLD, SIG_DFL);
	shed_inheritance();
}

/* Returns its process id, or a negative errno. It is our grandparent, in our PID namespace. */
static pid_t hear_first_process(struct gp_hello *hello)
{
	struct pollfd wanted = { GP_FIRST_SOCKET, POLLIN, 0 };

	if (isfdtype(GP_FIRST_SOCKET, S_IFSOCK) != 1)
		return -ENOTSOCK;
	poll(&wanted, 1, -1);

	int result = gp_hello_receive(GP_FIRST_SOCKET, hello, NULL);

	return result > 0 ? (pid_t)hello->own_pid : result ? result : -EPIPE;
}

/* Whether a container's PID 1 is the program's parent, or that of its shell. */
static bool is_under_init(pid_t parent_pid)
{
	struct gp_procfs_stat parent;

	return gp_procfs_is_in_pid_namespace() &&
	       (parent_pid == 1 || (gp_procfs_stat(parent_pid, &parent) && parent.parent_pid == 1));
}

static int open_for_library(struct gp_daemon *daemon, pid_t pid, const struct gp_hello *hello)
{
	const char *output = gp_config_value(environ, "GPUPROF_OUTPUT");
	struct gp_directory_request request = {
		.pattern = output && gp_config_is_output(output) ? output : NULL,
		.pid = pid,
		.rank = hello->rank,
		.keep_apart = (hello->flags & (GP_HELLO_STRAY | GP_HELLO_OTHER_RANK)) == GP_HELLO_STRAY
	};
	bool has_procfs = gp_procfs_make_ours();
	struct stat status = { 0 };

	fstat(STDERR_FILENO, &status);
	daemon->mode = &gp_mode_record;
	daemon->owes_closing_line = true;
	daemon->stub_pid = getppid();
	daemon->stderr_device = status.st_dev;
	daemon->stderr_inode = status.st_ino;
	daemon->start_ns = gp_hello_start_ns(hello, pid);
	gp_config_append(daemon->command, sizeof(daemon->command), hello->command);
	gp_options_from_environment(&daemon->collector.options);
	if (hello->cpu < GP_MAX_CPUS)
		daemon->collector.options.first_cpu = hello->cpu;

	int err = gp_daemon_open(daemon, &request);

	if (!err && !gp_messages_have_observer() &&
	    is_under_init((pid_t)daemon->first->process.rec.parent_pid))
		daemon->collector.run->entity.record.flags |= GP_RUN_UNDER_INIT;
	if (!err && !has_procfs)
		gp_collector_warn(
			&daemon->collector, "no-procfs",
			"/proc does not show this PID namespace, so names may be missing; mount one that does");
	return err;
}

int gp_collector_serve_main(int argc, char **argv)
{
	static struct gp_daemon daemon;
	struct gp_hello hello = { 0 };

	(void)argc;
	(void)argv;
	settle_in();
	/* By default the threshold rises, and growing tables then leave their old copies as holes in the
	 * heap. */
	mallopt(M_MMAP_THRESHOLD, 128 << 10);

	pid_t pid = hear_first_process(&hello);

	if (pid > 0 && !(hello.flags & GP_HELLO_STRAY))
		gp_messages_find_observer();
	if (pid < 0 && pid != -EPIPE)
		gp_messages_say("not recording: %s",
				pid == -EPROTO ? "the library and its collector are of different "
						 "builds; install both again"
					       : "only libgpuprof.so can start the collector");
	if (pid < 0 || open_for_library(&daemon, pid, &hello)) {
		gp_server_refuse(GP_FIRST_SOCKET);
		return 2;
	}
	if (!(hello.flags & GP_HELLO_STRAY))
		gp_options_check(&daemon.collector);
	gp_messages_tell_observer(GP_NEWS_DIRECTORY, daemon.directory.path);

	int err = gp_host_attach(&daemon, daemon.first, &hello);

	if (err)
		gp_collector_warn(
			&daemon.collector, "process-unrecorded",
			"calls are not recorded: cannot share memory with the program: %s; check the limits "
			"that 'ulimit -a' shows",
			strerror(-err));
	/* The kernel reports no mapping that was made before we came. */
	gp_space_rescan(daemon.first->process.space);
	gp_daemon_flush(&daemon);
	gp_messages_give_up_stderr();
	if (err)
		gp_server_refuse(GP_FIRST_SOCKET);
	else
		gp_server_welcome(&daemon, daemon.first, GP_FIRST_SOCKET);
	close(GP_FIRST_SOCKET);
	return gp_daemon_run(&daemon) ? 1 : 0;
}

int gp_collector_record(const struct gp_run_mode *mode, const struct gp_options *options, const char *output,
			pid_t pid, const char *command, int release_fd, char directory[PATH_MAX])
{
	struct gp_directory_request request = { .pattern = output,
						.pid = pid,
						.rank = gp_config_rank(environ) };
	struct gp_daemon daemon = { .collector = { .options = *options, .first_awaits_exec = true },
				    .mode = mode,
				    .is_parent = true,
				    .start_ns = gp_now_ns() };
	struct gp_hello job = { .rank = request.rank };
	const char *slash = strrchr(command, '/');
	char session[GP_SESSION_TEXT_BYTES] = "";

	if (output && !gp_config_is_output(output)) {
		gp_messages_say("'%.200s' is not %s", output, gp_config_objection("GPUPROF_OUTPUT", output));
		return -EINVAL;
	}
	gp_config_append(daemon.command, sizeof(daemon.command), slash ? slash + 1 : command);
	gp_config_job(environ, job.job, sizeof(job.job));
	shed_inheritance();
	gp_procfs_make_ours();

	int err = gp_daemon_open(&daemon, &request);

	if (err)
		return err;
	gp_process_set_rank(&daemon.collector, &daemon.first->process, &job);
	gp_daemon_flush(&daemon);
	memcpy(directory, daemon.directory.path, PATH_MAX);
	if (mode->has_library)
		gp_session_format(session, &daemon.server.session);
	/* If this fails the child has gone, which the loop will see. */
	while (write(release_fd, session, strlen(session) + 1) < 0 && errno == EINTR)
		continue;
	return gp_daemon_run(&daemon);
}
