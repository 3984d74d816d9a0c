/* A thread's user registers, as the host and the kernel hand them to the unwinder. */
#ifndef GP_REGISTERS_H
#define GP_REGISTERS_H
#include <stdint.h>

#if defined(__x86_64__)
#include "gp_registers_x86_64.h"
#elif defined(__aarch64__)
#include "gp_registers_aarch64.h"
#else
#error "gpuprof supports x86-64 and AArch64; a port starts with a gp_registers_<processor>.h"
#endif

/* By DWARF number. A register that was not captured is 0. */
struct gp_registers {
	uint64_t value[GP_REGISTER_COUNT];
};

#endif
