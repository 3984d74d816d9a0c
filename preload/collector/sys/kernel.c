#include "sys/kernel.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "gp_config.h"

#define PATH_BYTES 128
#define SHORTEST_SLICE_NS 100000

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

bool gp_descriptor_is_affordable(int fd)
{
	struct rlimit limit;

	return fd >= 0 && !getrlimit(RLIMIT_NOFILE, &limit) && (rlim_t)fd < limit.rlim_cur / 2;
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

bool gp_kernel_proc_is_ours(void)
{
	static bool is_ours; /* a no is not kept, since we may yet mount another */
	char text[16] = "";

	if (!is_ours)
		is_ours = readlink("/proc/self", text, sizeof(text) - 1) > 0 &&
			  strtol(text, NULL, 10) == getpid();
	return is_ours;
}

static bool is_readable(const char *path)
{
	return strncmp(path, "/proc/", 6) != 0 || !isdigit((unsigned char)path[6]) ||
	       gp_kernel_proc_is_ours();
}

bool gp_kernel_read(char *text, size_t room, const char *format, ...)
{
	char path[PATH_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	int fd = is_readable(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	ssize_t length = fd < 0 ? -1 : read(fd, text, room - 1);

	if (fd >= 0)
		close(fd);
	text[length > 0 ? length : 0] = '\0';
	return length > 0;
}

bool gp_kernel_setting(const char *name, int64_t *value)
{
	char text[32];

	if (!gp_kernel_read(text, sizeof(text), "/proc/sys/kernel/%s", name))
		return false;
	*value = strtoll(text, NULL, 10);
	return true;
}

bool gp_kernel_field(const char *text, const char *name, int base, uint64_t *value)
{
	size_t length = strlen(name);

	for (const char *at = text; (at = strstr(at, name)); at += length) {
		const char *rest = at + length + strspn(at + length, " \t");
		char *end;

		if ((at != text && at[-1] != '\n') || *rest != ':')
			continue;
		rest += 1 + strspn(rest + 1, " \t");
		*value = strtoull(rest, &end, base);
		return isxdigit((unsigned char)*rest) && end != rest;
	}
	return false;
}

bool gp_kernel_stat_field(const char *text, unsigned number, uint64_t *value)
{
	/* The second field is the thread's name, which may hold spaces and brackets. */
	const char *at = strrchr(text, ')');

	for (unsigned field = 2; at && field < number; field++)
		at = strchr(at + 1, ' ');
	if (!at || !isdigit((unsigned char)at[1]))
		return false;
	*value = strtoull(at + 1, NULL, 10);
	return true;
}

void gp_kernel_parse_cpus(const char *text, gp_numbers *cpus)
{
	uint32_t first = 0;

	while ((text = gp_config_scan_number(text, GP_MAX_CPUS - 1, &first))) {
		uint32_t last = first;

		if (*text == '-' && !(text = gp_config_scan_number(text + 1, GP_MAX_CPUS - 1, &last)))
			return;
		if (cpus->count && first <= cpus->items[cpus->count - 1])
			return;
		for (uint32_t *cpu; first <= last && (cpu = gp_vec_push(cpus)); first++)
			*cpu = first;
		if (*text++ != ',')
			return;
	}
}

void gp_kernel_online_cpus(gp_numbers *cpus)
{
	char text[4096];

	if (!gp_kernel_read(text, sizeof(text), "/sys/devices/system/cpu/online"))
		snprintf(text, sizeof(text), "0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
	gp_kernel_parse_cpus(text, cpus);
}

static void list_numbers(const char *path, gp_numbers *numbers)
{
	DIR *directory = gp_kernel_proc_is_ours() ? opendir(path) : NULL;

	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		uint32_t number = 0;
		uint32_t *item = gp_config_parse_number(entry->d_name, INT32_MAX, &number)
					 ? gp_vec_push(numbers)
					 : NULL;

		if (item)
			*item = number;
	}
	closedir(directory);
}

void gp_kernel_list_threads(pid_t pid, gp_numbers *tids)
{
	char path[PATH_BYTES];

	snprintf(path, sizeof(path), "/proc/%d/task", (int)pid);
	list_numbers(path, tids);
}

void gp_kernel_list_processes(gp_numbers *pids)
{
	list_numbers("/proc", pids);
}

void gp_kernel_ask_for_prompt_turns(void)
{
	/* The first version of struct sched_attr, which glibc declares only from 2.41 on. */
	struct {
		uint32_t size_bytes;
		uint32_t policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t slice_ns;
		uint64_t unused[2];
	} attr = { 0 };

	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) || attr.policy != SCHED_OTHER)
		return;
	attr.slice_ns = SHORTEST_SLICE_NS;
	syscall(SYS_sched_setattr, 0, &attr, 0);
}
