/* Phases, processes, ranks and calls in progress, as JSON. */
#include <sys/wait.h>

#include "render/json_parts.h"

static json_t *phase_row(const struct gp_summary *summary, const struct gp_phase_summary *figures,
			 enum gp_phase phase)
{
	return json_pack("{ss so so sb so so}", "phase", gp_phase_name(phase), "wall_ns",
			 gp_json_count_if(figures->has_wall, figures->wall_ns), "cpu_ns",
			 gp_json_count_if(figures->has_cpu, figures->cpu_ns), "interpolated",
			 figures->cpu_interpolated, "samples",
			 gp_json_count_if(gp_measured(summary->profile, GP_HAS_SAMPLES | GP_HAS_COUNTS),
					  figures->samples),
			 "percent", gp_json_real_if(summary->whole_weight > 0, figures->percent));
}

/* Of one process, or with NULL of the whole. */
static json_t *phase_rows(const struct gp_summary *summary, const struct gp_profile_process *process)
{
	const struct gp_profile *profile = summary->profile;
	const struct gp_phase_summary *phases =
		process ? summary->processes[process - profile->processes.items].phases : summary->phases;
	json_t *rows = json_array();

	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++) {
		if (!gp_summary_shows_phase(summary, process, phase))
			continue;

		json_t *row = phase_row(summary, &phases[phase], phase);

		if (process) {
			const struct gp_interval *interval = &process->phases[phase];
			uint64_t origin_ns = profile->runs.items[process->run].origin_ns;

			gp_json_put(&row, "start_ns",
				    gp_json_count_if(interval->known, origin_ns + interval->start_ns));
			gp_json_put(&row, "end_ns",
				    gp_json_count_if(interval->known, origin_ns + interval->end_ns));
		}
		gp_json_append(&rows, row);
	}
	return rows;
}

static json_t *process_row(const struct gp_summary *summary, const struct gp_profile_process *process)
{
	bool is_known = gp_measured(summary->profile, GP_HAS_PROCESSES);
	bool has_status = process->flags & GP_PROCESS_STATUS;
	int status = (int)process->wait_status;

	return json_pack("{so so ss so so so sb so sb so so so}", "pid",
			 gp_json_count_if(process->pid || is_known, process->pid), "parent_pid",
			 gp_json_count_if(process->parent_pid, process->parent_pid), "command",
			 process->command ? process->command : "", "rank",
			 gp_json_count_if(process->rank != GP_NONE, process->rank), "host",
			 gp_json_text(summary->profile->runs.items[process->run].host), "used_cuda",
			 process->flags & GP_PROCESS_HOOKED ? json_boolean(process->used_cuda) : json_null(),
			 "calls_missed",
			 (process->flags & (GP_PROCESS_HOOKED | GP_PROCESS_LIBCUDA)) == GP_PROCESS_LIBCUDA,
			 "ended", is_known ? json_boolean(process->ended) : json_null(), "foreign",
			 !gp_process_is_ours(process), "exit_status",
			 gp_json_count_if(has_status && WIFEXITED(status), WEXITSTATUS(status)), "signal",
			 gp_json_count_if(has_status && WIFSIGNALED(status), WTERMSIG(status)), "phases",
			 phase_rows(summary, process));
}

static json_t *calls_in_progress(const struct gp_profile *profile)
{
	json_t *rows = json_array();

	gp_each(thread, &profile->threads)
		if (thread->selected && (thread->call || thread->request))
			gp_json_append(&rows,
				       json_pack("{sI sI ss so so so so so}", "pid",
						 (json_int_t)profile->processes.items[thread->process].pid,
						 "tid", (json_int_t)thread->tid, "thread", thread->name,
						 "call", gp_json_text(thread->call), "outer_call",
						 gp_json_text(thread->outer_call), "ioctl",
						 gp_json_text(thread->request), "detail",
						 gp_json_text(thread->request_detail), "wall_ns",
						 gp_json_count(thread->inside_ns)));
	return rows;
}

static json_t *ranks(const struct gp_summary *summary)
{
	const struct gp_profile *profile = summary->profile;

	if (!summary->ranks.count)
		return json_null();

	json_t *missing = json_array(), *phases = json_array();

	gp_each(rank, &summary->ranks.missing)
		gp_json_append(&missing, json_integer(*rank));
	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++) {
		const struct gp_rank_spread *spread = &summary->ranks.phases[phase];
		const struct gp_profile_process *slowest = &profile->processes.items[spread->slowest_process];

		if (spread->rank_count)
			gp_json_append(&phases,
				       json_pack("{ss sI so so so sI so}", "phase", gp_phase_name(phase),
						 "count", (json_int_t)spread->rank_count, "min_ns",
						 gp_json_count(spread->min_ns), "median_ns",
						 gp_json_count(spread->median_ns), "max_ns",
						 gp_json_count(spread->max_ns), "slowest_rank",
						 (json_int_t)slowest->rank, "slowest_host",
						 gp_json_text(profile->runs.items[slowest->run].host)));
	}
	return json_pack("{sI so so}", "count", (json_int_t)summary->ranks.count, "missing", missing,
			 "phases", phases);
}

void gp_json_add_processes(json_t **report, const struct gp_summary *summary)
{
	json_t *processes = json_array();

	gp_each(process, &summary->profile->processes)
		if (process->selected && !(process->flags & GP_PROCESS_DRIVER))
			gp_json_append(&processes, process_row(summary, process));
	gp_json_put(report, "phases", phase_rows(summary, NULL));
	gp_json_put(report, "processes", processes);
	gp_json_put(report, "ranks", ranks(summary));
	gp_json_put(report, "in_progress", calls_in_progress(summary->profile));
}
