/* Reads the arguments of launches, copies and sets, and of the calls that name kernels. Everything here
 * preserves errno. */
#ifndef GP_HOST_WORK_H
#define GP_HOST_WORK_H
#include "calls/entries.h"
#include "calls/nesting.h"
#include "calls/work_table.h"

/* The values of gp_entry.work_decoder that nearly all launches have. */
enum {
	GP_DRIVER_LAUNCH = 1,
	GP_RUNTIME_LAUNCH,
};

/* The decoder of an exported symbol, or of the function that cuGetProcAddress looked up for it; or 0. */
uint8_t gp_work_decoder_of(uint16_t call_name, const char *symbol, const void *looked_up);

/* The index of the call's work, or 0; see gp_work_decode. */
struct gp_decoded_work {
	uint32_t index;
	uint64_t bytes;
};

struct gp_decoded_work gp_work_decode_carefully(gp_thread_calls *calls, const struct gp_entry *entry,
						const struct gp_entry *around, struct gp_arguments *arguments,
						uint64_t start);

GP_INLINE struct gp_work gp_driver_launch(const gp_thread_calls *calls, const struct gp_arguments *arguments)
{
	const uint64_t *a = arguments->registers;

	return gp_launch_of(a[1], a[2], a[3], a[4], a[5], gp_argument(arguments, 6), calls->open_captures);
}

/* After a call that succeeded. A runtime call and the driver call beneath it are one launch or copy, which is
 * counted with the outer one. Only the driver's handle has a name, so the inner call leaves its work in
 * calls->beneath. */
GP_INLINE void gp_work_decode(gp_thread_calls *calls, const struct gp_entry *entry,
			      const struct gp_open_call *open, struct gp_arguments *arguments,
			      struct gp_finished_call *call)
{
	const struct gp_entry *around = &gp_entries[gp_nesting_around(open).stub % GP_STUB_LIMIT];
	struct gp_decoded_work work = { 0 };

	if (entry->work_decoder == GP_DRIVER_LAUNCH)
		work.index = gp_launch_index_quickly(&calls->process->work, arguments->registers[0],
						     gp_driver_launch(calls, arguments));
	else if (entry->work_decoder == GP_RUNTIME_LAUNCH && calls->beneath.start >= call->start)
		work.index = calls->beneath.work;
	if (!work.index)
		work = gp_work_decode_carefully(calls, entry, around, arguments, call->start);
	if (!around->work_decoder || around->nature.class != entry->nature.class) {
		call->key.tail = work.index;
		call->bytes = work.bytes;
	} else if (work.index) {
		calls->beneath = (struct gp_work_beneath){ call->start, work.bytes, work.index };
	}
}

/* A thread takes the call site of the 1st, 4th, 13th, 40th... of its calls with each work. */
GP_INLINE bool gp_work_wants_site(gp_thread_calls *calls, uint32_t work)
{
	struct gp_fold *fold = gp_work_fold(calls, work);

	if (gp_likely(fold->until_site--))
		return false;
	fold->site_gap = fold->site_gap < UINT32_MAX / 4 ? fold->site_gap * 3 + 2 : fold->site_gap;
	fold->until_site = fold->site_gap;
	return true;
}

#endif
