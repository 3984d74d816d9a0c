/* The driver's loading, contexts and the last error. */
#include "runtime.h"
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#define SPIN_NS 100000

struct driver_calls driver;

static pthread_once_t driver_once = PTHREAD_ONCE_INIT;
static atomic_int driver_error = cudaErrorInsufficientDriver;
static pthread_mutex_t contexts_lock = PTHREAD_MUTEX_INITIALIZER;
static CUcontext contexts[MAX_DEVICES];
static atomic_bool was_reset[MAX_DEVICES];
static __thread int current_device = -1;
static __thread cudaError_t last_error;
static __thread uint64_t held_until_ns;

static void unload(void)
{
	for (size_t device = 0; device < COUNT(contexts); device++)
		if (contexts[device])
			driver.cuDevicePrimaryCtxRelease((CUdevice)device);
	driver_error = cudaErrorCudartUnloading;
}

static void load_driver(void)
{
	void *library = dlopen("libcuda.so.1", RTLD_NOW);

	driver.find = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;
	if (!driver.find)
		return;
	driver.find("cuGetProcAddress", &driver.find, 12000, 0, NULL);
#define FIND(name) driver.find(#name, &driver.name, RUNTIME_MAJOR * 1000, 0, NULL);
	DRIVER_CALLS(FIND)
	driver.find("cuMemPrefetchAsync", &driver.prefetch, RUNTIME_MAJOR * 1000, 0, NULL);
	driver.find("cuMemAdvise", &driver.advise, RUNTIME_MAJOR * 1000, 0, NULL);
	driver_error = driver.cuInit(0);
	atexit(unload);
}

int runtime_need_driver(void)
{
	pthread_once(&driver_once, load_driver);
	return driver_error;
}

static CUresult retain_context(int ordinal)
{
	CUdevice device;
	CUresult result = driver.cuDeviceGet(&device, ordinal);

	if (result)
		return result;
	pthread_mutex_lock(&contexts_lock);
	if (atomic_exchange(&was_reset[device], false) && contexts[device]) {
		driver.cuDevicePrimaryCtxRelease(device);
		contexts[device] = NULL;
	}
	if (!contexts[device])
		result = driver.cuDevicePrimaryCtxRetain(&contexts[device], device);
	pthread_mutex_unlock(&contexts_lock);
	return result;
}

static CUresult use_device(int ordinal)
{
	if (ordinal >= 0 && ordinal == current_device && !was_reset[ordinal])
		return CUDA_SUCCESS;
	CUresult result = retain_context(ordinal) ?: driver.cuCtxSetCurrent(contexts[ordinal]);

	if (!result)
		current_device = ordinal;
	return result;
}

int runtime_need_context(void)
{
	return runtime_need_driver() ?: (int)use_device(current_device < 0 ? 0 : current_device);
}

void standin_wait_until(uint64_t time_ns)
{
	struct timespec wake = { (time_ns - SPIN_NS) / 1000000000, (time_ns - SPIN_NS) % 1000000000 };

	for (uint64_t at_ns; (at_ns = standin_now_ns()) < time_ns;)
		if (time_ns - at_ns > SPIN_NS)
			clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
}

void standin_hold_next_call(uint64_t until_ns)
{
	held_until_ns = until_ns;
}

cudaError_t runtime_return(int result)
{
	if (held_until_ns) {
		standin_wait_until(held_until_ns);
		held_until_ns = 0;
	}
	if (result && result != cudaErrorNotReady)
		last_error = (cudaError_t)result;
	return (cudaError_t)result;
}

cudaError_t cudaPeekAtLastError(void)
{
	ANSWER(last_error);
}

cudaError_t cudaGetLastError(void)
{
	static struct behaviour behaviour = { .name = __func__ };
	cudaError_t error = runtime_return(behaviour_apply(&behaviour) ?: (int)last_error);

	last_error = cudaSuccess;
	return error;
}

const char *cudaGetErrorString(cudaError_t error)
{
	static struct behaviour behaviour = { .name = __func__ };

	behaviour_apply(&behaviour);
	return !error				    ? "no error"
	       : error == cudaErrorMemoryAllocation ? "out of memory"
						    : "an error of the stand-in";
}

cudaError_t cudaSetDevice(int device)
{
	ASK(use_device(device));
}

/* The driver's calls are those that NVIDIA's runtime makes. */
static CUresult reset_device(int device)
{
	CUcontext context;
	unsigned version;

	if (!driver.cuCtxGetCurrent(&context) && context)
		driver.cuCtxGetApiVersion(context, &version);
	CUresult result = driver.cuDevicePrimaryCtxReset(device);

	if (!result)
		was_reset[device] = true;
	return result;
}

cudaError_t cudaDeviceReset(void)
{
	ASK(reset_device(current_device < 0 ? 0 : current_device));
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags)
{
	FORWARD(retain_context(peer) ?: driver.cuCtxEnablePeerAccess(contexts[peer], flags));
}

/* A thread without a context makes the driver's call fail, and is on the first device. */
static CUresult find_device(int *device)
{
	*device = 0;
	CUresult result = driver.cuCtxGetDevice(device);

	return result == CUDA_ERROR_INVALID_CONTEXT ? CUDA_SUCCESS : result;
}

cudaError_t cudaGetDevice(int *device)
{
	ASK(find_device(device));
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
	*version = RUNTIME_MAJOR * 1000;
	ANSWER(cudaSuccess);
}

cudaError_t cudaDriverGetVersion(int *version)
{
	ASK(driver.cuDriverGetVersion(version));
}

#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
					     unsigned long long flags,
					     enum cudaDriverEntryPointQueryResult *status)
{
	ASK(driver.find(name, function, (int)version, flags, status));
}
#endif

cudaError_t cudaProfilerStart(void)
{
	FORWARD(driver.cuProfilerStart());
}

cudaError_t cudaProfilerStop(void)
{
	FORWARD(driver.cuProfilerStop());
}
