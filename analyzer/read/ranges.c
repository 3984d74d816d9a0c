/* Finds the NVTX ranges that the selection names. */
#include "base/numbers.h"
#include "read/recording.h"

int gp_ranges_find(void *context, const struct gp_record *record)
{
	struct gp_recording *recording = context;
	const struct gp_rec_call *call = (const struct gp_rec_call *)record;

	if (record->type != GP_REC_CALL || call->class != GP_CALL_RANGE ||
	    strcmp(gp_entity_text(recording, call->name), recording->reading->selection->steady_range) != 0)
		return recording->reading->error;

	uint32_t thread = gp_entity_index(recording, call->thread, GP_REC_THREAD);

	if (thread == GP_NONE)
		return 0;

	struct gp_marks *marks =
		&gp_recording_timing(recording, recording->profile->threads.items[thread].process)->marks;

	marks->steady_start_ns =
		gp_min(marks->steady_start_ns, gp_recording_time(recording, record->time_ns));
	marks->steady_end_ns = gp_max(marks->steady_end_ns == GP_NEVER ? 0 : marks->steady_end_ns,
				      gp_recording_time(recording, call->tally.end_ns));
	recording->reading->found_range = true;
	return 0;
}
