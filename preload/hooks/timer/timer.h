/* The timer level: each thread's CPU clock sends it a signal, whose handler copies its stack. The program
 * sees its own actions, masks and alternate stacks throughout. docs/internals/timer.md has the limits.
 * All of this is safe in signal handlers. */
#ifndef GP_HOST_TIMER_H
#define GP_HOST_TIMER_H
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/host.h"

/* Ignored by default, so one that outlives its handler is harmless. Unlike SIGWINCH it hardly ever comes
 * from outside, and Go, which sets its handlers behind libc's back, expects spurious ones. */
#define GP_TIMER_SIGNAL SIGURG

/* sampling.c. The process that set the timers up; 0 at any other level. */
extern pid_t gp_timer_pid;

/* False in the child of a vfork, which shares our memory but not our timers or actions. */
static inline bool gp_timer_is_ours(void)
{
	return gp_timer_pid && syscall(SYS_getpid) == gp_timer_pid;
}

bool gp_timer_sent(const siginfo_t *info);
void gp_timer_take_sample(const ucontext_t *context);

/* The calling thread's timer runs while it has no obstacle. */
void gp_timer_set_obstacle(enum gp_timer_obstacle obstacle, bool is_present);
bool gp_timer_exists(void);
bool gp_timer_is_running(void);

/* actions.c */
bool gp_timer_install_handler(void);
void gp_timer_hand_over_action(void);

/* masks.c */
void gp_timer_adopt_mask(bool is_new_process);
void gp_timer_hand_over_mask(void);
/* If the interrupted code believes the signal blocked, leaves it pending and returns true. */
bool gp_timer_hold_signal(siginfo_t *info, ucontext_t *context);
/* The mask that the interrupted code believes it has. */
uint64_t gp_timer_program_mask(const ucontext_t *context);

/* alternate_stack.c */
void gp_timer_provide_stack(void);
void gp_timer_withdraw_stack(void);

/* restart_x86_64.c. The system call that a signal has just made fail with EINTR, or -1; and its repeat. */
long gp_timer_interrupted_call(const ucontext_t *context);
void gp_timer_repeat_call(ucontext_t *context, long number);
/* Whether the stack holds the frame of an earlier signal that interrupted the same place. */
bool gp_timer_follows_handler(const ucontext_t *context);

/* The kernel's masks are one word, the first of a sigset_t. */
#define GP_TIMER_BIT(number) (UINT64_C(1) << ((number)-1))

static inline uint64_t gp_timer_bits(const sigset_t *set)
{
	return set->__val[0];
}

static inline uint64_t gp_timer_kernel_mask(int how, uint64_t bits)
{
	uint64_t before = 0;

	syscall(SYS_rt_sigprocmask, how, &bits, &before, sizeof(bits));
	return before;
}

#endif
