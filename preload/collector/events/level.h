/* Finds the best sampler level that the kernel allows this process, and words why it is no higher. */
#ifndef GP_LEVEL_H
#define GP_LEVEL_H
#include <stdbool.h>

#include "gp_format.h"

#define GP_LEVEL_TEXT_BYTES 320

/* What decides whether perf_event_open succeeds. */
struct gp_level_facts {
	enum gp_level level;
	int refusal; /* the errno with which the next level was refused; 0 if it was not tried */
	bool has_paranoid;
	int paranoid;
	bool has_seccomp_filter;
	bool has_capability; /* CAP_PERFMON or CAP_SYS_ADMIN, in its own user namespace */
	bool in_user_namespace;
};

/* Tries each level from highest down. The other facts are gathered only if one was refused, or thorough. */
void gp_level_probe(struct gp_level_facts *facts, enum gp_level highest, bool thorough);

struct gp_level_advice {
	char reason[GP_LEVEL_TEXT_BYTES];  /* why the next level was refused */
	char setting[GP_LEVEL_TEXT_BYTES]; /* what allows it on a host; may be empty */
	char docker[GP_LEVEL_TEXT_BYTES];  /* the flags of docker run that allow it; may be empty */
};

/* All are empty at the system level. */
void gp_level_advise(const struct gp_level_facts *facts, struct gp_level_advice *advice);

/* For a level that is allowed, but whose events failed with this negative errno. */
void gp_level_advise_failure(int err, struct gp_level_advice *advice);

#endif
