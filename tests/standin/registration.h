/* The runtime's functions that the code from nvcc calls. Their headers are for nvcc alone. */
#ifndef STANDIN_REGISTRATION_H
#define STANDIN_REGISTRATION_H
#include <cuda_runtime_api.h>

void **__cudaRegisterFatBinary(void *image);
void __cudaRegisterFatBinaryEnd(void **binary);
void __cudaUnregisterFatBinary(void **binary);
void __cudaRegisterFunction(void **binary, const char *host_function, char *device_function, const char *name,
			    int thread_limit, uint3 *thread, uint3 *block, dim3 *block_size, dim3 *grid_size,
			    int *warp_size);
void __cudaRegisterVar(void **binary, char *host_variable, char *device_variable, const char *name,
		       int is_extern, size_t size_bytes, int is_constant, int is_global);
char __cudaInitModule(void **binary);
cudaError_t __cudaGetKernel(const void **kernel, const void *host_function);
cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
			       size_t shared_bytes, cudaStream_t stream);
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, void *stream);
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, void *stream);

#endif
