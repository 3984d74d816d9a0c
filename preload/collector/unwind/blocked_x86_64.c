/* Looks on the stack for the frame pointer of a blocked thread. */
#include "unwind/blocked.h"

#define LONGEST_PROLOGUE_BYTES 48
#define ALIGNMENT_BYTES 16U
#define SAVED_REGISTER_BYTES 64U
#define LARGEST_GROWTH_BYTES (32U << 10)

struct locals {
	uint64_t size_bytes; /* by which the function first lowers the stack pointer */
	bool may_grow;	     /* it lowers it again, as for alloca or to align it */
};

/* Of the function at an address, judged by its first code_bytes. */
static struct locals locals_at(const struct gp_binary *binary, uint64_t address, size_t code_bytes)
{
	static const uint8_t subtract_8[] = { 0x48, 0x83, 0xec }, subtract_32[] = { 0x48, 0x81, 0xec };
	static const uint8_t align[] = { 0x48, 0x83, 0xe4 };
	struct gp_image code = gp_binary_from(binary, address);
	struct locals locals = { 0 };
	const uint8_t *bytes;

	for (size_t at = 0; at < code_bytes && !locals.may_grow && (bytes = gp_image_at(&code, at, 7));
	     at++) {
		bool is_short = !memcmp(bytes, subtract_8, 3) && bytes[3] <= INT8_MAX;
		bool is_long = !memcmp(bytes, subtract_32, 3) && !bytes[6];
		bool subtracts_register =
			(bytes[0] & 0xfb) == 0x48 && bytes[1] == 0x29 && (bytes[2] & 0xc7) == 0xc4;

		if ((is_short || is_long) && !locals.size_bytes && at < LONGEST_PROLOGUE_BYTES)
			locals.size_bytes =
				is_short ? bytes[3] : (uint64_t)(bytes[3] | bytes[4] << 8 | bytes[5] << 16);
		else
			locals.may_grow = is_long || subtracts_register || !memcmp(bytes, align, 3);
	}
	return locals;
}

static struct locals locals_of(const struct gp_walk *walk, const struct gp_frame *frame)
{
	const struct gp_region *region = gp_space_region(walk->space, frame->address - 1);

	if (!region)
		return (struct locals){ 0 };
	return locals_at(&region->module->binary, gp_region_linked(region, frame->address - frame->offset),
			 frame->offset);
}

/* Only saved registers lie between fixed locals and the frame pointer. Elsewhere there are the return
 * addresses of earlier calls, so the one that is taken must be seen to call this function. */
enum gp_walk_end gp_blocked_find_callers(struct gp_walk *walk)
{
	struct gp_frame *frame = &walk->frames.items[walk->frames.count - 1];
	struct locals locals = locals_of(walk, frame);
	uint64_t first = (walk->registers.value[GP_REGISTER_SP] + locals.size_bytes) / ALIGNMENT_BYTES *
			 ALIGNMENT_BYTES;
	uint64_t address;

	for (uint64_t at = first; at - first < LARGEST_GROWTH_BYTES; at += ALIGNMENT_BYTES) {
		if (!gp_walk_read_live(walk, at + sizeof(at), &address))
			break;

		bool is_expected = !locals.may_grow && at - first < SAVED_REGISTER_BYTES;

		if (!is_expected &&
		    (!frame->function || gp_blocked_called_function(walk, address) != frame->function))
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
