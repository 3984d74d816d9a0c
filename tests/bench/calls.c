/* Repeats one cheap operation, and prints the time of each: the median among batches that are long enough to
 * hold their share of a profiler's periodic work. */
#include <cuda.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bench.h"

#define BATCHES 50
#define KERNELS 500
#define IN_CALL "in-call-"
#define RM_CONTROL 0xc020462aU
#define GPU_GET_INFO 0x20800102U
/* Longer than any span that gpuprof takes for CPU time without asking the kernel. */
#define LONG_NS (8 * GP_US)

static const char usage[] = "Usage: calls [in-call-]OPERATION COUNT, where COUNT is a multiple of 50\n";

/* The stand-in's. state is a signal handler's third argument. */
void set_system_call_result(void *state, long result);

static CUresult (*looked_up)(CUcontext *);
static int device_fd;
static uint32_t control[8] = { [2] = GPU_GET_INFO };

#define REPEATED(name, statement)                      \
	static void name(uint64_t count)               \
	{                                              \
		for (uint64_t i = 0; i < count; i++) { \
			statement;                     \
		}                                      \
	}

static CUcontext context;
static CUfunction kernels[KERNELS];
static CUdeviceptr allocation;
static int waiting_bytes;
static volatile uint64_t sink;

REPEATED(read_cycles, sink = gp_cycles(); sink = gp_cycles())
REPEATED(read_cpu_clock, gp_clock_ns(CLOCK_THREAD_CPUTIME_ID); gp_clock_ns(CLOCK_THREAD_CPUTIME_ID))
REPEATED(query, cuCtxGetCurrent(&context))
REPEATED(query_by_pointer, looked_up(&context))
REPEATED(launch, cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL))
REPEATED(launch_many, cuLaunchKernel(kernels[i % KERNELS], 64, 1, 1, 256, 1, 1, 0, NULL, NULL, NULL))
REPEATED(tiny_step, launch(1); cuCtxSynchronize())
REPEATED(allocate, cuMemAlloc_v2(&allocation, 4096); cuMemFree_v2(allocation))
REPEATED(ask_pipe, require(!ioctl(device_fd, FIONREAD, &waiting_bytes), "FIONREAD"))
REPEATED(ask_gpu, require(!ioctl(device_fd, RM_CONTROL, control), "NV_ESC_RM_CONTROL"))
REPEATED(ask_gpu_directly, syscall(SYS_ioctl, device_fd, RM_CONTROL, control))
REPEATED(ask_gpu_clocked, gp_clock_ns(CLOCK_THREAD_CPUTIME_ID); ask_gpu_directly(1);
	 gp_clock_ns(CLOCK_THREAD_CPUTIME_ID))

static void look_up(void)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);
	CUresult (*find)(const char *, void **, int, uint64_t, void *) =
		driver ? dlsym(driver, "cuGetProcAddress_v2") : NULL;

	require(find && !find("cuCtxGetCurrent", (void **)&looked_up, 12000, 0, NULL), "cuGetProcAddress");
}

static void load_kernels(void)
{
	char name[64];

	for (int i = 0; i < KERNELS; i++) {
		snprintf(name, sizeof(name), "_ZN5bench6kernelILi%dEEEvPf", i);
		require(!cuModuleGetFunction(&kernels[i], NULL, name), "cuModuleGetFunction");
	}
}

static void open_pipe(void)
{
	int ends[2];

	require(!pipe(ends), "pipe");
	device_fd = ends[0];
}

/* A seccomp filter answers, and the node must be a plain file: the request never reaches a real driver. */
static void open_gpu_answering(uint32_t verdict)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, RM_CONTROL, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, verdict),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { COUNT(rules), rules };
	struct stat status;

	require(!stat("/dev/nvidiactl", &status) && S_ISREG(status.st_mode) &&
			(device_fd = open("/dev/nvidiactl", O_RDWR)) >= 0,
		"/dev/nvidiactl must be a plain file");
	require(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
			!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter),
		"seccomp");
}

static void open_quick_gpu(void)
{
	open_gpu_answering(SECCOMP_RET_ERRNO);
}

static void spin_ns(uint64_t span_ns)
{
	for (uint64_t end_ns = gp_now_ns() + span_ns; gp_now_ns() < end_ns;)
		continue;
}

static void answer_slowly(int number, siginfo_t *info, void *state)
{
	(void)number, (void)info;
	spin_ns(LONG_NS);
	set_system_call_result(state, 0);
}

static void open_slow_gpu(void)
{
	sigaction(SIGSYS, &(struct sigaction){ .sa_sigaction = answer_slowly, .sa_flags = SA_SIGINFO }, NULL);
	open_gpu_answering(SECCOMP_RET_TRAP);
}

static uint64_t repeats;

static double time_batch(void (*repeat)(uint64_t count), uint64_t count)
{
	uint64_t start_ns = gp_now_ns();

	repeat(count);
	return (double)(gp_now_ns() - start_ns);
}

static void measure_batches(void (*repeat)(uint64_t count))
{
	uint64_t each_batch = repeats / BATCHES;
	double spans_ns[BATCHES];
	double total_ns = 0;

	for (size_t i = 0; i < BATCHES; i++)
		total_ns += spans_ns[i] = time_batch(repeat, each_batch);
	printf("{\"each_ns\": %.2f, \"total_ns\": %.0f}\n", median(spans_ns, BATCHES) / (double)each_batch,
	       total_ns);
}

/* A slow request's time varies between runs by more than a hook adds, so one run takes turns with the same
 * request past the hook, bare and between two readings of the CPU clock. */
static void measure_singly(void (*repeat)(uint64_t count))
{
	void (*const ways[])(uint64_t) = { ask_gpu_directly, ask_gpu_clocked, repeat };
	double *spans_ns = calloc(COUNT(ways) * repeats, sizeof(*spans_ns));

	require(spans_ns != NULL, "calloc");
	for (uint64_t i = 0; i < repeats; i++) {
		for (size_t way = 0; way < COUNT(ways); way++) {
			spin_ns(LONG_NS);
			spans_ns[way * repeats + i] = time_batch(ways[way], 1);
		}
	}

	double bare_ns = median(spans_ns, repeats);

	printf("{\"floor_ns\": %.0f, \"added_ns\": %.0f}\n", median(spans_ns + repeats, repeats) - bare_ns,
	       median(spans_ns + 2 * repeats, repeats) - bare_ns);
	free(spans_ns);
}

static const struct operation {
	const char *name;
	void (*repeat)(uint64_t count);
	void (*prepare)(void);
	void (*measure)(void (*repeat)(uint64_t count));
} operations[] = {
	{ "cycles", read_cycles, NULL, measure_batches },
	{ "cpu-clock", read_cpu_clock, NULL, measure_batches },
	{ "query", query, NULL, measure_batches },
	{ "query-by-pointer", query_by_pointer, look_up, measure_batches },
	{ "launch", launch, NULL, measure_batches },
	{ "launch-many", launch_many, load_kernels, measure_batches },
	{ "tiny-step", tiny_step, NULL, measure_batches },
	{ "allocate", allocate, NULL, measure_batches },
	{ "pipe-ioctl", ask_pipe, open_pipe, measure_batches },
	{ "quick-gpu-ioctl", ask_gpu, open_quick_gpu, measure_batches },
	{ "slow-gpu-ioctl", ask_gpu, open_slow_gpu, measure_singly },
};

static const struct operation *operation;

static void measure(void *unused)
{
	(void)unused;
	if (operation->prepare)
		operation->prepare();
	operation->measure(operation->repeat);
}

int main(int count, char **arguments)
{
	if (count != 3 || !(repeats = strtoull(arguments[2], NULL, 10)) || repeats % BATCHES)
		refuse(usage);

	size_t prefix_bytes = strncmp(arguments[1], IN_CALL, strlen(IN_CALL)) ? 0 : strlen(IN_CALL);

	for (size_t i = 0; i < COUNT(operations); i++)
		if (!strcmp(arguments[1] + prefix_bytes, operations[i].name))
			operation = &operations[i];
	if (!operation)
		refuse(usage);
	require(cuInit(0) == CUDA_SUCCESS, "cuInit");
	visit_kernel();
	/* The stand-in runs a host function at once, which puts the operations where a driver's would be. */
	if (prefix_bytes)
		return (int)cuLaunchHostFunc(NULL, measure, NULL);
	measure(NULL);
	return 0;
}
