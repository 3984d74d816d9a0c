/* Reads the direction and size of a copy or a set from its arguments. Preserves errno. */
#ifndef GP_HOST_COPIES_H
#define GP_HOST_COPIES_H
#include <stdbool.h>

#include "calls/stubs.h"

struct gp_copy {
	struct gp_work work;
	uint64_t bytes;
};

/* The number of a call's form, or -1. name has no _v2 or _ptsz. */
int gp_copy_form_of(const char *name);

/* The runtime measures 3D arrays in elements, whose size only the driver's call shows. */
bool gp_copy_may_lack_size(unsigned form);

/* After a call that succeeded. */
struct gp_copy gp_copy_decode(unsigned form, const struct gp_arguments *arguments);

#endif
