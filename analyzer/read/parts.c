#include "read/parts.h"

#include <math.h>

#include "read/observations.h"
#include "read/steps.h"

/* A call this slow was in no range that was brief enough to be folded. */
#define BRIEF_NS 100000U

enum place {
	OUTSIDE,
	INSIDE,
	UNSURE
};

struct gp_tallied gp_tallied_call(const struct gp_rec_call *call)
{
	return (struct gp_tallied){ { call->thread, call->name, call->outer_call,
				      .number = call->class == GP_CALL_RANGE, .detail = call->work },
				    call->record.time_ns,
				    &call->tally,
				    call->cpu,
				    .is_range = call->class == GP_CALL_RANGE };
}

struct gp_tallied gp_tallied_ioctl(const struct gp_rec_ioctl *ioctl)
{
	const struct gp_request *request = &ioctl->request;

	return (struct gp_tallied){ { ioctl->thread, ioctl->call, ioctl->outer_call, 1U + request->family,
				      request->number, request->detail },
				    ioctl->record.time_ns,
				    &ioctl->tally,
				    ioctl->cpu,
				    .is_range = false };
}

/* An instant counts as one nanosecond. */
static struct gp_piece time_of(const struct gp_recording *recording, const struct gp_tallied *tallied)
{
	uint64_t start_ns = gp_recording_time(recording, tallied->start_ns);

	return (struct gp_piece){ .start_ns = start_ns,
				  .end_ns = gp_max(start_ns + 1,
						   gp_recording_time(recording, tallied->tally->end_ns)) };
}

/* A call counts with what it has in the ranges. Another range counts only if it lies wholly within one. */
static enum place place_of(const struct gp_windows *windows, const struct gp_tallied *tallied,
			   struct gp_piece time)
{
	const struct gp_window *timed = gp_window_after(&windows->timed, time.start_ns);
	const struct gp_window *folded = gp_window_after(&windows->folded, time.start_ns);
	bool meets_timed = timed && timed->start_ns < time.end_ns;
	bool meets_folded = folded && folded->start_ns < time.end_ns;

	if (meets_timed && timed->start_ns <= time.start_ns && time.end_ns <= timed->end_ns)
		return INSIDE;
	if (tallied->tally->count > 1)
		return meets_timed || meets_folded ? UNSURE : OUTSIDE;
	if (meets_timed)
		return tallied->is_range ? OUTSIDE : INSIDE;
	return meets_folded && tallied->tally->wall_ns < BRIEF_NS ? UNSURE : OUTSIDE;
}

int gp_parts_learn(void *context, const struct gp_record *record)
{
	struct gp_recording *recording = context;

	if ((record->type != GP_REC_CALL && record->type != GP_REC_IOCTL) || record->flags & GP_SUMMED)
		return recording->reading->error;

	struct gp_tallied tallied = record->type == GP_REC_CALL ? gp_tallied_call((const void *)record)
								: gp_tallied_ioctl((const void *)record);
	uint32_t thread = gp_entity_index(recording, tallied.kind.thread, GP_REC_THREAD);
	const struct gp_windows *windows = thread != GP_NONE ? gp_thread_windows(recording, thread) : NULL;
	struct gp_piece time = time_of(recording, &tallied);
	enum place place = windows ? place_of(windows, &tallied, time) : OUTSIDE;
	struct gp_kind_estimate *estimate =
		place != OUTSIDE
			? gp_recording_need(recording, gp_table_get(&recording->estimates, &tallied.kind))
			: NULL;
	double count = (double)tallied.tally->count;

	if (estimate && place == UNSURE) {
		estimate->unsure += count;
	} else if (estimate) {
		estimate->inside += count;
		estimate->in_exact +=
			count * gp_window_after(&windows->timed, time.start_ns)->own.exact_count;
	}
	return recording->reading->error;
}

/* How many of a record's calls were in the ranges, when its times do not tell. Each range is taken to hold as
 * many of that kind as the exact ones do on average. Without any of those, time is all there is to go by. */
static uint64_t estimate_count(struct gp_recording *recording, const struct gp_tallied *tallied,
			       uint32_t thread, struct gp_piece time)
{
	const struct gp_windows *windows = gp_thread_windows(recording, thread);
	const struct gp_profile_thread *owner = &recording->profile->threads.items[thread];
	struct gp_cover life = gp_windows_cover_all(windows, owner->start_ns, owner->end_ns);
	struct gp_kind_estimate *estimate =
		gp_recording_need(recording, gp_table_get(&recording->estimates, &tallied->kind));
	double share = gp_windows_cover_all(windows, time.start_ns, time.end_ns).wall_ns /
		       (double)(time.end_ns - time.start_ns);
	double count = (double)tallied->tally->count;

	if (!estimate)
		return 0;
	if (estimate->unsure > 0 && life.exact_count > 0)
		share = (estimate->in_exact / life.exact_count * life.count - estimate->inside) /
			estimate->unsure;
	count *= fmax(0, fmin(share, 1));
	if (tallied->is_repeat)
		return (uint64_t)ceil(count);
	estimate->owed += count;
	count = fmax(0, fmin(round(estimate->owed), 1e19));
	estimate->owed -= count;
	return gp_min((uint64_t)count, tallied->tally->count);
}

static void clip_single(struct gp_parts *parts, const struct gp_pieces *stretch,
			const struct gp_windows *windows)
{
	uint64_t length_ns = parts->end_ns - parts->start_ns;

	parts->start_ns = stretch->items[0].start_ns;
	parts->end_ns = stretch->items[stretch->count - 1].end_ns;

	uint64_t kept_ns = parts->end_ns - parts->start_ns;

	if (windows)
		kept_ns = (uint64_t)round(
			gp_windows_cover(&windows->timed, parts->start_ns, parts->end_ns).wall_ns);
	if (windows && kept_ns)
		parts->start_ns =
			gp_max(parts->start_ns, gp_window_after(&windows->timed, parts->start_ns)->start_ns);
	parts->items[0] = (struct gp_part){ .of_counts = { 0, 1, 1 }, .of_times = { 0, kept_ns, length_ns } };
	parts->count = kept_ns != 0;
}

static void keep_single(struct gp_parts *parts, const struct gp_recording *recording,
			const struct gp_cuts *cuts, const struct gp_windows *windows)
{
	const struct gp_selection *selection = recording->reading->selection;
	static const struct gp_selection times_only;
	struct gp_pieces stretch = gp_pieces_cut(cuts, &times_only, parts->start_ns, parts->end_ns);

	if (stretch.count)
		clip_single(parts, &stretch, windows);

	struct gp_pieces start = gp_pieces_cut(cuts, selection, parts->start_ns, 0);

	parts->items[0].phase = start.items[0].phase;
	parts->count = gp_min(parts->count, start.count);
}

/* Calls follow the steps more closely than the clock, above all in the warm-up. loop may be NULL. */
static uint64_t calls_before(const struct gp_pieces *pieces, const struct gp_loop *loop, uint64_t count,
			     uint64_t time_ns)
{
	return loop ? gp_loop_calls_before(loop, pieces->start_ns, pieces->end_ns, count, time_ns)
		    : gp_pieces_before(pieces, count, time_ns);
}

static void split_fold(struct gp_parts *parts, const struct gp_pieces *pieces, const struct gp_loop *loop,
		       uint64_t kept_count, uint64_t count, bool is_unsure)
{
	gp_each(piece, pieces) {
		struct gp_fraction calls = { calls_before(pieces, loop, kept_count, piece->start_ns),
					     calls_before(pieces, loop, kept_count, piece->end_ns), count };

		/* An estimate of none has a row too, since an absent row is a certain 0. */
		if (calls.end > calls.first || is_unsure)
			parts->items[parts->count++] =
				(struct gp_part){ piece->phase, calls, calls,
						  is_unsure || calls.end - calls.first != count };
	}
}

struct gp_parts gp_parts_of(struct gp_recording *recording, const struct gp_tallied *tallied)
{
	struct gp_piece time = time_of(recording, tallied);
	struct gp_parts parts = { .thread = gp_observed_thread(recording, tallied->kind.thread, tallied->cpu),
				  time.start_ns,
				  time.end_ns };
	uint64_t count = tallied->tally->count;

	if (parts.thread == GP_NONE || !count)
		return parts;

	const struct gp_windows *windows = gp_thread_windows(recording, parts.thread);
	const struct gp_cuts *cuts =
		&gp_recording_timing(recording, recording->profile->threads.items[parts.thread].process)
			 ->cuts;
	bool is_filtered = recording->reading->selection->range &&
			   !(tallied->is_range && gp_range_match(recording, tallied->kind.name)->is_filter);
	enum place place = is_filtered ? place_of(windows, tallied, time) : INSIDE;

	if (place == INSIDE && count == 1)
		keep_single(&parts, recording, cuts, is_filtered ? windows : NULL);
	if (place == OUTSIDE || (place == INSIDE && count == 1))
		return parts;

	struct gp_pieces pieces =
		gp_pieces_cut(cuts, recording->reading->selection, time.start_ns, time.end_ns);
	bool is_unsure = place == UNSURE && pieces.count;

	recording->reading->ranges.has_estimates |= is_unsure;
	split_fold(&parts, &pieces,
		   gp_selection_has_steps(recording->reading->selection)
			   ? gp_thread_timing(recording, parts.thread)->loop
			   : NULL,
		   is_unsure ? estimate_count(recording, tallied, parts.thread, time) : count, count,
		   is_unsure);
	return parts;
}

struct gp_totals gp_part_totals(const struct gp_part *part, const struct gp_tally *tally, uint16_t flags)
{
	uint64_t wall_ns = gp_fraction_of(part->of_times, tally->wall_ns);
	uint64_t count = gp_fraction_of(part->of_counts, tally->count);
	uint64_t resumed = flags & GP_TALLY_RESUMED ? count : 0;
	uint64_t left = flags & GP_TALLY_ABANDONED ? count : 0;

	return (struct gp_totals){ .count = count - resumed,
				   .abandoned = (int64_t)(left - resumed),
				   .errors = gp_fraction_of(part->of_counts, tally->errors),
				   .wall_ns = wall_ns,
				   .max_ns = gp_min(tally->max_ns, wall_ns),
				   .interpolated = part->is_estimate };
}
