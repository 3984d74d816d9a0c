#include "render/largest.h"

#include <errno.h>
#include <stdlib.h>

static int larger_first(const void *left, const void *right)
{
	const double *a = *(double *const *)left, *b = *(double *const *)right;

	if (*a != *b)
		return *a > *b ? -1 : 1;
	return (a > b) - (a < b);
}

ptrdiff_t gp_keep_largest(double *sizes, size_t count, size_t limit)
{
	double **order = calloc(count + 1, sizeof(*order));
	size_t candidates = 0;

	if (!order)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		if (sizes[i] >= 0)
			order[candidates++] = &sizes[i];
	if (candidates > limit)
		qsort(order, candidates, sizeof(*order), larger_first);
	for (size_t i = limit; i < candidates; i++)
		*order[i] = -1;
	free(order);
	return candidates > limit ? (ptrdiff_t)(candidates - limit) : 0;
}
