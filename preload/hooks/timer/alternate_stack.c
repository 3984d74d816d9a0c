/* A signal's frame takes kilobytes, which a small thread or a coroutine may not have. Each thread gets an
 * alternate stack from us, for as long as the program gives it none. */
#include <sys/auxv.h>
#include <sys/mman.h>

#include "timer/timer.h"

#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51
#endif

/* The program's own SA_ONSTACK handlers run here too. Only the pages that are touched take memory. */
#define STACK_BYTES (256U << 10)
#define GUARD_BYTES (64U << 10)
#define HANDLER_BYTES 1280U

static __thread char *own_mapping;

static bool is_own(const stack_t *stack)
{
	return own_mapping && stack->ss_sp == own_mapping + GUARD_BYTES;
}

static bool is_large_enough(const stack_t *stack)
{
	size_t frame_bytes = getauxval(AT_MINSIGSTKSZ);

	if (frame_bytes > GP_OPTIONAL_SIGNAL_FRAME_BYTES)
		frame_bytes -= GP_OPTIONAL_SIGNAL_FRAME_BYTES;
	return stack->ss_size >= (frame_bytes ? frame_bytes : GP_USUAL_SIGNAL_FRAME_BYTES) + HANDLER_BYTES;
}

static bool install_own(void)
{
	if (!own_mapping) {
		long start = syscall(SYS_mmap, NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0L);

		if (start == -1)
			return false;
		own_mapping = (char *)start;
		syscall(SYS_mprotect, own_mapping, GUARD_BYTES, PROT_NONE);
	}
	return !syscall(SYS_sigaltstack,
			&(stack_t){ .ss_sp = own_mapping + GUARD_BYTES, .ss_size = STACK_BYTES }, NULL);
}

void gp_timer_provide_stack(void)
{
	stack_t current = { .ss_flags = SS_DISABLE };
	int saved_errno = errno;

	syscall(SYS_sigaltstack, NULL, &current);
	gp_timer_set_obstacle(GP_TIMER_SMALL_STACK,
			      !(current.ss_flags & SS_DISABLE ? install_own() : is_large_enough(&current)));
	errno = saved_errno;
}

void gp_timer_withdraw_stack(void)
{
	stack_t current = { 0 };

	if (!own_mapping || syscall(SYS_sigaltstack, NULL, &current) ||
	    (is_own(&current) && syscall(SYS_sigaltstack, &(stack_t){ .ss_flags = SS_DISABLE }, NULL)))
		return;
	syscall(SYS_munmap, own_mapping, GUARD_BYTES + STACK_BYTES);
	own_mapping = NULL;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */
GP_EXPORT int sigaltstack(const stack_t *restrict stack, stack_t *restrict old)
{
	GP_NEXT(sigaltstack);

	if (!gp_timer_pid)
		return next(stack, old);

	bool is_change = stack && gp_timer_exists() && gp_timer_is_ours();

	/* No signal of ours may come between the change and our answer to it. */
	if (is_change)
		gp_timer_set_obstacle(GP_TIMER_CHANGING, true);

	int result = next(stack, old);

	if (!result && old && is_own(old))
		*old = (stack_t){ .ss_flags = SS_DISABLE };
	if (is_change) {
		gp_timer_provide_stack();
		gp_timer_set_obstacle(GP_TIMER_CHANGING, false);
	}
	return result;
}
