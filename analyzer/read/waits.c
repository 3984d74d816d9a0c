/* Sums waits by thread, stack, reason and phase. CUDA's waits spin, so theirs come from the calls. */
#include "model/waits.h"
#include "gp_clock.h"
#include "gp_records.h"
#include "read/observations.h"

/* Waits are of the sampled time alone, so a call or a life that goes on through a pause counts in part. */
static uint64_t sampled_part(const struct gp_recording *recording, const struct gp_pieces *pieces,
			     const struct gp_piece *piece, uint64_t amount)
{
	return gp_piece_part(pieces, piece, amount) - gp_paused_part(recording, pieces, piece, amount);
}

static void spread(struct gp_recording *recording, struct gp_wait_key key, const struct gp_pieces *pieces,
		   uint64_t wall_ns)
{
	uint64_t length_ns = pieces->end_ns - pieces->start_ns;

	wall_ns = gp_min(wall_ns, length_ns);
	gp_each(piece, pieces) {
		uint64_t part_ns = key.reason == GP_WAIT_GPU ? sampled_part(recording, pieces, piece, wall_ns)
							     : gp_piece_part(pieces, piece, wall_ns);
		struct gp_wait_row *row;

		key.phase = piece->phase;
		if (!part_ns || key.phase == GP_PHASE_EXIT ||
		    !(row = gp_recording_need(recording, gp_table_get(&recording->profile->waits, &key))))
			continue;
		row->wall_ns += part_ns;
		row->interpolated |= wall_ns < length_ns && part_ns + GP_MS < wall_ns;
	}
}

/* The call's own record has the whole of a wait for the GPU. */
static void add_blocked(struct gp_recording *recording, struct gp_wait_key key,
			const struct gp_pieces *pieces, uint64_t wall_ns)
{
	struct gp_wall_time *times = recording->profile->threads.items[key.thread].times;

	if (key.reason != GP_WAIT_GPU)
		spread(recording, key, pieces, wall_ns);
	gp_idle_add_wait(recording, key, pieces, wall_ns);
	gp_each(piece, pieces)
		if (key.reason == GP_WAIT_GPU && piece->phase < GP_PHASE_EXIT)
			times[piece->phase].gpu_asleep_ns += gp_piece_part(pieces, piece, wall_ns);
}

/* Until the thread is finished, its wall time holds what is to be taken from its life. */
static void add_vacancy(struct gp_recording *recording, uint32_t thread, const struct gp_pieces *pieces,
			uint64_t wall_ns)
{
	gp_each(piece, pieces)
		if (piece->phase < GP_PHASE_EXIT)
			recording->profile->threads.items[thread].times[piece->phase].wall_ns +=
				sampled_part(recording, pieces, piece, wall_ns);
}

static bool has_waits(const struct gp_recording *recording)
{
	return recording->profile->runs.items[recording->run].rec.entity.record.flags & GP_RUN_WAITS &&
	       !recording->lacks_cpus;
}

void gp_observe_wait(struct gp_recording *recording, const struct gp_rec_wait *wait)
{
	uint32_t thread =
		has_waits(recording) ? gp_observed_thread(recording, wait->thread, GP_CPU_UNKNOWN) : GP_NONE;
	struct gp_thread_waits *waits =
		thread == GP_NONE
			? NULL
			: gp_recording_need(recording, gp_table_get(&recording->thread_waits, &thread));

	if (!waits)
		return;

	struct gp_wait_key key = { thread, gp_observed_site(recording, wait->stack),
				   wait->reason < GP_WAIT_REASONS ? wait->reason : GP_WAIT_OTHER, 0 };
	struct gp_pieces pieces = gp_observed_pieces(recording, thread, wait->record.time_ns, wait->end_ns);
	struct gp_sighting *last = &recording->profile->threads.items[thread].last_seen;

	if (wait->record.flags & GP_WAIT_OPEN) {
		if (pieces.end_ns >= waits->open.time_ns)
			waits->open = (struct gp_sighting){ pieces.end_ns, key.stack, key.reason, true };
		return;
	}
	if (wait->record.flags & GP_WAIT_VACANT)
		add_vacancy(recording, thread, &pieces, wait->wall_ns);
	else
		add_blocked(recording, key, &pieces, wait->wall_ns);
	if (key.reason != GP_WAIT_PREEMPTED)
		waits->ended_ns = gp_max(waits->ended_ns, pieces.end_ns);
	if (key.stack != GP_NONE && pieces.end_ns > last->time_ns)
		*last = (struct gp_sighting){ pieces.end_ns, key.stack, key.reason, false };
}

/* A site ends with the caller, and a wait's stack with what it waits in. */
static uint32_t stack_of_call(struct gp_recording *recording, uint32_t site, const char *name)
{
	uint32_t stack = gp_wait_stack(recording->profile, site, name, GP_CODE_DRIVER);

	if (stack == GP_NONE)
		gp_recording_need(recording, NULL);
	return stack;
}

void gp_observe_gpu_wait(struct gp_recording *recording, const struct gp_rec_call *call)
{
	if ((call->class != GP_CALL_WAIT && call->class != GP_CALL_COPY) || !has_waits(recording))
		return;

	uint32_t thread = gp_entity_index(recording, call->thread, GP_REC_THREAD);
	const char *name = gp_entity_text(recording, call->name);

	if (thread == GP_NONE || !recording->profile->threads.items[thread].selected ||
	    !gp_call_waits_for_gpu(name) ||
	    gp_call_waits_for_gpu(gp_entity_text(recording, call->outer_call)))
		return;

	struct gp_pieces pieces =
		gp_observed_pieces(recording, thread, call->record.time_ns, call->tally.end_ns);
	struct gp_wait_key key = { thread,
				   stack_of_call(recording, gp_observed_site(recording, call->site), name),
				   GP_WAIT_GPU, 0 };

	spread(recording, key, &pieces, call->tally.wall_ns);
}

static struct gp_pieces pieces_since(struct gp_recording *recording, const struct gp_profile_thread *thread,
				     uint64_t start_ns)
{
	struct gp_pieces pieces = gp_pieces_cut(&gp_recording_timing(recording, thread->process)->cuts,
						recording->reading->selection, start_ns, thread->end_ns);

	pieces.windows = gp_process_windows(recording, thread->process);
	return pieces;
}

static void add_open_wait(struct gp_recording *recording, uint32_t index)
{
	struct gp_profile_thread *thread = &recording->profile->threads.items[index];
	const struct gp_thread_waits *waits = gp_table_find(&recording->thread_waits, &index);

	if (!waits || !waits->open.is_blocked || waits->open.time_ns < waits->ended_ns)
		return;

	struct gp_pieces pieces = pieces_since(recording, thread, waits->open.time_ns);

	thread->last_seen = waits->open;
	add_blocked(recording, (struct gp_wait_key){ index, waits->open.stack, waits->open.reason, 0 },
		    &pieces, pieces.end_ns - pieces.start_ns);
}

static void add_call_in_progress(struct gp_recording *recording, uint32_t index)
{
	const struct gp_profile *profile = recording->profile;
	const struct gp_profile_thread *thread = &profile->threads.items[index];
	struct gp_pieces pieces = pieces_since(recording, thread, thread->end_ns - thread->inside_ns);
	uint32_t stack = thread->last_seen.time_ns > pieces.start_ns ? thread->last_seen.stack : GP_NONE;

	while (stack != GP_NONE && gp_frame_function(profile, stack)->key.name != thread->call)
		stack = profile->frames.items[stack].key.caller;
	stack = stack == GP_NONE ? stack_of_call(recording, GP_NONE, thread->call) : stack;
	spread(recording, (struct gp_wait_key){ index, stack, GP_WAIT_GPU, 0 }, &pieces, thread->inside_ns);
}

static void finish_thread(struct gp_recording *recording, uint32_t index, const struct gp_rec_thread *rec)
{
	struct gp_profile_thread *thread = &recording->profile->threads.items[index];
	const struct gp_profile_process *process = &recording->profile->processes.items[thread->process];
	struct gp_pieces life = pieces_since(recording, thread, thread->start_ns);

	/* Without perf events, a process that lacks the library may have been found only at its end. */
	thread->has_wall = thread->selected && gp_process_is_ours(process) &&
			   (process->flags & GP_PROCESS_HOOKED ||
			    recording->profile->runs.items[recording->run].rec.level > GP_LEVEL_TIMER);
	if (!thread->has_wall)
		return;
	gp_each(piece, &life) {
		if (piece->phase >= GP_PHASE_EXIT)
			continue;

		uint64_t *wall_ns = &thread->times[piece->phase].wall_ns;
		uint64_t life_ns = gp_min(sampled_part(recording, &life, piece, life.end_ns - life.start_ns),
					  process->phases[piece->phase].wall_ns);

		*wall_ns = life_ns - gp_min(life_ns, *wall_ns);
	}
	thread->is_unfinished =
		!rec->end_ns && !process->ended &&
		gp_recording_timing(recording, thread->process)->marks.last_code_ns == GP_NEVER;

	const struct gp_window *pause = gp_window_after(&recording->pauses, thread->last_seen.time_ns);

	/* It has moved on since, unseen. */
	if (pause && pause->start_ns < thread->end_ns)
		thread->last_seen = (struct gp_sighting){ 0 };
	if (thread->is_unfinished)
		add_open_wait(recording, index);
	if (thread->call && gp_call_waits_for_gpu(thread->call))
		add_call_in_progress(recording, index);
}

void gp_waits_finish(struct gp_recording *recording)
{
	for (size_t i = 0; has_waits(recording) && i < recording->entities.count; i++) {
		const struct gp_known_entity *known = &recording->entities.items[i];

		if (known->type == GP_REC_THREAD && known->index)
			finish_thread(recording, known->index - 1, gp_entity_record(recording, known));
	}
}
