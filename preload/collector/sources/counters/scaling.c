#include "sources/counters/scaling.h"

/* Multiplexing takes turns of a millisecond or more. */
#define SLACK_NS 200000

static uint64_t minus(uint64_t value, uint64_t earlier)
{
	return value > earlier ? value - earlier : 0;
}

struct gp_count gp_count_minus(struct gp_count count, struct gp_count earlier)
{
	return (struct gp_count){ minus(count.value, earlier.value),
				  minus(count.enabled_ns, earlier.enabled_ns),
				  minus(count.running_ns, earlier.running_ns) };
}

void gp_count_add_cpu(struct gp_count *sum, struct gp_count count)
{
	sum->value += count.value;
	sum->running_ns += count.running_ns;
	if (count.enabled_ns && (!sum->enabled_ns || count.enabled_ns < sum->enabled_ns))
		sum->enabled_ns = count.enabled_ns;
}

double gp_count_factor(const struct gp_count *counts, size_t instance_count, bool were_read_apart)
{
	struct gp_count sum = { 0 };

	/* An instance does not run while the thread is on another type of core, and misses nothing then. */
	for (size_t i = 0; i < instance_count; i++)
		gp_count_add_cpu(&sum, counts[i]);
	if (sum.running_ns + (were_read_apart ? sum.enabled_ns / 100 + SLACK_NS : 0) >= sum.enabled_ns)
		return 1;
	return sum.running_ns ? (double)sum.enabled_ns / (double)sum.running_ns : 0;
}
