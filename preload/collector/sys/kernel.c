#include "sys/kernel.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "gp_config.h"

#define THREAD_STACK_BYTES (256U << 10)
#define SHORTEST_SLICE_NS 100000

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
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	int fd = is_readable(path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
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

bool gp_kernel_parse_list(gp_numbers *numbers, const char *text)
{
	uint32_t first = 0;

	while ((text = gp_config_scan_number(text, GP_MAX_CPUS - 1, &first))) {
		uint32_t last = first;

		if (*text == '-' && !(text = gp_config_scan_number(text + 1, GP_MAX_CPUS - 1, &last)))
			return false;
		if (last < first || numbers->count + last - first >= GP_MAX_CPUS)
			return false;
		for (uint32_t *number; first <= last && (number = gp_vec_push(numbers)); first++)
			*number = first;
		if (*text++ != ',')
			return !text[-1];
	}
	return false;
}

void gp_kernel_online_cpus(gp_numbers *cpus)
{
	char text[4096];

	if (!gp_kernel_read(text, sizeof(text), "/sys/devices/system/cpu/online"))
		snprintf(text, sizeof(text), "0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
	gp_kernel_parse_list(cpus, text);
}

void gp_kernel_allowed_cpus(gp_numbers *cpus)
{
	cpu_set_t own[GP_MAX_CPUS / CPU_SETSIZE], allowed[GP_MAX_CPUS / CPU_SETSIZE];
	size_t kept = 0;

	memset(allowed, 0xff, sizeof(allowed));
	if (!sched_getaffinity(0, sizeof(own), own) && !sched_setaffinity(0, sizeof(allowed), allowed)) {
		sched_getaffinity(0, sizeof(allowed), allowed);
		sched_setaffinity(0, sizeof(own), own);
	}
	gp_kernel_online_cpus(cpus);
	gp_each(cpu, cpus)
		if (CPU_ISSET_S(*cpu, sizeof(allowed), allowed))
			cpus->items[kept++] = *cpu;
	cpus->count = kept;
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
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/task", (int)pid);
	list_numbers(path, tids);
}

void gp_kernel_list_processes(gp_numbers *pids)
{
	list_numbers("/proc", pids);
}

rlim_t gp_kernel_raise_limit(int resource, rlim_t wanted)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return RLIM_INFINITY;

	struct rlimit raised = { limit.rlim_max < wanted ? limit.rlim_max : wanted, limit.rlim_max };

	return limit.rlim_cur >= raised.rlim_cur || setrlimit(resource, &raised) ? limit.rlim_cur
										 : raised.rlim_cur;
}

int gp_kernel_start_thread(pthread_t *thread, void *(*body)(void *), void *argument)
{
	pthread_attr_t attributes;
	sigset_t all, before;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int err = -pthread_create(thread, &attributes, body, argument);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return err;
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
