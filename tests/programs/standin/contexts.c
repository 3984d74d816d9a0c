/* Holds the stand-in to what cuda.h says of contexts, and of calls whose failure is an answer. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPECT(expression, wanted)                                                   \
	do {                                                                         \
		long seen = (expression);                                            \
		if (seen != (wanted)) {                                              \
			printf("line %d: %s is %ld\n", __LINE__, #expression, seen); \
			exit(1);                                                     \
		}                                                                    \
	} while (0)

#if CUDA_VERSION >= 13000
#define create(context, device) cuCtxCreate(context, NULL, 0, device)
#else
#define create(context, device) cuCtxCreate(context, 0, device)
#endif

static CUcontext current(void)
{
	CUcontext context;

	EXPECT(cuCtxGetCurrent(&context), 0);
	return context;
}

static void own_contexts(void)
{
	CUcontext first, second, popped;
	CUdeviceptr in_first, in_second, pooled;
	CUdevice device;

	EXPECT(cuCtxGetDevice(&device), CUDA_ERROR_INVALID_CONTEXT);
	EXPECT(create(&first, 0) || cuMemAlloc(&in_first, 1), 0);
	EXPECT(create(&second, 1) || cuMemAlloc(&in_second, 1) || cuMemAllocAsync(&pooled, 1, NULL), 0);
	EXPECT(cuCtxGetDevice(&device) ?: device, 1);
	EXPECT(cuCtxEnablePeerAccess(first, 0), 0);
	EXPECT(cuCtxEnablePeerAccess(first, 0), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
	EXPECT(cuCtxPopCurrent(&popped) || popped != second || current() != first, 0);
	EXPECT(cuCtxPushCurrent(second) || cuCtxDestroy(second) || current() != first, 0);
	EXPECT(cuMemFree(in_second), CUDA_ERROR_INVALID_VALUE);
	EXPECT(cuMemFree(in_first) || cuMemFreeAsync(pooled, NULL), 0);
	EXPECT(cuCtxSetCurrent(NULL) || current(), 0);
}

static void primary_context(void)
{
	void *memory;
	unsigned flags;
	int is_active;

	EXPECT(cudaMalloc(&memory, 1) || cudaDeviceReset(), 0);
	EXPECT(cuDevicePrimaryCtxGetState(0, &flags, &is_active) || is_active, 0);
	EXPECT(cudaFree(memory), cudaErrorInvalidValue);
	EXPECT(cuDevicePrimaryCtxGetState(0, &flags, &is_active) || !is_active, 0);
	EXPECT(cudaDeviceEnablePeerAccess(1, 0), 0);
	EXPECT(cudaDeviceEnablePeerAccess(1, 0), cudaErrorPeerAccessAlreadyEnabled);
}

static void questions(void)
{
	CUmodule module;
	CUfunction kernel;
	unsigned type;

	EXPECT(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)&type),
	       CUDA_ERROR_INVALID_VALUE);
	EXPECT(cuModuleLoadData(&module, ".version 6.0\n.target sm_50\n.entry present() { ret; }\n"), 0);
	EXPECT(cuModuleGetFunction(&kernel, module, "present"), 0);
	EXPECT(cuModuleGetFunction(&kernel, module, "pre"), CUDA_ERROR_NOT_FOUND);
}

int main(void)
{
	EXPECT(cuInit(0), 0);
	own_contexts();
	primary_context();
	questions();
	puts("all as documented");
}
