/* Divides a thread's time without switch records: what it spent neither on a CPU nor in the queue for one, it
 * was blocked. That is exact only while it is blocked, so an error is carried over to the next reading. */
#include <unistd.h>

#include "sources/waits/waits.h"

#define STAT_USER_TICKS 14
#define STAT_SYSTEM_TICKS 15
/* Less than this between two readings may be the time that the readings took. */
#define NOISE_NS (100 * GP_US)
/* Waits that fall between looks are about this long, or shorter. */
#define UNSEEN_LENGTH_NS (4 * GP_MS)

bool gp_clocks_have_queue_times(void)
{
	static int answer = -1;
	char text[96];

	/* A kernel that keeps no such statistics writes zeroes, or has no such file. */
	if (answer < 0)
		answer = gp_kernel_read(text, sizeof(text), "/proc/self/schedstat") &&
			 strcmp(text, "0 0 0\n") != 0;
	return answer;
}

static bool read_clocks(const struct gp_thread *thread, struct gp_thread_clocks *clocks)
{
	char text[1024], *rest;
	uint64_t user_ticks = 0, system_ticks = 0;

	if (!gp_kernel_read(text, sizeof(text), "/proc/%u/task/%u/%s", thread->process->rec.pid,
			    thread->rec.tid, gp_clocks_have_queue_times() ? "schedstat" : "stat"))
		return false;
	if (gp_clocks_have_queue_times()) {
		clocks->cpu_ns = strtoull(text, &rest, 10);
		clocks->queued_ns = strtoull(rest, NULL, 10);
		return true;
	}
	gp_kernel_stat_field(text, STAT_USER_TICKS, &user_ticks);
	gp_kernel_stat_field(text, STAT_SYSTEM_TICKS, &system_ticks);
	*clocks = (struct gp_thread_clocks){ .cpu_ns = (user_ticks + system_ticks) * GP_SECOND /
						       (uint64_t)sysconf(_SC_CLK_TCK) };
	return true;
}

void gp_clocks_restart(struct gp_waiter *waiter, const struct gp_thread *thread)
{
	read_clocks(thread, &waiter->clocks);
	waiter->read_ns = waiter->settled_ns = gp_now_ns();
	waiter->owed_ns = 0;
}

/* Returns the time since the last reading that the clocks do not explain. */
static int64_t take_reading(struct gp_waiter *waiter, struct gp_thread_clocks clocks, uint64_t time_ns)
{
	uint64_t queued_ns = clocks.queued_ns - waiter->clocks.queued_ns;
	int64_t blocked_ns =
		(int64_t)(time_ns - waiter->read_ns - (clocks.cpu_ns - waiter->clocks.cpu_ns) - queued_ns);
	/* A long time in the queue is counted at its end. */
	uint64_t start_ns = time_ns - queued_ns < waiter->read_ns ? time_ns - queued_ns : waiter->read_ns;

	if (queued_ns < time_ns)
		gp_ledger_add(&waiter->ledger, (struct gp_wait){ start_ns, time_ns, queued_ns,
								 .place = { 0, GP_WAIT_PREEMPTED, true } });
	waiter->owed_ns += blocked_ns;
	waiter->clocks = clocks;
	waiter->read_ns = time_ns;
	return blocked_ns;
}

static uint64_t pay(struct gp_waiter *waiter, int64_t most_ns)
{
	int64_t paid_ns = waiter->owed_ns < most_ns ? waiter->owed_ns : most_ns;

	paid_ns = paid_ns > 0 ? paid_ns : 0;
	waiter->owed_ns -= paid_ns;
	return (uint64_t)paid_ns;
}

static void settle(struct gp_waiter *waiter, uint64_t end_ns)
{
	uint64_t wall_ns = pay(waiter, (int64_t)(end_ns - waiter->settled_ns));

	gp_ledger_add(&waiter->ledger, (struct gp_wait){ waiter->settled_ns, end_ns, wall_ns,
							 .scale = gp_wait_scale(UNSEEN_LENGTH_NS) });
	waiter->settled_ns = end_ns;
}

/* The wait that the last reading found went on for up to most_ns. */
static void end_wait(struct gp_waiter *waiter, uint64_t last_read_ns, int64_t most_ns)
{
	if (waiter->state != GP_BLOCKED)
		return;
	waiter->settled_ns = last_read_ns + pay(waiter, most_ns);
	gp_waiter_enter(waiter, GP_RUNNING, waiter->settled_ns);
}

static bool are_equal(struct gp_thread_clocks a, struct gp_thread_clocks b)
{
	return a.cpu_ns == b.cpu_ns && a.queued_ns == b.queued_ns;
}

bool gp_clocks_advance(struct gp_waiter *waiter, struct gp_collector *collector, struct gp_thread *thread)
{
	struct gp_thread_clocks clocks, later;
	struct gp_wait_place place = { 0 };
	uint64_t last_read_ns = waiter->read_ns;

	if (!read_clocks(thread, &clocks))
		return false;

	uint64_t now_ns = gp_now_ns();

	if (waiter->state == GP_BLOCKED && are_equal(clocks, waiter->clocks)) {
		waiter->read_ns = now_ns;
		return true;
	}

	int64_t blocked_ns = take_reading(waiter, clocks, now_ns);

	if (blocked_ns > (int64_t)NOISE_NS)
		place = gp_look_at_thread(collector, thread);
	/* If it ran meanwhile, the stack may be torn. */
	if (place.stack && !(read_clocks(thread, &later) && are_equal(clocks, later)))
		place.is_known = false;

	bool was_blocked = waiter->state == GP_BLOCKED;

	end_wait(waiter, last_read_ns, place.is_known ? blocked_ns / 2 : blocked_ns);
	if (!place.is_known)
		return was_blocked;

	uint64_t start_ns = now_ns - pay(waiter, was_blocked ? blocked_ns / 2 : blocked_ns);

	settle(waiter, start_ns);
	gp_waiter_enter(waiter, GP_BLOCKED, start_ns);
	waiter->place = place;
	return true;
}

/* What a thread owes that never gave up the CPU is an error of the clocks, or was stolen by a hypervisor. */
static bool has_blocked(struct gp_waiter *waiter, const struct gp_thread *thread)
{
	char text[4096];
	uint64_t earlier = waiter->voluntary_switches;

	gp_kernel_read(text, sizeof(text), "/proc/%u/task/%u/status", thread->process->rec.pid,
		       thread->rec.tid);
	gp_kernel_field(text, "voluntary_ctxt_switches", 10, &waiter->voluntary_switches);
	return waiter->voluntary_switches != earlier;
}

void gp_clocks_settle(struct gp_waiter *waiter, const struct gp_thread *thread)
{
	if (waiter->state == GP_BLOCKED || waiter->owed_ns < (int64_t)GP_MS)
		return;
	if (!gp_clocks_have_queue_times() || has_blocked(waiter, thread))
		settle(waiter, waiter->read_ns);
	waiter->settled_ns = waiter->read_ns;
	waiter->owed_ns = 0;
}

void gp_clocks_finish(struct gp_waiter *waiter, const struct gp_thread *thread, uint64_t end_ns)
{
	uint64_t own_cpu_ns =
		thread->shared ? thread->shared->counters.readings[GP_MOMENT_THREAD_END].cpu_ns : 0;
	struct gp_thread_clocks clocks = waiter->clocks;
	uint64_t last_read_ns = waiter->read_ns;

	if (end_ns <= last_read_ns)
		return;
	/* A thread that has gone left its CPU time, unless it was killed. */
	if (own_cpu_ns && own_cpu_ns - clocks.cpu_ns < end_ns)
		clocks.cpu_ns = own_cpu_ns;
	else if (!read_clocks(thread, &clocks))
		return;
	end_wait(waiter, last_read_ns, take_reading(waiter, clocks, end_ns));
	settle(waiter, end_ns);
}
