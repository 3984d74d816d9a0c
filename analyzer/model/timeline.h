/* The parts of a profile that keep time, each in bounded room: the longest spans, and series in slices.
 * Those that return an int give 0 or -ENOMEM, with no message. */
#ifndef GP_TIMELINE_H
#define GP_TIMELINE_H
#include "model/profile.h"

int gp_spans_add(struct gp_profile *profile, const struct gp_span *span, size_t limit);

/* After the last span: drops those past the limit, and puts the rest in order. */
void gp_spans_finish(struct gp_profile *profile, size_t limit);

/* Makes bin_count slices reach end_ns, by joining those that there are. */
int gp_series_reach(struct gp_profile *profile, uint64_t end_ns, uint32_t bin_count);

/* Spreads a value over the slices that an interval touches. point->key.bin is ignored. */
int gp_series_add(struct gp_profile *profile, const struct gp_series_row *point, uint64_t start_ns,
		  uint64_t end_ns);

/* After the last value. CPU time is read a little after it was used, so a slice may hold more than its
 * threads could use: this moves the excess to the slices before. */
int gp_series_finish(struct gp_profile *profile);

/* A counter's value in each slice, over all processes, for the caller to free; NAN where a gauge has none.
 * NULL when memory has run out. */
double *gp_series_values(const struct gp_profile *profile, const struct gp_event *event, size_t *count);

#endif
