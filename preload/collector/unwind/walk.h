/* Steps from frame to frame, through a copy of a stack or through the live process. */
#ifndef GP_WALK_H
#define GP_WALK_H
#include "unwind/frames.h"
#include "unwind/space.h"

#define GP_MOST_KERNEL_FRAMES 256U
/* Leaves room for the kernel's frames and a label. */
#define GP_MOST_USER_FRAMES (GP_MAX_STACK_DEPTH - GP_MOST_KERNEL_FRAMES - 1)
#define GP_LIVE_WINDOW_BYTES (512U << 10)

enum gp_walk_end {
	GP_WALK_WHOLE,
	GP_WALK_PAST_COPY, /* the last frame's caller lies beyond the copy */
	GP_WALK_LOST,
};

/* A part of the live process. Beside a stack may lie managed memory, which a read would migrate, so it
 * reaches past the page that is needed only within a range that is known to be stack. */
struct gp_live_window {
	uint64_t stack_start;
	uint64_t stack_end;
	uint64_t address;
	uint64_t size_bytes; /* 0 to have it read again */
	uint8_t bytes[GP_LIVE_WINDOW_BYTES];
};

struct gp_walk {
	struct gp_space *space;
	const struct gp_capture *capture;
	struct gp_live_window *live; /* NULL to read the copy alone */
	struct gp_frames frames;     /* with room for GP_MOST_USER_FRAMES */
	struct gp_registers *kept;   /* NULL, or as much room for each frame's */
	/* The last frame's. */
	struct gp_registers registers;
	bool after_call;
	bool met_copy_end;
	bool lacks_stack_pointer; /* a frame record has told only what it is at least */
	/* The last frame that is not hidden. */
	size_t visible;
	uint32_t visible_stem;
};

/* Unwinds the capture from its innermost frame. */
enum gp_walk_end gp_walk_start(struct gp_walk *walk);

/* Goes on from the last frame, after GP_WALK_PAST_COPY and with walk->live set. */
enum gp_walk_end gp_walk_resume(struct gp_walk *walk);

/* Goes on from the frame pointer, which is that of a caller whose address is not known. */
enum gp_walk_end gp_walk_resume_unknown(struct gp_walk *walk, gp_id label);

/* blocked.c: as gp_walk_start, for a capture without a copy. It never gives GP_WALK_PAST_COPY. */
enum gp_walk_end gp_walk_blocked(struct gp_walk *walk, struct gp_live_window *live);

/* A word of the process's memory as it is now, whether or not the copy has it. */
bool gp_walk_read_live(struct gp_walk *walk, uint64_t address, uint64_t *value);

/* Whether the code before a frame's return address could have called the frame inside it. */
bool gp_walk_is_plausible_call(const struct gp_walk *walk, size_t caller);

#endif
