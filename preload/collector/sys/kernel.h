/* The small text files of /proc and /sys, and the collector's own CPUs, limits and threads. */
#ifndef GP_SYS_KERNEL_H
#define GP_SYS_KERNEL_H
#include <pthread.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "gp_containers.h"

/* False if /proc was mounted for another PID namespace, and so shows other processes under our ids. */
bool gp_kernel_proc_is_ours(void);

/* Reads the file that format names into text, with a NUL. False if it is absent or empty, or is a process's
 * in a /proc that is not ours. */
__attribute__((format(printf, 3, 4))) bool gp_kernel_read(char *text, size_t room, const char *format, ...);

/* A number in /proc/sys/kernel. */
bool gp_kernel_setting(const char *name, int64_t *value);

/* The number on the line "name: number" of a text such as /proc/PID/status. */
bool gp_kernel_field(const char *text, const char *name, int base, uint64_t *value);

/* A field of /proc/PID/stat, by its number in proc(5), from 4 on. */
bool gp_kernel_stat_field(const char *text, unsigned number, uint64_t *value);

typedef GP_VEC(uint32_t) gp_numbers;

/* Appends the members of a list of CPUs or bits, such as 0-3,8, as far as it is sound. True if all of it is.
 */
bool gp_kernel_parse_list(gp_numbers *numbers, const char *text);

void gp_kernel_online_cpus(gp_numbers *cpus);
/* Those of our cpuset, to which we and the program can widen our affinity. */
void gp_kernel_allowed_cpus(gp_numbers *cpus);

void gp_kernel_list_threads(pid_t pid, gp_numbers *tids);
void gp_kernel_list_processes(gp_numbers *pids);

/* Raises a soft limit of ours, as far as the hard one allows, and returns it. */
rlim_t gp_kernel_raise_limit(int resource, rlim_t wanted);

/* Starts a thread that has a small stack and takes no signal. Returns 0 or a negative errno. */
int gp_kernel_start_thread(pthread_t *thread, void *(*body)(void *), void *argument);

/* From Linux 6.12 on, a thread that asks for short turns gets a busy CPU sooner, and no more of it. */
void gp_kernel_ask_for_prompt_turns(void);

#endif
