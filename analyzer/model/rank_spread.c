/* How the phases' wall times spread over a job's ranks, and which ranks are missing. */
#include <errno.h>

#include "base/numbers.h"
#include "base/spread.h"
#include "model/standing.h"
#include "model/summary.h"

/* Far beyond any real job; a damaged count must not fill the memory. */
#define MOST_RANKS (1U << 22)

/* A rank's times are those of its longest-lived process among those of the best standing. */
struct rank {
	uint32_t key;
	uint32_t process;
	uint64_t score;
};

typedef GP_TABLE(struct rank) rank_table;

static int add_process(rank_table *ranks, const struct gp_profile_process *process, uint32_t index)
{
	struct rank *rank = gp_table_get(ranks, &process->rank);
	uint64_t score = process->selected ? gp_process_weight(process) : 0;

	if (!rank)
		return -ENOMEM;
	if (score > rank->score)
		*rank = (struct rank){ process->rank, index, score };
	return 0;
}

static void spread_phase(struct gp_summary *summary, const rank_table *ranks, enum gp_phase phase,
			 double *walls_ns)
{
	struct gp_rank_spread *spread = &summary->ranks.phases[phase];
	uint32_t count = 0;

	gp_each(rank, ranks) {
		const struct gp_interval *interval =
			&summary->profile->processes.items[rank->process].phases[phase];

		if (!rank->score || !interval->known)
			continue;
		if (!count || interval->wall_ns > spread->max_ns) {
			spread->max_ns = interval->wall_ns;
			spread->slowest_process = rank->process;
		}
		walls_ns[count++] = (double)interval->wall_ns;
	}

	struct gp_spread walls = gp_spread_of(walls_ns, count);

	spread->rank_count = count;
	spread->min_ns = (uint64_t)walls.min;
	spread->median_ns = (uint64_t)walls.median;
}

static int find_missing(struct gp_summary *summary, const rank_table *ranks,
			const struct gp_selection *selection)
{
	const struct gp_profile *profile = summary->profile;
	const char *chosen = profile->runs.items[0].chosen_ranks;
	uint64_t job_size = 0;

	/* One rank's own folder makes no claim to the others. */
	if (!profile->is_job)
		return 0;
	gp_each(process, &profile->processes)
		if (process->rank != GP_NONE)
			job_size = gp_max(job_size, gp_max(process->rank_count, process->rank + UINT64_C(1)));
	for (uint32_t rank = 0; rank < gp_min(job_size, MOST_RANKS); rank++) {
		if (gp_table_find(ranks, &rank) || !gp_selection_lists(*chosen ? chosen : NULL, rank) ||
		    !gp_selection_lists(selection->ranks, rank))
			continue;

		uint32_t *missing = gp_vec_push(&summary->ranks.missing);

		if (!missing)
			return -ENOMEM;
		*missing = rank;
	}
	return 0;
}

static int list_leaders(struct gp_summary *summary, const rank_table *ranks)
{
	gp_each(rank, ranks) {
		if (!rank->score ||
		    !summary->profile->processes.items[rank->process].phases[GP_PHASE_STEADY].wall_ns)
			continue;

		uint32_t *leader = gp_vec_push(&summary->ranks.leaders);

		if (!leader)
			return -ENOMEM;
		*leader = rank->process;
	}
	return 0;
}

int gp_summary_add_ranks(struct gp_summary *summary, const struct gp_selection *selection)
{
	const struct gp_profile *profile = summary->profile;
	rank_table ranks = { 0 };
	int err = 0;

	for (uint32_t i = 0; !err && i < profile->processes.count; i++)
		if (profile->processes.items[i].rank != GP_NONE)
			err = add_process(&ranks, &profile->processes.items[i], i);

	double *walls_ns = calloc(ranks.count + 1, sizeof(*walls_ns));

	err = walls_ns ? err : -ENOMEM;
	gp_each(rank, &ranks)
		summary->ranks.count += rank->score != 0;
	for (enum gp_phase phase = 0; !err && phase < GP_PHASE_COUNT; phase++)
		spread_phase(summary, &ranks, phase, walls_ns);
	if (!err && ranks.count)
		err = find_missing(summary, &ranks, selection) ?: list_leaders(summary, &ranks) ?: gp_summary_add_straggler(summary);
	free(walls_ns);
	gp_table_free(&ranks);
	return err;
}
