/* The order of a process's launches, copies and waits, in which the collector finds steps. All threads write
 * to one ring, and overwrite what the collector has not read in time. */
#ifndef GP_CHANNEL_SEQUENCE_H
#define GP_CHANNEL_SEQUENCE_H
#include <stdatomic.h>
#include <stdint.h>

#define GP_SEQUENCE_ENTRIES (1U << 18)

/* The parts of an entry's word, from its lowest bit. */
#define GP_SEQUENCE_INDEX_MASK 0x3fffU /* of the work, or of a wait's name */
#define GP_SEQUENCE_SUBMITS 0x4000U
#define GP_SEQUENCE_WAITS 0x8000U
#define GP_SEQUENCE_THREAD_SHIFT 16U
#define GP_SEQUENCE_THREADS 4096U
#define GP_SEQUENCE_LAP_SHIFT 28U
#define GP_SEQUENCE_LENGTH_SHIFT 32U /* in ticks; it saturates */

struct gp_sequence_entry {
	_Atomic uint64_t end;
	_Atomic uint64_t word; /* written last */
};

struct gp_shared_sequence {
	_Atomic uint64_t count; /* of the entries that have been claimed */
	_Atomic uint32_t thread_count;
	_Alignas(64) struct gp_sequence_entry entries[GP_SEQUENCE_ENTRIES];
};

/* Tells an entry from the one that it replaces, and from zeros. */
static inline uint32_t gp_sequence_lap(uint64_t place)
{
	return (uint32_t)(place / GP_SEQUENCE_ENTRIES + 1) << GP_SEQUENCE_LAP_SHIFT;
}

#endif
