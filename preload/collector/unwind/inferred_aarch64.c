/* Infers a rule from the instructions that build a frame or take it down, for code without unwind tables,
 * such as the vDSO. */
#include "unwind/instruction_aarch64.h"
#include "unwind/processor.h"

#define MOST_INSTRUCTIONS (GP_INFERRED_CODE_BYTES / GP_INSTRUCTION_BYTES)

enum effect {
	HARMLESS,
	UNKNOWN, /* it leaves this code, or moves the stack pointer by we know not what */
	BRANCH,
	STORE,
	LOAD,
	SET_FRAME_POINTER,
	RETURN
};

struct instruction {
	enum effect effect;
	int64_t moved_bytes; /* that it adds to the stack pointer */
	int64_t place;	     /* from the stack pointer, as it was, to the operand */
	uint8_t numbers[2];  /* of the general registers that lie there; 0 for none that matters */
};

/* Where each register is kept, from the stack pointer at the first instruction. */
struct frame {
	int64_t stack_pointer;
	int64_t places[GP_REGISTER_SP];
	uint32_t kept;
};

/* One register or a pair. Of the modes, 1 moves the stack pointer afterwards, and 3 beforehand. */
static struct instruction decode_transfer(uint32_t word)
{
	bool is_pair = (word & 0x3a000000) == 0x28000000, is_scaled = (word & 0x3b000000) == 0x39000000;
	bool is_vector = gp_field(word, 26, 1);
	unsigned size = word >> 30, mode = is_pair     ? gp_field(word, 23, 2)
					   : is_scaled ? 0
						       : gp_field(word, 10, 2);

	if (!is_pair && !is_scaled && (word & 0x3b200000) != 0x38000000)
		return (struct instruction){ .effect = HARMLESS };

	int64_t distance = is_pair     ? gp_signed_field(word, 15, 7) * (4 << (is_vector ? size : size / 2))
			   : is_scaled ? (int64_t)gp_field(word, 10, 12) << size
				       : gp_signed_field(word, 12, 9);
	bool is_whole = !is_vector && size == (is_pair ? 2 : 3);

	return (struct instruction){ !is_whole		     ? HARMLESS
				     : gp_field(word, 22, 1) ? LOAD
							     : STORE,
				     mode % 2 ? distance : 0,
				     mode == 1 ? 0 : distance,
				     { (uint8_t)gp_field(word, 0, 5),
				       is_pair ? (uint8_t)gp_field(word, 10, 5) : 0 } };
}

static struct instruction decode(uint32_t word)
{
	unsigned target = gp_field(word, 0, 5), source = gp_field(word, 5, 5);
	/* add or sub, with a constant */
	bool is_sum = (word & 0xbf800000) == 0x91000000;
	int64_t sum = ((int64_t)gp_field(word, 10, 12) << 12 * gp_field(word, 22, 1)) *
		      (gp_field(word, 30, 1) ? -1 : 1);

	/* ret, retaa and retab */
	if (word == 0xd65f03c0 || (word & 0xfffffbff) == 0xd65f0bff)
		return (struct instruction){ .effect = RETURN };
	/* b.cond; cbz, cbnz, tbz and tbnz */
	if (word >> 24 == 0x54 || (word & 0x7c000000) == 0x34000000)
		return (struct instruction){ .effect = BRANCH };
	/* udf; b and bl; br and blr; brk */
	if (!(word >> 16) || (word & 0x7c000000) == 0x14000000 || word >> 25 == 0x6b || word >> 21 == 0x6a1)
		return (struct instruction){ .effect = UNKNOWN };
	if (is_sum && source == GP_REGISTER_SP && target == GP_REGISTER_SP)
		return (struct instruction){ HARMLESS, .moved_bytes = sum };
	if (is_sum && source == GP_REGISTER_SP && target == GP_REGISTER_FP)
		return (struct instruction){ SET_FRAME_POINTER, .place = sum };
	/* The other ways to set the stack pointer: a sum of two registers, a mask, and addvl. */
	if (target == GP_REGISTER_SP &&
	    (is_sum || (word & 0xbfe00000) == 0x8b200000 || word >> 23 == 0x124 || word >> 24 == 0x04))
		return (struct instruction){ .effect = UNKNOWN };
	return source == GP_REGISTER_SP ? decode_transfer(word) : (struct instruction){ .effect = HARMLESS };
}

/* A prologue's first store of a register holds the caller's value, and so does an epilogue's last load. */
static void follow(struct frame *frame, const struct instruction *next, enum effect keeping)
{
	for (size_t i = 0; next->effect == keeping && i < GP_COUNT(next->numbers); i++) {
		unsigned number = next->numbers[i];

		if (number < GP_X19 || number >= GP_REGISTER_SP ||
		    (keeping == STORE && frame->kept >> number & 1))
			continue;
		frame->kept |= 1U << number;
		frame->places[number] = frame->stack_pointer + next->place + (int64_t)(i * sizeof(uint64_t));
	}
	frame->stack_pointer += next->moved_bytes;
}

/* Both places are counted as the frame's are. */
static struct gp_rule rule_of(const struct frame *frame, int64_t cfa, uint8_t base_register, int64_t base)
{
	struct gp_rule rule = { GP_RULE_INFERRED, base_register, .cfa_offset = (int32_t)(cfa - base),
				.return_register = GP_REGISTER_RETURN };

	if (cfa < base)
		return (struct gp_rule){ .kind = GP_RULE_NONE };
	for (unsigned number = GP_X19; number < GP_REGISTER_SP; number++) {
		gp_frame_words words = (gp_frame_words)((frame->places[number] - cfa) / 8);

		if (!(frame->kept >> number & 1))
			continue;
		if (cfa + words * INT64_C(8) != frame->places[number])
			return (struct gp_rule){ .kind = GP_RULE_NONE };
		if (number == GP_REGISTER_RETURN) {
			rule.return_register = 0;
			rule.return_words = words;
		} else {
			rule.saved[rule.saved_count].number = (uint8_t)number;
			rule.saved[rule.saved_count++].words = words;
		}
	}
	return rule;
}

struct gp_rule gp_processor_prologue_rule(struct gp_image code)
{
	struct frame frame = { 0 };
	int64_t frame_pointer = 0;

	for (size_t i = 0; i < MOST_INSTRUCTIONS; i++) {
		struct instruction next = decode(gp_instruction(code, i));

		if (next.effect == UNKNOWN || next.effect == RETURN || next.moved_bytes > 0 ||
		    (next.effect == BRANCH && frame.stack_pointer))
			break;
		if (next.effect == SET_FRAME_POINTER && frame.kept >> GP_REGISTER_FP & 1)
			frame_pointer = frame.stack_pointer + next.place;
		follow(&frame, &next, STORE);
	}
	if (!frame.stack_pointer)
		return (struct gp_rule){ .kind = GP_RULE_NONE };
	return frame_pointer ? rule_of(&frame, 0, GP_REGISTER_FP, frame_pointer)
			     : rule_of(&frame, 0, GP_REGISTER_SP, frame.stack_pointer);
}

struct gp_rule gp_processor_epilogue_rule(struct gp_image code)
{
	struct frame frame = { 0 };

	for (size_t i = 0; i < MOST_INSTRUCTIONS; i++) {
		struct instruction next = decode(gp_instruction(code, i));

		if (next.effect == RETURN)
			return rule_of(&frame, frame.stack_pointer, GP_REGISTER_SP, 0);
		if (next.effect == UNKNOWN || next.effect == BRANCH || next.moved_bytes < 0 ||
		    (next.effect == STORE && (next.numbers[0] >= GP_X19 || next.numbers[1] >= GP_X19)))
			break;
		follow(&frame, &next, LOAD);
	}
	return (struct gp_rule){ .kind = GP_RULE_NONE };
}
