/* Adds a recording's events to the profile, and applies --event to them. */
#include "base/numbers.h"
#include "read/recording.h"

static bool names_event(const char *choice, const struct gp_event *event)
{
	size_t length = strlen(event->key.instance);

	if (length && !strncmp(choice, event->key.instance, length) && choice[length] == '/' &&
	    !strcmp(choice + length + 1, event->key.name))
		return true;
	return !strcmp(choice, event->key.name);
}

void gp_events_add(struct gp_recording *recording, struct gp_known_entity *known)
{
	const struct gp_rec_event *rec = gp_entity_record(recording, known);
	uint32_t index = gp_profile_event(recording->profile, gp_entity_text(recording, rec->name),
					  gp_entity_text(recording, rec->instance));

	if (!gp_recording_need(recording, index == GP_NONE ? NULL : recording))
		return;

	struct gp_event *event = &recording->profile->events.items[index];
	const char *choice = recording->reading->selection->event;

	known->index = index + 1;
	event->flags |= rec->entity.record.flags;
	event->unit = rec->unit ? gp_entity_text(recording, rec->unit) : event->unit;
	event->capacity = rec->capacity;
	event->period = gp_max(event->period, rec->period);
	if (!choice || !names_event(choice, event))
		return;
	recording->reading->found_event = true;
	if (rec->entity.record.flags & GP_EVENT_SAMPLED)
		event->selected = true;
}

/* --event chooses among the sampled events, or else among the counters. */
void gp_events_select(struct gp_recording *recording)
{
	struct gp_reading *reading = recording->reading;
	const char *choice = reading->selection->event;
	bool chose_sampled = false;

	gp_each(event, &recording->profile->events)
		chose_sampled |= choice && event->selected && names_event(choice, event);
	gp_each(known, &recording->entities) {
		const struct gp_rec_event *rec = gp_entity_record(recording, known);

		if (rec->entity.record.type != GP_REC_EVENT || !known->index)
			continue;

		struct gp_event *event = &recording->profile->events.items[known->index - 1];

		known->is_counted = !choice || chose_sampled || names_event(choice, event) ||
				    !strcmp(event->key.name, GP_CPU_TIME_EVENT);
		if (chose_sampled || !(rec->entity.record.flags & GP_EVENT_SAMPLED))
			continue;
		if (!reading->sampled_event)
			reading->sampled_event = event->key.name;
		event->selected = event->key.name == reading->sampled_event;
	}
}
