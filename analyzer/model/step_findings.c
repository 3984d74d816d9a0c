/* Finds what every step pays for: a synchronisation that drains the GPU, or an allocation. */
#include <math.h>

#include "gp_clock.h"
#include "model/finders.h"
#include "model/loop.h"

#define LEAST_COST_NS (10 * GP_MS)
#define ONE_SYNC_PERCENT 20
#define SYNCS_PERCENT 5
#define ALLOCATION_PERCENT 3
/* A step's first and last calls may fall just outside the selection. */
#define NEARLY_ALL 0.9

/* Of the calls in the steps after the warm-up. */
struct sum {
	double wall_ns, count;
	const struct gp_step_cost *largest; /* one with a site, if there is any */
};

static struct sum sum_calls(const struct gp_loop *loop, enum gp_call_class class)
{
	struct sum sum = { 0 };

	gp_each(cost, &loop->costs) {
		if (cost->key.kind != GP_STEP_COST_CALL || cost->key.class != class ||
		    cost->key.slow != GP_NONE)
			continue;
		sum.wall_ns += cost->wall_ns;
		sum.count += cost->count;
		if (!sum.largest || (GP_ORDER(cost->key.stack != GP_NONE, sum.largest->key.stack != GP_NONE)
					     ?: GP_ORDER(cost->wall_ns, sum.largest->wall_ns)) > 0)
			sum.largest = cost;
	}
	return sum;
}

static struct gp_sentence times(double count)
{
	return count < 1.5 ? gp_sentence("once")
			   : gp_sentence("%s times", COUNT((uint64_t)fmin(round(count), 1e18)));
}

/* A wait for one stream costs nothing while another keeps the GPU busy. */
static double cost_of_waits_ns(const struct gp_profile *profile, const struct gp_loop *loop)
{
	const struct gp_idle_time *idle =
		gp_table_find(&profile->idle, &profile->processes.items[loop->process].rank);

	if (!gp_measured(profile, GP_HAS_IDLE))
		return loop->figures.stall_ns;
	return idle ? fmin(loop->figures.stall_ns, (double)idle->wall_ns) : 0;
}

struct gp_sentence gp_find_sync_every_step(const struct gp_summary *summary)
{
	const struct gp_loop *loop = gp_leading_loop(summary->profile);

	if (!loop || loop->figures.rest_count < GP_JUDGED_STEPS || !(loop->figures.waits >= 1))
		return GP_NO_FINDING;

	const struct gp_step_figures *figures = &loop->figures;
	double cost_ns = cost_of_waits_ns(summary->profile, loop);
	double percent = gp_percent(cost_ns, (double)figures->rest_ns);
	struct sum waits = sum_calls(loop, GP_CALL_WAIT), copies = sum_calls(loop, GP_CALL_COPY);
	const struct gp_step_cost *call = copies.wall_ns > waits.wall_ns ? copies.largest : waits.largest;

	if (!call || cost_ns < LEAST_COST_NS ||
	    percent < (figures->waits > 1 ? SYNCS_PERCENT : ONE_SYNC_PERCENT))
		return GP_NO_FINDING;
	return gp_sentence(
		"Every step waits for the GPU %s, %s %s%s, and the GPU then waits for the host. That costs %s a step (%.0f%%), %s in all. Read results back less often or a step late, so that the host can run ahead.",
		times(figures->waits).text, figures->waits > 1 ? "longest in" : "in", NAME(call->key.name),
		gp_caller_at(summary->profile, call->key.stack).text,
		TIME(cost_ns / (double)figures->rest_count), percent, TIME(cost_ns));
}

struct gp_sentence gp_find_allocation_every_step(const struct gp_summary *summary)
{
	const struct gp_loop *loop = gp_leading_loop(summary->profile);

	if (!loop || loop->figures.rest_count < GP_JUDGED_STEPS)
		return GP_NO_FINDING;

	struct sum allocations = sum_calls(loop, GP_CALL_ALLOCATION);
	double steps = (double)(loop->figures.rest_count - loop->slow.count),
	       steps_ns = (double)loop->figures.rest_ns;
	double wall_ns = allocations.wall_ns + sum_calls(loop, GP_CALL_FREE).wall_ns;

	gp_each(slow, &loop->slow)
		steps_ns -= (double)slow->row->wall_ns;
	if (!allocations.largest || allocations.count < NEARLY_ALL * steps || wall_ns < LEAST_COST_NS ||
	    gp_percent(wall_ns, steps_ns) < ALLOCATION_PERCENT)
		return GP_NO_FINDING;
	return gp_sentence(
		"Every step allocates %s, %s %s%s. Allocating and freeing take %s a step (%.0f%%), %s in all. Allocate before the loop, and use the memory again.",
		times(allocations.count / steps).text,
		allocations.count / steps < 1.5 ? "with" : "longest in", NAME(allocations.largest->key.name),
		gp_caller_at(summary->profile, allocations.largest->key.stack).text, TIME(wall_ns / steps),
		gp_percent(wall_ns, steps_ns), TIME(wall_ns));
}
