/* Tells a row that is absent, and stands for zero, from a name that is misspelt. */
#ifndef GP_CHECK_NAMES_H
#define GP_CHECK_NAMES_H
#include "check/rule.h"
#include "tables/report.h"

/* Finds whether a name is among some others, and if not, the nearest of them. Set wanted in a zeroed one. */
struct gp_name_search {
	const struct gp_step *wanted;
	bool found;
	char nearest[128]; /* "" if none is near */
	size_t distance;
};

void gp_name_search_try(struct gp_name_search *search, const char *name);
void gp_name_search_vocabulary(struct gp_name_search *search, enum gp_vocabulary vocabulary,
			       const struct gp_summary *summary);

/* Unless it is quoted, a step with * or ? is a glob. */
bool gp_step_matches(const struct gp_step *step, const char *name);

#endif
