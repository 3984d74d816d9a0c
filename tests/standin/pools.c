/* Memory pools, and memory that is created and mapped in two steps. The handles stand for nothing. */
#include "driver.h"

static atomic_ullong handles;

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
	ENTER(cuMemPoolCreate);
	*pool = (CUmemoryPool)(uintptr_t)++handles;
	return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *pointer, size_t size_bytes, CUmemoryPool pool, CUstream stream)
{
	ENTER(cuMemAllocFromPoolAsync);
	return cuMemAllocAsync(pointer, size_bytes, stream);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size_bytes,
		     const CUmemAllocationProp *properties, unsigned long long flags)
{
	ENTER(cuMemCreate);
	*handle = setting("STANDIN_HANDLE", 0) ?: ++handles;
	return CUDA_SUCCESS;
}

/* It takes the address to be that of the latest handle. */
CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
	ENTER(cuMemRetainAllocationHandle);
	*handle = setting("STANDIN_HANDLE", 0) ?: handles;
	return CUDA_SUCCESS;
}

ONLY_BEHAVES(cuMemMap, cuMemMap,
	     (CUdeviceptr address, size_t size_bytes, size_t offset, CUmemGenericAllocationHandle handle,
	      unsigned long long flags))
ONLY_BEHAVES(cuMemUnmap, cuMemUnmap, (CUdeviceptr address, size_t size_bytes))
ONLY_BEHAVES(cuMemRelease, cuMemRelease, (CUmemGenericAllocationHandle handle))
