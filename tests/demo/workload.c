/*
 * The example workload: a streaming kernel over device or managed memory. The kernel is PTX, loaded
 * through the driver API, so the program builds without nvcc and runs on any NVIDIA GPU.
 */
#include <cuda.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "selftest/jobs/kernel.h"

#define BLOCK_THREADS 256
/* Keeps each step visible in the call sites of a report. */
#define STEP static __attribute__((noinline))

static const char usage[] =
	"usage: workload [--mode device|uvm] [--iterations N] [--size BYTES[K|M|G]] [--prefetch]\n"
	"Adds one array to another N times. Defaults: device, 100 iterations, 1M for each array.\n";

struct workload {
	bool managed;
	bool prefetch;
	uint64_t iterations;
	uint64_t count;
	size_t size_bytes;
	CUdevice device;
	char device_name[128];
	CUmodule module;
	CUfunction kernel;
	CUdeviceptr sums, terms;
	float *staging;
};

#define TRY(call) require(call, #call)

static void require(CUresult result, const char *call)
{
	const char *name = NULL;

	if (result == CUDA_SUCCESS)
		return;
	cuGetErrorName(result, &name);
	fprintf(stderr, "workload: %s failed with %d (%s)\n", call, result, name ? name : "unknown");
	exit(1);
}

static void refuse(const char *option, const char *value)
{
	fprintf(stderr, "workload: bad value '%s' for %s\n%s", value, option, usage);
	exit(2);
}

static uint64_t parse_amount(const char *option, const char *text, const char *suffixes, uint64_t least,
			     uint64_t most)
{
	char *end;

	errno = 0;
	uint64_t value = strtoull(text, &end, 10);
	const char *suffix = *end ? strchr(suffixes, *end) : NULL;
	unsigned shift = suffix ? 10 * (suffix - suffixes + 1) : 0;

	if (errno || *text < '0' || *text > '9' || end[suffix ? 1 : 0] || value > most >> shift ||
	    value << shift < least)
		refuse(option, text);
	return value << shift;
}

static void parse_options(struct workload *work, int argc, char **argv)
{
	static const struct option options[] = {
		{ "mode", required_argument, NULL, 'm' }, { "iterations", required_argument, NULL, 'i' },
		{ "size", required_argument, NULL, 's' }, { "prefetch", no_argument, NULL, 'p' },
		{ "help", no_argument, NULL, 'h' },	  { 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
		switch (option) {
		case 'm':
			work->managed = strcmp(optarg, "uvm") == 0;
			if (!work->managed && strcmp(optarg, "device") != 0)
				refuse("--mode", optarg);
			break;
		case 'i':
			/* A float counts exactly up to 2^24. */
			work->iterations = parse_amount("--iterations", optarg, "", 0, 1 << 24);
			break;
		case 's':
			work->size_bytes = parse_amount("--size", optarg, "KMG", sizeof(float), 1ULL << 40);
			break;
		case 'p':
			work->prefetch = true;
			break;
		default:
			fputs(usage, option == 'h' ? stdout : stderr);
			exit(option == 'h' ? 0 : 2);
		}
	}
	if (optind < argc)
		refuse("an option", argv[optind]);
	work->count = work->size_bytes / sizeof(float);
}

STEP void open_device(struct workload *work)
{
	CUcontext context;

	TRY(cuInit(0));
	TRY(cuDeviceGet(&work->device, 0));
	TRY(cuDeviceGetName(work->device_name, sizeof(work->device_name), work->device));
	TRY(cuDevicePrimaryCtxRetain(&context, work->device));
	TRY(cuCtxSetCurrent(context));
}

STEP void load_kernel(struct workload *work)
{
	TRY(cuModuleLoadData(&work->module, kernel_ptx));
	TRY(cuModuleGetFunction(&work->kernel, work->module, "stream_add"));
}

STEP void allocate_arrays(struct workload *work)
{
	if (work->managed) {
		TRY(cuMemAllocManaged(&work->sums, work->size_bytes, CU_MEM_ATTACH_GLOBAL));
		TRY(cuMemAllocManaged(&work->terms, work->size_bytes, CU_MEM_ATTACH_GLOBAL));
	} else {
		TRY(cuMemAlloc(&work->sums, work->size_bytes));
		TRY(cuMemAlloc(&work->terms, work->size_bytes));
		TRY(cuMemAllocHost((void **)&work->staging, work->size_bytes));
	}
}

static CUresult prefetch(const struct workload *work, CUdeviceptr array)
{
#if CUDA_VERSION >= 13000
	CUmemLocation location = { .type = CU_MEM_LOCATION_TYPE_DEVICE, .id = work->device };

	return cuMemPrefetchAsync(array, work->size_bytes, location, 0, NULL);
#else
	return cuMemPrefetchAsync(array, work->size_bytes, work->device, NULL);
#endif
}

STEP void fill_array(const struct workload *work, CUdeviceptr array, float value)
{
	float *values = work->managed ? (float *)array : work->staging;

	for (uint64_t i = 0; i < work->count; i++)
		values[i] = value;
	if (!work->managed)
		TRY(cuMemcpyHtoD(array, values, work->size_bytes));
	else if (work->prefetch)
		TRY(prefetch(work, array));
}

STEP void run_iterations(struct workload *work)
{
	void *parameters[] = { &work->sums, &work->terms, &work->count };
	unsigned blocks = (work->count + BLOCK_THREADS - 1) / BLOCK_THREADS;

	for (uint64_t i = 0; i < work->iterations; i++)
		TRY(cuLaunchKernel(work->kernel, blocks, 1, 1, BLOCK_THREADS, 1, 1, 0, NULL, parameters,
				   NULL));
	TRY(cuCtxSynchronize());
}

STEP uint64_t count_wrong_sums(const struct workload *work)
{
	float *sums = work->managed ? (float *)work->sums : work->staging;
	uint64_t wrong = 0;

	if (!work->managed)
		TRY(cuMemcpyDtoH(sums, work->sums, work->size_bytes));
	for (uint64_t i = 0; i < work->count; i++)
		wrong += sums[i] != (float)work->iterations;
	return wrong;
}

STEP void close_device(const struct workload *work)
{
	TRY(cuMemFree(work->sums));
	TRY(cuMemFree(work->terms));
	if (!work->managed)
		TRY(cuMemFreeHost(work->staging));
	TRY(cuModuleUnload(work->module));
	TRY(cuDevicePrimaryCtxRelease(work->device));
}

int main(int argc, char **argv)
{
	struct workload work = { .iterations = 100, .size_bytes = 1 << 20 };

	parse_options(&work, argc, argv);
	open_device(&work);
	load_kernel(&work);
	allocate_arrays(&work);
	fill_array(&work, work.sums, 0);
	fill_array(&work, work.terms, 1);
	run_iterations(&work);
	uint64_t wrong = count_wrong_sums(&work);
	close_device(&work);

	printf("workload: %" PRIu64 " iterations over %zu bytes of %s memory on %s: %s\n", work.iterations,
	       work.size_bytes, work.managed ? "managed" : "device", work.device_name,
	       wrong ? "WRONG SUMS" : "correct");
	return wrong ? 1 : 0;
}
