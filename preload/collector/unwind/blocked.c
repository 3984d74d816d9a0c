/* Unwinds a blocked thread, of which the kernel tells only the stack pointer and the address. */
#include "unwind/blocked.h"

#include "unwind/processor.h"

uint64_t gp_blocked_call_target(struct gp_walk *walk, uint64_t address)
{
	const struct gp_region *region = gp_space_region(walk->space, address - 1);
	uint64_t linked = region ? gp_region_linked(region, address - 1) + 1 : 0, target = 0;

	if (!region || !gp_processor_follows_call(&region->module->binary, linked, &target) || !target)
		return 0;

	uint64_t pointer = gp_processor_stub_pointer(&region->module->binary, target);

	target += address - linked;
	if (pointer && !gp_walk_read_live(walk, pointer + address - linked, &target))
		return 0;
	return target;
}

gp_id gp_blocked_called_function(struct gp_walk *walk, uint64_t address)
{
	const struct gp_code_site *site =
		gp_space_site(walk->space, gp_blocked_call_target(walk, address), false);

	return site ? site->function : 0;
}

enum gp_walk_end gp_walk_blocked(struct gp_walk *walk, struct gp_live_window *live)
{
	const uint64_t *value = walk->registers.value;

	live->stack_start = live->stack_end = live->size_bytes = 0;
	walk->live = live;
	if (gp_walk_start(walk) == GP_WALK_WHOLE)
		return GP_WALK_WHOLE;
	if (!walk->frames.count || value[GP_REGISTER_FP] ||
	    walk->frames.items[walk->frames.count - 1].address != value[GP_REGISTER_IP])
		return GP_WALK_LOST;
	return gp_blocked_find_callers(walk);
}
