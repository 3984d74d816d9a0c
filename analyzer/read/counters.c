/* Splits counter readings by phase. Totals stay exact; a split between two readings is marked. */
#include <math.h>

#include "gp_clock.h"
#include "model/timeline.h"
#include "read/observations.h"

/* A thread reads its counters just beside a phase mark, which is as good as on it. */
#define BESIDE_NS (100 * GP_US)

struct owner {
	uint32_t process; /* GP_NONE for the machine */
	uint32_t thread;
	const struct gp_cuts *cuts;
	uint64_t start_ns;
	uint64_t end_ns;
};

static bool is_first_on_host(struct gp_recording *recording, uint32_t event)
{
	struct gp_reading *reading = recording->reading;
	GP_KEY(&reading->machine_counters)
	key = { recording->profile->runs.items[recording->run].host, event };
	size_t count = reading->machine_counters.count;
	struct gp_machine_counter *first = gp_table_get(&reading->machine_counters, &key);

	if (gp_recording_need(recording, first) && reading->machine_counters.count > count)
		first->run = recording->run;
	return first && first->run == recording->run;
}

/* False if the selection leaves the owner out. */
static bool find_owner(struct gp_recording *recording, gp_id id, uint32_t event, struct owner *owner)
{
	const struct gp_profile *profile = recording->profile;
	uint32_t thread = gp_entity_index(recording, id, GP_REC_THREAD);
	uint32_t process = thread != GP_NONE ? profile->threads.items[thread].process
					     : gp_entity_index(recording, id, GP_REC_PROCESS);
	uint32_t timed_process = id ? process : recording->lead_process;

	if (timed_process == GP_NONE) {
		recording->orphan_count += id != 0;
		return false;
	}

	const struct gp_process_timing *timing = gp_recording_timing(recording, timed_process);

	*owner = (struct owner){ process, thread, &timing->cuts, timing->marks.start_ns,
				 timing->marks.end_ns };
	if (!id)
		return is_first_on_host(recording, event);
	if (thread == GP_NONE)
		return profile->processes.items[process].selected && !recording->reading->selection->threads;
	owner->start_ns = profile->threads.items[thread].start_ns;
	owner->end_ns = profile->threads.items[thread].end_ns;
	return profile->threads.items[thread].selected;
}

static struct gp_counter_row *row_of(struct gp_recording *recording, const struct owner *owner,
				     uint32_t event, enum gp_phase phase)
{
	GP_KEY(&recording->profile->counters) key = { owner->process, owner->thread, event, phase };
	struct gp_counter_row *row = gp_table_get(&recording->profile->counters, &key);

	if (gp_recording_need(recording, row))
		row->interpolated |= recording->lacks_cpus;
	return row;
}

/* A recording leaves out the readings in which a count stood still. That says nothing of exit, where the
 * kernel has stopped a thread's counters. */
static void add_zero_rows(struct gp_recording *recording, const struct gp_rec_counter *counter,
			  const struct owner *owner, uint32_t event)
{
	GP_KEY(&recording->counters_seen) key = { counter->owner, counter->event };
	size_t seen_count = recording->counters_seen.count;

	if (!gp_recording_need(recording, gp_table_get(&recording->counters_seen, &key)) ||
	    recording->counters_seen.count == seen_count)
		return;

	struct gp_pieces life =
		gp_pieces_cut(owner->cuts, recording->reading->selection, owner->start_ns, owner->end_ns);

	gp_each(piece, &life)
		if (piece->phase != GP_PHASE_EXIT)
			row_of(recording, owner, event, piece->phase);
}

static bool is_inside(const struct gp_pieces *pieces, uint64_t time_ns)
{
	return time_ns > pieces->start_ns + BESIDE_NS && time_ns + BESIDE_NS < pieces->end_ns;
}

static void add_piece(struct gp_recording *recording, const struct gp_rec_counter *counter,
		      const struct gp_rec_event *event, struct gp_counter_row *row,
		      const struct gp_pieces *pieces, const struct gp_piece *piece)
{
	bool is_gauge = event->entity.record.flags & GP_EVENT_GAUGE;
	double scale = isnormal(event->scale) && fabs(event->scale) < 1e30 ? event->scale : 1;
	uint64_t count = is_gauge ? counter->value
				  : gp_pieces_before(pieces, counter->value, piece->end_ns) -
					    gp_pieces_before(pieces, counter->value, piece->start_ns);
	struct gp_series_row point = { .key = { row->key.process, GP_NONE, row->key.event, 0 },
				       .value = (double)count * scale };

	row->count = is_gauge ? gp_max(row->count, count) : row->count + count;
	row->paused_count += is_gauge ? 0 : gp_paused_part(recording, pieces, piece, counter->value);
	row->value = (double)row->count * scale;
	row->scaled |= counter->record.flags & GP_COUNTER_SCALED;
	row->interpolated |= counter->record.flags & GP_COUNTER_SPREAD;
	row->interpolated |=
		!is_gauge && counter->value &&
		(pieces->windows || is_inside(pieces, piece->start_ns) || is_inside(pieces, piece->end_ns));
	if (recording->profile->bin_ns &&
	    gp_series_add(recording->profile, &point, piece->start_ns, piece->end_ns))
		gp_recording_need(recording, NULL);
}

/* The machine counts on through gpuprof's own wait and past the program's end, which are in no phase. */
static void trim_to_exit(const struct gp_recording *recording, struct gp_pieces *pieces)
{
	const struct gp_profile_process *lead = &recording->profile->processes.items[recording->lead_process];
	const struct gp_interval *exit = &lead->phases[GP_PHASE_EXIT];
	struct gp_piece *last = pieces->count ? &pieces->items[pieces->count - 1] : NULL;

	if (!last || last->phase != GP_PHASE_EXIT)
		return;
	last->start_ns = gp_max(last->start_ns, exit->start_ns + gp_min(lead->end_wait_ns, exit->end_ns));
	last->end_ns = gp_min(last->end_ns, exit->end_ns);
	pieces->count -= last->start_ns >= last->end_ns;
}

void gp_observe_counter(struct gp_recording *recording, const struct gp_rec_counter *counter)
{
	const struct gp_selection *selection = recording->reading->selection;
	const struct gp_known_entity *known = gp_entity_find(recording, counter->event, GP_REC_EVENT);
	struct owner owner;

	recording->orphan_count += !known;
	if (!known || !known->is_counted || recording->reading->ranges.lacks_counters ||
	    !gp_selection_lists(selection->cpus, recording->file->header.cpu) ||
	    !find_owner(recording, counter->owner, known->index - 1, &owner))
		return;

	const struct gp_rec_event *event = gp_entity_record(recording, known);
	struct gp_pieces pieces =
		gp_pieces_cut(owner.cuts, selection, gp_recording_time(recording, counter->record.time_ns),
			      gp_recording_time(recording, counter->end_ns));

	pieces.windows = gp_process_windows(recording, owner.process);
	if (!counter->owner)
		trim_to_exit(recording, &pieces);
	if (!(event->entity.record.flags & GP_EVENT_GAUGE))
		add_zero_rows(recording, counter, &owner, known->index - 1);
	gp_each(piece, &pieces) {
		if (pieces.windows &&
		    gp_windows_cover_all(pieces.windows, piece->start_ns, piece->end_ns).wall_ns <= 0)
			continue;

		struct gp_counter_row *row = row_of(recording, &owner, known->index - 1, piece->phase);

		if (row)
			add_piece(recording, counter, event, row, &pieces, piece);
	}
}
