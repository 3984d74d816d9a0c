/* C functions for scripts to call through ctypes. Each uses some microseconds of its thread's CPU time. */
#include <time.h>

static long now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* The rounds differ, or the compiler would make one function of the two. */
#define SPINNER(name, rounds)                                          \
	void name(int length_us);                                      \
	void name(int length_us)                                       \
	{                                                              \
		for (long end = now_us() + length_us; now_us() < end;) \
			for (volatile int i = 0; i < (rounds); i++)    \
				;                                      \
	}

SPINNER(spin_left, 2000)
SPINNER(spin_right, 2001)
