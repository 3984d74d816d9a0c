/* The rules that are more than offsets, which libunwind evaluates: those of linkers' stubs, signal frames and
 * functions that realign their stack. */
#ifndef GP_EXPRESSION_H
#define GP_EXPRESSION_H
#include "gp_registers.h"
#include "unwind/eh_frame.h"

typedef bool gp_stack_reader(void *context, uint64_t address, uint64_t *value);

struct gp_expression {
	uint64_t key; /* the end of the instructions that it covers */
	struct gp_eh_function function;
	void *state; /* libunwind's, which points into the excerpt; the owner frees both */
};

/* Sets the state for an instruction of the function, if libunwind can read it. */
void gp_expression_prepare(struct gp_expression *expression, uint64_t address);
bool gp_expression_apply(const struct gp_expression *expression, struct gp_registers *registers,
			 gp_stack_reader *read_stack, void *context);

#endif
