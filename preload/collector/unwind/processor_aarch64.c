#include <signal.h>

#include "unwind/instruction_aarch64.h"
#include "unwind/processor.h"

#define BTI_C 0xd503245f
#define MOVE_SIGRETURN_TO_X8 0xd2801168
#define SYSTEM_CALL 0xd4000001
#define ADRP_PAGE_BYTES 4096

const uint16_t gp_processor_elf_machine = EM_AARCH64;
const uint64_t gp_processor_preserved_registers = UINT64_C(0x7ff) << GP_X19;
const size_t gp_processor_signal_registers_offset =
	sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);

const struct gp_rule gp_processor_entry_rule = { .kind = GP_RULE_PLAIN,
						 .cfa_register = GP_REGISTER_SP,
						 .return_register = GP_REGISTER_RETURN };

const struct gp_rule gp_processor_frame_pointer_rule = {
	.kind = GP_RULE_PLAIN,
	.cfa_register = GP_REGISTER_FP,
	.cfa_offset = 16,
	.return_words = -1,
	.saved_count = 1,
	.saved = { { GP_REGISTER_FP, -2 } },
};

/* The vDSO's trampoline has no table since Linux 5.8, and had one that skipped a frame before. */
bool gp_processor_is_signal_return(struct gp_image code)
{
	return gp_instruction(code, 0) == MOVE_SIGRETURN_TO_X8 && gp_instruction(code, 1) == SYSTEM_CALL;
}

static bool is_direct_call(uint32_t word)
{
	return word >> 26 == 0x25;
}

/* BLR, and its forms that authenticate the pointer. */
static bool is_indirect_call(uint32_t word)
{
	return (word & 0xfefff000) == 0xd63f0000;
}

bool gp_processor_ends_with_call(struct gp_image code)
{
	if (code.size_bytes < GP_INSTRUCTION_BYTES)
		return false;

	uint32_t last = gp_instruction((struct gp_image){ code.bytes + code.size_bytes - GP_INSTRUCTION_BYTES,
							  GP_INSTRUCTION_BYTES },
				       0);

	return is_direct_call(last) || is_indirect_call(last);
}

bool gp_processor_follows_call(const struct gp_binary *binary, uint64_t address, uint64_t *target)
{
	uint64_t call = address - GP_INSTRUCTION_BYTES;
	uint32_t word = address % GP_INSTRUCTION_BYTES ? 0 : gp_instruction(gp_binary_from(binary, call), 0);

	*target = is_direct_call(word) ? call + (uint64_t)gp_signed_field(word, 0, 26) * GP_INSTRUCTION_BYTES
				       : 0;
	return is_direct_call(word) || is_indirect_call(word);
}

/* adrp x16, PAGE; ldr x17, [x16, OFFSET] */
uint64_t gp_processor_stub_pointer(const struct gp_binary *binary, uint64_t address)
{
	struct gp_image code = gp_binary_from(binary, address);
	size_t at = gp_instruction(code, 0) == BTI_C;
	uint32_t page = gp_instruction(code, at), load = gp_instruction(code, at + 1);

	if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0;

	int64_t pages = gp_signed_field(page, 5, 19) * 4 + gp_field(page, 29, 2);

	return ((address + at * GP_INSTRUCTION_BYTES) / ADRP_PAGE_BYTES + (uint64_t)pages) * ADRP_PAGE_BYTES +
	       gp_field(load, 10, 12) * sizeof(uint64_t);
}
