/* Works out which time was sampled, and which is kept only as totals, and says what follows from that. */
#include <math.h>

#include "base/units.h"
#include "gp_records.h"
#include "read/observations.h"

#define LISTED_STRETCHES 3U

static int by_start(const void *a, const void *b)
{
	return GP_ORDER(((const struct gp_window *)a)->start_ns, ((const struct gp_window *)b)->start_ns);
}

uint64_t gp_paused_part(const struct gp_recording *recording, const struct gp_pieces *pieces,
			const struct gp_piece *piece, uint64_t amount)
{
	const struct gp_window *pause = gp_window_after(&recording->pauses, piece->start_ns);
	uint64_t part = 0;

	for (; pause && pause < recording->pauses.items + recording->pauses.count &&
	       pause->start_ns < piece->end_ns;
	     pause++)
		part += gp_piece_part(
			pieces,
			&(struct gp_piece){ .start_ns = gp_max(pause->start_ns, piece->start_ns),
					    .end_ns = gp_min(pause->end_ns, piece->end_ns) },
			amount);
	return part;
}

static void measure_paused(struct gp_recording *recording, uint32_t index, struct gp_interval *phase)
{
	struct gp_piece all = { .start_ns = phase->counted_from_ns, .end_ns = phase->counted_to_ns };
	struct gp_pieces pieces = { all.start_ns, all.end_ns,
				    .windows = gp_process_windows(recording, index) };

	if (phase->wall_ns)
		phase->paused_ns = gp_min(
			phase->wall_ns, gp_paused_part(recording, &pieces, &all, all.end_ns - all.start_ns));
}

void gp_coverage_find_pauses(struct gp_recording *recording)
{
	uint64_t last_end_ns = 0;

	gp_each(known, &recording->entities) {
		const struct gp_rec_pause *rec = gp_entity_record(recording, known);
		struct gp_window *pause =
			known->type == GP_REC_PAUSE
				? gp_recording_need(recording, gp_vec_push(&recording->pauses))
				: NULL;

		if (pause)
			*pause = (struct gp_window){
				gp_recording_time(recording, rec->entity.record.time_ns),
				.end_ns = rec->end_ns ? gp_recording_time(recording, rec->end_ns) : GP_NEVER
			};
	}
	gp_vec_sort(&recording->pauses, by_start);
	gp_each(pause, &recording->pauses) {
		pause->start_ns = gp_max(pause->start_ns, last_end_ns);
		last_end_ns = pause->end_ns = gp_max(pause->end_ns, pause->start_ns);
	}
	for (uint32_t i = recording->first_process; i < recording->profile->processes.count; i++)
		for (enum gp_phase phase = 0; phase <= GP_PHASE_EXIT; phase++)
			measure_paused(recording, i, &recording->profile->processes.items[i].phases[phase]);
}

/* GP_NONE if the selection leaves it out. The machine follows the process that leads. */
static uint32_t process_of(const struct gp_recording *recording, const struct gp_record *record)
{
	const struct gp_profile *profile = recording->profile;

	for (const uint16_t *offset = gp_record_layout(record->type)->ids; *offset; offset++) {
		gp_id id = *(const gp_id *)((const char *)record + *offset);
		uint32_t thread = gp_entity_index(recording, id, GP_REC_THREAD);
		uint32_t process = thread != GP_NONE ? profile->threads.items[thread].process
						     : gp_entity_index(recording, id, GP_REC_PROCESS);

		if (process != GP_NONE)
			return profile->processes.items[process].selected ? process : GP_NONE;
	}
	return recording->lead_process;
}

static bool is_divided(const struct gp_selection *selection, const struct gp_cuts *cuts,
		       const struct gp_pieces *pieces)
{
	const struct gp_piece *first = pieces->items;
	bool moves_phases =
		selection->moves_steady_start || selection->moves_steady_end || selection->steady_range;
	bool is_whole = first->start_ns == pieces->start_ns && first->end_ns == pieces->end_ns;

	if (pieces->windows) {
		double inside_ns =
			gp_windows_cover_all(pieces->windows, pieces->start_ns, pieces->end_ns).wall_ns;

		if (inside_ns > 0 && inside_ns < (double)(pieces->end_ns - pieces->start_ns))
			return true;
	}
	return !is_whole &&
	       (moves_phases || cuts->from_ns > pieces->start_ns || cuts->to_ns < pieces->end_ns);
}

void gp_coverage_note_total(struct gp_recording *recording, uint64_t host_start_ns, uint64_t host_end_ns)
{
	recording->totals_from_ns = gp_min(recording->totals_to_ns ? recording->totals_from_ns : GP_NEVER,
					   gp_recording_time(recording, host_start_ns));
	recording->totals_to_ns = gp_max(recording->totals_to_ns, gp_recording_time(recording, host_end_ns));
}

const char *gp_coverage_lack(const struct gp_recording *recording, uint64_t start_ns, uint64_t end_ns)
{
	uint64_t middle_ns = start_ns / 2 + end_ns / 2;
	const struct gp_window *pause = gp_window_after(&recording->pauses, middle_ns);

	if (pause && pause->start_ns <= middle_ns)
		return "not known: sampling was paused";
	return recording->totals_from_ns <= middle_ns && middle_ns < recording->totals_to_ns
		       ? "not known: only totals were kept of this time"
		       : NULL;
}

bool gp_coverage_takes_total(struct gp_recording *recording, const struct gp_record *record)
{
	const struct gp_selection *selection = recording->reading->selection;
	const struct gp_rec_call *call = (const void *)record;
	const uint64_t *end_ns = gp_record_end((struct gp_record *)record);
	uint32_t process = process_of(recording, record);

	if (!end_ns || process == GP_NONE)
		return true;

	const struct gp_cuts *cuts = &gp_recording_timing(recording, process)->cuts;
	struct gp_pieces pieces =
		gp_pieces_cut(cuts, selection, gp_recording_time(recording, record->time_ns),
			      gp_recording_time(recording, *end_ns));

	pieces.windows = gp_process_windows(recording, process);
	/* A call may have lasted far into the detail, but these two cannot. */
	if (record->type == GP_REC_SAMPLES || record->type == GP_REC_COUNTER)
		gp_coverage_note_total(recording, record->time_ns, *end_ns);
	recording->reading->has_totals |= pieces.count != 0;
	recording->reading->splits_totals |= pieces.count && is_divided(selection, cuts, &pieces);
	return !selection->range || record->type != GP_REC_CALL || call->class != GP_CALL_RANGE ||
	       !gp_range_match(recording, call->name)->is_filter;
}

static void add_stretch(struct gp_recording *recording, gp_stretch_list *list,
			const struct gp_lane_kind *lane, uint64_t start_ns, uint64_t end_ns)
{
	const struct gp_selection *selection = recording->reading->selection;
	struct gp_stretch stretch = { recording->run, gp_max(start_ns, selection->from_ns),
				      gp_min(gp_min(end_ns, recording->end_ns),
					     selection->to_ns ?: GP_NEVER) };

	if (stretch.start_ns >= stretch.end_ns)
		return;
	if (list && gp_recording_need(recording, gp_vec_push(list)))
		list->items[list->count - 1] = stretch;
	if (lane && gp_lane_add(recording->profile, lane, recording->lead_process, lane->name,
				(struct gp_lane_item){ stretch.start_ns, .end_ns = stretch.end_ns }))
		gp_recording_need(recording, NULL);
}

void gp_coverage_finish(struct gp_recording *recording)
{
	static const struct gp_lane_kind paused = { .name = "not sampled" },
					 summed = { .name = "totals only" };
	struct gp_profile *profile = recording->profile;
	uint64_t start_ns = recording->offset_ns;

	gp_each(pause, &recording->pauses) {
		add_stretch(recording, &profile->sampled, NULL, start_ns, pause->start_ns);
		add_stretch(recording, NULL, &paused, pause->start_ns, pause->end_ns);
		start_ns = pause->end_ns;
	}
	add_stretch(recording, &profile->sampled, NULL, start_ns, GP_NEVER);
	add_stretch(recording, &profile->summed, &summed, recording->totals_from_ns, recording->totals_to_ns);
}

/* Rounded inwards, or outwards, so that it can be given to --from and --to. */
static struct gp_sentence stretch_text(const struct gp_stretch *stretch, bool rounds_inwards)
{
	double start_ms = (double)stretch->start_ns / GP_MS, end_ms = (double)stretch->end_ns / GP_MS;

	return gp_sentence("from %.3fs to %.3fs", (rounds_inwards ? ceil(start_ms) : floor(start_ms)) / 1000,
			   (rounds_inwards ? floor(end_ms) : ceil(end_ms)) / 1000);
}

/* Those of the first recording that has any. */
static struct gp_sentence list_text(const struct gp_profile *profile, const gp_stretch_list *list)
{
	struct gp_sentence text = { "" };
	size_t count = 0;

	for (; count < list->count && list->items[count].run == list->items[0].run; count++)
		if (count < LISTED_STRETCHES)
			text = gp_sentence("%s%s%s", text.text, count ? ", " : "",
					   stretch_text(&list->items[count], list == &profile->sampled).text);
	if (count > LISTED_STRETCHES)
		text = gp_sentence("%s and in %zu more stretches", text.text, count - LISTED_STRETCHES);
	if (profile->runs.count > 1)
		text = gp_sentence(
			"%s (in %s; --json has every rank's)", text.text,
			gp_text_clip(basename(profile->runs.items[list->items[0].run].path), 60).text);
	return text;
}

/* Some formats have no place for a note. */
static int tell(struct gp_reading *reading, const char *code, struct gp_sentence text)
{
	gp_warn("%s", text.text);
	return gp_profile_note(reading->profile, code, "%s", text.text) ? gp_fail_memory() : 0;
}

static int tell_of_pauses(struct gp_reading *reading)
{
	const struct gp_profile *profile = reading->profile;

	if (!gp_profile_was_paused(profile, GP_PHASE_COUNT))
		return 0;
	if (!profile->sampled.count || gp_profile_was_all_paused(profile, GP_PHASE_COUNT))
		return tell(
			reading, "paused",
			gp_sentence(
				"sampling was paused throughout, so functions and waits were not measured; calls, counters and phases are exact"));
	return tell(
		reading, "paused",
		gp_sentence(
			"sampled only %s, so functions, stacks and waits are of that time, which --from and --to can select; calls, counters and phases are exact throughout",
			list_text(profile, &profile->sampled).text));
}

int gp_coverage_tell(struct gp_reading *reading)
{
	struct gp_profile *profile = reading->profile;
	int err = tell_of_pauses(reading);

	if (!gp_measured(profile, GP_HAS_SAMPLES))
		profile->sampled.count = 0;
	if (!err && reading->ranges.has_totals)
		err = tell(
			reading, "totals-estimated",
			gp_sentence(
				"--range leaves out the ranges of which only totals were kept to stay within GPUPROF_MAX_SIZE; select the rest with --from or --to"));
	else if (!err && reading->splits_totals)
		err = tell(
			reading, "totals-estimated",
			gp_sentence(
				"the figures are estimates: the filters divide a stretch of which only totals were kept to stay within GPUPROF_MAX_SIZE; select all of it or none, as 'gpuprof report' shows it"));
	else if (!err && profile->summed.count && reading->has_totals)
		err = tell(
			reading, "totals",
			gp_sentence(
				"to stay within GPUPROF_MAX_SIZE, exact totals were kept in place of the detail %s",
				list_text(profile, &profile->summed).text));
	if (!err && profile->stackless_weight > 0)
		err = tell(
			reading, "rare-stacks",
			gp_sentence(
				"the totals had no room for rare stacks, so %.1f%% of the samples lack their inner frames, and brief waits and calls their stacks; raise GPUPROF_MAX_SIZE",
				gp_percent(profile->stackless_weight, gp_profile_whole_weight(profile))));
	return err;
}
