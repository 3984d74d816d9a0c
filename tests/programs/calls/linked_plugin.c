/* A plugin that is linked to the driver, and reaches it in each of five ways. */
#include <cuda.h>
#include <dlfcn.h>

#if CUDA_VERSION < 12000
#define cuGetProcAddress(name, function, version, flags, status) \
	cuGetProcAddress(name, function, version, flags)
#endif

int allocate(unsigned unused);

static CUresult (*volatile from_table)(CUdeviceptr *, size_t) = cuMemAlloc;
static CUdeviceptr memory;

__attribute__((constructor)) static void start(void)
{
	CUcontext context;

	if (!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context))
		cuMemAlloc(&memory, 1);
}

int allocate(unsigned unused)
{
	__typeof__(cuMemAlloc) *by_handle = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2"),
			       *by_name;

	(void)unused;
	return cuGetProcAddress("cuMemAlloc", (void **)&by_name, CUDA_VERSION, 0, NULL) ||
	       cuMemAlloc(&memory, 10) || from_table(&memory, 100) || by_handle(&memory, 1000) ||
	       by_name(&memory, 10000);
}
