#include "core/stack_place.h"

#include <errno.h>

#include "core/core.h"
#include "core/stack_copy.h"

/* No coroutine could run a hook this close to its stack's end. */
#define SAME_STACK_BYTES 4096U

static stack_t alternate_stack(void)
{
	stack_t stack = { 0 };
	int saved_errno = errno;

	syscall(SYS_sigaltstack, NULL, &stack);
	errno = saved_errno;
	return stack;
}

static bool holds(const stack_t *stack, uintptr_t place)
{
	return place - (uintptr_t)stack->ss_sp < stack->ss_size;
}

static bool are_on_threads_stack(uintptr_t low, uintptr_t high)
{
	uintptr_t top = gp_stack_top(syscall(SYS_gettid) == gp_link.pid);

	return high <= top && top - low <= GP_DEEPEST_STACK_BYTES;
}

bool gp_stack_is_within(uintptr_t frame, uintptr_t place)
{
	stack_t alternate = alternate_stack();

	if (holds(&alternate, frame) != holds(&alternate, place))
		return holds(&alternate, place);
	return place < frame && (frame - place <= GP_STACK_NEAR_BYTES || holds(&alternate, frame) ||
				 are_on_threads_stack(place, frame));
}

bool gp_stack_has_left(uintptr_t frame, uintptr_t place)
{
	stack_t alternate = alternate_stack();

	if (holds(&alternate, frame) != holds(&alternate, place))
		return holds(&alternate, frame);
	return place >= frame && (place - frame <= SAME_STACK_BYTES || holds(&alternate, frame) ||
				  are_on_threads_stack(frame, place));
}
