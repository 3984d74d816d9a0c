/* Initialisation, devices and the names of errors. */
#include "driver.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int device_count(void)
{
	unsigned long count = setting("STANDIN_DEVICES", 1);

	return (int)(count < MAX_DEVICES ? count : MAX_DEVICES);
}

bool device_exists(CUdevice device)
{
	return device >= 0 && device < device_count();
}

static void *handle_events(void *unused)
{
	pthread_setname_np(pthread_self(), "cuda-EvtHandlr");
	for (;;)
		pause();
	return unused;
}

CUresult cuInit(unsigned flags)
{
	static atomic_bool started;
	pthread_t thread;

	ENTER(cuInit);
	if (flags)
		return CUDA_ERROR_INVALID_VALUE;
	if (!device_count())
		return CUDA_ERROR_NO_DEVICE;
	if (atomic_exchange(&started, true))
		return CUDA_SUCCESS;
	ioctls_initialise();
	memory_reserve(setting("STANDIN_RESERVE_MB", 0) << 20);
	if (setting("STANDIN_THREAD", 0) && pthread_create(&thread, NULL, handle_events, NULL) != 0)
		return CUDA_ERROR_OPERATING_SYSTEM;
	return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
	ENTER(cuDriverGetVersion);
	*version = CUDA_VERSION;
	return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
	ENTER(cuGetErrorName);
	switch (error) {
#define NAME(code)             \
	case code:             \
		*name = #code; \
		return CUDA_SUCCESS
		NAME(CUDA_SUCCESS);
		NAME(CUDA_ERROR_INVALID_VALUE);
		NAME(CUDA_ERROR_OUT_OF_MEMORY);
		NAME(CUDA_ERROR_NO_DEVICE);
		NAME(CUDA_ERROR_INVALID_DEVICE);
		NAME(CUDA_ERROR_INVALID_CONTEXT);
		NAME(CUDA_ERROR_NOT_FOUND);
		NAME(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
	default:
		*name = NULL;
		return CUDA_ERROR_INVALID_VALUE;
	}
}

CUresult cuDeviceGetCount(int *count)
{
	ENTER(cuDeviceGetCount);
	*count = device_count();
	return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
	ENTER(cuDeviceGet);
	if (!device_exists(ordinal))
		return CUDA_ERROR_INVALID_DEVICE;
	*device = ordinal;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
	ENTER(cuDeviceGetName);
	if (!device_exists(device))
		return CUDA_ERROR_INVALID_DEVICE;
	snprintf(name, size, "stand-in driver (not a GPU)");
	return CUDA_SUCCESS;
}

/* Of CUDA_VISIBLE_DEVICES, only single digits are understood, and only here. */
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
	const char *visible = getenv("CUDA_VISIBLE_DEVICES");

	if (!device_exists(device) || (visible && strlen(visible) <= 2 * (size_t)device))
		return CUDA_ERROR_INVALID_DEVICE;
	for (size_t i = 0; i < sizeof(uuid->bytes); i++)
		uuid->bytes[i] = (char)i;
	uuid->bytes[0] = (char)(STANDIN_UUID_START + (visible ? visible[2 * (size_t)device] - '0' : device));
	return CUDA_SUCCESS;
}

ONLY_BEHAVES(cuProfilerStart, cuProfilerStart, (void))
ONLY_BEHAVES(cuProfilerStop, cuProfilerStop, (void))
