/* Thin access to perf_event_open. */
#ifndef GP_SYS_PERF_EVENT_H
#define GP_SYS_PERF_EVENT_H
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* PERF_FORMAT_LOST, which headers before Linux 6.0 lack. */
#define GP_PERF_FORMAT_LOST (1U << 4)

/* An event on our clock, whose records all begin or end with the fields that rings.h expects. */
struct perf_event_attr gp_perf_attr(uint32_t type, uint64_t config);

/* Does the same for an event that was resolved by name. */
void gp_perf_attr_prepare(struct perf_event_attr *attr);

/* Returns a descriptor or a negative errno. */
int gp_perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int leader);

#endif
