/* Sums a recording's observations into the profile's rows. Errors are left in gp_reading.error. */
#ifndef GP_OBSERVATIONS_H
#define GP_OBSERVATIONS_H
#include "read/intervals.h"
#include "read/parts.h"
#include "read/recording.h"

void gp_observe_sample(struct gp_recording *recording, const struct gp_rec_sample *sample);
void gp_observe_samples(struct gp_recording *recording, const struct gp_rec_samples *samples);
void gp_observe_memories(struct gp_recording *recording, const struct gp_rec_memories *memories);
void gp_observe_histogram(struct gp_recording *recording, const struct gp_rec_histogram *histogram);
void gp_observe_call(struct gp_recording *recording, const struct gp_rec_call *call);
/* Returns the call's kernel or copy in a few words, or NULL. */
const char *gp_observe_work(struct gp_recording *recording, const struct gp_rec_call *call,
			    const struct gp_parts *parts);
void gp_observe_durations(struct gp_recording *recording, const struct gp_rec_durations *durations);
void gp_observe_ioctl(struct gp_recording *recording, const struct gp_rec_ioctl *ioctl);
void gp_observe_memory(struct gp_recording *recording, const struct gp_rec_memory *memory);
void gp_observe_paging(struct gp_recording *recording, const struct gp_rec_memory *memory, uint32_t thread,
		       enum gp_phase phase);
void gp_observe_gpu_statuses(struct gp_recording *recording, const struct gp_rec_gpu_statuses *total);
void gp_observe_gpu_status(struct gp_recording *recording, const struct gp_rec_gpu_status *status);
void gp_observe_gpu_work(struct gp_recording *recording, const struct gp_rec_gpu_work *work);
void gp_observe_counter(struct gp_recording *recording, const struct gp_rec_counter *counter);
void gp_observe_wait(struct gp_recording *recording, const struct gp_rec_wait *wait);
void gp_observe_gpu_wait(struct gp_recording *recording, const struct gp_rec_call *call);
void gp_waits_finish(struct gp_recording *recording); /* after the last observation */

/* idle_causes.c. A wait's time is not yet cut by the selection. The last comes after all, and frees their
 * sums. */
void gp_idle_add_sample(struct gp_recording *recording, struct gp_sample_key key, uint64_t time_ns,
			uint64_t weight);
void gp_idle_add_wait(struct gp_recording *recording, struct gp_wait_key key, const struct gp_pieces *time,
		      uint64_t wall_ns);
void gp_idle_finish(struct gp_recording *recording);

/* How much of a piece's part of an amount falls into pauses. */
uint64_t gp_paused_part(const struct gp_recording *recording, const struct gp_pieces *pieces,
			const struct gp_piece *piece, uint64_t amount);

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

/* NULL without --range. The machine, for GP_NONE, and other programs follow the process that leads. */
static inline const struct gp_windows *gp_process_windows(const struct gp_recording *recording,
							  uint32_t process)
{
	if (!recording->reading->selection->range)
		return NULL;
	if (recording->lead_process != GP_NONE &&
	    (process == GP_NONE || !gp_process_is_ours(&recording->profile->processes.items[process])))
		process = recording->lead_process;
	return &gp_recording_timing(recording, process)->windows;
}

static inline const struct gp_windows *gp_thread_windows(const struct gp_recording *recording,
							 uint32_t thread)
{
	return gp_process_windows(recording, recording->profile->threads.items[thread].process);
}

static inline struct gp_pieces gp_observed_pieces(const struct gp_recording *recording, uint32_t thread,
						  uint64_t start_ns, uint64_t end_ns)
{
	uint32_t process = recording->profile->threads.items[thread].process;
	struct gp_pieces pieces =
		gp_pieces_cut(&gp_recording_timing(recording, process)->cuts, recording->reading->selection,
			      gp_recording_time(recording, start_ns), gp_recording_time(recording, end_ns));

	pieces.windows = gp_process_windows(recording, process);
	return pieces;
}

/* The selected time from a moment on, as far as it goes in one phase without a break. It is empty if the
 * moment is not selected. */
static inline struct gp_piece gp_observed_from(const struct gp_recording *recording, uint32_t thread,
					       uint64_t host_ns)
{
	struct gp_pieces rest = gp_observed_pieces(recording, thread, host_ns, UINT64_MAX);
	const struct gp_window *window =
		rest.windows ? gp_window_after(&rest.windows->timed, rest.start_ns) : NULL;
	struct gp_piece first = rest.items[0];

	if (first.start_ns != rest.start_ns ||
	    (rest.windows && (!window || window->start_ns > rest.start_ns)))
		return (struct gp_piece){ 0 };
	first.end_ns = window ? gp_min(first.end_ns, window->end_ns) : first.end_ns;
	return first;
}

static inline uint32_t gp_observed_site(struct gp_recording *recording, gp_id id)
{
	return id ? gp_entity_stack(recording, id) : GP_NONE;
}

#endif
