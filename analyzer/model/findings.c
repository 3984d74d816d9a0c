#include "model/callers.h"
#include "model/finders.h"
#include "model/standing.h"

#define ENOUGH_SAMPLES 100

struct gp_sentence gp_caller_at(const struct gp_profile *profile, uint32_t site)
{
	struct gp_caller caller = gp_caller_of(profile, site);
	struct gp_sentence text = gp_caller_text(
		(struct gp_caller){ .own = caller.own, .place = caller.place, .library = caller.library });

	return *text.text ? gp_sentence(" in %s", text.text) : text;
}

double gp_activity_percent(const struct gp_summary *summary, enum gp_activity wanted, unsigned phase)
{
	gp_each(activity, &summary->activities)
		if (activity->name == summary->rules.names.items[wanted])
			return phase == GP_ALL_PHASES ? activity->percent : activity->phase_percent[phase];
	return 0;
}

static struct gp_sentence find_failed_calls(const struct gp_summary *summary)
{
	const struct gp_call_row *worst = NULL;

	gp_each(row, &summary->profile->calls)
		if (!row->key.outer_call && row->key.class != GP_CALL_RANGE && row->totals.errors &&
		    (!worst || row->key.phase < worst->key.phase ||
		     (row->key.phase == worst->key.phase && row->totals.errors > worst->totals.errors)))
			worst = row;
	if (!worst)
		return GP_NO_FINDING;
	return gp_sentence(
		"%s CUDA call%s failed%s %s%s, with result %d, during %s. Check the results of CUDA calls: later figures may be of an error path.",
		COUNT(summary->call_errors), summary->call_errors == 1 ? "" : "s",
		summary->call_errors == worst->totals.errors ? ":" : ", among them", NAME(worst->key.name),
		gp_caller_at(summary->profile, worst->key.site).text, worst->result,
		gp_phase_name(worst->key.phase));
}

static struct gp_sentence find_several_processes(const struct gp_summary *summary)
{
	uint64_t count = 0, init_ns = 0;

	gp_each(process, &summary->profile->processes) {
		if (!process->selected || gp_process_standing(process) <= GP_STANDING_LAUNCHER)
			continue;
		count++;
		init_ns += process->phases[GP_PHASE_INIT].wall_ns;
	}
	/* One for each rank is what a job is for. */
	if (count <= gp_max(1, summary->ranks.count) || !summary->profile->is_whole_run)
		return GP_NO_FINDING;
	return gp_sentence(
		"CUDA was initialised in %s processes, for %s of init in all. Let one long-lived process do the GPU work, or keep CUDA out of those that need none.",
		COUNT(count), TIME(init_ns));
}

static struct gp_sentence find_few_samples(const struct gp_summary *summary)
{
	if (!gp_measured(summary->profile, GP_HAS_SAMPLES | GP_HAS_COUNTS) ||
	    summary->samples >= ENOUGH_SAMPLES)
		return GP_NO_FINDING;
	return gp_sentence(
		"%s sample%s too few to judge functions and activities by%s. %s longer, or sample faster%s.",
		COUNT(summary->samples), summary->samples == 1 ? " is" : "s are",
		summary->complete && !summary->lost_calls ? "; counts and wall times are exact" : "",
		gp_profile_was_paused(summary->profile, GP_PHASE_COUNT) ? "Sample for" : "Run",
		gp_measured(summary->profile, GP_HAS_UNWINDING) ? " with GPUPROF_FREQ" : "");
}

const struct gp_finding_kind gp_finding_kinds[] = {
	{ .id = "failed-calls", find_failed_calls },
	{ .id = "slow-startup", gp_find_slow_startup, .needs_whole_run = true },
	{ .id = "straggler", gp_find_straggler, .needs_waits = true },
	{ .id = "waiting", gp_find_waiting, .needs_waits = true },
	{ .id = "gpu-starves", gp_find_starved_gpu, .needs_idle = true },
	{ .id = "init-dominates", gp_find_slow_init, .needs_whole_run = true },
	{ .id = "teardown-dominates", gp_find_slow_teardown, .needs_whole_run = true },
	{ .id = "exit-dominates", gp_find_slow_exit, .needs_whole_run = true },
	{ .id = "setup-in-steady", gp_find_setup_in_steady },
	{ .id = "sync-every-step", gp_find_sync_every_step, .needs_steps = true, .needs_order = true },
	{ .id = "allocation-every-step", gp_find_allocation_every_step, .needs_steps = true },
	{ .id = "tiny-copies", gp_find_tiny_copies, .needs_work = true },
	{ .id = "pageable-copies", gp_find_pageable_copies, .needs_work = true },
	{ .id = "cuda-at-import", gp_find_cuda_at_import, .needs_python = true },
	{ .id = "slow-import", gp_find_slow_import, .needs_whole_run = true, .needs_python = true },
	{ .id = "garbage-collection", gp_find_garbage_collection, .needs_python = true },
	{ .id = "gpu-throttled", gp_find_throttling, .measured = GP_HAS_GPU_STATUS },
	{ .id = "gpu-faults", gp_find_gpu_faults, .measured = GP_HAS_GPU_PAGING },
	{ .id = "managed-faults",
	  gp_find_managed_faults,
	  .needs_whole_run = true,
	  .needs_allocations = true },
	{ .id = "pool-grows", gp_find_growing_pool, .needs_whole_run = true, .needs_allocations = true },
	{ .id = "leaks", gp_find_leaks, .needs_allocations = true },
	{ .id = "several-processes", find_several_processes, .needs_whole_run = true },
	{ .id = "few-samples", find_few_samples },
	{ .id = NULL },
};
