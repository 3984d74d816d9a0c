/* What /proc says of a process. */
#ifndef GP_SYS_PROCFS_H
#define GP_SYS_PROCFS_H
#include <sys/types.h>

#include "gp_session.h"
#include "sys/kernel.h"

struct gp_procfs_stat {
	bool is_dead; /* a zombie, with no thread left */
	bool is_exiting;
	bool is_kernel_thread;
	pid_t parent_pid;
	uint64_t start_ns; /* rounded down to a tick */
	uint64_t tick_ns;
	uint64_t stack_top;   /* of the first thread; 0 when we may not see it */
	uint32_t wait_status; /* of a dead one; 0 also when we may not see it */
};

/* Each returns false, or 0, when the process has gone or is hidden. */
bool gp_procfs_stat(pid_t pid, struct gp_procfs_stat *stat);
bool gp_procfs_thread_name(pid_t pid, pid_t tid, char name[GP_THREAD_NAME_BYTES]);
bool gp_procfs_maps_file(pid_t pid, const char *path_part);
uint64_t gp_procfs_ready_ns(pid_t pid);		 /* time spent waiting for a CPU */
pid_t gp_procfs_inner_tid(pid_t pid, pid_t tid); /* in its own PID namespace */
pid_t gp_procfs_translate_tid(pid_t pid, pid_t inner_tid);

void gp_procfs_children(pid_t pid, gp_numbers *children);

/* Whether ours is another than the machine's first. */
bool gp_procfs_is_in_pid_namespace(void);

/* Whether /proc uses our process ids. If not, tries to mount one that does, for this process alone. */
bool gp_procfs_make_ours(void);

#endif
