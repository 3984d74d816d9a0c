/* Shared by the programs that the benchmarks run. Each prints what it measured as one line of JSON. */
#ifndef BENCH_H
#define BENCH_H
#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gp_clock.h"
#include "gp_cycles.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Keeps a function whole, under its own name, and apart from others with the same code. */
#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
/* After a call, keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static inline void require(int holds, const char *what)
{
	if (holds)
		return;
	fprintf(stderr, "%s: %s: %s\n", program_invocation_short_name, what, strerror(errno));
	exit(2);
}

__attribute__((noreturn)) static inline void refuse(const char *usage)
{
	fputs(usage, stderr);
	exit(2);
}

/* A collector reads the kernel's symbols at its first sample there. If only the longer of two runs had one,
 * that would pass for a cost of its length. */
static inline void visit_kernel(void)
{
	for (uint64_t end_ns = gp_clock_ns(CLOCK_THREAD_CPUTIME_ID) + 10 * GP_MS;
	     gp_clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
		continue;
}

static inline int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static inline double median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), by_value);
	return values[count / 2];
}

#endif
