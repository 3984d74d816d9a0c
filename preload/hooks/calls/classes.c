#include "calls/classes.h"

#include <string.h>

#include "calls/patterns.h"

/* clang-format off */
#define SETUP { GP_CALL_SETUP, GP_TRAIT_PREPARES | GP_TRAIT_SITE }
#define MODULE { GP_CALL_MODULE, GP_TRAIT_PREPARES | GP_TRAIT_SITE }
#define ALLOCATION { GP_CALL_ALLOCATION, GP_TRAIT_PREPARES | GP_TRAIT_SITE }
#define FREE { GP_CALL_FREE, 0 }
#define WORK(class) { GP_CALL_##class, GP_TRAIT_SUBMITS }
#define BLOCKING_COPY { GP_CALL_COPY, GP_TRAIT_SUBMITS | GP_TRAIT_COMPLETES }
#define WAIT { GP_CALL_WAIT, GP_TRAIT_COMPLETES }
#define END_CONTEXT { GP_CALL_DESTROY, GP_TRAIT_SITE | GP_TRAIT_SWITCHES }
#define UNLOAD { GP_CALL_DESTROY, GP_TRAIT_SITE }
#define OTHER(trait) { GP_CALL_OTHER, GP_TRAIT_##trait }
/* clang-format on */

/* Patterns are for what follows "cu" or "cuda". The first match decides, so
 * that a name which is newer than this table still finds its family. */
static const struct {
	struct gp_call_nature nature;
	char patterns[176];
} rules[] = {
	{ SETUP, "Init InitDevice SetDevice CtxCreate GLCtxCreate VDPAUCtxCreate GreenCtxCreate "
		 "DevicePrimaryCtxRetain CtxAttach GLInit GLSetGLDevice VDPAUSetVDPAUDevice" },
	{ SETUP, "GraphInstantiate* *EnablePeerAccess" },
	{ MODULE, "ModuleLoad* ModuleGetFunction LibraryLoad* LibraryGetKernel LibraryGetModule "
		  "KernelGetFunction FuncLoad LinkCreate LinkAdd* LinkComplete" },
	{ MODULE, "ModuleGetGlobal ModuleEnumerateFunctions LibraryGetGlobal LibraryGetManaged "
		  "LibraryGetUnifiedFunction LibraryEnumerateKernels" },
	{ ALLOCATION, "MemAlloc* Malloc* MemHostAlloc HostAlloc MemHostRegister HostRegister MemCreate "
		      "ArrayCreate Array3DCreate MipmappedArrayCreate" },
	{ FREE, "MemFree* Free* MemHostUnregister HostUnregister MemRelease ArrayDestroy "
		"MipmappedArrayDestroy" },
	{ WORK(LAUNCH), "Launch* GraphLaunch" },
	{ WORK(COPY), "Memcpy*Async Memset* MemBatchDecompressAsync" },
	{ BLOCKING_COPY, "Memcpy*" },
	{ WORK(PREFETCH), "MemPrefetch* MemDiscardAndPrefetch*" },
	{ WORK(ENQUEUE), "StreamWriteValue* StreamWaitValue* StreamBatchMemOp StreamAddCallback GraphUpload "
			 "*ExternalSemaphoresAsync MemDiscard* MemMapArrayAsync" },
	{ WAIT, "*Synchronize *FlushGPUDirectRDMAWrites" },
	{ OTHER(POLLS), "StreamQuery EventQuery" },
	{ END_CONTEXT, "CtxDestroy CtxDetach GreenCtxDestroy DevicePrimaryCtxRelease DevicePrimaryCtxReset "
		       "DeviceReset ThreadExit" },
	{ UNLOAD, "ModuleUnload LibraryUnload" },
	{ OTHER(PREPARES), "DeviceGet* DeviceTotalMem GetDeviceCount GetDeviceProperties DriverGetVersion "
			   "RuntimeGetVersion GetProcAddress StreamCreate* EventCreate*" },
	{ OTHER(PREPARES), "MemAddressReserve MemMap MemSetAccess MemPoolCreate IpcOpen* Import* "
			   "StreamAttachMemAsync" },
	{ OTHER(SWITCHES), "ProfilerStart ProfilerStop StreamBeginCapture* StreamEndCapture" },
	{ OTHER(WIDE), "EGLStreamProducerPresentFrame" },
};

/* These return a text, a structure, or the error of an earlier call. */
static const char runtime_calls_without_status[] = "GetError* GetLastError PeekAtLastError CreateChannelDesc";

struct gp_call_nature gp_call_nature(const char *name)
{
	name += strspn(name, "_");

	bool in_runtime = !strncmp(name, "cuda", 4);
	const char *rest = name + strnlen(name, in_runtime ? 4 : 2);

	if (in_runtime && gp_patterns_match(runtime_calls_without_status, rest))
		return (struct gp_call_nature)OTHER(NO_STATUS);
	for (size_t i = 0; i < sizeof(rules) / sizeof(rules[0]); i++)
		if (gp_patterns_match(rules[i].patterns, rest))
			return rules[i].nature;
	return (struct gp_call_nature){ GP_CALL_OTHER, 0 };
}

size_t gp_length_without_stream(const char *symbol)
{
	size_t length = strlen(symbol);
	const char *suffix = length > 5 ? symbol + length - 5 : "";

	return !strcmp(suffix, "_ptsz") || !strcmp(suffix, "_ptds") ? length - 5 : length;
}

size_t gp_length_without_version(const char *symbol)
{
	size_t length = gp_length_without_stream(symbol);
	size_t digits = length;

	while (digits && symbol[digits - 1] >= '0' && symbol[digits - 1] <= '9')
		digits--;
	return digits < length && digits > 2 && !memcmp(symbol + digits - 2, "_v", 2) ? digits - 2 : length;
}
