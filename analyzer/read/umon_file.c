#include "read/umon_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/message.h"
#include "gp_records.h"

#define MAX_STORED_BYTES ZSTD_COMPRESSBOUND(GP_MAX_CHUNK_BYTES)
#define SPARE_DESCRIPTORS 16

struct walk {
	struct gp_umon_file *file;
	struct gp_umon_decoder *decoder;
	gp_umon_visit *visit;
	void *context;
	int fd;
};

static bool checksum_holds(const void *bytes, size_t size_bytes, uint32_t crc)
{
	return (uint32_t)crc32_z(0, bytes, size_bytes) == crc;
}

bool gp_umon_is_name(const char *name)
{
	size_t length = strlen(GP_FILE_NAME);

	if (strncmp(name, GP_FILE_NAME, length) != 0)
		return false;
	name += length;
	return !*name || (name[0] == '.' && name[1] && !name[1 + strspn(name + 1, "0123456789")]);
}

static int open_file(const struct gp_umon_file *file)
{
	int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 && errno == EACCES)
		return gp_fail("%s: permission denied; a recording is private to the user who made it",
			       file->path);
	return fd < 0 ? gp_fail("%s: %s", file->path, strerror(errno)) : fd;
}

static int check_header(struct gp_umon_file *file, size_t read_bytes)
{
	const struct gp_file_header *header = &file->header;
	size_t magic_bytes = read_bytes < sizeof(header->magic) ? read_bytes : sizeof(header->magic);

	if (memcmp(header->magic, GP_FILE_MAGIC, magic_bytes) != 0)
		return gp_fail("%s: not a gpuprof recording; move the file away, or name a recording",
			       file->path);
	if (read_bytes < sizeof(*header))
		return 0;

	bool is_sound = checksum_holds(header, offsetof(struct gp_file_header, crc), header->crc);

	if (header->major > GP_FORMAT_MAJOR)
		return gp_fail(
			"%s: its format version, %u, is newer than this gpuprof's, %u%s; upgrade gpuprof",
			file->path, header->major, GP_FORMAT_MAJOR,
			is_sound ? "" : " (or its header is damaged)");
	file->has_header = is_sound && header->major;
	return 0;
}

int gp_umon_inspect(struct gp_umon_file *file)
{
	int fd = open_file(file);
	struct stat status;
	ssize_t read_bytes;
	int err;

	if (fd < 0)
		return fd;
	file->is_locked = flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
	if (fstat(fd, &status) || !S_ISREG(status.st_mode)) {
		err = gp_fail("%s: not a regular file; move it away, or name a recording", file->path);
	} else if ((read_bytes = pread(fd, &file->header, sizeof(file->header), 0)) < 0) {
		err = gp_fail("%s: %s", file->path, strerror(errno));
	} else {
		file->size_bytes = (uint64_t)status.st_size;
		err = check_header(file, (size_t)read_bytes);
	}
	close(fd);
	return err;
}

static int refuse(const struct walk *walk, uint64_t at, const char *cause)
{
	return gp_fail("%s: the chunk at byte %" PRIu64 " %s; gpuprof writes no such file, so record again",
		       walk->file->path, at, cause);
}

static const char *fault_of(const struct gp_record *record, size_t room_bytes, bool among_entities)
{
	if (room_bytes < sizeof(*record) || record->size_bytes > room_bytes || record->size_bytes % 8)
		return "holds a record of an impossible size";
	if (record->size_bytes > GP_MAX_RECORD_BYTES)
		return "holds a record past the limit of 8,192 bytes";
	if (gp_record_is_entity(record->type) != among_entities)
		return "mixes entities and observations";
	if (record->size_bytes < (among_entities ? sizeof(struct gp_entity) : sizeof(*record)) ||
	    record->size_bytes < gp_record_layout(record->type)->first_size_bytes)
		return "holds a record that is too short for its type";
	if (record->type == GP_REC_STRING) {
		size_t text_bytes = record->size_bytes - sizeof(struct gp_rec_string);
		size_t length = strnlen(((const struct gp_rec_string *)record)->text, text_bytes);

		if (length > GP_MAX_NAME_BYTES)
			return "holds a name past the limit of 4,095 bytes";
		if (length == text_bytes)
			return "holds a name without an end";
	}
	if (record->type == GP_REC_HISTOGRAM) {
		unsigned bits = ((const struct gp_rec_histogram *)record)->bucket_bits;

		if ((bits != 16 && bits != 32) ||
		    record->size_bytes < sizeof(struct gp_rec_histogram) + GP_HISTOGRAM_BUCKETS * bits / 8)
			return "holds a histogram without room for its buckets";
	}
	if (record->type == GP_REC_DURATIONS &&
	    ((const struct gp_rec_durations *)record)->bin_count >
		    (record->size_bytes - sizeof(struct gp_rec_durations)) / sizeof(struct gp_duration_bin))
		return "holds durations without room for their bins";
	if (record->type == GP_REC_STEPS &&
	    ((const struct gp_rec_steps *)record)->bin_count >
		    (record->size_bytes - sizeof(struct gp_rec_steps)) / sizeof(struct gp_duration_bin))
		return "holds steps without room for their bins";
	return NULL;
}

/* The fields that a later version appended are 0, which stands for "not measured". */
static int visit_padded(const struct walk *walk, const struct gp_record *record, size_t size_bytes)
{
	uint64_t room[GP_MAX_RECORD_BYTES / 8];
	struct gp_record *padded = memcpy(memset(room, 0, size_bytes), record, record->size_bytes);

	padded->size_bytes = (uint32_t)size_bytes;
	return walk->visit(walk->context, padded);
}

static int visit_records(const struct walk *walk, const struct gp_chunk_header *chunk, uint64_t chunk_at)
{
	struct gp_delta_state deltas = { 0 };

	for (size_t at = 0; at < chunk->raw_bytes;) {
		struct gp_record *record = (struct gp_record *)((char *)walk->decoder->raw + at);
		const char *fault = fault_of(record, chunk->raw_bytes - at, chunk->flags & GP_CHUNK_ENTITIES);

		if (fault)
			return refuse(walk, chunk_at, fault);
		at += record->size_bytes;
		gp_record_from_deltas(record, &deltas);

		size_t size_bytes = gp_record_layout(record->type)->size_bytes;
		int err = 0;

		if (record->size_bytes < size_bytes)
			err = visit_padded(walk, record, size_bytes);
		else if (size_bytes)
			err = walk->visit(walk->context, record);
		if (err)
			return err;
	}
	return 0;
}

static int read_chunk(const struct walk *walk, const struct gp_chunk_header *chunk, uint64_t at)
{
	struct gp_umon_decoder *decoder = walk->decoder;
	ssize_t read_bytes =
		pread(walk->fd, decoder->stored, chunk->stored_bytes, (off_t)(at + sizeof(*chunk)));

	decoder->read_bytes += chunk->stored_bytes;
	if (read_bytes != chunk->stored_bytes ||
	    !checksum_holds(decoder->stored, chunk->stored_bytes, chunk->stored_crc)) {
		walk->file->damaged_bytes += sizeof(*chunk) + chunk->stored_bytes;
		return 0;
	}
	if (ZSTD_decompressDCtx(decoder->decompressor, decoder->raw, chunk->raw_bytes, decoder->stored,
				chunk->stored_bytes) != chunk->raw_bytes)
		return refuse(walk, at, "does not unpack to its stated size");
	return visit_records(walk, chunk, at);
}

static bool is_chunk_header(const void *bytes)
{
	struct gp_chunk_header chunk;

	memcpy(&chunk, bytes, sizeof(chunk));
	return chunk.magic == GP_CHUNK_MAGIC &&
	       checksum_holds(&chunk, offsetof(struct gp_chunk_header, crc), chunk.crc);
}

/* The place of the first sound chunk header from at on, or the file's end. */
static uint64_t find_chunk(const struct walk *walk, uint64_t at)
{
	char block[4096];

	while (at < walk->file->size_bytes) {
		ssize_t read_bytes = pread(walk->fd, block, sizeof(block), (off_t)at);
		ssize_t places = read_bytes - (ssize_t)sizeof(struct gp_chunk_header) + 1;

		if (places <= 0)
			break;
		for (ssize_t i = 0; i < places; i++)
			if (is_chunk_header(block + i))
				return at + (uint64_t)i;
		at += (uint64_t)places;
	}
	return walk->file->size_bytes;
}

static int walk_chunks(const struct walk *walk, enum gp_umon_pass pass)
{
	struct gp_umon_file *file = walk->file;
	struct gp_chunk_header chunk;
	struct gp_umon_place *reached = &file->reached;
	uint64_t at = file->from.at ?: sizeof(file->header);
	uint64_t sound_end = at; /* of the header of the last sound chunk */

	*reached = file->from;
	while (at + sizeof(chunk) <= file->size_bytes) {
		if (pread(walk->fd, &chunk, sizeof(chunk), (off_t)at) != sizeof(chunk))
			break;
		if (!is_chunk_header(&chunk)) {
			/* Bytes may have been lost, which puts the next chunk before this place. */
			uint64_t next = find_chunk(walk, sound_end);

			file->damaged_bytes += pass == GP_UMON_ENTITIES ? (next > at ? next - at : 1) : 0;
			at = next;
			sound_end = next + 1;
			continue;
		}
		if (chunk.raw_bytes > GP_MAX_CHUNK_BYTES || chunk.stored_bytes > MAX_STORED_BYTES)
			return refuse(walk, at, "is past the limit of 1 MiB");
		sound_end = at + sizeof(chunk);
		if (sound_end + chunk.stored_bytes > file->size_bytes) {
			file->is_cut = true;
			at = find_chunk(walk, sound_end);
			continue;
		}
		file->has_gap |= chunk.sequence < reached->sequence ||
				 (chunk.sequence > reached->sequence && !(chunk.flags & GP_CHUNK_STRETCH));
		if (reached->awaits_stretch && chunk.flags & GP_CHUNK_STRETCH) {
			reached->awaits_stretch = false;
			reached->was_overtaken = chunk.sequence > reached->sequence;
		}
		/* A chunk that comes again, as after cat file file, must not count twice. */
		if (chunk.sequence >= reached->sequence && !reached->awaits_stretch) {
			bool is_wanted = pass == (chunk.flags & GP_CHUNK_ENTITIES ? GP_UMON_ENTITIES
										  : GP_UMON_OBSERVATIONS);
			int err = is_wanted ? read_chunk(walk, &chunk, at) : 0;

			if (err)
				return err;
			reached->sequence = chunk.sequence + 1;
			reached->stretch_count += (chunk.flags & GP_CHUNK_STRETCH) != 0;
			file->last_flags = chunk.flags;
		}
		reached->at = at = sound_end + chunk.stored_bytes;
	}
	file->is_cut |= at < file->size_bytes;
	return 0;
}

static int prepare(struct gp_umon_decoder *decoder)
{
	if (!decoder->decompressor)
		decoder->decompressor = ZSTD_createDCtx();
	if (!decoder->stored)
		decoder->stored = malloc(MAX_STORED_BYTES);
	if (!decoder->raw)
		decoder->raw = malloc(GP_MAX_CHUNK_BYTES);
	return decoder->decompressor && decoder->stored && decoder->raw ? 0 : gp_fail_memory();
}

/* Whether it is the file that was inspected, or, before the first walk, a rewrite of that. */
static bool recognize(struct gp_umon_file *file, int fd)
{
	struct gp_file_header header;
	struct stat status;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header))
		return false;
	if (!file->was_walked && header.rewrites != file->header.rewrites &&
	    !memcmp(&header, &file->header, offsetof(struct gp_file_header, rewrites)) &&
	    !fstat(fd, &status)) {
		file->header = header;
		file->size_bytes = (uint64_t)status.st_size;
	}
	return !memcmp(&header, &file->header, sizeof(header));
}

void gp_umon_pin(struct gp_umon_file *file)
{
	struct rlimit limit;

	file->pinned_fd = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	file->is_pinned = file->pinned_fd >= 0;
	if (!file->is_pinned || !recognize(file, file->pinned_fd) || getrlimit(RLIMIT_NOFILE, &limit) ||
	    (rlim_t)file->pinned_fd + SPARE_DESCRIPTORS > limit.rlim_cur)
		gp_umon_unpin(file);
}

void gp_umon_unpin(struct gp_umon_file *file)
{
	if (file->is_pinned)
		close(file->pinned_fd);
	file->is_pinned = false;
}

int gp_umon_walk(struct gp_umon_file *file, struct gp_umon_decoder *decoder, enum gp_umon_pass pass,
		 gp_umon_visit *visit, void *context)
{
	struct walk walk = { file, decoder, visit, context,
			     file->is_pinned ? file->pinned_fd : open_file(file) };

	if (walk.fd < 0)
		return walk.fd;

	int err = prepare(decoder);

	if (!err && !recognize(file, walk.fd))
		err = gp_fail("%s: it was replaced while it was being read; try again", file->path);
	file->was_walked = true;
	if (!err)
		err = walk_chunks(&walk, pass);
	if (!file->is_pinned)
		close(walk.fd);
	return err;
}

void gp_umon_decoder_free(struct gp_umon_decoder *decoder)
{
	ZSTD_freeDCtx(decoder->decompressor);
	free(decoder->stored);
	free(decoder->raw);
	*decoder = (struct gp_umon_decoder){ 0 };
}
