/* Shared by the files of the stand-in driver. */
#ifndef STANDIN_DRIVER_H
#define STANDIN_DRIVER_H

/* Makes cuda.h declare every version of each entry point under its exported name. */
#define __CUDA_API_VERSION_INTERNAL
#define CUDA_ENABLE_DEPRECATED
#pragma GCC visibility push(default)
#include "standin.h"
#include <cudaProfiler.h>
#pragma GCC visibility pop
#include "behaviour.h"

#define EXPORT __attribute__((visibility("default")))

/* Opens every entry point. The name has no _v2 or _ptsz. */
#define ENTER(call)                                                    \
	do {                                                           \
		static struct behaviour behaviour = { .name = #call }; \
		int failure = behaviour_apply(&behaviour);             \
		if (failure)                                           \
			return (CUresult)failure;                      \
	} while (0)

#define ONLY_BEHAVES(call, symbol, parameters) \
	CUresult symbol parameters             \
	{                                      \
		ENTER(call);                   \
		return CUDA_SUCCESS;           \
	}

/* The requests that NVIDIA's driver would send. They do nothing unless STANDIN_IOCTLS is set. */
void ioctls_initialise(void);
void ioctls_create_context(void);
void ioctls_destroy_context(void);
void ioctls_allocate_device(uint64_t base, uint64_t size_bytes);
void ioctls_allocate_managed(uint64_t base, uint64_t size_bytes);
void ioctls_free_device(uint64_t base);
void ioctls_migrate(uint64_t base, uint64_t size_bytes);
void ioctls_advise(uint64_t base, uint64_t size_bytes);

/* `context` is a signal handler's third argument. */
void set_system_call_result(void *context, long result);

/* A handle that differs from every other, with nothing behind it. */
void *new_handle(void);

bool device_exists(CUdevice device);

/* The calling thread's, or NULL. */
CUcontext context_current(void);
void memory_release_all(CUcontext owner);

/* Returns false for memory that the driver did not allocate, of which every attribute is 0. */
bool memory_describe(void *value, CUpointer_attribute attribute, CUdeviceptr pointer);

/* These do nothing unless the stand-in CUPTI is listening. A kernel or a prefetch touches memory. */
bool activity_is_observed(void);
void activity_tell(struct standin_activity activity);
void activity_touch(CUdeviceptr base, size_t size_bytes, bool is_prefetch);
void activity_wait(void);

/* Fills memory in the kernel, and leaves it for the kernel to free at exit. */
void memory_reserve(size_t size_bytes);

/* Newer than the oldest headers that the stand-in builds with. */
#if CUDA_VERSION < 12000
typedef int CUdriverProcAddressQueryResult;
#endif
EXPORT CUresult cuGetProcAddress(const char *, void **, int, cuuint64_t);
EXPORT CUresult cuGetProcAddress_v2(const char *, void **, int, cuuint64_t, CUdriverProcAddressQueryResult *);
EXPORT CUresult cuMemAdvise_v2(CUdeviceptr, size_t, CUmem_advise, CUmemLocation);
EXPORT CUresult cuMemPrefetchAsync_v2(CUdeviceptr, size_t, CUmemLocation, unsigned, CUstream);
EXPORT CUresult cuMemPrefetchAsync_v2_ptsz(CUdeviceptr, size_t, CUmemLocation, unsigned, CUstream);

#endif
