/* Sums launches and copies by what they gave the GPU. */
#include "model/work.h"
#include "base/short_name.h"
#include "base/unit_text.h"
#include "read/observations.h"

#define LABEL_COLUMNS 80

static const char *name_of(struct gp_recording *recording, const struct gp_rec_work *work)
{
	char name[GP_MAX_KERNEL_NAME_BYTES + 1] = "";

	/* The parts may be cut inside a character, so they are cleaned only once they are joined. */
	for (size_t i = 0; i < GP_KERNEL_NAME_PARTS; i++) {
		const struct gp_known_entity *part = gp_entity_find(recording, work->name[i], GP_REC_STRING);
		const struct gp_rec_string *string = part ? gp_entity_record(recording, part) : NULL;

		strncat(name, string ? string->text : "", GP_MAX_NAME_BYTES);
	}
	return gp_recording_keep(recording, *name ? name : "[unnamed]");
}

uint32_t gp_entity_work(struct gp_recording *recording, gp_id id)
{
	struct gp_known_entity *known = gp_entity_find(recording, id, GP_REC_WORK);

	if (!known || known->index)
		return known ? known->index - 1 : GP_NONE;

	const struct gp_rec_work *rec = gp_entity_record(recording, known);
	struct gp_work_key key = { .kind = rec->kind,
				   .direction = rec->direction,
				   .pinning = rec->pinning,
				   .size_bits = rec->size_bits,
				   .is_captured = rec->entity.record.flags & GP_WORK_CAPTURED };

	memcpy(key.shape.grid, rec->grid, sizeof(rec->grid));
	memcpy(key.shape.block, rec->block, sizeof(rec->block));
	if (key.kind < GP_WORK_KERNEL || key.kind > GP_WORK_SET ||
	    (gp_work_is_launch(&key) && !(key.name = name_of(recording, rec))))
		return GP_NONE;

	struct gp_profile_work *work =
		gp_recording_need(recording, gp_table_get(&recording->profile->works, &key));

	if (!work)
		return GP_NONE;
	if (!work->label) {
		work->label = key.name ? gp_recording_keep(recording,
							   gp_short_kernel_name(key.name, LABEL_COLUMNS).text)
				       : gp_copy_name(&key);
		work->site = GP_NONE;
	}
	known->index = (uint32_t)(work - recording->profile->works.items) + 1;
	return known->index - 1;
}

/* Sites are sampled ever more rarely, so those outside the selected time have their say too. */
static void vote_for_site(struct gp_recording *recording, uint32_t index, uint32_t site)
{
	struct gp_site_votes *votes = gp_recording_need(
		recording, gp_table_get(&recording->profile->site_votes,
					&(GP_KEY(&recording->profile->site_votes)){ index, site }));
	struct gp_profile_work *work = &recording->profile->works.items[index];

	if (votes && ++votes->count >= work->site_votes) {
		work->site_votes = votes->count;
		work->site = site;
	}
}

const char *gp_observe_work(struct gp_recording *recording, const struct gp_rec_call *call,
			    const struct gp_parts *parts)
{
	struct gp_profile *profile = recording->profile;
	uint32_t index = parts->thread == GP_NONE ? GP_NONE : gp_entity_work(recording, call->work);

	if (index == GP_NONE)
		return NULL;
	if (gp_observed_site(recording, call->site) != GP_NONE)
		vote_for_site(recording, index, gp_observed_site(recording, call->site));
	gp_each(part, parts) {
		struct gp_totals totals = gp_part_totals(part, &call->tally, call->record.flags);
		struct gp_submission_row *row = gp_recording_need(
			recording,
			gp_table_get(&profile->submissions,
				     &(GP_KEY(&profile->submissions)){ gp_entity_text(recording, call->name),
								       index, part->phase }));

		if (!row)
			return NULL;
		gp_totals_add(&row->totals, &totals);
		row->end_ns = gp_max(row->end_ns, parts->end_ns);
		row->bytes += gp_fraction_of(part->of_counts, call->bytes);
	}

	const struct gp_profile_work *work = &profile->works.items[index];

	if (!call->bytes || call->tally.count != 1 || !recording->reading->selection->span_limit)
		return work->label;
	return gp_recording_keep(recording, gp_sentence("%s, %s%s", work->label,
							work->key.pinning == GP_PINNED	   ? "pinned, "
							: work->key.pinning == GP_PAGEABLE ? "pageable, "
											   : "",
							BYTES(call->bytes))
						    .text);
}
