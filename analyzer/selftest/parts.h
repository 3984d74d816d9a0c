/* The parts of the self-test: the workload at each sampler level, and a job for each framework. */
#ifndef GP_SELFTEST_PARTS_H
#define GP_SELFTEST_PARTS_H
#include "selftest/session.h"

/* The part's bit in a set of parts; 0 if there is none of this name. */
unsigned gp_selftest_part_bit(const char *name);

/* Runs this set of parts, and marks each check. Without a GPU, it says so and marks none. */
void gp_selftest_run_parts(struct gp_selftest *test, unsigned chosen);

#endif
