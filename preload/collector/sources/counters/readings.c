/* Reads the threads' counters at intervals, which divides their totals over time. */
#include "sources/counters/counters.h"

#define SHORTEST_ROUND_NS (10 * GP_MS)
#define LONGEST_ROUND_NS (250 * GP_MS)
/* The loop turns about this often by itself, so longer pauses need no timer. */
#define UNTIMED_ROUND_NS (40 * GP_MS)
#define SHORTEST_EXIT_ROUND_NS GP_MS

struct schedule {
	uint64_t start_ns;
	uint64_t pause_ns;
	uint64_t next_round_ns;
	uint64_t next_exit_round_ns; /* 0 while no process is exiting */
};

static bool is_exiting(const struct gp_process *process)
{
	return process->rec.last_code_ns;
}

static uint64_t clamp(uint64_t value, uint64_t lowest, uint64_t highest)
{
	return value < lowest ? lowest : value > highest ? highest : value;
}

/* Rounds grow longer with the run, and never take more than a hundredth of a CPU. */
static void read_round(struct gp_collector *collector, struct schedule *schedule, uint64_t now_ns)
{
	uint64_t cpu_ns = gp_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	gp_each(process, &collector->processes)
		if (!is_exiting(*process))
			gp_counters_read_process(collector, *process, GP_POLL_IF_RUN);

	/* A CPU clock that moves in steps, as gVisor's does, can show more than the time that passed. */
	uint64_t cost_ns = clamp(gp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns, 0, gp_now_ns() - now_ns);
	uint64_t pause_ns = clamp((now_ns - schedule->start_ns) / 32, SHORTEST_ROUND_NS, LONGEST_ROUND_NS);

	schedule->pause_ns = clamp(cost_ns * 100, pause_ns, UINT64_MAX);
	schedule->next_round_ns = now_ns + schedule->pause_ns;
}

/* A process may be reaped before its last CPU time can be read, so its exit is followed closely. */
static void read_exit_round(struct gp_collector *collector, struct schedule *schedule, uint64_t now_ns)
{
	uint64_t latest_ns = 0;

	gp_each(process, &collector->processes) {
		if (!is_exiting(*process))
			continue;
		gp_counters_read_process(collector, *process, GP_POLL_CPU_TIME);
		latest_ns = clamp((*process)->rec.last_code_ns, latest_ns, now_ns);
	}

	uint64_t pause_ns = clamp((now_ns - latest_ns) / 32, SHORTEST_EXIT_ROUND_NS, LONGEST_ROUND_NS);

	/* A round over thousands of threads earns a longer pause. */
	pause_ns = clamp((gp_now_ns() - now_ns) * 2, pause_ns, UINT64_MAX);
	schedule->next_exit_round_ns = latest_ns ? now_ns + pause_ns : 0;
}

static void read_if_due(struct gp_collector *collector, uint64_t now_ns)
{
	struct schedule *schedule = collector->state[GP_SOURCE_readings];

	if (now_ns >= schedule->next_round_ns)
		read_round(collector, schedule, now_ns);
	if (schedule->next_exit_round_ns && now_ns >= schedule->next_exit_round_ns)
		read_exit_round(collector, schedule, now_ns);
	if (schedule->pause_ns < UNTIMED_ROUND_NS)
		gp_collector_wake_by(collector, schedule->next_round_ns);
	if (schedule->next_exit_round_ns)
		gp_collector_wake_by(collector, schedule->next_exit_round_ns);
}

static void start(struct gp_collector *collector, struct gp_process *first)
{
	struct schedule *schedule = collector->state[GP_SOURCE_readings];

	(void)first;
	schedule->start_ns = gp_now_ns();
	schedule->next_round_ns = schedule->start_ns + SHORTEST_ROUND_NS;
	gp_collector_wake_by(collector, schedule->next_round_ns);
}

/* So that the CPU time of a pause is known. */
static void paused(struct gp_collector *collector, uint64_t now_ns)
{
	read_round(collector, collector->state[GP_SOURCE_readings], now_ns);
}

static void exiting(struct gp_collector *collector, struct gp_process *process)
{
	struct schedule *schedule = collector->state[GP_SOURCE_readings];

	(void)process;
	schedule->next_exit_round_ns = gp_now_ns() + SHORTEST_EXIT_ROUND_NS;
	gp_collector_wake_by(collector, schedule->next_exit_round_ns);
}

const struct gp_source gp_source_readings = {
	.id = GP_SOURCE_readings,
	.state_bytes = sizeof(struct schedule),
	.start = start,
	.poll = read_if_due,
	.paused = paused,
	.exiting = exiting,
};
