/* loop SECONDS [fork]: a job whose stacks tell the time. It spins in first_third, second_third and
 * last_third, launches and naps all along, and prints its count of launches. A file named "stop" ends it
 * early. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../calls/scenes.h"

static volatile unsigned sink;

static double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#define SPINNER(name)                             \
	APART static void name(void)              \
	{                                         \
		for (int i = 0; i < 1000000; i++) \
			sink += sizeof(#name);    \
	}
SPINNER(first_third)
SPINNER(second_third)
SPINNER(last_third)

APART static void load_batch(void)
{
	CHECK(!usleep(5000));
}

int main(int argc, char **argv)
{
	double start_s = now_s(), length_s = atof(argv[1]), share;
	pid_t child = argc > 2 ? fork() : -1;
	unsigned long launches = 0;
	CUcontext context;
	CUdeviceptr memory;

	CHECK(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
	for (; (share = (now_s() - start_s) / length_s) < 1 && access("stop", F_OK); launches += 2) {
		load_batch();
		(share < 1.0 / 3 ? first_third : share < 2.0 / 3 ? second_third : last_third)();
		CHECK(!cuMemAlloc(&memory, 4096));
		CHECK(!cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
		CHECK(!cuLaunchKernel(NULL, 2, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
		CHECK(!cuCtxSynchronize() && !cuMemFree(memory));
	}
	printf("%lu\n", launches);
	return child > 0 && waitpid(child, NULL, 0) != child;
}
