/* Loops whose steps are known. */
#include <cuda.h>
#include <pthread.h>
#include <stdint.h>

#include "scenes.h"

#define KERNELS 64
#define LAYERS 12

static CUcontext context;
static CUfunction kernels[KERNELS];
static CUdeviceptr buffer;
static float host[256];

static void open_device(void)
{
	CUmodule module;

	CHECK(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
	CHECK(!cuModuleLoadData(&module, "image") && !cuMemAlloc(&buffer, sizeof(host)));
	for (int i = 0; i < KERNELS; i++) {
		char name[16];

		snprintf(name, sizeof(name), "kernel_%d", i);
		CHECK(!cuModuleGetFunction(&kernels[i], module, name));
	}
}

static void launch(int first, int count)
{
	for (int i = first; i < first + count; i++)
		CHECK(!cuLaunchKernel(kernels[i], 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
}

static uint64_t clock_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000ULL + now.tv_nsec / 1000;
}

APART static void save_checkpoint(void)
{
	pause_ms(80);
	__asm__ volatile("");
}

APART static void shuffle_data(void)
{
	for (uint64_t end_us = clock_us(CLOCK_THREAD_CPUTIME_ID) + 80000;
	     clock_us(CLOCK_THREAD_CPUTIME_ID) < end_us;)
		for (volatile int turns = 200000; turns; turns--)
			continue;
}

APART static void grow_cache(void)
{
	void *pinned;

	CHECK(!cuMemAllocHost(&pinned, 4096) && !cuMemFreeHost(pinned));
}

APART static void read_loss(void)
{
	CHECK(!cuCtxSynchronize());
}

static void *backward(void *unused)
{
	CHECK(!cuCtxSetCurrent(context));
	for (int layer = 0; layer < LAYERS; layer++)
		launch(10, 4);
	return unused;
}

/* 100 steps of 87 launches, after two of warm-up. Every tenth logs, three are slow, and each prints its end.
 */
static void training(char **arguments)
{
	pthread_t worker;

	(void)arguments;
	open_device();
	for (int i = 0; i < 20; i++)
		CHECK(!cuMemcpyHtoD(buffer, host, sizeof(host)) && !cuStreamSynchronize(NULL));
	pause_ms(50);
	print_time("end");
	for (int step = 0; step < 102; step++) {
		if (step == 30)
			save_checkpoint();
		if (step == 50)
			shuffle_data();
		CHECK(!cuMemcpyHtoD(buffer, host, sizeof(host)));
		launch(0, 1);
		for (int layer = 0; layer < LAYERS; layer++)
			launch(1, 3);
		pause_ms(step < 2 ? 100 : 4);
		if (step == 70)
			grow_cache();
		CHECK(!pthread_create(&worker, NULL, backward, NULL) && !pthread_join(worker, NULL));
		launch(20, 2);
		if (step % 10 == 0)
			CHECK(!cuMemcpyDtoH(host, buffer, sizeof(*host)));
		read_loss();
		print_time("end");
	}
	for (int batch = 0; batch < 10; batch++) {
		pause_ms(3);
		launch(30, 3);
	}
}

/* Arguments: the steps, and the host's work in each in ms. */
static void synchronous(char **arguments)
{
	long count = atol(arguments[0]), work_ms = atol(arguments[1]);

	open_device();
	for (long step = 0; step < count; step++) {
		if (work_ms)
			pause_ms(work_ms);
		launch(0, 2);
		read_loss();
	}
}

/* It waits for each step only after submitting the next. */
static void pipelined(char **arguments)
{
	CUstream streams[2];

	(void)arguments;
	open_device();
	for (int i = 0; i < 2; i++)
		CHECK(!cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING));
	for (int step = 0; step < 30; step++) {
		pause_ms(3);
		CHECK(!cuLaunchKernel(kernels[0], 1, 1, 1, 1, 1, 1, 0, streams[step % 2], NULL, NULL));
		CHECK(!cuStreamSynchronize(streams[1 - step % 2]));
	}
}

static void allocating(char **arguments)
{
	(void)arguments;
	open_device();
	for (int step = 0; step < 40; step++) {
		grow_cache();
		launch(0, 2);
	}
}

static void graphs(char **arguments)
{
	(void)arguments;
	open_device();
	launch(0, 20);
	for (int step = 0; step < 50; step++) {
		CHECK(!cuGraphLaunch((CUgraphExec)kernels, NULL));
		if (step % 10 == 9)
			CHECK(!cuMemcpyDtoH(host, buffer, sizeof(*host)));
	}
}

static void aimless(char **arguments)
{
	(void)arguments;
	open_device();
	for (int i = 0; i < 5000; i++) {
		launch((int)(random() % 8), 1);
		if (random() % 20 == 0)
			read_loss();
	}
}

/* 1,000 tiny steps, a wait for a line, and as many more as the argument says. */
static void paused(char **arguments)
{
	open_device();
	for (long step = 0; step < 1000 + atol(arguments[0]); step++) {
		launch(0, 2);
		if (step == 999)
			CHECK(puts("paused") >= 0 && !fflush(stdout) && getchar() == '\n');
	}
	CHECK(puts("done") >= 0 && !fflush(stdout));
}

int main(int count, char **arguments)
{
	static const struct scene scenes[] = { SCENE(training), SCENE(synchronous), SCENE(allocating),
					       SCENE(graphs),	SCENE(aimless),	    SCENE(paused),
					       SCENE(pipelined) };

	(void)count;
	return play_scene(scenes, COUNT(scenes), arguments);
}
