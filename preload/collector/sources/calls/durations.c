/* Writes how long the ranges in a fold took. */
#include "sources/calls/calls.h"

bool gp_durations_put(struct gp_calls_process *state, const struct gp_rec_call *call,
		      const struct gp_duration_gain *gain)
{
	uint64_t room[(sizeof(struct gp_rec_durations) +
		       GP_DURATION_BUCKETS * sizeof(struct gp_duration_bin)) /
		      8];
	struct gp_rec_durations *rec = (void *)room;
	struct gp_written_fold *written = gain->written;
	uint64_t wanted = call->tally.count;

	if (!written->buckets && !(written->buckets = calloc(GP_DURATION_BUCKETS, sizeof(*written->buckets))))
		return false;
	*rec = (struct gp_rec_durations){ GP_RECORD(durations, DURATIONS),
					  .record.time_ns = call->record.time_ns,
					  .end_ns = call->tally.end_ns,
					  .thread = call->thread,
					  .name = call->name,
					  .cpu = call->cpu };
	for (size_t i = 0, bucket = gain->first; i < gain->count && bucket < GP_DURATION_BUCKETS;
	     i++, bucket++) {
		uint32_t count = (gain->is_early ? gain->buckets[i].early : gain->buckets[i].all) -
				 written->buckets[bucket];

		/* A host that was killed may have put a range in its bucket and not yet in the fold. */
		count = count < wanted ? count : (uint32_t)wanted;
		if (!count)
			continue;
		rec->bins[rec->bin_count++] = (struct gp_duration_bin){
			(uint32_t)gp_ticks_length_ns(&gp_calls_of(state->collector)->ticks,
						     gp_log_bucket_middle(bucket, GP_DURATION_BITS)),
			count
		};
		written->buckets[bucket] += count;
		wanted -= count;
	}
	/* The record of a single range says it exactly. */
	if (wanted || call->tally.count == 1)
		return false;
	rec->record.size_bytes += rec->bin_count * sizeof(*rec->bins);
	gp_writer_put(state->collector->writer, call->cpu, &rec->record);
	return true;
}
