/* DWARF's register numbers on x86-64, and how it calls functions and signal handlers. */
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
	GP_REGISTER_RETURN = GP_RIP, /* the return address's column in unwind tables */
};

/* How many registers a function saves at most, and how far from its caller's stack pointer. */
#define GP_MOST_SAVED_REGISTERS 7
typedef int8_t gp_frame_words;

#define GP_HAS_LINK_REGISTER 0
#define GP_STUB_BYTES 16
#define GP_SEGMENT_ALIGNMENT_BYTES 4096U

/* For a kernel that does not tell: a signal's frame with AVX-512 registers. */
#define GP_USUAL_SIGNAL_FRAME_BYTES 3584U
/* A frame has room for AMX tiles only in a program that asked for them, whose stacks the kernel checks. */
#define GP_OPTIONAL_SIGNAL_FRAME_BYTES 8192U
#define GP_CONTEXT_KEEPS_CALL_ARGUMENTS 1

static inline uint64_t gp_without_signature(uint64_t return_address)
{
	return return_address;
}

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

static inline uint64_t gp_context_stack_pointer(const ucontext_t *context)
{
	return (uint64_t)context->uc_mcontext.gregs[REG_RSP];
}

static inline void gp_registers_from_context(uint64_t value[GP_REGISTER_COUNT], const ucontext_t *context)
{
	static const uint8_t indexes[GP_REGISTER_COUNT] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI,
							    REG_RDI, REG_RBP, REG_RSP, REG_R8,	REG_R9,
							    REG_R10, REG_R11, REG_R12, REG_R13, REG_R14,
							    REG_R15, REG_RIP };

	for (enum gp_register number = 0; number < GP_REGISTER_COUNT; number++)
		value[number] = (uint64_t)context->uc_mcontext.gregs[indexes[number]];
}

#endif
