/* Sums samples and histograms by thread, stack, event and phase. */
#include "model/timeline.h"
#include "model/waits.h"
#include "read/observations.h"

/* Samples of one stack: a single one, a total, or a histogram's bucket. */
struct hits {
	struct gp_sample_key key;
	gp_id stack_id;
	uint32_t offset;
	uint32_t cpu;
	uint16_t flags;
	uint64_t count;
	double weight;
	bool saturated;
};

static void add_instruction(struct gp_recording *recording, const struct hits *hits)
{
	const struct gp_rec_frame *frame = GP_ENTITY_AT(recording, hits->stack_id, frame, FRAME);
	const struct gp_rec_function *function =
		GP_ENTITY_AT(recording, frame ? frame->function : 0, function, FUNCTION);
	uint32_t stack = hits->key.stack;

	/* An instruction belongs to the function that holds it. */
	for (const struct gp_rec_function *inner = function;
	     inner && inner->entity.record.flags & GP_FUNCTION_INLINED && frame->caller < frame->entity.id &&
	     (frame = GP_ENTITY_AT(recording, frame->caller, frame, FRAME));) {
		inner = GP_ENTITY_AT(recording, frame->function, function, FUNCTION);
		stack = gp_entity_stack(recording, frame->entity.id);
	}
	if (stack == GP_NONE)
		return;

	const struct gp_rec_module *module =
		GP_ENTITY_AT(recording, function ? function->module : 0, module, MODULE);
	struct gp_instruction_row
		wanted = { .key = {
				   .address = (function ? function->address : 0) + hits->offset,
				   .module_path = gp_entity_text(recording, module ? module->path : 0),
				   .build_id = gp_entity_text(recording, module ? module->build_id : 0),
				   .function = recording->profile->frames.items[stack].key.function,
				   .event = hits->key.event,
				   .cpu = hits->cpu,
				   .module_flags = module ? module->entity.record.flags : 0,
			   } };
	struct gp_instruction_row *row =
		gp_recording_need(recording, gp_table_get(&recording->profile->instructions, &wanted.key));

	if (!row)
		return;
	row->function_address = function ? function->address : 0;
	row->count += hits->count;
	row->weight += hits->weight;
	row->saturated |= hits->saturated;
}

static struct gp_sample_row *trimmed_row_of(struct gp_recording *recording, gp_sample_table *table,
					    struct hits *hits)
{
	hits->key.stack = gp_wait_stack(recording->profile, gp_observed_site(recording, hits->stack_id),
					"[rare stacks]", GP_CODE_LABEL);
	hits->stack_id = 0;
	return gp_recording_need(recording,
				 hits->key.stack == GP_NONE ? NULL : gp_table_get(table, &hits->key));
}

/* Fills in the key's stack. NULL after an error. */
static struct gp_sample_row *row_of(struct gp_recording *recording, gp_sample_table *table, struct hits *hits)
{
	size_t known_count = recording->sampled_stacks.count;
	struct gp_sampled_stack *known =
		gp_recording_need(recording, gp_table_get(&recording->sampled_stacks, &hits->stack_id));

	if (known && recording->sampled_stacks.count > known_count)
		known->stack = gp_entity_stack(recording, hits->stack_id);
	if (!known || recording->reading->error)
		return NULL;
	hits->key.stack = known->stack;

	struct gp_sample_row *row = known->row < table->count ? &table->items[known->row] : NULL;

	if (row && row->key.stack == known->stack && row->key.thread == hits->key.thread &&
	    row->key.event == hits->key.event && row->key.phase == hits->key.phase)
		return row;
	row = gp_recording_need(recording, gp_table_get(table, &hits->key));
	known->row = row ? (uint32_t)(row - table->items) : 0;
	return row;
}

/* Returns whether they are among the samples that percentages refer to. */
static bool add_hits(struct gp_recording *recording, struct hits *hits)
{
	struct gp_profile *profile = recording->profile;
	uint32_t process = profile->threads.items[hits->key.thread].process;
	bool is_driver = profile->processes.items[process].flags & GP_PROCESS_DRIVER;
	gp_sample_table *table = is_driver ? &profile->driver_samples : &profile->samples;

	recording->orphan_count += hits->key.event == GP_NONE;
	if (hits->key.event == GP_NONE)
		return false;

	struct gp_sample_row *row =
		(hits->flags & GP_SAMPLE_TRIMMED ? trimmed_row_of : row_of)(recording, table, hits);
	struct gp_event *event = &profile->events.items[hits->key.event];

	if (!row)
		return false;
	row->count += hits->count;
	row->weight += hits->weight;
	/* Other programs' user stacks are never copied, so they are not cut either. */
	if (!(hits->flags & GP_SAMPLE_NO_USER) && gp_process_is_ours(&profile->processes.items[process])) {
		row->user_stacks += hits->count;
		row->whole_stacks += hits->flags & GP_SAMPLE_WHOLE ? hits->count : 0;
	}
	if (hits->saturated &&
	    gp_profile_note(
		    profile, "saturated",
		    "a bucket of %s overflowed, so its function's share is too low; 'gpuprof prof' names it",
		    event->key.name))
		gp_recording_need(recording, NULL);
	if (is_driver)
		return false;
	event->whole_weight += hits->weight;
	if (recording->reading->selection->keep_instructions)
		add_instruction(recording, hits);
	if (event->selected && hits->cpu != GP_CPU_UNKNOWN) {
		struct gp_cpu_row *cpu = gp_table_get(&profile->cpus, &(GP_KEY(&profile->cpus)){ hits->cpu });

		if (gp_recording_need(recording, cpu))
			cpu->samples += hits->count;
	}
	return event->selected;
}

/* Returns false for a sample that the selection leaves out. */
static bool join_streak(struct gp_recording *recording, const struct gp_rec_sample *sample, uint64_t time_ns)
{
	struct gp_streak *streak = &recording->streak;

	if (streak->thread_id == sample->thread && streak->event_id == sample->event &&
	    streak->cpu == sample->cpu && streak->start_ns <= time_ns && time_ns < streak->end_ns)
		return true;

	uint32_t thread = gp_observed_thread(recording, sample->thread, sample->cpu);

	if (thread == GP_NONE)
		return false;

	struct gp_piece rest = gp_observed_from(recording, thread, sample->record.time_ns);

	if (!rest.end_ns)
		return false;
	*streak = (struct gp_streak){
		.thread_id = sample->thread,
		.event_id = sample->event,
		.cpu = sample->cpu,
		.start_ns = time_ns,
		.end_ns = rest.end_ns,
		.key = { thread, GP_NONE, gp_entity_index(recording, sample->event, GP_REC_EVENT),
			 rest.phase },
	};
	return true;
}

static void add_to_series(struct gp_recording *recording, uint64_t weight, uint64_t time_ns)
{
	struct gp_profile *profile = recording->profile;
	struct gp_streak *streak = &recording->streak;
	uint16_t flags = profile->events.items[streak->key.event].flags;
	/* A sample stands for the time before it; as points, samples would beat against the slices. */
	uint64_t start_ns = time_ns - (flags & GP_EVENT_TIME ? gp_min(weight, time_ns) : 0);

	if (streak->bin_start_ns <= start_ns && time_ns < streak->bin_end_ns) {
		profile->series.items[streak->series_row].value += (double)weight;
		return;
	}

	struct gp_series_row point = { .key = { profile->threads.items[streak->key.thread].process,
						streak->key.thread, streak->key.event,
						(uint32_t)(time_ns / profile->bin_ns) },
				       .value = (double)weight };

	if (gp_series_add(profile, &point, start_ns, time_ns + 1))
		gp_recording_need(recording, NULL);

	const struct gp_series_row *row = gp_table_find(&profile->series, &point.key);

	if (!row || flags & GP_EVENT_GAUGE)
		return;
	streak->series_row = (size_t)(row - profile->series.items);
	streak->bin_start_ns = point.key.bin * profile->bin_ns;
	streak->bin_end_ns = streak->bin_start_ns + profile->bin_ns;
}

void gp_observe_sample(struct gp_recording *recording, const struct gp_rec_sample *sample)
{
	uint64_t time_ns = gp_recording_time(recording, sample->record.time_ns);

	if (!join_streak(recording, sample, time_ns))
		return;

	struct hits hits = {
		.key = recording->streak.key,
		.stack_id = sample->stack,
		.offset = sample->offset,
		.cpu = sample->cpu,
		.flags = sample->record.flags,
		.count = 1,
		.weight = (double)sample->weight,
	};

	bool is_selected = add_hits(recording, &hits);

	if (is_selected && recording->profile->bin_ns)
		add_to_series(recording, sample->weight, time_ns);
	if (is_selected)
		gp_idle_add_sample(recording, hits.key, time_ns, sample->weight);

	struct gp_sighting *last = &recording->profile->threads.items[hits.key.thread].last_seen;

	if (time_ns > last->time_ns && !(hits.flags & GP_SAMPLE_NO_USER))
		*last = (struct gp_sighting){ time_ns, hits.key.stack, GP_NONE, false };
}

void gp_observe_samples(struct gp_recording *recording, const struct gp_rec_samples *samples)
{
	struct gp_profile *profile = recording->profile;
	const struct gp_rec_sample *all = &samples->all;
	uint32_t thread = gp_observed_thread(recording, all->thread, all->cpu);

	if (thread == GP_NONE)
		return;

	struct gp_pieces pieces =
		gp_observed_pieces(recording, thread, samples->record.time_ns, samples->end_ns);

	gp_each(piece, &pieces) {
		struct hits hits = {
			.key = { thread, GP_NONE, gp_entity_index(recording, all->event, GP_REC_EVENT),
				 piece->phase },
			.stack_id = all->stack,
			.offset = all->offset,
			.cpu = all->cpu,
			.flags = samples->record.flags,
			.count = gp_piece_part(&pieces, piece, samples->count),
			.weight = (double)gp_piece_part(&pieces, piece, all->weight),
		};
		struct gp_series_row point = { .key = { profile->threads.items[thread].process, thread,
							hits.key.event, 0 },
					       .value = hits.weight };

		if (hits.weight <= 0 || !add_hits(recording, &hits))
			continue;
		profile->stackless_weight += hits.flags & GP_SAMPLE_TRIMMED ? hits.weight : 0;
		if (profile->bin_ns && gp_series_add(profile, &point, piece->start_ns, piece->end_ns))
			gp_recording_need(recording, NULL);
	}
}

void gp_observe_histogram(struct gp_recording *recording, const struct gp_rec_histogram *histogram)
{
	const struct gp_selection *selection = recording->reading->selection;
	const struct gp_rec_event *event = GP_ENTITY_AT(recording, histogram->event, event, EVENT);
	uint32_t thread = gp_observed_thread(recording, histogram->thread, histogram->cpu);
	size_t bucket_bytes = histogram->bucket_bits / 8;

	if (selection->from_ns || selection->to_ns || selection->range ||
	    !gp_selection_has_phase(selection, GP_PHASE_UNKNOWN))
		recording->reading->error = gp_fail(
			"%s: its samples are a histogram, which has no times; leave out --phase, --range, --from and --to",
			recording->file->path);
	for (uint32_t i = 0; thread != GP_NONE && i < GP_HISTOGRAM_BUCKETS && !recording->reading->error;
	     i++) {
		uint32_t count = 0;

		memcpy(&count, histogram->buckets + i * bucket_bytes, bucket_bytes);
		if (count)
			add_hits(recording,
				 &(struct hits){
					 .key = { thread, GP_NONE,
						  gp_entity_index(recording, histogram->event, GP_REC_EVENT),
						  GP_PHASE_UNKNOWN },
					 .stack_id = histogram->stack,
					 .offset = histogram->offset + i,
					 .cpu = histogram->cpu,
					 .flags = GP_SAMPLE_NO_USER,
					 .count = count,
					 .weight = (double)count * (double)(event ? event->period : 0),
					 .saturated = count == (bucket_bytes == 2 ? UINT16_MAX : UINT32_MAX),
				 });
	}
}
