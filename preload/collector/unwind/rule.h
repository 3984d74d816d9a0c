/* How to get from one instruction's registers to those of its caller. */
#ifndef GP_RULE_H
#define GP_RULE_H
#include <stdbool.h>

#include "gp_registers.h"

/* In place of an expression: no table describes the frame, which is the kernel's. */
#define GP_KERNEL_SIGNAL_FRAME UINT32_MAX

enum gp_rule_kind {
	GP_RULE_NONE,	    /* no table covers the instruction */
	GP_RULE_PLAIN,	    /* everything lies at fixed distances from the canonical frame address (CFA) */
	GP_RULE_INFERRED,   /* likewise, by the look of code that no table covers */
	GP_RULE_EXPRESSION, /* libunwind has to evaluate it */
	GP_RULE_SIGNAL,	    /* likewise, and the caller was interrupted rather than calling */
	GP_RULE_OUTERMOST,
};

struct gp_rule {
	uint8_t kind;
	uint8_t cfa_register;
	gp_frame_words return_words; /* from the CFA to the return address */
	uint8_t saved_count;
	union {
		int32_t cfa_offset;
		uint32_t expression; /* of an expression or signal rule: its index among its file's */
	};
	struct {
		uint8_t number;
		gp_frame_words words;
	} saved[GP_MOST_SAVED_REGISTERS];
	uint8_t return_register; /* unless 0, the return address is still there, and not on the stack */
};

#endif
