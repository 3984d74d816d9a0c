/* A file's call frame information. libdw tells an instruction's rule, which is then kept. All addresses are
 * as linked. */
#ifndef GP_CFI_H
#define GP_CFI_H
#include "unwind/expression.h"
#include "unwind/rule.h"

struct gp_cfi;

/* Borrows the binary. NULL when it has no usable .eh_frame, which the functions below accept. */
struct gp_cfi *gp_cfi_open(const struct gp_binary *binary);
void gp_cfi_close(struct gp_cfi *cfi);

struct gp_cfi_answer {
	struct gp_rule rule;
	uint64_t start; /* of the function; under GP_RULE_NONE, of the gap between two functions, or 0 */
};

struct gp_cfi_answer gp_cfi_find(struct gp_cfi *cfi, uint64_t address);

/* Replaces registers with the caller's, by an expression or signal rule from this file. Leaves them as
 * they were if it fails. */
bool gp_cfi_apply(struct gp_cfi *cfi, const struct gp_rule *rule, struct gp_registers *registers,
		  gp_stack_reader *read_stack, void *context);

#endif
