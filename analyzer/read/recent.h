/* The records of a recording's last seconds, and the entities that they, or records yet to come, refer to. */
#ifndef GP_RECENT_H
#define GP_RECENT_H
#include "read/file_set.h"

struct gp_recent_entity {
	gp_id key;
	uint32_t stretch; /* in which it was last defined */
	uint64_t round;	  /* in which it was last put into the excerpt */
	struct gp_record *record;
};

/* A process, a thread, or another entity that is never defined again. */
struct gp_lasting_entity {
	gp_id key;
	struct gp_record *record;
	/* Kept however old they are. */
	struct gp_record *last_steps; /* of a process */
	struct gp_record *open_wait;  /* of a thread */
	uint64_t woke_ns;
};

/* Set window_ns in a zeroed one. Times are the host's. */
struct gp_recent {
	uint64_t window_ns;
	uint64_t now_ns;  /* the latest that the recording covers */
	uint32_t stretch; /* counted by the caller */
	uint32_t swept_stretch;
	gp_id python_entry; /* a frame */
	uint64_t round;
	size_t pruned_count;
	GP_TABLE(struct gp_recent_entity) names; /* and stacks */
	GP_TABLE(struct gp_lasting_entity) lasting;
	GP_VEC(uint64_t) observations; /* for each, the time until which it matters, and then the record */
	struct gp_excerpt excerpt;     /* from gp_recent_settle until the next gp_recent_add */
};

static inline uint64_t gp_recent_start_ns(const struct gp_recent *recent)
{
	return recent->now_ns > recent->window_ns ? recent->now_ns - recent->window_ns : 0;
}

/* These two return 0, or -ENOMEM after a message. settle forgets what is old, and makes the excerpt. */
int gp_recent_add(struct gp_recent *recent, const struct gp_record *record);
int gp_recent_settle(struct gp_recent *recent);

/* Frees all, and keeps the window. */
void gp_recent_clear(struct gp_recent *recent);

/* UINT32_MAX, which is GP_NONE, if it has none. */
static inline uint32_t gp_process_record_rank(const struct gp_rec_process *process)
{
	return process->entity.record.flags & GP_PROCESS_RANKED ? process->rank : UINT32_MAX;
}

#endif
