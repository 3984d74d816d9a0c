/* A driver that never reads the cycle counter, as the stand-in's clock does. An allocation sleeps for 200 us.
 */
#include <cuda.h>
#include <stdatomic.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

CUresult cuInit(unsigned flags)
{
	return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
	*context = (CUcontext)(&context + device);
	return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
	return context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuMemAlloc(CUdeviceptr *memory, size_t size_bytes)
{
	static _Atomic CUdeviceptr end = 4096;

	usleep(200);
	*memory = atomic_fetch_add(&end, size_bytes);
	return CUDA_SUCCESS;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
