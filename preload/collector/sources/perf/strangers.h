/* The threads outside the program that system-wide samples come from: the driver's kernel threads, and with
 * options.whole_machine every other. They never join the daemon's list, which the recording waits for. */
#ifndef GP_PERF_STRANGERS_H
#define GP_PERF_STRANGERS_H
#include "gp_rules.h"
#include "sources/perf/sampler.h"

struct gp_strangers;

/* Borrows the rules. NULL when memory has run out. */
struct gp_strangers *gp_strangers_open(struct gp_collector *collector, const struct gp_rules *rules);
void gp_strangers_close(struct gp_strangers *strangers);

/* Keeps a sample only if it was asked for. */
void gp_strangers_handle(struct gp_strangers *strangers, const struct gp_tap *tap,
			 const struct gp_perf_record *record, bool wants_driver);

#endif
