/* Sums a recording's observations into the profile's rows. Errors are left in gp_reading.error. */
#ifndef GP_OBSERVATIONS_H
#define GP_OBSERVATIONS_H
#include "read/intervals.h"
#include "read/recording.h"

void gp_observe_sample(struct gp_recording *recording, const struct gp_rec_sample *sample);
void gp_observe_histogram(struct gp_recording *recording, const struct gp_rec_histogram *histogram);
void gp_observe_call(struct gp_recording *recording, const struct gp_rec_call *call);
void gp_observe_ioctl(struct gp_recording *recording, const struct gp_rec_ioctl *ioctl);
void gp_observe_memory(struct gp_recording *recording, const struct gp_rec_memory *memory);
void gp_observe_counter(struct gp_recording *recording, const struct gp_rec_counter *counter);

/* The thread of an observation, if the selection takes it and its CPU; otherwise GP_NONE. */
static inline uint32_t gp_observed_thread(struct gp_recording *recording, gp_id id, uint32_t cpu)
{
	uint32_t thread = gp_entity_index(recording, id, GP_REC_THREAD);

	if (thread == GP_NONE)
		recording->orphan_count++;
	if (thread == GP_NONE || !recording->profile->threads.items[thread].selected)
		return GP_NONE;
	return gp_selection_lists(recording->reading->selection->cpus, cpu) ? thread : GP_NONE;
}

static inline struct gp_pieces gp_observed_pieces(const struct gp_recording *recording, uint32_t thread,
						  uint64_t start_ns, uint64_t end_ns)
{
	uint32_t process = recording->profile->threads.items[thread].process;

	return gp_pieces_cut(&gp_recording_timing(recording, process)->cuts, recording->reading->selection,
			     gp_recording_time(recording, start_ns), gp_recording_time(recording, end_ns));
}

static inline uint32_t gp_observed_site(struct gp_recording *recording, gp_id id)
{
	return id ? gp_entity_stack(recording, id) : GP_NONE;
}

#endif
