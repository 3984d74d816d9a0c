/* Gives each moment of the run one phase, so that the wall times of several processes add up to the run. */
#include <errno.h>

#include "base/numbers.h"
#include "model/standing.h"
#include "model/summary.h"

#define PHASES (GP_PHASE_EXIT + 1)
#define NO_PHASE PHASES

/* Where processes are in different phases, the first of these counts. Helpers that come and go do not
 * interrupt a worker's steady; a job waits for its slowest rank; a shell waits for its child's exit. */
static const enum gp_phase among_workers[PHASES] = { GP_PHASE_STEADY, GP_PHASE_INIT, GP_PHASE_STARTUP,
						     GP_PHASE_TEARDOWN, GP_PHASE_EXIT };
static const enum gp_phase among_ranks[PHASES] = { GP_PHASE_STARTUP, GP_PHASE_INIT, GP_PHASE_STEADY,
						   GP_PHASE_TEARDOWN, GP_PHASE_EXIT };
static const enum gp_phase without_cuda[PHASES] = { GP_PHASE_EXIT, GP_PHASE_STEADY, GP_PHASE_STARTUP,
						    GP_PHASE_INIT, GP_PHASE_TEARDOWN };

/* The processes of a rank, or those that have none. */
struct group {
	uint32_t key;
	enum gp_standing standing;
	int counts[PHASES];
};

struct change {
	uint64_t time_ns;
	uint32_t rank;
	enum gp_phase phase;
	int step;
};

struct sweep {
	GP_TABLE(struct group) groups;
	GP_VEC(struct change) changes;
	uint64_t first_start_ns; /* among the processes that set the pace */
};

static bool has_a_say(const struct gp_profile_process *process)
{
	return process->selected && gp_process_is_ours(process);
}

static int add_stretch(struct sweep *sweep, uint32_t rank, enum gp_phase phase, uint64_t from_ns,
		       uint64_t to_ns)
{
	if (from_ns >= to_ns)
		return 0;

	struct change *changes = gp_vec_extend(&sweep->changes, 2);

	if (!changes)
		return -ENOMEM;
	changes[0] = (struct change){ from_ns, rank, phase, 1 };
	changes[1] = (struct change){ to_ns, rank, phase, -1 };
	return 0;
}

static int find_standings(struct gp_summary *summary, struct sweep *sweep)
{
	gp_each(process, &summary->profile->processes) {
		if (!has_a_say(process))
			continue;

		struct group *group = gp_table_get(&sweep->groups, &process->rank);

		if (!group)
			return -ENOMEM;
		group->standing = (enum gp_standing)gp_max(group->standing, gp_process_standing(process));
		summary->standing = (enum gp_standing)gp_max(summary->standing, group->standing);
	}
	return 0;
}

/* A rank that never left init held the job up, though it did no work. */
static bool sets_the_pace(const struct gp_summary *summary, struct sweep *sweep,
			  const struct gp_profile_process *process)
{
	if (!has_a_say(process))
		return false;

	const struct group *group = gp_table_find(&sweep->groups, &process->rank);
	const struct gp_interval *teardown = &process->phases[GP_PHASE_TEARDOWN];
	enum gp_standing standing = gp_process_standing(process);

	return standing == summary->standing ||
	       (standing == GP_STANDING_NO_WORK && standing == group->standing && process->rank != GP_NONE &&
		teardown->start_ns == teardown->end_ns);
}

static int add_changes(struct gp_summary *summary, struct sweep *sweep)
{
	int err = 0;

	gp_each(process, &summary->profile->processes) {
		if (!sets_the_pace(summary, sweep, process))
			continue;
		sweep->first_start_ns =
			gp_min(sweep->first_start_ns, process->phases[GP_PHASE_STARTUP].start_ns);
		for (enum gp_phase phase = 0; !err && phase < PHASES; phase++) {
			const struct gp_interval *interval = &process->phases[phase];

			summary->phases[phase].has_wall |= interval->known;
			err = add_stretch(sweep, process->rank, phase, interval->counted_from_ns,
					  interval->counted_to_ns);
		}
	}
	/* What a launcher that uses CUDA does before the first worker is part of getting started. */
	gp_each(process, &summary->profile->processes) {
		if (!has_a_say(process) || gp_process_standing(process) != GP_STANDING_LAUNCHER)
			continue;
		for (enum gp_phase phase = 0; !err && phase <= GP_PHASE_STEADY; phase++)
			err = add_stretch(
				sweep, process->rank, phase == GP_PHASE_INIT ? phase : GP_PHASE_STARTUP,
				process->phases[phase].counted_from_ns,
				gp_min(process->phases[phase].counted_to_ns, sweep->first_start_ns));
	}
	return err;
}

static unsigned first_of(const enum gp_phase *order, const int *counts)
{
	for (size_t i = 0; i < PHASES; i++)
		if (counts[order[i]] > 0)
			return order[i];
	return NO_PHASE;
}

static int earliest_first(const void *a, const void *b)
{
	return GP_ORDER(((const struct change *)a)->time_ns, ((const struct change *)b)->time_ns);
}

static void add_up(struct gp_summary *summary, struct sweep *sweep)
{
	const enum gp_phase *within_group = summary->used_cuda ? among_workers : without_cuda;
	int group_counts[PHASES + 1] = { 0 };
	uint64_t since_ns = 0;

	gp_vec_sort(&sweep->changes, earliest_first);
	gp_each(change, &sweep->changes) {
		struct group *group = gp_table_find(&sweep->groups, &change->rank);
		unsigned phase = first_of(among_ranks, group_counts);

		if (phase != NO_PHASE && summary->phases[phase].has_wall) {
			summary->phases[phase].wall_ns += change->time_ns - since_ns;
			summary->wall_ns += change->time_ns - since_ns;
		}
		if (change->time_ns <= sweep->first_start_ns)
			summary->lead_in_ns = summary->wall_ns;
		since_ns = change->time_ns;
		group_counts[first_of(within_group, group->counts)]--;
		group->counts[change->phase] += change->step;
		group_counts[first_of(within_group, group->counts)]++;
	}
}

/* Each process has its own ranges. The one that was in them the longest stands for the run. */
static void take_longest(struct gp_summary *summary)
{
	gp_each(process, &summary->profile->processes) {
		uint64_t wall_ns = 0;

		for (enum gp_phase phase = 0; phase < PHASES; phase++)
			wall_ns += process->phases[phase].wall_ns;
		if (!has_a_say(process) || wall_ns < summary->wall_ns)
			continue;
		summary->wall_ns = wall_ns;
		for (enum gp_phase phase = 0; phase < PHASES; phase++) {
			summary->phases[phase].has_wall = process->phases[phase].known;
			summary->phases[phase].wall_ns = process->phases[phase].wall_ns;
		}
	}
}

int gp_summary_add_wall_times(struct gp_summary *summary)
{
	struct sweep sweep = { .first_start_ns = UINT64_MAX };
	int err = find_standings(summary, &sweep);

	if (!err && summary->profile->is_in_ranges)
		take_longest(summary);
	else if (!err && !(err = add_changes(summary, &sweep)))
		add_up(summary, &sweep);
	gp_table_free(&sweep.groups);
	gp_vec_free(&sweep.changes);
	return err;
}
