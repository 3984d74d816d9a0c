#include "sys/backlog.h"

#include "gp_clock.h"
#include "sys/registers.h"

#define WORD sizeof(uint64_t)
#define RECORD_WORDS (sizeof(struct gp_perf_record) / WORD)
/* Past this the rings are left to fill, and the kernel counts what it drops. */
#define BACKLOG_LIMIT_WORDS ((128U << 20) / WORD)
/* Waking the collector costs as much as a sample, so the backlog waits for one of these. */
#define BACKLOG_WAKE_WORDS ((512U << 10) / WORD)
#define BACKLOG_WAKE_NS (25 * GP_MS)
#define SMALL_RECORD_BYTES 512

static const struct gp_perf_record *record_at(const struct gp_backlog *backlog, size_t index)
{
	return (const struct gp_perf_record *)&backlog->words.items[index];
}

/* Records are whole words, so a word never wraps. */
static uint64_t ring_word(const struct gp_perf_ring *ring, uint64_t position, size_t index)
{
	return *(const uint64_t *)(ring->data + ((position + index * WORD) & (ring->size_bytes - 1)));
}

static void ring_copy(const struct gp_perf_ring *ring, uint64_t position, void *to, size_t size_bytes)
{
	size_t offset = position & (ring->size_bytes - 1);
	size_t first_bytes = size_bytes < ring->size_bytes - offset ? size_bytes : ring->size_bytes - offset;

	memcpy(to, ring->data + offset, first_bytes);
	memcpy((uint8_t *)to + first_bytes, ring->data, size_bytes - first_bytes);
}

/* Unlike gp_vec_extend, leaves the words unset: most of them are stacks. */
static uint64_t *append_words(struct gp_backlog *backlog, size_t count)
{
	if (backlog->words.count + count > backlog->words.vec.capacity)
		return gp_vec_extend(&backlog->words, count);
	backlog->words.count += count;
	return &backlog->words.items[backlog->words.count - count];
}

/* The kernel's sample, by word. */
enum {
	SAMPLE_ID = 1,
	SAMPLE_IP,
	SAMPLE_TID,
	SAMPLE_TIME,
	SAMPLE_REST
};

/* The index of the word that gives the size of a sample's stack, or 0 if it has no stack. */
static size_t find_stack(const struct gp_perf_ring *ring, uint64_t position, size_t count)
{
	uint64_t chain_count = count > SAMPLE_REST + 1 ? ring_word(ring, position, SAMPLE_REST) : count;
	size_t abi = SAMPLE_REST + 1 + chain_count;

	if (chain_count >= count || abi >= count || !ring_word(ring, position, abi))
		return 0;
	return abi + 1 + GP_REGISTER_COUNT + 2 < count ? abi + 1 + GP_REGISTER_COUNT : 0;
}

static uint64_t stack_pointer_of(const struct gp_perf_ring *ring, uint64_t position, size_t stack)
{
	uint64_t words[GP_REGISTER_COUNT];
	struct gp_registers registers;

	ring_copy(ring, position + (stack - GP_REGISTER_COUNT) * WORD, words, sizeof(words));
	gp_perf_registers_convert(&registers, words);
	return registers.value[GP_REGISTER_SP];
}

static struct gp_perf_hint hint_for(const struct gp_backlog_intake *intake, const struct gp_perf_ring *ring,
				    uint64_t position)
{
	uint32_t pid = (uint32_t)ring_word(ring, position, SAMPLE_TID);

	return intake->hints[pid % GP_HINT_SLOTS].pid == pid ? intake->hints[pid % GP_HINT_SLOTS]
							     : (struct gp_perf_hint){ 0 };
}

static void note_sampled(struct gp_backlog_intake *intake, const struct gp_perf_record *record,
			 uint64_t stack_pointer)
{
	struct gp_backlog_sampled *sampled = gp_table_get(&intake->sampled, &(pid_t){ (pid_t)record->tid });

	if (sampled)
		sampled->thread =
			(struct gp_sampled_thread){ (pid_t)record->pid, sampled->key, stack_pointer };
}

static struct gp_perf_record *take_sample(struct gp_backlog *backlog, struct gp_backlog_intake *intake,
					  const struct gp_perf_ring *ring, uint64_t position, size_t count)
{
	size_t stack = find_stack(ring, position, count);
	uint64_t used_words = stack ? ring_word(ring, position, count - 1) / WORD : 0;
	uint64_t stack_pointer = stack ? stack_pointer_of(ring, position, stack) : 0;

	if (stack) {
		uint64_t words_to_top =
			(hint_for(intake, ring, position).stack_top - stack_pointer) / WORD + 1;

		used_words = words_to_top < used_words ? words_to_top : used_words;
		if (used_words >= count - stack - 2) {
			used_words = count - stack - 2;
			backlog->has_deep_stack = true;
		}
		count = stack + 1 + used_words;
	}
	size_t rest = count - SAMPLE_REST;
	struct gp_perf_record *record = (void *)append_words(backlog, RECORD_WORDS + 1 + rest);
	uint64_t ids = ring_word(ring, position, SAMPLE_TID);

	if (!record)
		return NULL;
	*record = (struct gp_perf_record){ .time_ns = ring_word(ring, position, SAMPLE_TIME),
					   .id = ring_word(ring, position, SAMPLE_ID),
					   .pid = (uint32_t)ids,
					   .tid = (uint32_t)(ids >> 32),
					   .word_count = (uint16_t)(1 + rest) };
	record->words[0] = ring_word(ring, position, SAMPLE_IP);
	ring_copy(ring, position + SAMPLE_REST * WORD, &record->words[1], rest * WORD);
	if (stack)
		record->words[1 + stack - SAMPLE_REST] = used_words * WORD;
	if (stack && intake->notes_threads)
		note_sampled(intake, record, stack_pointer);
	return record;
}

/* Any other record ends with the thread, the time and the id. */
static struct gp_perf_record *take_other(struct gp_backlog *backlog, const struct gp_perf_ring *ring,
					 uint64_t position, size_t count)
{
	size_t rest = count - 4;
	struct gp_perf_record *record = (void *)append_words(backlog, RECORD_WORDS + rest);
	uint64_t ids = ring_word(ring, position, count - 3);

	if (!record)
		return NULL;
	*record = (struct gp_perf_record){ .time_ns = ring_word(ring, position, count - 2),
					   .id = ring_word(ring, position, count - 1),
					   .pid = (uint32_t)ids,
					   .tid = (uint32_t)(ids >> 32),
					   .word_count = (uint16_t)rest };
	ring_copy(ring, position + WORD, record->words, rest * WORD);
	return record;
}

static bool is_ignored(const struct gp_backlog_intake *intake, const struct gp_perf_ring *ring,
		       uint64_t position, size_t count)
{
	return ring_word(ring, position, SAMPLE_TIME) < hint_for(intake, ring, position).ignored_until_ns &&
	       find_stack(ring, position, count);
}

/* Returns the position up to which the records were taken. */
static uint64_t take_records(struct gp_backlog *backlog, struct gp_backlog_intake *intake,
			     const struct gp_perf_ring *ring, uint64_t tail, uint64_t head)
{
	while (tail != head && backlog->words.count < BACKLOG_LIMIT_WORDS) {
		struct perf_event_header header;

		ring_copy(ring, tail, &header, sizeof(header));

		bool is_sample = header.type == PERF_RECORD_SAMPLE;
		size_t count = header.size / WORD;

		/* Before Linux 5.13, two threads that end at once can garble the ring of their totals. */
		if (header.size % WORD || header.size > head - tail || count < (is_sample ? SAMPLE_REST : 4))
			return head;
		if (is_sample && is_ignored(intake, ring, tail, count)) {
			tail += header.size;
			continue;
		}

		struct gp_perf_record *record = is_sample ? take_sample(backlog, intake, ring, tail, count)
							  : take_other(backlog, ring, tail, count);

		if (!record)
			break;
		record->type = (uint16_t)header.type;
		record->misc = header.misc;
		record->cpu = ring->cpu;
		tail += header.size;
	}
	return tail;
}

void gp_backlog_drain(struct gp_backlog *backlog, struct gp_backlog_intake *intake, struct gp_perf_ring *ring)
{
	/* Pairs with the kernel's barrier before it moves data_head. */
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->control->data_tail;
	struct gp_backlog_run *run = head != tail ? gp_vec_push(&backlog->runs) : NULL;

	if (!run)
		return;
	if (head - tail >= ring->size_bytes / 4 * 3)
		ring->was_crowded = true;
	if (head - tail + SMALL_RECORD_BYTES >= ring->size_bytes)
		ring->was_full = true;
	run->start = backlog->words.count;
	tail = head - tail > ring->size_bytes ? head : take_records(backlog, intake, ring, tail, head);
	run->end = backlog->words.count;
	backlog->runs.count -= run->start == run->end;
	/* Pairs with the kernel's read of data_tail, after which it may write over the records. */
	__atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
}

bool gp_backlog_is_due(const struct gp_backlog *backlog)
{
	return backlog->runs.count &&
	       (backlog->has_deep_stack || backlog->words.count >= BACKLOG_WAKE_WORDS ||
		record_at(backlog, 0)->time_ns + BACKLOG_WAKE_NS <= gp_now_ns());
}

static uint64_t run_time(const struct gp_backlog *backlog, size_t run)
{
	return record_at(backlog, backlog->runs.items[run].start)->time_ns;
}

/* The runs are a heap, with the oldest record at the top. */
static void sift_down(struct gp_backlog *backlog, size_t at)
{
	for (size_t child; (child = 2 * at + 1) < backlog->runs.count; at = child) {
		struct gp_backlog_run parent = backlog->runs.items[at];

		if (child + 1 < backlog->runs.count &&
		    run_time(backlog, child + 1) < run_time(backlog, child))
			child++;
		if (run_time(backlog, at) <= run_time(backlog, child))
			return;
		backlog->runs.items[at] = backlog->runs.items[child];
		backlog->runs.items[child] = parent;
	}
}

void gp_backlog_visit(struct gp_backlog *backlog, uint64_t until_ns, gp_perf_visitor *visit, void *context)
{
	for (size_t at = backlog->runs.count / 2; at--;)
		sift_down(backlog, at);
	while (backlog->runs.count && run_time(backlog, 0) <= until_ns) {
		struct gp_backlog_run *oldest = backlog->runs.items;
		const struct gp_perf_record *record = record_at(backlog, oldest->start);

		visit(context, record);
		oldest->start += RECORD_WORDS + record->word_count;
		if (oldest->start == oldest->end)
			*oldest = backlog->runs.items[--backlog->runs.count];
		sift_down(backlog, 0);
	}
}

void gp_backlog_append(struct gp_backlog *to, const struct gp_backlog *from)
{
	gp_each(rest, &from->runs) {
		size_t count = rest->end - rest->start;
		struct gp_backlog_run *run = gp_vec_push(&to->runs);
		uint64_t *words = run ? append_words(to, count) : NULL;

		if (!words) {
			to->runs.count -= run != NULL;
			break;
		}
		memcpy(words, &from->words.items[rest->start], count * WORD);
		*run = (struct gp_backlog_run){ to->words.count - count, to->words.count };
	}
}

void gp_backlog_free(struct gp_backlog *backlog)
{
	gp_vec_free(&backlog->words);
	gp_vec_free(&backlog->runs);
}

void gp_backlog_clear(struct gp_backlog *backlog)
{
	/* A burst must not keep its memory for the rest of the run. */
	if (backlog->words.vec.capacity > 8 * BACKLOG_WAKE_WORDS && backlog->words.count < BACKLOG_WAKE_WORDS)
		gp_backlog_free(backlog);
	backlog->words.count = 0;
	backlog->runs.count = 0;
	backlog->has_deep_stack = false;
}
