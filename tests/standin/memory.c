/* Allocations of each kind. All are anonymous memory in small pages, so that touching them faults. */
#include "driver.h"
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef UFFD_USER_MODE_ONLY
#define UFFD_USER_MODE_ONLY 1
#endif

enum kind {
	DEVICE,
	POOLED,
	MANAGED,
	PINNED
};

struct allocation {
	char *base;
	size_t size_bytes;
	enum kind kind;
	CUcontext owner; /* A pool's memory has none: it outlives contexts. */
	LIST_ENTRY(allocation) link;
};

static void *allocations;
static LIST_HEAD(, allocation) newest_first;
static pthread_mutex_t allocations_lock = PTHREAD_MUTEX_INITIALIZER;

static char *map_small_pages(size_t size_bytes)
{
	char *base = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (base == MAP_FAILED)
		return NULL;
	madvise(base, size_bytes, MADV_NOHUGEPAGE);
	return base;
}

/* Spends kernel time inside ioctls, as a driver does. Returns how much it filled. */
static size_t fill_through_userfaultfd(char *base, size_t size_bytes)
{
	static _Alignas(65536) char source[1 << 20];
	struct uffdio_api api = { .api = UFFD_API };
	struct uffdio_register range = { { (uintptr_t)base, size_bytes },
					 .mode = UFFDIO_REGISTER_MODE_MISSING };
	int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
	size_t filled = 0;

	if (fd < 0)
		return 0;
	if (ioctl(fd, UFFDIO_API, &api) == 0 && ioctl(fd, UFFDIO_REGISTER, &range) == 0) {
		for (; filled < size_bytes; filled += sizeof(source)) {
			struct uffdio_copy copy = { .dst = (uintptr_t)base + filled,
						    .src = (uintptr_t)source,
						    .len = sizeof(source) };

			if (ioctl(fd, UFFDIO_COPY, &copy) != 0)
				break;
		}
	}
	close(fd);
	return filled;
}

void memory_reserve(size_t size_bytes)
{
	char *base = size_bytes ? map_small_pages(size_bytes) : NULL;

	if (!base)
		return;
	size_t filled = fill_through_userfaultfd(base, size_bytes);
	memset(base + filled, 1, size_bytes - filled);
}

/* Ranges that overlap are equal, so that a key of one byte finds the allocation around it. */
static int compare_bases(const void *left, const void *right)
{
	const struct allocation *a = left, *b = right;

	return (a->base >= b->base + b->size_bytes) - (b->base >= a->base + a->size_bytes);
}

/* `result` points to a CUdeviceptr or to a pointer. */
static CUresult allocate(void *result, size_t size_bytes, enum kind kind)
{
	if (!result || !size_bytes)
		return CUDA_ERROR_INVALID_VALUE;
	struct allocation *allocation = malloc(sizeof(*allocation));
	char *base = allocation ? map_small_pages(size_bytes) : NULL;
	if (!base) {
		free(allocation);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	*allocation = (struct allocation){ base, size_bytes, kind,
					   .owner = kind == POOLED ? NULL : context_current() };
	pthread_mutex_lock(&allocations_lock);
	tsearch(allocation, &allocations, compare_bases);
	LIST_INSERT_HEAD(&newest_first, allocation, link);
	pthread_mutex_unlock(&allocations_lock);
	if (kind == DEVICE || kind == POOLED)
		ioctls_allocate_device((uintptr_t)base, size_bytes);
	else if (kind == MANAGED)
		ioctls_allocate_managed((uintptr_t)base, size_bytes);
	memcpy(result, &base, sizeof(base));
	return CUDA_SUCCESS;
}

/* The caller holds the lock. */
static void forget(struct allocation *allocation)
{
	tdelete(allocation, &allocations, compare_bases);
	LIST_REMOVE(allocation, link);
}

static void unmap(struct allocation *allocation)
{
	munmap(allocation->base, allocation->size_bytes);
	free(allocation);
}

static CUresult release(void *base)
{
	struct allocation key = { .base = base, .size_bytes = 1 };

	if (!base)
		return CUDA_SUCCESS;
	pthread_mutex_lock(&allocations_lock);
	struct allocation **found = tfind(&key, &allocations, compare_bases);
	struct allocation *allocation = found && (*found)->base == base ? *found : NULL;
	if (allocation)
		forget(allocation);
	pthread_mutex_unlock(&allocations_lock);
	if (!allocation)
		return CUDA_ERROR_INVALID_VALUE;
	if (allocation->kind == DEVICE || allocation->kind == POOLED)
		ioctls_free_device((uintptr_t)base);
	unmap(allocation);
	return CUDA_SUCCESS;
}

void memory_release_all(CUcontext owner)
{
	pthread_mutex_lock(&allocations_lock);
	for (struct allocation *allocation = LIST_FIRST(&newest_first), *next; allocation;
	     allocation = next) {
		next = LIST_NEXT(allocation, link);
		if (allocation->owner == owner) {
			forget(allocation);
			unmap(allocation);
		}
	}
	pthread_mutex_unlock(&allocations_lock);
}

CUresult cuMemAlloc_v2(CUdeviceptr *pointer, size_t size_bytes)
{
	ENTER(cuMemAlloc);
	return allocate(pointer, size_bytes, DEVICE);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *pointer, size_t *pitch, size_t width, size_t height,
			    unsigned element)
{
	ENTER(cuMemAllocPitch);
	*pitch = (width + 511) & ~(size_t)511;
	return allocate(pointer, *pitch * height, DEVICE);
}

CUresult cuMemAllocAsync(CUdeviceptr *pointer, size_t size_bytes, CUstream stream)
{
	ENTER(cuMemAllocAsync);
	return allocate(pointer, size_bytes, POOLED);
}

CUresult cuMemAllocManaged(CUdeviceptr *pointer, size_t size_bytes, unsigned flags)
{
	ENTER(cuMemAllocManaged);
	if (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST)
		return CUDA_ERROR_INVALID_VALUE;
	return allocate(pointer, size_bytes, MANAGED);
}

CUresult cuMemAllocHost_v2(void **pointer, size_t size_bytes)
{
	ENTER(cuMemAllocHost);
	return allocate(pointer, size_bytes, PINNED);
}

CUresult cuMemHostAlloc(void **pointer, size_t size_bytes, unsigned flags)
{
	ENTER(cuMemHostAlloc);
	return allocate(pointer, size_bytes, PINNED);
}

CUresult cuMemHostRegister_v2(void *pointer, size_t size_bytes, unsigned flags)
{
	ENTER(cuMemHostRegister);
	return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *pointer)
{
	ENTER(cuMemHostUnregister);
	return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr pointer)
{
	ENTER(cuMemFree);
	return release((void *)pointer);
}

CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream)
{
	ENTER(cuMemFreeAsync);
	return release((void *)pointer);
}

CUresult cuMemFreeHost(void *pointer)
{
	ENTER(cuMemFreeHost);
	return release(pointer);
}

bool memory_describe(void *value, CUpointer_attribute attribute, CUdeviceptr pointer)
{
	struct allocation key = { .base = (char *)pointer, .size_bytes = 1 };

	pthread_mutex_lock(&allocations_lock);
	struct allocation **found = tfind(&key, &allocations, compare_bases);
	bool is_pinned = found && (*found)->kind == PINNED, is_managed = found && (*found)->kind == MANAGED;
	pthread_mutex_unlock(&allocations_lock);

	if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
		*(unsigned *)value = !found ? 0 : is_pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
	else if (attribute == CU_POINTER_ATTRIBUTE_IS_MANAGED)
		*(unsigned *)value = is_managed;
	else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER)
		*(CUdeviceptr *)value = found ? pointer : 0;
	return found;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr pointer)
{
	ENTER(cuPointerGetAttribute);
	return memory_describe(value, attribute, pointer) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* As NVIDIA's does, this one succeeds for any address. */
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
				CUdeviceptr pointer)
{
	ENTER(cuPointerGetAttributes);
	for (unsigned i = 0; i < count; i++)
		memory_describe(values[i], attributes[i], pointer);
	return CUDA_SUCCESS;
}

CUresult cuMemPrefetchAsync(CUdeviceptr pointer, size_t size_bytes, CUdevice device, CUstream stream)
{
	ENTER(cuMemPrefetchAsync);
	if (!pointer || !size_bytes)
		return CUDA_ERROR_INVALID_VALUE;
	ioctls_migrate(pointer, size_bytes);
	activity_touch(pointer, size_bytes, true);
#ifdef MADV_POPULATE_WRITE
	madvise((void *)pointer, size_bytes, MADV_POPULATE_WRITE);
#endif
	return CUDA_SUCCESS;
}

CUresult cuMemPrefetchAsync_v2(CUdeviceptr pointer, size_t size_bytes, CUmemLocation location, unsigned flags,
			       CUstream stream)
{
	return flags ? CUDA_ERROR_INVALID_VALUE
		     : cuMemPrefetchAsync(pointer, size_bytes, location.id, stream);
}

CUresult cuMemAdvise(CUdeviceptr pointer, size_t size_bytes, CUmem_advise advice, CUdevice device)
{
	ENTER(cuMemAdvise);
	if (!pointer || !size_bytes)
		return CUDA_ERROR_INVALID_VALUE;
	if (advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION)
		ioctls_advise(pointer, size_bytes);
	return CUDA_SUCCESS;
}

CUresult cuMemAdvise_v2(CUdeviceptr pointer, size_t size_bytes, CUmem_advise advice, CUmemLocation location)
{
	return cuMemAdvise(pointer, size_bytes, advice, location.id);
}
