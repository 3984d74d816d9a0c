/* Reads a host's launches, copies and waits, and writes the steps that are found in them. */
#include "sources/calls/calls.h"
#include "sources/calls/stepper.h"

/* A step has a record of its own if it is among a loop's first, long, or unusually slow. */
#define FIRST_STEPS 10000U
#define MOST_FRESH_STARTS 24U
#define LONG_STEP_MS 250U
#define SLOW_CREDIT 1000U /* and then one a second */
/* A fold is written at each flush, and in a long job at this interval. */
#define FOLD_SHARE 1000U
#define LONGEST_FOLD_MS 2000U
#define BIN_BITS 6U
#define BUCKETS ((64U - BIN_BITS + 1) << BIN_BITS)
#define MOST_BINS 1000U
#define BATCH 4096U
/* An entry that stays unwritten this long was left by a jump. */
#define PATIENCE_NS GP_SECOND

_Static_assert(GP_SEQUENCE_THREADS == GP_ACT_THREADS && GP_WORK_LIMIT <= GP_SEQUENCE_INDEX_MASK + 1 &&
		       GP_CALL_NAME_LIMIT <= GP_SEQUENCE_INDEX_MASK + 1,
	       "an entry's fields are wide enough");

/* Times are ticks. */
struct fold {
	struct gp_found_step sum;
	uint64_t wall, max;
	uint32_t count, bin_count;
	uint16_t bins[MOST_BINS]; /* the buckets in use */
	uint32_t buckets[BUCKETS];
};

enum meaning {
	UNREAD,
	KNOWN,
	IGNORED
};

struct gp_sequence {
	struct gp_calls_process *state;
	struct gp_stepper stepper;
	struct fold fold;
	uint64_t read;		 /* entries */
	uint64_t stuck_since_ns; /* at the next of them, or 0 */
	uint64_t ticks_per_ms, first_start, usual, longest, slow_paid;
	uint32_t first_loop; /* differs from that of the program before an exec */
	uint32_t loop_count, fresh_starts, first_steps_left;
	gp_id threads[GP_SEQUENCE_THREADS];
	GP_TABLE(struct { uint32_t key; }) names; /* numbers the kernels and graphs */
	struct {
		gp_symbol symbol;
		uint16_t meaning;
	} symbols[UINT16_MAX + 1]; /* by the low bits of an entry's word */
};

void gp_sequence_name_thread(struct gp_calls_process *state, const struct gp_thread *thread)
{
	uint32_t tag = thread->shared ? *(const volatile uint32_t *)&thread->shared->calls.sequence_tag : 0;

	if (tag && state->sequence)
		state->sequence->threads[(tag >> GP_SEQUENCE_THREAD_SHIFT) % GP_SEQUENCE_THREADS] =
			thread->rec.entity.id;
}

static gp_id thread_id(struct gp_sequence *sequence, uint16_t number)
{
	if (!sequence->threads[number])
		gp_each(thread, &sequence->state->process->threads)
			gp_sequence_name_thread(sequence->state, *thread);
	return sequence->threads[number] ?: sequence->state->first_thread;
}

static void write_fold(struct gp_sequence *sequence)
{
	const struct gp_calls_process *state = sequence->state;
	const struct gp_ticks *ticks = &gp_calls_of(state->collector)->ticks;
	struct fold *fold = &sequence->fold;
	uint64_t room[GP_MAX_RECORD_BYTES / sizeof(uint64_t)];
	struct gp_rec_steps *rec = (void *)room;

	if (!fold->count)
		return;
	*rec = (struct gp_rec_steps){ GP_RECORD(steps, STEPS),
				      .record.time_ns = gp_calls_time_ns(state, fold->sum.start),
				      .end_ns = gp_calls_time_ns(state, fold->sum.end),
				      .wall_ns = gp_ticks_length_ns(ticks, fold->wall),
				      .max_ns = gp_ticks_length_ns(ticks, fold->max),
				      .launches = fold->sum.launches,
				      .copies = fold->sum.copies,
				      .waits = fold->sum.waits,
				      .stall_ns = gp_ticks_length_ns(ticks, fold->sum.stall),
				      .thread = thread_id(sequence, fold->sum.thread),
				      .loop = fold->sum.loop + sequence->first_loop,
				      .count = fold->count,
				      .bin_count = fold->count > 1 ? fold->bin_count : 0 };
	for (uint32_t i = 0; i < fold->bin_count; i++) {
		uint64_t each_ns = gp_ticks_length_ns(ticks, gp_log_bucket_middle(fold->bins[i], BIN_BITS));

		rec->bins[i] = (struct gp_duration_bin){ (uint32_t)each_ns, fold->buckets[fold->bins[i]] };
		fold->buckets[fold->bins[i]] = 0;
	}
	/* One step's length follows from its times. */
	if (fold->count == 1)
		rec->wall_ns = rec->max_ns = 0;
	rec->record.size_bytes += rec->bin_count * sizeof(*rec->bins);
	gp_writer_put(state->collector->writer, GP_CPU_UNKNOWN, &rec->record);
	fold->count = fold->bin_count = 0;
}

static void add_to_fold(struct fold *fold, const struct gp_found_step *step)
{
	uint64_t wall = step->end - step->start;
	unsigned bucket = gp_log_bucket(wall, BIN_BITS);

	if (!fold->count++) {
		fold->sum = (struct gp_found_step){ .start = step->start,
						    .loop = step->loop,
						    .thread = step->thread };
		fold->wall = fold->max = 0;
	}
	fold->sum.end = step->end;
	fold->sum.launches += step->launches;
	fold->sum.copies += step->copies;
	fold->sum.waits += step->waits;
	fold->sum.stall += step->stall;
	fold->wall += wall;
	fold->max = wall > fold->max ? wall : fold->max;
	if (!fold->buckets[bucket]++)
		fold->bins[fold->bin_count++] = (uint16_t)bucket;
}

static void start_afresh(struct gp_sequence *sequence)
{
	if (sequence->fresh_starts++ < MOST_FRESH_STARTS)
		sequence->first_steps_left = FIRST_STEPS;
	sequence->usual = sequence->longest = 0;
}

static bool deserves_record(struct gp_sequence *sequence, const struct gp_found_step *step)
{
	uint64_t wall = step->end - step->start, usual = sequence->usual ?: wall;
	uint64_t second = 1000 * sequence->ticks_per_ms;

	/* This follows the median. */
	sequence->usual = wall > usual ? usual + usual / 64 + 1 : usual - usual / 64;
	if (sequence->first_steps_left) {
		sequence->first_steps_left--;
		return true;
	}
	if (wall >= LONG_STEP_MS * sequence->ticks_per_ms)
		return true;
	if (wall < usual + usual / 2 || wall < usual + sequence->ticks_per_ms / 10)
		return false;
	if (wall > sequence->longest + sequence->longest / 8) {
		sequence->longest = wall;
		return true;
	}
	if (sequence->slow_paid > step->end + SLOW_CREDIT * second)
		return false;
	sequence->slow_paid = (sequence->slow_paid > step->end ? sequence->slow_paid : step->end) + second;
	return true;
}

static void put_step(void *context, const struct gp_found_step *step)
{
	struct gp_sequence *sequence = context;
	struct fold *fold = &sequence->fold;

	if (step->loop >= sequence->loop_count) {
		sequence->loop_count = step->loop + 1;
		start_afresh(sequence);
	}
	bool is_alone = deserves_record(sequence, step);

	if (is_alone || fold->sum.loop != step->loop || fold->bin_count == MOST_BINS)
		write_fold(sequence);
	add_to_fold(fold, step);
	if (is_alone)
		write_fold(sequence);
	sequence->first_start = sequence->first_start ?: step->start;
}

static void withdraw_steps(void *context, uint64_t since)
{
	struct gp_sequence *sequence = context;
	struct gp_rec_steps rec = { GP_RECORD(steps, STEPS), .record.flags = GP_STEPS_WITHDRAWN,
				    .thread = sequence->state->first_thread };

	write_fold(sequence);
	rec.end_ns = rec.record.time_ns = gp_calls_time_ns(sequence->state, since);
	gp_writer_put(sequence->state->collector->writer, GP_CPU_UNKNOWN, &rec.record);
	start_afresh(sequence);
}

static unsigned number_of(struct gp_sequence *sequence, uint32_t name)
{
	__typeof__(sequence->names.items) known = gp_table_get(&sequence->names, &name);

	sequence->stepper.has_failed |= !known;
	return known ? (unsigned)(known - sequence->names.items) : 0;
}

/* False for work that a graph has captured, which runs nothing. */
static bool find_symbol(struct gp_sequence *sequence, uint16_t what, gp_symbol *symbol)
{
	const struct gp_calls_process *state = sequence->state;
	uint16_t index = what & GP_SEQUENCE_INDEX_MASK;
	char name[GP_CALL_NAME_BYTES];

	if (!(what & GP_SEQUENCE_SUBMITS)) {
		bool is_for_event = gp_calls_copy_name(state, index, name) && strstr(name, "Event");

		*symbol = gp_symbol_of(is_for_event ? GP_SYMBOL_EVENT_WAIT : GP_SYMBOL_WAIT, 0);
		return true;
	}
	struct gp_work work;

	memcpy(&work, &state->process->shared->calls.work.works[index % GP_WORK_LIMIT], sizeof(work));
	if (work.kind == GP_WORK_KERNEL || work.kind == GP_WORK_GRAPH)
		*symbol = gp_symbol_of(work.kind == GP_WORK_GRAPH ? GP_SYMBOL_GRAPH : GP_SYMBOL_KERNEL,
				       number_of(sequence, work.name));
	else if (work.kind == GP_WORK_COPY && work.direction == GP_DIRECTION_HOST_TO_DEVICE)
		*symbol = gp_symbol_of(GP_SYMBOL_UPLOAD, 0);
	else if (work.kind == GP_WORK_COPY && work.direction == GP_DIRECTION_DEVICE_TO_HOST)
		*symbol = gp_symbol_of(
			what & GP_SEQUENCE_WAITS ? GP_SYMBOL_BLOCKING_DOWNLOAD : GP_SYMBOL_DOWNLOAD, 0);
	else
		*symbol = gp_symbol_of(GP_SYMBOL_LOCAL_COPY, work.kind);
	return !work.is_captured;
}

/* Returns how many acts it gave. It stops at an entry that is not yet written. */
static size_t read_entries(struct gp_sequence *sequence, struct gp_act *acts, uint64_t limit)
{
	const struct gp_shared_sequence *shared = &sequence->state->process->shared->calls.sequence;
	uint64_t place = sequence->read;
	struct gp_act *act = acts;

	for (; place < limit; place++) {
		const struct gp_sequence_entry *entry = &shared->entries[place % GP_SEQUENCE_ENTRIES];
		/* Pairs with gp_sequence_add. */
		uint64_t word = atomic_load_explicit(&entry->word, memory_order_acquire);
		__typeof__(*sequence->symbols) *known = &sequence->symbols[(uint16_t)word];

		if (((uint32_t)word ^ gp_sequence_lap(place)) >> GP_SEQUENCE_LAP_SHIFT)
			break;
		if (known->meaning == UNREAD)
			known->meaning =
				find_symbol(sequence, (uint16_t)word, &known->symbol) ? KNOWN : IGNORED;
		if (known->meaning == KNOWN)
			*act++ = (struct gp_act){ atomic_load_explicit(&entry->end, memory_order_relaxed),
						  (uint32_t)(word >> GP_SEQUENCE_LENGTH_SHIFT), known->symbol,
						  (word >> GP_SEQUENCE_THREAD_SHIFT) % GP_SEQUENCE_THREADS };
	}
	sequence->read = place;
	return (size_t)(act - acts);
}

static void skip_to(struct gp_sequence *sequence, uint64_t place)
{
	gp_collector_note(
		sequence->state->collector, "steps-missed",
		"the collector fell behind the launches, so steps are missing, and later ones have numbers that are too low; leave it a CPU");
	gp_stepper_break(&sequence->stepper);
	sequence->read = place;
}

static struct gp_sequence *open_sequence(struct gp_calls_process *state)
{
	struct gp_sequence *sequence = calloc(1, sizeof(*sequence));

	if (!sequence)
		return NULL;
	sequence->state = state;
	sequence->first_loop = state->earlier_first_work_ns ? (uint32_t)gp_now_ns() : 0;
	sequence->stepper = (struct gp_stepper){ put_step, withdraw_steps, .context = sequence };
	sequence->ticks_per_ms = gp_ticks_per_ms(&gp_calls_of(state->collector)->ticks);
	return sequence;
}

void gp_sequence_read(struct gp_calls_process *state, bool is_final)
{
	const _Atomic uint64_t *claimed = &state->process->shared->calls.sequence.count;
	uint64_t limit = atomic_load(claimed);

	if (!limit || (!state->sequence && !(state->sequence = open_sequence(state))))
		return;
	struct gp_sequence *sequence = state->sequence;

	while (sequence->read < limit) {
		struct gp_act acts[BATCH];
		uint64_t first = sequence->read, end = limit - first < BATCH ? limit : first + BATCH;
		size_t count = read_entries(sequence, acts, end);

		/* Only afterwards is it known that none was being overwritten. */
		if (limit - first > GP_SEQUENCE_ENTRIES ||
		    atomic_load(claimed) > first + GP_SEQUENCE_ENTRIES) {
			skip_to(sequence, limit);
			return;
		}
		gp_stepper_add(&sequence->stepper, acts, count);
		if (sequence->read > first)
			sequence->stuck_since_ns = 0;
		if (sequence->read == end)
			continue;
		sequence->stuck_since_ns = sequence->stuck_since_ns ?: gp_now_ns();
		if (!is_final && gp_now_ns() - sequence->stuck_since_ns < PATIENCE_NS &&
		    limit - sequence->read < GP_SEQUENCE_ENTRIES / 2)
			return;
		sequence->read++;
	}
}

void gp_sequence_flush(struct gp_calls_process *state)
{
	struct gp_sequence *sequence = state->sequence;

	if (!sequence)
		return;
	gp_stepper_advance(&sequence->stepper);

	const struct gp_found_step *sum = &sequence->fold.sum;

	if (sum->end - sum->start >= (sum->end - sequence->first_start) / FOLD_SHARE ||
	    sum->end - sum->start >= LONGEST_FOLD_MS * sequence->ticks_per_ms)
		write_fold(sequence);
}

void gp_sequence_close(struct gp_calls_process *state)
{
	gp_sequence_read(state, true);
	if (!state->sequence)
		return;
	gp_stepper_break(&state->sequence->stepper);
	write_fold(state->sequence);
	if (state->sequence->stepper.has_failed)
		gp_collector_note(state->collector, "steps-missed",
				  "the collector ran out of memory, so steps are missing");
	gp_stepper_free(&state->sequence->stepper);
	gp_table_free(&state->sequence->names);
	free(state->sequence);
	state->sequence = NULL;
}
