/* DWARF's register numbers on AArch64, and how it calls functions and signal handlers. */
#ifndef GP_REGISTERS_AARCH64_H
#define GP_REGISTERS_AARCH64_H
#include <stdint.h>
#include <sys/ucontext.h>

/* The kernel's samples and signal frames have the same order. */
enum gp_register {
	GP_X19 = 19,
	GP_REGISTER_FP = 29,
	GP_REGISTER_RETURN, /* the link register */
	GP_REGISTER_SP,
	GP_REGISTER_IP,
	GP_REGISTER_COUNT,
};

/* x19 to x29, which GCC saves below a function's variables, and so far from its caller's stack pointer. */
#define GP_MOST_SAVED_REGISTERS 11
typedef int16_t gp_frame_words;

#define GP_HAS_LINK_REGISTER 1
#define GP_STUB_BYTES 32
#define GP_SEGMENT_ALIGNMENT_BYTES 65536U

/* For a kernel that does not tell: a signal's frame without SVE registers. */
#define GP_USUAL_SIGNAL_FRAME_BYTES 4720U
#define GP_OPTIONAL_SIGNAL_FRAME_BYTES 0U
/* A system call's result takes the place of its first argument. */
#define GP_CONTEXT_KEEPS_CALL_ARGUMENTS 0

/* XPACLRI, which does nothing on a processor that signs no addresses. */
static inline uint64_t gp_without_signature(uint64_t return_address)
{
	register uint64_t link __asm__("x30") = return_address;

	__asm__("hint 7" : "+r"(link));
	return link;
}

/* Stores the registers that unwinding needs, and leaves the others. They describe the calling function, so
 * copy the stack before it returns. The instruction pointer is no return address. */
__attribute__((always_inline)) static inline void gp_registers_here(uint64_t value[GP_REGISTER_COUNT])
{
	__asm__ volatile("stp x19, x20, [%0, 19*8]\n\t"
			 "stp x21, x22, [%0, 21*8]\n\t"
			 "stp x23, x24, [%0, 23*8]\n\t"
			 "stp x25, x26, [%0, 25*8]\n\t"
			 "stp x27, x28, [%0, 27*8]\n\t"
			 "stp x29, x30, [%0, 29*8]\n\t"
			 "mov x16, sp\n\t"
			 "adr x17, .\n\t"
			 "stp x16, x17, [%0, 31*8]"
			 :
			 : "r"(value)
			 : "x16", "x17", "memory");
}

static inline uint64_t gp_context_stack_pointer(const ucontext_t *context)
{
	return context->uc_mcontext.sp;
}

static inline void gp_registers_from_context(uint64_t value[GP_REGISTER_COUNT], const ucontext_t *context)
{
	for (int number = 0; number < GP_REGISTER_SP; number++)
		value[number] = context->uc_mcontext.regs[number];
	value[GP_REGISTER_SP] = context->uc_mcontext.sp;
	value[GP_REGISTER_IP] = context->uc_mcontext.pc;
}

#endif
