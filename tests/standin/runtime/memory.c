/* Allocations, copies and sets. */
#include "runtime.h"

cudaError_t cudaMalloc(void **pointer, size_t size)
{
	FORWARD(driver.cuMemAlloc((CUdeviceptr *)pointer, size));
}

cudaError_t cudaMallocAsync(void **pointer, size_t size, cudaStream_t stream)
{
	FORWARD(driver.cuMemAllocAsync((CUdeviceptr *)pointer, size, stream));
}

cudaError_t cudaMallocManaged(void **pointer, size_t size, unsigned flags)
{
	FORWARD(driver.cuMemAllocManaged((CUdeviceptr *)pointer, size, flags));
}

cudaError_t cudaMallocHost(void **pointer, size_t size)
{
	FORWARD(driver.cuMemHostAlloc(pointer, size, 0));
}

cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned flags)
{
	FORWARD(driver.cuMemHostAlloc(pointer, size, flags));
}

cudaError_t cudaFree(void *pointer)
{
	FORWARD(pointer ? driver.cuMemFree((CUdeviceptr)pointer) : CUDA_SUCCESS);
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream)
{
	FORWARD(driver.cuMemFreeAsync((CUdeviceptr)pointer, stream));
}

cudaError_t cudaFreeHost(void *pointer)
{
	FORWARD(driver.cuMemFreeHost(pointer));
}

cudaError_t cudaMemPrefetchAsync(const void *pointer, size_t size, location to,
				 PREFETCH_FLAGS cudaStream_t stream)
{
	FORWARD(driver.prefetch((CUdeviceptr)pointer, size, to, PASS_PREFETCH_FLAGS stream));
}

cudaError_t cudaMemAdvise(const void *pointer, size_t size, enum cudaMemoryAdvise advice, location where)
{
	FORWARD(driver.advise((CUdeviceptr)pointer, size, (CUmem_advise)advice, where));
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
	FORWARD(driver.cuMemcpy((CUdeviceptr)to, (CUdeviceptr)from, size));
}

cudaError_t cudaMemset(void *pointer, int value, size_t size)
{
	FORWARD(driver.cuMemsetD8((CUdeviceptr)pointer, (unsigned char)value, size));
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
			    cudaStream_t stream)
{
	FORWARD(driver.cuMemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, size, stream));
}

cudaError_t cudaMemsetAsync(void *pointer, int value, size_t size, cudaStream_t stream)
{
	FORWARD(driver.cuMemsetD8Async((CUdeviceptr)pointer, (unsigned char)value, size, stream));
}

cudaError_t cudaHostRegister(void *pointer, size_t size, unsigned flags)
{
	FORWARD(driver.cuMemHostRegister(pointer, size, flags));
}

cudaError_t cudaHostUnregister(void *pointer)
{
	FORWARD(driver.cuMemHostUnregister(pointer));
}

cudaError_t cudaHostGetDevicePointer(void **on_device, void *on_host, unsigned flags)
{
	FORWARD(driver.cuPointerGetAttribute(on_device, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
					     (CUdeviceptr)on_host));
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
	FORWARD(driver.cuMemGetInfo(free_bytes, total_bytes));
}

/* Since release 11, ordinary memory is no error: its type is cudaMemoryTypeUnregistered. */
static CUresult describe(struct cudaPointerAttributes *attributes, const void *pointer)
{
	CUpointer_attribute asked[] = { CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
					CU_POINTER_ATTRIBUTE_DEVICE_POINTER };
	unsigned type = 0, is_managed = 0;
	void *values[] = { &type, &is_managed, &attributes->devicePointer };
	CUresult result = driver.cuPointerGetAttributes(COUNT(asked), asked, values, (CUdeviceptr)pointer);

	attributes->type = is_managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
	attributes->device = type ? 0 : cudaInvalidDeviceId;
	attributes->hostPointer = attributes->type == cudaMemoryTypeDevice ? NULL : (void *)pointer;
	return result;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer)
{
	FORWARD(describe(attributes, pointer));
}
