/* One thread's waits, held until the phase marks around them are known, and then written as sums. */
#ifndef GP_LEDGER_H
#define GP_LEDGER_H
#include "session/collector.h"

struct gp_wait_place {
	gp_id stack;
	uint16_t reason; /* enum gp_wait_reason */
	bool is_known;
};

/* wall_ns of waiting, somewhere between two times. */
struct gp_wait {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t wall_ns;
	struct gp_wait_place place;
	int scale; /* gp_wait_scale of each single wait in it */
};

struct gp_ledger {
	GP_VEC(struct gp_wait) waits;
	GP_VEC(struct gp_wait) examples; /* the latest that were seen blocked */
	bool is_detailed; /* its longer waits are not summed, so that a filter can cut between them */
};

static inline int gp_wait_scale(uint64_t length_ns)
{
	return 63 - __builtin_clzll(length_ns | 1);
}

/* A wait whose place is not known will take that of a similar one. */
void gp_ledger_add(struct gp_ledger *ledger, struct gp_wait wait);

/* Writes what is held. */
void gp_ledger_write(struct gp_ledger *ledger, struct gp_writer *writer, const struct gp_thread *thread);

/* Writes a wait that still goes on. It must be added once it has ended. */
void gp_ledger_write_open(struct gp_writer *writer, const struct gp_thread *thread, uint64_t start_ns,
			  struct gp_wait_place place);

void gp_ledger_free(struct gp_ledger *ledger);

#endif
