#include "render/formats/protobuf.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2
};

static void append(struct gp_protobuf *message, const void *bytes, size_t size_bytes)
{
	uint8_t *room = gp_vec_extend(&message->bytes, size_bytes);

	if (!room)
		message->out_of_memory = true;
	else if (size_bytes)
		memcpy(room, bytes, size_bytes);
}

void gp_protobuf_varint(struct gp_protobuf *message, uint64_t value)
{
	uint8_t bytes[10];
	size_t used = 0;

	for (; value >= 0x80; value >>= 7)
		bytes[used++] = (uint8_t)(value | 0x80);
	bytes[used++] = (uint8_t)value;
	append(message, bytes, used);
}

void gp_protobuf_number(struct gp_protobuf *message, unsigned field, uint64_t value)
{
	gp_protobuf_varint(message, field << 3 | WIRE_VARINT);
	gp_protobuf_varint(message, value);
}

static void put_bytes(struct gp_protobuf *message, unsigned field, const void *bytes, size_t size_bytes)
{
	gp_protobuf_varint(message, field << 3 | WIRE_BYTES);
	gp_protobuf_varint(message, size_bytes);
	append(message, bytes, size_bytes);
}

void gp_protobuf_string(struct gp_protobuf *message, unsigned field, const char *text)
{
	put_bytes(message, field, text, strlen(text));
}

void gp_protobuf_nest(struct gp_protobuf *message, unsigned field, struct gp_protobuf *inner)
{
	put_bytes(message, field, inner->bytes.items, inner->bytes.count);
	message->out_of_memory |= inner->out_of_memory;
	inner->bytes.count = 0;
}
