/* many KIND COUNT: so many threads, processes, stacks, kernels or allocations, one after another. */
#include <cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../calls/scenes.h"

#define AT_ONCE 20
#define STACK_DEPTH 48
#define STACK_NS 100000 /* one sample at 10 kHz */

static volatile unsigned long sink;

static void launch(CUfunction kernel)
{
	CHECK(!cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
}

static void use_context(void)
{
	CUcontext context;

	CHECK(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
}

static void *serve_request(void *number)
{
	char name[16];

	snprintf(name, sizeof(name), "request-%u", (unsigned)(size_t)number % 10000000);
	pthread_setname_np(pthread_self(), name);
	use_context();
	launch(NULL);
	return NULL;
}

static void *stay(void *unused)
{
	pthread_setname_np(pthread_self(), "stays");
	use_context();
	CHECK(!usleep(1800000) && !cuCtxSynchronize());
	return unused;
}

static void make_threads(long count)
{
	pthread_t threads[AT_ONCE];

	for (long done = 0; done < count; done += AT_ONCE) {
		for (long i = 0; i < AT_ONCE; i++)
			CHECK(!pthread_create(&threads[i], NULL, serve_request, (void *)(done + i)));
		for (long i = 0; i < AT_ONCE; i++)
			CHECK(!pthread_join(threads[i], NULL));
	}
	CHECK(!pthread_create(threads, NULL, stay, NULL) && !pthread_join(*threads, NULL));
}

static void make_processes(long count)
{
	for (long i = 0; i < count + AT_ONCE; i++) {
		if (i < count && !fork())
			_exit(0);
		CHECK(i < AT_ONCE || wait(NULL) > 0);
	}
}

static long cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

APART static void spin(void)
{
	for (long end_ns = cpu_ns() + STACK_NS; cpu_ns() < end_ns;)
		for (int i = 0; i < 5000; i++)
			sink++;
}

static void left(unsigned long path, int depth);
static void right(unsigned long path, int depth);

#define TURN(name)                                                       \
	APART static void name(unsigned long path, int depth)            \
	{                                                                \
		if (depth)                                               \
			(path & 1 ? left : right)(path >> 1, depth - 1); \
		else                                                     \
			spin();                                          \
		sink += sizeof(#name);                                   \
	}
TURN(left)
TURN(right)

APART static void hold_memory(CUdeviceptr *memory)
{
	CHECK(!cuMemAlloc(memory, 4096));
}

/* The allocation's site is needed again at the end, for the leak. */
APART static void make_stacks(long count)
{
	CUdeviceptr memory;

	hold_memory(&memory);
	while (count--)
		left(count, STACK_DEPTH);
}

static void make_kernels(long count)
{
	CUmodule module;
	CUfunction kernel;
	char name[128];

	CHECK(!cuModuleLoadData(&module, "any"));
	while (count--) {
		snprintf(name, sizeof(name), "triton_poi_fused_add_mul_native_layer_norm_%ld", count);
		CHECK(!cuModuleGetFunction(&kernel, module, name));
		launch(kernel);
	}
	CHECK(!cuCtxSynchronize());
}

/* The stand-in's quickest pair. */
static void make_allocations(long count)
{
	static char memory[4096];

	while (count--)
		CHECK(!cuMemHostRegister(memory, sizeof(memory), 0) && !cuMemHostUnregister(memory));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*make)(long count);
	} kinds[] = { { "threads", make_threads },
		      { "processes", make_processes },
		      { "stacks", make_stacks },
		      { "kernels", make_kernels },
		      { "allocations", make_allocations } };

	CHECK(argc == 3);
	use_context();
	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++)
		if (!strcmp(argv[1], kinds[i].name))
			kinds[i].make(atol(argv[2]));
	return 0;
}
