/* What the unwinder knows of the processor's instructions and calling convention. */
#ifndef GP_PROCESSOR_H
#define GP_PROCESSOR_H
#include "unwind/binary.h"
#include "unwind/rule.h"

#define GP_LONGEST_CALL_BYTES 7U
#define GP_INFERRED_CODE_BYTES 96U

extern const uint16_t gp_processor_elf_machine;
/* A bit for each register that a call leaves as it was, but for the stack pointer. */
extern const uint64_t gp_processor_preserved_registers;

/* For code without unwind tables: a function that has just been called, and one with a frame pointer. */
extern const struct gp_rule gp_processor_entry_rule;
extern const struct gp_rule gp_processor_frame_pointer_rule;

/* The rule after a function's first instructions, and before its last. GP_RULE_NONE if the first build no
 * frame, or the last do not just return. */
struct gp_rule gp_processor_prologue_rule(struct gp_image code);
struct gp_rule gp_processor_epilogue_rule(struct gp_image code);

/* Whether a handler returns to this code, and no table can be trusted to say so. The interrupted registers
 * then lie this far above the stack pointer, in DWARF's order. */
bool gp_processor_is_signal_return(struct gp_image code);
extern const size_t gp_processor_signal_registers_offset;

bool gp_processor_ends_with_call(struct gp_image code);

/* Whether the instruction before an address is a call. target is 0 unless the call is a direct one. */
bool gp_processor_follows_call(const struct gp_binary *binary, uint64_t address, uint64_t *target);

/* The address of the pointer that a linker's stub jumps through, or 0. */
uint64_t gp_processor_stub_pointer(const struct gp_binary *binary, uint64_t address);

#endif
