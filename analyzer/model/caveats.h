/* What a reader must know of a run before trusting its figures. Every form of the report and of a comparison
 * takes these sentences from here. */
#ifndef GP_CAVEATS_H
#define GP_CAVEATS_H
#include "model/findings.h"

/* The run did not end well, or a part of it is not in the recording. The last has no id. */
extern const struct gp_finding_kind gp_warning_kinds[];

/* What this way of measuring did not see, besides the profile's notes. The last has no id. */
extern const struct gp_finding_kind gp_limit_kinds[];

/* The process that stands for a run; NULL where there is none. */
const struct gp_profile_process *gp_main_process(const struct gp_profile *profile);

/* Whether its times are those of less than a whole run: it was killed, or its recording is incomplete. */
bool gp_run_is_partial(const struct gp_summary *summary);

#endif
