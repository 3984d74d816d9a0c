#include "sources/counters/kept.h"

#include <sys/resource.h>
#include <unistd.h>

#define TRIES 4

/* No program starts without a fault. */
static bool counts_faults(void)
{
	struct rusage usage;

	return !getrusage(RUSAGE_THREAD, &usage) && usage.ru_minflt;
}

static bool counts_switches(void)
{
	struct rusage usage = { 0 };

	for (int i = 0; i < TRIES && !getrusage(RUSAGE_THREAD, &usage) && !usage.ru_nvcsw; i++)
		usleep(100);
	return usage.ru_nvcsw;
}

/* A reading takes time, which a fine clock shows. clock_getres says 1 ns either way. */
static bool has_coarse_cpu_clock(void)
{
	uint64_t before_ns = gp_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	for (int i = 0; i < TRIES; i++) {
		uint64_t now_ns = gp_clock_ns(CLOCK_THREAD_CPUTIME_ID);

		if (now_ns != before_ns && now_ns - before_ns < GP_MS)
			return false;
		before_ns = now_ns;
	}
	return before_ns % GP_MS == 0;
}

void gp_find_kept_counters(struct gp_collector *collector, bool is_kept[GP_BASIC_COUNTERS])
{
	is_kept[GP_TASK_CLOCK] = true;
	is_kept[GP_PAGE_FAULTS] = counts_faults();
	is_kept[GP_CONTEXT_SWITCHES] = is_kept[GP_CPU_MIGRATIONS] = counts_switches();
	if (!is_kept[GP_PAGE_FAULTS])
		gp_collector_note(
			collector, "counter-not-kept",
			"page-faults are not measured: this kernel does not count them, as under gVisor");
	if (!is_kept[GP_CONTEXT_SWITCHES])
		gp_collector_note(
			collector, "counter-not-kept",
			"context-switches and cpu-migrations are not measured: this kernel does not count them, as under gVisor");
	if (!has_coarse_cpu_clock())
		return;
	collector->run->entity.record.flags |= GP_RUN_COARSE_CPU_CLOCK;
	gp_collector_note(
		collector, "cpu-clock-coarse",
		"CPU times are estimates, and not measured for ioctls or for phases under 100 ms: this kernel's CPU clocks move in steps, as under gVisor");
}
