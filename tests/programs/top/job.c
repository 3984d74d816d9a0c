/* job NAP_MS: trains until its input ends. The letter h there makes it hang until the next letter. */
#include <cuda.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "../calls/scenes.h"

static volatile unsigned sink;

APART static void load_batch(int nap_ms)
{
	CHECK(!usleep((unsigned)nap_ms * 1000));
}

APART static void augment(void)
{
	for (int i = 0; i < 1000000; i++)
		sink++;
}

APART static void wait_for_peer(void)
{
	char letter;

	CHECK(read(STDIN_FILENO, &letter, 1) >= 0);
}

int main(int argc, char **argv)
{
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };
	CUcontext context;
	CUmodule module;
	CUfunction forward, backward;
	char letter;

	CHECK(argc == 2 && !cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
	CHECK(!cuModuleLoadData(&module, "image") && !cuModuleGetFunction(&forward, module, "forward") &&
	      !cuModuleGetFunction(&backward, module, "backward"));
	for (;;) {
		load_batch(atoi(argv[1]));
		augment();
		CHECK(!cuLaunchKernel(forward, 8, 1, 1, 64, 1, 1, 0, NULL, NULL, NULL));
		CHECK(!cuLaunchKernel(backward, 8, 1, 1, 64, 1, 1, 0, NULL, NULL, NULL));
		CHECK(!cuCtxSynchronize());
		if (poll(&input, 1, 0) <= 0)
			continue;
		if (read(STDIN_FILENO, &letter, 1) != 1)
			return 3;
		wait_for_peer();
	}
}
