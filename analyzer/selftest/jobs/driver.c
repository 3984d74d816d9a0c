#include "selftest/jobs/driver.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "gp_clock.h"

struct driver driver;
enum phase current_phase;
const char *const phase_names[] = { "startup", "init", "steady", "teardown", "exit" };

#define AS_NAME(name, suffix) #name,
static const char *const call_names[] = { DRIVER_CALLS(AS_NAME) };

static struct tally {
	_Atomic uint64_t count, refusals, wall_ns, ioctl_count;
} tallies[CALL_COUNT][PHASE_COUNT];

static void *library;
static int (*next_ioctl)(int, unsigned long, ...);
static _Thread_local uint64_t ioctl_count;

/* A program's symbols come before a preload's, so the driver's requests pass here on their way to gpuprof. */
int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;

	va_start(arguments, request);

	void *argument = va_arg(arguments, void *);

	va_end(arguments);
	if (!next_ioctl)
		next_ioctl = dlsym(RTLD_NEXT, "ioctl");
	ioctl_count++;
	return next_ioctl(fd, request, argument);
}

static void *find_function(const char *symbol)
{
	void *function = dlsym(library, symbol);

	if (function)
		return function;
	fprintf(stderr, "libcuda.so.1 lacks %s; this needs a driver for CUDA 11.3 or later\n", symbol);
	exit(NO_GPU);
}

void driver_load(void)
{
	library = dlopen("libcuda.so.1", RTLD_NOW);
	if (!library) {
		fprintf(stderr, "NVIDIA's driver cannot be loaded (%s)\n", dlerror());
		exit(NO_GPU);
	}
#define AS_LOAD(name, suffix) driver.name##_function = find_function(#name #suffix);
	DRIVER_CALLS(AS_LOAD)
}

struct moment moment_now(void)
{
	return (struct moment){ gp_now_ns(), ioctl_count };
}

CUresult account_add(enum call call, uint64_t count, struct moment since, CUresult result)
{
	struct tally *tally = &tallies[call][current_phase];

	tally->wall_ns += gp_now_ns() - since.time_ns;
	tally->ioctl_count += ioctl_count - since.ioctl_count;
	tally->count += count;
	if (result)
		tally->refusals += count;
	return result;
}

void require(enum call call, CUresult result, int status)
{
	if (!result)
		return;

	__typeof__(&cuGetErrorName) get_name = find_function("cuGetErrorName");
	const char *name = NULL;

	get_name(result, &name);
	fprintf(stderr, "%s failed with %d (%s)\n", call_names[call], result, name ? name : "unknown");
	exit(status);
}

void account_print(void)
{
	const char *separator = "";

	for (enum call call = 0; call < CALL_COUNT; call++) {
		for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
			const struct tally *tally = &tallies[call][phase];

			if (!tally->count)
				continue;
			printf("%s{\"name\": \"%s\", \"phase\": \"%s\", \"count\": %" PRIu64
			       ", \"refusals\": %" PRIu64 ", \"wall_ns\": %" PRIu64 ", \"ioctls\": %" PRIu64
			       "}",
			       separator, call_names[call], phase_names[phase], tally->count, tally->refusals,
			       tally->wall_ns, tally->ioctl_count);
			separator = ", ";
		}
	}
}
