/* The library's own calls of these functions come here, by the linker's --wrap, and go straight to libc.
 * Other preloads falsify them: libfaketime does so even for syscall(SYS_clock_gettime). */
#include <sched.h>
#include <sys/resource.h>

#include "core/core.h"

#define FROM_LIBC(name)                                                              \
	static _Atomic(void *) cache;                                                \
	__typeof__(name) *real = atomic_load_explicit(&cache, memory_order_relaxed); \
	if (__builtin_expect(!real, 0))                                              \
	atomic_store_explicit(&cache, real = gp_host_find(gp_libc_object(), #name), memory_order_relaxed)

__typeof__(clock_gettime) __wrap_clock_gettime;
__typeof__(sched_getcpu) __wrap_sched_getcpu;
int __wrap_getrusage(int who, struct rusage *usage);
gp_system_call __wrap_syscall;

long __wrap_syscall(long number, long a0, long a1, long a2, long a3, long a4, long a5)
{
	FROM_LIBC(syscall);
	return real(number, a0, a1, a2, a3, a4, a5);
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
	FROM_LIBC(clock_gettime);
	/* The vDSO reads the cycle counter. */
	return gp_host_lacks_cycles ? (int)syscall(SYS_clock_gettime, clock, now) : real(clock, now);
}

int __wrap_sched_getcpu(void)
{
	FROM_LIBC(sched_getcpu);
	return real();
}

int __wrap_getrusage(int who, struct rusage *usage)
{
	return (int)syscall(SYS_getrusage, who, usage);
}
