/* The parts of a record of calls, ioctls or ranges that the selection keeps, one for each phase. */
#ifndef GP_PARTS_H
#define GP_PARTS_H
#include "base/numbers.h"
#include "read/recording.h"

/* What such records have in common. */
struct gp_tallied {
	struct gp_tally_kind kind;
	uint64_t start_ns; /* on the host's clock */
	const struct gp_tally *tally;
	uint16_t cpu;
	bool is_range;
	bool is_repeat; /* it tells more about calls that another record has counted */
};

struct gp_tallied gp_tallied_call(const struct gp_rec_call *call);
struct gp_tallied gp_tallied_ioctl(const struct gp_rec_ioctl *ioctl);

/* From first to end, out of whole. */
struct gp_fraction {
	uint64_t first;
	uint64_t end;
	uint64_t whole;
};

static inline uint64_t gp_fraction_of(struct gp_fraction fraction, uint64_t amount)
{
	return gp_share(amount, fraction.end, fraction.whole) -
	       gp_share(amount, fraction.first, fraction.whole);
}

struct gp_part {
	enum gp_phase phase;
	struct gp_fraction of_counts;
	struct gp_fraction of_times; /* less than that where a single call is clipped */
	bool is_estimate;
};

struct gp_parts {
	uint32_t thread;
	uint64_t start_ns; /* of a single call, as clipped */
	uint64_t end_ns;
	size_t count;
	struct gp_part items[GP_PHASE_EXIT + 1];
};

/* A single call is clipped to the selected time, and belongs to the phase in which it then starts. A fold is
 * split by time. */
struct gp_parts gp_parts_of(struct gp_recording *recording, const struct gp_tallied *tallied);

/* flags are the record's. */
struct gp_totals gp_part_totals(const struct gp_part *part, const struct gp_tally *tally, uint16_t flags);

/* With --range, a pass of its own: learns how many calls of each kind one range holds. */
int gp_parts_learn(void *context, const struct gp_record *record);

#endif
