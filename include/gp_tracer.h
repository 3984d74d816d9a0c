/* libgpuprof-tracer.so, the client of CUPTI. The library loads it for GPUPROF_GPU=trace, and doctor does. */
#ifndef GP_TRACER_H
#define GP_TRACER_H
#include <stdbool.h>
#include <stddef.h>

#include "gp_channel_gpu.h"

/* It lies beside the collector. */
#define GP_TRACER_NAME "libgpuprof-tracer.so"
#define GP_TRACER_SYMBOL "gp_tracer"
#define GP_TRACER_MISSING \
	GP_TRACER_NAME " is missing, as in a build without CUPTI's headers; run 'scripts/bootstrap build'"

struct gp_tracer_host {
	struct gp_shared_process_gpu *shared;
	/* From any thread. It may wait for room. */
	bool (*send)(uint16_t type, const void *body, size_t size_bytes);
	uint64_t (*now_ns)(void); /* which no other preload falsifies */
	int driver_version;	  /* 12040 for 12.4 */
};

struct gp_tracer {
	/* Loads CUPTI, and does not start it. The text says which it is, or why there is none. */
	bool (*find)(int driver_version, char text[GP_PROBLEM_BYTES]);
	/* After cuInit, once. It leaves the outcome in the shared memory. */
	void (*start)(struct gp_tracer_host host);
	/* Sends what is left, within a bounded time. */
	void (*end)(void);
	/* The same, and then leaves CUPTI to the program, which is about to call this function of it. */
	void (*give_way)(const void *function);
};

#endif
