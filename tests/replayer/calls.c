#include "calls.h"
#include "registration.h"
#include <cuda.h>
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

/* Traces do not show the size of an allocation. */
#define ALLOCATION_BYTES (2 << 20)

#define DRIVER(call)                                          \
	do {                                                  \
		CUresult result = call;                       \
		if (result)                                   \
			errx(1, "%s gave %d", #call, result); \
	} while (0)

struct allocation {
	void *base;
	SLIST_ENTRY(allocation) link;
};

static SLIST_HEAD(allocations, allocation) allocations[MEMORY_KINDS];
static pthread_mutex_t allocations_lock = PTHREAD_MUTEX_INITIALIZER;
static void *buffers[MEMORY_KINDS];
static CUstream streams[MAX_STREAMS];
/* Nothing waits for the first, and the second follows no work, so that no wait claims that work has ended. */
static CUevent recorded_event, awaited_event;

static void keep(enum memory kind, void *base)
{
	struct allocation *allocation = malloc(sizeof(*allocation));

	if (!allocation)
		err(1, "malloc");
	allocation->base = base;
	pthread_mutex_lock(&allocations_lock);
	SLIST_INSERT_HEAD(&allocations[kind], allocation, link);
	pthread_mutex_unlock(&allocations_lock);
}

/* The newest allocation, or NULL. */
static void *take(enum memory kind)
{
	pthread_mutex_lock(&allocations_lock);
	struct allocation *allocation = SLIST_FIRST(&allocations[kind]);
	void *base = allocation ? allocation->base : NULL;

	if (allocation)
		SLIST_REMOVE_HEAD(&allocations[kind], link);
	pthread_mutex_unlock(&allocations_lock);
	free(allocation);
	return base;
}

static cudaError_t allocate(enum memory kind)
{
	void *base = NULL;
	cudaError_t error = kind == DEVICE ? cudaMalloc(&base, ALLOCATION_BYTES)
					   : cudaHostAlloc(&base, ALLOCATION_BYTES, cudaHostAllocMapped);

	if (!error)
		keep(kind, base);
	return error;
}

static enum cudaMemcpyKind direction(const struct call *call)
{
	if (call->from == DEVICE)
		return call->to == DEVICE ? cudaMemcpyDeviceToDevice : cudaMemcpyDeviceToHost;
	return call->to == DEVICE ? cudaMemcpyHostToDevice : cudaMemcpyHostToHost;
}

#define OUT(type) (&(type){ 0 })
#define STREAM streams[call->stream]
#define COPY buffers[call->to], buffers[call->from], call->size_bytes, direction(call)
#define CONFIGURATION (&(cudaLaunchConfig_t){ call->grid, call->block, .stream = STREAM })
#define CALLS(X, OTHER)                                                                                \
	X(cudaLaunchKernel, call->kernel, call->grid, call->block, NULL, 0, STREAM)                    \
	X(cudaLaunchKernelExC, CONFIGURATION, call->kernel, NULL)                                      \
	X(cudaMemcpy, COPY)                                                                            \
	X(cudaMemcpyAsync, COPY, STREAM)                                                               \
	X(cudaMemsetAsync, buffers[DEVICE], 0, call->size_bytes, STREAM)                               \
	OTHER(cudaMalloc, allocate(DEVICE))                                                            \
	OTHER(cudaHostAlloc, allocate(PINNED))                                                         \
	X(cudaFree, take(DEVICE))                                                                      \
	X(cudaFreeHost, take(PINNED))                                                                  \
	X(cudaHostGetDevicePointer, OUT(void *), buffers[PINNED], 0)                                   \
	X(cudaPointerGetAttributes, OUT(struct cudaPointerAttributes), buffers[PINNED])                \
	X(cudaGetSymbolAddress, OUT(void *), buffers)                                                  \
	X(cudaDeviceSynchronize, )                                                                     \
	X(cudaStreamSynchronize, STREAM)                                                               \
	X(cudaStreamWaitEvent, STREAM, awaited_event, 0)                                               \
	X(cudaStreamCreateWithFlags, OUT(cudaStream_t), cudaStreamNonBlocking)                         \
	X(cudaStreamGetPriority, STREAM, OUT(int))                                                     \
	X(cudaStreamIsCapturing, STREAM, OUT(enum cudaStreamCaptureStatus))                            \
	X(cudaStreamGetCaptureInfo, STREAM, OUT(enum cudaStreamCaptureStatus), NULL CAPTURE_ARGUMENTS) \
	X(cudaEventRecord, recorded_event, STREAM)                                                     \
	X(cudaEventQuery, awaited_event)                                                               \
	X(cudaEventSynchronize, awaited_event)                                                         \
	X(cudaEventElapsedTime, OUT(float), awaited_event, awaited_event)                              \
	X(cudaFuncSetAttribute, NULL, cudaFuncAttributeMaxDynamicSharedMemorySize, 0)                  \
	X(cudaOccupancyMaxActiveBlocksPerMultiprocessor, OUT(int), NULL, 128, 0)                       \
	X(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, OUT(int), NULL, 128, 0, 0)           \
	X(cudaGetDeviceCount, OUT(int))                                                                \
	X(cudaGetDeviceProperties, &(struct cudaDeviceProp){ .major = 0 }, 0)                          \
	X(cudaDeviceGetAttribute, OUT(int), cudaDevAttrMultiProcessorCount, 0)                         \
	X(cudaDeviceGetStreamPriorityRange, OUT(int), OUT(int))                                        \
	X(cudaDriverGetVersion, OUT(int))                                                              \
	X(cudaPeekAtLastError, )

#if CUDART_VERSION >= 13000
#define CAPTURE_ARGUMENTS , NULL, NULL, NULL, NULL
#elif CUDART_VERSION >= 12000
#define CAPTURE_ARGUMENTS , NULL, NULL, NULL
#else
#define CAPTURE_ARGUMENTS
#endif

#define DEFINE_AS(name, expression)                             \
	static cudaError_t play_##name(const struct call *call) \
	{                                                       \
		return expression;                              \
	}
/* Not through DEFINE_AS, where the name would first become the _v2 that some headers make of it. */
#define DEFINE(name, ...)                                       \
	static cudaError_t play_##name(const struct call *call) \
	{                                                       \
		return name(__VA_ARGS__);                       \
	}
CALLS(DEFINE, DEFINE_AS) // NOLINT(misc-unused-parameters)

const struct player *player_named(const char *name)
{
#define ROW(name, ...) { #name, play_##name },
	static const struct player players[] = { CALLS(ROW, ROW) };
	size_t length = strcspn(name, "_"); /* without _v2 or _ptsz */

	for (size_t i = 0; i < sizeof(players) / sizeof(*players); i++)
		if (strncmp(players[i].name, name, length) == 0 && !players[i].name[length])
			return &players[i];
	return NULL;
}

/* A kernel's name is also the address of its host function. */
static void register_kernels(const struct trace *trace)
{
	static char image[] = "a replayed trace";
	void **binary = __cudaRegisterFatBinary(image);

	for (const struct call *call = trace->calls; call < trace->calls + trace->call_count; call++)
		if (call->kernel)
			__cudaRegisterFunction(binary, call->kernel, (char *)call->kernel, call->kernel, -1,
					       NULL, NULL, NULL, NULL, NULL);
	__cudaRegisterFatBinaryEnd(binary);
}

void calls_prepare(const struct trace *trace)
{
	size_t size_bytes = trace->largest_bytes ?: 1;
	CUcontext context;
	CUdeviceptr on_device;

	/* The host's memory is too slow for a GPU's copies. */
	setenv("STANDIN_HOLLOW", "1", 1);
	register_kernels(trace);
	DRIVER(cuInit(0));
	DRIVER(cuDevicePrimaryCtxRetain(&context, 0));
	DRIVER(cuCtxSetCurrent(context));
	DRIVER(cuMemAlloc(&on_device, size_bytes));
	DRIVER(cuMemHostAlloc(&buffers[PINNED], size_bytes, 0));
	buffers[DEVICE] = (void *)on_device;
	if (!(buffers[PAGEABLE] = malloc(size_bytes)))
		err(1, "malloc");
	for (unsigned i = 0; i < trace->stream_count; i++)
		DRIVER(cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING));
	DRIVER(cuEventCreate(&recorded_event, 0));
	DRIVER(cuEventCreate(&awaited_event, 0));
	DRIVER(cuEventRecord(awaited_event, streams[IDLE_STREAM]));
}

void calls_finish(void)
{
	keep(DEVICE, buffers[DEVICE]);
	keep(PINNED, buffers[PINNED]);
	for (void *base; (base = take(DEVICE));)
		DRIVER(cuMemFree((CUdeviceptr)base));
	for (void *base; (base = take(PINNED));)
		DRIVER(cuMemFreeHost(base));
	free(buffers[PAGEABLE]);
	DRIVER(cuDevicePrimaryCtxRelease(0));
}
