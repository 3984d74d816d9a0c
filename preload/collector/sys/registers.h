/* The user registers that a sample carries. */
#ifndef GP_PERF_REGISTERS_H
#define GP_PERF_REGISTERS_H
#include "gp_registers.h"

/* For sample_regs_user. It selects GP_REGISTER_COUNT registers. */
extern const uint64_t gp_perf_register_mask;

void gp_perf_registers_convert(struct gp_registers *registers, const uint64_t sampled[GP_REGISTER_COUNT]);

#endif
