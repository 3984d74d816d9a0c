#include "output/writer_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "output/writer.h"

#define MOST_OPEN_FILES 8
#define COMPRESSION_LEVEL 1
/* A rewrite numbers the chunks that it puts before a stretch from 0, and makes fewer than this. */
#define FIRST_STRETCH_SEQUENCE (1U << 24)

static uint32_t checksum(const void *bytes, size_t size_bytes)
{
	return (uint32_t)crc32_z(0, bytes, size_bytes);
}

static int write_all(int fd, const void *bytes, size_t size_bytes)
{
	for (size_t done = 0; done < size_bytes;) {
		ssize_t written = write(fd, (const char *)bytes + done, size_bytes - done);

		if (written < 0 && errno != EINTR)
			return -errno;
		done += written > 0 ? (size_t)written : 0;
	}
	return 0;
}

static int take_room(struct gp_file_set *set, size_t size_bytes)
{
	if (set->used_bytes + size_bytes > set->limit_bytes && set->make_room)
		set->make_room(set->context);
	if (set->used_bytes + size_bytes > set->limit_bytes)
		return -EOVERFLOW;
	set->used_bytes += size_bytes;
	return 0;
}

void gp_file_set_free(struct gp_file_set *set)
{
	ZSTD_freeCCtx(set->compressor);
	set->compressor = NULL;
	gp_vec_free(&set->compressed);
	gp_store_free(&set->store);
	gp_table_free(&set->frames);
}

int gp_output_file_create(struct gp_output_file *file, struct gp_file_set *set, uint32_t cpu)
{
	struct gp_file_header header = set->header;
	struct stat status;
	int err = take_room(set, GP_BLOCK_BYTES + sizeof(header));

	*file = (struct gp_output_file){ .cpu = cpu, .fd = -1, .size_bytes = sizeof(header) };
	file->stretch_at = file->last_stretch_at = file->size_bytes;
	file->begins_stretch = set->has_stretches;
	if (err)
		return err;
	if (cpu == GP_CPU_UNKNOWN)
		snprintf(file->name, sizeof(file->name), "%s", set->name);
	else
		snprintf(file->name, sizeof(file->name), "%s.%u", set->name, cpu);
	file->fd = openat(set->directory_fd, file->name, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC,
			  0600);
	if (file->fd < 0)
		return -errno;
	header.cpu = cpu;
	header.crc = checksum(&header, offsetof(struct gp_file_header, crc));
	err = write_all(file->fd, &header, sizeof(header));
	/* The umask may have taken bits that reading or reopening needs. */
	if (!err && !fstat(file->fd, &status)) {
		if ((status.st_mode & 0600) != 0600)
			fchmod(file->fd, 0600);
		file->device = status.st_dev;
		file->inode = status.st_ino;
		set->open_count++;
		return 0;
	}
	/* A file without its header would keep the sound ones beside it from opening. */
	unlinkat(set->directory_fd, file->name, 0);
	close(file->fd);
	file->fd = -1;
	return err ? err : -EIO;
}

int gp_output_file_open(const struct gp_output_file *file, int directory_fd, int flags)
{
	int fd = openat(directory_fd, file->name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0)
		return -errno;
	if (!fstat(fd, &status) && status.st_dev == file->device && status.st_ino == file->inode)
		return fd;
	close(fd);
	return -ESTALE;
}

void gp_output_file_write(struct gp_output_file *file, struct gp_file_set *set, const void *bytes,
			  size_t size_bytes)
{
	int err = set->error ?: take_room(set, size_bytes);

	if (!err && file->fd < 0) {
		int fd = gp_output_file_open(file, set->directory_fd, O_WRONLY | O_APPEND);

		err = fd < 0 ? fd : 0;
		file->fd = fd < 0 ? -1 : fd;
		set->open_count += !err;
	}
	gp_file_set_fail(set, err ?: write_all(file->fd, bytes, size_bytes));
	file->size_bytes += set->error ? 0 : size_bytes;
}

static void write_chunk(struct gp_output_file *file, struct gp_file_set *set, struct gp_pending_chunk *chunk,
			uint32_t flags)
{
	struct gp_chunk_header header = { .magic = GP_CHUNK_MAGIC, .flags = flags | set->chunk_flags };
	size_t room_bytes = ZSTD_compressBound(chunk->bytes.count);

	if (!chunk->bytes.count || set->error)
		return;
	set->compressor = set->compressor ?: ZSTD_createCCtx();
	set->compressed.count = 0;
	if (!set->compressor || !gp_vec_extend(&set->compressed, sizeof(header) + room_bytes)) {
		set->error = -ENOMEM;
		return;
	}

	char *stored = set->compressed.items + sizeof(header);
	size_t stored_bytes = ZSTD_compressCCtx(set->compressor, stored, room_bytes, chunk->bytes.items,
						chunk->bytes.count, COMPRESSION_LEVEL);

	if (ZSTD_isError(stored_bytes)) {
		set->error = -ENOMEM;
		return;
	}
	if (set->kept_bytes < set->keep_bytes) {
		header.flags |= GP_CHUNK_KEPT;
		set->kept_bytes += sizeof(header) + stored_bytes;
	}
	if (file->begins_stretch) {
		header.flags |= GP_CHUNK_STRETCH;
		file->sequence += file->sequence < FIRST_STRETCH_SEQUENCE ? FIRST_STRETCH_SEQUENCE : 0;
		file->begins_stretch = false;
	}
	header.sequence = file->sequence++;
	header.stored_bytes = (uint32_t)stored_bytes;
	header.raw_bytes = (uint32_t)chunk->bytes.count;
	header.stored_crc = checksum(stored, stored_bytes);
	header.crc = checksum(&header, offsetof(struct gp_chunk_header, crc));
	memcpy(set->compressed.items, &header, sizeof(header));
	chunk->bytes.count = 0;
	chunk->deltas = (struct gp_delta_state){ 0 };
	gp_output_file_write(file, set, set->compressed.items, sizeof(header) + stored_bytes);
}

void gp_output_file_flush(struct gp_output_file *file, struct gp_file_set *set, bool is_last)
{
	uint32_t last = is_last ? GP_CHUNK_LAST : 0;

	/* Entities go first, so that a file cut anywhere defines all that it uses. */
	write_chunk(file, set, &file->entities,
		    GP_CHUNK_ENTITIES | (file->observations.bytes.count ? 0 : last));
	write_chunk(file, set, &file->observations, last);
	gp_output_file_rest(file, set);
}

void gp_output_file_shut(struct gp_output_file *file, struct gp_file_set *set)
{
	if (file->fd < 0)
		return;
	/* NFS reports a full disk here. */
	if (close(file->fd))
		gp_file_set_fail(set, -errno);
	file->fd = -1;
	set->open_count--;
}

void gp_output_file_rest(struct gp_output_file *file, struct gp_file_set *set)
{
	if (!file->is_locked && set->open_count > MOST_OPEN_FILES)
		gp_output_file_shut(file, set);
}

static void define_one(struct gp_output_file *file, struct gp_file_set *set, gp_id id)
{
	const struct gp_entity *entity = gp_store_find(&set->store, id);
	const struct gp_known_frame *known = entity ? NULL : gp_frame_table_find(&set->frames, id);
	struct gp_rec_frame frame = { GP_ENTITY(frame, FRAME), .entity.id = id };

	if (known) {
		frame.caller = known->key.caller;
		frame.function = known->key.function;
		entity = &frame.entity;
	}
	if (!entity)
		return;

	struct gp_id_bits *bits = gp_table_get(&file->ids, &(uint64_t){ id / 64 });

	if (!bits) {
		gp_file_set_fail(set, -ENOMEM);
		return;
	}
	bits->defined |= UINT64_C(1) << id % 64;
	bits->lasting |= (uint64_t)gp_record_lasts(entity->record.type) << id % 64;
	gp_output_file_append(file, set, &entity->record);
}

/* Frames go outermost first, since a stack can be too deep to recurse through. */
void gp_output_file_define(struct gp_output_file *file, struct gp_file_set *set, gp_id id)
{
	GP_VEC(gp_id) missing = { 0 };

	while (id && !gp_output_file_holds(file, id)) {
		const struct gp_known_frame *frame = gp_frame_table_find(&set->frames, id);
		gp_id *next = gp_vec_push(&missing);

		if (!next) {
			gp_file_set_fail(set, -ENOMEM);
			break;
		}
		*next = id;
		id = frame ? frame->key.caller : 0;
	}
	while (missing.count && !set->error)
		define_one(file, set, missing.items[--missing.count]);
	gp_vec_free(&missing);
}

void gp_output_file_append(struct gp_output_file *file, struct gp_file_set *set,
			   const struct gp_record *record)
{
	struct gp_pending_chunk *chunk =
		gp_record_is_entity(record->type) ? &file->entities : &file->observations;

	for (const uint16_t *offset = gp_record_layout(record->type)->ids; *offset; offset++)
		gp_output_file_define(file, set, *(const gp_id *)((const char *)record + *offset));
	if (set->error)
		return;
	/* Not afterwards: a last record must be left to carry GP_CHUNK_LAST. */
	if (chunk->bytes.count >= set->chunk_bytes)
		gp_output_file_flush(file, set, false);

	char *copy = gp_vec_extend(&chunk->bytes, record->size_bytes);

	if (copy)
		gp_record_to_deltas(memcpy(copy, record, record->size_bytes), &chunk->deltas);
	else
		gp_file_set_fail(set, -ENOMEM);
}

void gp_output_file_begin_stretch(struct gp_output_file *file, struct gp_file_set *set)
{
	gp_output_file_flush(file, set, false);
	gp_each(bits, &file->ids)
		bits->defined = bits->lasting;
	file->last_stretch_at = file->stretch_at;
	file->stretch_at = file->size_bytes;
	file->begins_stretch = set->has_stretches = true;
}

void gp_output_file_close(struct gp_output_file *file, struct gp_file_set *set)
{
	gp_vec_free(&file->entities.bytes);
	gp_vec_free(&file->observations.bytes);
	gp_table_free(&file->ids);
	gp_output_file_shut(file, set);
}

enum gp_file_kind gp_file_classify(int fd)
{
	struct gp_file_header header;
	struct gp_chunk_header chunk;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.magic, GP_FILE_MAGIC, sizeof(header.magic)) != 0)
		return GP_FILE_FOREIGN;
	/* What we cannot read may be precious. */
	if (header.major != GP_FORMAT_MAJOR)
		return GP_FILE_WITH_CUDA;
	for (off_t at = sizeof(header); pread(fd, &chunk, sizeof(chunk), at) == sizeof(chunk);
	     at += (off_t)sizeof(chunk) + chunk.stored_bytes)
		if (chunk.magic != GP_CHUNK_MAGIC || chunk.flags & GP_CHUNK_USED_CUDA)
			return GP_FILE_WITH_CUDA;
	return GP_FILE_WITHOUT_CUDA;
}
