/* Samples the address of each page fault, in processes that have managed memory. The events are opened
 * only then, so that other programs' threads and faults cost no more. */
#include <errno.h>
#include <sys/resource.h>

#include "sources/perf/sampler.h"

enum {
	FAULT_IP,
	FAULT_ADDRESS
};

static bool has_descriptors(const struct gp_sampler *sampler, size_t thread_count)
{
	struct rlimit limit;

	return !getrlimit(RLIMIT_NOFILE, &limit) &&
	       sampler->taps.count + thread_count * sampler->cpus.count < limit.rlim_cur / 2;
}

static int watch_thread(struct gp_sampler *sampler, pid_t pid, pid_t tid)
{
	struct perf_event_attr attr = gp_perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);

	attr.sample_type |= PERF_SAMPLE_ADDR;
	attr.sample_period = 1;
	attr.inherit = 1;
	attr.exclude_kernel = sampler->collector->run->level == GP_LEVEL_USER;
	for (uint32_t cpu = 0; cpu < sampler->cpus.count; cpu++) {
		struct gp_tap tap = { .role = GP_TAP_FAULTS, .cpu = cpu, .pid = pid };
		int err = sampler->cpus.items[cpu].is_allowed && sampler->cpus.items[cpu].ring
				  ? gp_tap_open(sampler, attr, tid, tap)
				  : 0;

		if (err)
			return err == -ESRCH ? 0 : err;
	}
	return 0;
}

void gp_faults_watch(struct gp_sampler *sampler, struct gp_process *process)
{
	struct gp_perf_process *state = gp_perf_process(process);
	pid_t pid = (pid_t)process->rec.pid;
	gp_numbers tids = { 0 };

	if (!state || state->faults_pid)
		return;
	/* Listing first keeps a new thread from both inheriting a tap and getting its own. */
	gp_kernel_list_threads(pid, &tids);

	int err = !tids.count ? -ESRCH : has_descriptors(sampler, tids.count) ? 0 : -EMFILE;

	for (size_t i = 0; i < tids.count && !err; i++)
		err = watch_thread(sampler, pid, (pid_t)tids.items[i]);
	gp_vec_free(&tids);
	if (err) {
		gp_taps_close_faults(sampler, pid);
		gp_collector_note(sampler->collector, "fault-addresses",
				  "the page faults of process %d are not counted by allocation: %s", (int)pid,
				  err == -EMFILE ? "too few descriptors are allowed; raise 'ulimit -n'"
						 : strerror(-err));
		return;
	}
	state->faults_pid = pid;
	sampler->collector->run->entity.record.flags |= GP_RUN_FAULT_ADDRESSES;
}

void gp_faults_handle(struct gp_sampler *sampler, const struct gp_perf_record *record)
{
	struct gp_thread *thread = gp_thread_find(sampler->collector, (pid_t)record->tid);

	if (thread && record->type == PERF_RECORD_SAMPLE && record->word_count > FAULT_ADDRESS)
		GP_TELL_SOURCES(faulted, sampler->collector, thread, record->time_ns,
				record->words[FAULT_ADDRESS], record->cpu);
}

void gp_faults_forget(struct gp_sampler *sampler, const struct gp_process *process)
{
	const struct gp_perf_process *ended = process->state[GP_SOURCE_perf];
	pid_t pid = (pid_t)process->rec.pid;

	if (!ended || ended->faults_pid != pid)
		return;
	gp_taps_close_faults(sampler, pid);
	/* Its descendants had inherited those taps. */
	gp_each(other, &sampler->collector->processes) {
		struct gp_perf_process *state = (*other)->state[GP_SOURCE_perf];

		if (*other == process || !state || state->faults_pid != pid)
			continue;
		state->faults_pid = 0;
		if (state->has_managed)
			gp_faults_watch(sampler, *other);
	}
}
