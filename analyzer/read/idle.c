/* Finds the selected time of steady in which the GPU had no work, before the samples and waits that explain
 * it are read. The processes of one rank, or of none, may share a GPU, so it is idle only while none has
 * work. */
#include <math.h>

#include "gp_idle.h"
#include "model/lanes.h"
#include "read/observations.h"

/* Of one process, in memory. */
#define MOST_GAPS (1U << 18)

#define each_process(index, recording)                                                                   \
	for (uint32_t index = (recording)->first_process; index < (recording)->profile->processes.count; \
	     index++)

static const struct gp_lane_kind gap_lane = { .name = "GPU idle" };
static const struct gp_lane_kind share_lane = { "GPU idle", .unit = "%", .full = 100 };

static void need(struct gp_recording *recording, bool fits)
{
	gp_recording_need(recording, fits ? recording : NULL);
}

static bool has_worked(const struct gp_recording *recording, uint32_t index)
{
	return recording->profile->processes.items[index].selected &&
	       gp_recording_timing(recording, index)->marks.first_work_ns != GP_NEVER &&
	       !recording->profile->processes.items[index].is_launcher;
}

bool gp_idle_is_recorded(const struct gp_recording *recording)
{
	bool has_work = false;

	each_process(index, recording) has_work |= has_worked(recording, index);
	return has_work && !recording->lacks_cpus &&
	       recording->profile->runs.items[recording->run].rec.entity.record.flags & GP_RUN_IDLE;
}

void gp_idle_find(struct gp_recording *recording, const struct gp_record *record)
{
	const struct gp_rec_idle *idle = (const void *)record;
	uint32_t thread = record->type == GP_REC_IDLE
				  ? gp_entity_index(recording, idle->thread, GP_REC_THREAD)
				  : GP_NONE;

	if (record->type == GP_REC_SAMPLES)
		gp_coverage_note_total(recording, record->time_ns,
				       ((const struct gp_rec_samples *)record)->end_ns);
	if (thread == GP_NONE)
		return;

	uint32_t index = recording->profile->threads.items[thread].process;
	const struct gp_profile_process *process = &recording->profile->processes.items[index];
	struct gp_process_timing *timing = gp_recording_timing(recording, index);
	struct gp_gap gap = { gp_recording_time(recording, record->time_ns),
			      gp_recording_time(recording, idle->end_ns),
			      gp_min(idle->wall_ns, UINT64_MAX / MOST_GAPS), thread,
			      .is_total = record->flags & GP_SUMMED };

	if (timing->gaps.count >= MOST_GAPS)
		gp_gaps_thin_out(&timing->gaps, timing->marks.first_work_ns, timing->marks.last_work_ns);
	if (process->selected &&
	    !(record->flags & GP_IDLE_EXACT) == !(process->flags & GP_PROCESS_EXACT_IDLE))
		need(recording, gp_gaps_add(&timing->gaps, gap));
}

static gp_gap_list stretch(struct gp_recording *recording, uint64_t start_ns, uint64_t end_ns)
{
	gp_gap_list list = { 0 };

	need(recording,
	     gp_gaps_add(&list, (struct gp_gap){ start_ns, end_ns, .wall_ns = end_ns - start_ns }));
	return list;
}

/* Frees the second. */
static void remove_all(struct gp_recording *recording, gp_gap_list *list, gp_gap_list other)
{
	need(recording, gp_gaps_subtract(list, &other));
	gp_vec_free(&other);
}

static gp_gap_list outside(struct gp_recording *recording, const gp_gap_list *list)
{
	gp_gap_list rest = stretch(recording, 0, GP_NEVER);

	need(recording, gp_gaps_subtract(&rest, list));
	return rest;
}

static gp_gap_list selected_steady(struct gp_recording *recording, uint32_t index)
{
	const struct gp_interval *steady =
		&recording->profile->processes.items[index].phases[GP_PHASE_STEADY];
	const struct gp_windows *windows = gp_process_windows(recording, index);
	gp_gap_list list =
		stretch(recording, steady->counted_from_ns, steady->known ? steady->counted_to_ns : 0);
	gp_gap_list ranges = { 0 };

	if (!windows)
		return list;
	gp_each(window, &windows->timed)
		need(recording,
		     gp_gaps_add(&ranges, (struct gp_gap){ window->start_ns, .end_ns = window->end_ns }));
	remove_all(recording, &list, outside(recording, &ranges));
	gp_vec_free(&ranges);
	return list;
}

/* When the GPU may have had work of this process. */
static gp_gap_list perhaps_busy(struct gp_recording *recording, uint32_t index)
{
	const struct gp_process_timing *timing = gp_recording_timing(recording, index);
	gp_gap_list list =
		stretch(recording,
			has_worked(recording, index) ? timing->marks.first_work_ns : timing->marks.start_ns,
			timing->marks.end_ns);
	gp_gap_list timed = { 0 };

	gp_each(gap, &timing->gaps)
		need(recording, gap->is_total || gp_gaps_add(&timed, *gap));
	remove_all(recording, &list, timed);
	return list;
}

static bool may_share_gpu(const struct gp_recording *recording, uint32_t index, uint32_t other)
{
	const struct gp_profile_process *processes = recording->profile->processes.items;
	const struct gp_interval *steady = &processes[index].phases[GP_PHASE_STEADY];
	const struct gp_marks *marks = &gp_recording_timing(recording, other)->marks;

	return other != index && processes[other].rank == processes[index].rank &&
	       marks->start_ns < steady->end_ns && marks->end_ns > steady->start_ns &&
	       (has_worked(recording, other) ||
		(processes[other].selected && gp_process_missed_calls(&processes[other])));
}

/* Where two are in steady, the time is counted for the one that works longer, and its stacks are the cause.
 */
static bool outranks(const struct gp_recording *recording, uint32_t other, uint32_t index)
{
	const struct gp_profile_process *processes = recording->profile->processes.items;

	return has_worked(recording, other) && (GP_ORDER(processes[other].phases[GP_PHASE_STEADY].wall_ns,
							 processes[index].phases[GP_PHASE_STEADY].wall_ns)
							?: GP_ORDER(index, other)) > 0;
}

/* Where gaps stand for others, the lane has the idle share of the time since the last. */
static void draw(struct gp_recording *recording, uint32_t index, const gp_gap_list *gaps, bool has_examples)
{
	uint64_t from_ns = gaps->count ? gaps->items[0].start_ns : 0, wall_ns = 0;

	gp_each(gap, gaps) {
		struct gp_lane_item item = { gap->start_ns, .end_ns = gap->end_ns };

		wall_ns += gap->wall_ns;
		if (has_examples && wall_ns < GP_IDLE_QUANTUM_NS)
			continue;
		if (has_examples)
			item = (struct gp_lane_item){
				from_ns, gap->end_ns,
				.value = fmin(100,
					      gp_percent((double)wall_ns, (double)(gap->end_ns - from_ns)))
			};
		from_ns = gap->end_ns;
		wall_ns = 0;
		need(recording, !gp_lane_add(recording->profile, has_examples ? &share_lane : &gap_lane,
					     index, gap_lane.name, item));
	}
}

static void count_process(struct gp_recording *recording, uint32_t index, struct gp_idle_time *idle)
{
	const struct gp_profile_process *process = &recording->profile->processes.items[index];
	struct gp_process_timing *timing = gp_recording_timing(recording, index);
	gp_gap_list own = selected_steady(recording, index);
	uint64_t selected_ns = gp_gaps_wall_ns(&own), steady_ns = process->phases[GP_PHASE_STEADY].wall_ns;
	bool has_examples = false, has_totals = false;

	gp_each(gap, &timing->gaps)
		need(recording, gp_gaps_add(&timing->idle, *gap));
	each_process(other, recording)
	{
		if (!may_share_gpu(recording, index, other))
			continue;
		if (outranks(recording, other, index))
			remove_all(recording, &own, selected_steady(recording, other));
		remove_all(recording, &timing->idle, perhaps_busy(recording, other));
		idle->is_lower_bound = true;
	}
	remove_all(recording, &timing->idle, outside(recording, &own));
	idle->steady_ns += steady_ns - gp_min(steady_ns, selected_ns - gp_gaps_wall_ns(&own));
	idle->wall_ns = gp_min(idle->steady_ns, idle->wall_ns + gp_gaps_wall_ns(&timing->idle));
	idle->rare_ns = gp_min(idle->wall_ns, idle->rare_ns + gp_gaps_mark_rare(&timing->idle));
	idle->is_lower_bound |= !(process->flags & GP_PROCESS_EXACT_IDLE) || timing->windows.folded.count;
	gp_vec_free(&own);
	gp_each(gap, &timing->idle) {
		has_examples |= gp_gap_is_example(gap);
		has_totals |= gap->is_total;
		gap->is_unseen = gap->is_total || gp_coverage_lack(recording, gap->start_ns, gap->end_ns);
		idle->unseen_ns += gap->is_unseen && !gap->is_rare ? gap->wall_ns : 0;
	}
	idle->interpolated |= has_examples && !recording->profile->is_whole_run;
	draw(recording, index, &timing->idle, has_examples || has_totals);
}

void gp_idle_count(struct gp_recording *recording)
{
	each_process(index, recording) gp_gaps_settle(&gp_recording_timing(recording, index)->gaps);
	each_process(index, recording)
	{
		const struct gp_profile_process *process = &recording->profile->processes.items[index];
		struct gp_idle_time *idle =
			has_worked(recording, index) && process->phases[GP_PHASE_STEADY].known
				? gp_recording_need(recording,
						    gp_table_get(&recording->profile->idle, &process->rank))
				: NULL;

		if (idle)
			count_process(recording, index, idle);
	}
}
