/* Buckets for durations: each doubling is cut into 2^bits, so none is wider than 1 / 2^bits of its values. */
#ifndef GP_BUCKETS_H
#define GP_BUCKETS_H
#include <stdint.h>

static inline unsigned gp_log_bucket(uint64_t value, unsigned bits)
{
	unsigned shift = 63 - (unsigned)__builtin_clzll(value | 1U << bits) - bits;

	return (shift << bits) + (unsigned)(value >> shift);
}

static inline uint64_t gp_log_bucket_middle(unsigned bucket, unsigned bits)
{
	unsigned shift = bucket >> bits ? (bucket >> bits) - 1 : 0;

	return ((uint64_t)(bucket - (shift << bits)) << shift) + (UINT64_C(1) << shift) / 2;
}

#endif
