/* A profile holds some rows that its selection leaves out. These say which rows an export shows. */
#ifndef GP_SELECTED_H
#define GP_SELECTED_H
#include "model/profile.h"

static inline bool gp_sample_is_selected(const struct gp_profile *profile, const struct gp_sample_row *row)
{
	return profile->events.items[row->key.event].selected;
}

static inline bool gp_phase_is_drawn(const struct gp_profile *profile,
				     const struct gp_profile_process *process, enum gp_phase phase)
{
	return process->phases[phase].known && process->phases[phase].wall_ns &&
	       gp_profile_has_phase(profile, phase);
}

#endif
