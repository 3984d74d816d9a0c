/* The steps of gp_study_finish, in their order. */
#ifndef GP_ANALYSIS_H
#define GP_ANALYSIS_H
#include "study/study.h"

void gp_study_fit_scaling(struct gp_study *study, struct gp_study_group *group);
void gp_study_find_only(struct gp_study *study);
void gp_study_observe(struct gp_study *study);

/* "5 more calls of cuInit (1 -> 6), ...", or NULL if no count differs from the baseline's. */
const char *gp_study_changed_counts(struct gp_study *study, uint32_t study_case);

/* "32 more groups of GPU page faults, ...", or NULL if managed memory moved as in the baseline. */
const char *gp_study_changed_migrations(struct gp_study *study, uint32_t study_case);

/* Ends a sentence on the whole's difference with the phase, range and call that explain much of it. */
const char *gp_study_changed_times(struct gp_study *study, uint32_t study_case, double difference_ns);

#endif
