/*
 * The self-test's own CUDA program. It prints one line of JSON: what it did, by its own count and clock.
 * Its argument is "device", "managed" to use managed memory too, or "name" to print only the GPU's name.
 */
#include <ctype.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gp_clock.h"
#include "selftest/jobs/driver.h"
#include "selftest/jobs/kernel.h"

#define ELEMENTS 8192
#define MANAGED_ELEMENTS (1 << 20)
#define BLOCK_THREADS 256
#define BATCH_LAUNCHES 1000
#define LEAST_BATCHES 5
/* Keeps the sums below 2^24, up to which a float counts exactly. */
#define MOST_BATCHES 1000
#define BATCH_QUERIES 2000
#define QUERY_BATCHES 10
#define QUERY_THREADS 4
/* Each gives 20 samples or more where the clock ticks 100 times a second. */
#define LAUNCH_CPU_NS (300 * GP_MS)
#define COMPUTE_CPU_NS (200 * GP_MS)
/* Lies on each side of a phase's bound, so that a bound at the wrong call is far from the right one. */
#define PAUSE_US 10000

/* The checks look for these functions in stacks. They are exported, and so keep their names when stripped. */
#define STEP(name)       \
	void name(void); \
	__attribute__((noinline)) void name(void)

static struct {
	bool uses_managed;
	int driver_version;
	CUdevice device;
	char device_name[128];
	CUcontext context;
	CUmodule module;
	CUfunction kernel;
	CUdeviceptr sums, terms, managed;
	float *staging;
	uint64_t launch_count;
	uint64_t batches_ns[MOST_BATCHES];
	/* Each phase began between these two readings of the clock. */
	uint64_t bounds_ns[PHASE_COUNT][2];
	uint64_t compute_cpu_ns, compute_ns;
	uint64_t idle_ns; /* of the GPU, at one stretch */
	/* Of one call in the fastest batch, which the machine's other work has disturbed least. */
	double launch_ns, query_ns;
} work;

/* Times the quick call at which a phase begins. */
#define BOUND(phase, call)                              \
	do {                                            \
		usleep(PAUSE_US);                       \
		work.bounds_ns[phase][0] = gp_now_ns(); \
		call;                                   \
		work.bounds_ns[phase][1] = gp_now_ns(); \
		usleep(PAUSE_US);                       \
	} while (0)

static uint64_t cpu_ns(void)
{
	return gp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void keep_fastest(double *fastest_ns, uint64_t start_ns, unsigned count)
{
	double each_ns = (double)(gp_now_ns() - start_ns) / count;

	if (*fastest_ns == 0 || each_ns < *fastest_ns)
		*fastest_ns = each_ns;
}

STEP(open_device)
{
	FIND(cuInit, 0);
	FIND(cuDeviceGet, &work.device, 0);
	FIND(cuDeviceGetName, work.device_name, sizeof(work.device_name) - 1, work.device);
	for (char *at = work.device_name; *at; at++)
		if (!isprint((unsigned char)*at) || *at == '"' || *at == '\\')
			*at = '?';
}

/* Runtimes find their functions in this way. They also ask what is refused, and that is no failure. */
STEP(ask_as_a_runtime)
{
	unsigned memory_type;
	CUdevice device;
	void *missing;

	CALL(cuGetProcAddress, "cuLaunchKernel", (void **)&driver.cuLaunchKernel_function, 11030, 0);
	ASK(cuGetProcAddress, "cuNoSuchFunction", &missing, 11030, 0);
	ASK(cuCtxGetDevice, &device);
	ASK(cuPointerGetAttribute, &memory_type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)&device);
}

STEP(prepare_device)
{
	CALL(cuDevicePrimaryCtxRetain, &work.context, work.device);
	CALL(cuCtxSetCurrent, work.context);
	CALL(cuModuleLoadData, &work.module, kernel_ptx);
	CALL(cuModuleGetFunction, &work.kernel, work.module, "stream_add");
	CALL(cuMemAlloc, &work.sums, ELEMENTS * sizeof(float));
	CALL(cuMemAlloc, &work.terms, ELEMENTS * sizeof(float));
	CALL(cuMemAllocHost, (void **)&work.staging, ELEMENTS * sizeof(float));
	if (work.uses_managed)
		CALL(cuMemAllocManaged, &work.managed, MANAGED_ELEMENTS * sizeof(float),
		     CU_MEM_ATTACH_GLOBAL);
}

static void fill(float *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		values[i] = (float)(i % 7);
}

static void verify(const float *sums, size_t count, uint64_t factor)
{
	for (size_t i = 0; i < count; i++) {
		if (sums[i] == (float)(i % 7 * factor))
			continue;
		fprintf(stderr, "the kernel's sum %zu is %g, and should be %" PRIu64 "\n", i, sums[i],
			i % 7 * factor);
		exit(1);
	}
}

/* The clock is not read between two launches: in some sandboxes that takes longer than they do. */
static void add(CUdeviceptr sums, CUdeviceptr terms, uint64_t count, int launch_count)
{
	void *parameters[] = { &sums, &terms, &count };
	struct moment since = moment_now();
	CUresult result = CUDA_SUCCESS;

	for (int i = 0; !result && i < launch_count; i++)
		result = driver.cuLaunchKernel_function(work.kernel, count / BLOCK_THREADS, 1, 1,
							BLOCK_THREADS, 1, 1, 0, NULL, parameters, NULL);
	require(CALL_cuLaunchKernel, account_add(CALL_cuLaunchKernel, launch_count, since, result), 1);
}

STEP(launch_kernels)
{
	uint64_t end_cpu_ns = cpu_ns() + LAUNCH_CPU_NS;
	/* A driver whose waits sleep uses little CPU time. */
	uint64_t end_ns = gp_now_ns() + 5 * LAUNCH_CPU_NS;

	fill(work.staging, ELEMENTS);
	CALL(cuMemcpyHtoD, work.terms, work.staging, ELEMENTS * sizeof(float));
	for (int batch = 0;
	     batch < LEAST_BATCHES || (batch < MOST_BATCHES && cpu_ns() < end_cpu_ns && gp_now_ns() < end_ns);
	     batch++) {
		uint64_t start_ns = gp_now_ns();

		add(work.sums, work.terms, ELEMENTS, BATCH_LAUNCHES);
		work.launch_count += BATCH_LAUNCHES;
		CALL(cuCtxSynchronize, );
		work.batches_ns[batch] = gp_now_ns() - start_ns;
		keep_fastest(&work.launch_ns, start_ns, BATCH_LAUNCHES);
	}
	CALL(cuMemcpyDtoH, work.staging, work.sums, ELEMENTS * sizeof(float));
	verify(work.staging, ELEMENTS, work.launch_count);
}

/* The pages go to the GPU and come back, each time through faults. */
STEP(use_managed_memory)
{
	fill((float *)work.managed, MANAGED_ELEMENTS);
	add(work.managed, work.managed, MANAGED_ELEMENTS, 1);
	CALL(cuCtxSynchronize, );
	verify((float *)work.managed, MANAGED_ELEMENTS, 2);
}

/* The cheapest call that there is. */
static void query_batch(void)
{
	struct moment since = moment_now();
	CUresult result = CUDA_SUCCESS;
	CUcontext context;

	for (int i = 0; !result && i < BATCH_QUERIES; i++)
		result = driver.cuCtxGetCurrent_function(&context);
	require(CALL_cuCtxGetCurrent, account_add(CALL_cuCtxGetCurrent, BATCH_QUERIES, since, result), 1);
}

static void *query_on_thread(void *unused)
{
	CALL(cuCtxSetCurrent, work.context);
	for (int i = 0; i < QUERY_BATCHES; i++)
		query_batch();
	return unused;
}

STEP(query_context)
{
	pthread_t threads[QUERY_THREADS];
	int count = 0;

	for (int i = 0; i < QUERY_BATCHES; i++) {
		uint64_t start_ns = gp_now_ns();

		query_batch();
		keep_fastest(&work.query_ns, start_ns, BATCH_QUERIES);
	}
	while (count < QUERY_THREADS && !pthread_create(&threads[count], NULL, query_on_thread, NULL))
		count++;
	while (count)
		pthread_join(threads[--count], NULL);
}

STEP(compute_on_cpu)
{
	uint64_t start_ns = cpu_ns();

	/* Reading that clock is a system call, which the user level does not sample. */
	while ((work.compute_cpu_ns = cpu_ns() - start_ns) < COMPUTE_CPU_NS)
		for (volatile int turns = 1000000; turns; turns--)
			continue;
}

/* All its work has been waited for. */
static void pause_gpu(void)
{
	uint64_t start_ns = gp_now_ns();

	query_context();

	uint64_t middle_ns = gp_now_ns();

	compute_on_cpu();
	work.compute_ns = gp_now_ns() - middle_ns;
	work.idle_ns = gp_now_ns() - start_ns;
}

STEP(close_device)
{
	CALL(cuMemFree, work.sums);
	CALL(cuMemFree, work.terms);
	CALL(cuMemFreeHost, work.staging);
	if (work.uses_managed)
		CALL(cuMemFree, work.managed);
	CALL(cuModuleUnload, work.module);
	CALL(cuDevicePrimaryCtxRelease, work.device);
}

static const char *is_open(const char *path)
{
	bool is_found = false;
	glob_t links;

	if (glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &links))
		return "false";
	for (size_t i = 0; !is_found && i < links.gl_pathc; i++) {
		char target[PATH_MAX] = "";

		is_found =
			readlink(links.gl_pathv[i], target, sizeof(target) - 1) > 0 && !strcmp(target, path);
	}
	globfree(&links);
	return is_found ? "true" : "false";
}

/* The rows that the report should have. */
static void print_work(size_t array_bytes)
{
	for (int is_managed = 0; is_managed <= work.uses_managed; is_managed++)
		printf("%s{\"name\": \"stream_add\", \"grid\": [%d, 1, 1], \"block\": [%d, 1, 1], \"count\": %" PRIu64
		       "}",
		       is_managed ? ", " : "\"kernels\": [",
		       (is_managed ? MANAGED_ELEMENTS : ELEMENTS) / BLOCK_THREADS, BLOCK_THREADS,
		       is_managed ? 1 : work.launch_count);
	printf("], \"copies\": [{\"direction\": \"host-to-device\", \"pinned\": true, \"bytes\": %zu}, "
	       "{\"direction\": \"device-to-host\", \"pinned\": true, \"bytes\": %zu}, "
	       "{\"direction\": \"set\", \"bytes\": %zu}], ",
	       array_bytes, array_bytes, array_bytes + sizeof(float));
}

static void print_account(void)
{
	size_t array_bytes = ELEMENTS * sizeof(float);

	printf("{\"result\": \"all sums correct\", \"device\": \"%s\", \"driver_version\": %d, \"pid\": %d, "
	       "\"compute_cpu_ns\": %" PRIu64 ", \"launch_ns\": %.1f, \"query_ns\": %.1f, "
	       "\"nvidiactl\": %s, \"nvidia-uvm\": %s, ",
	       work.device_name, work.driver_version, getpid(), work.compute_cpu_ns, work.launch_ns,
	       work.query_ns, is_open("/dev/nvidiactl"), is_open("/dev/nvidia-uvm"));
	printf("\"idle_ns\": %" PRIu64 ", \"compute_ns\": %" PRIu64 ", ", work.idle_ns, work.compute_ns);
	print_work(array_bytes);
	for (size_t i = 0; i < work.launch_count / BATCH_LAUNCHES; i++)
		printf("%s%" PRIu64, i ? ", " : "\"steps_ns\": [", work.batches_ns[i]);
	printf("], \"bytes\": {\"device\": %zu, \"pinned\": %zu, \"managed\": %zu}, \"calls\": [",
	       2 * array_bytes, array_bytes, work.uses_managed * sizeof(float) * MANAGED_ELEMENTS);
	account_print();
	work.bounds_ns[PHASE_EXIT][0] = gp_now_ns();
	for (enum phase phase = PHASE_STARTUP; phase < PHASE_COUNT; phase++)
		printf("%s\"%s\": [%" PRIu64 ", %" PRIu64 "]", phase ? ", " : "], \"bounds_ns\": {",
		       phase_names[phase], work.bounds_ns[phase][0], work.bounds_ns[phase][1]);
	puts("}}");
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "device";

	work.bounds_ns[PHASE_STARTUP][1] = gp_now_ns();
	work.uses_managed = !strcmp(mode, "managed");
	/* Every run then compiles the kernel, and none writes to the user's home. */
	setenv("CUDA_CACHE_DISABLE", "1", 1);
	driver_load();

	current_phase = PHASE_INIT;
	BOUND(PHASE_INIT, FIND(cuDriverGetVersion, &work.driver_version));
	open_device();
	if (!strcmp(mode, "name"))
		return puts(work.device_name) < 0;
	ask_as_a_runtime();
	prepare_device();

	current_phase = PHASE_STEADY;
	BOUND(PHASE_STEADY, CALL(cuMemsetD8, work.sums, 0, ELEMENTS * sizeof(float)));
	launch_kernels();
	if (work.uses_managed)
		use_managed_memory();
	pause_gpu();
	CALL(cuMemsetD8, work.sums, 0, sizeof(float));
	BOUND(PHASE_TEARDOWN, CALL(cuCtxSynchronize, ));

	current_phase = PHASE_TEARDOWN;
	close_device();
	print_account();
	return 0;
}
