/* Counts the events of options.events that belong to the whole machine: a GPU's PMU, an uncore's, msr. */
#ifndef GP_DEVICES_MACHINE_H
#define GP_DEVICES_MACHINE_H
#include "session/collector.h"

struct gp_machine_group;

struct gp_machine_counters {
	GP_VEC(struct gp_machine_group) groups; /* empty when there is nothing to read */
};

/* Warns about each that the kernel refuses. */
void gp_machine_counters_open(struct gp_machine_counters *counters, struct gp_collector *collector);
void gp_machine_counters_read(struct gp_machine_counters *counters, struct gp_collector *collector);
void gp_machine_counters_close(struct gp_machine_counters *counters, struct gp_collector *collector);

#endif
