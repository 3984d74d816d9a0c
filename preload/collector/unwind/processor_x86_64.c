#include "unwind/processor.h"

#define LONGEST_PROLOGUE_BYTES 48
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

struct gp_locals gp_processor_locals(const struct gp_binary *binary, uint64_t address, size_t code_bytes)
{
	static const uint8_t subtract_8[] = { 0x48, 0x83, 0xec }, subtract_32[] = { 0x48, 0x81, 0xec };
	static const uint8_t align[] = { 0x48, 0x83, 0xe4 };
	struct gp_image code = gp_binary_from(binary, address);
	struct gp_locals locals = { 0 };
	const uint8_t *bytes;

	for (size_t at = 0; at < code_bytes && !locals.may_grow && (bytes = gp_image_at(&code, at, 7));
	     at++) {
		bool is_short = !memcmp(bytes, subtract_8, 3) && bytes[3] <= INT8_MAX;
		bool is_long = !memcmp(bytes, subtract_32, 3) && !bytes[6];
		bool subtracts_register =
			(bytes[0] & 0xfb) == 0x48 && bytes[1] == 0x29 && (bytes[2] & 0xc7) == 0xc4;

		if ((is_short || is_long) && !locals.size_bytes && at < LONGEST_PROLOGUE_BYTES)
			locals.size_bytes = is_short ? bytes[3] : displaced(0, bytes + 3);
		else
			locals.may_grow = is_long || subtracts_register || !memcmp(bytes, align, 3);
	}
	return locals;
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
