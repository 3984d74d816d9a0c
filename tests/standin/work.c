/* Modules, launches and copies. Work is done at once, on the calling thread. */
#include "driver.h"
#include <stdlib.h>
#include <string.h>

struct CUfunc_st {
	void (*run)(void **parameters);
	const char *name;
};

/* The example workload's kernel. Every other kernel does nothing. */
static void stream_add(void **parameters)
{
	float *sums = *(float **)parameters[0];
	const float *terms = *(float **)parameters[1];
	uint64_t count = *(uint64_t *)parameters[2];

	activity_touch((CUdeviceptr)sums, count * sizeof(float), false);
	activity_touch((CUdeviceptr)terms, count * sizeof(float), false);
	for (uint64_t i = 0; i < count; i++)
		sums[i] += terms[i];
}

static struct CUfunc_st stream_add_kernel = { stream_add, "stream_add" };

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
	ENTER(cuModuleLoadData);
	*module = (CUmodule)image;
	return CUDA_SUCCESS;
}

ONLY_BEHAVES(cuModuleUnload, cuModuleUnload, (CUmodule module))

/* Only PTX is read. Any other image has every kernel. */
static bool has_kernel(const char *image, const char *name)
{
	static const char entry[] = ".entry ";
	size_t length = strlen(name);

	if (!image || strncmp(image, ".version ", strlen(".version ")) != 0)
		return true;
	while ((image = strstr(image, entry))) {
		image += strlen(entry);
		if (strcspn(image, "( \n") == length && strncmp(image, name, length) == 0)
			return true;
	}
	return false;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
	ENTER(cuModuleGetFunction);
	if (!has_kernel((const char *)module, name))
		return CUDA_ERROR_NOT_FOUND;
	*function = strcmp(name, "stream_add") == 0 ? &stream_add_kernel : calloc(1, sizeof(**function));
	if (*function && !(*function)->name)
		(*function)->name = strdup(name);
	return *function ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

#define TELL_LAUNCH(function, gx, gy, gz, bx, by, bz)                                          \
	if (activity_is_observed())                                                            \
	activity_tell((struct standin_activity){ STANDIN_KERNEL,                               \
						 .name = (function) ? (function)->name : NULL, \
						 .grid = { gx, gy, gz }, .block = { bx, by, bz } })

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
			unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
			CUstream stream, void **parameters, void **extra)
{
	ENTER(cuLaunchKernel);
	TELL_LAUNCH(function, grid_x, grid_y, grid_z, block_x, block_y, block_z);
	if (function == &stream_add_kernel)
		function->run(parameters);
	return CUDA_SUCCESS;
}

#if CUDA_VERSION >= 11080
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra)
{
	ENTER(cuLaunchKernelEx);
	TELL_LAUNCH(function, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
		    config->blockDimY, config->blockDimZ);
	return CUDA_SUCCESS;
}
#endif

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *argument)
{
	ENTER(cuLaunchHostFunc);
	function(argument);
	return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream)
{
	ENTER(cuGraphLaunch);
	activity_tell((struct standin_activity){ STANDIN_GRAPH_KERNEL, .name = "in_graph",
						 .grid = { 1, 1, 1 }, .block = { 1, 1, 1 } });
	return CUDA_SUCCESS;
}

static bool is_hollow(void)
{
	return setting("STANDIN_HOLLOW", 0);
}

static enum standin_place place_of(const void *address)
{
	unsigned type;

	memory_describe(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)address);
	return !type ? STANDIN_PAGEABLE : type == CU_MEMORYTYPE_HOST ? STANDIN_PINNED : STANDIN_DEVICE;
}

static CUresult copy(void *to, const void *from, size_t size_bytes)
{
	if (!size_bytes)
		return CUDA_SUCCESS;
	if (!to || !from)
		return CUDA_ERROR_INVALID_VALUE;
	if (activity_is_observed())
		activity_tell((struct standin_activity){ STANDIN_COPY, .from = place_of(from),
							 .to = place_of(to), .amount = size_bytes });
	if (!is_hollow())
		memmove(to, from, size_bytes);
	return CUDA_SUCCESS;
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size_bytes)
{
	ENTER(cuMemcpy);
	return copy((void *)to, (void *)from, size_bytes);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size_bytes, CUstream stream)
{
	ENTER(cuMemcpyAsync);
	return copy((void *)to, (void *)from, size_bytes);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size_bytes)
{
	ENTER(cuMemcpyHtoD);
	return copy((void *)to, from, size_bytes);
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size_bytes)
{
	ENTER(cuMemcpyDtoH);
	return copy(to, (void *)from, size_bytes);
}

static CUresult set(CUdeviceptr pointer, unsigned char value, size_t size_bytes)
{
	if (!pointer)
		return CUDA_ERROR_INVALID_VALUE;
	activity_tell((struct standin_activity){ STANDIN_SET, .amount = size_bytes });
	if (!is_hollow())
		memset((void *)pointer, value, size_bytes);
	return CUDA_SUCCESS;
}

CUresult cuMemsetD8_v2(CUdeviceptr pointer, unsigned char value, size_t size_bytes)
{
	ENTER(cuMemsetD8);
	return set(pointer, value, size_bytes);
}

CUresult cuMemsetD8Async(CUdeviceptr pointer, unsigned char value, size_t size_bytes, CUstream stream)
{
	ENTER(cuMemsetD8Async);
	return set(pointer, value, size_bytes);
}

CUresult cuFutureEntryPoint(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
			    long k, long l, double m, double n, double o, double p, double q, double r,
			    double s, double t, double u, double v, struct standin_arguments *seen)
{
	ENTER(cuFutureEntryPoint);
	*seen = (struct standin_arguments){ { a, b, c, d, e, f, g, h, i, j, k, l },
					    { m, n, o, p, q, r, s, t, u, v } };
	return CUDA_SUCCESS;
}
