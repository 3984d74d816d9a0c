#include "sys/perf_event.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

void gp_perf_attr_prepare(struct perf_event_attr *attr)
{
	attr->size = sizeof(*attr);
	attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr->sample_id_all = 1;
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
}

struct perf_event_attr gp_perf_attr(uint32_t type, uint64_t config)
{
	struct perf_event_attr attr = { .type = type, .config = config };

	gp_perf_attr_prepare(&attr);
	return attr;
}

/* systemd's SystemCallFilter kills for a call that it forbids, so under a filter a child tries first. */
static bool child_dies_of_call(void)
{
	int status = 0;
	long child = prctl(PR_GET_SECCOMP) > 0 ? syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L) : -1;

	if (!child) {
		prctl(PR_SET_DUMPABLE, 0);
		syscall(SYS_perf_event_open, NULL, 0L, -1L, -1L, 0L);
		syscall(SYS_exit_group, 0);
	}
	while (child > 0 && waitpid((pid_t)child, &status, __WALL) < 0 && errno == EINTR)
		continue;
	return WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS;
}

int gp_perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int leader)
{
	static bool has_tried, is_fatal;

	if (!has_tried)
		is_fatal = child_dies_of_call();
	has_tried = true;
	if (is_fatal)
		return -EPERM;

	struct perf_event_attr copy = *attr;
	long fd = syscall(SYS_perf_event_open, &copy, tid, cpu, leader, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : (int)fd;
}
