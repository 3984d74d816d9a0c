#include "calls/decoders.h"

#include <errno.h>
#include <string.h>

#include "calls/contexts.h"
#include "calls/entries.h"
#include "calls/nesting.h"
#include "calls/objects.h"
#include "calls/places.h"
#include "calls/pools.h"

/* The arguments, in order. */
enum signature {
	UNKNOWN,       /* another version of a call that handles memory */
	LOOKUP,	       /* name, where the function goes */
	CONTEXT,       /* as its enum gp_context_change says */
	POOL_NEW,      /* where the pool goes, CUmemPoolProps */
	POOL_FOUND,    /* where the pool goes, CUmemLocation, CUmemAllocationType */
	POOL_END,      /* pool */
	OUT_POOLED,    /* where the address goes, size; it outlives its context */
	OUT_FROM_POOL, /* the same, pool */
	OUT_SIZE,      /* where the address goes, size */
	OUT_FLAGS,     /* the same, flags */
	OUT_PITCH,     /* where the address goes, where the pitch goes, width, height */
	OUT_HANDLE,    /* where the handle goes, size, CUmemAllocationProp */
	RANGE,	       /* address, size */
	RANGE_FLAGS,
	MAPPING,	/* address, size, offset, handle */
	OUT_BY_ADDRESS, /* where a handle goes, an address that it is mapped at */
	RANGES,		/* addresses, sizes, count */
	ADDRESS,
	HANDLE,
};

#define ALLOCATES(signature, kind) signature, GP_MEMORY_ALLOCATE, GP_MEMORY_##kind
#define DOES(signature, action) signature, GP_MEMORY_##action, 0
#define CHANGES(change) CONTEXT, GP_CONTEXT_##change, 0

/* Symbols are without _ptsz, which changes no signature. A runtime symbol's must hold in every release. */
static const struct decoder {
	char symbol[36];
	uint8_t signature;
	uint8_t action;
	uint8_t kind;
} decoders[] = {
	{ "", UNKNOWN, 0, 0 },
	{ "", UNKNOWN, 0, 0 },
	{ "cuGetProcAddress", LOOKUP, 0, 0 },
	{ "cuGetProcAddress_v2", LOOKUP, 0, 0 },
	{ "cuCtxCreate", CHANGES(CREATE) },
	{ "cuCtxDestroy", CHANGES(DESTROY) },
	{ "cuCtxSetCurrent", CHANGES(SET) },
	{ "cuCtxPushCurrent", CHANGES(PUSH) },
	{ "cuCtxPopCurrent", CHANGES(POP) },
	{ "cuDevicePrimaryCtxRetain", CHANGES(RETAIN) },
	{ "cuDevicePrimaryCtxRelease", CHANGES(RELEASE) },
	{ "cuDevicePrimaryCtxReset", CHANGES(RESET) },
	{ "cuMemPoolCreate", POOL_NEW, 0, 0 },
	{ "cuMemGetDefaultMemPool", POOL_FOUND, 0, 0 },
	{ "cuMemGetMemPool", POOL_FOUND, 0, 0 },
	{ "cuMemPoolDestroy", POOL_END, 0, 0 },
	{ "cudaMemPoolCreate", POOL_NEW, 0, 0 },
	{ "cudaMemGetDefaultMemPool", POOL_FOUND, 0, 0 },
	{ "cudaMemGetMemPool", POOL_FOUND, 0, 0 },
	{ "cudaMemPoolDestroy", POOL_END, 0, 0 },
	{ "cuMemAllocManaged", ALLOCATES(OUT_FLAGS, MANAGED) },
	{ "cudaMallocManaged", ALLOCATES(OUT_FLAGS, MANAGED) },
	{ "cuMemAlloc_v2", ALLOCATES(OUT_SIZE, DEVICE) },
	{ "cuMemAllocAsync", ALLOCATES(OUT_POOLED, DEVICE) },
	{ "cuMemAllocFromPoolAsync", ALLOCATES(OUT_FROM_POOL, DEVICE) },
	{ "cuMemAllocPitch_v2", ALLOCATES(OUT_PITCH, DEVICE) },
	{ "cuMemCreate", ALLOCATES(OUT_HANDLE, DEVICE) },
	{ "cudaMalloc", ALLOCATES(OUT_SIZE, DEVICE) },
	{ "cudaMallocAsync", ALLOCATES(OUT_POOLED, DEVICE) },
	{ "cudaMallocFromPoolAsync", ALLOCATES(OUT_FROM_POOL, DEVICE) },
	{ "cudaMallocPitch", ALLOCATES(OUT_PITCH, DEVICE) },
	{ "cuMemAllocHost_v2", ALLOCATES(OUT_SIZE, PINNED) },
	{ "cuMemHostAlloc", ALLOCATES(OUT_FLAGS, PINNED) },
	{ "cuMemHostRegister", ALLOCATES(RANGE_FLAGS, PINNED) },
	{ "cuMemHostRegister_v2", ALLOCATES(RANGE_FLAGS, PINNED) },
	{ "cudaMallocHost", ALLOCATES(OUT_SIZE, PINNED) },
	{ "cudaHostAlloc", ALLOCATES(OUT_FLAGS, PINNED) },
	{ "cudaHostRegister", ALLOCATES(RANGE_FLAGS, PINNED) },
	{ "cuMemFree_v2", DOES(ADDRESS, FREE) },
	{ "cuMemFreeAsync", DOES(ADDRESS, FREE) },
	{ "cuMemFreeHost", DOES(ADDRESS, FREE) },
	{ "cuMemHostUnregister", DOES(ADDRESS, FREE) },
	{ "cuMemRelease", DOES(HANDLE, FREE) },
	{ "cuMemMap", DOES(MAPPING, MAP) },
	{ "cuMemUnmap", DOES(RANGE, UNMAP) },
	{ "cuMemRetainAllocationHandle", DOES(OUT_BY_ADDRESS, RETAIN) },
	{ "cudaFree", DOES(ADDRESS, FREE) },
	{ "cudaFreeAsync", DOES(ADDRESS, FREE) },
	{ "cudaFreeHost", DOES(ADDRESS, FREE) },
	{ "cudaHostUnregister", DOES(ADDRESS, FREE) },
	{ "cuMemPrefetchAsync", DOES(RANGE, PREFETCH) },
	{ "cuMemPrefetchAsync_v2", DOES(RANGE, PREFETCH) },
	{ "cuMemPrefetchBatchAsync", DOES(RANGES, PREFETCH) },
	{ "cuMemDiscardAndPrefetchBatchAsync", DOES(RANGES, PREFETCH) },
	{ "cudaMemPrefetchAsync", DOES(RANGE, PREFETCH) },
	{ "cudaMemPrefetchAsync_v2", DOES(RANGE, PREFETCH) },
	{ "cuMemAdvise", DOES(RANGE, ADVISE) },
	{ "cuMemAdvise_v2", DOES(RANGE, ADVISE) },
	{ "cudaMemAdvise", DOES(RANGE, ADVISE) },
	{ "cudaMemAdvise_v2", DOES(RANGE, ADVISE) },
};

enum {
	OTHER_VERSION = 1,
	FIRST_NAMED = 2,
	DECODER_COUNT = sizeof(decoders) / sizeof(decoders[0]),
};

/* The start of CUmemAllocationProp, and of CUmemPoolProps. */
struct allocation_properties {
	uint32_t type;
	uint32_t handle_types;
	uint32_t location_type;
};

static bool is_version_of(const struct decoder *decoder, const char *name, size_t length)
{
	return !strncmp(decoder->symbol, name, length) &&
	       gp_length_without_version(decoder->symbol) == length;
}

/* Every version of cuGetProcAddress, and of a call on contexts or pools, has begun with the same arguments.
 */
static uint8_t for_other_version(uint8_t sibling)
{
	return gp_decoder_is_for_memory(sibling) ? OTHER_VERSION : sibling;
}

uint8_t gp_decoder_of_symbol(const char *symbol)
{
	size_t length = gp_length_without_stream(symbol);
	size_t name_length = gp_length_without_version(symbol);
	uint8_t sibling = 0;

	for (unsigned i = FIRST_NAMED; i < DECODER_COUNT; i++) {
		if (!is_version_of(&decoders[i], symbol, name_length))
			continue;
		if (strlen(decoders[i].symbol) == length && !memcmp(decoders[i].symbol, symbol, length))
			return i;
		sibling = i;
	}
	return for_other_version(sibling);
}

uint8_t gp_decoder_of_function(const void *function, const char *name)
{
	size_t name_length = gp_length_without_version(name);
	uint8_t sibling = 0;

	for (unsigned i = FIRST_NAMED; i < DECODER_COUNT; i++) {
		char per_thread[sizeof(decoders[i].symbol) + sizeof("_ptsz")];

		if (!is_version_of(&decoders[i], name, name_length))
			continue;
		memcpy(stpcpy(per_thread, decoders[i].symbol), "_ptsz", sizeof("_ptsz"));
		if (gp_objects_find_beside(function, decoders[i].symbol) == function ||
		    gp_objects_find_beside(function, per_thread) == function)
			return i;
		sibling = i;
	}
	return for_other_version(sibling);
}

bool gp_decoder_is_for_memory(uint8_t decoder)
{
	return decoder == OTHER_VERSION || decoders[decoder].signature >= OUT_POOLED;
}

void gp_decode_lookup(uint8_t decoder, const uint64_t arguments[GP_DECODED_ARGUMENTS])
{
	const char *name = (const char *)arguments[0];
	void **function = (void **)arguments[1];
	int saved_errno = errno;

	if (decoders[decoder].signature == LOOKUP && name && *name && function)
		*function = gp_entry_wrap(*function, name, false);
	errno = saved_errno;
}

static enum gp_memory_kind kind_described(uint64_t address)
{
	const struct allocation_properties *properties = (const void *)address;

	return properties ? gp_memory_kind_of(properties->type, properties->location_type) : GP_MEMORY_DEVICE;
}

static enum gp_memory_kind kind_allocated(uint8_t decoder, const uint64_t arguments[GP_DECODED_ARGUMENTS])
{
	return decoders[decoder].signature == OUT_FROM_POOL ? gp_pool_kind(arguments[2])
							    : decoders[decoder].kind;
}

void gp_decoder_prepare(uint8_t decoder, const uint64_t arguments[GP_DECODED_ARGUMENTS],
			gp_thread_calls *calls)
{
	/* Once the call has returned, another thread may have been given the address. */
	if (decoders[decoder].signature == ADDRESS || decoders[decoder].action == GP_MEMORY_UNMAP)
		gp_places_remove(arguments[0]);
	/* The collector asks the kernel for the addresses of faults only once managed memory exists. */
	if (decoder != OTHER_VERSION && decoders[decoder].action == GP_MEMORY_ALLOCATE &&
	    kind_allocated(decoder, arguments) == GP_MEMORY_MANAGED &&
	    atomic_load(&calls->process->awaits_managed) && gp_send(GP_MESSAGE_MANAGED_AHEAD, "", 0)) {
		struct gp_shared_process_calls *process = calls->process;
		uint64_t start = gp_tick(calls);

		gp_host_wait_for_collector();
		if (atomic_exchange(&process->awaits_managed, false))
			gp_count_own_time(calls, gp_tick(calls) - start);
	}
}

static void note_loss(gp_thread_calls *calls, enum gp_call_trouble trouble)
{
	atomic_fetch_or(&calls->process->troubles, trouble);
	atomic_fetch_add(&calls->process->lost_details, 1);
}

/* One missing event makes every figure of memory unknown, so a thread that outruns the collector waits. */
static void send_event(gp_thread_calls *calls, const struct gp_memory_event *event)
{
	/* cudaFree(0) frees nothing, and a size of 0 allocates nothing. */
	if (!event->address)
		return;
	if (gp_host_ring_is_filling()) {
		uint64_t start = gp_tick(calls);

		gp_host_wait_for_collector();
		gp_count_own_time(calls, gp_tick(calls) - start);
	}
	if (!gp_send(GP_MESSAGE_MEMORY, event, sizeof(*event)))
		note_loss(calls, GP_TROUBLE_MEMORY_DROPPED);
}

static uint64_t word_at(uint64_t address, size_t index)
{
	uint64_t word = 0;

	if (address)
		memcpy(&word, (const uint64_t *)address + index, sizeof(word));
	return word;
}

void gp_decode_memory(uint8_t decoder, const uint64_t arguments[GP_DECODED_ARGUMENTS], gp_thread_calls *calls,
		      const struct gp_finished_call *call)
{
	enum signature signature = decoders[decoder].signature;
	bool gives_address = signature >= OUT_POOLED && signature <= OUT_HANDLE;
	bool outlives_context =
		signature == OUT_POOLED || signature == OUT_FROM_POOL || signature == OUT_HANDLE;
	struct gp_memory_event event = {
		.call_start = call->start,
		.call_end = call->end,
		.address = gives_address ? word_at(arguments[0], 0) : arguments[signature == OUT_BY_ADDRESS],
		.size_bytes = signature == OUT_PITCH ? word_at(arguments[1], 0) * arguments[3] : arguments[1],
		.owner = signature == MAPPING ? arguments[3]
			 : outlives_context   ? 0
					      : gp_context_current(calls),
		.flags = signature == OUT_FLAGS || signature == RANGE_FLAGS ? (uint32_t)arguments[2] : 0,
		.call = call->key.outer ? call->key.outer : call->key.name,
		.action = decoders[decoder].action,
		.is_handle = signature == OUT_HANDLE || signature == HANDLE,
		.kind = signature == OUT_HANDLE ? kind_described(arguments[2])
						: kind_allocated(decoder, arguments),
	};

	if (signature == MAPPING)
		gp_places_add(event.address, event.size_bytes, GP_MEMORY_DEVICE, 0);
	else if (signature != UNKNOWN && event.action == GP_MEMORY_ALLOCATE && !event.is_handle)
		gp_places_add(event.address, event.size_bytes, event.kind, event.owner);
	if (signature == UNKNOWN)
		note_loss(calls, GP_TROUBLE_MEMORY_UNKNOWN);
	else if (signature != RANGES)
		send_event(calls, &event);
	for (size_t i = 0; signature == RANGES && i < arguments[2]; i++) {
		event.address = word_at(arguments[0], i);
		event.size_bytes = word_at(arguments[1], i);
		send_event(calls, &event);
	}
}

static bool decode_pool(enum signature signature, const uint64_t arguments[GP_DECODED_ARGUMENTS])
{
	const uint32_t *location_type = (const void *)arguments[1];

	if (signature == POOL_NEW)
		return gp_pool_set_kind(word_at(arguments[0], 0), kind_described(arguments[1]));
	if (signature == POOL_FOUND)
		return gp_pool_set_kind(
			word_at(arguments[0], 0),
			gp_memory_kind_of((uint32_t)arguments[2], location_type ? *location_type : 0));
	return signature != POOL_END || gp_pool_set_kind(arguments[0], GP_MEMORY_DEVICE);
}

void gp_decode_owner(uint8_t decoder, const uint64_t arguments[GP_DECODED_ARGUMENTS], gp_thread_calls *calls,
		     const struct gp_finished_call *call)
{
	if (!decode_pool(decoders[decoder].signature, arguments))
		note_loss(calls, GP_TROUBLE_MEMORY_UNKNOWN);
	if (decoders[decoder].signature != CONTEXT)
		return;
	enum gp_context_change change = decoders[decoder].action;
	struct gp_context_end end = {
		.call_start = call->start,
		.context = gp_context_change(calls, change, arguments),
		/* The runtime is never linked to the driver, but looks its functions up. */
		.may_be_automatic = change == GP_CONTEXT_RELEASE &&
				    gp_nesting_innermost(calls).stub < GP_FIRST_EXPORT_STUB,
	};

	if (end.context)
		gp_places_end_context(end.context);
	if (end.context && !gp_send(GP_MESSAGE_CONTEXT_END, &end, sizeof(end)))
		note_loss(calls, GP_TROUBLE_MEMORY_DROPPED);
}
