#include "model/phases.h"

#include "base/numbers.h"

static uint64_t either(uint64_t mark_ns, uint64_t otherwise_ns)
{
	return mark_ns != GP_NEVER ? mark_ns : otherwise_ns;
}

/* Where the phase ends that its latest work or set-up, at busy_ns, was in. */
static uint64_t reached_until(const struct gp_marks *marks, uint64_t busy_ns)
{
	uint64_t last_seen_ns = either(marks->last_code_ns, marks->end_ns);
	uint64_t stuck_ns = marks->stuck_since_ns;
	uint64_t cleanup_ns = marks->exit_call_ns;

	if (marks->context_end_ns >= gp_max(busy_ns, either(stuck_ns, 0)))
		cleanup_ns = gp_min(cleanup_ns, marks->context_end_ns);
	if (stuck_ns < cleanup_ns && stuck_ns + GP_STUCK_NS <= last_seen_ns)
		return gp_max(busy_ns, cleanup_ns);
	return marks->was_stopped && cleanup_ns == GP_NEVER ? GP_NEVER : busy_ns;
}

static void cut_cuda_process(uint64_t *starts_ns, const struct gp_marks *marks)
{
	uint64_t steady_ns = either(marks->profiler_start_ns, marks->first_work_ns);
	uint64_t work_end_ns;

	if (steady_ns == GP_NEVER)
		steady_ns = work_end_ns =
			reached_until(marks, either(marks->last_setup_ns, marks->first_call_ns));
	else
		work_end_ns = reached_until(marks, either(marks->last_work_ns, steady_ns));
	starts_ns[GP_PHASE_INIT] = marks->first_call_ns;
	starts_ns[GP_PHASE_STEADY] = steady_ns;
	starts_ns[GP_PHASE_TEARDOWN] = gp_max(steady_ns, either(marks->profiler_stop_ns, work_end_ns));
}

struct gp_cuts gp_cuts_from_marks(const struct gp_marks *marks)
{
	struct gp_cuts cuts = { { 0, 0, 0, GP_NEVER, marks->last_code_ns, GP_NEVER },
				marks->from_ns,
				marks->to_ns };
	uint64_t *starts_ns = cuts.starts_ns;

	if (marks->first_call_ns != GP_NEVER)
		cut_cuda_process(starts_ns, marks);
	if (marks->steady_start_ns != GP_NEVER) {
		starts_ns[GP_PHASE_STEADY] = marks->steady_start_ns;
		starts_ns[GP_PHASE_TEARDOWN] = gp_max(starts_ns[GP_PHASE_TEARDOWN], marks->steady_start_ns);
		starts_ns[GP_PHASE_INIT] = marks->first_call_ns;
	}
	starts_ns[GP_PHASE_TEARDOWN] = either(marks->steady_end_ns, starts_ns[GP_PHASE_TEARDOWN]);
	for (int phase = GP_PHASE_TEARDOWN; phase > GP_PHASE_STARTUP; phase--)
		starts_ns[phase] = gp_min(starts_ns[phase], starts_ns[phase + 1]);
	return cuts;
}

static bool is_known(const struct gp_profile_process *process, const struct gp_marks *marks,
		     const struct gp_cuts *cuts, enum gp_phase phase)
{
	if (cuts->starts_ns[phase] == GP_NEVER)
		return false;
	if (phase == GP_PHASE_EXIT)
		return process->ended;
	return phase == GP_PHASE_STEADY || marks->first_call_ns != GP_NEVER ||
	       process->phases[phase].end_ns > process->phases[phase].start_ns;
}

void gp_phases_measure(struct gp_profile_process *process, const struct gp_marks *marks,
		       const struct gp_cuts *cuts, const struct gp_selection *selection)
{
	uint64_t end_ns = gp_max(marks->start_ns, marks->end_ns);
	uint64_t owed_wait_ns = process->start_wait_ns;

	for (enum gp_phase phase = GP_PHASE_STARTUP; phase <= GP_PHASE_EXIT; phase++) {
		struct gp_interval *interval = &process->phases[phase];

		interval->start_ns = gp_min(gp_max(cuts->starts_ns[phase], marks->start_ns), end_ns);
		interval->end_ns = gp_min(gp_max(cuts->starts_ns[phase + 1], marks->start_ns), end_ns);
		interval->known = is_known(process, marks, cuts, phase);

		/* Our own waits come at the start of the first phase, and at the start of exit. */
		uint64_t wait_ns = gp_min(phase == GP_PHASE_EXIT ? process->end_wait_ns : owed_wait_ns,
					  interval->end_ns - interval->start_ns);

		owed_wait_ns -= gp_min(owed_wait_ns, wait_ns);
		interval->counted_from_ns = gp_max(interval->start_ns + wait_ns, cuts->from_ns);
		interval->counted_to_ns = interval->known ? gp_min(interval->end_ns, cuts->to_ns) : 0;
		interval->known &= gp_selection_has_phase(selection, phase);
		if (interval->known && interval->counted_to_ns > interval->counted_from_ns)
			interval->wall_ns = interval->counted_to_ns - interval->counted_from_ns;
	}
}
