/* Remembers which memory pools hold managed or host memory. Any other holds a device's. */
#ifndef GP_HOST_POOLS_H
#define GP_HOST_POOLS_H
#include <stdbool.h>
#include <stdint.h>

#include "gp_format.h"

/* Of a CUmemAllocationType and a CUmemLocationType. */
enum gp_memory_kind gp_memory_kind_of(uint32_t allocation_type, uint32_t location_type);

/* Returns false if there is no room. */
bool gp_pool_set_kind(uint64_t pool, enum gp_memory_kind kind);
enum gp_memory_kind gp_pool_kind(uint64_t pool);

#endif
