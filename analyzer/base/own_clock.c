/* The analyzer's calls of clock_gettime come here, by the linker's --wrap. It runs under the preloads that
 * are meant for the command, and one such as libfaketime must not change the times that it takes. */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <time.h>

__typeof__(clock_gettime) __wrap_clock_gettime;

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
	static __typeof__(clock_gettime) *real;

	if (!real)
		real = (__typeof__(real))dlsym(dlopen(LIBC_SO, RTLD_LAZY), "clock_gettime");
	return real(clock, now);
}
