/* Stacks that add up to each thread's wall time: its samples, and its waits under a frame for the reason. */
#include <errno.h>

#include "base/numbers.h"
#include "gp_records.h"
#include "model/waits.h"

static int add(struct gp_profile *profile, struct gp_sample_key key, const char *label, uint64_t wall_ns)
{
	if (!wall_ns)
		return 0;
	if (label)
		key.stack = gp_wait_stack(profile, key.stack, gp_sentence("[%s]", label).text, GP_CODE_LABEL);

	struct gp_sample_row *row =
		label && key.stack == GP_NONE ? NULL : gp_table_get(&profile->wall_samples, &key);

	if (!row)
		return -ENOMEM;
	row->weight += (double)wall_ns;
	profile->events.items[key.event].whole_weight += (double)wall_ns;
	return 0;
}

/* A spin for the GPU is among the waits. */
static bool is_running_time(const struct gp_profile *profile, const struct gp_sample_row *row)
{
	const struct gp_event *event = &profile->events.items[row->key.event];

	for (uint32_t at = row->key.stack; at != GP_NONE; at = profile->frames.items[at].key.caller)
		if (gp_frame_function(profile, at)->is_call &&
		    gp_call_waits_for_gpu(gp_frame_function(profile, at)->key.name))
			return false;
	return event->selected && event->flags & GP_EVENT_TIME && row->key.phase < GP_PHASE_EXIT &&
	       profile->threads.items[row->key.thread].has_wall;
}

/* Samples are scaled down to the clock's figure, and what they leave of it has no stack. */
static int add_running(struct gp_profile *profile, uint32_t event, double (*sampled_ns)[GP_PHASE_EXIT])
{
	int err = 0;

	gp_each(row, &profile->samples)
		if (is_running_time(profile, row))
			sampled_ns[row->key.thread][row->key.phase] += row->weight;
	gp_each(row, &profile->samples) {
		if (err || !is_running_time(profile, row) || row->weight <= 0)
			continue;

		double running_ns = (double)gp_wall_running_ns(
			&profile->threads.items[row->key.thread].times[row->key.phase]);
		double whole_ns = sampled_ns[row->key.thread][row->key.phase];

		err = add(profile,
			  (struct gp_sample_key){ row->key.thread, row->key.stack, event, row->key.phase },
			  NULL,
			  (uint64_t)(whole_ns > running_ns ? row->weight * running_ns / whole_ns
							   : row->weight));
	}
	for (uint32_t thread = 0; thread < profile->threads.count; thread++)
		for (enum gp_phase phase = 0; !err && phase < GP_PHASE_EXIT; phase++) {
			double rest_ns =
				(double)gp_wall_running_ns(&profile->threads.items[thread].times[phase]) -
				sampled_ns[thread][phase];

			err = add(profile, (struct gp_sample_key){ thread, GP_NONE, event, phase }, "running",
				  rest_ns > 0 ? (uint64_t)rest_ns : 0);
		}
	return err;
}

int gp_wall_stacks_build(struct gp_profile *profile)
{
	uint32_t event = gp_profile_event(profile, GP_WALL_EVENT, "");
	double(*sampled_ns)[GP_PHASE_EXIT] = calloc(profile->threads.count + 1, sizeof(*sampled_ns));
	int err = event == GP_NONE || !sampled_ns ? -ENOMEM : add_running(profile, event, sampled_ns);

	free(sampled_ns);
	if (!err)
		profile->events.items[event].flags = GP_EVENT_TIME;
	gp_each(row, &profile->waits)
		err = err
			      ?: add(profile,
				     (struct gp_sample_key){ row->key.thread, row->key.stack, event,
							     row->key.phase },
				     gp_wait_reason_name(row->key.reason), row->wall_ns);
	return err;
}

void gp_wall_stacks_select(struct gp_profile *profile)
{
	gp_table_free(&profile->samples);
	profile->samples = profile->wall_samples;
	profile->wall_samples = (gp_sample_table){ 0 };
	gp_each(event, &profile->events)
		event->selected = !strcmp(event->key.name, GP_WALL_EVENT);
}
