/* A function type that passes any entry point's arguments on untouched, in the System V convention. */
#ifndef GP_STUBS_X86_64_H
#define GP_STUBS_X86_64_H
#include <setjmp.h>
#include <stdint.h>

#define GP_REGISTER_PARAMETERS                                                                              \
	uint64_t a0, uint64_t a1, uint64_t a2, uint64_t a3, uint64_t a4, uint64_t a5, double f0, double f1, \
		double f2, double f3, double f4, double f5, double f6, double f7
#define GP_REGISTER_ARGUMENTS a0, a1, a2, a3, a4, a5, f0, f1, f2, f3, f4, f5, f6, f7

/* The arguments that did not fit in registers. The first is enough for nearly all known entry points. */
struct gp_stack_arguments {
	uint64_t words[16];
};

struct gp_wide_stack_arguments {
	uint64_t words[64];
};

/* The stack as a stub leaves it. */
struct gp_stub_frame {
	uint64_t stub;
	const void *caller;
	struct gp_stack_arguments arguments;
};

#define GP_REGISTER_ARGUMENT_COUNT 6U

/* A call's integer arguments, kept for after its return. */
struct gp_arguments {
	uint64_t registers[GP_REGISTER_ARGUMENT_COUNT];
	const struct gp_stub_frame *frame;
	const void *function;
	uint32_t foreseen_work; /* see gp_work_foresee */
};

#define GP_ARGUMENTS(frame, function)                          \
	{                                                      \
		{ a0, a1, a2, a3, a4, a5 }, frame, function, 0 \
	}

static inline uint64_t gp_argument(const struct gp_arguments *arguments, unsigned index)
{
	return index < GP_REGISTER_ARGUMENT_COUNT
		       ? arguments->registers[index]
		       : arguments->frame->arguments.words[index - GP_REGISTER_ARGUMENT_COUNT];
}

/* In the function that a stub calls. */
#define GP_STUB_FRAME() ((const struct gp_stub_frame *)__builtin_dwarf_cfa())

/* Where gp_call_dispatch's own return address is, which lies in the stub. */
static inline uintptr_t gp_stub_return_slot(const struct gp_stub_frame *frame)
{
	return (uintptr_t)frame - sizeof(uint64_t);
}

/* glibc keeps it in the seventh word, mixed with the thread's pointer guard and rotated. */
static inline uintptr_t gp_jump_stack_pointer(const jmp_buf target)
{
	uint64_t kept = (uint64_t)target->__jmpbuf[6], guard;

	__asm__("mov %%fs:0x30, %0" : "=r"(guard));
	return (kept >> 17 | kept << 47) ^ guard;
}

#endif
