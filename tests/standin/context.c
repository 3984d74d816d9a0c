/* Contexts: each device's primary one, those that a program creates, and each thread's stack of them. */
#include "driver.h"
#include <stdlib.h>

/* Never freed, since threads may still have an ended context on their stacks. */
struct CUctx_st {
	CUdevice device;
	atomic_bool is_active;
	atomic_int users; /* of a primary context */
	atomic_uint peer_devices;
};

static struct CUctx_st primaries[MAX_DEVICES];
static __thread struct {
	CUcontext contexts[16];
	size_t depth;
} stack __attribute__((tls_model("initial-exec")));

CUcontext context_current(void)
{
	return stack.depth ? stack.contexts[stack.depth - 1] : NULL;
}

static CUresult push(CUcontext context)
{
	if (stack.depth == COUNT(stack.contexts))
		return CUDA_ERROR_OUT_OF_MEMORY;
	stack.contexts[stack.depth++] = context;
	return CUDA_SUCCESS;
}

static void begin(CUcontext context, CUdevice device)
{
	context->device = device;
	if (!atomic_exchange(&context->is_active, true))
		ioctls_create_context();
}

static void end(CUcontext context)
{
	if (!atomic_exchange(&context->is_active, false))
		return;
	activity_tell((struct standin_activity){ .kind = STANDIN_CONTEXT_END });
	context->peer_devices = 0;
	memory_release_all(context);
	ioctls_destroy_context();
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
	ENTER(cuDevicePrimaryCtxRetain);
	if (!device_exists(device))
		return CUDA_ERROR_INVALID_DEVICE;
	*context = &primaries[device];
	primaries[device].users++;
	begin(*context, device);
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
	ENTER(cuDevicePrimaryCtxRelease);
	if (!device_exists(device))
		return CUDA_ERROR_INVALID_DEVICE;
	if (primaries[device].users == 0)
		return CUDA_ERROR_INVALID_CONTEXT;
	if (--primaries[device].users == 0)
		end(&primaries[device]);
	return CUDA_SUCCESS;
}

/* Those who retained the context must still release it. */
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
	ENTER(cuDevicePrimaryCtxReset);
	if (!device_exists(device))
		return CUDA_ERROR_INVALID_DEVICE;
	end(&primaries[device]);
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *is_active)
{
	ENTER(cuDevicePrimaryCtxGetState);
	if (!device_exists(device))
		return CUDA_ERROR_INVALID_DEVICE;
	*flags = 0;
	*is_active = primaries[device].is_active;
	return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
	ENTER(cuCtxCreate);
	if (!device_exists(device))
		return CUDA_ERROR_INVALID_DEVICE;
	*context = calloc(1, sizeof(**context));
	if (!*context)
		return CUDA_ERROR_OUT_OF_MEMORY;
	begin(*context, device);
	return push(*context);
}

#if CUDA_VERSION >= 12050
CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *parameters, unsigned flags, CUdevice device)
{
	return cuCtxCreate_v2(context, flags, device);
}
#endif

CUresult cuCtxDestroy_v2(CUcontext context)
{
	ENTER(cuCtxDestroy);
	if (!context || !context->is_active)
		return CUDA_ERROR_INVALID_CONTEXT;
	if (context == context_current())
		stack.depth--;
	end(context);
	return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
	ENTER(cuCtxPushCurrent);
	return context ? push(context) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
	ENTER(cuCtxPopCurrent);
	if (context)
		*context = context_current();
	if (!stack.depth)
		return CUDA_ERROR_INVALID_CONTEXT;
	stack.depth--;
	return CUDA_SUCCESS;
}

/* Replaces the top of the stack, and NULL pops it. */
CUresult cuCtxSetCurrent(CUcontext context)
{
	ENTER(cuCtxSetCurrent);
	if (stack.depth)
		stack.depth--;
	return context ? push(context) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
	ENTER(cuCtxGetCurrent);
	*context = context_current();
	return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
	ENTER(cuCtxGetDevice);
	if (!stack.depth)
		return CUDA_ERROR_INVALID_CONTEXT;
	*device = context_current()->device;
	return CUDA_SUCCESS;
}

CUresult cuCtxGetApiVersion(CUcontext context, unsigned *version)
{
	ENTER(cuCtxGetApiVersion);
	if (!context && !stack.depth)
		return CUDA_ERROR_INVALID_CONTEXT;
	*version = 3020;
	return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
	ENTER(cuCtxEnablePeerAccess);
	if (!peer || !stack.depth)
		return CUDA_ERROR_INVALID_CONTEXT;
	unsigned bit = 1U << peer->device;

	return atomic_fetch_or(&context_current()->peer_devices, bit) & bit
		       ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
		       : CUDA_SUCCESS;
}
