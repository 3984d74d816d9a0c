/* Goes on counting in cycles, by the clock, in a thread that has turned the cycle counter off. */
#include "calls/tally.h"

#define MEASURING_NS (5 * GP_MS)
#define READING_TRIES 8

struct reading {
	uint64_t cycles_before, time_ns, cycles_after;
};

static struct reading first, last;

static struct reading read_both_clocks(void)
{
	struct reading best = { .cycles_after = UINT64_MAX };

	for (int i = 0; i < READING_TRIES; i++) {
		struct reading next = { .cycles_before = gp_cycles_in_order() };

		next.time_ns = gp_now_ns();
		next.cycles_after = gp_cycles_in_order();
		if (next.cycles_after - next.cycles_before < best.cycles_after - best.cycles_before)
			best = next;
	}
	return best;
}

void gp_ticks_leave_cycles(void)
{
	if (gp_host_current)
		gp_host_current->calls.uses_cycles = false;
	if (gp_host_lacks_cycles)
		return;

	struct reading start = read_both_clocks(), end;

	do
		end = read_both_clocks();
	while (end.time_ns - start.time_ns < MEASURING_NS);
	if (!gp_host_lacks_cycles) {
		first = start;
		last = end;
	}
}

uint64_t gp_process_tick(const struct gp_shared_process_calls *process)
{
	if (!process->uses_cycles)
		return gp_now_ns();
	if (!gp_host_lacks_cycles)
		return gp_cycles();
	/* The lowest rate that the readings allow, since the collector believes no tick from the future. */
	double rate =
		(double)(last.cycles_before - first.cycles_after) / (double)(last.time_ns - first.time_ns);

	return last.cycles_before + (uint64_t)(rate * (double)(gp_now_ns() - last.time_ns));
}
