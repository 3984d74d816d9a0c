/* Sums calls, ranges and ioctls by thread and phase, and keeps the longest as spans. */
#include <stdio.h>

#include "gp_buckets.h"
#include "model/request_names.h"
#include "model/timeline.h"
#include "read/observations.h"
#include "read/parts.h"

static void add_span(struct gp_recording *recording, struct gp_span span, const struct gp_parts *parts,
		     const struct gp_tally *tally)
{
	size_t limit = recording->reading->selection->span_limit;

	if (!limit)
		return;
	span.thread = parts->thread;
	span.start_ns = parts->start_ns;
	span.end_ns = tally->wall_ns ? parts->end_ns : parts->start_ns;
	span.failed = tally->errors;
	if (tally->count > 1)
		recording->profile->omitted_spans += tally->count;
	else if (gp_spans_add(recording->profile, &span, limit))
		gp_recording_need(recording, NULL);
}

/* Ranges that each took max_ns, or else at most that. */
static void add_durations(struct gp_recording *recording, const char *name, uint32_t thread,
			  enum gp_phase phase, const struct gp_totals *totals, bool are_alike)
{
	struct gp_profile *profile = recording->profile;
	GP_KEY(&profile->durations)
	key = { name, profile->processes.items[profile->threads.items[thread].process].rank, (uint16_t)phase,
		are_alike ? (uint16_t)(1 + gp_log_bucket(totals->max_ns, GP_DURATION_ROW_BITS))
			  : GP_UNKNOWN_DURATION };
	struct gp_duration_row *row =
		totals->count ? gp_recording_need(recording, gp_table_get(&profile->durations, &key)) : NULL;

	if (row)
		gp_duration_row_add(row, totals->count, totals->wall_ns, totals->max_ns);
}

void gp_observe_call(struct gp_recording *recording, const struct gp_rec_call *call)
{
	struct gp_tallied tallied = gp_tallied_call(call);
	struct gp_parts parts = gp_parts_of(recording, &tallied);
	const char *work = call->work ? gp_observe_work(recording, call, &parts) : NULL;

	if (!parts.count)
		return;

	uint32_t site = gp_observed_site(recording, call->site);
	GP_KEY(&recording->profile->calls)
	key = { gp_entity_text(recording, call->name),
		gp_entity_string(recording, call->outer_call),
		parts.thread,
		call->record.flags & GP_CALL_SAMPLED_SITE ? GP_NONE : site,
		0,
		call->class };

	gp_each(part, &parts) {
		struct gp_totals totals = gp_part_totals(part, &call->tally, call->record.flags);
		struct gp_call_row *row;

		key.phase = part->phase;
		if (!(row = gp_recording_need(recording, gp_table_get(&recording->profile->calls, &key))))
			return;
		totals.expected = gp_fraction_of(part->of_counts, call->expected);
		gp_totals_add(&row->totals, &totals);
		row->result = call->tally.errors && call->result ? call->result : row->result;
		if (tallied.is_range && !(call->record.flags & GP_CALL_DURATIONS))
			add_durations(recording, key.name, parts.thread, part->phase, &totals,
				      call->tally.count == 1);
	}
	if (!(call->record.flags & GP_TALLY_ABANDONED))
		add_span(recording,
			 (struct gp_span){ .name = key.name,
					   .detail = work,
					   .site = site,
					   .kind = tallied.is_range ? GP_SPAN_RANGE : GP_SPAN_CALL },
			 &parts, &call->tally);
}

void gp_observe_durations(struct gp_recording *recording, const struct gp_rec_durations *durations)
{
	struct gp_rec_call fold = { .record = durations->record,
				    .tally.end_ns = durations->end_ns,
				    .thread = durations->thread,
				    .name = durations->name,
				    .cpu = durations->cpu,
				    .class = GP_CALL_RANGE };

	for (uint32_t i = 0; i < durations->bin_count; i++)
		fold.tally.count += durations->bins[i].count;

	struct gp_tallied tallied = gp_tallied_call(&fold);

	tallied.is_repeat = true;

	struct gp_parts parts = gp_parts_of(recording, &tallied);

	gp_each(part, &parts) {
		/* A part of a fold is taken to have some of each bin. */
		struct gp_fraction bin = { .whole = fold.tally.count };

		for (uint32_t i = 0; i < durations->bin_count; i++) {
			bin.first = bin.end;
			bin.end += durations->bins[i].count;

			uint64_t count =
				gp_fraction_of(bin, gp_fraction_of(part->of_counts, fold.tally.count));
			uint64_t each_ns = durations->bins[i].each_ns;

			add_durations(recording, gp_entity_text(recording, fold.name), parts.thread,
				      part->phase,
				      &(struct gp_totals){
					      .count = count, .wall_ns = count * each_ns, .max_ns = each_ns },
				      true);
		}
	}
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
	struct gp_tallied tallied = gp_tallied_ioctl(ioctl);
	struct gp_parts parts = gp_parts_of(recording, &tallied);

	if (!parts.count)
		return;

	struct gp_request_name name = gp_request_name(&ioctl->request);
	GP_KEY(&recording->profile->ioctls)
	key = { gp_recording_keep(recording, name.name),
		gp_recording_keep(recording, name.detail),
		gp_entity_string(recording, ioctl->call),
		gp_entity_string(recording, ioctl->outer_call),
		parts.thread,
		0,
		ioctl->request.family };

	if (!key.name)
		return;
	gp_each(part, &parts) {
		struct gp_totals totals = gp_part_totals(part, &ioctl->tally, ioctl->record.flags);
		struct gp_ioctl_row *row;

		key.phase = (uint16_t)part->phase;
		if (!(row = gp_recording_need(recording, gp_table_get(&recording->profile->ioctls, &key))))
			return;
		row->flags = gp_ioctl_flags_merge(row, ioctl->record.flags);
		/* When a clipped one used the CPU is not known. */
		totals.interpolated |= ioctl->cpu_ns && totals.wall_ns < ioctl->tally.wall_ns;
		gp_totals_add(&row->totals, &totals);
		row->cpu_ns += gp_fraction_of(part->of_times, ioctl->cpu_ns);
		if (!row->failure && ioctl->tally.errors)
			row->failure = failure_of(recording, ioctl);
	}
	if (!(ioctl->record.flags & (GP_IOCTL_UNTIMED | GP_TALLY_ABANDONED)))
		add_span(recording,
			 (struct gp_span){ .name = key.name,
					   .detail = key.detail,
					   .site = GP_NONE,
					   .kind = GP_SPAN_IOCTL },
			 &parts, &ioctl->tally);
}
