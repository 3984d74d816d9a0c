/* workers threads|processes COUNT: COUNT workers of 0.8 ms each, between which the first thread works for
 * 0.3 ms. Prints the nanoseconds of CPU time in short_work and in long_work. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>

#include "work.h"

static _Atomic uint64_t *short_ns;

/* Mostly in user code, which every level sees. */
__attribute__((always_inline)) static inline uint64_t compute(uint64_t cpu_ns)
{
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	spin(cpu_ns);
	return clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

__attribute__((noinline)) static void *short_work(void *unused)
{
	*short_ns += compute(MS * 8 / 10);
	return unused;
}

__attribute__((noinline)) static uint64_t long_work(void)
{
	return compute(MS * 3 / 10);
}

static int run_thread(void)
{
	pthread_t thread;

	return pthread_create(&thread, NULL, short_work, NULL) || pthread_join(thread, NULL);
}

static int run_process(void)
{
	pid_t child = fork();

	if (!child) {
		short_work(NULL);
		_exit(0);
	}
	return child < 0 || wait(NULL) != child;
}

int main(int argc, char **argv)
{
	uint64_t long_ns = 0;

	short_ns = mmap(NULL, sizeof(*short_ns), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (argc != 3 || short_ns == MAP_FAILED)
		return 3;
	for (long left = number(argv[2]); left > 0; left--) {
		if (strcmp(argv[1], "threads") ? run_process() : run_thread())
			return 3;
		long_ns += long_work();
	}
	printf("%llu %llu\n", (unsigned long long)*short_ns, (unsigned long long)long_ns);
	return 0;
}
