#include "sys/procfs.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "gp_clock.h"

/* The inode that the kernel gives it. */
#define FIRST_PID_NAMESPACE 0xeffffffcU
#define TASK_EXITING 0x4U
#define TASK_KERNEL_THREAD 0x200000U

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
	FIELD_STATE = 3,
	FIELD_PARENT = 4,
	FIELD_FLAGS = 9,
	FIELD_THREADS = 20,
	FIELD_START = 22,
	FIELD_STACK_TOP = 28,
	FIELD_EXIT_CODE = 52
};

bool gp_procfs_stat(pid_t pid, struct gp_procfs_stat *stat)
{
	uint64_t fields[FIELD_EXIT_CODE + 1] = { 0 };
	char text[1280];
	char *at = gp_kernel_read(text, sizeof(text), "/proc/%d/stat", pid) ? strrchr(text, ')') : NULL;

	if (!at || strlen(at) < 4)
		return false;
	char state = at[2];

	at += 3;
	for (int field = FIELD_STATE + 1; field <= FIELD_EXIT_CODE; field++)
		fields[field] = strtoull(at, &at, 10);

	uint64_t tick_ns = GP_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
	uint64_t now_ns = gp_now_ns();
	uint64_t age_ns = gp_clock_ns(CLOCK_BOOTTIME) - fields[FIELD_START] * tick_ns;

	*stat = (struct gp_procfs_stat){ .is_dead =
						 (state == 'Z' || state == 'X') && fields[FIELD_THREADS] <= 1,
					 .is_exiting = fields[FIELD_FLAGS] & TASK_EXITING,
					 .is_kernel_thread = fields[FIELD_FLAGS] & TASK_KERNEL_THREAD,
					 .parent_pid = (pid_t)fields[FIELD_PARENT],
					 .start_ns =
						 fields[FIELD_START] && age_ns < now_ns ? now_ns - age_ns : 0,
					 .tick_ns = tick_ns,
					 .stack_top = fields[FIELD_STACK_TOP],
					 .wait_status = (uint32_t)fields[FIELD_EXIT_CODE] };
	return true;
}

bool gp_procfs_thread_name(pid_t pid, pid_t tid, char name[GP_THREAD_NAME_BYTES])
{
	char text[GP_THREAD_NAME_BYTES + 1];

	if (!gp_kernel_read(text, sizeof(text), "/proc/%d/task/%d/comm", pid, tid) || !text[0])
		return false;
	text[strlen(text) - 1] = '\0';
	memcpy(name, text, GP_THREAD_NAME_BYTES);
	return true;
}

bool gp_procfs_maps_file(pid_t pid, const char *path_part)
{
	char path[32], line[PATH_MAX + 128];
	bool found = false;

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	FILE *file = gp_kernel_proc_is_ours() ? fopen(path, "re") : NULL;

	if (!file)
		return false;
	while (!found && fgets(line, sizeof(line), file))
		found = strstr(line, path_part);
	fclose(file);
	return found;
}

uint64_t gp_procfs_ready_ns(pid_t pid)
{
	char text[96];
	const char *second =
		gp_kernel_read(text, sizeof(text), "/proc/%d/schedstat", pid) ? strchr(text, ' ') : NULL;

	return second ? strtoull(second, NULL, 10) : 0;
}

pid_t gp_procfs_inner_tid(pid_t pid, pid_t tid)
{
	char text[8192];
	char *at = gp_kernel_read(text, sizeof(text), "/proc/%d/task/%d/status", pid, tid)
			   ? strstr(text, "\nNSpid:")
			   : NULL;
	pid_t id = 0;

	for (at = at ? at + strlen("\nNSpid:") : NULL; at && *at == '\t';)
		id = (pid_t)strtol(at + 1, &at, 10);
	return id;
}

pid_t gp_procfs_translate_tid(pid_t pid, pid_t inner_tid)
{
	gp_numbers tids = { 0 };
	pid_t found = 0;

	gp_kernel_list_threads(pid, &tids);
	/* The newest threads come last. */
	for (size_t i = tids.count; i-- && !found;)
		if (gp_procfs_inner_tid(pid, (pid_t)tids.items[i]) == inner_tid)
			found = (pid_t)tids.items[i];
	gp_vec_free(&tids);
	return found;
}

static void search_for_children(pid_t parent_pid, gp_numbers *children)
{
	gp_numbers pids = { 0 };

	gp_kernel_list_processes(&pids);
	gp_each(pid, &pids) {
		struct gp_procfs_stat stat;
		bool is_child = gp_procfs_stat((pid_t)*pid, &stat) && stat.parent_pid == parent_pid;
		uint32_t *child = is_child ? gp_vec_push(children) : NULL;

		if (child)
			*child = *pid;
	}
	gp_vec_free(&pids);
}

void gp_procfs_children(pid_t pid, gp_numbers *children)
{
	gp_numbers tids = { 0 };

	/* gVisor keeps no lists of children, and Linux does only with CONFIG_PROC_CHILDREN. */
	if (access("/proc/thread-self/children", F_OK)) {
		search_for_children(pid, children);
		return;
	}
	gp_kernel_list_threads(pid, &tids);
	gp_each(tid, &tids) {
		char text[4096];

		gp_kernel_read(text, sizeof(text), "/proc/%d/task/%u/children", pid, *tid);
		for (char *at = text, *end; (end = strchr(at, ' ')); at = end + 1) {
			uint32_t *child = gp_vec_push(children);

			if (child)
				*child = (uint32_t)strtoul(at, NULL, 10);
		}
	}
	gp_vec_free(&tids);
}

bool gp_procfs_is_in_pid_namespace(void)
{
	struct stat space;

	return !stat("/proc/self/ns/pid", &space) && space.st_ino != FIRST_PID_NAMESPACE;
}

bool gp_procfs_make_ours(void)
{
	/* As after `unshare --pid --fork` without --mount-proc. No other process sees this mount. */
	if (!gp_kernel_proc_is_ours() && !unshare(CLONE_NEWNS) && !mount(NULL, "/proc", NULL, MS_SLAVE, NULL))
		mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
	return gp_kernel_proc_is_ours();
}
