/* How an interpreter's frames get into a native stack. */
#ifndef GP_INTERPRETED_H
#define GP_INTERPRETED_H
#include "unwind/frames.h"
#include "unwind/unwind.h"

struct gp_interpreted_frame {
	uint32_t caller; /* the index of the native frame that runs it; their count if it is beyond them */
	gp_id function;
};

/* Outermost first. */
struct gp_interpreted_frames {
	const struct gp_interpreted_frame *items;
	size_t count;
};

struct gp_native_stack {
	const struct gp_capture *capture;
	struct gp_frames frames;
	const struct gp_registers *registers; /* of each frame; only those that calls preserve are right */
	bool is_whole;
};

/* The answer must hold until the next call. */
typedef struct gp_interpreted_frames gp_frame_joiner(void *context, const struct gp_native_stack *stack);

/* Has the joiner asked about each of the process's stacks, until gp_space_exec. */
void gp_space_set_joiner(struct gp_space *space, gp_frame_joiner *joiner, void *context);

#endif
