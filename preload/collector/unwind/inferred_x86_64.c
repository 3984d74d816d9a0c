/* Infers a rule from the instructions that build a frame or take it down, for code without unwind tables. */
#include "unwind/processor.h"

#define LONGEST_INSTRUCTION_BYTES 12
#define REX_WIDE 0x48
#define ADD_TO_RSP 0xc4
#define SUBTRACT_FROM_RSP 0xec
#define LARGEST_FRAME_BYTES (1 << 24)

enum effect {
	UNKNOWN,
	HARMLESS,
	BRANCH,
	PUSH,
	POP,
	GROW,
	STORE,
	SET_FRAME_POINTER,
	RETURN
};

struct instruction {
	enum effect effect;
	size_t size_bytes;
	uint8_t number; /* of the register, as DWARF counts */
	int64_t bytes;	/* that the stack grows by, or from the stack pointer to the operand */
};

static uint8_t dwarf_number(unsigned rex_bit, unsigned field)
{
	static const uint8_t first[] = { GP_RAX, GP_RCX, GP_RDX, GP_RBX, GP_RSP, GP_RBP, GP_RSI, GP_RDI };

	return (uint8_t)(rex_bit ? GP_R8 + (field & 7) : first[field & 7]);
}

static int64_t signed_at(const uint8_t *at, size_t size_bytes)
{
	int32_t value;

	memcpy(&value, at, sizeof(value));
	return size_bytes == 4 ? value : size_bytes ? (int8_t)*at : 0;
}

/* An instruction between a register and an operand. The size leaves out the prefix. */
static struct instruction decode_operands(uint8_t rex, const uint8_t *at)
{
	unsigned mode = at[1] >> 6, has_index = mode != 3 && (at[1] & 7) == 4, base = at[1 + has_index] & 7;
	size_t distance_bytes = mode == 1 ? 1 : mode == 2 || (!mode && base == 5) ? 4 : 0;
	uint8_t named = dwarf_number(rex & 4, at[1] >> 3), other = dwarf_number(rex & 1, at[1]);
	bool is_on_stack = has_index && at[2] == 0x24 && (rex & ~4) == REX_WIDE;
	struct instruction found = { HARMLESS, 2 + has_index + distance_bytes, named,
				     signed_at(at + 2 + has_index, distance_bytes) };

	if ((rex == REX_WIDE && ((at[0] == 0x89 && at[1] == 0xe5) || (at[0] == 0x8b && at[1] == 0xec))) ||
	    (at[0] == 0x8d && is_on_stack && named == GP_RBP))
		found.effect = SET_FRAME_POINTER;
	else if (at[0] == 0x89 && is_on_stack)
		found.effect = STORE;
	else if (at[0] != 0x39 && at[0] != 0x3b && (named == GP_RSP || (mode == 3 && other == GP_RSP)))
		found.effect = UNKNOWN;
	return found;
}

static struct instruction decode_opcode(uint8_t rex, const uint8_t *at)
{
	size_t value_bytes = at[0] == 0x81 ? 4 : 1;

	if ((at[0] & 0xf0) == 0x50)
		return (struct instruction){ at[0] & 8 ? POP : PUSH, 1, dwarf_number(rex & 1, at[0]), 0 };
	if ((at[0] & 0xf0) == 0x70 || (at[0] == 0x0f && (at[1] & 0xf0) == 0x80))
		return (struct instruction){ .effect = BRANCH, .size_bytes = at[0] == 0x0f ? 6 : 2 };
	if ((at[0] == 0x81 || at[0] == 0x83) && rex == REX_WIDE &&
	    (at[1] == ADD_TO_RSP || at[1] == SUBTRACT_FROM_RSP))
		return (struct instruction){ GROW, 2 + value_bytes, 0,
					     signed_at(at + 2, value_bytes) *
						     (at[1] == ADD_TO_RSP ? -1 : 1) };
	/* xor, cmp, movsxd, test, mov and lea */
	if (at[0] && strchr("\x31\x33\x39\x3b\x63\x85\x89\x8b\x8d", at[0]))
		return decode_operands(rex, at);
	/* endbr64 and vzeroupper */
	if (!memcmp(at, "\xf3\x0f\x1e\xfa", 4) || !memcmp(at, "\xc5\xf8\x77", 3))
		return (struct instruction){ .effect = HARMLESS, .size_bytes = at[0] == 0xf3 ? 4 : 3 };
	return (struct instruction){ .effect = at[0] == 0xc3 ? RETURN : UNKNOWN, .size_bytes = 1 };
}

/* Takes the first instruction off the code. */
static struct instruction take(struct gp_image *code)
{
	uint8_t bytes[LONGEST_INSTRUCTION_BYTES] = { 0 };

	if (!code->size_bytes)
		return (struct instruction){ .effect = UNKNOWN };
	memcpy(bytes, code->bytes, code->size_bytes < sizeof(bytes) ? code->size_bytes : sizeof(bytes));

	bool has_rex = (bytes[0] & 0xf0) == 0x40;
	struct instruction found = decode_opcode(has_rex ? bytes[0] : 0, bytes + has_rex);

	found.size_bytes += has_rex;
	if (found.size_bytes > code->size_bytes || llabs(found.bytes) > LARGEST_FRAME_BYTES)
		return (struct instruction){ .effect = UNKNOWN };
	code->bytes += found.size_bytes;
	code->size_bytes -= found.size_bytes;
	return found;
}

/* Only the first store of a register that calls preserve holds the caller's value. */
static void note_saved(struct gp_rule *rule, uint8_t number, int64_t from_cfa)
{
	if ((number != GP_RBX && number != GP_RBP && number < GP_R12) || from_cfa % 8 ||
	    from_cfa / 8 < INT8_MIN || from_cfa / 8 > INT8_MAX)
		return;
	for (size_t i = 0; i < rule->saved_count; i++)
		if (rule->saved[i].number == number)
			return;
	rule->saved[rule->saved_count].number = number;
	rule->saved[rule->saved_count++].words = (int8_t)(from_cfa / 8);
}

struct gp_rule gp_processor_prologue_rule(struct gp_image code)
{
	struct gp_rule rule = gp_processor_entry_rule;
	int64_t depth = 8;

	for (bool has_locals = false;;) {
		struct instruction next = take(&code);

		if (next.effect == PUSH && !has_locals) {
			note_saved(&rule, next.number, -(depth += 8));
		} else if (next.effect == GROW && next.bytes > 0 && !has_locals) {
			depth += next.bytes;
			has_locals = true;
		} else if (next.effect == STORE) {
			note_saved(&rule, next.number, next.bytes - depth);
		} else if (next.effect == SET_FRAME_POINTER && depth - next.bytes == 16) {
			rule.cfa_register = GP_RBP;
		} else if (next.effect != HARMLESS && (next.effect != BRANCH || depth > 8)) {
			break;
		}
	}
	rule.kind = depth > 8 ? GP_RULE_INFERRED : GP_RULE_NONE;
	rule.cfa_offset = rule.cfa_register == GP_RBP ? 16 : (int32_t)depth;
	return rule;
}

struct gp_rule gp_processor_epilogue_rule(struct gp_image code)
{
	struct gp_rule rule = gp_processor_entry_rule;
	uint8_t popped[GP_MOST_SAVED_REGISTERS];
	size_t count = 0;
	struct instruction next = take(&code);

	if (next.effect == GROW && next.bytes < 0) {
		rule.cfa_offset -= (int32_t)next.bytes;
		next = take(&code);
	}
	for (; next.effect == POP && count < GP_COUNT(popped); next = take(&code))
		popped[count++] = next.number;
	rule.cfa_offset += 8 * (int32_t)count;
	for (int64_t from_cfa = -16; count; from_cfa -= 8)
		note_saved(&rule, popped[--count], from_cfa);
	rule.kind = next.effect == RETURN ? GP_RULE_INFERRED : GP_RULE_NONE;
	return rule;
}
