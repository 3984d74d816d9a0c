#include "daemon/modes.h"

extern const struct gp_source gp_source_stacks, gp_source_histogram, gp_source_perf, gp_source_machine,
	gp_source_timer, gp_source_counters, gp_source_perf_counters, gp_source_readings, gp_source_calls,
	gp_source_devices, gp_source_python, gp_source_gpu_status, gp_source_gpu_trace, gp_source_waits;

/* What takes samples comes first, then what sets the level. A source follows any other that it adds to. */
#define SOURCES(...)                                 \
	.sources = (const struct gp_source *const[]) \
	{                                            \
		__VA_ARGS__, NULL                    \
	}
#define ALL_COUNTERS &gp_source_counters, &gp_source_perf_counters, &gp_source_readings

const struct gp_run_mode gp_mode_record = {
	SOURCES(&gp_source_stacks, &gp_source_perf, &gp_source_machine, &gp_source_timer, ALL_COUNTERS,
		&gp_source_calls, &gp_source_python, &gp_source_devices, &gp_source_gpu_status,
		&gp_source_gpu_trace, &gp_source_waits),
	.has_library = true,
};

const struct gp_run_mode gp_mode_stat = {
	SOURCES(&gp_source_perf, ALL_COUNTERS, &gp_source_devices),
};

const struct gp_run_mode gp_mode_stat_with_library = {
	SOURCES(&gp_source_perf, &gp_source_timer, ALL_COUNTERS, &gp_source_calls, &gp_source_devices),
	.has_library = true,
};

const struct gp_run_mode gp_mode_uprofile = {
	SOURCES(&gp_source_histogram, &gp_source_perf, &gp_source_counters),
	.writes_at_end = true,
};

const struct gp_run_mode gp_mode_uprofile_machine = {
	SOURCES(&gp_source_histogram, &gp_source_perf, &gp_source_machine, &gp_source_counters),
	.writes_at_end = true,
};
