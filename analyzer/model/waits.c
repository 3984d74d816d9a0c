#include "model/waits.h"

#include <errno.h>

#include "base/numbers.h"
#include "model/standing.h"

const char *gp_wait_reason_name(enum gp_wait_reason reason)
{
	static const char *const names[GP_WAIT_REASONS] = { "other", "sleep", "lock", "io",
							    "poll",  "child", "gpu",  "preempted" };

	return names[reason];
}

uint32_t gp_wait_stack(struct gp_profile *profile, uint32_t caller, const char *name, enum gp_code_kind kind)
{
	if (caller != GP_NONE && profile->frames.items[caller].depth >= GP_MAX_STACK_DEPTH)
		return caller;

	uint32_t function = gp_profile_function(profile, name, "", kind);

	return function == GP_NONE ? GP_NONE : gp_profile_frame(profile, caller, function);
}

struct gp_caller gp_wait_caller(const struct gp_profile *profile, const struct gp_wait_row *row)
{
	struct gp_caller caller = gp_caller_of(profile, row->key.stack);

	if (caller.own && row->key.reason != GP_WAIT_GPU)
		caller.library = NULL;
	return caller;
}

static bool is_main(const struct gp_profile *profile, const struct gp_profile_thread *thread)
{
	return thread->tid == profile->processes.items[thread->process].pid;
}

/* A framework's own threads submit work while the main one waits for them. */
static uint64_t claim_to_lead(const struct gp_profile *profile, const struct gp_profile_thread *thread)
{
	if (!thread->has_wall)
		return 0;
	if (thread->submissions)
		return is_main(profile, thread) ? UINT64_MAX : 1 + thread->submissions;
	return is_main(profile, thread);
}

/* One in each process that used CUDA, but for the launcher of others. Where none did, one in the
 * longest-lived of each recording. */
static int choose_leaders(struct gp_profile *profile)
{
	struct leader {
		uint32_t key;
		uint64_t claim;
		struct gp_profile_thread *thread;
	};
	GP_TABLE(struct leader) leaders = { 0 };
	enum gp_standing least = GP_STANDING_NO_CUDA;

	gp_each(process, &profile->processes)
		if (process->selected)
			least = gp_max(least, gp_min(gp_process_standing(process), GP_STANDING_NO_WORK));

	bool used_cuda = least != GP_STANDING_NO_CUDA;

	gp_each(thread, &profile->threads) {
		const struct gp_profile_process *process = &profile->processes.items[thread->process];
		uint64_t claim = process->selected && gp_process_standing(process) >= least
					 ? claim_to_lead(profile, thread)
					 : 0;
		struct leader *leader =
			claim ? gp_table_get(&leaders, used_cuda ? &thread->process : &process->run) : NULL;

		if (claim && !leader) {
			gp_table_free(&leaders);
			return -ENOMEM;
		}
		claim = used_cuda ? claim : gp_process_weight(process);
		if (leader && claim > leader->claim)
			*leader = (struct leader){ leader->key, claim, thread };
	}
	gp_each(leader, &leaders)
		leader->thread->leads = true;
	gp_table_free(&leaders);
	return 0;
}

/* A thread that spins for the GPU is preempted as much as at other times, and that counts as the GPU's. */
static uint64_t preempted_outside_spins(const struct gp_wall_time *time, uint64_t preempted_ns)
{
	uint64_t rest_ns = time->wall_ns - gp_min(time->wall_ns, time->blocked_ns);
	uint64_t spin_ns = time->gpu_ns - gp_min(time->gpu_ns, time->gpu_asleep_ns);

	return gp_min(rest_ns, gp_share(preempted_ns, rest_ns, gp_max(1, rest_ns + spin_ns)));
}

int gp_waits_sum(struct gp_profile *profile)
{
	gp_each(row, &profile->waits) {
		struct gp_wall_time *time = &profile->threads.items[row->key.thread].times[row->key.phase];

		time->blocked_ns += row->key.reason == GP_WAIT_PREEMPTED ? 0 : row->wall_ns;
		time->gpu_ns += row->key.reason == GP_WAIT_GPU ? row->wall_ns : 0;
	}
	gp_each(row, &profile->waits) {
		struct gp_wall_time *time = &profile->threads.items[row->key.thread].times[row->key.phase];

		if (row->key.reason == GP_WAIT_PREEMPTED)
			time->preempted_ns += row->wall_ns = preempted_outside_spins(time, row->wall_ns);
	}
	gp_each(row, &profile->calls)
		if (row->key.class == GP_CALL_LAUNCH || row->key.class == GP_CALL_COPY ||
		    row->key.class == GP_CALL_ENQUEUE)
			profile->threads.items[row->key.thread].submissions += row->totals.count;
	return choose_leaders(profile);
}
