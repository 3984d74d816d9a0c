#include "calls/work.h"

#include <string.h>

#include "calls/copies.h"
#include "calls/names.h"
#include "calls/objects.h"
#include "calls/patterns.h"

/* The arguments, in order. Decoders from FIRST_COPY on are those of copies.c. */
enum decoder {
	DRIVER_LAUNCH = GP_DRIVER_LAUNCH,   /* handle, six sizes */
	RUNTIME_LAUNCH = GP_RUNTIME_LAUNCH, /* host function, grid, block */
	DRIVER_CONFIGURED,		    /* six sizes in a structure, handle */
	RUNTIME_CONFIGURED,		    /* the same, host function */
	DRIVER_LISTED,			    /* a structure for each device: handle, six sizes */
	RUNTIME_LISTED,
	SHAPELESS, /* handle; an earlier call has set its block */
	GRAPH,
	NAMES,	 /* where the handle goes, module or library, name */
	ALIASES, /* where the handle goes, another */
	ENDS,	 /* handle */
	RENEWS,	 /* after it, a handle may stand for a kernel that no lookup has named */
	UNKNOWN, /* a version of any of these that is newer than the headers */
	FIRST_COPY,
};

static const char patterns[UNKNOWN][128] = {
	[DRIVER_LAUNCH] = "cuLaunchKernel cuLaunchCooperativeKernel",
	[RUNTIME_LAUNCH] = "cudaLaunchKernel __cudaLaunchKernel cudaLaunchCooperativeKernel",
	[DRIVER_CONFIGURED] = "cuLaunchKernelEx",
	[RUNTIME_CONFIGURED] = "cudaLaunchKernelExC",
	[DRIVER_LISTED] = "cuLaunchCooperativeKernelMultiDevice",
	[RUNTIME_LISTED] = "cudaLaunchCooperativeKernelMultiDevice",
	[SHAPELESS] = "cuLaunch cuLaunchGrid cuLaunchGridAsync",
	[GRAPH] = "cuGraphLaunch cudaGraphLaunch",
	[NAMES] = "cuModuleGetFunction cuLibraryGetKernel",
	[ALIASES] = "cuKernelGetFunction",
	[ENDS] = "cuGraphExecDestroy cudaGraphExecDestroy",
	[RENEWS] =
		"cuModuleUnload cuLibraryUnload cuCtxDestroy cuDevicePrimaryCtxReset cuModuleEnumerateFunctions",
};

/* Whether cuGetProcAddress gave a version that is newer than the headers, and may take other arguments. */
static bool is_newer_version(const char *name, const void *real)
{
	static const char streams[][6] = { "", "_ptsz", "_ptds" };
	char symbol[GP_CALL_NAME_BYTES + 16];
	char *digit = stpcpy(stpcpy(symbol, name), "_v");

	for (*digit = '2'; *digit <= '4'; ++*digit) {
		digit[1] = '\0';
		if (gp_is_exported(symbol) || !gp_objects_find_beside(real, symbol))
			continue;
		for (size_t i = 0; i < sizeof(streams) / sizeof(streams[0]); i++) {
			memcpy(digit + 1, streams[i], sizeof(streams[i]));
			if (gp_objects_find_beside(real, symbol) == real)
				return true;
		}
	}
	return false;
}

uint8_t gp_work_decoder_of(uint16_t call_name, const char *symbol, const void *looked_up)
{
	const char *name = gp_name_text(call_name);
	bool is_versioned = gp_length_without_version(symbol) != gp_length_without_stream(symbol);
	uint8_t decoder = 1;

	while (decoder < UNKNOWN && !gp_patterns_match(patterns[decoder], name))
		decoder++;
	if (decoder == UNKNOWN) {
		int form = gp_copy_form_of(name);

		decoder = form < 0 ? 0 : (uint8_t)(FIRST_COPY + form);
	}
	if (decoder &&
	    (looked_up ? is_newer_version(name, looked_up) : is_versioned && !gp_is_exported(symbol)))
		return decoder >= NAMES && decoder < FIRST_COPY ? RENEWS : UNKNOWN;
	return decoder;
}

static struct gp_work launch_in(const gp_thread_calls *calls, uint64_t address)
{
	const uint32_t *sizes = (const uint32_t *)address;

	return gp_launch_of(sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5], calls->open_captures);
}

/* A runtime's launch comes here only if none of the driver's was seen beneath it. */
static uint32_t decode_launch(gp_thread_calls *calls, enum decoder decoder,
			      const struct gp_arguments *arguments)
{
	struct gp_shared_work *table = &calls->process->work;
	const uint64_t *a = arguments->registers;
	struct gp_work shapeless = { .kind = decoder == GRAPH ? GP_WORK_GRAPH : GP_WORK_KERNEL,
				     .is_captured = calls->open_captures != 0 };

	if (decoder == DRIVER_LAUNCH)
		return gp_launch_index(table, a[0], gp_driver_launch(calls, arguments), arguments->function);
	if (decoder == SHAPELESS || decoder == GRAPH)
		return gp_launch_index(table, a[0], shapeless, arguments->function);
	if (decoder == RUNTIME_LAUNCH)
		return gp_work_index(table, gp_launch_of(a[1], a[1] >> 32, a[2], a[3], a[3] >> 32, a[4],
							 calls->open_captures));
	if (!a[0])
		return gp_work_index(table, shapeless);
	if (decoder == DRIVER_CONFIGURED)
		return gp_launch_index(table, a[1], launch_in(calls, a[0]), arguments->function);
	if (decoder == DRIVER_LISTED)
		return gp_launch_index(table, *(const uint64_t *)a[0],
				       launch_in(calls, a[0] + sizeof(uint64_t)), arguments->function);
	return gp_work_index(table,
			     launch_in(calls, a[0] + (decoder == RUNTIME_LISTED ? sizeof(uint64_t) : 0)));
}

static void follow_handles(struct gp_shared_work *table, enum decoder decoder, const uint64_t *a)
{
	const uint64_t *handles = (const uint64_t *)a[0];

	if (decoder == NAMES && handles && a[2])
		gp_kernel_remember(table, *handles, (const char *)a[2]);
	if (decoder == ALIASES && handles)
		gp_kernel_alias(table, *handles, a[1]);
	if (decoder == ENDS)
		gp_kernel_forget(table, a[0]);
	if (decoder == RENEWS)
		atomic_fetch_add(&table->epoch, 1);
}

struct gp_decoded_work gp_work_decode_carefully(gp_thread_calls *calls, const struct gp_entry *entry,
						const struct gp_entry *around, struct gp_arguments *arguments,
						uint64_t start)
{
	enum decoder decoder = entry->work_decoder;
	struct gp_decoded_work beneath = { calls->beneath.start >= start ? calls->beneath.work : 0,
					   calls->beneath.bytes };

	if (decoder < NAMES)
		return beneath.index
			       ? beneath
			       : (struct gp_decoded_work){ decode_launch(calls, decoder, arguments), 0 };
	if (decoder == UNKNOWN)
		gp_calls_note(GP_TROUBLE_WORK);
	if (decoder < FIRST_COPY) {
		follow_handles(&calls->process->work, decoder, arguments->registers);
		return (struct gp_decoded_work){ 0 };
	}
	if (around->work_decoder >= FIRST_COPY && !gp_copy_may_lack_size(around->work_decoder - FIRST_COPY))
		return (struct gp_decoded_work){ 0 };

	struct gp_copy copy = gp_copy_decode(decoder - FIRST_COPY, arguments);

	if (copy.work.size_bits == GP_SIZE_UNKNOWN && beneath.index)
		return beneath;
	copy.work.is_captured = calls->open_captures != 0;
	return (struct gp_decoded_work){ gp_work_index(&calls->process->work, copy.work), copy.bytes };
}
