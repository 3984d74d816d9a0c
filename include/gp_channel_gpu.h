/* What the host and the collector share about the GPU's side. Times are CLOCK_MONOTONIC. */
#ifndef GP_CHANNEL_GPU_H
#define GP_CHANNEL_GPU_H
#include <stdatomic.h>
#include <stdint.h>

#include "gp_format.h"

#define GP_GPU_LIMIT 64U
#define GP_UUID_BYTES 16U
#define GP_PROBLEM_BYTES 320U

enum gp_trace_state {
	GP_TRACE_UNTRIED,
	GP_TRACE_FAILED,
	GP_TRACE_RUNNING,
	GP_TRACE_GAVE_WAY,
	GP_TRACE_ENDED,
};

struct gp_shared_process_gpu {
	uint32_t sources; /* enum gp_gpu_source, set by the collector before the host goes on */
	uint32_t own_pid; /* as a traced process sees it */

	/* The devices that have had a context: a bit for each ordinal, set once its UUID is here. */
	_Atomic uint64_t used_devices;
	uint8_t uuids[GP_GPU_LIMIT][GP_UUID_BYTES];

	_Atomic uint32_t trace_state; /* enum gp_trace_state, set after the two texts */
	char problem[GP_PROBLEM_BYTES];
	char paging_problem[GP_PROBLEM_BYTES]; /* empty if managed memory is traced */
	_Atomic uint64_t lost_records;
	_Atomic uint64_t untimed_records;
	_Atomic uint64_t sent_until_ns; /* the work that began before this is in the rings */
};

enum gp_gpu_message_type {
	GP_MESSAGE_GPU_WORK = 0x700, /* struct gp_work_batch */
	GP_MESSAGE_GPU_PAGING,	     /* any number of struct gp_paging */
};

/* One kernel, copy or set. */
struct gp_traced_work {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t submitted_ns; /* 0 if its call is not known */
	uint64_t bytes;
	uint32_t tid;  /* in the host's PID namespace */
	uint32_t call; /* these two are offsets into the batch's text, which begins with an empty one */
	uint32_t name;
	uint32_t device;
	uint32_t stream;
	uint32_t grid[3];
	uint32_t block[3];
	uint8_t kind;	   /* enum gp_work_kind */
	uint8_t direction; /* enum gp_direction */
	uint8_t pinning;   /* enum gp_pinning */
};

/* The text follows the work, to the end of the message. */
struct gp_work_batch {
	uint64_t count;
	struct gp_traced_work work[];
};

struct gp_paging {
	uint64_t time_ns;
	uint64_t address;
	uint64_t amount;
	uint64_t action; /* enum gp_memory_action */
};

#endif
