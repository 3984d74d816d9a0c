/* Writes the self-contained pages. Each function returns 0, or a negative errno after a message. */
#ifndef GP_HTML_H
#define GP_HTML_H
#include <jansson.h>
#include <stdio.h>

#include "model/summary.h"

/* What to ask of the reader, in gp_selection, for a page's timeline and counters. */
#define GP_HTML_SPAN_LIMIT 20000
#define GP_HTML_BIN_COUNT 400

int gp_html_write_report(const struct gp_summary *summary, const struct gp_selection *selection, FILE *out);

/* study is the JSON document of compare or sweep, with "flames" in each case, and stays the caller's. */
int gp_html_write_study(json_t *study, FILE *out);

/* A profile's stacks, for a study's differential flame graph. Returns a new reference, or NULL when
 * memory has run out. */
json_t *gp_html_study_flames(const struct gp_profile *profile);

#endif
