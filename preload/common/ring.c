#include "gp_ring.h"

uint64_t gp_ring_limit(struct gp_ring_end *reader)
{
	uint64_t written = atomic_load_explicit(&reader->ring->written, memory_order_acquire);
	uint64_t restart = atomic_load_explicit(&reader->ring->restart, memory_order_acquire);

	if (restart > reader->position && !gp_ring_offset(reader, restart))
		reader->position = restart;
	return written > reader->position ? written : reader->position;
}

int gp_ring_take(struct gp_ring_end *reader, uint64_t limit, struct gp_message *copy)
{
	while (reader->position < limit) {
		uint64_t offset = gp_ring_offset(reader, reader->position);
		struct gp_message header = *(const volatile struct gp_message *)(reader->data + offset);
		bool is_padding = header.type == GP_MESSAGE_PADDING;

		if (limit - reader->position > reader->size_bytes || header.size_bytes < sizeof(header) ||
		    header.size_bytes % 8 || header.size_bytes > limit - reader->position ||
		    header.size_bytes > reader->size_bytes - offset ||
		    header.size_bytes > GP_MAX_MESSAGE_BYTES)
			return -EBADMSG;
		if (!is_padding) {
			*copy = header;
			memcpy(copy + 1, reader->data + offset + sizeof(header),
			       header.size_bytes - sizeof(header));
		}
		reader->position += header.size_bytes;
		atomic_store_explicit(&reader->ring->read, reader->position, memory_order_release);
		if (!is_padding)
			return 1;
	}
	return 0;
}
