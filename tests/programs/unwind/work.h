/* Work that shows in a profile under its caller's name. */
#ifndef WORK_H
#define WORK_H
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Keeps a function whole, under its own name, and apart from others with the same code. */
#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
/* After a call, keeps it from becoming a jump. */
#define STAY() __asm__ volatile("")

#define CHECK(condition)                                                        \
	do {                                                                    \
		if (!(condition)) {                                             \
			fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
			_Exit(1);                                               \
		}                                                               \
	} while (0)

/* Under emulation, the collector takes longer to read a program's symbols than most of these would run. */
static inline double duration_from(const char *milliseconds)
{
	return atof(milliseconds) * (getenv("TEST_IS_EMULATED") ? 5 : 1);
}

static inline double cpu_ms(void)
{
	struct timespec used = { 0, 0 };

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return (double)used.tv_sec * 1e3 + (double)used.tv_nsec / 1e6;
}

__attribute__((always_inline)) static inline void spin(long rounds)
{
	for (long i = 0; i < rounds; i++)
		STAY();
}

__attribute__((always_inline)) static inline void burn_ms(double milliseconds)
{
	for (double end = cpu_ms() + milliseconds; cpu_ms() < end;)
		spin(100000);
}

#endif
