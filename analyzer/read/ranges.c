/* Finds the NVTX ranges that the selection names, and says what the recording cannot tell about them. */
#include <math.h>

#include "base/units.h"
#include "gp_clock.h"
#include "read/observations.h"

/* Counters are read up to a quarter of a second apart. */
#define COUNTED_WINDOW_NS GP_SECOND

const struct gp_range_match *gp_range_match(struct gp_recording *recording, gp_id name)
{
	static const struct gp_range_match none;
	const struct gp_selection *selection = recording->reading->selection;
	size_t known_count = recording->range_matches.count;
	struct gp_range_match *match =
		gp_recording_need(recording, gp_table_get(&recording->range_matches, &name));

	if (match && recording->range_matches.count > known_count) {
		match->is_steady =
			gp_selection_names_range(selection->steady_range, gp_entity_text(recording, name));
		match->is_step =
			gp_selection_names_range(selection->steps_range, gp_entity_text(recording, name));
		match->is_filter =
			gp_selection_names_range(selection->range, gp_entity_text(recording, name));
	}
	return match ?: &none;
}

static void widen_steady(struct gp_marks *marks, uint64_t start_ns, uint64_t end_ns)
{
	marks->steady_start_ns = gp_min(marks->steady_start_ns, start_ns);
	marks->steady_end_ns = gp_max(marks->steady_end_ns == GP_NEVER ? 0 : marks->steady_end_ns, end_ns);
}

static void add_window(struct gp_recording *recording, uint32_t process, const struct gp_rec_call *call,
		       uint64_t start_ns, uint64_t end_ns)
{
	struct gp_windows *windows = &gp_recording_timing(recording, process)->windows;
	gp_window_list *list = call->tally.count > 1 ? &windows->folded : &windows->timed;
	struct gp_window *window = gp_recording_need(recording, gp_vec_push(list));

	if (window)
		*window = (struct gp_window){ start_ns, gp_max(end_ns, start_ns + 1),
					      .own = { (double)call->tally.wall_ns, (double)call->tally.count,
						       call->tally.count == 1 &&
							       call->record.flags & GP_CALL_BOUNDS_FOLDS } };
}

int gp_ranges_find(void *context, const struct gp_record *record)
{
	struct gp_recording *recording = context;
	const struct gp_rec_call *call = (const struct gp_rec_call *)record;
	uint32_t thread = record->type == GP_REC_CALL && call->class == GP_CALL_RANGE
				  ? gp_entity_index(recording, call->thread, GP_REC_THREAD)
				  : GP_NONE;

	if (thread == GP_NONE)
		return recording->reading->error;

	const struct gp_range_match *match = gp_range_match(recording, call->name);
	uint32_t process = recording->profile->threads.items[thread].process;
	uint64_t start_ns = gp_recording_time(recording, record->time_ns);
	uint64_t end_ns = gp_recording_time(recording, call->tally.end_ns);

	recording->reading->found_range |= match->is_steady;
	if (match->is_steady)
		widen_steady(&gp_recording_timing(recording, process)->marks, start_ns, end_ns);
	recording->reading->ranges.has_totals |= match->is_filter && record->flags & GP_SUMMED;
	if (match->is_filter && !(record->flags & GP_SUMMED))
		add_window(recording, process, call, start_ns, end_ns);
	return recording->reading->error;
}

/* Makes each phase's wall time that of the ranges in it, and tells whether the process has any. */
static bool narrow_phases(struct gp_recording *recording, struct gp_profile_process *process,
			  const struct gp_process_timing *timing)
{
	struct gp_range_reading *found = &recording->reading->ranges;
	struct gp_pieces life = gp_pieces_cut(&timing->cuts, recording->reading->selection, 0, GP_NEVER);
	const struct gp_windows *windows = &timing->windows;
	struct gp_cover all = gp_windows_cover_all(windows, 0, GP_NEVER);

	gp_each(piece, &life) {
		struct gp_interval *interval = &process->phases[piece->phase];
		struct gp_cover cover = gp_windows_cover_all(windows, piece->start_ns, piece->end_ns);

		interval->wall_ns = gp_min(interval->wall_ns, (uint64_t)round(cover.wall_ns));
		found->count += cover.count;
		found->brief_count +=
			gp_windows_cover(&windows->folded, piece->start_ns, piece->end_ns).count;
	}
	found->has_any |= all.count > 0;
	found->lacks_counters |= all.count > 1 && all.wall_ns < all.count * COUNTED_WINDOW_NS;
	recording->needs_estimates |= all.exact_count > 0 && all.exact_count < all.count;
	return all.count > 0;
}

void gp_ranges_narrow(struct gp_recording *recording)
{
	struct gp_profile *profile = recording->profile;

	for (uint32_t i = recording->first_process; i < profile->processes.count; i++) {
		struct gp_profile_process *process = &profile->processes.items[i];
		struct gp_process_timing *timing = gp_recording_timing(recording, i);

		gp_windows_settle(&timing->windows);
		if (process->selected && gp_process_is_ours(process))
			process->selected = narrow_phases(recording, process, timing);
	}
	gp_each(thread, &profile->threads)
		thread->selected &= profile->processes.items[thread->process].selected;
}

static void drop_counters(struct gp_profile *profile)
{
	size_t count = 0;

	gp_table_free(&profile->counters);
	gp_each(row, &profile->series)
		if (row->key.thread != GP_NONE)
			profile->series.items[count++] = *row;
	profile->series.count = count;
}

int gp_ranges_finish(struct gp_reading *reading, const char *path)
{
	const struct gp_range_reading *found = &reading->ranges;
	struct gp_profile *profile = reading->profile;
	uint64_t count = (uint64_t)fmin(round(found->count), 1e19);
	uint64_t brief_count = (uint64_t)fmin(ceil(found->brief_count - 1e-6), (double)count);
	int err = 0;

	if (!found->has_any && found->has_totals)
		return gp_fail("--range: %s keeps only totals of '%s'; record with a larger GPUPROF_MAX_SIZE",
			       path, reading->selection->range);
	if (!found->has_any)
		return gp_fail(
			"--range: %s has no finished NVTX range '%s'%s; 'gpuprof report --all' lists those that it has",
			path, reading->selection->range,
			reading->selection->processes || reading->selection->ranks ? " in those processes"
										   : "");
	profile->is_in_ranges = true;
	if (brief_count)
		err = gp_profile_note(
			profile, "range-brief",
			"%s of the %s ranges were under 100 us and too frequent to be kept one by one, so samples and allocations are of the others only; a longer range around them has them all",
			gp_count_text(brief_count).text, gp_count_text(count).text);
	if (!err && found->has_estimates)
		err = gp_profile_note(
			profile, "range-estimated",
			"the ranges came too fast for each to have its own counts, so those of fast calls in them are estimates; a run with at most 1,000 of them, or ten a second, has exact ones");
	if (!err && found->lacks_counters) {
		drop_counters(profile);
		err = gp_profile_note(
			profile, "range-counters",
			"the ranges are too short for CPU time and other counters to be read for each; the samples show where their CPU time went");
	}
	return err ? gp_fail_memory() : 0;
}
