/* Takes one run's figures from its profile, which can then be freed. */
#ifndef GP_MEASURE_H
#define GP_MEASURE_H
#include "study/study.h"

struct gp_measurement {
	struct gp_study *study;
	struct gp_study_run *run;
	const struct gp_profile *profile;
	const struct gp_summary *summary;
	struct gp_report *report;
};

/* Adds to the run's value in a row. NAN makes that not measured. */
void gp_measure_add(const struct gp_measurement *measurement, const struct gp_schema *section,
		    const char *name, const struct gp_column *metric, double value);

void gp_measure_functions(const struct gp_measurement *measurement);
void gp_measure_driver_stacks(const struct gp_measurement *measurement);

/* A sample row's share of the whole, or 0 if its event is not selected. */
double gp_measure_percent(const struct gp_profile *profile, uint32_t event, double weight);

#endif
