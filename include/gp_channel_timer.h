/* What the host and the collector share at the timer level. */
#ifndef GP_CHANNEL_TIMER_H
#define GP_CHANNEL_TIMER_H
#include <stdatomic.h>
#include <stdint.h>

#include "gp_registers.h"

#define GP_MESSAGE_TIMER_SAMPLE GP_MESSAGES_TIMER

/* Follows the message's header. */
struct gp_timer_sample {
	uint64_t time_ns;
	uint64_t cpu_ns; /* that the thread has used since its last sample */
	struct gp_registers registers;
	uint64_t stack[]; /* to the end of the message */
};

/* Why a thread went without samples for some of its life. */
enum gp_timer_obstacle {
	GP_TIMER_REFUSED = 1,
	GP_TIMER_SIGNAL_BLOCKED = 2,
	GP_TIMER_SMALL_STACK = 4,
	GP_TIMER_CHANGING = 8, /* for a moment only */
};

struct gp_shared_thread_timer {
	_Atomic uint32_t lost_samples;
	_Atomic uint32_t obstacles; /* every one so far */
	_Atomic uint64_t tail_ns;   /* of CPU time, from its last sample or its start to its end */
};

#endif
