/* Unwinds a blocked thread. The kernel tells no frame pointer, so where a frame needs one that no callee has
 * saved, it is looked for on the stack. */
#include "unwind/processor.h"
#include "unwind/walk.h"

#define ALIGNMENT_BYTES 16U
#define SAVED_REGISTER_BYTES 64U
#define LARGEST_GROWTH_BYTES (32U << 10)

static struct gp_locals locals_of(const struct gp_walk *walk, const struct gp_frame *frame)
{
	const struct gp_region *region = gp_space_region(walk->space, frame->address - 1);

	if (!region)
		return (struct gp_locals){ 0 };
	return gp_processor_locals(&region->module->binary,
				   gp_region_linked(region, frame->address - frame->offset), frame->offset);
}

/* The function that the call before a return address leads to; 0 if the code does not tell. */
static gp_id called_function(struct gp_walk *walk, uint64_t address)
{
	const struct gp_region *region = gp_space_region(walk->space, address - 1);
	uint64_t linked = region ? gp_region_linked(region, address - 1) + 1 : 0, target = 0;

	if (!region || !gp_processor_follows_call(&region->module->binary, linked, &target) || !target)
		return 0;

	uint64_t pointer = gp_processor_stub_pointer(&region->module->binary, target);

	target += address - linked;
	if (pointer && !gp_walk_read_live(walk, pointer + address - linked, &target))
		return 0;

	const struct gp_code_site *site = gp_space_site(walk->space, target, false);

	return site ? site->function : 0;
}

/* Only saved registers lie between fixed locals and the frame pointer. Elsewhere there are the return
 * addresses of earlier calls, so the one that is taken must be seen to call this function. */
static enum gp_walk_end find_frame_pointer(struct gp_walk *walk)
{
	struct gp_frame *frame = &walk->frames.items[walk->frames.count - 1];
	struct gp_locals locals = locals_of(walk, frame);
	uint64_t first = (walk->registers.value[GP_REGISTER_SP] + locals.size_bytes) / ALIGNMENT_BYTES *
			 ALIGNMENT_BYTES;
	uint64_t address;

	for (uint64_t at = first; at - first < LARGEST_GROWTH_BYTES; at += ALIGNMENT_BYTES) {
		if (!gp_walk_read_live(walk, at + sizeof(at), &address))
			break;

		bool is_expected = !locals.may_grow && at - first < SAVED_REGISTER_BYTES;

		if (!is_expected && (!frame->function || called_function(walk, address) != frame->function))
			continue;

		struct gp_walk attempt = *walk;

		attempt.registers.value[GP_REGISTER_FP] = at;
		if (gp_walk_resume(&attempt) == GP_WALK_WHOLE &&
		    attempt.frames.count > walk->frames.count + 1) {
			*walk = attempt;
			return GP_WALK_WHOLE;
		}
	}
	frame->cfa = 0;
	return GP_WALK_LOST;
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
	return find_frame_pointer(walk);
}
