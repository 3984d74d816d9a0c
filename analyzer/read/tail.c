#include "read/tail.h"

#include <sys/stat.h>

#include "base/message.h"
#include "base/numbers.h"
#include "gp_clock.h"
#include "gp_records.h"

/* A collector writes twice a second. */
#define USUAL_SILENCE_NS (3 * GP_SECOND)
/* Without a lock to go by, as on some network file systems, which also show writes late. */
#define FINAL_SILENCE_NS (10 * GP_SECOND)

struct catch_up {
	struct gp_tail *tail;
	const struct gp_umon_file *file;
	struct gp_umon_place recent_from; /* no observation before it is recent */
	bool may_be_first;
};

static void forget(struct gp_tail *tail)
{
	gp_table_free(&tail->followed);
	gp_recent_clear(&tail->recent);
	tail->last_flags = 0;
	tail->has_first = tail->is_damaged = false;
}

void gp_tail_free(struct gp_tail *tail)
{
	forget(tail);
	gp_recording_files_free(&tail->files);
}

static int take_entity(void *context, const struct gp_record *record)
{
	struct catch_up *catch_up = context;
	struct gp_recent *recent = &catch_up->tail->recent;

	/* The first file is read whole, since a wait that still lasts was written once, at its start. */
	if (catch_up->may_be_first)
		return gp_recent_add(recent, record);
	if (record->type == GP_REC_RUN && record->time_ns < gp_recent_start_ns(recent))
		catch_up->recent_from = catch_up->file->reached;
	return gp_record_lasts(record->type) ? 0 : gp_recent_add(recent, record);
}

static int take_observation(void *recent, const struct gp_record *record)
{
	return gp_recent_add(recent, record);
}

static void note_write(struct gp_tail *tail, const struct gp_umon_file *file, bool is_first_look)
{
	uint64_t now_ns = gp_now_ns(), unix_ns = gp_clock_ns(CLOCK_REALTIME), age_ns = 0;
	struct stat status;

	if (is_first_look && !fstat(file->pinned_fd, &status))
		age_ns = unix_ns - gp_min(unix_ns, (uint64_t)status.st_mtim.tv_sec * GP_SECOND +
							   (uint64_t)status.st_mtim.tv_nsec);
	tail->heard_ns = gp_max(tail->heard_ns, now_ns - gp_min(age_ns, now_ns - 1));
	tail->last_flags = (tail->last_flags & GP_CHUNK_LAST) | file->last_flags;
}

static int read_news(struct gp_tail *tail, struct gp_umon_file *file, struct gp_followed_file *followed,
		     struct gp_umon_decoder *decoder)
{
	if (followed->place.at && file->header.rewrites != followed->rewrites) {
		followed->place.at = 0;
		followed->place.awaits_stretch = true;
	}
	followed->rewrites = file->header.rewrites;
	file->from = followed->place;

	struct catch_up catch_up = { tail, file, file->from, followed->is_first || !tail->has_first };
	int err = gp_umon_walk(file, decoder, GP_UMON_ENTITIES, take_entity, &catch_up);

	file->from = catch_up.recent_from;
	err = err ?: gp_umon_walk(file, decoder, GP_UMON_OBSERVATIONS, take_observation, &tail->recent);
	if (err)
		return err;
	if (catch_up.may_be_first && file->reached.sequence != followed->place.sequence)
		note_write(tail, file, !followed->place.sequence);
	if (catch_up.may_be_first)
		tail->recent.stretch = gp_max(tail->recent.stretch, file->reached.stretch_count);
	followed->place = file->reached;
	tail->is_damaged |= file->damaged_bytes != 0;
	return catch_up.may_be_first && followed->place.was_overtaken ? -ESTALE : 0;
}

/* The collector writes the first file last, so whoever has read that finds the others up to date. */
static int read_files(struct gp_tail *tail, struct gp_umon_decoder *decoder, bool wants_first)
{
	gp_each(file, &tail->files.files) {
		tail->is_damaged |= !file->has_header && file->size_bytes >= sizeof(file->header);
		if (!file->has_header)
			continue;

		struct gp_followed_file *followed = gp_table_get(&tail->followed, &file->header.cpu);
		struct stat status;

		if (!followed)
			return gp_fail_memory();
		tail->has_first |= followed->is_first |= file->is_locked;
		if (followed->is_first != wants_first)
			continue;
		gp_umon_pin(file);
		if (file->is_pinned && !fstat(file->pinned_fd, &status))
			file->size_bytes = (uint64_t)status.st_size;

		int err = file->is_pinned ? read_news(tail, file, followed, decoder) : 0;

		gp_umon_unpin(file);
		if (err)
			return err;
	}
	return 0;
}

int gp_tail_advance(struct gp_tail *tail, struct gp_umon_decoder *decoder)
{
	int err = gp_recording_files_list(&tail->files, &(uint64_t){ 1 });

	if (err)
		return err;
	if (!tail->files.files.count)
		return gp_fail("%s: its recording is gone", tail->files.path);
	if (memcmp(tail->header.run_id, tail->files.header.run_id, sizeof(tail->header.run_id)) != 0)
		forget(tail);
	tail->header = tail->files.header;
	err = read_files(tail, decoder, true) ?: read_files(tail, decoder, false);
	if (err)
		forget(tail);
	/* Detail that was not read yet has become totals. A fresh start cannot be overtaken. */
	if (err == -ESTALE)
		err = read_files(tail, decoder, true) ?: read_files(tail, decoder, false);
	return err ?: gp_recent_settle(&tail->recent);
}

uint64_t gp_tail_silence_ns(const struct gp_tail *tail)
{
	uint64_t silence_ns = tail->heard_ns ? gp_now_ns() - tail->heard_ns : 0;

	return silence_ns > USUAL_SILENCE_NS ? silence_ns : 0;
}

bool gp_tail_is_over(const struct gp_tail *tail)
{
	return !tail->files.is_live && (tail->last_flags & GP_CHUNK_LAST || !tail->heard_ns ||
					gp_tail_silence_ns(tail) > (tail->has_first ? 0 : FINAL_SILENCE_NS));
}
