/* One table of the report as CSV, under the names that JSON has. */
#ifndef GP_CSV_H
#define GP_CSV_H
#include <stdio.h>

#include "model/summary.h"

/* path is the table's in the report, such as ranks.phases. Returns 0, or a negative errno after a message. */
int gp_export_csv(const struct gp_summary *summary, const char *path, FILE *out);

#endif
