/* Allocations and work through the runtime. */
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <sys/mman.h>

#include "registration.h"
#include "scenes.h"

#define MIB ((size_t)1 << 20)
#define HANDED_OVER 500

#if CUDART_VERSION >= 13000
#define DEVICE_0 ((struct cudaMemLocation){ cudaMemLocationTypeDevice, 0 })
#define PREFETCH(address, size) cudaMemPrefetchAsync(address, size, DEVICE_0, 0, NULL)
#else
#define DEVICE_0 0
#define PREFETCH(address, size) cudaMemPrefetchAsync(address, size, DEVICE_0, NULL)
#endif

static APART char *make_field(size_t size_bytes, unsigned flags)
{
	void *field = NULL;

	CHECK(cudaMallocManaged(&field, size_bytes, flags) == cudaSuccess);
	return field;
}

static APART char *make_leak(void)
{
	char *leak = make_field(3 * MIB, cudaMemAttachHost);

	CHECK(leak);
	return leak;
}

static void memory(char **arguments)
{
	void *device, *pinned;
	char *field = make_field(8 * MIB, cudaMemAttachGlobal);
	char *leak = make_leak();

	(void)arguments;
	for (size_t page = 0; page < 500; page++)
		field[page * 4096] = 1;
	CHECK(!cudaMemAdvise(leak, MIB, cudaMemAdviseSetPreferredLocation, DEVICE_0));
	CHECK(!PREFETCH(leak + MIB, MIB) && !PREFETCH(leak, 4096));
	pause_ms(20);
	CHECK(!cudaFree(field) && !cudaFree(NULL));
	CHECK(!cudaFree(make_field(2 * MIB, cudaMemAttachGlobal)));
	CHECK(!cudaMalloc(&device, 5 * MIB) && !cudaFree(device));
	CHECK(!cudaMallocAsync(&device, 4 * MIB, NULL) && !cudaFreeAsync(device, NULL));
	CHECK(!cudaMallocHost(&pinned, MIB) && !cudaFreeHost(pinned));
	CHECK(!cudaHostAlloc(&pinned, 2 * MIB, cudaHostAllocPortable));
}

static void refused(char **arguments)
{
	void *field = &field;

	(void)arguments;
	for (int i = 0; i < 4; i++)
		printf("%d\n", cudaMallocManaged(&field, MIB, cudaMemAttachGlobal));
}

static void reset(char **arguments)
{
	void *block;

	(void)arguments;
	CHECK(!cudaMalloc(&block, MIB) && !cudaDeviceReset() && !cudaMalloc(&block, 2 * MIB));
}

static void *handed_over[HANDED_OVER];

static void *allocate_all(void *unused)
{
	for (size_t i = 0; i < HANDED_OVER; i++) {
		void *block;

		CHECK(!cudaMalloc(&block, 4096));
		__atomic_store_n(&handed_over[i], block, __ATOMIC_RELEASE);
	}
	return unused;
}

/* The first thread, whose ring is read first, frees what another allocates. */
static void handover(char **arguments)
{
	pthread_t other;

	(void)arguments;
	CHECK(!pthread_create(&other, NULL, allocate_all, NULL));
	for (size_t i = 0; i < HANDED_OVER; i++) {
		while (!__atomic_load_n(&handed_over[i], __ATOMIC_ACQUIRE))
			sched_yield();
		CHECK(!cudaFree(handed_over[i]));
	}
	pthread_join(other, NULL);
}

/* More allocations than can have call sites, which cost by the depth of the stack. */
static void churn(char **arguments)
{
	volatile char deep[128 << 10];
	void *block;

	(void)arguments;
	for (size_t i = 0; i < sizeof(deep); i++)
		deep[i] = 1;
	for (int i = 0; i < 8000; i++)
		CHECK(!cudaMalloc(&block, 4096) && !cudaFree(block));
}

/* The runtime sets itself up inside the first launch. */
static void lazy(char **arguments)
{
	(void)arguments;
	for (int i = 0; i < 10; i++)
		CHECK(!cudaLaunchKernel(NULL, (dim3){ 1, 1, 1 }, (dim3){ 1, 1, 1 }, NULL, 0, NULL));
	CHECK(!cudaDeviceSynchronize());
}

/* Kernels that are registered as nvcc does it, and loaded at their first launch. */
static void kernels(char **arguments)
{
	static const char functions[2] = "";
	void **binary = __cudaRegisterFatBinary("image");

	(void)arguments;
	CHECK(!cudaSetDevice(0));
	for (size_t i = 0; i < COUNT(functions); i++) {
		__cudaRegisterFunction(binary, &functions[i], NULL, "kernel", -1, NULL, NULL, NULL, NULL,
				       NULL);
		CHECK(!cudaLaunchKernel(&functions[i], (dim3){ 1, 1, 1 }, (dim3){ 1, 1, 1 }, NULL, 0, NULL));
	}
}

static void start(char **arguments)
{
	(void)arguments;
	CHECK(!cudaSetDevice(0));
	CHECK(!cudaFree(make_field(MIB, cudaMemAttachGlobal)));
}

int main(int count, char **arguments)
{
	static const struct scene scenes[] = {
		SCENE(memory),	SCENE(refused), SCENE(handover), SCENE(lazy),
		SCENE(kernels), SCENE(start),	SCENE(churn),	 SCENE(reset)
	};

	(void)count;
	return play_scene(scenes, COUNT(scenes), arguments);
}
