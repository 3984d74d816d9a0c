/* The time-stamp counter. */
#ifndef GP_CYCLES_X86_64_H
#define GP_CYCLES_X86_64_H
#include <stdbool.h>
#include <stdint.h>

/* What the kernel calls it, among its clock sources. */
#define GP_CYCLES_CLOCK_SOURCE "tsc"

static inline uint64_t gp_cycles(void)
{
	return __builtin_ia32_rdtsc();
}

/* Waits for earlier instructions, so that it can be paired with another clock. */
static inline uint64_t gp_cycles_in_order(void)
{
	__builtin_ia32_lfence();
	return gp_cycles();
}

/* Whether it keeps one rate in every power state. */
bool gp_cycles_are_invariant(void);

#endif
