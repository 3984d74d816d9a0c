/* What frameworks ask about devices and kernels to size their launches. The figures are made up. */
#include "driver.h"

#define DEVICE_MEMORY_BYTES ((size_t)16 << 30)
#define BLOCK_THREADS 1024
#define MULTIPROCESSOR_THREADS 2048

/* Every other attribute is 0. */
static const int device_attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
	[CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 8,
	[CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 64,
	[CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
	[CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = BLOCK_THREADS,
	[CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = MULTIPROCESSOR_THREADS,
	[CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = 32,
	[CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = BLOCK_THREADS,
	[CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = BLOCK_THREADS,
	[CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = 64,
	[CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT32_MAX,
	[CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = UINT16_MAX,
	[CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = UINT16_MAX,
	[CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK] = 65536,
	[CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
	[CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = 48 << 10,
	[CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = 160 << 10,
	[CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 160 << 10,
	[CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = 32 << 20,
	[CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
	[CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = 1,
	[CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS] = 1,
};

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
	ENTER(cuDeviceGetAttribute);
	if (!device_exists(device))
		return CUDA_ERROR_INVALID_DEVICE;
	if (!attribute || attribute >= CU_DEVICE_ATTRIBUTE_MAX)
		return CUDA_ERROR_INVALID_VALUE;
	*value = device_attributes[attribute];
	return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *size_bytes, CUdevice device)
{
	ENTER(cuDeviceTotalMem);
	*size_bytes = DEVICE_MEMORY_BYTES;
	return device_exists(device) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
	ENTER(cuMemGetInfo);
	*free_bytes = *total_bytes = DEVICE_MEMORY_BYTES;
	return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
	ENTER(cuFuncGetAttribute);
	*value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? BLOCK_THREADS : 0;
	return CUDA_SUCCESS;
}

ONLY_BEHAVES(cuFuncSetAttribute, cuFuncSetAttribute,
	     (CUfunction function, CUfunction_attribute attribute, int value))

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction function,
							      int block_threads, size_t shared_bytes,
							      unsigned flags)
{
	ENTER(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags);
	if (block_threads <= 0)
		return CUDA_ERROR_INVALID_VALUE;
	*blocks = MULTIPROCESSOR_THREADS / block_threads;
	return CUDA_SUCCESS;
}
