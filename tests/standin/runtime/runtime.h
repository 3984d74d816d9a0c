/*
 * Shared by the files of the stand-in's runtime. Like NVIDIA's, it reaches the driver only through dlopen,
 * dlsym and cuGetProcAddress. RUNTIME_MAJOR picks the release whose signatures it has.
 */
#ifndef STANDIN_RUNTIME_H
#define STANDIN_RUNTIME_H

#define cudaMemAdvise declared_cudaMemAdvise
#define cudaMemPrefetchAsync declared_cudaMemPrefetchAsync
#include <cuda_profiler_api.h>
#include <cuda_runtime_api.h>
#undef cudaMemAdvise
#undef cudaMemPrefetchAsync

#include "../behaviour.h"
#include "../standin.h"
#include <cudaProfiler.h>

// clang-format off
#define DRIVER_CALLS(X) \
	X(cuInit) X(cuDriverGetVersion) X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) \
	X(cuDeviceGetAttribute) X(cuDeviceTotalMem) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) \
	X(cuDevicePrimaryCtxReset) X(cuCtxGetCurrent) X(cuCtxGetApiVersion) X(cuCtxEnablePeerAccess) \
	X(cuCtxSetCurrent) X(cuCtxGetDevice) X(cuCtxSynchronize) X(cuCtxGetStreamPriorityRange) \
	X(cuMemAlloc) X(cuMemAllocAsync) X(cuMemAllocManaged) X(cuMemHostAlloc) X(cuMemHostRegister) \
	X(cuMemHostUnregister) X(cuMemFree) X(cuMemFreeAsync) X(cuMemFreeHost) X(cuMemGetInfo) \
	X(cuPointerGetAttribute) X(cuPointerGetAttributes) X(cuMemcpy) X(cuMemcpyAsync) X(cuMemsetD8) \
	X(cuMemsetD8Async) X(cuModuleLoadData) X(cuModuleGetFunction) X(cuFuncGetAttribute) \
	X(cuFuncSetAttribute) X(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags) X(cuLaunchKernel) \
	X(cuLaunchHostFunc) X(cuStreamCreateWithPriority) X(cuStreamDestroy) X(cuStreamGetPriority) \
	X(cuStreamIsCapturing) X(cuStreamQuery) X(cuStreamSynchronize) X(cuStreamWaitEvent) X(cuEventCreate) \
	X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery) X(cuEventSynchronize) X(cuEventElapsedTime) \
	X(cuProfilerStart) X(cuProfilerStop) NEWER_DRIVER_CALLS(X)
// clang-format on

#if CUDA_VERSION >= 11080
#define NEWER_DRIVER_CALLS(X) X(cuLaunchKernelEx)
#else
#define NEWER_DRIVER_CALLS(X)
#endif

#if RUNTIME_MAJOR >= 13
typedef CUmemLocation location;
#define PREFETCH_FLAGS unsigned flags,
#define PASS_PREFETCH_FLAGS flags,
#else
typedef int location;
#define PREFETCH_FLAGS
#define PASS_PREFETCH_FLAGS
#endif

#define AS_FIELD(name) __typeof__(&name) name;
struct driver_calls {
	DRIVER_CALLS(AS_FIELD)
	CUresult (*find)(const char *, void *, int, cuuint64_t, void *);
	CUresult (*prefetch)(CUdeviceptr, size_t, location, PREFETCH_FLAGS CUstream);
	CUresult (*advise)(CUdeviceptr, size_t, CUmem_advise, location);
};

/* The static runtime must leave the program its own names. */
#define driver standin_driver
extern struct driver_calls driver;

/* Results are the driver's codes, which equal the runtime's for every failure that the stand-in has. */
int runtime_need_driver(void);
int runtime_need_context(void);
cudaError_t runtime_return(int result);

/* Each is the whole body of an entry point: one that needs nothing, the driver, or a context. */
#define ANSWER(result)                                                               \
	do {                                                                         \
		static struct behaviour behaviour = { .name = __func__ };            \
		return runtime_return(behaviour_apply(&behaviour) ?: (int)(result)); \
	} while (0)
#define ASK(call) ANSWER(runtime_need_driver() ?: (int)(call))
#define FORWARD(call) ANSWER(runtime_need_context() ?: (int)(call))

#endif
