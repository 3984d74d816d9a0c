/* Follows one recording as it grows. It reads each chunk once, and keeps the records of the last seconds. */
#ifndef GP_TAIL_H
#define GP_TAIL_H
#include "read/file_set.h"
#include "read/recent.h"

struct gp_followed_file {
	uint32_t key; /* its CPU */
	uint32_t rewrites;
	struct gp_umon_place place;
	bool is_first; /* it was seen to hold the lock, so it has every process and thread */
};

/* Set files.path and recent.window_ns in a zeroed one. Times are the host's, but for heard_ns. */
struct gp_tail {
	struct gp_recording_files files;
	struct gp_file_header header;
	GP_TABLE(struct gp_followed_file) followed;
	struct gp_recent recent;
	uint64_t heard_ns; /* when the collector last wrote, on our own clock */
	uint32_t last_flags;
	bool has_first;
	bool is_damaged;
};

/* Reads what is new. Returns 0, or a negative errno after a message; it may then be called again. */
int gp_tail_advance(struct gp_tail *tail, struct gp_umon_decoder *decoder);
void gp_tail_free(struct gp_tail *tail);

/* How long the collector has written nothing; 0 unless that is longer than usual. */
uint64_t gp_tail_silence_ns(const struct gp_tail *tail);

/* Whether nothing more will come. */
bool gp_tail_is_over(const struct gp_tail *tail);

#endif
