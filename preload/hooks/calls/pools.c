#include "calls/pools.h"

#include <stdatomic.h>
#include <stddef.h>

#define POOL_LIMIT 128
#define CU_MEM_ALLOCATION_TYPE_MANAGED 2
#define CU_MEM_LOCATION_TYPE_DEVICE 1

static _Atomic uint64_t pools[GP_MEMORY_KINDS][POOL_LIMIT];

enum gp_memory_kind gp_memory_kind_of(uint32_t allocation_type, uint32_t location_type)
{
	if (allocation_type == CU_MEM_ALLOCATION_TYPE_MANAGED)
		return GP_MEMORY_MANAGED;
	return location_type == CU_MEM_LOCATION_TYPE_DEVICE ? GP_MEMORY_DEVICE : GP_MEMORY_PINNED;
}

static bool replace(enum gp_memory_kind kind, uint64_t old, uint64_t new)
{
	for (size_t i = 0; i < POOL_LIMIT; i++)
		if (pools[kind][i] == old &&
		    atomic_compare_exchange_strong(&pools[kind][i], &(uint64_t){ old }, new))
			return true;
	return false;
}

bool gp_pool_set_kind(uint64_t pool, enum gp_memory_kind kind)
{
	enum gp_memory_kind known = gp_pool_kind(pool);

	if (known == kind || !pool)
		return true;
	while (replace(known, pool, 0))
		;
	return kind == GP_MEMORY_DEVICE || replace(kind, 0, pool);
}

enum gp_memory_kind gp_pool_kind(uint64_t pool)
{
	for (size_t i = 0; pool && i < POOL_LIMIT; i++) {
		if (pools[GP_MEMORY_MANAGED][i] == pool)
			return GP_MEMORY_MANAGED;
		if (pools[GP_MEMORY_PINNED][i] == pool)
			return GP_MEMORY_PINNED;
	}
	return GP_MEMORY_DEVICE;
}
