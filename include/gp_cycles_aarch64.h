/* The generic timer's virtual count. It ticks at anything from 25 MHz to 1 GHz. */
#ifndef GP_CYCLES_AARCH64_H
#define GP_CYCLES_AARCH64_H
#include <stdbool.h>
#include <stdint.h>

#define GP_CYCLES_CLOCK_SOURCE "arch_sys_counter"

/* Without the barrier, a call's end could be read before its start. */
static inline uint64_t gp_cycles(void)
{
	uint64_t count;

	__asm__ volatile("isb\n\tmrs %0, cntvct_el0" : "=r"(count));
	return count;
}

static inline uint64_t gp_cycles_in_order(void)
{
	return gp_cycles();
}

/* The architecture demands it. */
static inline bool gp_cycles_are_invariant(void)
{
	return true;
}

#endif
