/* Streams, events and waits. Work is done at once, so there is never anything to wait for. */
#include "driver.h"
#include <stdlib.h>

struct CUevent_st {
	_Atomic int64_t recorded_ns;
};

void *new_handle(void)
{
	static atomic_uintptr_t latest = 0x1000;

	return (void *)atomic_fetch_add(&latest, 16);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
	ENTER(cuStreamCreate);
	*stream = new_handle();
	return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
	ENTER(cuStreamCreateWithPriority);
	*stream = new_handle();
	return CUDA_SUCCESS;
}

CUresult cuStreamGetPriority(CUstream stream, int *priority)
{
	ENTER(cuStreamGetPriority);
	*priority = 0;
	return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
	ENTER(cuCtxGetStreamPriorityRange);
	*least = 0;
	*greatest = -5;
	return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
	ENTER(cuStreamIsCapturing);
	*status = CU_STREAM_CAPTURE_STATUS_NONE;
	return CUDA_SUCCESS;
}

ONLY_BEHAVES(cuStreamDestroy, cuStreamDestroy_v2, (CUstream stream))
ONLY_BEHAVES(cuStreamBeginCapture, cuStreamBeginCapture_v2, (CUstream stream, CUstreamCaptureMode mode))
ONLY_BEHAVES(cuStreamEndCapture, cuStreamEndCapture, (CUstream stream, CUgraph *graph))
ONLY_BEHAVES(cuStreamQuery, cuStreamQuery, (CUstream stream))
ONLY_BEHAVES(cuStreamSynchronize, cuStreamSynchronize, (CUstream stream))
ONLY_BEHAVES(cuStreamWaitEvent, cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags))
ONLY_BEHAVES(cuEventQuery, cuEventQuery, (CUevent event))
ONLY_BEHAVES(cuEventSynchronize, cuEventSynchronize, (CUevent event))

CUresult cuCtxSynchronize(void)
{
	ENTER(cuCtxSynchronize);
	activity_wait();
	return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
	ENTER(cuEventCreate);
	*event = calloc(1, sizeof(**event));
	return *event ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuEventDestroy_v2(CUevent event)
{
	ENTER(cuEventDestroy);
	free(event);
	return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
	ENTER(cuEventRecord);
	if (event)
		event->recorded_ns = (int64_t)standin_now_ns();
	return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
	ENTER(cuEventElapsedTime);
	if (!start->recorded_ns || !end->recorded_ns)
		return CUDA_ERROR_INVALID_HANDLE;
	*milliseconds = (float)(end->recorded_ns - start->recorded_ns) / 1e6F;
	return CUDA_SUCCESS;
}
