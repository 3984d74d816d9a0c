#include "counters/counters.h"

#include <errno.h>
#include <sys/resource.h>

#include "core/host.h"
#include "gp_clock.h"

/* Where a reading takes over 1 us at best, as in a sandbox, it is earned in proportion. */
#define TICKS_FOR_A_NS (GP_TICKS_FOR_A_READING / 1024)

static void store_reading(struct gp_own_reading *reading, uint64_t time_ns, uint64_t cpu_ns,
			  const struct rusage *usage)
{
	/* Pairs with copy_own_reading in the collector, which takes a copy only if the time stayed the same.
	 */
	atomic_store_explicit(&reading->time_ns, 0, memory_order_relaxed);
	atomic_thread_fence(memory_order_release);
	atomic_store_explicit(&reading->cpu_ns, cpu_ns, memory_order_relaxed);
	atomic_store_explicit(&reading->faults, usage->ru_minflt + usage->ru_majflt, memory_order_relaxed);
	atomic_store_explicit(&reading->switches, usage->ru_nvcsw + usage->ru_nivcsw, memory_order_relaxed);
	atomic_store_explicit(&reading->time_ns, time_ns, memory_order_release);
}

/* Asking for its CPU time often gets a thread preempted, so the reading is dated on the mark's side. */
static void read_beside_mark(struct gp_shared_thread *thread, enum gp_moment moment, bool mark_follows)
{
	int saved_errno = errno;
	uint64_t start_ns = gp_now_ns();
	struct rusage usage;

	if (thread && !getrusage(RUSAGE_THREAD, &usage)) {
		uint64_t cpu_ns = gp_clock_ns(CLOCK_THREAD_CPUTIME_ID);

		store_reading(&thread->counters.readings[moment], mark_follows ? gp_now_ns() : start_ns,
			      cpu_ns, &usage);
	}
	errno = saved_errno;
}

void gp_counters_read(struct gp_shared_thread *thread, enum gp_moment moment)
{
	read_beside_mark(thread, moment, false);
}

void gp_counters_read_before_mark(struct gp_shared_thread *thread, enum gp_moment moment)
{
	read_beside_mark(thread, moment, true);
}

void gp_counters_read_paced(struct gp_shared_thread *thread, enum gp_moment moment, uint64_t tick)
{
	static _Atomic uint64_t cheapest_ns;
	struct gp_shared_thread_counters *counters = &thread->counters;
	uint64_t start_ns = gp_now_ns();

	gp_counters_read(thread, moment);

	uint64_t price = TICKS_FOR_A_NS * gp_learn_cost(&cheapest_ns, gp_now_ns() - start_ns);

	price = price < GP_TICKS_FOR_A_READING ? GP_TICKS_FOR_A_READING
		: price < GP_DEBT_TICKS	       ? price
					       : GP_DEBT_TICKS;
	counters->paid_tick = (counters->paid_tick > tick ? counters->paid_tick : tick) + price;
	counters->next_tick = counters->paid_tick > GP_DEBT_TICKS ? counters->paid_tick - GP_DEBT_TICKS : 0;
}

static void read_at_thread_end(void)
{
	gp_counters_read(gp_host_current, GP_MOMENT_THREAD_END);
}

static void read_at_process_end(void)
{
	gp_counters_read_before_mark(gp_host_current, GP_MOMENT_PROCESS_END);
}

const struct gp_host_part gp_host_part_counters = {
	.thread_ending = read_at_thread_end,
	.process_ending = read_at_process_end,
};
