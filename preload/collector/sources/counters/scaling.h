/* Estimates what an event would have counted, had it never given up its hardware counter to another. */
#ifndef GP_SCALING_H
#define GP_SCALING_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* As the kernel gives it. */
struct gp_count {
	uint64_t value;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

/* Field by field, and never below zero. */
struct gp_count gp_count_minus(struct gp_count count, struct gp_count earlier);

/* Adds what an event counted on one more CPU. It was enabled for the same time on each, but the kernel
 * overstates that for a CPU which the thread did not end on. */
void gp_count_add_cpu(struct gp_count *sum, struct gp_count count);

/* The factor for the counts of one event, of which a hybrid CPU has one for each type of core: exactly 1 if
 * it was always counted, and 0 if never. Times that were read apart differ a little without any multiplexing.
 */
double gp_count_factor(const struct gp_count *counts, size_t instance_count, bool were_read_apart);

#endif
