/* A ring of messages from one thread of a host to the collector. Neither side ever waits for the other.
 * Each keeps its own position in private memory, and the reader checks all that it finds. */
#ifndef GP_RING_H
#define GP_RING_H
#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "gp_channel.h"

/* Fills the ring's end when the next message would not fit there. */
#define GP_MESSAGE_PADDING GP_MESSAGES_CORE

/* An empty ring starts again from its first byte once it is this far in, so that the pages beyond cost
 * memory and faults only in a burst. */
#define GP_RING_RESTART_BYTES (32U << 10)

/* Positions only rise. A position's offset is its remainder by the ring's size, a power of two. */
struct gp_ring {
	_Atomic uint64_t written;
	_Atomic uint64_t restart; /* there is nothing to read before this */
	char apart[48];		  /* each side writes to a cache line of its own */
	_Atomic uint64_t read;
};

struct gp_ring_end {
	struct gp_ring *ring;
	char *data;
	uint64_t size_bytes;
	uint64_t position;
};

static inline uint64_t gp_ring_offset(const struct gp_ring_end *end, uint64_t position)
{
	return position & (end->size_bytes - 1);
}

static inline uint64_t gp_ring_used_bytes(const struct gp_ring_end *writer)
{
	/* Pairs with gp_ring_take's release: the bytes before it have been copied. */
	uint64_t read = atomic_load_explicit(&writer->ring->read, memory_order_acquire);
	uint64_t restart = atomic_load_explicit(&writer->ring->restart, memory_order_relaxed);

	return writer->position - (read > restart ? read : restart);
}

/* Returns NULL when there is no room. The last quarter of the ring is kept for vital messages. */
static inline struct gp_message *gp_ring_reserve(struct gp_ring_end *writer, size_t size_bytes, bool vital)
{
	uint64_t used_bytes = gp_ring_used_bytes(writer);
	uint64_t tail_bytes = writer->size_bytes - gp_ring_offset(writer, writer->position);
	uint64_t room_bytes = writer->size_bytes - (vital ? 0 : writer->size_bytes / 4);

	if (size_bytes < sizeof(struct gp_message) || size_bytes > GP_MAX_MESSAGE_BYTES)
		return NULL;
	size_bytes = (size_bytes + 7) & ~(size_t)7;
	if (!used_bytes &&
	    (tail_bytes < size_bytes || writer->size_bytes - tail_bytes >= GP_RING_RESTART_BYTES)) {
		writer->position += tail_bytes;
		atomic_store_explicit(&writer->ring->restart, writer->position, memory_order_release);
		tail_bytes = writer->size_bytes;
	}
	uint64_t padding_bytes = tail_bytes < size_bytes ? tail_bytes : 0;

	if (used_bytes > room_bytes || padding_bytes + size_bytes > room_bytes - used_bytes)
		return NULL;
	struct gp_message *message = (void *)(writer->data + gp_ring_offset(writer, writer->position));

	if (padding_bytes) {
		*message = (struct gp_message){ (uint32_t)padding_bytes, GP_MESSAGE_PADDING, 0 };
		writer->position += padding_bytes;
		message = (void *)writer->data;
	}
	message->size_bytes = (uint32_t)size_bytes;
	return message;
}

/* The message's size may have been lowered since it was reserved. */
static inline void gp_ring_commit(struct gp_ring_end *writer, struct gp_message *message)
{
	message->size_bytes = (message->size_bytes + 7) & ~7U;
	writer->position += message->size_bytes;
	/* Pairs with gp_ring_limit's acquire: a writer killed before this store exposes no partial message.
	 */
	atomic_store_explicit(&writer->ring->written, writer->position, memory_order_release);
}

/* Undoes a reservation or a commit that was given up at any step. */
static inline void gp_ring_withdraw(struct gp_ring_end *writer)
{
	uint64_t written = atomic_load_explicit(&writer->ring->written, memory_order_relaxed);
	uint64_t restart = atomic_load_explicit(&writer->ring->restart, memory_order_relaxed);

	writer->position = written > restart ? written : restart;
}

/* Where this round of reading ends, so that a busy writer cannot hold the reader for ever. */
uint64_t gp_ring_limit(struct gp_ring_end *reader);

/* Copies the next message into room of GP_MAX_MESSAGE_BYTES. Returns 1, 0 at the limit, or -EBADMSG
 * when the ring has been overwritten. */
int gp_ring_take(struct gp_ring_end *reader, uint64_t limit, struct gp_message *copy);

#endif
