/* Phases, processes and ranks. */
#include <sys/wait.h>

#include "tables/report.h"

/* clang-format off */
#define PHASE_FIGURES(X, wall_flags, percent_flags) \
	X("phase", TEXT, true, gp_phase_name(phase), GP_NAME) \
	X("wall_ns", NS, figures->has_wall, figures->wall_ns, wall_flags, "Wall") \
	X("cpu_ns", NS, figures->has_cpu, figures->cpu_ns, GP_SUM, "CPU") \
	X("interpolated", FLAG, true, figures->cpu_interpolated, 0) \
	X("samples", COUNT, GP_HAS(GP_HAS_SAMPLES | GP_HAS_COUNTS) && !figures->is_unsampled, figures->samples, \
	  GP_SUM | GP_OF_SAMPLES) \
	X("percent", PERCENT, rows->summary->whole_weight > 0 && !figures->is_unsampled, figures->percent, \
	  GP_SUM | GP_OF_SAMPLES | (percent_flags), "Samples")

#define PHASE_COLUMNS(X) \
	PHASE_FIGURES(X, GP_SUM, GP_ZERO) \
	X("wall_percent", PERCENT, figures->has_wall, gp_summary_wall_percent(rows->summary, phase), GP_SUM)

/* Processes run side by side, so their wall times do not add up. */
#define PROCESS_PHASE_COLUMNS(X) \
	PHASE_FIGURES(X, GP_HIGHEST, 0) \
	X("start_ns", CLOCK, interval->known, origin_ns + interval->start_ns, 0) \
	X("end_ns", CLOCK, interval->known, origin_ns + interval->end_ns, 0)

#define PROCESS_COLUMNS(X) \
	X("pid", ID, process->pid || GP_HAS(GP_HAS_PROCESSES), process->pid, GP_NAME) \
	X("parent_pid", ID, process->parent_pid, process->parent_pid, 0) \
	X("command", TEXT, true, process->command ?: "", GP_NAME) \
	X("rank", ID, process->rank != GP_NONE, process->rank, 0) \
	X("host", TEXT, true, gp_unless_empty(rows->profile->runs.items[process->run].host), 0) \
	X("used_cuda", FLAG, process->flags & GP_PROCESS_HOOKED, process->used_cuda, 0) \
	X("launcher", FLAG, GP_HAS(GP_HAS_PROCESSES), process->is_launcher, 0) \
	X("calls_missed", FLAG, true, gp_process_missed_calls(process), 0) \
	X("ended", FLAG, GP_HAS(GP_HAS_PROCESSES), process->ended, 0) \
	X("foreign", FLAG, true, !gp_process_is_ours(process), 0) \
	X("exit_status", ID, has_status && WIFEXITED(status), WEXITSTATUS(status), GP_HIGHEST) \
	X("signal", ID, has_status && WIFSIGNALED(status), WTERMSIG(status), 0) \
	X("phases", ROWS, true, process, 0, .inner = &process_phases)

#define RANK_PHASE_COLUMNS(X) \
	X("phase", TEXT, true, gp_phase_name(phase), GP_NAME, "Phase") \
	X("count", COUNT, true, spread->rank_count, GP_SUM) \
	X("min_ns", NS, true, spread->min_ns, 0, "Minimum") \
	X("median_ns", NS, true, spread->median_ns, 0, "Median") \
	X("max_ns", NS, true, spread->max_ns, GP_HIGHEST, "Maximum") \
	X("slowest_rank", ID, true, slowest->rank, 0) \
	X("slowest_host", TEXT, true, gp_unless_empty(host), 0) \
	X("slowest", TEXT, true, gp_sentence("rank %u on %s", slowest->rank, gp_text_clip(host, 120).text).text, \
	  GP_TEXT_ONLY, "Slowest")

#define RANK_COLUMNS(X) \
	X("count", COUNT, true, ranks->count, 0) \
	X("missing", LIST, true, missing_ranks(rows->summary), 0) \
	X("straggler", ID, ranks->lag_ns, rows->profile->processes.items[ranks->straggler].rank, 0) \
	X("lag_ns", NS, GP_HAS(GP_HAS_WAITS) && ranks->leaders.count > 1, ranks->lag_ns, 0) \
	X("phases", ROWS, true, NULL, 0, .inner = &gp_rank_phases) \
	X("ranges", ROWS, true, NULL, 0, .inner = &gp_rank_ranges)
/* clang-format on */

static void fill_phases(struct gp_rows *rows)
{
	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++) {
		const struct gp_phase_summary *figures = &rows->summary->phases[phase];

		if (gp_summary_shows_phase(rows->summary, NULL, phase))
			GP_ADD_ROW(PHASE_COLUMNS, GP_ORDINARY);
	}
}

const struct gp_schema gp_phases = {
	GP_COLUMNS(PHASE_COLUMNS),
	.fill = fill_phases,
	.csv_first = GP_NAMES("phase", "wall_ns", "cpu_ns", "samples", "percent"),
	.compared = { "phase", GP_NAMES("wall_ns", "cpu_ns", "percent") },
};

static void fill_process_phases(struct gp_rows *rows)
{
	const struct gp_profile_process *process = rows->parent;
	const struct gp_process_summary *sums =
		&rows->summary->processes[process - rows->profile->processes.items];
	uint64_t origin_ns = rows->profile->runs.items[process->run].origin_ns;

	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++) {
		const struct gp_phase_summary *figures = &sums->phases[phase];
		const struct gp_interval *interval = &process->phases[phase];

		if (gp_summary_shows_phase(rows->summary, process, phase))
			GP_ADD_ROW(PROCESS_PHASE_COLUMNS, GP_ORDINARY);
	}
}

static const struct gp_schema process_phases = { GP_COLUMNS(PROCESS_PHASE_COLUMNS),
						 .fill = fill_process_phases };

static void fill_processes(struct gp_rows *rows)
{
	gp_each(process, &rows->profile->processes) {
		bool has_status = process->flags & GP_PROCESS_STATUS;
		int status = (int)process->wait_status;

		if (process->selected && !(process->flags & GP_PROCESS_DRIVER))
			GP_ADD_ROW(PROCESS_COLUMNS, GP_ORDINARY);
	}
}

const struct gp_schema gp_processes = {
	GP_COLUMNS(PROCESS_COLUMNS),
	.fill = fill_processes,
	.usual = "count",
	.tab = "processes",
	.csv_first = GP_NAMES("pid", "command", "rank"),
	.has_row_for_each_phase = true,
};

static void fill_rank_phases(struct gp_rows *rows)
{
	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++) {
		const struct gp_rank_spread *spread = &rows->summary->ranks.phases[phase];

		if (!spread->rank_count)
			continue;
		const struct gp_profile_process *slowest =
			&rows->profile->processes.items[spread->slowest_process];
		const char *host = rows->profile->runs.items[slowest->run].host;

		GP_ADD_ROW(RANK_PHASE_COLUMNS, GP_ORDINARY);
	}
}

const struct gp_schema gp_rank_phases = {
	GP_COLUMNS(RANK_PHASE_COLUMNS),
	.fill = fill_rank_phases,
	.text.columns = GP_NAMES("phase", "min_ns", "median_ns", "max_ns", "slowest"),
	.tab = "ranks",
};

static json_t *missing_ranks(const struct gp_summary *summary)
{
	json_t *missing = json_array();

	gp_each(rank, &summary->ranks.missing)
		gp_json_append(&missing, json_integer(*rank));
	return missing;
}

static void fill_ranks(struct gp_rows *rows)
{
	const struct gp_rank_summary *ranks = &rows->summary->ranks;

	GP_ADD_ROW(RANK_COLUMNS, GP_ORDINARY);
}

const struct gp_schema gp_ranks = { GP_COLUMNS(RANK_COLUMNS), .fill = fill_ranks };
