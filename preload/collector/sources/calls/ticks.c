#include "sources/calls/ticks.h"

#include <stdio.h>
#include <string.h>

#include "gp_channel_calls.h"
#include "gp_clock.h"
#include "gp_containers.h"

#define CLOCK_SOURCES "/sys/devices/system/clocksource/clocksource0/available_clocksource"
#define FIRST_SPAN_NS (30 * GP_US)
#define READING_TRIES 4

/* The kernel strikes the counter off this list when it finds that the CPUs' counters differ. */
static bool kernel_trusts_cycles(void)
{
	FILE *sources = fopen(CLOCK_SOURCES, "re");
	char name[64];
	bool is_listed = false;

	if (!sources)
		return false;
	while (!is_listed && fscanf(sources, "%63s", name) == 1)
		is_listed = !strcmp(name, GP_CYCLES_CLOCK_SOURCE);
	fclose(sources);
	return is_listed;
}

/* The tightest of a few, since any one may be interrupted. */
static struct gp_anchor read_both_clocks(void)
{
	struct gp_anchor best = { 0 };
	uint64_t least_gap = UINT64_MAX;

	for (int i = 0; i < READING_TRIES; i++) {
		uint64_t before = gp_cycles_in_order();
		uint64_t time_ns = gp_now_ns();
		uint64_t gap = gp_cycles_in_order() - before;

		if (gap < least_gap) {
			least_gap = gap;
			best = (struct gp_anchor){ before + gap / 2, time_ns };
		}
	}
	return best;
}

static void catch_up(struct gp_ticks *ticks)
{
	uint64_t now_ns = gp_now_ns();

	gp_ticks_add_anchor(ticks,
			    ticks->are_cycles ? read_both_clocks() : (struct gp_anchor){ now_ns, now_ns });
}

void gp_ticks_open(struct gp_ticks *ticks)
{
	ticks->are_cycles = gp_cycles_are_invariant() && kernel_trusts_cycles();
	ticks->count = 0;
	catch_up(ticks);
	/* The hosts need the rate at once. */
	while (ticks->are_cycles && gp_now_ns() - ticks->anchors[0].time_ns < FIRST_SPAN_NS)
		continue;
	catch_up(ticks);
}

/* Drops every other reading of the older half. Only the starts of long calls still lie there. */
static void thin_out(struct gp_ticks *ticks)
{
	size_t kept = 0;

	for (size_t i = 0; i < ticks->count; i++)
		if (i % 2 == 0 || i >= ticks->count / 2)
			ticks->anchors[kept++] = ticks->anchors[i];
	ticks->count = kept;
}

void gp_ticks_add_anchor(struct gp_ticks *ticks, struct gp_anchor anchor)
{
	const struct gp_anchor *last = ticks->count ? &ticks->anchors[ticks->count - 1] : NULL;

	if (last && (anchor.tick <= last->tick || anchor.time_ns <= last->time_ns))
		return;
	if (ticks->count == GP_ANCHOR_LIMIT)
		thin_out(ticks);
	ticks->anchors[ticks->count++] = anchor;
}

static uint64_t scale(uint64_t length, const struct gp_anchor *from, const struct gp_anchor *to)
{
	if (to->tick == from->tick)
		return length;
	return (uint64_t)((unsigned __int128)length * (to->time_ns - from->time_ns) /
			  (to->tick - from->tick));
}

uint64_t gp_ticks_time_ns(struct gp_ticks *ticks, uint64_t tick)
{
	if (tick > ticks->anchors[ticks->count - 1].tick)
		catch_up(ticks);

	const struct gp_anchor *low = ticks->anchors;
	const struct gp_anchor *high = &ticks->anchors[ticks->count - 1];

	if (tick <= low->tick || tick >= high->tick)
		return tick <= low->tick ? low->time_ns : high->time_ns;
	high = low + gp_bisect(i, ticks->count, low[i].tick <= tick);
	low = high - 1;
	return low->time_ns + scale(tick - low->tick, low, high);
}

uint64_t gp_ticks_length_ns(const struct gp_ticks *ticks, uint64_t length)
{
	return scale(length, ticks->anchors, &ticks->anchors[ticks->count - 1]);
}

uint32_t gp_ticks_per_ms(const struct gp_ticks *ticks)
{
	uint64_t sample_ns = gp_ticks_length_ns(ticks, GP_SECOND);
	uint64_t rate = sample_ns ? GP_SECOND * GP_MS / sample_ns : 0;

	return rate && rate <= UINT32_MAX ? (uint32_t)rate : (uint32_t)GP_MS;
}
