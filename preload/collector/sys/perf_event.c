#include "sys/perf_event.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "sys/seccomp.h"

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

int gp_perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int leader)
{
	static bool has_tried, is_fatal;

	if (!has_tried)
		is_fatal = gp_seccomp_kills_for(SYS_perf_event_open);
	has_tried = true;
	if (is_fatal)
		return -EPERM;

	struct perf_event_attr copy = *attr;
	long fd = syscall(SYS_perf_event_open, &copy, tid, cpu, leader, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : (int)fd;
}
