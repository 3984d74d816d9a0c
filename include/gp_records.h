/* What the writer and the reader both know of records: their sizes, which fields are ids, and the
 * differences in which a chunk stores them. */
#ifndef GP_RECORDS_H
#define GP_RECORDS_H
#include <stdbool.h>

#include "gp_format.h"

struct gp_record_layout {
	uint16_t size_bytes;	   /* 0 for an unknown type */
	uint16_t first_size_bytes; /* in the version that brought the type; never changes */
	const uint16_t *ids;	   /* the offsets of the fields that refer to entities, then 0 */
};

extern const struct gp_record_layout gp_record_layouts[GP_REC_TYPE_LIMIT];

static inline const struct gp_record_layout *gp_record_layout(uint16_t type)
{
	return &gp_record_layouts[type < GP_REC_TYPE_LIMIT ? type : 0];
}

/* The numbers below GP_REC_SAMPLE are kept for entities, so that a reader can skip one that it does not know.
 */
static inline bool gp_record_is_entity(uint16_t type)
{
	return type >= GP_REC_STRING && type < GP_REC_SAMPLE;
}

/* Zeroed at the start of each chunk. */
struct gp_delta_state {
	uint64_t time_ns;
	gp_id id;
};

/* Differences are small and repeat, which is what lets zstd store a sample in a few bytes. They wrap. */
void gp_record_to_deltas(struct gp_record *record, struct gp_delta_state *state);

/* The record must be at least as long as its type's first version. */
void gp_record_from_deltas(struct gp_record *record, struct gp_delta_state *state);

#endif
