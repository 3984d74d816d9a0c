#include "base/spread.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"

static int by_value(const void *left, const void *right)
{
	return GP_ORDER(*(const double *)left, *(const double *)right);
}

struct gp_spread gp_spread_of(double *values, size_t count)
{
	size_t runs = 0;

	for (size_t i = 0; i < count; i++)
		if (!isnan(values[i]))
			values[runs++] = values[i];
	if (!runs)
		return (struct gp_spread){ 0 };
	qsort(values, runs, sizeof(*values), by_value);
	return (struct gp_spread){ (values[(runs - 1) / 2] + values[runs / 2]) / 2, values[0],
				   values[runs - 1], runs };
}

enum gp_change gp_spread_change(struct gp_spread from, struct gp_spread to)
{
	if (!from.runs || !to.runs)
		return GP_CHANGE_NONE;
	if (from.runs == 1 || to.runs == 1)
		return GP_CHANGE_UNKNOWN;
	if (fabs(to.median - from.median) <= fmax(from.max - from.min, to.max - to.min))
		return GP_CHANGE_WITHIN_SPREAD;
	if (to.min > from.max)
		return GP_CHANGE_HIGHER;
	return to.max < from.min ? GP_CHANGE_LOWER : GP_CHANGE_WITHIN_SPREAD;
}
