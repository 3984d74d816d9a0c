#include "unwind/processor.h"

#define OPCODE_CALL_RELATIVE 0xe8
#define OPCODE_INDIRECT 0xff
#define OPERAND_JUMP_THROUGH_RIP 0x25
#define PREFIX_BOUNDS 0xf2

const uint16_t gp_processor_elf_machine = EM_X86_64;
const uint64_t gp_processor_preserved_registers = 1U << GP_RBX | 1U << GP_RBP | 0xfU << GP_R12;

const struct gp_rule gp_processor_entry_rule = {
	.kind = GP_RULE_PLAIN, .cfa_register = GP_RSP, .cfa_offset = 8, .return_words = -1
};

const struct gp_rule gp_processor_frame_pointer_rule = {
	.kind = GP_RULE_PLAIN,
	.cfa_register = GP_RBP,
	.cfa_offset = 16,
	.return_words = -1,
	.saved_count = 1,
	.saved = { { GP_RBP, -2 } },
};

static uint64_t displaced(uint64_t address, const uint8_t *displacement)
{
	int32_t distance;

	memcpy(&distance, displacement, sizeof(distance));
	return address + (uint64_t)(int64_t)distance;
}

/* The length of `call *operand` with this ModRM byte, or 0 if the byte makes it another instruction. */
static size_t indirect_call_bytes(uint8_t modrm)
{
	static const uint8_t displacement_bytes[] = { 0, 1, 4, 0 };
	unsigned mode = modrm >> 6, base = modrm & 7;

	if ((modrm >> 3 & 7) != 2)
		return 0;
	if (mode == 0 && base == 5)
		return 6;
	return 2 + displacement_bytes[mode] + (mode != 3 && base == 4);
}

static bool ends_with_indirect_call(const uint8_t *at, const uint8_t *end)
{
	for (; end - at >= 2; at++)
		if (at[0] == OPCODE_INDIRECT && indirect_call_bytes(at[1]) == (size_t)(end - at))
			return true;
	return false;
}

/* libc's trampoline has a table. */
const size_t gp_processor_signal_registers_offset = 0;

bool gp_processor_is_signal_return(struct gp_image code)
{
	(void)code;
	return false;
}

bool gp_processor_ends_with_call(struct gp_image code)
{
	return (code.size_bytes >= 5 && code.bytes[code.size_bytes - 5] == OPCODE_CALL_RELATIVE) ||
	       (code.size_bytes && ends_with_indirect_call(code.bytes, code.bytes + code.size_bytes));
}

bool gp_processor_follows_call(const struct gp_binary *binary, uint64_t address, uint64_t *target)
{
	struct gp_image code = gp_binary_from(binary, address - GP_LONGEST_CALL_BYTES);

	*target = 0;
	if (code.size_bytes < GP_LONGEST_CALL_BYTES)
		return false;

	const uint8_t *end = code.bytes + GP_LONGEST_CALL_BYTES;

	if (end[-5] == OPCODE_CALL_RELATIVE && gp_binary_from(binary, displaced(address, end - 4)).bytes) {
		*target = displaced(address, end - 4);
		return true;
	}
	return ends_with_indirect_call(code.bytes, end);
}

uint64_t gp_processor_stub_pointer(const struct gp_binary *binary, uint64_t address)
{
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	struct gp_image code = gp_binary_from(binary, address);

	if (code.size_bytes < 8)
		return 0;

	size_t at = memcmp(code.bytes, endbr64, sizeof(endbr64)) ? 0 : sizeof(endbr64);

	at += code.bytes[at] == PREFIX_BOUNDS;

	const uint8_t *jump = gp_image_at(&code, at, 6);

	if (!jump || jump[0] != OPCODE_INDIRECT || jump[1] != OPERAND_JUMP_THROUGH_RIP)
		return 0;
	return displaced(address + at + 6, jump + 2);
}
