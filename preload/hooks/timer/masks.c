/* Libraries commonly block every signal in their threads, which would leave those without samples. So a
 * mask that blocks "everything" leaves the timer's signal open in the kernel, and the program is told
 * otherwise. SIGSTKFLT, which nothing uses, marks such a mask: being part of it, the mark follows it through
 * new threads, siglongjmp, swapcontext and the return from a handler.
 *
 * When the program blocks the timer's signal in particular, it is blocked, and the timer stops. */
#include "timer/timer.h"

#define TIMER_BIT GP_TIMER_BIT(GP_TIMER_SIGNAL)
#define MARK_BIT GP_TIMER_BIT(SIGSTKFLT)
#define BOTH_BITS (TIMER_BIT | MARK_BIT)

enum mark_meaning {
	MARK_AS_IN_PROCESS,
	MARK_HIDES_TIMER,
	MARK_STANDS_ALONE /* the program blocked SIGSTKFLT, and left the timer's signal open itself */
};

typedef int mask_changer(int how, const sigset_t *set, sigset_t *old);

static __thread uint8_t mark_meaning;
static _Atomic bool mark_has_stood_alone;

static uint64_t as_program_sees(uint64_t real)
{
	bool hides =
		mark_meaning == MARK_AS_IN_PROCESS ? !mark_has_stood_alone : mark_meaning == MARK_HIDES_TIMER;

	return real & MARK_BIT && hides ? real | TIMER_BIT : real;
}

/* Returns the mask to give the kernel. */
static uint64_t prepare_for(uint64_t wanted, bool is_blocked_already)
{
	if ((wanted & BOTH_BITS) == BOTH_BITS) {
		mark_meaning = MARK_HIDES_TIMER;
		wanted &= ~TIMER_BIT;
	} else if (wanted & MARK_BIT) {
		mark_meaning = MARK_STANDS_ALONE;
		mark_has_stood_alone = true;
	}
	/* Stopping first leaves no signal of ours pending, for sigwait or a signalfd to find. A block that
	 * came with a handler goes with it, and nothing would start the timer again. */
	if (!(wanted & TIMER_BIT && is_blocked_already))
		gp_timer_set_obstacle(GP_TIMER_SIGNAL_BLOCKED, wanted & TIMER_BIT);
	return wanted;
}

void gp_timer_adopt_mask(bool is_new_process)
{
	uint64_t real = gp_timer_kernel_mask(SIG_BLOCK, 0);
	uint64_t better = prepare_for(is_new_process ? real : as_program_sees(real), false);

	if (better != real)
		gp_timer_kernel_mask(SIG_SETMASK, better);
}

void gp_timer_hand_over_mask(void)
{
	gp_timer_kernel_mask(SIG_BLOCK, as_program_sees(gp_timer_kernel_mask(SIG_BLOCK, 0)));
}

uint64_t gp_timer_program_mask(const ucontext_t *context)
{
	return as_program_sees(gp_timer_bits(&context->uc_sigmask));
}

/* Only through its own thread's id may a process repeat what the kernel or kill sent. */
static void send_again(siginfo_t *info)
{
	if (info->si_code == SI_TKILL)
		syscall(SYS_rt_tgsigqueueinfo, syscall(SYS_getpid), syscall(SYS_gettid), GP_TIMER_SIGNAL,
			info);
	else
		syscall(SYS_rt_sigqueueinfo, syscall(SYS_gettid), GP_TIMER_SIGNAL, info);
}

/* The kernel would merge the program's signal into one of ours that is pending. */
static void discard_own_signal(void)
{
	siginfo_t pending;

	if (syscall(SYS_rt_sigtimedwait, &(uint64_t){ TIMER_BIT }, &pending, &(struct timespec){ 0 },
		    sizeof(uint64_t)) > 0 &&
	    !gp_timer_sent(&pending))
		send_again(&pending);
}

bool gp_timer_hold_signal(siginfo_t *info, ucontext_t *context)
{
	/* One that comes although the context blocks it was let in by sigsuspend, ppoll or the like. */
	if (!((gp_timer_program_mask(context) ^ gp_timer_bits(&context->uc_sigmask)) & TIMER_BIT))
		return false;
	if (gp_timer_is_ours()) {
		gp_timer_set_obstacle(GP_TIMER_SIGNAL_BLOCKED, true);
		discard_own_signal();
	}
	context->uc_sigmask.__val[0] |= TIMER_BIT;
	send_again(info);
	return true;
}

static int change_mask(mask_changer *next, int how, const sigset_t *set, sigset_t *old)
{
	if (!gp_timer_pid || (set && how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK))
		return next(how, set, old);

	uint64_t real = gp_timer_kernel_mask(SIG_BLOCK, 0);
	uint64_t before = as_program_sees(real);
	sigset_t changed = { 0 };

	if (set) {
		uint64_t bits = gp_timer_bits(set);
		uint64_t wanted = how == SIG_BLOCK     ? before | bits
				  : how == SIG_UNBLOCK ? before & ~bits
						       : bits;

		changed.__val[0] = gp_timer_is_ours() ? prepare_for(wanted, real & TIMER_BIT) : wanted;
	}

	int result = next(SIG_SETMASK, set ? &changed : NULL, old);

	if (!result && old)
		old->__val[0] |= before & TIMER_BIT;
	return result;
}

/* timeout starts again after a signal of ours, which can only have been pending from the start. */
static int wait_for_signal(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
	GP_NEXT(sigtimedwait);
	siginfo_t taken;
	int number;

	do
		number = next(set, &taken, timeout);
	while (number > 0 && gp_timer_sent(&taken));
	if (number > 0 && info)
		*info = taken;
	/* The signal was held for this, so sampling can go on. */
	if (number == GP_TIMER_SIGNAL && gp_timer_is_ours())
		gp_timer_adopt_mask(false);
	return number;
}

static bool could_take_ours(const sigset_t *set)
{
	return gp_timer_pid && gp_timer_bits(set) & TIMER_BIT;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */

GP_EXPORT int sigprocmask(int how, const sigset_t *restrict set, sigset_t *restrict old)
{
	GP_NEXT(sigprocmask);

	return change_mask(next, how, set, old);
}

GP_EXPORT int pthread_sigmask(int how, const sigset_t *restrict set, sigset_t *restrict old)
{
	GP_NEXT(pthread_sigmask);

	return change_mask(next, how, set, old);
}

GP_EXPORT int sigpending(sigset_t *set)
{
	GP_NEXT(sigpending);
	int result = next(set);

	/* The timer runs on while a handler's mask blocks its signal. */
	if (!result && gp_timer_is_running())
		set->__val[0] &= ~TIMER_BIT;
	return result;
}

GP_EXPORT int sigtimedwait(const sigset_t *restrict set, siginfo_t *restrict info,
			   const struct timespec *restrict timeout)
{
	GP_NEXT(sigtimedwait);

	return could_take_ours(set) ? wait_for_signal(set, info, timeout) : next(set, info, timeout);
}

GP_EXPORT int sigwaitinfo(const sigset_t *restrict set, siginfo_t *restrict info)
{
	GP_NEXT(sigwaitinfo);

	return could_take_ours(set) ? wait_for_signal(set, info, NULL) : next(set, info);
}

GP_EXPORT int sigwait(const sigset_t *restrict set, int *restrict number)
{
	GP_NEXT(sigwait);
	int taken;

	if (!could_take_ours(set))
		return next(set, number);
	do
		taken = wait_for_signal(set, NULL, NULL);
	while (taken < 0 && errno == EINTR);
	if (taken < 0)
		return errno;
	*number = taken;
	return 0;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
