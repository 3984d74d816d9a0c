/* What healthy programs do, and a profiler may take for a fault. */
#include <cuda.h>

#include "scenes.h"

#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

static CUcontext open_device(CUdevice device)
{
	CUcontext context;

	CHECK(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, device) && !cuCtxSetCurrent(context));
	return context;
}

static CUdeviceptr allocate(size_t size_bytes)
{
	CUdeviceptr address;

	CHECK(!cuMemAlloc(&address, size_bytes));
	return address;
}

static void launch(void)
{
	CHECK(!cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
}

/* As an MPI library asks before anything has started the driver. Needs no device. */
static void early_questions(char **arguments)
{
	CUcontext context;
	CUdevice device;
	unsigned type;

	CHECK(cuCtxGetCurrent(&context) && cuCtxGetDevice(&device));
	CHECK(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)arguments));
}

static void questions(char **arguments)
{
	CUdevice device;
	unsigned type;

	CHECK(!cuInit(0));
	for (int i = 0; i < 1000; i++)
		CHECK(cuCtxGetDevice(&device) == CUDA_ERROR_INVALID_CONTEXT);
	CUcontext peer = open_device(1);

	open_device(0);
	CHECK(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)arguments) ==
	      CUDA_ERROR_INVALID_VALUE);
	CHECK(!cuCtxEnablePeerAccess(peer, 0) &&
	      cuCtxEnablePeerAccess(peer, 0) == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
	launch();
}

/* The stand-in is told how this free ends. */
static void one_free(char **arguments)
{
	(void)arguments;
	open_device(0);
	printf("%d\n", cuMemFree(allocate(MIB)));
}

/* Each allocation has a size of its own, which tells what became of it. */
static void contexts(char **arguments)
{
	CUdeviceptr pooled;
	CUcontext first = open_device(0), popped;

	(void)arguments;
	allocate(1 * MIB);
	CHECK(!cuMemAllocAsync(&pooled, 2 * MIB, NULL));
	CUcontext second = open_device(1);

	allocate(4 * MIB);
	CHECK(!cuCtxPushCurrent(first));
	allocate(8 * MIB);
	CHECK(!cuCtxPopCurrent(&popped));
	allocate(16 * MIB);
	CHECK(!cuDevicePrimaryCtxReset(0));
	/* A release that is not the last ends nothing. */
	CHECK(open_device(1) == second && !cuDevicePrimaryCtxRelease(1));
	open_device(2);
	allocate(32 * MIB);
	CHECK(!cuDevicePrimaryCtxRelease(2));
}

static void many_contexts(char **arguments)
{
	(void)arguments;
	for (int i = 0; i < 100; i++) {
		open_device(0);
		allocate(MIB);
		CHECK(!cuDevicePrimaryCtxRelease(0));
	}
}

static CUmemGenericAllocationHandle create_and_map(CUdeviceptr address)
{
	CUmemAllocationProp properties = { .type = CU_MEM_ALLOCATION_TYPE_PINNED,
					   .location.type = CU_MEM_LOCATION_TYPE_DEVICE };
	CUmemGenericAllocationHandle handle;

	CHECK(!cuMemCreate(&handle, GIB, &properties, 0) && !cuMemMap(address, GIB, 0, handle, 0));
	return handle;
}

static void mappings(char **arguments)
{
	const CUdeviceptr base = 64 * GIB;
	CUmemGenericAllocationHandle handle;

	(void)arguments;
	open_device(0);
	for (size_t i = 0; i < 4; i++)
		CHECK(!cuMemRelease(create_and_map(base + i * GIB)));
	CHECK(!cuMemUnmap(base, 3 * GIB));
	/* As NCCL frees: the first release only undoes the retain. */
	create_and_map(base);
	CHECK(!cuMemRetainAllocationHandle(&handle, (void *)base) && !cuMemRelease(handle) &&
	      !cuMemUnmap(base, GIB));
	pause_ms(20);
	CHECK(!cuMemRelease(handle));
}

static void from_pool(unsigned type, CUmemLocationType location, size_t size_bytes)
{
	CUmemoryPool pool;
	CUdeviceptr address;

	CHECK(!cuMemPoolCreate(&pool, &(CUmemPoolProps){ .allocType = type, .location.type = location }));
	CHECK(!cuMemAllocFromPoolAsync(&address, size_bytes, pool, NULL));
	memset((void *)address, 1, size_bytes);
}

/* By number, since headers before CUDA 13 lack the managed type and the host's location. */
static void pools(char **arguments)
{
	(void)arguments;
	open_device(0);
	from_pool(2, CU_MEM_LOCATION_TYPE_DEVICE, 1 * MIB);
	from_pool(1, CU_MEM_LOCATION_TYPE_DEVICE, 2 * MIB);
	from_pool(1, 3, 4 * MIB);
}

static APART void pool_refill(void)
{
	allocate(8 * MIB);
	__asm__ volatile("");
}

/* A pool that is refilled in the first steps, or in all. */
static void pool(char **arguments)
{
	open_device(0);
	for (int step = 0; step < 40; step++) {
		launch();
		if (step < 4 || !strcmp(arguments[0], "grows"))
			pool_refill();
		pause_ms(5);
	}
	launch();
}

int main(int count, char **arguments)
{
	static const struct scene scenes[] = { SCENE(early_questions), SCENE(questions), SCENE(one_free),
					       SCENE(contexts),	       SCENE(pool),	 SCENE(many_contexts),
					       SCENE(mappings),	       SCENE(pools) };

	(void)count;
	return play_scene(scenes, COUNT(scenes), arguments);
}
