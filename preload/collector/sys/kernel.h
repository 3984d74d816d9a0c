/* Thin access to perf_event_open and to the small text files of /proc and /sys. */
#ifndef GP_PERF_KERNEL_H
#define GP_PERF_KERNEL_H
#include <linux/perf_event.h>
#include <sys/types.h>

#include "gp_containers.h"

/* PERF_FORMAT_LOST, which headers before Linux 6.0 lack. */
#define GP_PERF_FORMAT_LOST (1U << 4)

/* An event on our clock, whose records all begin or end with the fields that rings.h expects. */
struct perf_event_attr gp_perf_attr(uint32_t type, uint64_t config);

/* Does the same for an event that was resolved by name. */
void gp_perf_attr_prepare(struct perf_event_attr *attr);

/* Returns a descriptor or a negative errno. */
int gp_perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int leader);

/* Whether a new descriptor exists, and leaves half of those that we may have for the recording itself. */
bool gp_descriptor_is_affordable(int fd);

/* False if /proc was mounted for another PID namespace, and so shows other processes under our ids. */
bool gp_kernel_proc_is_ours(void);

/* Reads the file that format names into text, with a NUL. False if it is absent or empty, or is a process's
 * in a /proc that is not ours. */
__attribute__((format(printf, 3, 4))) bool gp_kernel_read(char *text, size_t room, const char *format, ...);

/* A number in /proc/sys/kernel. */
bool gp_kernel_setting(const char *name, int64_t *value);

/* The number on the line "name: number" of a text such as /proc/PID/status. */
bool gp_kernel_field(const char *text, const char *name, int base, uint64_t *value);

#define GP_STAT_FLAGS 9
#define GP_STAT_THREADS 20
#define GP_TASK_EXITING 0x4U
#define GP_TASK_KERNEL_THREAD 0x200000U

/* A field of /proc/PID/stat, by its number in proc(5), from 4 on. */
bool gp_kernel_stat_field(const char *text, unsigned number, uint64_t *value);

typedef GP_VEC(uint32_t) gp_numbers;

/* Appends the members of a list such as 0-3,8, as far as it is sound and rises. */
void gp_kernel_parse_cpus(const char *text, gp_numbers *cpus);
void gp_kernel_online_cpus(gp_numbers *cpus);
void gp_kernel_list_threads(pid_t pid, gp_numbers *tids);
void gp_kernel_list_processes(gp_numbers *pids);

/* From Linux 6.12 on, a thread that asks for short turns gets a busy CPU sooner, and no more of it. */
void gp_kernel_ask_for_prompt_turns(void);

#endif
