/* A finished study in each of its forms. docs/reference/compare.md specifies them. */
#ifndef GP_DOCUMENT_H
#define GP_DOCUMENT_H
#include <stdio.h>

#include "base/table.h"
#include "study/study.h"

/* Returns a new reference, or NULL when memory has run out. */
json_t *gp_study_json(struct gp_study *study, bool with_flames);

/* form is text or Markdown. */
int gp_study_print(struct gp_study *study, enum gp_table_form form, FILE *out);

/* Only the failed runs and the observations, as text. */
int gp_study_print_summary(struct gp_study *study, FILE *out);

/* The values that the study has for one name of its configuration, joined. NULL unless fact is the first. */
const char *gp_study_fact_values(struct gp_study *study, const struct gp_study_fact *fact);

#endif
