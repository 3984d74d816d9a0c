#include "output/total_kinds.h"

#include <errno.h>
#include <sys/param.h>

#include "gp_buckets.h"
#include "gp_clock.h"

/* Bounds the memory. What is written early is added up at the next rewrite. */
#define MOST_TOTALS (1U << 18)
#define LIGHTEST_STACK_NS (2 * GP_MS)
#define BIN_BITS 6

#define FIELD(record, type, offset) (*(type *)((char *)(record) + (offset)))

static uint64_t *end_of(const struct gp_record *record)
{
	return (uint64_t *)(record + 1);
}

const struct gp_rec_process *gp_adder_process_of(const struct gp_adder *adder, const struct gp_record *record)
{
	const struct gp_store *store = &adder->set->store;

	for (const uint16_t *offset = gp_record_layout(record->type)->ids; *offset; offset++) {
		gp_id id = FIELD(record, gp_id, *offset);
		const struct gp_rec_thread *thread = gp_store_find_typed(store, id, GP_REC_THREAD);
		const struct gp_rec_process *process =
			gp_store_find_typed(store, thread ? thread->process : id, GP_REC_PROCESS);

		if (process && !(process->entity.record.flags & (GP_PROCESS_FOREIGN | GP_PROCESS_DRIVER)))
			return process;
	}
	return adder->lead;
}

/* The latest phase mark or bound of a pause up to a time. A mark that moves later passes all that is here. */
static uint64_t mark_before(const struct gp_adder *adder, const struct gp_rec_process *process,
			    uint64_t time_ns)
{
	const uint64_t marks[] = {
		process->first_call_ns,	   process->first_work_ns ?: process->last_setup_ns,
		process->last_work_ns,	   process->profiler_start_ns,
		process->profiler_stop_ns, process->context_end_ns,
		process->exit_call_ns,	   process->last_code_ns
	};
	size_t at = gp_bisect(i, adder->pause_bounds.count, adder->pause_bounds.items[i] <= time_ns);
	uint64_t latest_ns = at ? adder->pause_bounds.items[at - 1] : 0;

	for (size_t i = 0; i < GP_COUNT(marks); i++)
		latest_ns = marks[i] <= time_ns ? MAX(latest_ns, marks[i]) : latest_ns;
	return latest_ns;
}

uint64_t gp_adder_slice_start(const struct gp_adder *adder, const struct gp_total_kind *kind,
			      uint64_t time_ns)
{
	unsigned bits = adder->coarseness >= GP_ONE_SLICE ? 0 : kind->slice_bits - 3 * adder->coarseness;
	uint64_t start_ns = adder->set->header.start_ns;

	return time_ns > start_ns ? start_ns + ((time_ns - start_ns) & ~((adder->span_ns >> bits) - 1)) : 0;
}

/* Returns its size. */
static size_t read_key(const struct gp_adder *adder, const struct gp_record *record,
		       uint64_t key[GP_TOTAL_WORDS])
{
	size_t size_bytes = gp_record_layout(record->type)->size_bytes;

	for (size_t i = 0; i < size_bytes / 8; i++)
		key[i] = FIELD(record, uint64_t, 8 * i) & adder->key_masks[record->type][i];
	return size_bytes;
}

/* NULL when memory has run out. Its record is NULL if it is new. */
static struct gp_total *total_for(struct gp_adder *adder, const struct gp_record *record, uint64_t since_ns)
{
	uint64_t wanted[GP_TOTAL_WORDS], found[GP_TOTAL_WORDS];
	size_t size_bytes = read_key(adder, record, wanted);

	for (struct gp_total_key key = { since_ns, (uint32_t)gp_hash(wanted, size_bytes), 0 };;
	     key.collisions++) {
		struct gp_total *total = gp_table_get(&adder->table, &key);

		if (!total || !total->record ||
		    (read_key(adder, total->record, found) == size_bytes &&
		     !memcmp(wanted, found, size_bytes)))
			return total;
	}
}

static void add_bins(struct gp_record *total, const struct gp_record *record,
		     const struct gp_total_kind *kind)
{
	size_t head_bytes = gp_record_layout(record->type)->size_bytes;
	struct gp_duration_bin *bins = &FIELD(total, struct gp_duration_bin, head_bytes);
	uint32_t *count = &FIELD(total, uint32_t, kind->bins);

	for (uint32_t i = 0; i < FIELD(record, uint32_t, kind->bins); i++) {
		struct gp_duration_bin more = (&FIELD(record, struct gp_duration_bin, head_bytes))[i];
		uint32_t at = 0;

		more.each_ns =
			(uint32_t)gp_log_bucket_middle(gp_log_bucket(more.each_ns, BIN_BITS), BIN_BITS);
		while (at < *count &&
		       (bins[at].each_ns != more.each_ns || bins[at].count > UINT32_MAX - more.count))
			at++;
		more.count += at < *count ? bins[at].count : 0;
		bins[at] = more;
		*count = MAX(*count, at + 1);
	}
	total->size_bytes = (uint32_t)(head_bytes + *count * sizeof(*bins));
}

static void add_fields(struct gp_record *total, const struct gp_record *record,
		       const struct gp_total_kind *kind)
{
	total->time_ns = MIN(total->time_ns, record->time_ns);
	*end_of(total) = MAX(*end_of(total), *end_of(record));
	for (const uint8_t *offset = kind->sums; *offset; offset++)
		FIELD(total, uint64_t, *offset) += FIELD(record, uint64_t, *offset);
	for (const uint8_t *offset = kind->highest; *offset; offset++)
		FIELD(total, uint64_t, *offset) =
			MAX(FIELD(total, uint64_t, *offset), FIELD(record, uint64_t, *offset));
	if (kind->add_more)
		kind->add_more(total, record);
	if (kind->bins)
		add_bins(total, record, kind);
}

void gp_adder_write(struct gp_adder *adder, struct gp_total *total)
{
	if (total->record)
		gp_output_file_append(adder->file, adder->set, total->record);
	free(total->record);
	total->record = NULL;
}

void gp_adder_add_to(struct gp_adder *adder, struct gp_total *total, const struct gp_record *record)
{
	const struct gp_total_kind *kind = gp_total_kind_of(adder, record);

	if (total && total->record && total->record->size_bytes + record->size_bytes > GP_MAX_RECORD_BYTES)
		gp_adder_write(adder, total);

	struct gp_record *sum = total ? total->record : NULL;

	if (total && (!sum || kind->bins))
		sum = realloc(sum, (sum ? sum->size_bytes : 0) + record->size_bytes);
	if (!sum) {
		gp_file_set_fail(adder->set, -ENOMEM);
		return;
	}
	if (total->record)
		add_fields(sum, record, kind);
	else
		memcpy(sum, record, record->size_bytes);
	sum->flags |= GP_SUMMED;
	total->record = sum;
}

bool gp_adder_add(struct gp_adder *adder, const struct gp_record *record)
{
	const struct gp_rec_process *process = gp_adder_process_of(adder, record);
	uint64_t mark_ns = mark_before(adder, process, MAX(record->time_ns + 1, *end_of(record)) - 1);

	if (mark_ns > record->time_ns)
		return false;
	mark_ns = MAX(mark_ns, gp_adder_slice_start(adder, gp_total_kind_of(adder, record), record->time_ns));
	gp_adder_add_to(adder, total_for(adder, record, mark_ns), record);
	return true;
}

typedef GP_TABLE(struct frame_weight {
	gp_id key;
	uint64_t weight; /* of the samples in it and beneath it */
}) frame_weights;

static gp_id caller_of(const struct gp_adder *adder, gp_id id)
{
	const struct gp_rec_frame *frame = gp_store_find_typed(&adder->set->store, id, GP_REC_FRAME);

	return frame ? frame->caller : 0;
}

static void weigh_frames(struct gp_adder *adder, frame_weights *weights)
{
	gp_each(total, &adder->table) {
		const struct gp_rec_samples *samples = (const void *)total->record;
		struct frame_weight *frame;

		for (gp_id id = samples && samples->record.type == GP_REC_SAMPLES ? samples->all.stack : 0;
		     id && (frame = gp_table_get(weights, &id)); id = caller_of(adder, id))
			frame->weight += samples->all.weight;
	}
}

/* Its outer frames are shared with many others, and say most. */
static void trim(const struct gp_adder *adder, struct gp_rec_samples *samples, const frame_weights *weights,
		 uint64_t lightest_ns)
{
	for (const struct frame_weight *frame;
	     (frame = gp_table_find(weights, &samples->all.stack)) && frame->weight < lightest_ns;) {
		samples->all.stack = caller_of(adder, frame->key);
		samples->record.flags |= GP_SAMPLE_TRIMMED;
	}
}

static void give_up_light_stacks(struct gp_adder *adder)
{
	uint64_t lightest_ns = LIGHTEST_STACK_NS << 2 * (adder->coarseness - GP_COMMON_STACKS);
	__typeof__(adder->table) old = adder->table;
	frame_weights weights = { 0 };

	weigh_frames(adder, &weights);
	adder->table.table = (struct gp_table){ 0 };
	gp_each(total, &old) {
		if (!total->record || total->key.since_ns == GP_OPEN_WAITS) {
			gp_adder_write(adder, total);
			continue;
		}

		const struct gp_total_kind *kind = gp_total_kind_of(adder, total->record);

		if (total->record->type == GP_REC_SAMPLES)
			trim(adder, (void *)total->record, &weights, lightest_ns);
		if (kind->stack && FIELD(total->record, uint64_t, kind->stack_weight) < lightest_ns)
			FIELD(total->record, gp_id, kind->stack) = 0;
		gp_adder_add_to(adder, total_for(adder, total->record, total->key.since_ns), total->record);
		free(total->record);
	}
	gp_table_free(&old);
	gp_table_free(&weights);
}

static void write_totals(struct gp_adder *adder)
{
	if (adder->coarseness >= GP_COMMON_STACKS)
		give_up_light_stacks(adder);
	gp_each(total, &adder->table)
		gp_adder_write(adder, total);
	gp_table_free(&adder->table);
}

void gp_adder_take(struct gp_adder *adder, const struct gp_record *record, bool keeps)
{
	const struct gp_total_kind *kind = &gp_total_kinds[record->type];
	bool is_taken = false;

	if (kind->take_in_order)
		is_taken = kind->take_in_order(adder, record, keeps);
	else if (!keeps)
		is_taken = kind->take ? kind->take(adder, record)
				      : kind->slice_bits && gp_adder_add(adder, record);
	if (!is_taken)
		gp_output_file_append(adder->file, adder->set, record);
	if (adder->table.count >= MOST_TOTALS)
		write_totals(adder);
}

static void mask_values(uint64_t *mask, const struct gp_total_kind *kind)
{
	memset(mask, 0xff, GP_TOTAL_WORDS * sizeof(*mask));
	memcpy(mask, &(struct gp_record){ .type = UINT16_MAX, .flags = (uint16_t)~GP_SUMMED },
	       sizeof(struct gp_record));
	*end_of((struct gp_record *)mask) = 0;
	for (const uint8_t *offset = kind->sums; *offset; offset++)
		mask[*offset / 8] = 0;
	for (const uint8_t *offset = kind->highest; *offset; offset++)
		mask[*offset / 8] = 0;
	memset((char *)mask + kind->bins, 0, kind->bins ? sizeof(uint32_t) : 0);
	memset((char *)mask + kind->more, 0, kind->more_bytes);
}

static void learn_entity(struct gp_adder *adder, const struct gp_entity *entity)
{
	const struct gp_rec_process *process = (const void *)entity;

	while (entity->record.type == GP_REC_RUN && adder->span_ns < INT64_MAX &&
	       adder->set->header.start_ns + adder->span_ns < entity->record.time_ns)
		adder->span_ns *= 2;
	if (entity->record.type == GP_REC_PROCESS && process->last_work_ns >= adder->lead->last_work_ns)
		adder->lead = process;
	if (entity->record.type != GP_REC_PAUSE || adder->coarseness >= GP_ONE_SLICE)
		return;

	uint64_t *bounds = gp_vec_extend(&adder->pause_bounds, 2);

	if (!bounds) {
		gp_file_set_fail(adder->set, -ENOMEM);
		return;
	}
	bounds[0] = entity->record.time_ns;
	bounds[1] = ((const struct gp_rec_pause *)entity)->end_ns ?: UINT64_MAX;
}

void gp_adder_open(struct gp_adder *adder, struct gp_output_file *file, struct gp_file_set *set,
		   unsigned coarseness)
{
	static const struct gp_rec_process none;

	*adder = (struct gp_adder){ file, set, coarseness, .span_ns = 1U << 30, .lead = &none };
	for (size_t type = 0; type < GP_REC_TYPE_LIMIT; type++)
		mask_values(adder->key_masks[type], &gp_total_kinds[type]);
	gp_each(stored, &set->store.places)
		learn_entity(adder, gp_store_at(&set->store, stored));
}

void gp_adder_close(struct gp_adder *adder)
{
	write_totals(adder);
	gp_each(run, &adder->step_runs)
		gp_adder_write(adder, &run->total);
	gp_table_free(&adder->step_runs);
	gp_vec_free(&adder->pause_bounds);
}
