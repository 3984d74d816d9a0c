#include "output/room.h"

#include <errno.h>
#include <signal.h>
#include <sys/param.h>

/* In hundredths of the size. At the worst, the old files hold the opening, the totals and two stretches, and
 * the new ones all but one stretch of that. The rest is for what comes meanwhile. */
#define STRETCH_PERCENT 16
#define REWRITE_PERCENT 40
#define TOTALS_PERCENT 23 /* with the opening */
#define MEANWHILE_PERCENT 2
/* What is written stays in detail until the opening has this much. */
#define OPENING_PERCENT 6
#define OPENING_IN_STARTUP_PERCENT 9
#define OPENING_IN_INIT_PERCENT 12

/* Each file has its own copy of the names and stacks. */
#define LEAST_BYTES_FOR_FILE (256U << 10)
#define SMALLEST_CHUNK_BYTES 2048U

static uint64_t part(const struct gp_room *room, unsigned percent)
{
	return room->max_bytes / 100 * percent;
}

bool gp_room_takes_file(const struct gp_room *room)
{
	return room->files->count < MAX(room->max_bytes / LEAST_BYTES_FOR_FILE, 1);
}

/* What is not yet written could overrun a small size. */
void gp_room_size_chunks(struct gp_room *room)
{
	room->set->chunk_bytes = MIN(MAX(room->max_bytes / 32 / room->files->count, SMALLEST_CHUNK_BYTES),
				     GP_CHUNK_TARGET_BYTES);
}

void gp_room_see_process(struct gp_room *room, const struct gp_rec_process *process,
			 const struct gp_rec_process *before)
{
	room->has_seen_init |= !before || !before->first_work_ns;
	room->has_seen_work |= process->first_work_ns != 0;
}

void gp_room_choose_kept(struct gp_room *room)
{
	room->set->keep_bytes = part(room, room->has_seen_init	 ? OPENING_IN_INIT_PERCENT
					   : room->has_seen_work ? OPENING_PERCENT
								 : OPENING_IN_STARTUP_PERCENT);
	room->has_seen_init = false;
}

static void *rewrite_files(void *rewrite)
{
	gp_rewrite_run(rewrite);
	return NULL;
}

/* The loop must go on emptying the rings meanwhile. */
static void start_thread(struct gp_room *room)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	room->has_thread = !pthread_create(&room->thread, NULL, rewrite_files, &room->rewrite);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!room->has_thread)
		gp_rewrite_run(&room->rewrite);
}

static void start_rewrite(struct gp_room *room)
{
	struct gp_file_set *set = room->set;
	uint64_t taken_bytes = set->used_bytes + 2 * part(room, MEANWHILE_PERCENT);

	gp_each(file, room->files) {
		room->error = room->error ?: gp_rewrite_add(&room->rewrite, *file);
		taken_bytes += (*file)->size_bytes - (*file)->last_stretch_at;
	}
	if (room->error || taken_bytes >= room->max_bytes) {
		room->error = room->error ?: -EOVERFLOW;
		return;
	}

	uint64_t totals_bytes = MIN(part(room, TOTALS_PERCENT), room->max_bytes - taken_bytes);

	gp_rewrite_prepare(&room->rewrite, set, totals_bytes);
	/* What comes meanwhile will be in both files. */
	set->limit_bytes = set->used_bytes + part(room, MEANWHILE_PERCENT) +
			   (room->max_bytes - taken_bytes - totals_bytes) / 2;
	room->is_rewriting = true;
	start_thread(room);
}

static void end_rewrite(void *context)
{
	struct gp_room *room = context;
	uint64_t old_bytes = room->set->used_bytes;

	if (!room->is_rewriting)
		return;
	if (room->has_thread)
		pthread_join(room->thread, NULL);
	room->is_rewriting = false;
	room->error = gp_rewrite_finish(&room->rewrite, room->set);
	room->stretch_end_bytes += room->set->used_bytes - old_bytes;
	room->set->limit_bytes = room->max_bytes;
}

int gp_room_tend(struct gp_room *room)
{
	struct gp_file_set *set = room->set;

	if (room->rewrite.is_done || set->used_bytes >= room->stretch_end_bytes)
		end_rewrite(room);
	if (!room->error && !set->error && set->used_bytes >= room->stretch_end_bytes) {
		bool has_old_stretch = set->has_stretches;

		gp_each(file, room->files)
			gp_output_file_begin_stretch(*file, set);
		room->stretch_end_bytes = set->used_bytes + part(room, STRETCH_PERCENT);
		if (has_old_stretch && !set->error && set->used_bytes >= part(room, REWRITE_PERCENT))
			start_rewrite(room);
	}
	if (!room->error || room->has_told)
		return 0;
	room->has_told = true;
	room->stretch_end_bytes = UINT64_MAX;
	return room->error;
}

void gp_room_open(struct gp_room *room, struct gp_file_set *set, gp_file_list *files, uint64_t max_bytes)
{
	*room = (struct gp_room){ set, files, .max_bytes = max_bytes ?: INT64_MAX };
	room->stretch_end_bytes = part(room, STRETCH_PERCENT);
	set->limit_bytes = room->max_bytes;
	set->make_room = end_rewrite;
	set->context = room;
	gp_room_choose_kept(room);
}

void gp_room_close(struct gp_room *room)
{
	room->rewrite.is_cancelled = true;
	end_rewrite(room);
	gp_vec_free(&room->rewrite.jobs);
}
