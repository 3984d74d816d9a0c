/* A figure over repeated runs or over ranks, and when two such figures really differ. */
#ifndef GP_SPREAD_H
#define GP_SPREAD_H
#include <stdbool.h>
#include <stddef.h>

struct gp_spread {
	double median;
	double min;
	double max;
	size_t runs; /* 0 for a figure that was not measured */
};

enum gp_change {
	GP_CHANGE_NONE,	   /* one side was not measured */
	GP_CHANGE_UNKNOWN, /* one side has a single run, and so no spread */
	GP_CHANGE_WITHIN_SPREAD,
	GP_CHANGE_HIGHER,
	GP_CHANGE_LOWER,
};

/* Leaves out NAN, and reorders the values. */
struct gp_spread gp_spread_of(double *values, size_t count);

/* A change is real when the two ranges do not meet, and the medians are further apart than either is wide. */
enum gp_change gp_spread_change(struct gp_spread from, struct gp_spread to);

static inline bool gp_change_is_real(enum gp_change change)
{
	return change == GP_CHANGE_HIGHER || change == GP_CHANGE_LOWER;
}

#endif
