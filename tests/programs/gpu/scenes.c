/* Small jobs for --gpu status and --gpu trace. Each prints what it has to tell as JSON. */
#include "standin.h"
#include <cupti_activity.h>
#include <dlfcn.h>
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRY(call)                                    \
	do {                                         \
		if (call)                            \
			errx(1, "%s failed", #call); \
	} while (0)
#define SCENE __attribute__((noinline)) void

static CUfunction kernel, adder;
static CUcontext context;
static int own_records;

static void open_device(int device)
{
	CUmodule module;

	TRY(cuInit(0));
	usleep(30000);
	printf("{\"context_ns\": %" PRIu64, standin_now_ns());
	TRY(device ? cuCtxCreate(&context,
#if CUDA_VERSION >= 13000
				 NULL,
#endif
				 0, device)
		   : cuDevicePrimaryCtxRetain(&context, 0));
	TRY(cuCtxSetCurrent(context));
	TRY(cuModuleLoadData(&module, "any"));
	TRY(cuModuleGetFunction(&kernel, module, "_Z5scalePfi"));
	TRY(cuModuleGetFunction(&adder, module, "stream_add"));
}

static void launch(long count)
{
	while (count--)
		TRY(cuLaunchKernel(kernel, 2, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL));
	TRY(cuCtxSynchronize());
}

static void *launch_on_thread(void *unused)
{
	launch(7);
	printf(", \"tid\": %d", gettid());
	return unused;
}

static void add(CUdeviceptr array, uint64_t size_bytes)
{
	uint64_t count = size_bytes / sizeof(float);

	TRY(cuLaunchKernel(adder, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){ &array, &array, &count }, NULL));
	TRY(cuCtxSynchronize());
}

SCENE visit_once(void)
{
	CUdeviceptr array;

	TRY(cuMemAllocManaged(&array, 1 << 20, CU_MEM_ATTACH_GLOBAL));
	add(array, 1 << 20);
	TRY(cuMemFree(array));
}

/* It is likely to get the same address. */
SCENE visit_often(void)
{
	CUdeviceptr array;

	TRY(cuMemAllocManaged(&array, 1 << 20, CU_MEM_ATTACH_GLOBAL));
	for (int i = 0; i < 7; i++)
		add(array, 1 << 20);
	TRY(cuMemFree(array));
}

#ifdef OWN_PROFILER
static void lend(uint8_t **buffer, size_t *size_bytes, size_t *most)
{
	*buffer = malloc(*size_bytes = 1 << 16);
	*most = 0;
}

static void take(CUcontext unused, uint32_t stream, uint8_t *buffer, size_t size_bytes, size_t used_bytes)
{
	for (CUpti_Activity *record = NULL; !cuptiActivityGetNextRecord(buffer, used_bytes, &record);)
		own_records++;
	free(buffer);
}

/* As PyTorch's profiler does, or through dlsym as JAX's does. */
static void profile(bool by_lookup)
{
	__typeof__(&cuptiActivityRegisterCallbacks) offer =
		by_lookup ? dlsym(dlopen("libcupti.so.12", RTLD_NOW), "cuptiActivityRegisterCallbacks")
			  : cuptiActivityRegisterCallbacks;

	TRY(offer(lend, take));
	TRY(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
}
#endif

int main(int argc, char **argv)
{
	const char *scene = argv[1];
	long number = argc > 2 ? atol(argv[2]) : 0;
	pthread_t thread;

#ifdef OWN_PROFILER
	if (!strcmp(scene, "early"))
		profile(false);
#endif
	if (!strcmp(scene, "init"))
		return cuInit(0);
	open_device(!strcmp(scene, "device") ? number : 0);
	launch(!strcmp(scene, "flood") ? number : 5);
#ifdef OWN_PROFILER
	if (strcmp(scene, "early"))
		profile(!strcmp(scene, "lookup"));
	launch(3);
	cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
#endif
	if (!strcmp(scene, "device") || !strcmp(scene, "pause")) {
		usleep(scene[0] == 'p' ? number * 1000 : 150000);
		launch(1);
	}
	if (!strcmp(scene, "graph"))
		TRY(cuGraphLaunch((CUgraphExec)&kernel, NULL));
	if (!strcmp(scene, "managed")) {
		visit_once();
		visit_often();
	}
	if (!strcmp(scene, "thread") && !pthread_create(&thread, NULL, launch_on_thread, NULL))
		pthread_join(thread, NULL);
	printf(", \"own_records\": %d}\n", own_records);
	fflush(stdout);
	if (!strcmp(scene, "fork") && !fork())
		exit(0);
	wait(NULL);
	if (!strcmp(scene, "_exit"))
		_exit(0);
	if (!strcmp(scene, "exec"))
		execlp("true", "true", NULL);
	if (!strcmp(scene, "kill"))
		raise(SIGKILL);
	return 0;
}
