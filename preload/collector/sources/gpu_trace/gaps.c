/* Finds the times in which no stream of a process ran anything. Work arrives late, and in any order. */
#include "gp_idle.h"
#include "sources/gpu_trace/trace.h"

#define MOST_WAITING (1U << 20)
#define SINGLE_GAPS 65536U

static int earliest_first(const void *left, const void *right)
{
	const struct gp_busy_time *a = left, *b = right;

	return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static void put_gap(struct gp_traced *traced, uint64_t end_ns, gp_id thread)
{
	struct gp_gaps *gaps = &traced->gaps;
	uint64_t start_ns = gaps->settled_ns ?: traced->process->rec.first_work_ns, owed_ns = gaps->owed_ns;
	struct gp_rec_idle rec = { GP_RECORD(idle, IDLE), .record.flags = GP_IDLE_EXACT,
				   .record.time_ns = start_ns, .end_ns = end_ns, .thread = thread };

	if (!start_ns || end_ns <= start_ns)
		return;
	rec.wall_ns = gp_idle_choose(&gaps->owed_ns, end_ns - start_ns,
				     gaps->count++ < SINGLE_GAPS ? 0 : GP_IDLE_QUANTUM_NS);
	if (rec.wall_ns)
		gp_writer_put(traced->collector->writer, GP_CPU_UNKNOWN, &rec.record);
	if (gaps->owed_ns != owed_ns)
		gaps->brief = rec;
}

/* Settles the earliest, as far as they begin before a time, and in any case this many. */
static void settle(struct gp_traced *traced, uint64_t before_ns, size_t least_count)
{
	struct gp_gaps *gaps = &traced->gaps;
	size_t done = 0;

	gp_vec_sort(&gaps->busy, earliest_first);
	gp_each(busy, &gaps->busy) {
		if (busy->start_ns >= before_ns && done >= least_count)
			break;
		put_gap(traced, busy->start_ns, busy->thread);
		gaps->settled_ns = busy->end_ns > gaps->settled_ns ? busy->end_ns : gaps->settled_ns;
		gaps->gapless_ns = busy->start_ns;
		done++;
	}
	gaps->busy.count -= done;
	if (done)
		memmove(gaps->busy.items, gaps->busy.items + done,
			gaps->busy.count * sizeof(*gaps->busy.items));
}

void gp_gaps_add_busy(struct gp_traced *traced, struct gp_busy_time busy)
{
	struct gp_busy_time *place = gp_vec_push(&traced->gaps.busy);

	if (place)
		*place = busy;
	traced->has_lost |= !place;
	traced->gaps.is_wrong |= busy.start_ns < traced->gaps.gapless_ns;
	if (traced->gaps.busy.count >= MOST_WAITING)
		settle(traced, 0, MOST_WAITING / 2);
}

void gp_gaps_settle(struct gp_traced *traced, uint64_t before_ns)
{
	settle(traced, before_ns, 0);
}

void gp_gaps_finish(struct gp_traced *traced, uint64_t end_ns)
{
	struct gp_gaps *gaps = &traced->gaps;

	settle(traced, UINT64_MAX, 0);
	put_gap(traced, end_ns, traced->first_thread);
	gaps->brief.wall_ns = gaps->owed_ns;
	if (gaps->owed_ns)
		gp_writer_put(traced->collector->writer, GP_CPU_UNKNOWN, &gaps->brief.record);
}
