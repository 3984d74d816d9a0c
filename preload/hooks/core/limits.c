/* Sees the program take away what would kill it if the library went on using it: system calls, by a seccomp
 * filter, and the cycle counter. */
#include <sys/prctl.h>

#include "core/core.h"

_Atomic bool gp_host_lacks_cycles;
_Atomic bool gp_may_have_own_filter;

/* A filter needs no_new_privs, which gives away even one that is installed without libc. */
static void before_prctl(long option, long value)
{
	if (option == PR_SET_SECCOMP || option == PR_SET_NO_NEW_PRIVS)
		gp_may_have_own_filter = true;
	if (option != PR_SET_TSC || value != PR_TSC_SIGSEGV)
		return;

	int saved_errno = errno;

	GP_TELL_PARTS(losing_cycles);
	gp_host_lacks_cycles = true;
	errno = saved_errno;
}

/* Both take every argument that the kernel does, as libc's own do, and so leave no frame behind. */
GP_EXPORT int wrap_prctl(int option, long a1, long a2, long a3, long a4) __asm__("prctl");
GP_EXPORT gp_system_call wrap_syscall __asm__("syscall");

int wrap_prctl(int option, long a1, long a2, long a3, long a4)
{
	GP_NEXT(prctl);

	before_prctl(option, (int)a1);
	return next(option, a1, a2, a3, a4);
}

long wrap_syscall(long number, long a0, long a1, long a2, long a3, long a4, long a5)
{
	GP_NEXT(syscall);

	if (number == SYS_prctl)
		before_prctl((int)a0, (int)a1);
	if (number == SYS_seccomp)
		gp_may_have_own_filter = true;
	return next(number, a0, a1, a2, a3, a4, a5);
}
