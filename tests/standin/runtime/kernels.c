/* Kernels are registered by name as a program loads, and given to the driver at their first use. */
#include "../registration.h"
#include "runtime.h"
#include <pthread.h>
#include <search.h>
#include <stdlib.h>

struct binary {
	void *image;
	CUmodule module;
};

struct kernel {
	const void *host_function;
	const char *name;
	struct binary *binary;
	CUfunction function;
};

static void *kernels;
static pthread_mutex_t kernels_lock = PTHREAD_MUTEX_INITIALIZER;

/* What <<<...>>> gives. Its arguments may launch kernels of their own. */
static __thread struct configuration {
	dim3 grid, block;
	size_t shared_bytes;
	void *stream;
} configurations[4];
static __thread size_t configuration_count;

static int compare_kernels(const void *left, const void *right)
{
	const struct kernel *a = left, *b = right;

	return (a->host_function > b->host_function) - (a->host_function < b->host_function);
}

void **__cudaRegisterFatBinary(void *image)
{
	struct binary *binary = malloc(sizeof(*binary));

	if (!binary)
		abort();
	*binary = (struct binary){ image, NULL };
	return &binary->image;
}

void __cudaRegisterFatBinaryEnd(void **binary)
{
}

void __cudaUnregisterFatBinary(void **binary)
{
}

void __cudaRegisterFunction(void **binary, const char *host_function, char *device_function, const char *name,
			    int thread_limit, uint3 *thread, uint3 *block, dim3 *block_size, dim3 *grid_size,
			    int *warp_size)
{
	struct kernel *kernel = malloc(sizeof(*kernel));

	if (!kernel)
		abort();
	*kernel = (struct kernel){ host_function, name, (struct binary *)binary, NULL };
	pthread_mutex_lock(&kernels_lock);
	if (*(struct kernel **)tsearch(kernel, &kernels, compare_kernels) != kernel)
		free(kernel);
	pthread_mutex_unlock(&kernels_lock);
}

void __cudaRegisterVar(void **binary, char *host_variable, char *device_variable, const char *name,
		       int is_extern, size_t size_bytes, int is_constant, int is_global)
{
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, void *stream)
{
	if (configuration_count == COUNT(configurations))
		abort();
	configurations[configuration_count++] = (struct configuration){ grid, block, shared_bytes, stream };
	return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, void *stream)
{
	if (!configuration_count)
		return cudaErrorMissingConfiguration;
	const struct configuration *latest = &configurations[--configuration_count];

	*grid = latest->grid;
	*block = latest->block;
	*shared_bytes = latest->shared_bytes;
	*(void **)stream = latest->stream;
	return cudaSuccess;
}

/* The driver's function, or NULL if none is registered. */
static CUfunction loaded(const void *host_function)
{
	struct kernel key = { .host_function = host_function };

	pthread_mutex_lock(&kernels_lock);
	struct kernel **found = tfind(&key, &kernels, compare_kernels), *kernel = found ? *found : &key;
	if (found && !kernel->binary->module)
		driver.cuModuleLoadData(&kernel->binary->module, kernel->binary->image);
	if (found && !kernel->function)
		driver.cuModuleGetFunction(&kernel->function, kernel->binary->module, kernel->name);
	pthread_mutex_unlock(&kernels_lock);
	return kernel->function;
}

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments,
			     size_t shared_bytes, cudaStream_t stream)
{
	FORWARD(driver.cuLaunchKernel(loaded(function), grid.x, grid.y, grid.z, block.x, block.y, block.z,
				      (unsigned)shared_bytes, stream, arguments, NULL));
}

char __cudaInitModule(void **binary)
{
	return 1;
}

/* Since release 13, <<<...>>> calls these two. Here a kernel's handle is its host function. */
cudaError_t __cudaGetKernel(const void **kernel, const void *host_function)
{
	*kernel = host_function;
	return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
			       size_t shared_bytes, cudaStream_t stream)
	__attribute__((alias("cudaLaunchKernel")));

#if CUDART_VERSION >= 11080
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *function, void **arguments)
{
	dim3 grid = config->gridDim, block = config->blockDim;
	CUlaunchConfig passed = { grid.x,
				  grid.y,
				  grid.z,
				  block.x,
				  block.y,
				  block.z,
				  (unsigned)config->dynamicSmemBytes,
				  .hStream = config->stream };

	FORWARD(driver.cuLaunchKernelEx(&passed, loaded(function), arguments, NULL));
}
#endif

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *argument)
{
	FORWARD(driver.cuLaunchHostFunc(stream, function, argument));
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *function)
{
	*attributes = (struct cudaFuncAttributes){ .ptxVersion = 80, .binaryVersion = 80 };
	FORWARD(driver.cuFuncGetAttribute(&attributes->maxThreadsPerBlock,
					  CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, loaded(function)));
}

cudaError_t cudaFuncSetAttribute(const void *function, enum cudaFuncAttribute attribute, int value)
{
	FORWARD(driver.cuFuncSetAttribute(loaded(function), (CUfunction_attribute)attribute, value));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *function,
								   int block_threads, size_t shared_bytes,
								   unsigned flags)
{
	FORWARD(driver.cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
		blocks, loaded(function), block_threads, shared_bytes, flags));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *function,
							  int block_threads, size_t shared_bytes)
{
	FORWARD(driver.cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, loaded(function),
									    block_threads, shared_bytes, 0));
}

/* Device memory is the host's, so a variable is its own copy on the device. */
cudaError_t cudaGetSymbolAddress(void **address, const void *symbol)
{
	*address = (void *)symbol;
	FORWARD(CUDA_SUCCESS);
}
