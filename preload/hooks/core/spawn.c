/* Starts the collector under a stub: a copy of the host that sends no signal when it ends, which hides it
 * from wait(). An exec would give it SIGCHLD again, so the stub never calls one. */
#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "core/core.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

static long fork_without_handlers(unsigned long flags)
{
	return syscall(SYS_clone, flags, 0L, 0L, 0L, 0L);
}

static bool close_listed_from(int lowest)
{
	long folder = syscall(SYS_openat, AT_FDCWD, "/proc/self/fd", O_RDONLY | O_DIRECTORY);
	_Alignas(struct dirent64) char entries[1024];
	long size_bytes;

	if (folder < 0)
		return false;
	while ((size_bytes = syscall(SYS_getdents64, folder, entries, sizeof(entries))) > 0) {
		for (long at = 0; at < size_bytes; at += ((struct dirent64 *)(entries + at))->d_reclen) {
			uint32_t fd;

			if (gp_config_parse_number(((struct dirent64 *)(entries + at))->d_name, INT32_MAX,
						   &fd) &&
			    (int)fd >= lowest && fd != folder)
				syscall(SYS_close, fd);
		}
	}
	syscall(SYS_close, folder);
	return true;
}

static void close_from(int lowest)
{
	if (!syscall(SYS_close_range, lowest, ~0U, 0) || close_listed_from(lowest))
		return;
	for (int fd = lowest; fd < 1 << 16; fd++)
		syscall(SYS_close, fd);
}

/* Leaves the socket, and stderr, which the collector keeps only until it has answered. */
static void arrange_descriptors(int socket, int host_socket)
{
	syscall(SYS_close, host_socket);
	if (socket != GP_FIRST_SOCKET) {
		syscall(SYS_dup3, socket, GP_FIRST_SOCKET, 0);
		syscall(SYS_close, socket);
	}
	syscall(SYS_fcntl, GP_FIRST_SOCKET, F_SETFD, 0);
	syscall(SYS_close, STDIN_FILENO);
	syscall(SYS_close, STDOUT_FILENO);
	close_from(GP_FIRST_SOCKET + 1);
}

/* What the user asks of the program's loader is not meant for the collector's. The search path stays, as a
 * last resort: the collector's DT_RPATH comes before it. */
static char **without_loader_variables(char **environment)
{
	char **to = environment;

	for (char **from = environment; *from; from++)
		if (strncmp(*from, "LD_", 3) != 0 || !strncmp(*from, "LD_LIBRARY_PATH=", 16))
			*to++ = *from;
	*to = NULL;
	return environment;
}

/* Otherwise ps, pgrep and pkill would take the stub for the program. */
static void rename_stub(void)
{
	char **arguments = gp_arguments();
	size_t room_bytes = 0;

	syscall(SYS_prctl, PR_SET_NAME, GP_STUB_NAME, 0L, 0L, 0L);
	for (char **at = arguments; *at && *at == arguments[0] + room_bytes; at++)
		room_bytes += strlen(*at) + 1;
	for (size_t i = 0; i < room_bytes; i++)
		arguments[0][i] = i + 1 < room_bytes && i < strlen(GP_STUB_NAME) ? GP_STUB_NAME[i] : '\0';
}

/* A host that has called exec would get SIGCHLD from a stub that ended first. */
static void outlive_host(pid_t host, long collector)
{
	uint64_t wakers = GP_SIGNAL_BIT(SIGCHLD) | GP_SIGNAL_BIT(SIGHUP);
	struct timespec patience = { .tv_sec = 1 };
	int status = 0;

	syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGHUP, 0L, 0L, 0L);
	while (syscall(SYS_getppid) == host) {
		syscall(SYS_rt_sigtimedwait, &wakers, NULL, &patience, sizeof(wakers));
		if (collector > 0 && syscall(SYS_wait4, collector, NULL, WNOHANG, NULL))
			collector = 0;
	}
	/* A stopped collector would otherwise stay for ever. */
	if (collector > 0 && syscall(SYS_wait4, collector, &status, WNOHANG | WUNTRACED, NULL) > 0 &&
	    WIFSTOPPED(status))
		syscall(SYS_kill, collector, SIGCONT);
}

__attribute__((noreturn)) static void run_stub(const char *path, const int sockets[2], pid_t host)
{
	arrange_descriptors(sockets[1], sockets[0]);
	syscall(SYS_setsid);

	long collector = fork_without_handlers(SIGCHLD);

	if (!collector) {
		const char *arguments[] = { "gpuprof-collector", "serve", NULL };

		syscall(SYS_execve, path, arguments, without_loader_variables(gp_environment()));
	} else {
		syscall(SYS_close, STDERR_FILENO);
		syscall(SYS_close, GP_FIRST_SOCKET);
		syscall(SYS_chdir, "/");
		rename_stub();
		outlive_host(host, collector);
	}
	for (;;)
		syscall(SYS_exit_group, 0);
}

/* After unshare(CLONE_NEWPID), the stub would take the place of the namespace's init. */
static bool children_enter_another_namespace(void)
{
	char own[64] = "";
	char children[64] = "";

	if (syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/ns/pid", own, sizeof(own) - 1) < 0)
		return false;
	/* The link names nothing until the new namespace has a process. Before Linux 4.12 it is absent. */
	if (syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/ns/pid_for_children", children,
		    sizeof(children) - 1) < 0) {
		long link =
			syscall(SYS_openat, AT_FDCWD, "/proc/self/ns/pid_for_children", O_PATH | O_NOFOLLOW);

		return link >= 0 && !syscall(SYS_close, link);
	}
	return strcmp(own, children) != 0;
}

int gp_spawn_collector(const char *path)
{
	pid_t host = (pid_t)syscall(SYS_getpid);
	int sockets[2];

	if (children_enter_another_namespace())
		return -ECHILD;
	if (syscall(SYS_faccessat, AT_FDCWD, path, X_OK) ||
	    syscall(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
		return -errno;
	uint64_t signals = gp_signals_block(~UINT64_C(0));
	/* A debugger would take a clone without an exit signal for a thread. */
	long stub = fork_without_handlers(CLONE_UNTRACED);
	int err = -errno;

	if (!stub)
		run_stub(path, sockets, host);
	gp_signals_restore(signals);
	syscall(SYS_close, sockets[1]);
	if (stub < 0) {
		syscall(SYS_close, sockets[0]);
		return err;
	}
	/* Under Yama, this lets the stub's child read the rest of a deep stack. */
	syscall(SYS_prctl, PR_SET_PTRACER, stub, 0L, 0L, 0L);
	return sockets[0];
}
