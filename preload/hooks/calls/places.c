/* An allocation is hashed by its level, which is the bits of its size, and by its start without those bits.
 * An address can then be in only two buckets for each level that is in use. */
#include "calls/places.h"

#include "calls/readable.h"

#define BUCKET_BITS 11
#define WAYS 8U
/* Device memory is also known by being unreadable, so it leaves room for the rest. */
#define DEVICE_WAYS 4U
#define CLAIMED UINT64_MAX

static struct bucket {
	_Atomic uint64_t starts[WAYS];
	uint64_t sizes[WAYS], owners[WAYS];
	uint8_t kinds[WAYS];
} buckets[1U << BUCKET_BITS];

static _Atomic uint64_t all_levels, host_levels;
static _Atomic bool has_overflowed;

static struct bucket *bucket_of(uint64_t shifted_start, unsigned level)
{
	return &buckets[(shifted_start * 64 + level) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

void gp_places_add(uint64_t address, uint64_t size_bytes, enum gp_memory_kind kind, uint64_t owner)
{
	if (!address || !size_bytes || size_bytes >> 62)
		return;
	unsigned level = 64U - (unsigned)__builtin_clzll(size_bytes);
	struct bucket *bucket = bucket_of(address >> level, level);
	bool is_device = kind == GP_MEMORY_DEVICE;

	atomic_fetch_or(&all_levels, UINT64_C(1) << level);
	atomic_fetch_or(&host_levels, (uint64_t)!is_device << level);
	for (size_t way = 0; way < (is_device ? DEVICE_WAYS : WAYS); way++) {
		if (!atomic_compare_exchange_strong(&bucket->starts[way], &(uint64_t){ 0 }, CLAIMED))
			continue;
		bucket->sizes[way] = size_bytes;
		bucket->owners[way] = owner;
		bucket->kinds[way] = (uint8_t)kind;
		atomic_store(&bucket->starts[way], address);
		return;
	}
	if (!is_device)
		atomic_store(&has_overflowed, true);
}

void gp_places_remove(uint64_t address)
{
	for (uint64_t levels = address ? all_levels : 0; levels; levels &= levels - 1) {
		unsigned level = (unsigned)__builtin_ctzll(levels);
		struct bucket *bucket = bucket_of(address >> level, level);

		for (size_t way = 0; way < WAYS; way++)
			if (bucket->starts[way] == address)
				atomic_store(&bucket->starts[way], 0);
	}
}

void gp_places_end_context(uint64_t context)
{
	for (struct bucket *bucket = buckets; all_levels && bucket < buckets + (1U << BUCKET_BITS);
	     bucket++) {
		for (size_t way = 0; way < WAYS; way++) {
			uint64_t start = bucket->starts[way];

			if (start && start != CLAIMED && bucket->owners[way] == context)
				atomic_compare_exchange_strong(&bucket->starts[way], &start, 0);
		}
	}
}

static enum gp_place search(const struct bucket *bucket, uint64_t address)
{
	for (size_t way = 0; way < WAYS; way++) {
		uint64_t start = bucket->starts[way];

		if (start && start <= address && address - start < bucket->sizes[way])
			return bucket->kinds[way];
	}
	return GP_PLACE_UNKNOWN;
}

enum gp_place gp_place_of(uint64_t address, bool is_on_host)
{
	for (uint64_t levels = is_on_host ? host_levels : all_levels; levels; levels &= levels - 1) {
		unsigned level = (unsigned)__builtin_ctzll(levels);

		for (uint64_t back = 0; back < 2; back++) {
			enum gp_place place = search(bucket_of((address >> level) - back, level), address);

			if (is_on_host && (place == GP_PLACE_MANAGED || place == GP_PLACE_DEVICE))
				return GP_PLACE_HOST;
			if (place != GP_PLACE_UNKNOWN)
				return place;
		}
	}
	if (has_overflowed)
		return is_on_host ? GP_PLACE_HOST : GP_PLACE_UNKNOWN;
	/* A module's variables, and memory from another process, come from no allocation. */
	return is_on_host || gp_is_readable((const void *)address, 1) ? GP_PLACE_PAGEABLE : GP_PLACE_DEVICE;
}
