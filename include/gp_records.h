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

/* Whether an entity stays in a file although nothing refers to it. */
static inline bool gp_record_lasts(uint16_t type)
{
	return (type >= GP_REC_EVENT && type <= GP_REC_NOTE) || type == GP_REC_PAUSE;
}

/* Whether a call of this name returns only when the GPU is done. */
bool gp_call_waits_for_gpu(const char *name);

/* Zeroed at the start of each chunk. */
struct gp_delta_state {
	uint64_t time_ns;
	gp_id id;
};

/* The end of an interval, for the types that have one. */
static inline uint64_t *gp_record_end(struct gp_record *record)
{
	bool has_end = record->type == GP_REC_CALL || record->type == GP_REC_IOCTL ||
		       record->type == GP_REC_SAMPLES || record->type == GP_REC_MEMORIES ||
		       record->type == GP_REC_STEPS || record->type == GP_REC_COUNTER ||
		       record->type == GP_REC_WAIT || record->type == GP_REC_DURATIONS ||
		       record->type == GP_REC_IDLE || record->type == GP_REC_GPU_STATUS ||
		       record->type == GP_REC_GPU_WORK || record->type == GP_REC_GPU_STATUSES;

	return has_end ? (uint64_t *)(record + 1) : NULL;
}

/* Differences are small and repeat, which is what lets zstd store a sample in a few bytes. They wrap. */
static inline void gp_record_to_deltas(struct gp_record *record, struct gp_delta_state *state)
{
	uint64_t *end_ns = gp_record_end(record);

	if (end_ns)
		*end_ns -= record->time_ns;
	record->time_ns -= state->time_ns;
	state->time_ns += record->time_ns;
	if (!gp_record_is_entity(record->type))
		return;

	struct gp_entity *entity = (struct gp_entity *)record;

	if (record->type == GP_REC_FRAME)
		((struct gp_rec_frame *)record)->caller =
			entity->id - ((struct gp_rec_frame *)record)->caller;
	entity->id -= state->id;
	state->id += entity->id;
}

/* The record must be at least as long as its type's first version. */
static inline void gp_record_from_deltas(struct gp_record *record, struct gp_delta_state *state)
{
	uint64_t *end_ns = gp_record_end(record);

	record->time_ns = state->time_ns += record->time_ns;
	if (end_ns)
		*end_ns += record->time_ns;
	if (!gp_record_is_entity(record->type))
		return;

	struct gp_entity *entity = (struct gp_entity *)record;

	entity->id = state->id += entity->id;
	if (record->type == GP_REC_FRAME)
		((struct gp_rec_frame *)record)->caller =
			entity->id - ((struct gp_rec_frame *)record)->caller;
}

#endif
