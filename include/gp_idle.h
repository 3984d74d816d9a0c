/* Keeps the records of the GPU's idle time few, at any rate of gaps. A long gap has its own. Of the brief
 * ones, that in which their sum passes a further quantum stands for this quantum, so each is chosen in
 * proportion to its length, and nothing is lost from the total. */
#ifndef GP_IDLE_H
#define GP_IDLE_H
#include <stdint.h>

#define GP_IDLE_QUANTUM_NS 1000000U

/* Returns how much idle time a gap's record stands for; 0 if it needs none. *owed is what no record has yet.
 */
static inline uint64_t gp_idle_choose(uint64_t *owed, uint64_t length, uint64_t quantum)
{
	if (length >= quantum)
		return length;
	*owed += length;
	if (*owed < quantum)
		return 0;

	uint64_t paid = *owed - *owed % quantum;

	*owed -= paid;
	return paid;
}

#endif
