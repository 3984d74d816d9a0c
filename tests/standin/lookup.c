/* cuGetProcAddress: one name, and a different function for each version and kind of default stream. */
#include "driver.h"
#include <string.h>

#define PER_THREAD(symbol, suffix, parameters, arguments) \
	CUresult symbol##suffix parameters                \
	{                                                 \
		return symbol arguments;                  \
	}

/* clang-format off */
PER_THREAD(cuMemAllocAsync, _ptsz, (CUdeviceptr *p, size_t n, CUstream s), (p, n, s))
PER_THREAD(cuMemFreeAsync, _ptsz, (CUdeviceptr p, CUstream s), (p, s))
PER_THREAD(cuMemPrefetchAsync, _ptsz, (CUdeviceptr p, size_t n, CUdevice d, CUstream s), (p, n, d, s))
PER_THREAD(cuMemPrefetchAsync_v2, _ptsz, (CUdeviceptr p, size_t n, CUmemLocation l, unsigned f, CUstream s),
	   (p, n, l, f, s))
PER_THREAD(cuMemcpyHtoD_v2, _ptds, (CUdeviceptr to, const void *from, size_t n), (to, from, n))
PER_THREAD(cuMemcpyDtoH_v2, _ptds, (void *to, CUdeviceptr from, size_t n), (to, from, n))
PER_THREAD(cuStreamSynchronize, _ptsz, (CUstream s), (s))
PER_THREAD(cuLaunchKernel, _ptsz,
	   (CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
	    unsigned n, CUstream s, void **p, void **e),
	   (f, gx, gy, gz, bx, by, bz, n, s, p, e))

#define ENTRY(name, since) { #name, since, name, NULL }
#define VERSIONED(name, version, since) { #name, since, name##version, NULL }
#define STREAMED(name, version, suffix, since) { #name, since, name##version, name##version##suffix }

/* The newest version of a name comes first. */
static const struct entry {
	const char *name;
	int since;
	void *function;
	void *per_thread;
} entries[] = {
	VERSIONED(cuGetProcAddress, _v2, 12000), ENTRY(cuGetProcAddress, 11030),
	ENTRY(cuInit, 2000), ENTRY(cuDriverGetVersion, 2020), ENTRY(cuGetErrorName, 6000),
	ENTRY(cuDeviceGetCount, 2000), ENTRY(cuDeviceGet, 2000), ENTRY(cuDeviceGetName, 2000),
	ENTRY(cuDevicePrimaryCtxRetain, 7000), VERSIONED(cuDevicePrimaryCtxRelease, _v2, 11000),
#if CUDA_VERSION >= 12050
	VERSIONED(cuCtxCreate, _v4, 12050),
#endif
	VERSIONED(cuCtxCreate, _v2, 3020), VERSIONED(cuCtxDestroy, _v2, 4000),
	ENTRY(cuCtxSetCurrent, 4000), ENTRY(cuCtxGetCurrent, 4000), ENTRY(cuCtxSynchronize, 2000),
	ENTRY(cuModuleLoadData, 2000), ENTRY(cuModuleGetFunction, 2000), ENTRY(cuModuleUnload, 2000),
	ENTRY(cuProfilerStart, 4000), ENTRY(cuProfilerStop, 4000),
	VERSIONED(cuMemAlloc, _v2, 3020), VERSIONED(cuMemAllocPitch, _v2, 3020),
	STREAMED(cuMemAllocAsync, , _ptsz, 11020), ENTRY(cuMemAllocManaged, 6000),
	VERSIONED(cuMemAllocHost, _v2, 3020), ENTRY(cuMemHostAlloc, 2020),
	VERSIONED(cuMemHostRegister, _v2, 6050), ENTRY(cuMemHostUnregister, 4000),
	VERSIONED(cuMemFree, _v2, 3020), STREAMED(cuMemFreeAsync, , _ptsz, 11020), ENTRY(cuMemFreeHost, 2000),
	STREAMED(cuMemPrefetchAsync, _v2, _ptsz, 12020), STREAMED(cuMemPrefetchAsync, , _ptsz, 8000),
	VERSIONED(cuMemAdvise, _v2, 12020), ENTRY(cuMemAdvise, 8000),
	ENTRY(cuMemcpy, 4000), ENTRY(cuMemcpyAsync, 4000), VERSIONED(cuMemsetD8, _v2, 3020),
	STREAMED(cuMemcpyHtoD, _v2, _ptds, 3020), STREAMED(cuMemcpyDtoH, _v2, _ptds, 3020),
	STREAMED(cuLaunchKernel, , _ptsz, 4000), ENTRY(cuGraphLaunch, 10000), ENTRY(cuLaunchHostFunc, 10000),
	ENTRY(cuStreamCreate, 2000), VERSIONED(cuStreamDestroy, _v2, 4000), ENTRY(cuStreamQuery, 2000),
	STREAMED(cuStreamSynchronize, , _ptsz, 2000), ENTRY(cuEventRecord, 2000), ENTRY(cuEventSynchronize, 2000),
	ENTRY(cuStreamCreateWithPriority, 5050), ENTRY(cuStreamGetPriority, 5050), ENTRY(cuStreamWaitEvent, 3020),
	ENTRY(cuStreamIsCapturing, 10000), ENTRY(cuCtxGetStreamPriorityRange, 5050), ENTRY(cuEventCreate, 2000),
	VERSIONED(cuEventDestroy, _v2, 4000), ENTRY(cuEventQuery, 2000), ENTRY(cuEventElapsedTime, 2000),
	ENTRY(cuCtxGetDevice, 2000), ENTRY(cuDevicePrimaryCtxGetState, 7000), ENTRY(cuDeviceGetAttribute, 2000),
	VERSIONED(cuDeviceTotalMem, _v2, 3020), VERSIONED(cuMemGetInfo, _v2, 3020),
	ENTRY(cuPointerGetAttribute, 4000), ENTRY(cuPointerGetAttributes, 7000), ENTRY(cuMemsetD8Async, 3020),
	VERSIONED(cuDevicePrimaryCtxReset, _v2, 11000), VERSIONED(cuCtxPushCurrent, _v2, 4000),
	VERSIONED(cuCtxPopCurrent, _v2, 4000), ENTRY(cuCtxGetApiVersion, 3020), ENTRY(cuCtxEnablePeerAccess, 4000),
	ENTRY(cuFuncGetAttribute, 2020), ENTRY(cuFuncSetAttribute, 9000),
	ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 7000),
#if CUDA_VERSION >= 11080
	ENTRY(cuLaunchKernelEx, 11060),
#endif
	ENTRY(cuFutureEntryPoint, 2000),
};
/* clang-format on */

enum {
	FOUND,
	NO_SUCH_SYMBOL,
	VERSION_TOO_OLD
};

static int look_up(const char *name, void **function, int version, cuuint64_t flags)
{
	int status = NO_SUCH_SYMBOL;

	*function = NULL;
	for (const struct entry *entry = entries; entry < entries + COUNT(entries); entry++) {
		if (strcmp(entry->name, name) != 0)
			continue;
		status = VERSION_TOO_OLD;
		if (entry->since > version)
			continue;
		bool per_thread =
			entry->per_thread && (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
		*function = per_thread ? entry->per_thread : entry->function;
		return FOUND;
	}
	return status;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
	ENTER(cuGetProcAddress);
	return look_up(name, function, version, flags) == FOUND ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

/* As NVIDIA's does, this one succeeds for a name that it lacks, and says why in *status. */
CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
			     CUdriverProcAddressQueryResult *status)
{
	ENTER(cuGetProcAddress);
	int found = look_up(name, function, version, flags);
	if (status)
		*status = found;
	return CUDA_SUCCESS;
}
