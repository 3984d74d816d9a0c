/* Counts samples by instruction, in place of storing them, so that a recording does not grow with time. */
#ifndef GP_HISTOGRAM_H
#define GP_HISTOGRAM_H
#include "session/collector.h"

/* For runs with options.bucket_bits. The sample's stack should be its innermost frame alone. */
void gp_histogram_add(struct gp_collector *collector, const struct gp_rec_sample *sample);

#endif
