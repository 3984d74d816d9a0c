/* Every intercepted entry point has a stub, which calls gp_call_dispatch with its own number. Stubs lie in
 * a row, so a return address on a stack tells which call is in progress. Assembly includes this too. */
#ifndef GP_STUBS_H
#define GP_STUBS_H

/* Stub 0 stands for no call. The pool follows it, for the pointers that dlsym and cuGetProcAddress hand
 * out, and then come the exported symbols. */
#define GP_FIRST_POOL_STUB 1
#define GP_FIRST_EXPORT_STUB 2048

#ifndef __ASSEMBLER__
#include <stdint.h>

#include "gp_channel_calls.h"

#define GP_HIDDEN __attribute__((visibility("hidden")))

/* Offsets into gp_export_text. Exports are sorted by symbol. */
struct gp_export {
	uint32_t symbol;
	uint32_t version; /* of an empty text, for the driver */
};

/* What the C half of a routed function returns. It comes back in two registers. */
struct gp_route {
	void *answer;
	void *jump_to; /* if set, it answers instead, as if the program had called it */
};

extern GP_HIDDEN const char gp_stubs[][GP_STUB_BYTES];
extern GP_HIDDEN const struct gp_export gp_exports[];
extern GP_HIDDEN const uint32_t gp_export_count;
extern GP_HIDDEN const char gp_export_text[];

/* The arguments that did not fit in registers. The first is enough for nearly all known entry points. */
struct gp_stack_arguments {
	uint64_t words[16];
};

struct gp_wide_stack_arguments {
	uint64_t words[64];
};

/* In the function that a stub calls. */
#define GP_STUB_FRAME() ((const struct gp_stub_frame *)__builtin_dwarf_cfa())

/* GP_CALL_WITH calls a real function with GP_REGISTER_ARGUMENTS, and with one of those structures. */
#if defined(__x86_64__)
#include "calls/stubs_x86_64.h"
#elif defined(__aarch64__)
#include "calls/stubs_aarch64.h"
#endif

/* A call's integer arguments, kept for after its return. */
struct gp_arguments {
	uint64_t registers[GP_REGISTER_ARGUMENT_COUNT];
	const struct gp_stub_frame *frame;
	const void *function;
};

#define GP_ARGUMENTS(frame, function)                     \
	{                                                 \
		{ GP_INTEGER_ARGUMENTS }, frame, function \
	}

static inline uint64_t gp_argument(const struct gp_arguments *arguments, unsigned index)
{
	return index < GP_REGISTER_ARGUMENT_COUNT
		       ? arguments->registers[index]
		       : arguments->frame->arguments.words[index - GP_REGISTER_ARGUMENT_COUNT];
}
#endif
#endif
