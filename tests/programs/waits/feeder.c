/* Ways to feed a GPU. The stand-in is told how long its waits take. */
#include <cuda.h>
#include <pthread.h>
#include <unistd.h>

#include "../calls/scenes.h"

#define STEPS 20

static CUcontext context;

static void open_device(void)
{
	CHECK(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
}

APART static void step(void)
{
	CHECK(!cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
	CHECK(!cuCtxSynchronize());
}

APART static void load_batch(void)
{
	CHECK(!usleep(30000));
}

static void *idle_worker(void *unused)
{
	pause();
	return unused;
}

static void *run_steps(void *loads)
{
	CHECK(!cuCtxSetCurrent(context));
	for (int i = 0; i < STEPS; i++) {
		if (loads && i)
			load_batch();
		step();
	}
	return NULL;
}

static void start_pool(void)
{
	pthread_t thread;

	for (int i = 0; i < 12; i++)
		CHECK(!pthread_create(&thread, NULL, idle_worker, NULL));
}

static void starved(char **arguments)
{
	open_device();
	start_pool();
	run_steps(arguments);
}

static void healthy(char **arguments)
{
	open_device();
	start_pool();
	run_steps(*arguments);
}

/* As in PyTorch's backward pass, the main thread submits, and then waits for another that does. */
static void delegating(char **arguments)
{
	pthread_t thread;

	open_device();
	step();
	CHECK(!pthread_create(&thread, NULL, run_steps, *arguments) && !pthread_join(thread, NULL));
}

int main(int count, char **arguments)
{
	static const struct scene scenes[] = { SCENE(starved), SCENE(healthy), SCENE(delegating) };

	return count > 1 ? play_scene(scenes, COUNT(scenes), arguments) : 2;
}
