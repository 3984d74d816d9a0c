/* What the STANDIN_* variables ask of the driver and the runtime, which each link their own copy. */
#ifndef STANDIN_BEHAVIOUR_H
#define STANDIN_BEHAVIOUR_H
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Of one call or ioctl. */
struct behaviour {
	const char *name;
	atomic_int state;
	bool plain;
	bool hangs;
	uint64_t cost_ns;
	uint64_t sleep_ns;
	int failure;
	unsigned long failure_period;
	atomic_ulong calls;
	struct tally_row *_Atomic row;
};

/* Counts, spends, sleeps or hangs as asked, and returns the failure to inject, or 0. */
int behaviour_apply(struct behaviour *behaviour);
unsigned long setting(const char *variable, unsigned long fallback);

/* Opens the file that STANDIN_TALLY names. Returns false if the variable is not set. */
bool tally_open(void);
void tally_count(struct behaviour *behaviour);

#endif
