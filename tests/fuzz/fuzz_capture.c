/* Any registers and stack, as a program could write them into its ring, over this program's real code. */
#include <unistd.h>

#include "stack_writer.h"
#include "unwind/space.h"

#define MOST_WORDS 512

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

static struct gp_unwinder *unwinder;
static struct gp_space *space;

/* Random words would nearly all be unknown addresses, so two bits choose what each is. */
static uint64_t word_from(uint32_t bits, uint64_t stack_pointer)
{
	const struct gp_region *region = &space->regions.items[(bits >> 2 & 63) % space->regions.count];

	if ((bits & 3) == 0)
		return bits;
	if ((bits & 3) == 1)
		return stack_pointer + (bits >> 2) % (16 * MOST_WORDS);
	return region->start + (bits >> 8) % (region->end - region->start);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	/* The words beyond the copy are read from this process, and so from the same array. */
	static uint64_t words[GP_REGISTER_COUNT + MOST_WORDS];
	uint64_t *stack = words + GP_REGISTER_COUNT;
	size_t count = size_bytes / 4 < GP_COUNT(words) ? size_bytes / 4 : GP_COUNT(words);
	struct gp_registers registers;

	if (!unwinder && !gp_unwinder_open(&unwinder, &text_sink) &&
	    (space = gp_space_open(unwinder, getpid(), NULL)))
		gp_space_rescan(space);
	if (!space || count < GP_REGISTER_COUNT)
		return 0;
	for (size_t i = 0; i < count; i++) {
		uint32_t bits;

		memcpy(&bits, data + 4 * i, sizeof(bits));
		words[i] = word_from(bits, (uintptr_t)stack);
	}
	memcpy(&registers, words, sizeof(registers));
	registers.value[GP_REGISTER_SP] = (uintptr_t)stack;

	struct gp_capture capture = { .tid = getpid(),
				      .registers = &registers,
				      .after_call = size_bytes & 1,
				      .stack = stack,
				      .stack_bytes = (count - GP_REGISTER_COUNT) * 4 };
	struct gp_unwound unwound = gp_unwind(unwinder, space, &capture);
	gp_id root = unwound.stack;

	while (written_frames.items[root - 1].key.caller)
		root = written_frames.items[root - 1].key.caller;
	if (!strcmp(stack_text(root), "[cut]<") == !!(unwound.flags & GP_SAMPLE_WHOLE))
		abort();
	return 0;
}
