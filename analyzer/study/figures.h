/* A study's figures as people read them. The strings are the study's. */
#ifndef GP_FIGURES_H
#define GP_FIGURES_H
#include "study/study.h"

const char *gp_figure_text(struct gp_study *study, enum gp_type type, double value);

/* "12.3 ms (11.9-12.8)", the median alone where all runs agree, or "-" where none measured it. */
const char *gp_spread_text(struct gp_study *study, enum gp_type type, struct gp_spread spread);

#endif
