/* Walks the records of one umon.out file, past any damage. It keeps no descriptor between calls, unless the
 * file is pinned. */
#ifndef GP_UMON_FILE_H
#define GP_UMON_FILE_H
#include <zstd.h>

#include "gp_containers.h"
#include "gp_format.h"

/* Between two chunks. Zeroed, it is the start of any file. */
struct gp_umon_place {
	uint64_t at;
	uint32_t sequence;	/* chunks below it have been read */
	uint32_t stretch_count; /* passed so far */
	bool awaits_stretch;	/* the file was rewritten, and what lies before its stretches has been read */
	bool was_overtaken;	/* but that holds more than had been read */
};

struct gp_umon_file {
	char *path;
	struct gp_file_header header;
	struct gp_umon_place from;    /* where each walk begins */
	struct gp_umon_place reached; /* by the latest walk, or so far by this one */
	uint64_t size_bytes;	      /* when the header was read; a live file is read up to here */
	uint64_t damaged_bytes;	      /* in chunks that failed their checksums */
	uint32_t last_flags;	      /* of the last whole chunk */
	bool is_locked;		      /* by a collector that is still writing */
	bool is_pinned;
	int pinned_fd;
	bool was_walked;
	bool has_header;
	bool has_gap; /* a chunk is missing */
	bool is_cut;  /* it ends inside a chunk */
};

/* Buffers that serve one file after another. Zeroed at first. */
struct gp_umon_decoder {
	ZSTD_DCtx *decompressor;
	char *stored;
	uint64_t *raw;
	uint64_t read_bytes; /* over all walks */
};

enum gp_umon_pass {
	GP_UMON_HEADERS, /* visits nothing */
	GP_UMON_ENTITIES,
	GP_UMON_OBSERVATIONS,
};

/* Gets each record of a known type, at least as long as its layout. Anything but 0 ends the walk. */
typedef int gp_umon_visit(void *context, const struct gp_record *record);

/* Each returns 0, or a negative errno after a message. inspect fills in a file that has only its path. */
int gp_umon_inspect(struct gp_umon_file *file);
int gp_umon_walk(struct gp_umon_file *file, struct gp_umon_decoder *decoder, enum gp_umon_pass pass,
		 gp_umon_visit *visit, void *context);

/* A collector that makes room replaces its files. Between these two, every walk sees the same one. */
void gp_umon_pin(struct gp_umon_file *file);
void gp_umon_unpin(struct gp_umon_file *file);

void gp_umon_decoder_free(struct gp_umon_decoder *decoder);

/* Whether a name is umon.out or umon.out.N. */
bool gp_umon_is_name(const char *name);

#endif
