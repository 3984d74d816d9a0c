/* A few sentences computed from a summary, each with its figure and what the recording suggests to do. */
#ifndef GP_FINDINGS_H
#define GP_FINDINGS_H
#include "base/units.h"
#include "model/summary.h"

struct gp_finding_kind {
	const char *id;
	struct gp_sentence (*find)(
		const struct gp_summary *summary); /* empty where there is nothing to say */
	/* Otherwise it is not judged, and no rule on it passes. */
	unsigned measured; /* the GP_HAS_GPU_ flags */
	bool needs_whole_run;
	bool needs_allocations;
	bool needs_python;
	bool needs_waits;
	bool needs_steps;
	bool needs_order; /* of the calls in each step */
	bool needs_work;
	bool needs_idle;
};

/* The weightiest first. The last has no id. */
extern const struct gp_finding_kind gp_finding_kinds[];

#endif
