/* What the three sources in this folder share. counters keeps each thread's totals. perf_counters adds the
 * events that need perf, and readings divides the totals over time. */
#ifndef GP_COUNTERS_H
#define GP_COUNTERS_H
#include "sources/counters/account.h"

/* Those of a process's threads that are still alive. */
void gp_counters_read_process(struct gp_collector *collector, struct gp_process *process,
			      enum gp_poll_depth depth);

#endif
