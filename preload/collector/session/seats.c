/* Bounds the number of threads in a recording. Once many of a process's threads have ended, each new one
 * starts on a seat: a record that threads hold one after another, so that all that is known of one thread at
 * a time stays true. A thread that outlives its youth leaves the seat, and has a record of its own from then.
 */
#include <sys/param.h>

#include "session/upkeep.h"

/* Each time that this many threads have ended with records of their own, youth gets longer. */
#define MANY_THREADS 2048U
#define FIRST_YOUTH_NS GP_SECOND
#define YOUTH_GROWTH 4U
/* Above the kernel's ids, and those of the threads that have none. */
#define FIRST_SEAT_TID 10000000U

static struct gp_rec_thread *seat_of(const struct gp_thread *thread)
{
	return &thread->process->seats.recs.items[thread->seat - 1];
}

static struct gp_rec_thread *find_free_seat(struct gp_seats *seats, uint64_t start_ns)
{
	for (size_t tries = 0; tries < seats->recs.count; tries++) {
		struct gp_rec_thread *seat = &seats->recs.items[seats->next++ % seats->recs.count];

		if (seat->end_ns && seat->end_ns <= start_ns)
			return seat;
	}
	return NULL;
}

void gp_seat_take(struct gp_collector *collector, struct gp_thread *thread)
{
	struct gp_seats *seats = &thread->process->seats;
	uint64_t start_ns = thread->rec.entity.record.time_ns;

	if (!seats->youth_ns || thread->rec.tid == thread->process->rec.pid)
		return;

	struct gp_rec_thread *seat = find_free_seat(seats, start_ns);

	if (seat) {
		struct gp_rec_wait vacancy = { GP_RECORD(wait, WAIT),
					       .record.flags = GP_WAIT_VACANT,
					       .record.time_ns = seat->end_ns,
					       .end_ns = start_ns,
					       .wall_ns = start_ns - seat->end_ns,
					       .thread = seat->entity.id };

		gp_writer_put(collector->writer, GP_CPU_UNKNOWN, &vacancy.record);
	} else if ((seat = gp_vec_push(&seats->recs))) {
		*seat = thread->rec;
		seat->tid = FIRST_SEAT_TID + (uint32_t)seats->recs.count;
		seat->name = gp_writer_string(collector->writer, "[short threads]");
	} else {
		return;
	}
	seat->merged_count++;
	seat->end_ns = 0;
	gp_writer_update(collector->writer, &seat->entity);
	thread->seat = (uint32_t)(seat - seats->recs.items) + 1;
	thread->rec.entity.id = seat->entity.id;
}

/* The seat also shows the call that its thread is inside. */
static void store_seat(struct gp_collector *collector, struct gp_rec_thread *seat,
		       struct gp_rec_thread latest)
{
	latest.entity = seat->entity;
	latest.tid = seat->tid;
	latest.name = seat->name;
	latest.merged_count = seat->merged_count;
	*seat = latest;
	gp_writer_update(collector->writer, &seat->entity);
}

void gp_thread_store(struct gp_collector *collector, struct gp_thread *thread)
{
	struct gp_rec_thread latest = thread->rec;

	latest.end_ns = 0;
	if (thread->seat)
		store_seat(collector, seat_of(thread), latest);
	else
		gp_writer_update(collector->writer, &thread->rec.entity);
}

void gp_thread_store_last(struct gp_collector *collector, struct gp_thread *thread)
{
	struct gp_seats *seats = &thread->process->seats;

	if (thread->seat) {
		store_seat(collector, seat_of(thread), thread->rec);
		return;
	}
	gp_writer_update(collector->writer, &thread->rec.entity);
	gp_writer_retire(collector->writer, thread->rec.entity.id);
	if ((!seats->youth_ns || thread->was_merged) && ++seats->ended_count % MANY_THREADS == 0)
		seats->youth_ns = MAX(seats->youth_ns * YOUTH_GROWTH, FIRST_YOUTH_NS);
}

void gp_seats_unmerge(struct gp_collector *collector, struct gp_process *process, uint64_t now_ns)
{
	gp_each(item, &process->threads) {
		struct gp_thread *thread = *item;

		if (!thread->seat || thread->rec.end_ns || process->rec.last_code_ns ||
		    thread->rec.entity.record.time_ns + process->seats.youth_ns > now_ns)
			continue;
		GP_TELL_SOURCES(thread_unmerging, collector, thread, now_ns);
		store_seat(collector, seat_of(thread),
			   (struct gp_rec_thread){ .process = thread->rec.process, .end_ns = now_ns });
		thread->seat = thread->rec.entity.id = thread->rec.name = 0;
		thread->was_merged = true;
		thread->rec.entity.record.time_ns = now_ns;
		gp_thread_store(collector, thread);
	}
}

void gp_seats_free(struct gp_collector *collector, struct gp_seats *seats)
{
	gp_each(seat, &seats->recs)
		gp_writer_retire(collector->writer, seat->entity.id);
	gp_vec_free(&seats->recs);
}
