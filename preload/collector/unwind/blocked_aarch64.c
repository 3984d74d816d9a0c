/* Finds the caller of a blocked function that has not saved the link register. The caller's own frame record
 * is on the stack, and the call that it returns to tells which function that is. */
#include "unwind/blocked.h"

#define INSTRUCTION_BYTES 4U
#define LONGEST_CALLER_BYTES (8U << 10)
#define LARGEST_FRAME_BYTES (4U << 10)

/* The return address of the first call to callee in the function at start, or 0. */
static uint64_t find_call(struct gp_walk *walk, uint64_t start, gp_id callee)
{
	const struct gp_code_site *site = gp_space_site(walk->space, start, false);
	gp_id function = site ? site->function : 0;

	for (uint64_t at = start + INSTRUCTION_BYTES; function && at - start < LONGEST_CALLER_BYTES;
	     at += INSTRUCTION_BYTES) {
		if (!gp_blocked_call_target(walk, at))
			continue;
		site = gp_space_site(walk->space, at, true);
		if (!site || site->function != function)
			break;
		if (gp_blocked_called_function(walk, at) == callee)
			return at;
	}
	return 0;
}

static bool goes_on(struct gp_walk *walk, uint64_t record, uint64_t link)
{
	struct gp_walk attempt = *walk;

	attempt.registers.value[GP_REGISTER_FP] = record;
	attempt.registers.value[GP_REGISTER_RETURN] = link;
	if (gp_walk_resume(&attempt) != GP_WALK_WHOLE || attempt.frames.count <= walk->frames.count + 1)
		return false;
	*walk = attempt;
	return true;
}

/* Nothing names a caller that was reached through a pointer. GCC keeps its record at the stack pointer. */
static bool goes_on_past_unknown(struct gp_walk *walk)
{
	const struct gp_stack_sink *sink = walk->space->spaces->modules.sink;
	struct gp_walk attempt = *walk;

	attempt.registers.value[GP_REGISTER_FP] = walk->registers.value[GP_REGISTER_SP];
	if (gp_walk_resume_unknown(&attempt, sink->function(sink->context, "[unknown]", 0, 0,
							    GP_FUNCTION_LABEL)) != GP_WALK_WHOLE)
		return false;
	*walk = attempt;
	return true;
}

enum gp_walk_end gp_blocked_find_callers(struct gp_walk *walk)
{
	struct gp_frame *frame = &walk->frames.items[walk->frames.count - 1];
	uint64_t first = walk->registers.value[GP_REGISTER_SP], address;

	for (uint64_t at = first; frame->function && at - first < LARGEST_FRAME_BYTES &&
				  gp_walk_read_live(walk, at + sizeof(at), &address);
	     at += sizeof(at)) {
		uint64_t start = gp_blocked_call_target(walk, gp_without_signature(address));
		uint64_t link = start ? find_call(walk, start, frame->function) : 0;

		/* The record has to be the one that the caller's own rule reads. */
		struct gp_walk found = *walk;

		if (link && goes_on(&found, at, link) && frame[2].slot == at + sizeof(at)) {
			*walk = found;
			return GP_WALK_WHOLE;
		}
	}
	frame->cfa = 0;
	return walk->frames.count == 1 && goes_on_past_unknown(walk) ? GP_WALK_WHOLE : GP_WALK_LOST;
}
