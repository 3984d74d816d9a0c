/* Each counter by phase: its instances apart, and their sum. */
#include <errno.h>
#include <math.h>

#include "base/numbers.h"
#include "model/summary.h"

typedef struct gp_counter_value phase_values[GP_ALL_PHASES + 1];

static void add_value(struct gp_counter_value *sum, const struct gp_counter_value *part, bool takes_highest)
{
	if (!part->measured)
		return;
	sum->value = takes_highest ? fmax(sum->value, part->value) : sum->value + part->value;
	sum->measured = true;
	sum->interpolated |= part->interpolated;
	sum->scaled |= part->scaled;
}

static void add_up_phases(struct gp_counter_summary *counter, bool is_whole_run)
{
	struct gp_counter_value *all = &counter->phases[GP_ALL_PHASES];

	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++)
		add_value(all, &counter->phases[phase], counter->event->flags & GP_EVENT_GAUGE);
	all->interpolated &= !is_whole_run;
}

static int add_name(struct gp_summary *summary, size_t first, phase_values *values, bool is_whole_run)
{
	const struct gp_event *events = summary->profile->events.items;
	size_t sum_at = summary->counters.count;

	if (!gp_vec_push(&summary->counters))
		return -ENOMEM;
	for (size_t i = first; i < summary->profile->events.count; i++) {
		if (events[i].key.name != events[first].key.name || !values[i][GP_ALL_PHASES].measured)
			continue;

		struct gp_counter_summary *instance = gp_vec_push(&summary->counters);

		if (!instance)
			return -ENOMEM;

		struct gp_counter_summary *sum = &summary->counters.items[sum_at];

		values[i][GP_ALL_PHASES].measured = false;
		instance->event = &events[i];
		memcpy(instance->phases, values[i], sizeof(instance->phases));
		add_up_phases(instance, is_whole_run);
		sum->instance_count++;
		for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++)
			add_value(&sum->phases[phase], &instance->phases[phase],
				  gp_event_is_frequency(&events[i]));
	}
	summary->counters.items[sum_at].event = &events[first];
	add_up_phases(&summary->counters.items[sum_at], is_whole_run);
	return 0;
}

int gp_summary_add_counters(struct gp_summary *summary)
{
	const struct gp_profile *profile = summary->profile;
	phase_values *values = calloc(profile->events.count + 1, sizeof(*values));
	int err = 0;

	if (!values)
		return -ENOMEM;
	gp_each(row, &profile->counters) {
		if (row->key.process != GP_NONE &&
		    !gp_process_is_ours(&profile->processes.items[row->key.process]))
			continue;
		add_value(&values[row->key.event][row->key.phase],
			  &(struct gp_counter_value){ row->value, true, row->interpolated, row->scaled },
			  gp_event_is_frequency(&profile->events.items[row->key.event]));
		/* Until its name is listed, this says only that the event has rows. */
		values[row->key.event][GP_ALL_PHASES].measured = true;
	}
	for (size_t i = 0; !err && i < profile->events.count; i++)
		if (values[i][GP_ALL_PHASES].measured)
			err = add_name(summary, i, values, profile->is_whole_run);
	free(values);
	return err;
}

double gp_counter_busy_percent(const struct gp_summary *summary, const struct gp_counter_summary *counter,
			       unsigned phase)
{
	uint64_t wall_ns = phase == GP_ALL_PHASES ? summary->wall_ns : summary->phases[phase].wall_ns;
	double capacity = counter->instance_count ? 0 : counter->event->capacity;

	for (uint32_t i = 1; i <= counter->instance_count; i++)
		capacity += counter[i].event->capacity;
	if (!(counter->event->flags & GP_EVENT_TIME) || capacity <= 0 || !wall_ns ||
	    !counter->phases[phase].measured)
		return NAN;
	return gp_percent(counter->phases[phase].value, (double)wall_ns * capacity);
}
