/* DWARF's register numbers on x86-64. */
#ifndef GP_REGISTERS_X86_64_H
#define GP_REGISTERS_X86_64_H
#include <stdint.h>
#include <sys/ucontext.h>

enum gp_register {
	GP_RAX,
	GP_RDX,
	GP_RCX,
	GP_RBX,
	GP_RSI,
	GP_RDI,
	GP_RBP,
	GP_RSP,
	GP_R8,
	GP_R9,
	GP_R10,
	GP_R11,
	GP_R12,
	GP_R13,
	GP_R14,
	GP_R15,
	GP_RIP,
	GP_REGISTER_COUNT,
	GP_REGISTER_SP = GP_RSP,
	GP_REGISTER_FP = GP_RBP,
	GP_REGISTER_IP = GP_RIP,
};

/* Stores the registers that unwinding needs, and leaves the others. They describe the calling function, so
 * copy the stack before it returns. The instruction pointer is no return address. */
__attribute__((always_inline)) static inline void gp_registers_here(uint64_t value[GP_REGISTER_COUNT])
{
	__asm__ volatile("movq %%rbx, 3*8(%0)\n\t"
			 "movq %%rbp, 6*8(%0)\n\t"
			 "movq %%rsp, 7*8(%0)\n\t"
			 "movq %%r12, 12*8(%0)\n\t"
			 "movq %%r13, 13*8(%0)\n\t"
			 "movq %%r14, 14*8(%0)\n\t"
			 "movq %%r15, 15*8(%0)\n\t"
			 "leaq 0(%%rip), %%rax\n\t"
			 "movq %%rax, 16*8(%0)"
			 :
			 : "D"(value)
			 : "rax", "memory");
}

/* Where a signal's context keeps a register, as an index into uc_mcontext.gregs. */
static inline int gp_register_context_index(enum gp_register number)
{
	static const uint8_t indexes[GP_REGISTER_COUNT] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI,
							    REG_RDI, REG_RBP, REG_RSP, REG_R8,	REG_R9,
							    REG_R10, REG_R11, REG_R12, REG_R13, REG_R14,
							    REG_R15, REG_RIP };

	return indexes[number];
}

static inline void gp_registers_from_context(uint64_t value[GP_REGISTER_COUNT], const ucontext_t *context)
{
	for (enum gp_register number = 0; number < GP_REGISTER_COUNT; number++)
		value[number] = (uint64_t)context->uc_mcontext.gregs[gp_register_context_index(number)];
}

#endif
