/* Sums what ran on the GPUs, and what that did to managed memory. Work goes with the call that submitted it:
 * into that call's phase, thread, step and range. */
#include "base/unit_text.h"
#include "read/observations.h"
#include "read/parts.h"

static const struct gp_lane_kind stream_lane = { .name = "GPU work" };

static void add_share(struct gp_recording *recording, const struct gp_rec_gpu_work *work, uint32_t thread,
		      enum gp_phase phase, uint64_t first, uint64_t end)
{
	struct gp_profile *profile = recording->profile;
	struct gp_fraction share = { first, end, work->count };
	GP_KEY(&profile->gpu.streams)
	key = { profile->threads.items[thread].process, work->device, work->stream, phase };
	struct gp_stream_row *stream =
		gp_recording_need(recording, gp_table_get(&profile->gpu.streams, &key));

	if (!stream)
		return;
	stream->count += end - first;
	stream->gpu_ns += gp_fraction_of(share, work->gpu_ns);
	stream->bytes += gp_fraction_of(share, work->bytes);
	stream->interpolated |= end - first != work->count;

	GP_KEY(&profile->submissions)
	call = { gp_entity_text(recording, work->call), gp_entity_work(recording, work->work), phase };
	struct gp_submission_row *row =
		call.work == GP_NONE
			? NULL
			: gp_recording_need(recording, gp_table_get(&profile->submissions, &call));

	if (row && profile->processes.items[key.process].flags & GP_PROCESS_TRACED) {
		row->gpu_ns += gp_fraction_of(share, work->gpu_ns);
		row->has_gpu_ns = true;
	}
}

static void add_span(struct gp_recording *recording, const struct gp_rec_gpu_work *work, uint32_t thread)
{
	struct gp_profile *profile = recording->profile;
	const struct gp_profile_thread *submitter = &profile->threads.items[thread];
	uint32_t index = gp_entity_work(recording, work->work);
	struct gp_sentence lane = work->device ? gp_sentence("stream %u, GPU %u", work->stream, work->device)
					       : gp_sentence("stream %u", work->stream);
	struct gp_sentence call =
		gp_sentence("%s%s%s on thread %u, %s earlier", work->bytes ? BYTES(work->bytes) : "",
			    work->bytes ? "; " : "", gp_entity_text(recording, work->call), submitter->tid,
			    TIME(work->queued_ns > 0 ? work->queued_ns : 0));
	struct gp_lane_item item = { gp_recording_time(recording, work->record.time_ns),
				     gp_recording_time(recording, work->end_ns),
				     index == GP_NONE ? NULL : profile->works.items[index].label,
				     .detail = work->call ? call.text : NULL };

	if (work->count > 1 || work->record.flags & GP_SUMMED)
		profile->omitted_spans += work->count;
	else if (gp_lane_add(profile, &stream_lane, submitter->process, lane.text, item))
		gp_recording_need(recording, NULL);
}

void gp_observe_gpu_work(struct gp_recording *recording, const struct gp_rec_gpu_work *work)
{
	uint32_t thread = gp_observed_thread(recording, work->thread, GP_CPU_UNKNOWN);
	uint64_t submitted_ns = gp_gpu_work_submitted_ns(work);
	bool is_selected = false;

	if (thread == GP_NONE)
		return;
	if (work->count == 1) {
		struct gp_piece from = gp_observed_from(recording, thread, submitted_ns);

		if ((is_selected = from.end_ns))
			add_share(recording, work, thread, from.phase, 0, 1);
	} else {
		struct gp_pieces pieces = gp_observed_pieces(recording, thread, submitted_ns,
							     submitted_ns + work->submitting_ns);

		gp_each(piece, &pieces) {
			uint64_t first = gp_pieces_before(&pieces, work->count, piece->start_ns);
			uint64_t end = gp_pieces_before(&pieces, work->count, piece->end_ns);

			if (end > first)
				add_share(recording, work, thread, piece->phase, first, end);
			is_selected |= end > first;
		}
	}
	if (is_selected && recording->profile->lanes.limit)
		add_span(recording, work, thread);
}

void gp_observe_paging(struct gp_recording *recording, const struct gp_rec_memory *memory, uint32_t thread,
		       enum gp_phase phase)
{
	struct gp_profile *profile = recording->profile;
	GP_KEY(&profile->gpu.migrations)
	key = { memory->size_bytes, profile->threads.items[thread].process,
		gp_observed_site(recording, memory->site), phase };
	struct gp_migration_row *row =
		memory->action < GP_MEMORY_ACTIONS
			? gp_recording_need(recording, gp_table_get(&profile->gpu.migrations, &key))
			: NULL;

	if (row)
		row->amounts[memory->action - GP_MEMORY_GPU_FAULTS] += memory->amount;
}
