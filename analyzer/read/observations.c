/* Sums samples, calls, ioctls and allocations into the profile's rows. */
#include <stdio.h>

#include "base/message.h"
#include "model/request_names.h"
#include "model/timeline.h"
#include "read/intervals.h"
#include "read/recording.h"

/* The thread of an observation, if the selection takes it and its CPU; otherwise GP_NONE. */
static uint32_t selected_thread(struct gp_recording *recording, gp_id id, uint32_t cpu)
{
	uint32_t thread = gp_entity_index(recording, id, GP_REC_THREAD);

	if (thread == GP_NONE)
		recording->orphan_count++;
	if (thread == GP_NONE || !recording->profile->threads.items[thread].selected)
		return GP_NONE;
	return gp_selection_lists(recording->reading->selection->cpus, cpu) ? thread : GP_NONE;
}

static struct gp_pieces pieces_of(const struct gp_recording *recording, uint32_t thread, uint64_t start_ns,
				  uint64_t end_ns)
{
	uint32_t process = recording->profile->threads.items[thread].process;

	return gp_pieces_cut(&gp_recording_timing(recording, process)->cuts, recording->reading->selection,
			     gp_recording_time(recording, start_ns), gp_recording_time(recording, end_ns));
}

static uint32_t site_of(struct gp_recording *recording, gp_id id)
{
	return id ? gp_entity_stack(recording, id) : GP_NONE;
}

/* Samples of one stack: a single one, or a histogram's bucket. */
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
	const struct gp_rec_module *module =
		GP_ENTITY_AT(recording, function ? function->module : 0, module, MODULE);
	struct gp_instruction_row
		wanted = { .key = {
				   .address = (function ? function->address : 0) + hits->offset,
				   .module_path = gp_entity_text(recording, module ? module->path : 0),
				   .build_id = gp_entity_text(recording, module ? module->build_id : 0),
				   .function = recording->profile->frames.items[hits->key.stack].key.function,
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

	struct gp_sample_row *row = row_of(recording, table, hits);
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

	uint32_t thread = selected_thread(recording, sample->thread, sample->cpu);

	if (thread == GP_NONE)
		return false;

	struct gp_pieces rest = pieces_of(recording, thread, sample->record.time_ns, UINT64_MAX);

	if (!rest.count || rest.items[0].start_ns != time_ns)
		return false;
	*streak = (struct gp_streak){
		.thread_id = sample->thread,
		.event_id = sample->event,
		.cpu = sample->cpu,
		.start_ns = time_ns,
		.end_ns = rest.items[0].end_ns,
		.key = { thread, GP_NONE, gp_entity_index(recording, sample->event, GP_REC_EVENT),
			 rest.items[0].phase },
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

static void add_sample(struct gp_recording *recording, const struct gp_rec_sample *sample)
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

	if (add_hits(recording, &hits) && recording->profile->bin_ns)
		add_to_series(recording, sample->weight, time_ns);
}

static void add_histogram(struct gp_recording *recording, const struct gp_rec_histogram *histogram)
{
	const struct gp_selection *selection = recording->reading->selection;
	const struct gp_rec_event *event = GP_ENTITY_AT(recording, histogram->event, event, EVENT);
	uint32_t thread = selected_thread(recording, histogram->thread, histogram->cpu);
	size_t bucket_bytes = histogram->bucket_bits / 8;

	if (selection->from_ns || selection->to_ns || !gp_selection_has_phase(selection, GP_PHASE_UNKNOWN))
		recording->reading->error = gp_fail(
			"%s: its samples are a histogram, which has no times; leave out --phase, --from and --to",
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

/* A single call belongs to the phase in which it starts. A fold is split by time. */
static struct gp_pieces pieces_of_tally(const struct gp_recording *recording, uint32_t thread,
					const struct gp_record *record, const struct gp_tally *tally)
{
	return pieces_of(recording, thread, record->time_ns, tally->count > 1 ? tally->end_ns : 0);
}

/* The calls of a fold that fall into one piece, by their numbers in it. */
struct fold_part {
	uint64_t first;
	uint64_t end;
	uint64_t count; /* of the whole fold */
};

static struct fold_part part_of(const struct gp_pieces *pieces, size_t index, const struct gp_tally *tally)
{
	return (struct fold_part){ gp_pieces_before(pieces, tally->count, pieces->items[index].start_ns),
				   gp_pieces_before(pieces, tally->count, pieces->items[index].end_ns),
				   tally->count };
}

static uint64_t amount_in(const struct fold_part *part, uint64_t amount)
{
	return gp_share(amount, part->end, part->count) - gp_share(amount, part->first, part->count);
}

static void add_part(struct gp_totals *totals, const struct fold_part *part, const struct gp_tally *tally)
{
	uint64_t wall_ns = amount_in(part, tally->wall_ns);

	gp_totals_add(totals, &(struct gp_totals){ .count = part->end - part->first,
						   .errors = amount_in(part, tally->errors),
						   .wall_ns = wall_ns,
						   .max_ns = gp_min(tally->max_ns, wall_ns),
						   .interpolated = part->end - part->first != tally->count });
}

static void add_span(struct gp_recording *recording, struct gp_span span, const struct gp_pieces *pieces,
		     const struct gp_tally *tally)
{
	size_t limit = recording->reading->selection->span_limit;

	if (!limit)
		return;
	span.start_ns = pieces->start_ns;
	span.end_ns = gp_max(span.start_ns, gp_recording_time(recording, tally->end_ns));
	span.failed = tally->errors;
	if (tally->count > 1)
		recording->profile->omitted_spans += tally->count;
	else if (gp_spans_add(recording->profile, &span, limit))
		gp_recording_need(recording, NULL);
}

static void add_call(struct gp_recording *recording, const struct gp_rec_call *call)
{
	uint32_t thread = selected_thread(recording, call->thread, call->cpu);

	if (thread == GP_NONE)
		return;

	struct gp_pieces pieces = pieces_of_tally(recording, thread, &call->record, &call->tally);

	if (!pieces.count)
		return;

	GP_KEY(&recording->profile->calls)
	key = { gp_entity_text(recording, call->name),
		gp_entity_string(recording, call->outer_call),
		thread,
		site_of(recording, call->site),
		0,
		call->class };

	for (size_t i = 0; i < pieces.count; i++) {
		struct fold_part part = part_of(&pieces, i, &call->tally);
		struct gp_call_row *row;

		key.phase = pieces.items[i].phase;
		if (part.end == part.first ||
		    !(row = gp_recording_need(recording, gp_table_get(&recording->profile->calls, &key))))
			continue;
		add_part(&row->totals, &part, &call->tally);
		row->totals.expected += amount_in(&part, call->expected);
		row->result = call->tally.errors && call->result ? call->result : row->result;
	}
	add_span(recording,
		 (struct gp_span){ .name = key.name,
				   .thread = thread,
				   .site = key.site,
				   .kind = call->class == GP_CALL_RANGE ? GP_SPAN_RANGE : GP_SPAN_CALL },
		 &pieces, &call->tally);
}

static const char *keep_text(struct gp_recording *recording, const char *text)
{
	return *text ? gp_recording_need(recording,
					 (void *)gp_strings_add(&recording->profile->strings, text))
		     : NULL;
}

static const char *failure_of(struct gp_recording *recording, const struct gp_rec_ioctl *ioctl)
{
	char number[32];

	if (ioctl->status && gp_nvidia_status_name(ioctl->status))
		return keep_text(recording, gp_nvidia_status_name(ioctl->status));
	if (!ioctl->status)
		return ioctl->error_number ? keep_text(recording, strerror(ioctl->error_number)) : NULL;
	snprintf(number, sizeof(number), "status 0x%x", ioctl->status);
	return keep_text(recording, number);
}

static void add_ioctl(struct gp_recording *recording, const struct gp_rec_ioctl *ioctl)
{
	uint32_t thread = selected_thread(recording, ioctl->thread, ioctl->cpu);

	if (thread == GP_NONE)
		return;

	struct gp_pieces pieces = pieces_of_tally(recording, thread, &ioctl->record, &ioctl->tally);
	struct gp_request_name name = gp_request_name(&ioctl->request);
	GP_KEY(&recording->profile->ioctls)
	key = { keep_text(recording, name.name),
		keep_text(recording, name.detail),
		gp_entity_string(recording, ioctl->call),
		gp_entity_string(recording, ioctl->outer_call),
		thread,
		0,
		ioctl->request.family };

	if (!pieces.count || !key.name)
		return;
	for (size_t i = 0; i < pieces.count; i++) {
		struct fold_part part = part_of(&pieces, i, &ioctl->tally);
		struct gp_ioctl_row *row;

		key.phase = (uint16_t)pieces.items[i].phase;
		if (part.end == part.first ||
		    !(row = gp_recording_need(recording, gp_table_get(&recording->profile->ioctls, &key))))
			continue;
		row->flags = gp_ioctl_flags_merge(row, ioctl->record.flags);
		add_part(&row->totals, &part, &ioctl->tally);
		row->cpu_ns += amount_in(&part, ioctl->cpu_ns);
		if (!row->failure && ioctl->tally.errors)
			row->failure = failure_of(recording, ioctl);
	}
	if (!(ioctl->record.flags & GP_IOCTL_UNTIMED))
		add_span(recording,
			 (struct gp_span){ .name = key.name,
					   .detail = key.detail,
					   .thread = thread,
					   .site = GP_NONE,
					   .kind = GP_SPAN_IOCTL },
			 &pieces, &ioctl->tally);
}

static void apply_action(struct gp_allocation_row *row, const struct gp_rec_memory *memory)
{
	uint64_t lifetime_ns = memory->record.time_ns - gp_min(memory->allocated_ns, memory->record.time_ns);

	switch (memory->action) {
	case GP_MEMORY_ALLOCATE:
		row->count++;
		row->peak_bytes = gp_max(row->peak_bytes, memory->amount);
		break;
	case GP_MEMORY_FREE:
		row->freed++;
		row->lifetime_ns += lifetime_ns;
		break;
	case GP_MEMORY_LEAK:
		row->held++;
		row->lifetime_ns += lifetime_ns;
		break;
	case GP_MEMORY_PREFETCH:
		row->prefetches++;
		row->prefetched_bytes += memory->amount;
		break;
	case GP_MEMORY_ADVISE:
		row->advises++;
		break;
	case GP_MEMORY_FAULTS:
		row->faults += memory->amount;
		break;
	}
}

static void add_growth(struct gp_recording *recording, struct gp_allocation_row *row,
		       const struct gp_rec_memory *memory)
{
	const uint64_t *starts_ns = gp_recording_timing(recording, row->key.process)->cuts.starts_ns;
	uint64_t end_ns = gp_min(starts_ns[GP_PHASE_TEARDOWN], recording->end_ns);
	uint64_t middle_ns = starts_ns[GP_PHASE_STEADY] / 2 + end_ns / 2;
	uint64_t time_ns = gp_recording_time(recording, memory->record.time_ns);

	if (memory->action <= GP_MEMORY_FREE && middle_ns <= time_ns && time_ns < end_ns)
		row->late_growth[gp_share(GP_LATE_PARTS, time_ns - middle_ns, end_ns - middle_ns) %
				 GP_LATE_PARTS] += memory->action == GP_MEMORY_ALLOCATE ? 1 : -1;
}

static void add_memory(struct gp_recording *recording, const struct gp_rec_memory *memory)
{
	uint32_t thread = selected_thread(recording, memory->thread, memory->cpu);
	/* An allocation's end goes with its start, so that a phase shows the leaks that it caused. */
	uint64_t time_ns = memory->action <= GP_MEMORY_LEAK ? memory->allocated_ns : memory->record.time_ns;

	if (thread == GP_NONE || memory->kind >= GP_MEMORY_KINDS ||
	    !pieces_of(recording, thread, time_ns, 0).count)
		return;

	GP_KEY(&recording->profile->allocations)
	key = { memory->size_bytes,
		gp_entity_text(recording, memory->call),
		recording->profile->threads.items[thread].process,
		site_of(recording, memory->site),
		memory->kind,
		memory->allocation_flags };
	struct gp_allocation_row *row = gp_table_get(&recording->profile->allocations, &key);

	if (!gp_recording_need(recording, row))
		return;
	apply_action(row, memory);
	add_growth(recording, row, memory);
}

int gp_observations_add(void *context, const struct gp_record *record)
{
	struct gp_recording *recording = context;

	switch (record->type) {
	case GP_REC_SAMPLE:
		add_sample(recording, (const void *)record);
		break;
	case GP_REC_CALL:
		add_call(recording, (const void *)record);
		break;
	case GP_REC_IOCTL:
		add_ioctl(recording, (const void *)record);
		break;
	case GP_REC_COUNTER:
		gp_counters_add(recording, (const void *)record);
		break;
	case GP_REC_MEMORY:
		add_memory(recording, (const void *)record);
		break;
	case GP_REC_HISTOGRAM:
		add_histogram(recording, (const void *)record);
		break;
	}
	return recording->reading->error;
}
