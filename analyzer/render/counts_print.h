/* What stat prints. */
#ifndef GP_COUNTS_PRINT_H
#define GP_COUNTS_PRINT_H
#include <stdio.h>

#include "model/counts.h"

/* Each returns 0, or a negative errno after a message. */
int gp_counts_print(const struct gp_counts *counts, FILE *out);
int gp_counts_print_json(const struct gp_counts *counts, FILE *out);

#endif
