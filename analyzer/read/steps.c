#include "read/steps.h"

#include "base/unit_text.h"
#include "read/observations.h"

/* The warm-up is early, so later ones are not needed. */
#define MOST_SETUPS 65536U

bool gp_steps_are_possible(const struct gp_recording *recording)
{
	bool did_work = false;

	for (size_t i = recording->first_process; i < recording->profile->processes.count; i++)
		did_work |= recording->profile->processes.items[i].did_work;
	return did_work || recording->reading->selection->steps_range;
}

static struct gp_loop *loop_of(struct gp_recording *recording, uint32_t thread)
{
	struct gp_process_timing *timing = gp_thread_timing(recording, thread);
	struct gp_profile *profile = recording->profile;

	if (timing->loop || !gp_recording_need(recording, timing->loop = calloc(1, sizeof(*timing->loop))))
		return timing->loop;
	if (!gp_recording_need(recording, gp_vec_push(&profile->loops))) {
		free(timing->loop);
		return timing->loop = NULL;
	}
	timing->loop->process = profile->threads.items[thread].process;
	timing->loop->is_from_ranges = recording->reading->selection->steps_range;
	return profile->loops.items[profile->loops.count - 1] = timing->loop;
}

/* The row's times are the host's. */
static void add_row(struct gp_recording *recording, struct gp_step_row row,
		    const struct gp_duration_bin *bins)
{
	struct gp_loop *loop = row.count ? loop_of(recording, row.thread) : NULL;

	if (!loop)
		return;
	row.start_ns = gp_recording_time(recording, row.start_ns);
	row.end_ns = gp_max(row.start_ns, gp_recording_time(recording, row.end_ns));
	row.count = gp_min(row.count, UINT32_MAX);
	row.wall_ns = gp_min(row.wall_ns, INT64_MAX);
	row.max_ns = gp_min(row.max_ns, INT64_MAX);
	row.first_bin = (uint32_t)loop->bins.count;
	if (row.count == 1) {
		row.wall_ns = row.max_ns = row.end_ns - row.start_ns;
		row.bin_count = 0;
	}
	if (row.bin_count && gp_recording_need(recording, gp_vec_extend(&loop->bins, row.bin_count)))
		memcpy(loop->bins.items + row.first_bin, bins, row.bin_count * sizeof(*bins));
	if (!recording->reading->error && gp_recording_need(recording, gp_vec_push(&loop->rows)))
		loop->rows.items[loop->rows.count - 1] = row;
}

static void withdraw(struct gp_loop *loop, uint64_t since_ns)
{
	for (; loop && loop->rows.count; loop->rows.count--) {
		const struct gp_step_row *last = &loop->rows.items[loop->rows.count - 1];

		/* Its middle, since one tick that is converted twice may give two times. */
		if (last->start_ns + last->end_ns < 2 * since_ns)
			return;
		loop->bins.count = last->first_bin;
	}
}

static void find_steps(struct gp_recording *recording, const struct gp_rec_steps *steps, uint32_t thread)
{
	if (steps->record.flags & GP_STEPS_WITHDRAWN)
		withdraw(gp_thread_timing(recording, thread)->loop,
			 gp_recording_time(recording, steps->record.time_ns));
	add_row(recording,
		(struct gp_step_row){ steps->record.time_ns, steps->end_ns, steps->wall_ns, steps->max_ns,
				      .count = steps->count, steps->launches, steps->copies, steps->waits,
				      steps->stall_ns, thread, steps->loop, .bin_count = steps->bin_count },
		steps->bins);
}

static void find_durations(struct gp_recording *recording, const struct gp_rec_durations *durations,
			   uint32_t thread)
{
	struct gp_step_row row = { durations->record.time_ns, durations->end_ns, .thread = thread,
				   .bin_count = durations->bin_count };

	for (const struct gp_duration_bin *bin = durations->bins; bin < durations->bins + row.bin_count;
	     bin++) {
		row.count += bin->count;
		row.wall_ns += (uint64_t)bin->count * bin->each_ns;
		row.max_ns = gp_max(row.max_ns, bin->each_ns);
	}
	add_row(recording, row, durations->bins);
}

static void find_call(struct gp_recording *recording, const struct gp_rec_call *call, uint32_t thread)
{
	struct gp_process_timing *timing = gp_thread_timing(recording, thread);

	if (call->class == GP_CALL_RANGE && gp_range_match(recording, call->name)->is_step &&
	    !(call->record.flags & GP_CALL_DURATIONS))
		add_row(recording,
			(struct gp_step_row){ call->record.time_ns, call->tally.end_ns, call->tally.wall_ns,
					      call->tally.max_ns, .count = call->tally.count,
					      .thread = thread },
			NULL);
	if ((call->class == GP_CALL_MODULE || call->class == GP_CALL_ALLOCATION) && call->tally.count == 1 &&
	    timing->setups_ns.count < MOST_SETUPS &&
	    gp_recording_need(recording, gp_vec_push(&timing->setups_ns)))
		timing->setups_ns.items[timing->setups_ns.count - 1] =
			gp_recording_time(recording, call->record.time_ns);
}

void gp_steps_find(struct gp_recording *recording, const struct gp_record *record)
{
	const struct gp_rec_steps *steps = (const void *)record;
	const struct gp_rec_call *call = (const void *)record;
	const struct gp_rec_durations *durations = (const void *)record;
	uint32_t thread = gp_entity_index(recording,
					  record->type == GP_REC_STEPS	     ? steps->thread
					  : record->type == GP_REC_CALL	     ? call->thread
					  : record->type == GP_REC_DURATIONS ? durations->thread
									     : 0,
					  GP_REC_THREAD);

	if (thread == GP_NONE)
		return;
	if (record->type == GP_REC_CALL)
		find_call(recording, call, thread);
	if (record->type == GP_REC_STEPS && !recording->reading->selection->steps_range)
		find_steps(recording, steps, thread);
	if (record->type == GP_REC_DURATIONS && gp_range_match(recording, durations->name)->is_step)
		find_durations(recording, durations, thread);
}

static int by_time(const void *left, const void *right)
{
	return GP_ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Leaves no time if the loop has none of those steps. */
static void narrow(struct gp_marks *marks, const struct gp_loop *loop, const struct gp_selection *selection)
{
	uint64_t first =
		gp_max(selection->first_step, selection->after_warmup && loop ? loop->warmup_count : 0);
	uint64_t end = loop ? gp_min(loop->count, selection->steps ? selection->end_step : UINT64_MAX) : 0;

	marks->from_ns = first < end ? gp_max(marks->from_ns, gp_loop_start_ns(loop, first)) : 0;
	marks->to_ns = first < end ? gp_min(marks->to_ns, gp_loop_end_ns(loop, end - 1)) : 0;
}

void gp_steps_narrow(struct gp_recording *recording)
{
	const struct gp_selection *selection = recording->reading->selection;
	const struct gp_loop *leader = NULL;
	uint64_t most_ns = 0;

	gp_each(timing, &recording->timings) {
		gp_vec_sort(&timing->setups_ns, by_time);
		if (timing->loop &&
		    gp_loop_settle(timing->loop, timing->setups_ns.items, timing->setups_ns.count))
			gp_recording_need(recording, NULL);
		gp_vec_free(&timing->setups_ns);
		timing->loop = timing->loop && timing->loop->count ? timing->loop : NULL;

		uint64_t span_ns = timing->loop ? gp_loop_end_ns(timing->loop, timing->loop->count - 1) -
							  gp_loop_start_ns(timing->loop, 0)
						: 0;

		leader = timing->loop && span_ns >= most_ns ? timing->loop : leader;
		most_ns = gp_max(most_ns, span_ns);
	}
	/* A process without steps, such as a loader's worker, follows the one whose steps took longest. */
	gp_each(timing, &recording->timings)
		if (gp_selection_has_steps(selection))
			narrow(&timing->marks, timing->loop ?: leader, selection);
}

/* A step counts if its middle is in the selected time, and any of it in steady and in the ranges. */
static double selected_share(const struct gp_recording *recording, const struct gp_process_timing *timing,
			     const struct gp_step_row *row)
{
	const struct gp_windows *windows = gp_process_windows(recording, timing->loop->process);
	const struct gp_cuts *cuts = &timing->cuts;
	uint64_t from_ns = gp_max(row->start_ns, cuts->from_ns), to_ns = gp_min(row->end_ns, cuts->to_ns);
	uint64_t middle_ns = (row->start_ns + row->end_ns) / 2;

	if (row->end_ns <= cuts->starts_ns[GP_PHASE_STEADY] ||
	    row->start_ns >= cuts->starts_ns[GP_PHASE_TEARDOWN] ||
	    (windows && !(gp_windows_cover_all(windows, row->start_ns, row->end_ns).wall_ns > 0)))
		return 0;
	if (row->count == 1)
		return cuts->from_ns <= middle_ns && middle_ns < cuts->to_ns;
	return from_ns < to_ns ? (double)(to_ns - from_ns) / (double)(row->end_ns - row->start_ns) : 0;
}

void gp_steps_measure(struct gp_recording *recording)
{
	gp_each(timing, &recording->timings) {
		const struct gp_profile_process *process =
			timing->loop ? &recording->profile->processes.items[timing->loop->process] : NULL;

		if (!process || !process->selected ||
		    !gp_profile_has_phase(recording->profile, GP_PHASE_STEADY))
			continue;
		gp_each(row, &timing->loop->rows)
			row->selected = selected_share(recording, timing, row);
		if (gp_loop_measure(timing->loop, &process->phases[GP_PHASE_STEADY]))
			gp_recording_need(recording, NULL);
		recording->has_steps |= timing->loop->figures.rest_count > 0;
		recording->has_slow_steps |= timing->loop->slow.count > 0;
	}
}

int gp_steps_finish(const struct gp_reading *reading, const char *path)
{
	const struct gp_selection *selection = reading->selection;
	const char *option = selection->steps ? "--steps" : "--after-warmup";
	const struct gp_loop *longest = NULL;

	gp_each(loop, &reading->profile->loops)
		if ((*loop)->count > (longest ? longest->count : 0))
			longest = *loop;
	if (!longest && selection->steps_range)
		return gp_fail(
			"--steps-range: %s has no finished NVTX range '%s'; 'gpuprof report --all' lists those that it has",
			path, selection->steps_range);
	if (!gp_selection_has_steps(selection))
		return 0;
	if (!longest)
		return gp_fail(
			"%s: no steps were found in %s; name an NVTX range with --steps-range, or use --from and --to",
			option, path);
	if (selection->first_step >= longest->count)
		return gp_fail("--steps %s: %s has steps 0 to %s", selection->steps, path,
			       COUNT(longest->count - 1));
	if (selection->steps && selection->after_warmup && selection->end_step <= longest->warmup_count)
		return gp_fail(
			"--steps %s: those are all in the warm-up of %s, which --after-warmup leaves out",
			selection->steps, path);
	return 0;
}
