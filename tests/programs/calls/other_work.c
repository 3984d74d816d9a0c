/* The entry points for launches and copies that the stand-in lacks. They succeed, and do nothing. */
#include <stdint.h>
#include <stdio.h>

#define SUCCEEDS(name)    \
	int name(void)    \
	{                 \
		return 0; \
	}
#define FOUR(a, b, c, d) SUCCEEDS(a) SUCCEEDS(b) SUCCEEDS(c) SUCCEEDS(d)

/* clang-format off */
FOUR(cuLaunchCooperativeKernel, cuLaunchGrid, cuLibraryUnload, cuGraphExecDestroy)
FOUR(cuMemcpyDtoD_v2, cuMemcpyHtoDAsync_v2, cuMemcpyAtoH_v2, cuMemcpyPeerAsync)
FOUR(cuMemcpy2D_v2, cuMemcpy3DAsync_v2, cuMemcpy3DPeer, cuMemcpyBatchAsync_v2)
FOUR(cuMemcpy3DBatchAsync_v2, cuMemsetD16_v2, cuMemsetD2D32Async, cuStreamBeginCapture_v2)
FOUR(cuStreamEndCapture, cudaMemcpy2DAsync, cudaMemcpyToSymbol, cudaMemcpy2DFromArray)
FOUR(cudaMemcpyPeer, cudaMemcpy3DPeer, cudaMemset2D, cudaMemset3D)
FOUR(cudaMemcpy3D, cudaMemcpyBatchAsync, cudaMemcpy3DBatchAsync, cudaLaunchCooperativeKernel)
/* clang-format on */

/* Every library has one kernel, at the same address, and that has one function. */
enum {
	KERNEL = 0x1000,
	FUNCTION = 0x2000,
	LISTED_FUNCTION = 0x3000,
};

int cuLibraryGetKernel(uintptr_t *kernel)
{
	*kernel = KERNEL;
	return 0;
}

int cuKernelGetFunction(uintptr_t *function)
{
	*function = FUNCTION;
	return 0;
}

int cuModuleEnumerateFunctions(uintptr_t *functions)
{
	*functions = LISTED_FUNCTION;
	return 0;
}

int cuFuncGetName(const char **name, uintptr_t function)
{
	static char text[16];
	static int count;

	if (function != LISTED_FUNCTION)
		return 400;
	snprintf(text, sizeof(text), "listed%d", ++count);
	*name = text;
	return 0;
}
