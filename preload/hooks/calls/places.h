/* Tells what kind of memory an address is in, from the allocations that were seen. Lock-free. */
#ifndef GP_HOST_PLACES_H
#define GP_HOST_PLACES_H
#include <stdbool.h>

#include "gp_format.h"

enum gp_place {
	GP_PLACE_MANAGED = GP_MEMORY_MANAGED,
	GP_PLACE_DEVICE = GP_MEMORY_DEVICE,
	GP_PLACE_PINNED = GP_MEMORY_PINNED,
	GP_PLACE_PAGEABLE,
	GP_PLACE_HOST, /* pinned or not */
	GP_PLACE_UNKNOWN,
};

/* owner is the context whose end frees it, or 0. */
void gp_places_add(uint64_t address, uint64_t size_bytes, enum gp_memory_kind kind, uint64_t owner);
void gp_places_remove(uint64_t address);
void gp_places_end_context(uint64_t context);

/* is_on_host is the program's own word, which rules out the device. Preserves errno. */
enum gp_place gp_place_of(uint64_t address, bool is_on_host);

#endif
