/* Passes any entry point's arguments on untouched, in Arm's procedure call standard. */
#ifndef GP_STUBS_AARCH64_H
#define GP_STUBS_AARCH64_H
#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>

typedef uint64_t gp_vector __attribute__((vector_size(16)));

#define GP_REGISTER_PARAMETERS                                                                     \
	uint64_t a0, uint64_t a1, uint64_t a2, uint64_t a3, uint64_t a4, uint64_t a5, uint64_t a6, \
		uint64_t a7, gp_vector v0, gp_vector v1, gp_vector v2, gp_vector v3, gp_vector v4, \
		gp_vector v5, gp_vector v6, gp_vector v7
#define GP_REGISTER_ARGUMENT_COUNT 8U
#define GP_INTEGER_ARGUMENTS a0, a1, a2, a3, a4, a5, a6, a7
#define GP_REGISTER_ARGUMENTS GP_INTEGER_ARGUMENTS, v0, v1, v2, v3, v4, v5, v6, v7

/* The stack as a stub leaves it. */
struct gp_stub_frame {
	void *result_place; /* x8: where a function such as cudaCreateChannelDesc puts a large result */
	uint64_t stub;
	uint64_t padding;
	const void *caller;
	struct gp_stack_arguments arguments;
};

/* In assembly, since C can neither set x8 nor put a structure on the stack. The size is a multiple of 32. */
GP_HIDDEN uint64_t gp_call_with(GP_REGISTER_PARAMETERS, void *real, void *result_place, const void *words,
				size_t size_bytes);

#define GP_CALL_WITH(real, frame, words) \
	gp_call_with(GP_REGISTER_ARGUMENTS, real, (frame)->result_place, &(words), sizeof(words))

/* A structure of more than two words is passed by its address. */
#define GP_STRUCTURE_ARGUMENT(given, index, words_before) ((const uint64_t *)gp_argument(given, index))

/* How far below that frame gp_call_dispatch may keep its return address, which lies in the stub. */
#define GP_STUB_RETURN_DEPTH_BYTES 4096U

/* glibc keeps it in the fourteenth word, mixed with a private guard, which a buffer of our own reveals. */
static inline uintptr_t gp_jump_stack_pointer(const jmp_buf target)
{
	jmp_buf own;
	uint64_t own_pointer;

	_setjmp(own);
	__asm__ volatile("mov %0, sp" : "=r"(own_pointer));
	return target->__jmpbuf[13] ^ own->__jmpbuf[13] ^ own_pointer;
}

#endif
