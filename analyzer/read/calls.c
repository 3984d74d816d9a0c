/* Sums calls, ranges and ioctls by thread and phase, and keeps the longest as spans. */
#include <stdio.h>

#include "model/request_names.h"
#include "model/timeline.h"
#include "read/observations.h"

/* A single call belongs to the phase in which it starts. A fold is split by time. */
static struct gp_pieces pieces_of_tally(const struct gp_recording *recording, uint32_t thread,
					const struct gp_record *record, const struct gp_tally *tally)
{
	return gp_observed_pieces(recording, thread, record->time_ns, tally->count > 1 ? tally->end_ns : 0);
}

/* The calls of a fold that fall into one piece, by their numbers in it. */
struct fold_part {
	uint64_t first;
	uint64_t end;
	uint64_t count; /* of the whole fold */
};

static struct fold_part part_of(const struct gp_pieces *pieces, size_t index, const struct gp_tally *tally)
{
	return (struct fold_part){ gp_pieces_before(pieces, tally->count, pieces->items[index].start_ns),
				   gp_pieces_before(pieces, tally->count, pieces->items[index].end_ns),
				   tally->count };
}

static uint64_t amount_in(const struct fold_part *part, uint64_t amount)
{
	return gp_share(amount, part->end, part->count) - gp_share(amount, part->first, part->count);
}

static void add_part(struct gp_totals *totals, const struct fold_part *part, const struct gp_tally *tally,
		     uint16_t flags)
{
	uint64_t wall_ns = amount_in(part, tally->wall_ns);
	uint64_t count = part->end - part->first;
	uint64_t resumed = flags & GP_TALLY_RESUMED ? count : 0;
	uint64_t left = flags & GP_TALLY_ABANDONED ? count : 0;

	gp_totals_add(totals, &(struct gp_totals){ .count = count - resumed,
						   .abandoned = (int64_t)(left - resumed),
						   .errors = amount_in(part, tally->errors),
						   .wall_ns = wall_ns,
						   .max_ns = gp_min(tally->max_ns, wall_ns),
						   .interpolated = count != tally->count });
}

static void add_span(struct gp_recording *recording, struct gp_span span, const struct gp_pieces *pieces,
		     const struct gp_tally *tally)
{
	size_t limit = recording->reading->selection->span_limit;

	if (!limit)
		return;
	span.start_ns = pieces->start_ns;
	span.end_ns = gp_max(span.start_ns, gp_recording_time(recording, tally->end_ns));
	span.failed = tally->errors;
	if (tally->count > 1)
		recording->profile->omitted_spans += tally->count;
	else if (gp_spans_add(recording->profile, &span, limit))
		gp_recording_need(recording, NULL);
}

void gp_observe_call(struct gp_recording *recording, const struct gp_rec_call *call)
{
	uint32_t thread = gp_observed_thread(recording, call->thread, call->cpu);

	if (thread == GP_NONE)
		return;

	struct gp_pieces pieces = pieces_of_tally(recording, thread, &call->record, &call->tally);

	if (!pieces.count)
		return;

	GP_KEY(&recording->profile->calls)
	key = { gp_entity_text(recording, call->name),
		gp_entity_string(recording, call->outer_call),
		thread,
		gp_observed_site(recording, call->site),
		0,
		call->class };

	for (size_t i = 0; i < pieces.count; i++) {
		struct fold_part part = part_of(&pieces, i, &call->tally);
		struct gp_call_row *row;

		key.phase = pieces.items[i].phase;
		if (part.end == part.first ||
		    !(row = gp_recording_need(recording, gp_table_get(&recording->profile->calls, &key))))
			continue;
		add_part(&row->totals, &part, &call->tally, call->record.flags);
		row->totals.expected += amount_in(&part, call->expected);
		row->result = call->tally.errors && call->result ? call->result : row->result;
	}
	if (!(call->record.flags & GP_TALLY_ABANDONED))
		add_span(recording,
			 (struct gp_span){ .name = key.name,
					   .thread = thread,
					   .site = key.site,
					   .kind = call->class == GP_CALL_RANGE ? GP_SPAN_RANGE
										: GP_SPAN_CALL },
			 &pieces, &call->tally);
}

static const char *failure_of(struct gp_recording *recording, const struct gp_rec_ioctl *ioctl)
{
	char number[32];

	if (ioctl->status && gp_nvidia_status_name(ioctl->status))
		return gp_recording_keep(recording, gp_nvidia_status_name(ioctl->status));
	if (!ioctl->status)
		return ioctl->error_number ? gp_recording_keep(recording, strerror(ioctl->error_number))
					   : NULL;
	snprintf(number, sizeof(number), "status 0x%x", ioctl->status);
	return gp_recording_keep(recording, number);
}

void gp_observe_ioctl(struct gp_recording *recording, const struct gp_rec_ioctl *ioctl)
{
	uint32_t thread = gp_observed_thread(recording, ioctl->thread, ioctl->cpu);

	if (thread == GP_NONE)
		return;

	struct gp_pieces pieces = pieces_of_tally(recording, thread, &ioctl->record, &ioctl->tally);
	struct gp_request_name name = gp_request_name(&ioctl->request);
	GP_KEY(&recording->profile->ioctls)
	key = { gp_recording_keep(recording, name.name),
		gp_recording_keep(recording, name.detail),
		gp_entity_string(recording, ioctl->call),
		gp_entity_string(recording, ioctl->outer_call),
		thread,
		0,
		ioctl->request.family };

	if (!pieces.count || !key.name)
		return;
	for (size_t i = 0; i < pieces.count; i++) {
		struct fold_part part = part_of(&pieces, i, &ioctl->tally);
		struct gp_ioctl_row *row;

		key.phase = (uint16_t)pieces.items[i].phase;
		if (part.end == part.first ||
		    !(row = gp_recording_need(recording, gp_table_get(&recording->profile->ioctls, &key))))
			continue;
		row->flags = gp_ioctl_flags_merge(row, ioctl->record.flags);
		add_part(&row->totals, &part, &ioctl->tally, ioctl->record.flags);
		row->cpu_ns += amount_in(&part, ioctl->cpu_ns);
		if (!row->failure && ioctl->tally.errors)
			row->failure = failure_of(recording, ioctl);
	}
	if (!(ioctl->record.flags & (GP_IOCTL_UNTIMED | GP_TALLY_ABANDONED)))
		add_span(recording,
			 (struct gp_span){ .name = key.name,
					   .detail = key.detail,
					   .thread = thread,
					   .site = GP_NONE,
					   .kind = GP_SPAN_IOCTL },
			 &pieces, &ioctl->tally);
}
