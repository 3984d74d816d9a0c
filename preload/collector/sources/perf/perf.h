/* What the perf source offers to the other sources. */
#ifndef GP_PERF_H
#define GP_PERF_H
#include "session/collector.h"
#include "sys/rings.h"

/* The process has managed memory: from now on, sample the addresses of its page faults and the driver's
 * kernel threads, as far as the level allows. Cheap after the first call. */
void gp_perf_watch_managed(struct gp_collector *collector, struct gp_process *process);

/* Handles the kernel's records up to now, as each turn of the loop does. */
void gp_perf_catch_up(struct gp_collector *collector);

/* Appends the CPUs that the program could run on. */
void gp_perf_allowed_cpus(struct gp_collector *collector, gp_numbers *cpus);

/* The rings that are read at each turn, at any level. NULL when resources have run out. */
struct gp_perf_rings *gp_perf_shared_rings(struct gp_collector *collector);

#endif
