/* One umon.out file: gathers records with the entities that they use, and appends them as compressed chunks.
 */
#ifndef GP_WRITER_FILE_H
#define GP_WRITER_FILE_H
#include <sys/types.h>
#include <zstd.h>

#include "gp_records.h"
#include "output/frames.h"
#include "output/store.h"

#define GP_CHUNK_TARGET_BYTES (256U << 10)
/* Each file counts as this much more than its length, for the rest of its last block. */
#define GP_BLOCK_BYTES 4096U

/* What the files that one thread writes have in common. */
struct gp_file_set {
	int error; /* the first; nothing more is written then. -EOVERFLOW: the limit was reached */
	int directory_fd;
	const char *name; /* before the CPU's number */
	struct gp_file_header header;
	struct gp_store store;
	gp_frame_table frames; /* which then are not in the store */
	uint32_t chunk_flags;
	uint32_t open_count;
	bool has_stretches; /* more than one */
	size_t chunk_bytes; /* a chunk is written once it has this many */
	uint64_t used_bytes;
	uint64_t limit_bytes;
	uint64_t kept_bytes;
	uint64_t keep_bytes; /* chunks get GP_CHUNK_KEPT until they have this many */
	/* Called in place of passing the limit, unless NULL. It may replace any file. */
	void (*make_room)(void *context);
	void *context;
	ZSTD_CCtx *compressor;
	GP_VEC(char) compressed;
};

struct gp_pending_chunk {
	GP_VEC(char) bytes;
	struct gp_delta_state deltas;
};

/* A bit for each of 64 ids. */
struct gp_id_bits {
	uint64_t key;	  /* the ids, divided by 64 */
	uint64_t defined; /* the entities that the current stretch can refer to */
	uint64_t lasting; /* those of them that the next one can too */
};

typedef GP_TABLE(struct gp_id_bits) gp_id_set;

struct gp_output_file {
	char name[32];
	uint32_t cpu;	/* GP_CPU_UNKNOWN for the file of all CPUs */
	int fd;		/* -1 while it rests */
	bool is_locked; /* then it never rests */
	bool begins_stretch;
	dev_t device;
	ino_t inode;
	uint32_t sequence;
	uint64_t size_bytes;
	uint64_t stretch_at;	  /* where the current stretch begins */
	uint64_t last_stretch_at; /* and the one before */
	struct gp_pending_chunk entities;
	struct gp_pending_chunk observations;
	gp_id_set ids;
};

static inline gp_id gp_file_set_fail(struct gp_file_set *set, int err)
{
	if (!set->error)
		set->error = err;
	return 0;
}

void gp_file_set_free(struct gp_file_set *set);

/* Returns 0 or a negative errno. The others leave theirs in the set. */
int gp_output_file_create(struct gp_output_file *file, struct gp_file_set *set, uint32_t cpu);

/* Adds a record, after the entities that it refers to. */
void gp_output_file_append(struct gp_output_file *file, struct gp_file_set *set,
			   const struct gp_record *record);
void gp_output_file_define(struct gp_output_file *file, struct gp_file_set *set, gp_id id);
void gp_output_file_flush(struct gp_output_file *file, struct gp_file_set *set, bool is_last);

/* Appends whole chunks. */
void gp_output_file_write(struct gp_output_file *file, struct gp_file_set *set, const void *bytes,
			  size_t size_bytes);

/* What follows needs none of the file's earlier chunks, but for its lasting entities. */
void gp_output_file_begin_stretch(struct gp_output_file *file, struct gp_file_set *set);

/* Gives up the descriptor until the next write, if many are open. */
void gp_output_file_rest(struct gp_output_file *file, struct gp_file_set *set);
void gp_output_file_shut(struct gp_output_file *file, struct gp_file_set *set);
void gp_output_file_close(struct gp_output_file *file, struct gp_file_set *set);

/* A new descriptor, or a negative errno: -ESTALE if its name has become another file's. */
int gp_output_file_open(const struct gp_output_file *file, int directory_fd, int flags);

static inline bool gp_output_file_holds(const struct gp_output_file *file, gp_id id)
{
	const struct gp_id_bits *bits = gp_table_find(&file->ids, &(uint64_t){ id / 64 });

	return bits && bits->defined >> id % 64 & 1;
}

static inline bool gp_output_file_has_pending(const struct gp_output_file *file)
{
	return file->entities.bytes.count || file->observations.bytes.count;
}

#endif
