#include "calls/answers.h"

#include <stddef.h>

#include "calls/patterns.h"

/* The driver's names. The runtime gives each number the same meaning, except NOT_INITIALIZED: its 3 is a
 * failed initialisation. */
enum result {
	INVALID_VALUE = 1,
	NOT_INITIALIZED = 3,
	DEINITIALIZED = 4,
	INVALID_CONTEXT = 201,
	UNSUPPORTED_LIMIT = 215,
	NOT_FOUND = 500,
	NOT_READY = 600,
	PEER_ACCESS_ALREADY_ENABLED = 704,
	PEER_ACCESS_NOT_ENABLED = 705,
	PRIMARY_CONTEXT_ACTIVE = 708,
	CONTEXT_IS_DESTROYED = 709,
	HOST_MEMORY_ALREADY_REGISTERED = 712,
	HOST_MEMORY_NOT_REGISTERED = 713,
	NOT_PERMITTED = 800,
	NOT_SUPPORTED = 801,
	STREAM_CAPTURE_IMPLICIT = 906,
	GRAPH_EXEC_UPDATE_FAILURE = 910,
};

#define ASKS_FOR_CONTEXT "cuCtxGetCurrent cuCtxGetDevice cuCtxGetApiVersion cuCtxGetId cuCtxGetFlags"
#define ASKS_OF_POINTER "cuPointerGetAttribute* cuMemGetAddressRange cuMemRetainAllocationHandle"
#define CLEANS_UP "cu*Free* cu*Destroy* cu*Release* cu*Unload cu*Unregister* cuMemUnmap cu*IpcCloseMemHandle"

/* docs/internals/interception.md explains these to users. */
static const struct {
	enum result result;
	char calls[144];
} answers[] = {
	/* Is the work done? */
	{ NOT_READY, "*" },
	/* Is the driver started, and is there a context? Runtimes and MPI libraries ask before they act. */
	{ NOT_INITIALIZED, ASKS_FOR_CONTEXT " cuDevicePrimaryCtxGetState cuDeviceGetCount" },
	{ INVALID_CONTEXT, ASKS_FOR_CONTEXT " cuCtxPopCurrent" },
	{ CONTEXT_IS_DESTROYED, ASKS_FOR_CONTEXT },
	/* Is this the GPU's memory, and of which kind? */
	{ INVALID_VALUE, ASKS_OF_POINTER },
	{ NOT_INITIALIZED, ASKS_OF_POINTER },
	{ INVALID_CONTEXT, ASKS_OF_POINTER },
	{ NOT_FOUND, ASKS_OF_POINTER },
	{ INVALID_VALUE,
	  "cudaPointerGetAttributes cu*HostGetDevicePointer cu*HostGetFlags cu*MemRangeGetAttribute*" },
	/* Is there such a symbol, or a further parameter? */
	{ NOT_FOUND,
	  "cuGetProcAddress cudaGetDriverEntryPoint* cuGetExportTable cuModuleGet* cu*LibraryGet*" },
	{ INVALID_VALUE, "cuGetExportTable cu*GetParamInfo" },
	/* Can this driver or device do it? NCCL asks cuMemCreate for a fabric handle, and then for less. */
	{ INVALID_VALUE, "cu*DeviceGetAttribute" },
	{ NOT_SUPPORTED,
	  "cu*DeviceGet* cuGetExportTable cuMemGetHandleForAddressRange cuMulticastGet* cuMemCreate" },
	{ NOT_PERMITTED, "cuMemCreate" },
	{ UNSUPPORTED_LIMIT, "cu*GetLimit" },
	{ STREAM_CAPTURE_IMPLICIT, "cu*StreamIsCapturing cu*StreamGetCaptureInfo" },
	{ GRAPH_EXEC_UPDATE_FAILURE, "cu*GraphExecUpdate" },
	/* It is so already. */
	{ PEER_ACCESS_ALREADY_ENABLED, "cu*EnablePeerAccess" },
	{ PEER_ACCESS_NOT_ENABLED, "cu*DisablePeerAccess" },
	{ PRIMARY_CONTEXT_ACTIVE, "cuDevicePrimaryCtxSetFlags cudaSetDeviceFlags" },
	{ HOST_MEMORY_ALREADY_REGISTERED, "cu*HostRegister" },
	{ HOST_MEMORY_NOT_REGISTERED, "cu*HostUnregister" },
	/* A destructor ran after the driver or the context had gone. Lost work and allocations still fail. */
	{ DEINITIALIZED, CLEANS_UP },
	{ DEINITIALIZED, "cu*Get* cu*Query cu*Synchronize cu*Reset cuCtx*Current cudaSetDevice" },
	{ CONTEXT_IS_DESTROYED, CLEANS_UP },
};

bool gp_result_is_answer(const char *name, int32_t result)
{
	for (size_t i = 0; i < sizeof(answers) / sizeof(answers[0]); i++)
		if ((int32_t)answers[i].result == result && gp_patterns_match(answers[i].calls, name))
			return true;
	return false;
}

bool gp_result_is_too_late(int32_t result)
{
	return result == DEINITIALIZED || result == CONTEXT_IS_DESTROYED;
}
