/* A preload that prints the launches, copies and waits that reach the runtime, a line each. */
#include "registration.h"
#include "standin.h"
#include <dlfcn.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define WITNESS(call, stream, format, ...)                                                              \
	uint64_t start_ns = standin_now_ns();                                                           \
	cudaError_t error = call;                                                                       \
	fprintf(stderr, "%s\t%ld\t%ju\t%ju\t%p\t" format "\n", __func__, syscall(SYS_gettid), start_ns, \
		standin_now_ns(), (void *)(stream), __VA_ARGS__);                                       \
	return error

static struct {
	const void *function;
	const char *name;
} kernels[65536];
static size_t kernel_count;

void __cudaRegisterFunction(void **binary, const char *host_function, char *device_function, const char *name,
			    int limit, uint3 *thread, uint3 *block, dim3 *block_size, dim3 *grid_size,
			    int *warp)
{
	kernels[kernel_count].function = host_function;
	kernels[kernel_count++].name = name;
	NEXT(__cudaRegisterFunction)
	(binary, host_function, device_function, name, limit, thread, block, block_size, grid_size, warp);
}

static const char *name_of(const void *function)
{
	for (size_t i = 0; i < kernel_count; i++)
		if (kernels[i].function == function)
			return kernels[i].name;
	return "unregistered";
}

static const char *memory_at(const void *pointer)
{
	struct cudaPointerAttributes attributes;

	cudaPointerGetAttributes(&attributes, pointer);
	return attributes.type == cudaMemoryTypeDevice ? "Device"
	       : attributes.type == cudaMemoryTypeHost ? "Pinned"
						       : "Pageable";
}

#define KERNEL "%s %u,%u,%u %u,%u,%u"
#define SHAPE(size) (size).x, (size).y, (size).z

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared,
			     cudaStream_t stream)
{
	WITNESS(NEXT(cudaLaunchKernel)(function, grid, block, arguments, shared, stream), stream, KERNEL,
		name_of(function), SHAPE(grid), SHAPE(block));
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *function, void **arguments)
{
	WITNESS(NEXT(cudaLaunchKernelExC)(config, function, arguments), config->stream, KERNEL,
		name_of(function), SHAPE(config->gridDim), SHAPE(config->blockDim));
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
			    cudaStream_t stream)
{
	static const char *const kinds[] = { "HtoH", "HtoD", "DtoH", "DtoD" };

	WITNESS(NEXT(cudaMemcpyAsync)(to, from, size, kind, stream), stream, "Memcpy %s (%s -> %s) %zu",
		kinds[kind], memory_at(from), memory_at(to), size);
}

cudaError_t cudaMemsetAsync(void *pointer, int value, size_t size, cudaStream_t stream)
{
	WITNESS(NEXT(cudaMemsetAsync)(pointer, value, size, stream), stream, "Memset (%s) %zu",
		memory_at(pointer), size);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
	WITNESS(NEXT(cudaStreamSynchronize)(stream), stream, "%s", "wait");
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
