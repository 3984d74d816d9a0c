/* Chooses what a page keeps when it cannot hold everything. */
#ifndef GP_LARGEST_H
#define GP_LARGEST_H
#include <stddef.h>

/* Keeps the limit largest sizes, the earlier of two equal ones, and makes the others negative. Sizes that
 * are negative already take no part. Returns how many it dropped, or -ENOMEM. */
ptrdiff_t gp_keep_largest(double *sizes, size_t count, size_t limit);

#endif
