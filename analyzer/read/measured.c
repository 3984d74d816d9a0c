/* Works out what the recordings of an input measured. */
#include "read/recording.h"

static unsigned only_if(bool condition, unsigned flags)
{
	return condition ? flags : 0;
}

static unsigned of_runs(const struct gp_profile *profile)
{
	unsigned in_all = ~0U, in_any = 0;
	bool sees_kernel = true;

	gp_each(run, &profile->runs) {
		in_all &= run->rec.entity.record.flags;
		in_any |= run->rec.entity.record.flags;
		sees_kernel &= run->rec.level >= GP_LEVEL_KERNEL;
	}
	return only_if(sees_kernel, GP_HAS_KERNEL) | only_if(in_all & GP_RUN_FAULT_ADDRESSES, GP_HAS_FAULTS) |
	       only_if(in_all & GP_RUN_EXPECTED, GP_HAS_EXPECTED) |
	       only_if(in_all & GP_RUN_WORK, GP_HAS_WORK) |
	       only_if(in_all & GP_RUN_IDLE && profile->idle.count, GP_HAS_IDLE) |
	       only_if(in_all & GP_RUN_ABANDONED, GP_HAS_ABANDONED) |
	       only_if(in_any & GP_RUN_DRIVER_THREADS || profile->driver_samples.count,
		       GP_HAS_DRIVER_THREADS);
}

static unsigned of_samples(const struct gp_profile *profile)
{
	bool was_sampled = false;

	gp_each(event, &profile->events)
		was_sampled |= event->selected;
	/* Only a histogram's samples have no phase. */
	gp_each(row, &profile->samples)
		if (row->key.phase == GP_PHASE_UNKNOWN && profile->events.items[row->key.event].selected)
			return GP_HAS_SAMPLES;
	return only_if(was_sampled, GP_HAS_SAMPLES | GP_HAS_STACKS | GP_HAS_UNWINDING);
}

static unsigned of_calls(const struct gp_profile *profile)
{
	unsigned measured = 0;

	gp_each(process, &profile->processes)
		if (process->selected && process->flags & GP_PROCESS_HOOKED)
			measured = GP_HAS_CALLS | GP_HAS_PEAKS | GP_HAS_LEAKS;
	if (gp_profile_find_note(profile, "memory-incomplete"))
		measured &= GP_HAS_CALLS;
	gp_each(row, &profile->allocations)
		if (!profile->processes.items[row->key.process].ended && row->freed + row->held != row->count)
			measured &= ~GP_HAS_LEAKS;
	return measured;
}

static unsigned of_python(const struct gp_profile *profile)
{
	gp_each(function, &profile->functions)
		if (function->kind == GP_CODE_PYTHON)
			return GP_HAS_PYTHON;
	return 0;
}

static unsigned of_waits(const struct gp_profile *profile)
{
	bool has_any = false;

	gp_each(run, &profile->runs)
		if (!(run->rec.entity.record.flags & GP_RUN_WAITS))
			return 0;
	gp_each(thread, &profile->threads)
		has_any |= thread->has_wall;
	return only_if(has_any, GP_HAS_WAITS);
}

static unsigned of_gpus(const struct gp_profile *profile)
{
	unsigned in_all = ~0U, in_any = 0;

	gp_each(process, &profile->processes) {
		in_all &= process->selected && process->did_work ? process->flags : ~0U;
		in_any |= process->selected ? process->flags : 0;
	}
	return only_if(profile->gpu.gpus.count, GP_HAS_GPU_STATUS) |
	       only_if(in_all & in_any & GP_PROCESS_TRACED, GP_HAS_GPU_TIMES) |
	       only_if(in_all & in_any & GP_PROCESS_PAGING, GP_HAS_GPU_PAGING);
}

unsigned gp_recordings_measured(const struct gp_profile *profile)
{
	return GP_HAS_TIMES | GP_HAS_PROCESSES | GP_HAS_COLLECTOR | GP_HAS_COUNTS | GP_HAS_WEIGHTS |
	       GP_HAS_ADDRESSES | of_runs(profile) | of_samples(profile) | of_calls(profile) |
	       of_python(profile) | of_gpus(profile) | of_waits(profile);
}
