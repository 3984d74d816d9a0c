/* Our handler stays installed for the timer's signal. The program's own action is kept here, and gets
 * every such signal that no timer of ours sent. */
#include "timer/timer.h"

#define KEPT_ACTIONS 8U
#define TIMER_BIT GP_TIMER_BIT(GP_TIMER_SIGNAL)
#define FAULT_BITS                                                                                    \
	(GP_TIMER_BIT(SIGSEGV) | GP_TIMER_BIT(SIGBUS) | GP_TIMER_BIT(SIGFPE) | GP_TIMER_BIT(SIGILL) | \
	 GP_TIMER_BIT(SIGABRT) | GP_TIMER_BIT(SIGTRAP))

/* libc's own, which no sanitizer or other preload replaces. */
int __sigaction(int number, const struct sigaction *action, struct sigaction *old);

/* A change takes a new entry, so that a handler on another thread never reads half of one. */
static struct sigaction program_actions[KEPT_ACTIONS];
static _Atomic uint32_t actions_taken, current_action;
/* The signals whose handlers block the timer's because we asked for it. */
static _Atomic uint64_t shielded;

static const struct sigaction *program_action(void)
{
	/* Pairs with the store in keep_action. */
	return &program_actions[atomic_load_explicit(&current_action, memory_order_acquire)];
}

static void keep_action(const struct sigaction *action)
{
	uint32_t index = (atomic_fetch_add(&actions_taken, 1) + 1) % KEPT_ACTIONS;

	program_actions[index] = *action;
	atomic_store_explicit(&current_action, index, memory_order_release);
}

static bool has_handler(const struct sigaction *action)
{
	return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

#if GP_CONTEXT_KEEPS_CALL_ARGUMENTS
/* Our own frame has overwritten whatever such a handler left on the alternate stack. */
static bool has_handler_on_alternate_stack(void)
{
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;

		if (!(GP_TIMER_BIT(number) & (FAULT_BITS | TIMER_BIT)) &&
		    !__sigaction(number, NULL, &action) && has_handler(&action) &&
		    action.sa_flags & SA_ONSTACK)
			return true;
	}
	return false;
}

/* Linux before 5.10, and gVisor, can fire a CPU timer inside a system call that is about to wait. The call
 * is repeated, unless a signal of the program's own may have a part in its EINTR. */
static void undo_interruption(ucontext_t *context, bool is_from_timer)
{
	long number = gp_timer_interrupted_call(context);
	uint64_t pending = 0;

	/* These two take effect even when they fail. */
	if (number < 0 || number == SYS_close || number == SYS_connect)
		return;
	syscall(SYS_rt_sigpending, &pending, sizeof(pending));
	if (pending & ~gp_timer_bits(&context->uc_sigmask) ||
	    (is_from_timer && has_handler(program_action())))
		return;
	if (!gp_timer_follows_handler(context) && !has_handler_on_alternate_stack())
		gp_timer_repeat_call(context, number);
}
#endif

static void run_program_handler(siginfo_t *info, ucontext_t *context, int program_errno)
{
	struct sigaction action = *program_action();
	uint64_t mask = gp_timer_program_mask(context) | gp_timer_bits(&action.sa_mask);

	if (!has_handler(&action))
		return;
	if (action.sa_flags & SA_RESETHAND)
		keep_action(&(struct sigaction){ .sa_handler = SIG_DFL, .sa_flags = action.sa_flags });
	gp_timer_kernel_mask(SIG_SETMASK, action.sa_flags & SA_NODEFER ? mask : mask | TIMER_BIT);
	errno = program_errno;
	if (action.sa_flags & SA_SIGINFO)
		action.sa_sigaction(GP_TIMER_SIGNAL, info, context);
	else
		action.sa_handler(GP_TIMER_SIGNAL);
}

static void handle_signal(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	(void)number;
	if (gp_timer_sent(info)) {
		gp_timer_take_sample(context);
	} else if (!gp_timer_hold_signal(info, context) && has_handler(program_action())) {
		run_program_handler(info, context, saved_errno);
		return;
	}
#if GP_CONTEXT_KEEPS_CALL_ARGUMENTS
	undo_interruption(context, gp_timer_sent(info));
#endif
	errno = saved_errno;
}

static bool install(void)
{
	const struct sigaction *program = program_action();
	struct sigaction action = {
		.sa_sigaction = handle_signal,
		.sa_flags = SA_SIGINFO | SA_ONSTACK |
			    (has_handler(program) ? program->sa_flags & SA_RESTART : SA_RESTART),
		/* Even the signal of pthread_cancel, which sigfillset leaves out. */
		.sa_mask.__val[0] = ~UINT64_C(0),
	};

	return !__sigaction(GP_TIMER_SIGNAL, &action, NULL);
}

bool gp_timer_install_handler(void)
{
	struct sigaction found = { 0 };

	if (__sigaction(GP_TIMER_SIGNAL, NULL, &found))
		return false;
	if (found.sa_sigaction != handle_signal)
		keep_action(&found);
	return install();
}

void gp_timer_hand_over_action(void)
{
	if (program_action()->sa_handler == SIG_IGN)
		__sigaction(GP_TIMER_SIGNAL, program_action(), NULL);
}

static int change_timer_action(const struct sigaction *action, struct sigaction *old)
{
	struct sigaction before = { 0 };

	if (__sigaction(GP_TIMER_SIGNAL, action && !gp_timer_is_ours() ? action : NULL, &before))
		return -1;
	if (before.sa_sigaction == handle_signal)
		before = *program_action();
	if (action && gp_timer_is_ours()) {
		keep_action(action);
		install();
	}
	if (old)
		*old = before;
	return 0;
}

static int change_action(int number, const struct sigaction *action, struct sigaction *old)
{
	GP_NEXT(sigaction);

	if (!gp_timer_pid || number < 1 || number >= NSIG)
		return next(number, action, old);
	if (number == GP_TIMER_SIGNAL)
		return change_timer_action(action, old);

	/* The program sized its alternate stack for one signal at a time. */
	bool needs_shield = action && has_handler(action) && action->sa_flags & SA_ONSTACK &&
			    !(gp_timer_bits(&action->sa_mask) & TIMER_BIT) && gp_timer_is_ours();
	bool was_shielded = shielded & GP_TIMER_BIT(number);
	struct sigaction changed;

	if (needs_shield) {
		changed = *action;
		changed.sa_mask.__val[0] |= TIMER_BIT;
	}
	if (next(number, needs_shield ? &changed : action, old))
		return -1;
	if (old && was_shielded)
		old->sa_mask.__val[0] &= ~TIMER_BIT;
	if (needs_shield)
		shielded |= GP_TIMER_BIT(number);
	else if (action && was_shielded && gp_timer_is_ours())
		shielded &= ~GP_TIMER_BIT(number);
	return 0;
}

static sighandler_t change_timer_handler(sighandler_t handler, int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags }, old;

	if (handler == SIG_ERR) {
		errno = EINVAL;
		return SIG_ERR;
	}
	if (flags & SA_RESTART)
		action.sa_mask.__val[0] = TIMER_BIT;
	return change_timer_action(&action, &old) ? SIG_ERR : old.sa_handler;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */

GP_EXPORT int sigaction(int number, const struct sigaction *restrict action, struct sigaction *restrict old)
{
	return change_action(number, action, old);
}

/* libc's other ways to set an action do not go through its exported sigaction. */
#define WRAP_SIGNAL(name, flags)                                                                        \
	GP_EXPORT sighandler_t name(int number, sighandler_t handler);                                  \
	sighandler_t name(int number, sighandler_t handler)                                             \
	{                                                                                               \
		GP_NEXT(name);                                                                          \
		return gp_timer_pid && number == GP_TIMER_SIGNAL ? change_timer_handler(handler, flags) \
								 : next(number, handler);               \
	}

WRAP_SIGNAL(signal, SA_RESTART)
WRAP_SIGNAL(bsd_signal, SA_RESTART)
WRAP_SIGNAL(sysv_signal, SA_RESETHAND | SA_NODEFER)
WRAP_SIGNAL(__sysv_signal, SA_RESETHAND | SA_NODEFER)

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

GP_EXPORT sighandler_t sigset(int number, sighandler_t handler)
{
	GP_NEXT(sigset);
	sigset_t own = { .__val[0] = TIMER_BIT }, before = { 0 };

	if (!gp_timer_pid || number != GP_TIMER_SIGNAL)
		return next(number, handler);

	sighandler_t old =
		handler == SIG_HOLD ? program_action()->sa_handler : change_timer_handler(handler, 0);

	sigprocmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &own, &before);
	return gp_timer_bits(&before) & TIMER_BIT ? SIG_HOLD : old;
}

GP_EXPORT int sigignore(int number)
{
	GP_NEXT(sigignore);

	if (!gp_timer_pid || number != GP_TIMER_SIGNAL)
		return next(number);
	return change_timer_handler(SIG_IGN, 0) == SIG_ERR ? -1 : 0;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
