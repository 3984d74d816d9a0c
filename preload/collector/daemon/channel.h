/* The collector's end of one process's shared memory. The process may write anything there at any time,
 * so sizes and positions are kept here, and nothing read from it is used before it has been checked. */
#ifndef GP_COLLECTOR_CHANNEL_H
#define GP_COLLECTOR_CHANNEL_H
#include "gp_containers.h"
#include "gp_session.h"

/* Linux's limit on process and thread ids. */
#define GP_MOST_PIDS (1U << 22)

/* Memory that a process can map, and can neither shrink nor grow. */
struct gp_shared_object {
	void *start;
	size_t mapped_bytes;
	int fd;	     /* or -1 */
	int segment; /* a System V id, or -1 */
};

int gp_shared_object_open(struct gp_shared_object *object, const char *name, size_t size_bytes,
			  size_t mapped_bytes);
void gp_shared_object_close(struct gp_shared_object *object);

struct gp_channel_slot {
	struct gp_slot *shared; /* NULL until first used */
	struct gp_ring_end ring;
	struct gp_thread *thread; /* NULL while the slot is free */
	bool is_damaged;
};

struct gp_channel {
	struct gp_shared_object memory;
	struct gp_control *control;
	uint32_t slot_count;
	uint32_t ring_bytes;
	GP_VEC(struct gp_channel_slot) slots;
	uint32_t forks_seen;
	uint64_t unplaced_seen;
};

int gp_channel_open(struct gp_channel *channel, bool short_of_space);
void gp_channel_close(struct gp_channel *channel);

/* A mapping of the control that outlasts the channel, or NULL. */
struct gp_control *gp_channel_keep_control(const struct gp_channel *channel);

/* Makes slots cover all that the process says it has used. */
void gp_channel_grow(struct gp_channel *channel);

/* The id, in its own PID namespace, of the thread that holds a slot, which is then mapped; or 0. */
pid_t gp_channel_owner(struct gp_channel *channel, uint32_t index);

/* Zeroes a slot, and lets another thread claim it. */
void gp_channel_free_slot(struct gp_channel *channel, uint32_t index);

#endif
