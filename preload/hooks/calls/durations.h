/* Counts a fold's ranges by how long each took. Every change is made inside one of the fold's own. */
#ifndef GP_HOST_DURATIONS_H
#define GP_HOST_DURATIONS_H
#include "core/host.h"

/* Only the buckets from low to end are in use, and others are zeroed as they come into use. */
static inline void gp_durations_clear(struct gp_durations *durations)
{
	durations->low = durations->end = 0;
	durations->recent_low = GP_DURATION_BUCKETS;
	durations->recent_end = 0;
}

static inline void gp_durations_reach(struct gp_durations *durations, uint16_t bucket)
{
	if (!durations->end)
		durations->low = durations->end = bucket;
	for (; durations->low > bucket; durations->low--)
		durations->buckets[durations->low - 1] = (struct gp_duration_bucket){ 0 };
	for (; durations->end <= bucket; durations->end++)
		durations->buckets[durations->end] = (struct gp_duration_bucket){ 0 };
	durations->recent_low = bucket < durations->recent_low ? bucket : durations->recent_low;
	durations->recent_end = bucket < durations->recent_end ? durations->recent_end : bucket + 1;
}

static inline void gp_durations_add(struct gp_durations *durations, uint64_t ticks)
{
	unsigned bucket = gp_log_bucket(ticks, GP_DURATION_BITS);

	/* A slow range comes here only when the ring is full. The collector sees that one is missing. */
	if (bucket >= GP_DURATION_BUCKETS)
		return;
	if (bucket < durations->recent_low || bucket >= durations->recent_end)
		gp_durations_reach(durations, (uint16_t)bucket);
	durations->buckets[bucket].all++;
}

/* Goes with gp_fold_split. */
static inline void gp_durations_split(struct gp_durations *durations)
{
	for (unsigned bucket = durations->recent_low; bucket < durations->recent_end; bucket++)
		durations->buckets[bucket].early = durations->buckets[bucket].all;
	durations->recent_low = GP_DURATION_BUCKETS;
	durations->recent_end = 0;
}

#endif
