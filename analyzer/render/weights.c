#include "render/weights.h"

#include <math.h>

#define SHARE_WHOLE 1e9
#define LARGEST_VALUE 9e18
/* Above this, rounding each row to a whole number moves no share that anyone reads. */
#define FINE_WHOLE 1e7

struct gp_weights gp_weights_of(const struct gp_profile *profile, const gp_sample_table *samples)
{
	struct gp_weights weights = { .scale = 1 };
	double weight = 0, count = 0;
	bool has_fractions = false;

	gp_each(event, &profile->events) {
		if (!event->selected)
			continue;
		weights.event = weights.event ? weights.event : event;
		weights.unlisted += samples == &profile->samples ? event->unlisted_weight : 0;
	}
	gp_each(row, samples) {
		if (!gp_sample_is_selected(profile, row))
			continue;
		weight += row->weight;
		count += (double)row->count;
		has_fractions |= row->weight != floor(row->weight);
	}
	weights.sample_weight = count > 0 ? weight / count : 0;
	weights.is_uniform = gp_measured(profile, GP_HAS_COUNTS);
	gp_each(row, samples)
		if (gp_sample_is_selected(profile, row) &&
		    fabs(row->weight - (double)row->count * weights.sample_weight) > row->weight * 1e-3)
			weights.is_uniform = false;

	double whole = weight + weights.unlisted;

	weights.is_share = whole > LARGEST_VALUE || (whole > 0 && whole < FINE_WHOLE &&
						     (has_fractions || !gp_measured(profile, GP_HAS_COUNTS)));
	if (weights.is_share)
		weights.scale = SHARE_WHOLE / whole;
	weights.is_time = !weights.is_share && weights.event && weights.event->flags & GP_EVENT_TIME;
	return weights;
}

uint64_t gp_weights_value(const struct gp_weights *weights, double weight)
{
	return (uint64_t)fmin(fmax(round(weight * weights->scale), 0), LARGEST_VALUE);
}
