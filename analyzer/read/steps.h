/* Reads each process's steps, and narrows the selection to those that it names. Errors are left in
 * gp_reading.error. */
#ifndef GP_READ_STEPS_H
#define GP_READ_STEPS_H
#include "model/loop.h"
#include "read/recording.h"

/* Whether gp_steps_find, a pass of its own, has anything to look for. */
bool gp_steps_are_possible(const struct gp_recording *recording);
void gp_steps_find(struct gp_recording *recording, const struct gp_record *record);

/* Before the phases are drawn, and after. */
void gp_steps_narrow(struct gp_recording *recording);
void gp_steps_measure(struct gp_recording *recording);

/* step_costs.c: with every observation, and after the last. */
void gp_steps_observe(struct gp_recording *recording, const struct gp_record *record);
void gp_steps_explain(struct gp_recording *recording);

/* After the last recording. Returns 0, or a negative errno after a message. */
int gp_steps_finish(const struct gp_reading *reading, const char *path);

static inline struct gp_process_timing *gp_thread_timing(const struct gp_recording *recording,
							 uint32_t thread)
{
	return gp_recording_timing(recording, recording->profile->threads.items[thread].process);
}

#endif
