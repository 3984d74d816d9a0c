/* What a host tells of the work that it gives the GPU: one table for the process, which only grows. */
#ifndef GP_CHANNEL_WORK_H
#define GP_CHANNEL_WORK_H
#include <stdatomic.h>
#include <stdint.h>

#include "gp_format.h"

#define GP_WORK_LIMIT 8192U
#define GP_KERNEL_TEXT_BYTES (8U << 20)
#define GP_KERNEL_HANDLE_LIMIT 65536U

/* What some launches or copies have in common. The fields mean what those of struct gp_rec_work do. */
struct gp_work {
	union {
		struct {
			uint32_t grid[3];
			uint16_t block[3];
			uint8_t kind;
			uint8_t is_captured;
			uint32_t name; /* a struct gp_kernel_name's offset in text, or 0 */
		};
		uint64_t words[3];
	};
	uint8_t direction;
	uint8_t pinning;
	uint8_t size_bits;
	uint8_t reserved[5]; /* it is hashed whole, so it has no padding */
};

/* Equal names are stored once. */
struct gp_kernel_name {
	_Atomic uint32_t shape_count;
	char text[];
};

/* A CUfunction, a CUkernel or a CUgraphExec. */
struct gp_kernel_handle {
	uint64_t handle;
	_Atomic uint32_t name;
	_Atomic uint16_t last_work;
	_Atomic uint16_t epoch; /* in which the name was known to hold */
};

/* Index 0 of each array stands for none. A slot holds an index, and is set once that entry is whole. */
struct gp_shared_work {
	_Atomic uint32_t work_count, handle_count, text_bytes, name_count, graph_count;
	_Atomic uint16_t epoch; /* counts the unloads, after which a handle may mean another kernel */
	_Alignas(64) struct gp_work works[GP_WORK_LIMIT];
	_Atomic uint16_t work_slots[2 * GP_WORK_LIMIT];
	struct gp_kernel_handle handles[GP_KERNEL_HANDLE_LIMIT];
	_Atomic uint16_t handle_slots[2 * GP_KERNEL_HANDLE_LIMIT];
	_Atomic uint32_t name_slots[2 * GP_KERNEL_HANDLE_LIMIT];
	char text[GP_KERNEL_TEXT_BYTES];
};

#endif
