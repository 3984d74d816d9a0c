/* The runs that rules are judged on. */
#ifndef GP_CHECK_SUBJECT_H
#define GP_CHECK_SUBJECT_H
#include "tables/report.h"

struct gp_subject {
	struct gp_profile profile;
	struct gp_summary summary;
	struct gp_report report;
};

typedef GP_VEC(struct gp_subject *) gp_subject_list;

/* Appends an INPUT, or each of the runs that --repeat kept in a directory. Refuses one that is empty or
 * incomplete. Returns 0, or a negative errno after a message. */
int gp_subjects_read(gp_subject_list *subjects, const char *path, const struct gp_selection *selection);
void gp_subjects_free(gp_subject_list *subjects);

/* A program that stopped early, or found no driver, passes most rules. */
void gp_subjects_warn_if_idle(const gp_subject_list *subjects);

#endif
