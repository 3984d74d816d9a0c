/* The report that people read. */
#ifndef GP_REPORT_TEXT_H
#define GP_REPORT_TEXT_H
#include <stdio.h>

#include "tables/report.h"

/* top is the most rows of each table, or 0 for each table's own default. Returns 0, or -ENOMEM after a
 * message. */
int gp_report_text(const struct gp_summary *summary, size_t top, FILE *out);

#endif
