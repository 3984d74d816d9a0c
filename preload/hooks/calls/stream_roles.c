#include "calls/stream_roles.h"

#include <string.h>

#include "calls/entries.h"
#include "calls/objects.h"
#include "calls/patterns.h"

#define SYMBOL_BYTES 80
#define NONE GP_NO_ARGUMENT

struct gp_stream_role gp_stream_roles[GP_STUB_LIMIT];

/* Patterns are for a driver's symbol, after "cu" and without _ptsz. Where a new version may move the
 * argument, they name the versions. The first match decides. */
static const struct {
	uint8_t kind;
	uint8_t argument;
	char patterns[126];
} rules[] = {
	{ GP_ROLE_SUBMITS, 0,
	  "LaunchHostFunc* StreamAddCallback StreamWriteValue* StreamWaitValue* StreamBatchMemOp*" },
	{ GP_ROLE_SUBMITS, 1, "GraphLaunch GraphUpload Memcpy2DAsync_v2 Memcpy3DAsync_v2 Memcpy3DPeerAsync" },
	{ GP_ROLE_SUBMITS, 2, "MemMapArrayAsync" },
	{ GP_ROLE_SUBMITS, 3,
	  "MemcpyAsync MemcpyHtoDAsync_v2 MemcpyDtoHAsync_v2 MemcpyDtoDAsync_v2 Memcpy3DBatchAsync_v2" },
	{ GP_ROLE_SUBMITS, 3,
	  "MemsetD8Async MemsetD16Async MemsetD32Async MemPrefetchAsync *ExternalSemaphoresAsync" },
	{ GP_ROLE_SUBMITS, 4,
	  "MemcpyHtoAAsync_v2 MemcpyAtoHAsync_v2 Memcpy3DBatchAsync MemPrefetchAsync_v2" },
	{ GP_ROLE_SUBMITS, 5, "MemcpyPeerAsync MemsetD2D*Async" },
	{ GP_ROLE_SUBMITS, 7, "MemcpyBatchAsync_v2" },
	{ GP_ROLE_SUBMITS, 8, "LaunchKernel LaunchCooperativeKernel MemcpyBatchAsync" },
	{ GP_ROLE_SUBMITS_AS_CONFIGURED, 0, "LaunchKernelEx" },
	{ GP_ROLE_MAY_SUBMIT, NONE, "Memcpy*Async* Memset*Async*" },
	{ GP_ROLE_SUBMITS, NONE, "Memcpy* Memset*" },
	{ GP_ROLE_AWAITS_STREAM, 0, "StreamSynchronize StreamQuery" },
	{ GP_ROLE_AWAITS_EVENT, 0, "EventSynchronize EventQuery" },
	{ GP_ROLE_AWAITS_CONTEXT, NONE, "CtxSynchronize" },
	{ GP_ROLE_AWAITS_CONTEXT, 0, "CtxSynchronize_v2" },
	{ GP_ROLE_RECORDS_EVENT, NONE, "EventRecord" },
	{ GP_ROLE_RECORDS_EVENT, 2, "EventRecordWithFlags" },
	{ GP_ROLE_JOINS_EVENT, 2, "StreamWaitEvent" },
	{ GP_ROLE_CHANGES_EVENT, 0, "EventRecord*" },
	{ GP_ROLE_CHANGES_EVENT, 1, "*CtxRecordEvent*" },
	{ GP_ROLE_MAKES_EVENT, 0, "EventCreate* IpcOpenEventHandle*" },
	{ GP_ROLE_MAKES_STREAM, 1, "StreamCreate StreamCreateWithPriority" },
	{ GP_ROLE_MAKES_STREAM, NONE, "*StreamCreate*" },
	{ GP_ROLE_BEGINS_CAPTURE, 0, "StreamBeginCapture*" },
	{ GP_ROLE_ENDS_CAPTURE, NONE, "StreamEndCapture*" },
	{ GP_ROLE_CHANGES_CONTEXT, NONE,
	  "CtxSetCurrent* CtxPushCurrent* CtxPopCurrent* CtxCreate* CtxDestroy*" },
};

/* Of the calls that are newer than our headers, these are taken to submit nothing. */
static const char harmless[] = "*Get* *Query* *Is* *Create* *Destroy* *Attribute*";

static const char runtime_calls_with_size[] =
	"Memcpy MemcpyAsync Memset MemsetAsync Memcpy*Symbol Memcpy*SymbolAsync";

/* cuGetProcAddress gives one of several functions for a name. Without a match, the version is "_v0". */
static void find_symbol(char symbol[SYMBOL_BYTES], const char *name, const void *function)
{
	static const char versions[][4] = { "", "_v2", "_v3", "_v4" },
			  streams[][6] = { "", "_ptsz", "_ptds" };

	for (size_t v = 0; v < sizeof(versions) / sizeof(versions[0]); v++)
		for (size_t s = 0; s < sizeof(streams) / sizeof(streams[0]); s++) {
			stpcpy(stpcpy(stpcpy(symbol, name), versions[v]), streams[s]);
			if (gp_is_exported(symbol) && gp_objects_find_beside(function, symbol) == function)
				return;
		}
	stpcpy(stpcpy(symbol, name), "_v0");
}

static struct gp_stream_role role_in_driver(const char *name, const char *exported, const void *function)
{
	struct gp_stream_role role = { GP_ROLE_NONE, NONE, GP_STREAM_UNKNOWN, false };
	char symbol[SYMBOL_BYTES];

	if (strlen(exported ? exported : name) + sizeof("_v2_ptsz") > sizeof(symbol))
		return role;
	if (exported)
		stpcpy(symbol, exported);
	else
		find_symbol(symbol, name, function);

	size_t length = gp_length_without_stream(symbol);

	if (!strstr(symbol, "_v0"))
		role.default_stream = symbol[length] ? GP_STREAM_PER_THREAD : GP_STREAM_LEGACY;
	symbol[length] = '\0';
	for (size_t i = 0; !role.kind && i < sizeof(rules) / sizeof(rules[0]); i++)
		if (gp_patterns_match(rules[i].patterns, symbol + strlen("cu"))) {
			role.kind = rules[i].kind;
			role.argument = rules[i].argument;
		}
	return role;
}

struct gp_stream_role gp_stream_role_of(const char *name, struct gp_call_nature nature, const char *symbol,
					const void *function)
{
	const char *bare = name + strspn(name, "_");
	struct gp_stream_role role = { GP_ROLE_NONE, NONE, GP_STREAM_UNKNOWN, false };
	bool submits = nature.traits & GP_TRAIT_SUBMITS;

	if (!strncmp(bare, "cuda", 4)) {
		role.kind = submits						    ? GP_ROLE_RUNTIME_SUBMITS
			    : nature.traits & (GP_TRAIT_COMPLETES | GP_TRAIT_POLLS) ? GP_ROLE_RUNTIME_WAITS
										    : GP_ROLE_NONE;
		role.argument = gp_patterns_match(runtime_calls_with_size, bare + 4) ? 2 : NONE;
	} else if (!strncmp(name, "cu", 2)) {
		bool is_unknown = nature.traits & GP_TRAIT_WIDE && nature.class == GP_CALL_OTHER &&
				  !gp_patterns_match(harmless, name);

		role = role_in_driver(name, symbol, function);
		if (!role.kind && (submits || is_unknown))
			role.kind = GP_ROLE_MAY_SUBMIT;
	}
	role.is_plain_copy = submits && nature.traits & GP_TRAIT_COMPLETES;
	return role;
}
