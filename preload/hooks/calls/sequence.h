/* Tells the collector the order of launches, copies and waits. It preserves errno. */
#ifndef GP_HOST_SEQUENCE_H
#define GP_HOST_SEQUENCE_H
#include "calls/classes.h"
#include "calls/tally.h"

#define GP_SEQUENCE_WAKE_ENTRIES (GP_SEQUENCE_ENTRIES / 16)

void gp_sequence_join(gp_thread_calls *calls);
void gp_sequence_wake_collector(void);

GP_INLINE uint64_t gp_sequence_claim(struct gp_shared_sequence *sequence)
{
	/* A locked addition would be much of a hook's cost, and most programs submit from one thread. */
	if (atomic_load_explicit(&sequence->thread_count, memory_order_relaxed) > 1)
		return atomic_fetch_add_explicit(&sequence->count, 1, memory_order_relaxed);
	uint64_t place = atomic_load_explicit(&sequence->count, memory_order_relaxed);

	atomic_store_explicit(&sequence->count, place + 1, memory_order_relaxed);
	return place;
}

GP_INLINE void gp_sequence_add(gp_thread_calls *calls, unsigned traits, const struct gp_finished_call *call)
{
	uint32_t what = traits & GP_TRAIT_COMPLETES ? GP_SEQUENCE_WAITS : 0;

	if (call->key.work)
		what |= GP_SEQUENCE_SUBMITS | call->key.work;
	else if (what && !(traits & GP_TRAIT_SUBMITS) && !call->key.outer && !call->result)
		what |= call->key.name;
	else
		return;
	if (gp_unlikely(!calls->sequence_tag))
		gp_sequence_join(calls);

	struct gp_shared_sequence *sequence = &calls->process->sequence;
	uint64_t place = gp_sequence_claim(sequence), length = call->end - call->start;
	struct gp_sequence_entry *entry = &sequence->entries[place % GP_SEQUENCE_ENTRIES];

	atomic_store_explicit(&entry->end, call->end, memory_order_relaxed);
	/* Pairs with read_entries in the collector. */
	atomic_store_explicit(&entry->word,
			      (length < UINT32_MAX ? length : UINT32_MAX) << GP_SEQUENCE_LENGTH_SHIFT |
				      gp_sequence_lap(place) | calls->sequence_tag | what,
			      memory_order_release);
	if (gp_unlikely((place + 1) % GP_SEQUENCE_WAKE_ENTRIES == 0))
		gp_sequence_wake_collector();
}

#endif
