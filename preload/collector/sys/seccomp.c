#include "sys/seccomp.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "sys/kernel.h"

static pthread_once_t has_tried_reading = PTHREAD_ONCE_INIT;
static bool reading_kills;
static uint64_t own_filter_count;

bool gp_seccomp_kills_for(long system_call)
{
	int status = 0;
	long child = prctl(PR_GET_SECCOMP) > 0 ? syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L) : -1;

	if (!child) {
		prctl(PR_SET_DUMPABLE, 0);
		syscall(system_call, NULL, 0L, -1L, -1L, 0L, 0L);
		syscall(SYS_exit_group, 0);
	}
	while (child > 0 && waitpid((pid_t)child, &status, __WALL) < 0 && errno == EINTR)
		continue;
	return WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS;
}

/* 0 before Linux 5.9. */
static uint64_t filter_count(pid_t pid)
{
	char text[4096];
	uint64_t count = 0;

	if (gp_kernel_read(text, sizeof(text), "/proc/%d/status", pid))
		gp_kernel_field(text, "Seccomp_filters", 10, &count);
	return count;
}

static void try_reading(void)
{
	reading_kills = gp_seccomp_kills_for(SYS_process_vm_readv);
	own_filter_count = filter_count(getpid());
}

ssize_t gp_seccomp_read_process(pid_t tid, const struct iovec *to, const struct iovec *from, size_t count)
{
	pthread_once(&has_tried_reading, try_reading);
	errno = EPERM;
	return reading_kills ? -1 : process_vm_readv(tid, to, count, from, count, 0);
}

bool gp_seccomp_is_harmless_for(pid_t pid)
{
	pthread_once(&has_tried_reading, try_reading);
	return own_filter_count && !reading_kills && filter_count(pid) == own_filter_count;
}
