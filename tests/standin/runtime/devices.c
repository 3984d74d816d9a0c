/* Questions about devices. */
#include "runtime.h"

cudaError_t cudaGetDeviceCount(int *count)
{
	*count = 0;
	ASK(driver.cuDeviceGetCount(count));
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
	ASK(driver.cuDeviceGetAttribute(value, (CUdevice_attribute)attribute, device));
}

static CUresult describe(struct cudaDeviceProp *properties, CUdevice device)
{
	int value = 0;

	*properties = (struct cudaDeviceProp){ 0 };
#define FILL(field, attribute)                                                         \
	(driver.cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_##attribute, device), \
	 properties->field = value)
	FILL(major, COMPUTE_CAPABILITY_MAJOR);
	FILL(minor, COMPUTE_CAPABILITY_MINOR);
	FILL(multiProcessorCount, MULTIPROCESSOR_COUNT);
	FILL(warpSize, WARP_SIZE);
	FILL(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK);
	FILL(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR);
	FILL(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR);
	FILL(maxThreadsDim[0], MAX_BLOCK_DIM_X);
	FILL(maxThreadsDim[1], MAX_BLOCK_DIM_Y);
	FILL(maxThreadsDim[2], MAX_BLOCK_DIM_Z);
	FILL(maxGridSize[0], MAX_GRID_DIM_X);
	FILL(maxGridSize[1], MAX_GRID_DIM_Y);
	FILL(maxGridSize[2], MAX_GRID_DIM_Z);
	FILL(regsPerBlock, MAX_REGISTERS_PER_BLOCK);
	FILL(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR);
	FILL(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK);
	FILL(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
	FILL(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
	FILL(l2CacheSize, L2_CACHE_SIZE);
	FILL(unifiedAddressing, UNIFIED_ADDRESSING);
	return driver.cuDeviceGetName(properties->name, sizeof(properties->name), device)
		       ?: driver.cuDeviceTotalMem(&properties->totalGlobalMem, device);
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
	ASK(describe(properties, device));
}
