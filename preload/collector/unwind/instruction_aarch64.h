/* Reads AArch64's instructions, which all have one size. */
#ifndef GP_INSTRUCTION_AARCH64_H
#define GP_INSTRUCTION_AARCH64_H
#include "unwind/binary.h"

#define GP_INSTRUCTION_BYTES sizeof(uint32_t)

/* 0, which is no instruction, beyond the end. */
static inline uint32_t gp_instruction(struct gp_image code, size_t index)
{
	const uint8_t *bytes = gp_image_at(&code, index * GP_INSTRUCTION_BYTES, GP_INSTRUCTION_BYTES);
	uint32_t word = 0;

	if (bytes)
		memcpy(&word, bytes, sizeof(word));
	return word;
}

static inline uint32_t gp_field(uint32_t word, unsigned lowest, unsigned bits)
{
	return word >> lowest & ((1U << bits) - 1);
}

static inline int64_t gp_signed_field(uint32_t word, unsigned lowest, unsigned bits)
{
	return (int64_t)gp_field(word, lowest, bits) -
	       ((int64_t)gp_field(word, lowest + bits - 1, 1) << bits);
}

#endif
