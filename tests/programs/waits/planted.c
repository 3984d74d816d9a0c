/* Waits of known kinds. Each function prints its name, and how long it took in milliseconds. */
#include <alloca.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone)) static
#define TIMED(function)                                                        \
	do {                                                                   \
		double start_ms = now_ms(CLOCK_MONOTONIC);                     \
		function();                                                    \
		printf(#function " %f\n", now_ms(CLOCK_MONOTONIC) - start_ms); \
	} while (0)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static int pipe_ends[2];

static double now_ms(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

/* A call that returns early ends the program. */
#define MUST(condition) ((condition) ? (void)0 : exit(3))

APART void spin(double length_ms)
{
	for (double start_ms = now_ms(CLOCK_THREAD_CPUTIME_ID);
	     now_ms(CLOCK_THREAD_CPUTIME_ID) < start_ms + length_ms;)
		continue;
}

APART void *hold_then_write(void *unused)
{
	pthread_mutex_lock(&lock);
	pthread_barrier_wait(&barrier);
	usleep(200000);
	pthread_mutex_unlock(&lock);
	usleep(200000);
	MUST(write(pipe_ends[1], "", 1) == 1);
	return unused;
}

APART void take_nap(void)
{
	MUST(!usleep(200000));
}

APART void take_lock(void)
{
	MUST(!pthread_mutex_lock(&lock));
}

/* Such a frame can be unwound only with the frame pointer. */
APART void read_pipe(void)
{
	MUST(read(pipe_ends[0], alloca((size_t)pipe_ends[1] * 100), 1) == 1);
}

APART void await_child(void)
{
	pid_t child = fork();

	if (!child)
		_exit(usleep(200000));
	MUST(waitpid(child, NULL, 0) == child);
}

APART void short_naps(void)
{
	for (int i = 0; i < 500; i++)
		MUST(!usleep(2000));
}

APART void compute(void)
{
	spin(200);
	MUST(pipe_ends[1]);
}

static void each_kind(void)
{
	pthread_t helper;

	TIMED(take_nap);
	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&helper, NULL, hold_then_write, NULL);
	pthread_barrier_wait(&barrier);
	TIMED(take_lock);
	TIMED(read_pipe);
	TIMED(await_child);
	TIMED(compute);
	TIMED(short_naps);
}

APART void *idle_worker(void *unused)
{
	MUST(poll(&(struct pollfd){ pipe_ends[0], POLLIN, 0 }, 1, -1) < 0);
	return unused;
}

APART void *spinning_worker(void *unused)
{
	spin(60e3);
	MUST(unused);
	return unused;
}

static void start_threads(int count, void *(*body)(void *))
{
	for (pthread_t thread; count--;)
		MUST(!pthread_create(&thread, NULL, body, NULL));
}

/* Until its input ends. */
APART void hang(void)
{
	MUST(getchar() == EOF);
}

/* planted kinds | crowded | hung | hidden */
int main(int argc, char **argv)
{
	MUST(argc > 1 && !pipe(pipe_ends));
	if (!strcmp(argv[1], "kinds")) {
		each_kind();
	} else if (!strcmp(argv[1], "crowded")) {
		cpu_set_t one = { 0 };

		CPU_SET(sched_getcpu(), &one);
		MUST(!sched_setaffinity(0, sizeof(one), &one));
		start_threads(2, spinning_worker);
		spin(100);
	} else if (!strcmp(argv[1], "hung")) {
		start_threads(3, idle_worker);
		start_threads(1, spinning_worker);
		hang();
	} else {
		prctl(PR_SET_DUMPABLE, 0);
		TIMED(take_nap);
	}
	return 0;
}
