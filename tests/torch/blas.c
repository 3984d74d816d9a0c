/* The stand-in's cuBLAS. NVIDIA's has a static runtime, so its launches too are calls of the driver alone. */
#include "defaults.h"
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>

static __typeof__(&cuLaunchKernel) launch;
static CUfunction kernel;

static void load_kernel(void)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);
	__typeof__(&cuModuleGetFunction) get_function = dlsym(driver, "cuModuleGetFunction");

	get_function(&kernel, NULL, "standin_gemm");
	launch = dlsym(driver, "cuLaunchKernel");
}

int standin_multiply(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load_kernel);
	return launch(kernel, 64, 1, 1, 256, 1, 1, 0, NULL, NULL, NULL);
}

int cublasCreate_v2(void **handle)
{
	*handle = &kernel;
	return 0;
}

int cublasLtMatmulAlgoGetHeuristic(void *handle, void *operation, void *a, void *b, void *c, void *d,
				   void *preference, int wanted_count, void *results, int *count)
{
	*count = 1;
	return 0;
}
