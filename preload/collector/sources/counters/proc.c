/* Reads a thread's basic counters from /proc, which needs no privileges and no perf events. */
#include <unistd.h>

#include "sources/counters/account.h"
#include "sys/kernel.h"

enum stat_field {
	STAT_MINOR_FAULTS = 10,
	STAT_MAJOR_FAULTS = 12,
	STAT_USER_TICKS = 14,
	STAT_SYSTEM_TICKS = 15,
};

struct poll {
	uint32_t pid;
	uint32_t tid;
	bool has[GP_BASIC_COUNTERS];
	uint64_t values[GP_BASIC_COUNTERS];
	uint64_t ready_ns; /* on a CPU, or waiting for one */
	bool is_ready;
	char text[4096];
};

static bool read_file(struct poll *poll, const char *name)
{
	return gp_kernel_read(poll->text, sizeof(poll->text), "/proc/%u/task/%u/%s", poll->pid, poll->tid,
			      name);
}

static void read_cpu_time(struct poll *poll)
{
	char *rest;

	if (!read_file(poll, "schedstat"))
		return;
	poll->values[GP_TASK_CLOCK] = strtoull(poll->text, &rest, 10);
	poll->ready_ns = poll->values[GP_TASK_CLOCK] + strtoull(rest, NULL, 10);
	/* A kernel that keeps no such statistics writes zeroes. */
	poll->has[GP_TASK_CLOCK] = poll->values[GP_TASK_CLOCK];
}

static bool read_sum(const struct poll *poll, enum stat_field first, enum stat_field second, uint64_t *sum)
{
	uint64_t other = 0;
	bool found = gp_kernel_stat_field(poll->text, first, sum) &&
		     gp_kernel_stat_field(poll->text, second, &other);

	*sum += other;
	return found;
}

static void read_faults(struct poll *poll)
{
	uint64_t ticks = 0;

	poll->has[GP_PAGE_FAULTS] =
		read_sum(poll, STAT_MINOR_FAULTS, STAT_MAJOR_FAULTS, &poll->values[GP_PAGE_FAULTS]);
	if (!poll->has[GP_TASK_CLOCK] && read_sum(poll, STAT_USER_TICKS, STAT_SYSTEM_TICKS, &ticks)) {
		poll->values[GP_TASK_CLOCK] = ticks * (GP_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
		poll->has[GP_TASK_CLOCK] = true;
	}
}

static const char *read_name_and_state(struct poll *poll)
{
	const char *start = strchr(poll->text, '(');
	char *end = strrchr(poll->text, ')');

	if (!start || !end || end < start)
		return NULL;
	poll->is_ready = !strncmp(end, ") R", 3);
	*end = '\0';
	return start + 1;
}

static void read_switches(struct poll *poll)
{
	uint64_t *switches = &poll->values[GP_CONTEXT_SWITCHES];
	uint64_t forced = 0;

	/* Before Linux 6.15, this file needs CONFIG_SCHED_DEBUG. */
	if (read_file(poll, "sched")) {
		poll->has[GP_CONTEXT_SWITCHES] = gp_kernel_field(poll->text, "nr_switches", 10, switches);
		poll->has[GP_CPU_MIGRATIONS] =
			gp_kernel_field(poll->text, "se.nr_migrations", 10, &poll->values[GP_CPU_MIGRATIONS]);
	} else if (read_file(poll, "status")) {
		poll->has[GP_CONTEXT_SWITCHES] =
			gp_kernel_field(poll->text, "voluntary_ctxt_switches", 10, switches) &&
			gp_kernel_field(poll->text, "nonvoluntary_ctxt_switches", 10, &forced);
		*switches += forced;
	}
}

/* Without switch records, the thread's state at two polls tells which end of the interval it ran at. */
static void guess_timeline(struct gp_account *account, const struct poll *poll, uint64_t time_ns)
{
	struct gp_timeline *timeline = &account->timeline;
	uint64_t start_ns = account->polled_ns ? account->polled_ns : account->start_ns;
	uint64_t active_ns = poll->ready_ns - account->polled_ready_ns;

	if (start_ns >= time_ns)
		return;
	if (!active_ns || active_ns > time_ns - start_ns)
		active_ns = time_ns - start_ns;
	if (poll->is_ready) {
		gp_timeline_run(timeline, time_ns - active_ns);
	} else if (timeline->running_since_ns) {
		gp_timeline_wait(timeline, start_ns + active_ns);
	} else {
		gp_timeline_run(timeline, start_ns);
		gp_timeline_wait(timeline, time_ns);
	}
	account->polled_ready_ns = poll->ready_ns;
	account->is_timeline_guessed = true;
}

void gp_account_poll(struct gp_account *account, struct gp_collector *collector, struct gp_thread *thread,
		     enum gp_poll_depth depth)
{
	struct poll poll = { .pid = thread->process->rec.pid, .tid = thread->rec.tid };
	bool has_switch_records = collector->run->level > GP_LEVEL_TIMER;
	bool has_state = false;
	bool is_idle = depth == GP_POLL_IF_RUN && !thread->process->rec.last_code_ns && thread->idle_to_ns &&
		       thread->idle_from_ns <= account->polled_ns;

	if (is_idle && thread->idle_to_ns <= account->polled_ns)
		return;
	if (is_idle) {
		poll.has[GP_TASK_CLOCK] = true;
		poll.values[GP_TASK_CLOCK] = account->polled_cpu_ns;
	} else {
		read_cpu_time(&poll);
	}

	bool has_slept = poll.has[GP_TASK_CLOCK] && poll.values[GP_TASK_CLOCK] == account->polled_cpu_ns;

	/* Reading the rest would give the same totals, and only their time is new. */
	if (depth == GP_POLL_IF_RUN && has_slept && !has_switch_records) {
		for (uint32_t series = 0; series < GP_BASIC_COUNTERS; series++) {
			struct gp_reading latest = gp_account_latest(account, series);

			poll.has[series] = latest.time_ns;
			poll.values[series] = series == GP_TASK_CLOCK
						      ? poll.values[series]
						      : latest.value - account->offsets[series];
		}
	} else if (depth != GP_POLL_CPU_TIME && (has_state = read_file(&poll, "stat"))) {
		read_faults(&poll);

		const char *name = read_name_and_state(&poll);

		/* Without perf's records, nothing else tells of the name that an exec gave it. */
		if (name && *name && (!thread->rec.name || !has_switch_records))
			gp_thread_set_name(collector, thread, name);
		read_switches(&poll);
	}
	/* The switch records count them, for short threads too. */
	poll.has[GP_CPU_MIGRATIONS] &= !has_switch_records;

	/* Taken last: a total that is dated too early would move counts into the phase before. */
	uint64_t time_ns = is_idle ? thread->idle_to_ns : gp_now_ns();

	if (has_state && !has_switch_records)
		guess_timeline(account, &poll, time_ns);
	account->polled_ns = time_ns;
	account->polled_cpu_ns = poll.values[GP_TASK_CLOCK];
	for (uint32_t series = 0; series < GP_BASIC_COUNTERS; series++)
		if (poll.has[series])
			gp_account_add_total(account, series, time_ns, poll.values[series]);
}
