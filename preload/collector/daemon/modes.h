/* Each way to run the collector is a choice of sources. */
#ifndef GP_MODES_H
#define GP_MODES_H
#include "session/source.h"

struct gp_run_mode {
	const struct gp_source *const *sources; /* ends with NULL */
	bool has_library;			/* processes load it, and join */
	bool writes_at_end; /* and not at intervals, so that the files do not grow with time */
};

extern const struct gp_run_mode gp_mode_record;
extern const struct gp_run_mode gp_mode_stat;
extern const struct gp_run_mode gp_mode_stat_with_library;
extern const struct gp_run_mode gp_mode_uprofile;
extern const struct gp_run_mode gp_mode_uprofile_machine;

#endif
