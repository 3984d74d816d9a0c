/* Libraries for loader.c. A macro chooses which. */
#include <dlfcn.h>
#include <pthread.h>

#include "scenes.h"

int cuInit(unsigned flags);
int cudaRuntimeGetVersion(int *version);
int plugin_run(unsigned unused);

#if defined(RUNTIME_OF)
/* A runtime of its own, as each Python wheel may bring. */
static char room[RUNTIME_OF << 16]; /* so that no two copies lie at one address */

int cudaRuntimeGetVersion(int *version)
{
	*version = RUNTIME_OF + *(volatile char *)room;
	return 0;
}

#elif defined(USES_RUNTIME)
int plugin_run(unsigned unused)
{
	int version = (int)unused;

	CHECK(!dlopen("/no/such/library", RTLD_NOW));
	CHECK(cudaRuntimeGetVersion(&version) == 0);
#ifndef AMBIGUOUS
	CHECK(dlerror());
#endif
	return version;
}

#elif defined(LOOKS_AROUND)
/* All of these depend on who asks. It is linked to the driver, with $ORIGIN as its search path. */
int plugin_run(unsigned unused)
{
	int (*init)(unsigned) = (int (*)(unsigned))dlsym(RTLD_DEFAULT, "cuInit");

	CHECK(init && !dlerror() && init(unused) == 0 && cuInit(unused) == 0);
	CHECK(dlsym(RTLD_DEFAULT, "plugin_run") == (void *)plugin_run);
	CHECK(!dlsym(RTLD_NEXT, "plugin_run") && dlsym(RTLD_NEXT, "cuInit"));
	CHECK(dlopen("libneighbour.so", RTLD_NOW));
	return 1;
}

#elif defined(CALLS_AT_EDGES)
static void *initialise(void *unused)
{
	CHECK(cuInit(0) == 0);
	return unused;
}

/* Under dlopen, the loader's lock is held until the other thread has made its first call. */
__attribute__((constructor)) static void begin(void)
{
	pthread_t other;

	CHECK(!pthread_create(&other, NULL, initialise, NULL) && !pthread_join(other, NULL));
}

__attribute__((destructor)) static void end(void)
{
	initialise(NULL);
}

int plugin_run(unsigned unused)
{
	return (int)unused;
}

#elif defined(CALLS_FIRST)
/* Linked -z initfirst and loaded last, it starts before every other library. */
__attribute__((constructor)) static void begin(void)
{
	CHECK(cuInit(0) == 0);
}

#elif defined(CALLS_DRIVER)
int plugin_run(unsigned unused)
{
	return cuInit(unused);
}

#elif defined(NEWER_DRIVER)
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#define ENTRY_POINT(name, parameters, effect) \
	int name parameters                   \
	{                                     \
		effect;                       \
		return 0;                     \
	}

static size_t handles;

/* clang-format off */
ENTRY_POINT(cuMemCreate, (size_t *handle), *handle = ++handles)
ENTRY_POINT(cuMemAllocManaged, (size_t *address), *address = 1 << 20)
ENTRY_POINT(cuMemAllocPitch_v2, (size_t *address, size_t *pitch), (*address = 1, *pitch = 512))
ENTRY_POINT(cuMemRelease, (void), )
ENTRY_POINT(cuMemPrefetchBatchAsync_ptsz, (void), )
ENTRY_POINT(cuMemAlloc_v9, (void), )
/* clang-format on */

#elif defined(LOOKALIKES)
int cuMemAlloc = 42;
double cuCubeRoot(double cube);

double cuCubeRoot(double cube)
{
	return cube / 4;
}

#elif defined(INTERPOSES)
/* Another tool's preload, as GPU-sharing layers have: it wraps both cuInit and dlsym. */
static int (*real_init)(unsigned);

#ifdef __x86_64__
#define OLDEST_GLIBC "GLIBC_2.2.5"
#else
#define OLDEST_GLIBC "GLIBC_2.17"
#endif

static void *next_dlsym(void *handle, const char *name)
{
	void *(*next)(void *, const char *) =
		(void *(*)(void *, const char *))dlvsym(RTLD_NEXT, "dlsym", OLDEST_GLIBC);
	void *volatile address = next(handle, name);

	return address;
}

int cuInit(unsigned flags)
{
	if (!real_init)
		real_init = (int (*)(unsigned))next_dlsym(RTLD_NEXT, "cuInit");
	puts("the other preload saw cuInit");
	return real_init(flags);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */
void *dlsym(void *restrict handle, const char *restrict name)
{
	void *address = next_dlsym(handle, name);

	if (!address || strcmp(name, "cuInit") != 0)
		return address;
	real_init = (int (*)(unsigned))address;
	return (void *)cuInit;
}
#endif
