/* Sees the ways out of a call other than a return. After one, a deeper frame would look nested in the call.
 */
#include <setjmp.h>
#include <string.h>
#include <ucontext.h>
#include <unwind.h>

#include "calls/nesting.h"
#include "calls/stubs.h"

/* _FORTIFY_SOURCE renames these in the headers, so the symbols are named outright. */
#define WRAP_JUMP(name)                                                                \
	GP_EXPORT void wrap_##name(jmp_buf target, int value) __asm__(#name);          \
	void wrap_##name(jmp_buf target, int value)                                    \
	{                                                                              \
		static _Atomic(void *) next;                                           \
		gp_nesting_jump(gp_jump_stack_pointer(target));                        \
		((void (*)(jmp_buf, int))gp_next_cached(&next, #name))(target, value); \
	}

WRAP_JUMP(longjmp)
WRAP_JUMP(_longjmp)
WRAP_JUMP(siglongjmp)
WRAP_JUMP(__longjmp_chk)

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */
GP_EXPORT int setcontext(const ucontext_t *context)
{
	GP_NEXT(setcontext);

	gp_nesting_jump(gp_context_stack_pointer(context));
	return next(context);
}

__attribute__((noinline)) static int swap_out_of_calls(struct gp_shared_thread *thread,
						       __typeof__(swapcontext) *next, ucontext_t *from,
						       const ucontext_t *to)
{
	struct gp_open_call kept[GP_CALL_DEPTH];

	memcpy(kept, &thread->calls.open[1], sizeof(kept));
	gp_nesting_jump(gp_context_stack_pointer(to));

	int result = next(from, to);

	if (thread == gp_host_current && thread->calls.process)
		gp_nesting_restore(&thread->calls, kept);
	return result;
}

struct gp_route gp_swapcontext_route(ucontext_t *from, const ucontext_t *to);

/* A saved context may be resumed twice, so outside calls it holds no frame of ours. */
struct gp_route gp_swapcontext_route(ucontext_t *from, const ucontext_t *to)
{
	GP_NEXT(swapcontext);
	struct gp_shared_thread *thread = gp_host_current;

	if (!thread || !thread->calls.open[1].frame)
		return (struct gp_route){ .jump_to = next };
	return (struct gp_route){ .answer = (void *)(intptr_t)swap_out_of_calls(thread, next, from, to) };
}

_Unwind_Reason_Code gp_stub_personality(int version, _Unwind_Action actions);

/* The stubs name this in their unwind rules, so an unwinder calls it as it passes one. */
_Unwind_Reason_Code gp_stub_personality(int version, _Unwind_Action actions)
{
	(void)version;
	if (actions & _UA_CLEANUP_PHASE)
		gp_nesting_unwind();
	return _URC_CONTINUE_UNWIND;
}
