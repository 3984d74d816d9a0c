/* Streams, events and waits. */
#include "runtime.h"

cudaError_t cudaDeviceSynchronize(void)
{
	FORWARD(driver.cuCtxSynchronize());
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
	FORWARD(driver.cuCtxGetStreamPriorityRange(least, greatest));
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
	FORWARD(driver.cuStreamCreateWithPriority(stream, flags, 0));
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority)
{
	FORWARD(driver.cuStreamCreateWithPriority(stream, flags, priority));
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
	FORWARD(driver.cuStreamDestroy(stream));
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority)
{
	FORWARD(driver.cuStreamGetPriority(stream, priority));
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
	FORWARD(driver.cuStreamQuery(stream));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
	FORWARD(driver.cuStreamSynchronize(stream));
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
	FORWARD(driver.cuStreamWaitEvent(stream, event, flags));
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status)
{
	FORWARD(driver.cuStreamIsCapturing(stream, (CUstreamCaptureStatus *)status));
}

/* The parameters after the status are filled only during a capture. */
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
				     unsigned long long *id
#if CUDART_VERSION >= 13000
				     ,
				     cudaGraph_t *graph, const cudaGraphNode_t **nodes,
				     const cudaGraphEdgeData **edges, size_t *count
#elif CUDART_VERSION >= 12000
				     ,
				     cudaGraph_t *graph, const cudaGraphNode_t **nodes, size_t *count
#endif
)
{
	FORWARD(driver.cuStreamIsCapturing(stream, (CUstreamCaptureStatus *)status));
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode)
{
	static __thread enum cudaStreamCaptureMode current;
	enum cudaStreamCaptureMode former = current;

	current = *mode;
	*mode = former;
	ANSWER(cudaSuccess);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
	FORWARD(driver.cuEventCreate(event, flags));
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
	FORWARD(driver.cuEventDestroy(event));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
	FORWARD(driver.cuEventRecord(event, stream));
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags)
{
	FORWARD(driver.cuEventRecord(event, stream));
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
	FORWARD(driver.cuEventQuery(event));
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
	FORWARD(driver.cuEventSynchronize(event));
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
	FORWARD(driver.cuEventElapsedTime(milliseconds, start, end));
}
