/* Follows each allocation from the calls that make and free it, and counts the page faults on it. */
#ifndef GP_CALLS_MEMORY_H
#define GP_CALLS_MEMORY_H
#include "session/collector.h"

/* Faults at one address, in any order within a turn of the loop. Those on no managed allocation are
 * ignored. The caller sets GP_RUN_FAULT_ADDRESSES. */
void gp_memory_add_faults(struct gp_thread *thread, uint64_t time_ns, uint64_t address, uint32_t count,
			  uint16_t cpu);

#endif
