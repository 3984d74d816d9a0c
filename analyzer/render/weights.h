/* Turns the weights of samples into the whole numbers that pprof and folded stacks hold. */
#ifndef GP_WEIGHTS_H
#define GP_WEIGHTS_H
#include "render/selected.h"

#define GP_UNLISTED_NAME "[unlisted]"
#define GP_NO_STACK_NAME "[unknown]"

struct gp_weights {
	const struct gp_event *event; /* NULL if nothing was sampled */
	bool is_time;
	bool is_share;	 /* the input has no whole numbers, so values are billionths of its whole */
	bool is_uniform; /* every sample weighs the same, so counts give the report's shares */
	double scale;
	double sample_weight; /* the mean */
	double unlisted;      /* the part of the whole that a text does not list */
};

struct gp_weights gp_weights_of(const struct gp_profile *profile, const gp_sample_table *samples);
uint64_t gp_weights_value(const struct gp_weights *weights, double weight);

#endif
