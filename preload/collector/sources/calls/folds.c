/* Writes the records of calls, ioctls and ranges. A fold goes on growing in the host, so each reading
 * writes what it has gained since the last. */
#include "sources/calls/calls.h"

#define COPY_TRIES 200
#define TALLY_FLAGS (GP_TALLY_ABANDONED | GP_TALLY_RESUMED)

/* What one record will say. */
struct counted {
	struct gp_call_key key;
	uint64_t start_ns;
	struct gp_tally tally;
	uint64_t expected;
	uint64_t cpu_ns;			  /* or bytes, as in struct gp_tick_tally */
	const struct gp_duration_gain *durations; /* of a fold of ranges, or NULL */
	gp_id thread;
	gp_id site;
	int32_t result;
	uint16_t error_number;
	uint16_t cpu;
};

static uint64_t least(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static uint64_t most(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static uint64_t gain(uint64_t now, uint64_t before)
{
	return now - least(now, before);
}

static void put_ioctl(struct gp_calls_process *state, const struct counted *counted)
{
	const struct gp_call_key *key = &counted->key;
	struct gp_rec_ioctl ioctl = {
		GP_RECORD(ioctl, IOCTL),
		.record.flags = key->record_flags & (GP_IOCTL_CPU_TIME | GP_IOCTL_STATUS | TALLY_FLAGS),
		.record.time_ns = counted->start_ns,
		.tally = counted->tally,
		/* The readings of the CPU clock lie a little outside the call. */
		.cpu_ns = least(counted->cpu_ns, counted->tally.wall_ns),
		.thread = counted->thread,
		.call = gp_calls_string(state, key->name),
		.outer_call = gp_calls_string(state, key->outer),
		.request = { key->family, key->request_flags, key->number, key->detail },
		.status = (uint32_t)counted->result,
		.error_number = counted->error_number,
		.cpu = counted->cpu,
	};

	gp_writer_put(state->collector->writer, counted->cpu, &ioctl.record);
}

static void put(struct gp_calls_process *state, const struct counted *counted)
{
	const struct gp_call_key *key = &counted->key;

	if (key->kind == GP_KEY_IOCTL && key->family <= GP_DEVICE_MALI)
		put_ioctl(state, counted);
	if (key->kind < GP_KEY_CALL || key->kind > GP_KEY_RANGE)
		return;
	struct gp_rec_call call = {
		GP_RECORD(call, CALL),
		.record.flags = key->record_flags & (TALLY_FLAGS | GP_CALL_SAMPLED_SITE),
		.record.time_ns = counted->start_ns,
		.tally = counted->tally,
		.thread = counted->thread,
		.name = gp_calls_string(state, key->name),
		.outer_call = gp_calls_string(state, key->outer),
		.site = counted->site,
		.result = counted->result,
		.cpu = counted->cpu,
		.class = key->kind & GP_KEY_CLASS_MASK,
		.expected = counted->expected,
		.bytes = counted->cpu_ns,
		.work = gp_calls_work(state, key->work),
	};

	/* The calls that measure the hook have no name. */
	if (!call.name)
		return;
	if (key->kind == GP_KEY_RANGE && call.tally.count == 1)
		call.record.flags |= key->record_flags & GP_CALL_BOUNDS_FOLDS;
	if (counted->durations && gp_durations_put(state, &call, counted->durations))
		call.record.flags |= GP_CALL_DURATIONS;
	gp_writer_put(state->collector->writer, counted->cpu, &call.record);
}

static void span(struct counted *counted, uint64_t start_ns, uint64_t end_ns)
{
	counted->start_ns = start_ns;
	counted->tally.end_ns = most(start_ns, end_ns);
	counted->tally.wall_ns = counted->tally.max_ns = gain(end_ns, start_ns);
}

void gp_folds_put_call(struct gp_calls_process *state, struct gp_thread *thread,
		       const struct gp_finished_call *call, uint16_t cpu)
{
	struct counted counted = {
		.key = call->key,
		.tally = { .count = 1, .errors = call->failed != 0 },
		.expected = call->expected != 0,
		.cpu_ns = call->cpu_ns,
		.thread = thread->rec.entity.id,
		.site = gp_sites_find(thread, call->start),
		.result = call->failed ? call->result : 0,
		.error_number = call->error_number,
		.cpu = cpu,
	};

	span(&counted, gp_calls_time_ns(state, call->start), gp_calls_time_ns(state, call->end));
	put(state, &counted);
}

/* Writes the calls that are in upto and not in written, none of which began before start. */
static void put_gain(struct gp_calls_process *state, struct counted counted, struct gp_tick_tally *written,
		     const struct gp_tick_tally *upto, uint64_t start)
{
	const struct gp_ticks *ticks = &gp_calls_of(state->collector)->ticks;
	uint64_t count = gain(upto->count, written->count);
	uint64_t wall = gain(upto->wall, written->wall);

	if (!count)
		return;
	start = count == 1 ? gain(upto->end, wall) : most(start, written->end);
	span(&counted, gp_calls_time_ns(state, start), gp_calls_time_ns(state, upto->end));
	if (count > 1) {
		counted.tally.wall_ns = gp_ticks_length_ns(ticks, wall);
		counted.tally.max_ns = gp_ticks_length_ns(ticks, least(most(upto->max, wall / count), wall));
	}
	counted.tally.count = count;
	counted.tally.errors = least(gain(upto->errors, written->errors), count);
	counted.expected = least(gain(upto->expected, written->expected), count - counted.tally.errors);
	counted.cpu_ns = gain(upto->cpu_ns, written->cpu_ns);
	put(state, &counted);
	*written = *upto;
}

static void put_fold(struct gp_calls_process *state, const struct gp_thread *thread,
		     const struct gp_fold *fold, struct gp_duration_gain gain)
{
	struct gp_tick_tally *written = &gain.written->tally;
	struct counted counted = { .key = fold->key,
				   .durations = fold->key.kind == GP_KEY_RANGE ? &gain : NULL,
				   .thread = thread->rec.entity.id,
				   .result = fold->result,
				   .error_number = fold->error_number,
				   .cpu = gp_calls_checked_cpu(state->collector, fold->cpu) };

	/* Two records for each of hundreds of kernels are needless where steady is sure to hold both. */
	if (fold->key.kind & GP_KEY_CALL && fold->key.work &&
	    fold->all.end <= atomic_load(&state->process->shared->calls.latest_submission)) {
		struct gp_tick_tally all = fold->all;

		all.max = most(all.max, fold->early.max);
		put_gain(state, counted, written, &all, fold->start);
		return;
	}
	gain.is_early = true;
	put_gain(state, counted, written, &fold->early, fold->start);
	gain.is_early = false;
	put_gain(state, counted, written, &fold->all, fold->early.count ? fold->recent_start : fold->start);
}

static struct gp_written_fold *written_fold(struct gp_thread *thread, uint64_t slot)
{
	struct gp_calls_thread *own = slot < GP_FOLD_SLOTS ? gp_calls_thread(thread) : NULL;

	if (!own || (slot >= own->folds.count && !gp_vec_extend(&own->folds, slot + 1 - own->folds.count)))
		return NULL;
	return &own->folds.items[slot];
}

void gp_folds_close(struct gp_calls_process *state, struct gp_thread *thread,
		    const struct gp_closed_fold *closed, size_t size_bytes)
{
	struct gp_written_fold *written = written_fold(thread, closed->slot);

	if (!written || closed->fold.generation != written->generation)
		return;
	put_fold(state, thread, &closed->fold,
		 (struct gp_duration_gain){ closed->buckets, closed->first_bucket,
					    (size_bytes - sizeof(*closed)) / sizeof(*closed->buckets),
					    .written = written });
	free(written->buckets);
	*written = (struct gp_written_fold){ .generation = written->generation + 1 };
}

/* Pairs with gp_fold_begin_change in the host. */
static bool copy_fold(struct gp_fold *copy, struct gp_durations *durations,
		      const struct gp_shared_thread_calls *calls, uint64_t slot)
{
	const struct gp_fold *shared = &calls->folds[slot];

	for (int i = 0; i < COPY_TRIES; i++) {
		uint32_t sequence = atomic_load_explicit(&shared->sequence, memory_order_acquire);

		memcpy(copy, shared, sizeof(*copy));
		durations->low = durations->end = 0;
		if (copy->key.kind == GP_KEY_RANGE && slot < GP_FOLD_LIMIT)
			memcpy(durations, &calls->durations[slot], sizeof(*durations));
		atomic_thread_fence(memory_order_acquire);
		if (sequence % 2 == 0 &&
		    sequence == atomic_load_explicit(&shared->sequence, memory_order_relaxed))
			return true;
	}
	return false;
}

void gp_folds_read(struct gp_calls_process *state, struct gp_thread *thread, bool is_final)
{
	const struct gp_shared_thread_calls *shared = &thread->shared->calls;
	uint64_t count = least(*(const volatile uint32_t *)&shared->fold_count, GP_FOLD_LIMIT);
	uint64_t end = most(count, least(*(const volatile uint32_t *)&shared->work_fold_end, GP_FOLD_SLOTS));

	atomic_thread_fence(memory_order_acquire);
	for (uint64_t slot = 0; slot < end; slot = slot + 1 == count ? GP_FOLD_LIMIT : slot + 1) {
		struct gp_written_fold *written = written_fold(thread, slot);
		struct gp_durations durations;
		struct gp_fold fold;

		/* A slot of another generation has a fold in the ring, which comes first. */
		if (!written || !(copy_fold(&fold, &durations, shared, slot) || is_final) ||
		    fold.generation != written->generation)
			continue;

		size_t first = least(durations.low, GP_DURATION_BUCKETS);

		put_fold(state, thread, &fold,
			 (struct gp_duration_gain){ durations.buckets + first, first,
						    gain(durations.end, first), .written = written });
	}
}

void gp_folds_read_spills(struct gp_calls_process *state)
{
	const struct gp_shared_process_calls *shared = &state->process->shared->calls;
	uint64_t spilled = atomic_load(&shared->spilled);

	if (spilled == state->spilled)
		return;
	if (!state->written_spills &&
	    !(state->written_spills = calloc(GP_SPILL_LIMIT, sizeof(struct gp_tick_tally))))
		return;
	state->spilled = spilled;
	gp_collector_note(
		state->collector, "calls-pooled",
		"%s, so some calls are counted under their process's first thread, and split between phases by time",
		atomic_load(&shared->troubles) & GP_TROUBLE_RING_FULL
			? "the collector fell behind"
			: "a signal handler interrupted a hook");
	for (size_t i = 0; i < GP_SPILL_LIMIT; i++) {
		const struct gp_spill *spill = &shared->spills[i];

		if (atomic_load(&spill->state) != GP_SPILL_READY)
			continue;
		/* In the opposite order to the host's additions, so that no call's count comes without the
		 * rest. */
		struct gp_tick_tally tally = { .errors = spill->errors, .expected = spill->expected };

		tally.count = spill->count;
		tally.wall = spill->wall;
		tally.cpu_ns = spill->cpu_ns;
		tally.max = spill->max;
		tally.end = spill->end;
		put_gain(state,
			 (struct counted){
				 .key = spill->key, .thread = state->first_thread, .cpu = GP_CPU_UNKNOWN },
			 &state->written_spills[i], &tally, spill->start);
	}
}

void gp_folds_end_ranges(struct gp_calls_process *state, gp_id thread, const struct gp_open_range *ranges,
			 size_t count, uint64_t end_ns)
{
	for (const struct gp_open_range *range = ranges; range < ranges + count; range++) {
		uint64_t start = atomic_load(&range->start);
		struct counted counted = { .key = { .name = range->name, .kind = GP_KEY_RANGE },
					   .tally.count = 1,
					   .thread = thread,
					   .cpu = GP_CPU_UNKNOWN };

		if (!start || start == GP_RANGE_CLAIMED)
			continue;
		span(&counted, gp_calls_time_ns(state, start), end_ns);
		put(state, &counted);
	}
}
