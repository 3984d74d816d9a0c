#include <asm/perf_regs.h>

#include "sys/registers.h"

#define BITS(first, last) ((UINT64_C(2) << (last)) - (UINT64_C(1) << (first)))

const uint64_t gp_perf_register_mask =
	BITS(PERF_REG_X86_AX, PERF_REG_X86_IP) | BITS(PERF_REG_X86_R8, PERF_REG_X86_R15);

void gp_perf_registers_convert(struct gp_registers *registers, const uint64_t sampled[GP_REGISTER_COUNT])
{
	static const uint8_t order[GP_REGISTER_COUNT] = { GP_RAX, GP_RBX, GP_RCX, GP_RDX, GP_RSI, GP_RDI,
							  GP_RBP, GP_RSP, GP_RIP, GP_R8,  GP_R9,  GP_R10,
							  GP_R11, GP_R12, GP_R13, GP_R14, GP_R15 };

	for (unsigned i = 0; i < GP_REGISTER_COUNT; i++)
		registers->value[order[i]] = sampled[i];
}
