/* Calls of the driver whose counts and phases are known. */
#include <cudaProfiler.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "scenes.h"
#include "standin.h"

static CUresult launch(void)
{
	return cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
}

static void ask(long times)
{
	CUcontext context;

	while (times--)
		cuCtxGetCurrent(&context);
}

static void *ask_a_thousand_times(void *unused)
{
	ask(1000);
	return unused;
}

static void *launch_often(void *failures)
{
	for (int i = 0; i < 30000; i++) {
		errno = EDOM;
		*(long *)failures += launch() != CUDA_SUCCESS;
		CHECK(errno == EDOM);
		cuStreamQuery(NULL);
	}
	return NULL;
}

static void threads(char **arguments)
{
	pthread_t workers[4];
	long failures[COUNT(workers)] = { 0 }, total = 0;

	(void)arguments;
	cuInit(0);
	for (size_t i = 0; i < COUNT(workers); i++)
		CHECK(!pthread_create(&workers[i], NULL, launch_often, &failures[i]));
	for (size_t i = 0; i < COUNT(workers); i++) {
		pthread_join(workers[i], NULL);
		total += failures[i];
	}
	printf("%ld\n", total);
}

static void many(char **arguments)
{
	ask(atol(arguments[0]));
}

static void phases(char **arguments)
{
	(void)arguments;
	pause_ms(10);
	print_time("before-init");
	cuInit(0);
	print_time("after-init");
	ask(100);
	pause_ms(10);
	ask(100);
	print_time("before-steady");
	launch();
	print_time("after-steady");
	for (int i = 0; i < 1000; i++) {
		ask(3);
		launch();
	}
	pause_ms(10);
	ask(7);
	print_time("before-teardown");
	cuCtxSynchronize();
	print_time("after-teardown");
	ask(50);
	pause_ms(10);
}

static pthread_barrier_t turn;

static void *ask_in_turns(void *unused)
{
	for (long times = 100; times <= 400; times += 100) {
		pthread_barrier_wait(&turn);
		ask(times);
		pthread_barrier_wait(&turn);
	}
	return unused;
}

static void give_turn(void)
{
	pthread_barrier_wait(&turn);
	pthread_barrier_wait(&turn);
}

/* One thread moves the bounds, and another's calls lie on either side of them. */
static void bystander(char **arguments)
{
	pthread_t other;

	(void)arguments;
	pthread_barrier_init(&turn, NULL, 2);
	CHECK(!pthread_create(&other, NULL, ask_in_turns, NULL));
	cuInit(0);
	for (int i = 0; i < 3; i++) {
		give_turn();
		launch();
	}
	give_turn();
	pthread_join(other, NULL);
}

static void without_work(char **arguments)
{
	int count;

	(void)arguments;
	cuInit(0);
	ask(10);
	cuDeviceGetCount(&count);
	ask(20);
	cuCtxSynchronize();
}

static void profiled(char **arguments)
{
	(void)arguments;
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < 10 << round; i++)
			launch();
		if (round < 2)
			round ? cuProfilerStop() : cuProfilerStart();
	}
}

static standin_future_fn *find_future(void)
{
	CUresult (*find)(const char *, void *, int, cuuint64_t, void *) =
		dlsym(RTLD_DEFAULT, "cuGetProcAddress_v2");
	standin_future_fn *future = NULL;

	CHECK(find && find("cuFutureEntryPoint", &future, 13000, 0, NULL) == CUDA_SUCCESS && future);
	return future;
}

static APART void call_future(standin_future_fn *future)
{
	static struct standin_arguments seen;

	CHECK(future(1, -2, 3, -4, 5, -6, 7, -8, 9, -10, 11, -12L * (1L << 40), .5, 1.5, 2.5, 3.5, 4.5, 5.5,
		     6.5, 7.5, 8.5, 9.5, &seen) == CUDA_SUCCESS);
	for (int i = 0; i < 11; i++)
		CHECK(seen.integers[i] == (i % 2 ? -i - 1 : i + 1));
	CHECK(seen.integers[11] == -12L * (1L << 40));
	for (int i = 0; i < 10; i++)
		CHECK(seen.reals[i] == i + .5);
}

static standin_future_fn *future_function;

static void call_both_kinds(void)
{
	call_future(future_function);
	CHECK(launch() == CUDA_SUCCESS);
	ask(1);
}

/* From every place in a page, and from the very top of a stack that has nothing mapped above it. */
static void future(char **arguments)
{
	size_t page_bytes = (size_t)getpagesize(), stack_bytes = 16 * page_bytes;
	char *stack = mmap(NULL, stack_bytes + page_bytes, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	static ucontext_t back, coroutine;

	(void)arguments;
	CHECK(stack != MAP_FAILED && !mprotect(stack + stack_bytes, page_bytes, PROT_NONE));
	for (volatile size_t unused_bytes = 0; unused_bytes < 8192; unused_bytes += 16) {
		future_function =
			unused_bytes % 32 ? find_future() : dlsym(RTLD_DEFAULT, "cuFutureEntryPoint");
		getcontext(&coroutine);
		coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = stack_bytes - unused_bytes };
		coroutine.uc_link = &back;
		makecontext(&coroutine, call_both_kinds, 0);
		CHECK(!swapcontext(&back, &coroutine));
	}
}

static void killed(char **arguments)
{
	pthread_t other;

	CHECK(!pthread_create(&other, NULL, ask_a_thousand_times, NULL));
	pthread_join(other, NULL);
	cuInit(0);
	for (int i = 0; i < 12345; i++)
		launch();
	raise(atoi(arguments[0]));
}

static void forked(char **arguments)
{
	standin_future_fn *function = find_future();
	int status;

	(void)arguments;
	ask(5);
	if (!fork()) {
		ask(70);
		call_future(function);
		exit(0);
	}
	CHECK(wait(&status) > 0 && status == 0);
	ask(5);
	execl("/proc/self/exe", "driver", "many", "300", NULL);
	CHECK(!"exec succeeds");
}

static void moved(char **arguments)
{
	for (long times = 1000; *arguments; arguments++, times *= 3) {
		cpu_set_t one;

		CPU_ZERO(&one);
		CPU_SET(atoi(*arguments), &one);
		CHECK(!sched_setaffinity(0, sizeof(one), &one));
		pause_ms(1);
		ask(times);
	}
}

static volatile sig_atomic_t alarms;

static void on_alarm(int number)
{
	int saved_errno = errno;

	ioctl(-1, FIONREAD, &number);
	alarms++;
	errno = saved_errno;
}

static void interrupted(char **arguments)
{
	long calls = 0;
	int pending;

	(void)arguments;
	signal(SIGALRM, on_alarm);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	for (; alarms < 500; calls++) {
		ask(20);
		ioctl(-1, FIONREAD, &pending);
	}
	signal(SIGALRM, SIG_IGN);
	printf("%ld %ld\n", calls * 20, calls + alarms);
}

static APART void wait_deep_down(int depth)
{
	volatile char room[1000];

	room[0] = (char)depth;
	if (depth)
		wait_deep_down(depth - 1);
	else
		cuCtxSynchronize();
	room[1] = room[0];
}

static void slow(char **arguments)
{
	(void)arguments;
	for (int round = 0; round < 3; round++) {
		wait_deep_down(2);
		wait_deep_down(100);
	}
	cuStreamSynchronize(NULL);
}

static void wait_for_test(const char *what)
{
	puts(what);
	fflush(stdout);
	CHECK(getchar() == '\n');
}

/* The test stops the collector meanwhile. There are more kinds of call than folds, so the ring fills. */
static void unattended(char **arguments)
{
	CUdeviceptr address;

	(void)arguments;
	wait_for_test("started");
	for (int round = 0; round < 200; round++) {
		for (int number = 0; number < 300; number++)
			ioctl(-1, 0x7700000 + number, NULL);
		ask(10);
	}
	for (int i = 0; i < 1000; i++)
		CHECK(!cuMemAlloc(&address, 4096) && !cuMemFree(address));
	wait_for_test("done");
}

int main(int count, char **arguments)
{
	static const struct scene scenes[] = {
		SCENE(threads),	    SCENE(many),   SCENE(phases),     SCENE(bystander), SCENE(without_work),
		SCENE(profiled),    SCENE(future), SCENE(killed),     SCENE(forked),	SCENE(moved),
		SCENE(interrupted), SCENE(slow),   SCENE(unattended),
	};

	(void)count;
	return play_scene(scenes, COUNT(scenes), arguments);
}
