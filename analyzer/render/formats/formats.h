/* The formats that other tools read. Each writer returns 0, or a negative errno after a message. */
#ifndef GP_FORMATS_H
#define GP_FORMATS_H
#include <stdio.h>

#include "model/summary.h"

/* What to ask of the reader, in gp_selection, for a trace. */
#define GP_TRACE_SPAN_LIMIT 500000
#define GP_TRACE_BIN_COUNT 1000

/* samples is one of the profile's sample tables. */
int gp_export_pprof(const struct gp_summary *summary, const gp_sample_table *samples, FILE *out);
int gp_export_folded(const struct gp_profile *profile, const gp_sample_table *samples, FILE *out);

int gp_export_trace(const struct gp_profile *profile, FILE *out);

#endif
