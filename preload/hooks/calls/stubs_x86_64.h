/* A function type that passes any entry point's arguments on untouched, in the System V convention. */
#ifndef GP_STUBS_X86_64_H
#define GP_STUBS_X86_64_H
#include <setjmp.h>
#include <stdint.h>

#define GP_REGISTER_PARAMETERS                                                                              \
	uint64_t a0, uint64_t a1, uint64_t a2, uint64_t a3, uint64_t a4, uint64_t a5, double f0, double f1, \
		double f2, double f3, double f4, double f5, double f6, double f7
#define GP_REGISTER_ARGUMENT_COUNT 6U
#define GP_INTEGER_ARGUMENTS a0, a1, a2, a3, a4, a5
#define GP_REGISTER_ARGUMENTS GP_INTEGER_ARGUMENTS, f0, f1, f2, f3, f4, f5, f6, f7

/* The stack as a stub leaves it. */
struct gp_stub_frame {
	uint64_t stub;
	const void *caller;
	struct gp_stack_arguments arguments;
};

#define GP_CALL_WITH(real, frame, words) \
	((void)(frame),                  \
	 ((uint64_t(*)(GP_REGISTER_PARAMETERS, __typeof__(words)))(real))(GP_REGISTER_ARGUMENTS, words))

/* A structure of more than two words lies on the stack, after the words of those before it. */
#define GP_STRUCTURE_ARGUMENT(given, index, words_before) ((given)->frame->arguments.words + (words_before))

/* How far below that frame gp_call_dispatch may keep its return address, which lies in the stub. */
#define GP_STUB_RETURN_DEPTH_BYTES 8U

/* glibc keeps it in the seventh word, mixed with the thread's pointer guard and rotated. */
static inline uintptr_t gp_jump_stack_pointer(const jmp_buf target)
{
	uint64_t kept = (uint64_t)target->__jmpbuf[6], guard;

	__asm__("mov %%fs:0x30, %0" : "=r"(guard));
	return (kept >> 17 | kept << 47) ^ guard;
}

#endif
