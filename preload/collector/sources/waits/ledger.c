#include "sources/waits/ledger.h"

/* Waits this close together are held as one, which bounds the memory at any rate of switches. */
#define SLICE_NS (2 * GP_MS)
#define KEPT_EXAMPLES 32U
#define MOST_SCALES_APART 3
#define OLDEST_EXAMPLE_NS GP_SECOND
#define LONGEST_GUESSED_NS (128 * GP_MS)
/* Of the waits that keep their own times, at one writing. */
#define MOST_ALONE 50U
#define SHORTEST_ALONE_NS GP_MS
/* A smaller sum is not worth a record, and counts as running. */
#define SMALLEST_SUM_NS (250 * GP_US)

static bool is_alike(const struct gp_wait *a, const struct gp_wait *b)
{
	return a->place.is_known == b->place.is_known && a->place.reason == b->place.reason &&
	       a->place.stack == b->place.stack && (a->place.is_known || a->scale == b->scale);
}

void gp_ledger_add(struct gp_ledger *ledger, struct gp_wait wait)
{
	struct gp_wait *added;

	if (!wait.wall_ns)
		return;
	if (wait.place.is_known && wait.place.reason != GP_WAIT_PREEMPTED &&
	    (added = gp_vec_push(&ledger->examples)))
		*added = wait;
	for (size_t i = ledger->waits.count;
	     i-- && wait.end_ns - ledger->waits.items[i].start_ns < SLICE_NS;) {
		added = &ledger->waits.items[i];
		if (is_alike(added, &wait)) {
			added->end_ns = wait.end_ns;
			added->wall_ns += wait.wall_ns;
			return;
		}
	}
	if ((added = gp_vec_push(&ledger->waits)))
		*added = wait;
}

/* A look meets a wait in proportion to its length, so those of one length are a fair sample of each other. */
static struct gp_wait_place place_of_similar(const struct gp_ledger *ledger, const struct gp_wait *wait)
{
	struct gp_wait_place place = { 0 };
	uint64_t least = UINT64_MAX;

	if (wait->scale >= gp_wait_scale(LONGEST_GUESSED_NS))
		return place;
	gp_each(example, &ledger->examples) {
		int scales = abs(example->scale - wait->scale);
		uint64_t apart_ns = (uint64_t)llabs((int64_t)(example->end_ns - wait->end_ns));
		uint64_t distance = (apart_ns + 10 * GP_MS)
				    << (2 * scales + (example->place.stack ? 0 : 6)) % 64;

		if (scales <= MOST_SCALES_APART && apart_ns < OLDEST_EXAMPLE_NS && distance < least) {
			least = distance;
			place = example->place;
		}
	}
	return place;
}

static struct gp_wait_place place_of(const struct gp_ledger *ledger, const struct gp_wait *wait)
{
	if (wait->place.stack || wait->place.reason == GP_WAIT_PREEMPTED)
		return wait->place;

	struct gp_wait_place similar = place_of_similar(ledger, wait);

	return wait->place.is_known && wait->place.reason != similar.reason ? wait->place : similar;
}

/* A mark that moves later can only move past all that is held. */
static uint16_t marks_before(const struct gp_rec_process *rec, uint64_t time_ns)
{
	const uint64_t marks[] = { rec->first_call_ns,	rec->last_setup_ns,	rec->first_work_ns,
				   rec->last_work_ns,	rec->profiler_start_ns, rec->profiler_stop_ns,
				   rec->context_end_ns, rec->exit_call_ns,	rec->last_code_ns };
	uint16_t count = 0;

	for (size_t i = 0; i < GP_COUNT(marks); i++)
		count += marks[i] && marks[i] <= time_ns;
	return count;
}

static struct gp_rec_wait record_of(const struct gp_thread *thread, uint64_t start_ns,
				    struct gp_wait_place place)
{
	return (struct gp_rec_wait){ GP_RECORD(wait, WAIT), .record.time_ns = start_ns,
				     .end_ns = start_ns,    .thread = thread->rec.entity.id,
				     .stack = place.stack,  .reason = place.reason };
}

struct sum {
	struct {
		gp_id stack;
		uint32_t reason;
		uint32_t marks_before_start;
		uint32_t marks_before_end;
		uint64_t alone; /* from 1, for a wait that is not summed */
	} key;
	struct gp_rec_wait rec;
};

void gp_ledger_write(struct gp_ledger *ledger, struct gp_writer *writer, const struct gp_thread *thread)
{
	const struct gp_rec_process *process = &thread->process->rec;
	GP_TABLE(struct sum) sums = { 0 };
	uint64_t alone_count = 0;

	gp_each(wait, &ledger->waits) {
		struct gp_wait_place place = place_of(ledger, wait);
		bool is_alone = ledger->is_detailed && alone_count < MOST_ALONE &&
				wait->wall_ns >= SHORTEST_ALONE_NS && place.reason != GP_WAIT_PREEMPTED &&
				place.reason != GP_WAIT_GPU;
		GP_KEY(&sums)
		key = { place.stack, place.reason, marks_before(process, wait->start_ns),
			marks_before(process, wait->end_ns), is_alone ? ++alone_count : 0 };
		struct sum *sum = gp_table_get(&sums, &key);

		if (!sum)
			break;
		if (!sum->rec.wall_ns)
			sum->rec = record_of(thread, wait->start_ns, place);
		sum->rec.end_ns = wait->end_ns > sum->rec.end_ns ? wait->end_ns : sum->rec.end_ns;
		sum->rec.wall_ns += wait->wall_ns;
	}
	gp_each(sum, &sums)
		if (sum->rec.wall_ns >= SMALLEST_SUM_NS)
			gp_writer_put(writer, GP_CPU_UNKNOWN, &sum->rec.record);
	gp_table_free(&sums);
	ledger->waits.count = 0;
	if (ledger->examples.count <= KEPT_EXAMPLES)
		return;
	memmove(ledger->examples.items, ledger->examples.items + ledger->examples.count - KEPT_EXAMPLES,
		KEPT_EXAMPLES * sizeof(struct gp_wait));
	ledger->examples.count = KEPT_EXAMPLES;
}

void gp_ledger_write_open(struct gp_writer *writer, const struct gp_thread *thread, uint64_t start_ns,
			  struct gp_wait_place place)
{
	struct gp_rec_wait rec = record_of(thread, start_ns, place);

	rec.record.flags = GP_WAIT_OPEN;
	gp_writer_put(writer, GP_CPU_UNKNOWN, &rec.record);
}

void gp_ledger_free(struct gp_ledger *ledger)
{
	gp_vec_free(&ledger->waits);
	gp_vec_free(&ledger->examples);
}
