/* Another tool's preload, which wraps some of the same functions and uses them in its constructor. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */

static int driver_lookups;
static int threads;

static void *real_dlsym(void *handle, const char *name)
{
	void *(*real)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");

	if (!real)
		real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
	if (!real)
		real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
	return real(handle, name);
}

void *dlsym(void *restrict handle, const char *restrict name)
{
	driver_lookups += !strcmp(name, "cuInit");
	return real_dlsym(handle, name);
}

int pthread_create(pthread_t *restrict thread, const pthread_attr_t *restrict attributes,
		   void *(*body)(void *), void *restrict argument)
{
	__typeof__(pthread_create) *next = real_dlsym(RTLD_NEXT, "pthread_create");

	threads++;
	return next(thread, attributes, body, argument);
}

__attribute__((constructor)) static void begin(void)
{
	ioctl(-1, FIONREAD, NULL);
}

__attribute__((destructor)) static void end(void)
{
	printf("saw %d lookups of cuInit and %d threads\n", driver_lookups, threads);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
