/* The little of the Protocol Buffers encoding that pprof needs. */
#ifndef GP_PROTOBUF_H
#define GP_PROTOBUF_H
#include "gp_containers.h"

/* A zeroed message is empty. Running out of memory is kept, and passed on to an enclosing message. */
struct gp_protobuf {
	GP_VEC(uint8_t) bytes;
	bool out_of_memory;
};

/* A bare number, as in a packed list. */
void gp_protobuf_varint(struct gp_protobuf *message, uint64_t value);
void gp_protobuf_number(struct gp_protobuf *message, unsigned field, uint64_t value);
void gp_protobuf_string(struct gp_protobuf *message, unsigned field, const char *text);

/* Appends inner as a field, and empties it for its next use. */
void gp_protobuf_nest(struct gp_protobuf *message, unsigned field, struct gp_protobuf *inner);

#endif
