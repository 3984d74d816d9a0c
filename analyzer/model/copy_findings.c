/* Findings on copies. A blocking copy also waits for the kernels before it, which is not its own cost, so no
 * copy is charged more than a slow one of its size would take. */
#include "model/callers.h"
#include "model/finders.h"
#include "model/loop.h"
#include "model/work.h"

#define TINY_BITS 12 /* below 4 KiB */
#define MANY_TINY 1000
#define MOST_TINY_NS 20000
#define STAGED_BITS 16 /* a smaller one returns at once, from the driver's own buffer */
#define MANY_PAGEABLE 10
#define SLOWEST_BYTES_PER_NS 2
#define COSTLY_PERCENT 10
#define COSTLY_NS 10000000

struct copies {
	uint64_t count, bytes, cost_ns;
	uint64_t worst_ns;
	const struct gp_submission_row *worst;
};

/* 0 for copies that a finding is not about. */
typedef uint64_t most_cost_ns(const struct gp_work_key *copy, const struct gp_submission_row *row);

static struct copies sum_copies(const struct gp_profile *profile, most_cost_ns *most_ns)
{
	const struct gp_loop *loop = gp_leading_loop(profile);
	/* Copies that are over by the end of the warm-up, as of a model's weights, are set-up. */
	uint64_t warm_ns =
		loop && loop->figures.rest_count >= GP_JUDGED_STEPS ? loop->figures.rest_start_ns : 0;
	struct copies sum = { 0 };

	gp_each(row, &profile->submissions) {
		const struct gp_work_key *work = &profile->works.items[row->key.work].key;
		bool has_run = work->kind == GP_WORK_COPY && !work->is_captured &&
			       work->size_bits != GP_SIZE_UNKNOWN;
		uint64_t cost_ns = has_run && row->key.phase == GP_PHASE_STEADY
					   ? gp_min(row->totals.wall_ns, most_ns(work, row))
					   : 0;

		if (!cost_ns || row->end_ns <= warm_ns)
			continue;
		sum.count += row->totals.count;
		sum.bytes += row->bytes;
		sum.cost_ns += cost_ns;
		sum.worst = cost_ns > sum.worst_ns ? row : sum.worst;
		sum.worst_ns = gp_max(sum.worst_ns, cost_ns);
	}
	return sum;
}

/* Ranks each have a steady of their own. */
static double percent_of_steady(const struct gp_profile *profile, uint64_t cost_ns)
{
	double steady_ns = 0;

	gp_each(process, &profile->processes)
		if (process->selected && process->did_work)
			steady_ns += (double)process->phases[GP_PHASE_STEADY].wall_ns;
	return gp_percent((double)cost_ns, steady_ns);
}

/* "1.2 s (40% of steady), above all host-to-device by cudaMemcpy in load", or "" if that is little. */
static struct gp_sentence cost_text(const struct gp_profile *profile, const struct copies *copies)
{
	double percent = percent_of_steady(profile, copies->cost_ns);

	if (!copies->worst || copies->cost_ns < COSTLY_NS || !(percent >= COSTLY_PERCENT))
		return GP_NO_FINDING;

	const struct gp_profile_work *work = &profile->works.items[copies->worst->key.work];

	return gp_sentence("%s (%.0f%% of steady), above all %s by %s%s", TIME(copies->cost_ns), percent,
			   gp_copy_name(&work->key),
			   NAME(gp_site_runtime_call(profile, work->site) ?: copies->worst->key.call),
			   gp_caller_at(profile, work->site).text);
}

static uint64_t most_tiny_ns(const struct gp_work_key *copy, const struct gp_submission_row *row)
{
	return copy->size_bits <= TINY_BITS ? row->totals.count * MOST_TINY_NS : 0;
}

struct gp_sentence gp_find_tiny_copies(const struct gp_summary *summary)
{
	struct copies tiny = sum_copies(summary->profile, most_tiny_ns);
	struct gp_sentence cost = cost_text(summary->profile, &tiny);

	if (tiny.count < MANY_TINY || !*cost.text)
		return GP_NO_FINDING;
	return gp_sentence(
		"%s copies of %s on average took %s. Each costs microseconds whatever its size: gather them into one buffer, or keep the values on the GPU.",
		COUNT(tiny.count), BYTES((double)tiny.bytes / (double)tiny.count), cost.text);
}

static uint64_t most_pageable_ns(const struct gp_work_key *copy, const struct gp_submission_row *row)
{
	return copy->pinning == GP_PAGEABLE && copy->direction != GP_DIRECTION_HOST_TO_HOST &&
			       copy->size_bits > STAGED_BITS
		       ? row->bytes / SLOWEST_BYTES_PER_NS
		       : 0;
}

struct gp_sentence gp_find_pageable_copies(const struct gp_summary *summary)
{
	struct copies pageable = sum_copies(summary->profile, most_pageable_ns);
	struct gp_sentence cost = cost_text(summary->profile, &pageable);

	/* A few copies would not repay the pinning. */
	if (!*cost.text || pageable.worst->totals.count < MANY_PAGEABLE)
		return GP_NO_FINDING;
	return gp_sentence(
		"%s copies of pageable memory, %s in all, blocked their threads for %s. Pin the memory (cudaMallocHost; in PyTorch, pin_memory) and copy it asynchronously.",
		COUNT(pageable.count), BYTES(pageable.bytes), cost.text);
}
