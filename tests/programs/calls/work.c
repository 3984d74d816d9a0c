/* Launches and copies in every way, through the prototypes and structures of NVIDIA's headers. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>

#include "scenes.h"

#define OK(call) CHECK((call) == 0)
#define MIB (1 << 20)

static char pageable[MIB], *pinned;
static CUdeviceptr device, managed;
static CUcontext context;

static void prepare(void)
{
	OK(cuInit(0));
	OK(cuDevicePrimaryCtxRetain(&context, 0));
	OK(cuCtxSetCurrent(context));
	OK(cuMemAlloc(&device, MIB));
	OK(cuMemAllocManaged(&managed, MIB, CU_MEM_ATTACH_GLOBAL));
	OK(cuMemHostAlloc((void **)&pinned, MIB, 0));
}

static CUfunction named(const char *name)
{
	CUfunction function;

	OK(cuModuleGetFunction(&function, NULL, name));
	return function;
}

APART static void launch(CUfunction function, unsigned grid)
{
	OK(cuLaunchKernel(function, grid, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL));
}

#if CUDA_VERSION >= 13000
static void launches(char **unused)
{
	__typeof__(&cuLaunchKernel) per_thread;
	CUfunction function;
	CUkernel kernel;
	CUgraph graph;

	OK(cuGetProcAddress("cuLaunchKernel", (void **)&per_thread, 12000,
			    CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NULL));
	OK(per_thread(named("per_thread"), 1, 2, 3, 4, 5, 6, 0, NULL, NULL, NULL));
	OK(cuLaunchKernelEx(&(CUlaunchConfig){ 7, 8, 9, 10, 11, 1 }, named("_ZN2ns2exIfEEvPT_"), NULL, NULL));
	OK(cuLaunchCooperativeKernel(named("cooperative"), 2147483647, 65535, 1, 1024, 1, 1, 0, NULL, NULL));
	OK(cuLaunchGrid(named("legacy"), 3, 4));
	OK(cudaLaunchCooperativeKernel(&graph, (dim3){ 2, 3, 4 }, (dim3){ 5, 6, 7 }, NULL, 0, NULL));
	for (int i = 0; i < 2; i++) {
		OK(cuLibraryGetKernel(&kernel, NULL, i ? "reloaded" : "loaded"));
		OK(cuKernelGetFunction(&function, kernel));
		launch((CUfunction)kernel, 1);
		launch(function, 1);
		OK(cuModuleEnumerateFunctions(&function, 1, NULL));
		OK(cuLaunchCooperativeKernel(function, 1, 1, 1, 32, 1, 1, 0, NULL, NULL));
		OK(cuLaunchCooperativeKernel(function, 1, 1, 1, 32, 1, 1, 0, NULL, NULL));
		OK(cuLibraryUnload(NULL));
	}
	function = named("twice");
	OK(cuStreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL));
	launch(function, 1);
	OK(cuStreamEndCapture(NULL, &graph));
	launch(function, 1);
	for (int i = 0; i < 5; i++) {
		OK(cuGraphLaunch((CUgraphExec)&graph, NULL));
		if (i == 2)
			OK(cuGraphExecDestroy((CUgraphExec)&graph));
	}
}

/* Each prints what it is, and then makes one copy. Every size is different. */
#define COPY(direction, memory, bytes, call) (printf("%s %s %d\n", direction, memory, bytes), OK(call))
#define TO_DEVICE "host-to-device"
#define TO_HOST "device-to-host"
#define ON_DEVICE "device-to-device"

static void copy_by_driver(void)
{
	CUdeviceptr to[] = { device, device + 64 },
		    from[] = { (CUdeviceptr)pinned, (CUdeviceptr)pinned + 64 };
	CUDA_MEMCPY2D plane = { .srcMemoryType = CU_MEMORYTYPE_HOST,
				.srcHost = pinned,
				.dstMemoryType = CU_MEMORYTYPE_ARRAY,
				.WidthInBytes = 10,
				.Height = 11 };
	CUDA_MEMCPY3D cube = { .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
			       .srcDevice = device,
			       .dstMemoryType = CU_MEMORYTYPE_HOST,
			       .dstHost = pageable,
			       .WidthInBytes = 5,
			       .Height = 6,
			       .Depth = 7 };
	CUDA_MEMCPY3D_PEER peers = { .srcMemoryType = CU_MEMORYTYPE_DEVICE,
				     .dstMemoryType = CU_MEMORYTYPE_DEVICE,
				     .WidthInBytes = 6,
				     .Height = 7,
				     .Depth = 8 };
	CUDA_MEMCPY3D_BATCH_OP operation = { .src = { CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = device },
					     .dst = { CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = from[0] },
					     .extent = { 7, 8, 9 } };
	void *closed = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	COPY(TO_DEVICE, "pageable", 1, cuMemcpyHtoD(device, pageable, 1));
	COPY(TO_DEVICE, "pinned", 2, cuMemcpyHtoDAsync(device, pinned + MIB - 2, 2, NULL));
	COPY(TO_HOST, "pinned", 3, cuMemcpyDtoH(pinned, device, 3));
	COPY(ON_DEVICE, "-", 4, cuMemcpyDtoD(device, device, 4));
	COPY(TO_HOST, "pageable", 5, cuMemcpyAtoH(pageable, NULL, 99, 5));
	COPY(ON_DEVICE, "-", 6, cuMemcpyPeerAsync(device, context, device, context, 6, NULL));
	COPY(TO_HOST, "pageable", 7, cuMemcpy((CUdeviceptr)pageable, device + 100, 7));
	COPY("host-to-host", "pageable", 8, cuMemcpy((CUdeviceptr)pageable, from[0], 8));
	COPY("unknown", "-", 9, cuMemcpy(device, managed, 9));
	COPY(TO_DEVICE, "pinned", 10, cuMemcpyAsync((CUdeviceptr)closed, from[0], 10, NULL));
	COPY(TO_DEVICE, "pinned", 110, cuMemcpy2D(&plane));
	COPY(TO_HOST, "pageable", 210, cuMemcpy3DAsync(&cube, NULL));
	COPY(ON_DEVICE, "-", 336, cuMemcpy3DPeer(&peers));
	COPY(TO_DEVICE, "pinned", 41,
	     cuMemcpyBatchAsync(to, from, (size_t[]){ 20, 21 }, 2, NULL, NULL, 0, NULL));
	COPY(TO_HOST, "pinned", 504, cuMemcpy3DBatchAsync(1, &operation, 0, NULL));
	COPY("set", "-", 24, cuMemsetD16(device, 0, 12));
	COPY("set", "-", 60, cuMemsetD2D32Async(device, 512, 0, 3, 5, NULL));
	OK(cuMemHostRegister(pageable, MIB, 0));
	COPY(TO_DEVICE, "pinned", 13, cuMemcpyHtoD(device, pageable + 5, 13));
	OK(cuMemHostUnregister(pageable));
	COPY(TO_DEVICE, "pageable", 14, cuMemcpyHtoD(device, pageable + 5, 14));
}

static void copy_by_runtime(void)
{
	void *on_device = (void *)device, *to[] = { on_device, pinned };
	const void *from[] = { pinned, on_device };
	struct cudaMemcpy3DParms cube = { .srcPtr.ptr = on_device,
					  .dstPtr.ptr = pinned,
					  .extent = { 3, 5, 7 },
					  .kind = cudaMemcpyDefault };
	struct cudaMemcpy3DPeerParms peers = { .srcDevice = 1, .dstDevice = 1, .extent = { 3, 5, 11 } };
	struct cudaMemcpy3DBatchOp operation = {
		.src = { cudaMemcpyOperandTypePointer, .op.ptr.ptr = pageable },
		.dst = { cudaMemcpyOperandTypePointer, .op.ptr.ptr = on_device },
		.extent = { 3, 5, 13 }
	};

	COPY(TO_DEVICE, "pageable", 15, cudaMemcpy(on_device, pageable, 15, cudaMemcpyHostToDevice));
	COPY(TO_HOST, "pinned", 16, cudaMemcpyAsync(pinned, on_device, 16, cudaMemcpyDefault, NULL));
	COPY(TO_HOST, "-", 17, cudaMemcpy((void *)managed, on_device, 17, cudaMemcpyDeviceToHost));
	COPY(TO_DEVICE, "pinned", 18, cudaMemcpyToSymbol(pageable, pinned, 18, 99, cudaMemcpyHostToDevice));
	COPY(ON_DEVICE, "-", 19, cudaMemcpyPeer(on_device, 0, on_device, 1, 19));
	COPY(TO_HOST, "pinned", 77,
	     cudaMemcpy2DAsync(pinned, 512, on_device, 512, 7, 11, cudaMemcpyDeviceToHost, NULL));
	COPY(TO_HOST, "pageable", 91,
	     cudaMemcpy2DFromArray(pageable, 512, NULL, 1, 2, 7, 13, cudaMemcpyDeviceToHost));
	COPY(TO_HOST, "pinned", 105, cudaMemcpy3D(&cube));
	COPY(ON_DEVICE, "-", 165, cudaMemcpy3DPeer(&peers));
	COPY("unknown", "pinned", 45,
	     cudaMemcpyBatchAsync(to, from, (size_t[]){ 22, 23 }, 2, NULL, NULL, 0, NULL));
	COPY(TO_DEVICE, "pageable", 195, cudaMemcpy3DBatchAsync(1, &operation, 0, NULL));
	COPY("set", "-", 25, cudaMemset(on_device, 0, 25));
	COPY("set", "-", 26, cudaMemset2D(on_device, 512, 0, 2, 13));
	COPY("set", "-", 30,
	     cudaMemset3D((struct cudaPitchedPtr){ on_device, 512, 99, 99 }, 0,
			  (struct cudaExtent){ 2, 3, 5 }));
}

static void copies(char **unused)
{
	copy_by_driver();
	copy_by_runtime();
	CHECK(cuMemcpyHtoD(0, pageable, 1000) != 0);
}
#else
static void launches(char **unused)
{
	exit(77);
}
#define copies launches
#endif

static CUfunction *kernels;
static int kernel_count, shape_count, round_count;

static void *launch_all(void *unused)
{
	OK(cuCtxSetCurrent(context));
	for (int round = 0; round < round_count; round++)
		for (int i = 0; i < kernel_count * shape_count; i++)
			launch(kernels[i / shape_count], 1 + i % shape_count);
	return NULL;
}

/* KERNELS SHAPES ROUNDS: four threads launch them all, and then the process is killed. */
static void many(char **arguments)
{
	pthread_t threads[4];
	char name[32];

	kernel_count = atoi(arguments[0]);
	shape_count = atoi(arguments[1]);
	round_count = atoi(arguments[2]);
	CHECK((kernels = calloc(kernel_count, sizeof(CUfunction))));
	for (int i = 0; i < kernel_count; i++) {
		snprintf(name, sizeof(name), "kernel%d", i);
		kernels[i] = named(name);
	}
	for (size_t i = 0; i < COUNT(threads); i++)
		OK(pthread_create(&threads[i], NULL, launch_all, NULL));
	for (size_t i = 0; i < COUNT(threads); i++)
		pthread_join(threads[i], NULL);
	raise(SIGKILL);
}

APART static void upload(const void *from, size_t size_bytes)
{
	OK(cuMemcpyHtoD(device, from, size_bytes));
}

/* COUNT BYTES pinned|pageable */
static void uploads(char **arguments)
{
	for (int i = atoi(arguments[0]); i; i--)
		upload(strcmp(arguments[2], "pinned") != 0 ? pageable : pinned, atoi(arguments[1]));
}

/* Weights are uploaded once, and then come the steps. */
static void trains(char **unused)
{
	CUfunction forward = named("forward"), backward = named("backward");

	for (int i = 0; i < 20; i++)
		upload(pageable, MIB);
	for (int step = 0; step < 60; step++) {
		launch(forward, 1);
		launch(backward, 1);
		OK(cuCtxSynchronize());
	}
}

int main(int count, char **arguments)
{
	static const struct scene scenes[] = { SCENE(launches), SCENE(copies), SCENE(many), SCENE(uploads),
					       SCENE(trains) };

	prepare();
	return play_scene(scenes, COUNT(scenes), arguments);
}
