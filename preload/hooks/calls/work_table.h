/* Numbers each kind of launch and copy, and knows kernels by their handles. Lock-free; everything here
 * preserves errno. */
#ifndef GP_HOST_WORK_TABLE_H
#define GP_HOST_WORK_TABLE_H
#include "calls/tally.h"

/* The index of this work, or 0 when the table is full. A kernel with too many shapes loses further ones. */
uint32_t gp_work_index(struct gp_shared_work *table, struct gp_work work);

/* After the driver has handed out a handle: for a name, or for the kernel of another handle. */
void gp_kernel_remember(struct gp_shared_work *table, uint64_t handle, const char *name);
void gp_kernel_alias(struct gp_shared_work *table, uint64_t handle, uint64_t known);
void gp_kernel_forget(struct gp_shared_work *table, uint64_t handle);

/* The index of a kernel's or a graph's work, whose name is still to be filled in. launcher is the driver's
 * function that took the handle. */
uint32_t gp_launch_index(struct gp_shared_work *table, uint64_t handle, struct gp_work work,
			 const void *launcher);

GP_INLINE uint32_t gp_handle_hash(uint64_t handle)
{
	return handle * UINT64_C(0x9e3779b97f4a7c15) >> 47;
}

GP_INLINE uint64_t gp_pair(uint64_t low, uint64_t high)
{
	return (uint32_t)low | high << 32;
}

/* A launch of these six sizes. Built in registers, as gp_key_head is. */
GP_INLINE struct gp_work gp_launch_of(uint64_t grid_x, uint64_t grid_y, uint64_t grid_z, uint64_t block_x,
				      uint64_t block_y, uint64_t block_z, bool is_captured)
{
	return (struct gp_work){
		.words = { gp_pair(grid_x, grid_y), gp_pair(grid_z, (uint16_t)block_x | block_y << 16),
			   (uint16_t)block_z | GP_WORK_KERNEL << 16 | (uint64_t)is_captured << 24 }
	};
}

/* The same, if the handle's last launch was like this one; otherwise 0. It changes nothing. */
GP_INLINE uint32_t gp_launch_index_quickly(const struct gp_shared_work *table, uint64_t handle,
					   struct gp_work work)
{
	const struct gp_kernel_handle *known = &table->handles[table->handle_slots[gp_handle_hash(handle)]];
	uint32_t index = known->last_work % GP_WORK_LIMIT;
	const uint64_t *last = table->works[index].words;

	if (gp_likely(known->handle == handle && known->epoch == table->epoch && last[0] == work.words[0] &&
		      last[1] == work.words[1] && last[2] == gp_pair(work.words[2], known->name)))
		return index;
	return 0;
}

#endif
