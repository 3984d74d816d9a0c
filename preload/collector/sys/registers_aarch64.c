#include <asm/perf_regs.h>
#include <string.h>

#include "sys/registers.h"

const uint64_t gp_perf_register_mask = (UINT64_C(2) << PERF_REG_ARM64_PC) - 1;

void gp_perf_registers_convert(struct gp_registers *registers, const uint64_t sampled[GP_REGISTER_COUNT])
{
	memcpy(registers->value, sampled, sizeof(registers->value));
}
