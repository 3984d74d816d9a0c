/* The runtime calls of a real job, read from a table that docs/internals/testing.md describes. */
#ifndef REPLAYER_TRACE_H
#define REPLAYER_TRACE_H
#include <cuda_runtime_api.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_THREADS 64
#define MAX_STREAMS 64
/* Stream 0 never gets work. Calls whose stream the trace does not show take it. */
#define IDLE_STREAM 0

enum memory {
	DEVICE,
	PINNED,
	PAGEABLE,
	MEMORY_KINDS
};

struct call {
	const struct player *player;
	unsigned thread;
	uint64_t start_ns, end_ns;
	unsigned stream;
	const char *kernel; /* One address for each name, or NULL. */
	dim3 grid, block;
	enum memory from, to;
	size_t size_bytes;
	/* Its work, if it had any, as that ran on the GPU. */
	uint32_t lane;
	uint64_t gpu_start_ns, gpu_end_ns;
};

struct trace {
	struct call *calls; /* by their start */
	size_t call_count;
	unsigned thread_count, stream_count;
	size_t largest_bytes;
};

/* Takes plain or gzipped text. Exits with a message if it cannot be replayed. */
void trace_read(struct trace *trace, const char *path);

#endif
