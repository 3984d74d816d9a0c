/* Finds the caller of a blocked function that has not saved the link register. The caller's own frame record
 * is on the stack, and the call that it returns to tells which function that is. */
#include "unwind/blocked.h"

#define INSTRUCTION_BYTES 4U
#define LONGEST_FUNCTION_BYTES (8U << 10)
#define STRIDE_BYTES 512U
#define LARGEST_FRAME_BYTES (4U << 10)

static gp_id function_at(struct gp_walk *walk, uint64_t address, bool after_call)
{
	const struct gp_code_site *site = gp_space_site(walk->space, address, after_call);

	return site ? site->function : 0;
}

/* The return address of the first call to callee in the function at start, or 0. Naming an address is dear,
 * so only a call that lands near the callee is named, and the function's end is looked for in strides. */
static uint64_t find_call(struct gp_walk *walk, uint64_t start, const struct gp_frame *callee)
{
	gp_id function = function_at(walk, start, false);

	for (uint64_t at = start + INSTRUCTION_BYTES; function && at - start < LONGEST_FUNCTION_BYTES;
	     at += INSTRUCTION_BYTES) {
		bool is_found = callee->address - gp_blocked_call_target(walk, at) < LONGEST_FUNCTION_BYTES &&
				gp_blocked_called_function(walk, at) == callee->function;

		if ((is_found || at % STRIDE_BYTES == 0) && function_at(walk, at, true) != function)
			break;
		if (is_found)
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
		uint64_t link = start ? find_call(walk, start, frame) : 0;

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
