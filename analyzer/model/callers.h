/* Who made a call, in the few frames that tell a user where to look. */
#ifndef GP_CALLERS_H
#define GP_CALLERS_H
#include "base/units.h"
#include "model/summary.h"

#define GP_ARROW " \u2192 "

/* The ends of a call site, each NULL where it has none. */
struct gp_caller {
	const char *outer_own;
	const char *own;     /* the innermost function that is the user's */
	const char *place;   /* its line, as train.py:15 */
	const char *library; /* what that called in a framework */
	const char *runtime_call;
};

struct gp_caller gp_caller_of(const struct gp_profile *profile, uint32_t site);

/* The first frames of a site with their lines, innermost first. A framework's depths do not crowd out
 * Python's. Returns their number. */
size_t gp_site_labels(const struct gp_profile *profile, uint32_t site, const char **labels, size_t room);

/* main -> step -> aten::add_Tensor */
struct gp_sentence gp_caller_text(struct gp_caller caller);

/* Where most of a call's time came from, or most of its failures; "" if that is not known. */
struct gp_sentence gp_main_caller_text(const struct gp_profile *profile, const struct gp_call_summary *call);

/* The outermost cudaSomething in a call site, or NULL. */
const char *gp_site_runtime_call(const struct gp_profile *profile, uint32_t site);

/* What the source says where the compiler or a header turns one call into another; otherwise NULL. */
const char *gp_call_as_written(const char *name);

#endif
