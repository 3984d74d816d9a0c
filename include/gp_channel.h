/* The memory that a host shares with its collector. Both come from one build, so this is no public
 * format. The collector trusts none of it: it copies first, and checks the copy. */
#ifndef GP_CHANNEL_H
#define GP_CHANNEL_H
#include <stdatomic.h>
#include <stdint.h>

#include "gp_channel_calls.h"
#include "gp_channel_counters.h"
#include "gp_channel_gpu.h"
#include "gp_channel_python.h"
#include "gp_channel_timer.h"

#define GP_MAX_MESSAGE_BYTES (512U << 10)

/* Each area numbers its own messages from its base. */
enum gp_message_base {
	GP_MESSAGES_CORE = 0x000,
	GP_MESSAGES_CALLS = 0x100,
	GP_MESSAGES_COUNTERS = 0x200,
	GP_MESSAGES_TIMER = 0x300,
	GP_MESSAGES_PYTHON = 0x400,
	GP_MESSAGES_GPU = 0x700,
};

struct gp_message {
	uint32_t size_bytes; /* includes this header; a multiple of 8 */
	uint16_t type;
	uint16_t cpu;
};

/* Zeroed when a thread claims it. */
struct gp_shared_thread {
	struct gp_shared_thread_counters counters;
	struct gp_shared_thread_timer timer;
	struct gp_shared_thread_calls calls; /* last: a thread without calls then touches one page */
};

struct gp_shared_process {
	uint32_t level;		   /* enum gp_level, set by the collector before the host goes on */
	uint32_t frequency_hz;	   /* likewise */
	bool has_coarse_cpu_clock; /* likewise */
	bool has_harmless_filter;  /* likewise: its seccomp filters do not kill for process_vm_readv */
	_Atomic bool is_paused;	   /* for the timer level; it changes at any time */
	struct gp_shared_process_python python;
	struct gp_shared_process_gpu gpu;
	struct gp_shared_process_calls calls;
};

#endif
