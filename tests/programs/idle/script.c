/* Makes the calls that its input lists, one a line, as "THREAD WORD A B". For each it prints the times of its
 * start and its return. Streams 0 to 2 are the default ones, and events and higher streams are made on
 * demand. */
#include <cuda.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "../calls/scenes.h"
#include "standin.h"

#define THREADS 3
#define IS(name) (!strcmp(word, name))

CUresult cuLaunchKernel_ptsz(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
			     CUstream, void **, void **);

static CUcontext contexts[2];
static CUstream streams[2048] = { NULL, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD };
static CUevent events[64];
static sem_t turns[THREADS], done;
static char word[32];
static unsigned a, b;

static CUevent event(unsigned number)
{
	CHECK(events[number] || !cuEventCreate(&events[number], 0));
	return events[number];
}

static CUresult use_context(unsigned device)
{
	CHECK(contexts[device] || !cuDevicePrimaryCtxRetain(&contexts[device], (CUdevice)device));
	return cuCtxSetCurrent(contexts[device]);
}

static void *look_up(const char *name, cuuint64_t flags)
{
	CUresult (*find)(const char *, void **, int, cuuint64_t, void *) = (void *)cuGetProcAddress;
	void *function = NULL;

	CHECK(!find(name, &function, CUDA_VERSION, flags, NULL) && function);
	return function;
}

static CUresult submit(void)
{
	static char bytes[2][8];
	struct standin_arguments seen;
	__typeof__(cuLaunchKernel) *launch = IS("launch")      ? cuLaunchKernel
					     : IS("ptsz")      ? cuLaunchKernel_ptsz
					     : IS("looked-up") ? look_up("cuLaunchKernel", b)
							       : NULL;

	if (launch)
		return launch(NULL, 1, 1, 1, 1, 1, 1, 0, streams[a], NULL, NULL);
#if CUDA_VERSION >= 11080
	if (IS("launch-ex"))
		return cuLaunchKernelEx(&(CUlaunchConfig){ .hStream = streams[a] }, NULL, NULL, NULL);
#endif
	if (IS("graph"))
		return cuGraphLaunch(NULL, streams[a]);
	if (IS("copy"))
		return cuMemcpyAsync((CUdeviceptr)bytes[0], (CUdeviceptr)bytes[1], 8, streams[a]);
	if (IS("to-host"))
		return cuMemcpyDtoH(bytes[0], (CUdeviceptr)bytes[1], a);
	if (IS("to-device"))
		return cuMemcpyHtoD((CUdeviceptr)bytes[0], bytes[1], 8);
	CHECK(IS("future"));
	return ((standin_future_fn *)look_up("cuFutureEntryPoint", 0))(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12,
								       1, 2, 3, 4, 5, 6, 7, 8, 9, 10, &seen);
}

static void call(void)
{
	CUgraph graph;

	if (IS("pause"))
		usleep(a);
	else if (IS("query") || IS("query-event"))
		IS("query") ? cuStreamQuery(streams[a]) : cuEventQuery(event(a));
	else if (IS("renew-event"))
		CHECK(!cuEventDestroy(event(a)) && !cuEventCreate(&events[a], 0));
	else
		CHECK(!(IS("context")	     ? use_context(a)
			: IS("stream")	     ? cuStreamCreate(&streams[a], b)
			: IS("sync")	     ? cuStreamSynchronize(streams[a])
			: IS("sync-event")   ? cuEventSynchronize(event(a))
			: IS("sync-context") ? cuCtxSynchronize()
			: IS("record")	     ? cuEventRecord(event(a), streams[b])
			: IS("join")	     ? cuStreamWaitEvent(streams[a], event(b), 0)
			: IS("capture")	     ? cuStreamBeginCapture(streams[a], CU_STREAM_CAPTURE_MODE_GLOBAL)
			: IS("end-capture")  ? cuStreamEndCapture(streams[a], &graph)
					     : submit()));
}

static void *serve(void *turn)
{
	CHECK(!use_context(0));
	sem_post(&done);
	while (!sem_wait(turn)) {
		call();
		sem_post(&done);
	}
	return NULL;
}

int main(void)
{
	char line[80];
	pthread_t thread;

	CHECK(!cuInit(0) && !use_context(0) && !sem_init(&done, 0, 0));
	for (unsigned i = 1; i < THREADS; i++)
		CHECK(!sem_init(&turns[i], 0, 0) && !pthread_create(&thread, NULL, serve, &turns[i]) &&
		      !sem_wait(&done));
	for (unsigned number; fgets(line, sizeof(line), stdin);) {
		uint64_t start_ns = standin_now_ns();

		a = b = 0;
		CHECK(sscanf(line, "%u %31s %u %u", &number, word, &a, &b) >= 2 && number < THREADS);
		if (number)
			CHECK(!sem_post(&turns[number]) && !sem_wait(&done));
		else
			call();
		printf("%lu %lu\n", start_ns, standin_now_ns());
	}
	return 0;
}
