#include "output/rewrite.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

#include "output/totals.h"
#include "output/writer.h"

#define COPY_BYTES (64U << 10)

/* Of one old file. */
struct reading {
	struct gp_rewrite *rewrite;
	struct gp_file_set *set;
	struct gp_rewrite_job *job;
	struct gp_adder adder;
	int fd;
	ZSTD_DCtx *decompressor;
	char *stored;
	char *raw;
};

static bool unpack(struct reading *reading, const struct gp_chunk_header *chunk, uint64_t at)
{
	return chunk->stored_bytes <= ZSTD_COMPRESSBOUND(GP_MAX_CHUNK_BYTES) &&
	       pread(reading->fd, reading->stored, chunk->stored_bytes, (off_t)at) == chunk->stored_bytes &&
	       crc32_z(0, (void *)reading->stored, chunk->stored_bytes) == chunk->stored_crc &&
	       ZSTD_decompressDCtx(reading->decompressor, reading->raw, GP_MAX_CHUNK_BYTES, reading->stored,
				   chunk->stored_bytes) == chunk->raw_bytes;
}

static void set_keeping(struct reading *reading, bool keeps)
{
	if (keeps == (reading->set->keep_bytes != 0))
		return;
	gp_output_file_flush(&reading->job->new, reading->set, false);
	reading->set->keep_bytes = keeps ? UINT64_MAX : 0;
}

static void take_records(struct reading *reading, const struct gp_chunk_header *chunk)
{
	struct gp_file_set *set = reading->set;
	struct gp_delta_state deltas = { 0 };

	for (char *at = reading->raw; at < reading->raw + chunk->raw_bytes && !set->error;) {
		struct gp_entity *entity = (void *)at;

		at += entity->record.size_bytes;
		gp_record_from_deltas(&entity->record, &deltas);
		if (chunk->flags & GP_CHUNK_ENTITIES)
			gp_file_set_fail(set, gp_store_put(&set->store, entity->id, entity) ? 0 : -ENOMEM);
		else
			gp_adder_take(&reading->adder, &entity->record, set->keep_bytes);
	}
}

/* kind is GP_CHUNK_ENTITIES, or 0 for observations. */
static void read_chunks(struct reading *reading, uint32_t kind, uint64_t end)
{
	struct gp_file_set *set = reading->set;
	struct gp_chunk_header chunk;

	for (uint64_t at = sizeof(set->header); at < end && !set->error;
	     at += sizeof(chunk) + chunk.stored_bytes) {
		if (pread(reading->fd, &chunk, sizeof(chunk), (off_t)at) != sizeof(chunk) ||
		    chunk.magic != GP_CHUNK_MAGIC || reading->rewrite->is_cancelled) {
			set->error = -EIO;
			return;
		}
		if ((chunk.flags & GP_CHUNK_ENTITIES) != kind)
			continue;
		if (!kind)
			set_keeping(reading, chunk.flags & GP_CHUNK_KEPT &&
						     reading->rewrite->coarseness < GP_COARSEST);
		if (unpack(reading, &chunk, at + sizeof(chunk)))
			take_records(reading, &chunk);
		else
			gp_file_set_fail(set, -EIO);
	}
}

static void sum_up(struct reading *reading)
{
	struct gp_rewrite_job *job = reading->job;
	struct gp_file_set *set = reading->set;

	/* A process's latest marks decide the phase of its first record. */
	read_chunks(reading, GP_CHUNK_ENTITIES, job->old.size_bytes);
	gp_adder_open(&reading->adder, &job->new, set, reading->rewrite->coarseness);
	read_chunks(reading, 0, job->old.last_stretch_at);
	set_keeping(reading, false);
	gp_adder_close(&reading->adder);
	gp_each(stored, &set->store.places)
		if (gp_record_lasts(gp_store_at(&set->store, stored)->record.type))
			gp_output_file_define(&job->new, set, stored->key);
	gp_output_file_flush(&job->new, set, false);
	gp_output_file_close(&job->new, set);
	job->totals_end = job->new.size_bytes;
	gp_store_free(&set->store);
}

static void remove_new_files(struct gp_rewrite *rewrite)
{
	gp_each(job, &rewrite->jobs) {
		if (job->has_new) {
			gp_output_file_close(&job->new, &rewrite->set);
			unlinkat(rewrite->set.directory_fd, job->new.name, 0);
		}
		job->has_new = false;
	}
	rewrite->set.used_bytes = 0;
}

static void sum_up_all(struct gp_rewrite *rewrite)
{
	struct gp_file_set *set = &rewrite->set;
	struct reading reading = { rewrite, set, .decompressor = ZSTD_createDCtx(),
				   .stored = malloc(ZSTD_COMPRESSBOUND(GP_MAX_CHUNK_BYTES)),
				   .raw = malloc(GP_MAX_CHUNK_BYTES) };

	set->error = reading.decompressor && reading.stored && reading.raw ? 0 : -ENOMEM;
	gp_each(job, &rewrite->jobs) {
		reading.job = job;
		reading.fd = set->error ?: gp_output_file_open(&job->old, set->directory_fd, O_RDONLY);
		set->error =
			reading.fd < 0 ? reading.fd : gp_output_file_create(&job->new, set, job->old.cpu);
		job->has_new = !set->error;
		if (job->has_new)
			sum_up(&reading);
		if (reading.fd >= 0)
			close(reading.fd);
	}
	ZSTD_freeDCtx(reading.decompressor);
	free(reading.stored);
	free(reading.raw);
}

static void copy_chunks(struct gp_rewrite *rewrite, struct gp_rewrite_job *job, uint64_t at, uint64_t end)
{
	struct gp_file_set *set = &rewrite->set;
	int fd = set->error ?: gp_output_file_open(&job->old, set->directory_fd, O_RDONLY);
	char block[COPY_BYTES];

	set->error = MIN(fd, 0);
	while (at < end && !set->error) {
		ssize_t read_bytes = pread(fd, block, MIN(end - at, sizeof(block)), (off_t)at);

		if (read_bytes <= 0 || rewrite->is_cancelled)
			set->error = -EIO;
		gp_output_file_write(&job->new, set, block, (size_t)read_bytes);
		at += (uint64_t)read_bytes;
	}
	if (fd >= 0)
		close(fd);
}

static int open_new(struct gp_rewrite *rewrite, struct gp_rewrite_job *job)
{
	struct gp_file_set *set = &rewrite->set;

	if (!set->error && job->new.fd < 0)
		gp_output_file_write(&job->new, set, "", 0);
	return set->error;
}

void gp_rewrite_run(struct gp_rewrite *rewrite)
{
	for (sum_up_all(rewrite); rewrite->set.error == -EOVERFLOW && rewrite->coarseness < GP_COARSEST;
	     sum_up_all(rewrite)) {
		remove_new_files(rewrite);
		rewrite->coarseness++;
	}
	rewrite->set.limit_bytes = UINT64_MAX;
	gp_each(job, &rewrite->jobs) {
		copy_chunks(rewrite, job, job->old.last_stretch_at, job->old.size_bytes);
		/* Otherwise a crash of the machine could leave an empty file in place of the old one. */
		if (!open_new(rewrite, job) && fdatasync(job->new.fd) && errno != EINVAL)
			rewrite->set.error = -errno;
		if (job->has_new)
			gp_output_file_shut(&job->new, &rewrite->set);
	}
	gp_file_set_free(&rewrite->set);
	rewrite->is_done = true;
}

int gp_rewrite_add(struct gp_rewrite *rewrite, struct gp_output_file *file)
{
	struct gp_rewrite_job *job = gp_vec_push(&rewrite->jobs);

	if (job)
		*job = (struct gp_rewrite_job){ .live = file, .old = *file };
	return job ? 0 : -ENOMEM;
}

void gp_rewrite_prepare(struct gp_rewrite *rewrite, const struct gp_file_set *live, uint64_t totals_bytes)
{
	uint32_t rewrites = rewrite->set.header.rewrites;

	rewrite->set = (struct gp_file_set){ .directory_fd = live->directory_fd,
					     .name = GP_REWRITE_NAME,
					     .header = live->header,
					     .chunk_flags = live->chunk_flags & GP_CHUNK_USED_CUDA,
					     .chunk_bytes = GP_CHUNK_TARGET_BYTES,
					     .limit_bytes = totals_bytes };
	rewrite->set.header.rewrites = rewrites + 1;
}

static void replace(struct gp_rewrite *rewrite, struct gp_rewrite_job *job, struct gp_file_set *live)
{
	struct gp_output_file *file = job->live;
	uint64_t growth_bytes = job->totals_end - job->old.last_stretch_at; /* it wraps */

	copy_chunks(rewrite, job, job->old.size_bytes, file->size_bytes);
	if (open_new(rewrite, job))
		return;
	if (file->is_locked)
		flock(job->new.fd, LOCK_EX);
	if (renameat(live->directory_fd, job->new.name, live->directory_fd, file->name)) {
		rewrite->set.error = -errno;
		return;
	}
	job->has_new = false;
	gp_output_file_shut(file, live);
	file->fd = job->new.fd;
	file->device = job->new.device;
	file->inode = job->new.inode;
	file->size_bytes += growth_bytes;
	file->stretch_at += growth_bytes;
	live->used_bytes += growth_bytes;
	live->open_count++;
	gp_output_file_rest(file, live);
}

int gp_rewrite_finish(struct gp_rewrite *rewrite, struct gp_file_set *live)
{
	gp_file_set_fail(&rewrite->set, rewrite->is_cancelled ? -ECANCELED : live->error);
	gp_each(job, &rewrite->jobs)
		replace(rewrite, job, live);
	remove_new_files(rewrite);
	rewrite->jobs.count = 0;
	rewrite->is_done = false;
	return rewrite->set.error;
}
