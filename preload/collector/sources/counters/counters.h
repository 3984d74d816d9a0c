/* What the perf source tells the counters source. Calls come in order of time. */
#ifndef GP_COUNTERS_H
#define GP_COUNTERS_H
#include "session/collector.h"
#include "sys/rings.h"

void gp_counters_thread_switched(struct gp_collector *collector, struct gp_thread *thread, uint64_t time_ns,
				 uint16_t cpu, bool is_in);

/* Perf events have left the thread, early in its exit. */
void gp_counters_thread_left(struct gp_thread *thread, uint64_t time_ns);

/* A record of an event that the perf source does not know. */
void gp_counters_handle(struct gp_collector *collector, const struct gp_perf_record *record);

#endif
