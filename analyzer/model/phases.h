/* Draws a process's phases from its marks. docs/reference/report.md gives the rules. */
#ifndef GP_PHASES_H
#define GP_PHASES_H
#include "gp_clock.h"
#include "model/selection.h"

#define GP_NEVER UINT64_MAX

/* An orderly end may catch another thread in a call. One that has lasted this long was not about to return.
 */
#define GP_STUCK_NS (100 * GP_MS)

/* In the profile's time; GP_NEVER for a mark that the process lacks. */
struct gp_marks {
	uint64_t start_ns;
	uint64_t first_call_ns;
	uint64_t last_setup_ns;
	uint64_t first_work_ns;
	uint64_t last_work_ns;
	uint64_t profiler_start_ns;
	uint64_t profiler_stop_ns;
	uint64_t steady_start_ns; /* where the user has moved it */
	uint64_t steady_end_ns;
	uint64_t from_ns; /* the selected time, which each process's own steps may narrow */
	uint64_t to_ns;
	uint64_t context_end_ns;
	uint64_t exit_call_ns;
	uint64_t stuck_since_ns; /* the earliest call that never returned, unless that was ending a context */
	uint64_t last_code_ns;
	uint64_t end_ns;  /* when it was last seen, if it has not ended */
	bool was_stopped; /* it was still running, was killed from outside, or died inside a call */
};

/* Phase p runs from starts_ns[p] to starts_ns[p + 1]. The first is 0 and the last GP_NEVER, so that
 * every time has a phase. */
struct gp_cuts {
	uint64_t starts_ns[GP_PHASE_EXIT + 2];
	uint64_t from_ns, to_ns; /* as in the marks */
};

struct gp_cuts gp_cuts_from_marks(const struct gp_marks *marks);

/* Fills in process->phases. Its own waits and whether it ended must be set. */
void gp_phases_measure(struct gp_profile_process *process, const struct gp_marks *marks,
		       const struct gp_cuts *cuts, const struct gp_selection *selection);

#endif
