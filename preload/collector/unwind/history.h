/* The stacks that one thread has been seen with in the live process. They supply the outer frames of a
 * sample whose copy ends early. docs/internals/stacks.md explains it. */
#ifndef GP_HISTORY_H
#define GP_HISTORY_H
#include "gp_containers.h"
#include "unwind/frames.h"

struct gp_walk;
struct gp_live_window;
struct gp_seen_frame;
struct gp_anchor;
struct gp_candidate;

/* Zeroed, it is empty. */
struct gp_history {
	GP_TABLE(struct gp_seen_frame) frames;
	GP_TABLE(struct gp_anchor) anchors;
	GP_VEC(struct gp_candidate) candidates;
	uint32_t looks;	   /* that saw a whole stack */
	uint32_t tries;	   /* for samples that were taken before looked_ns */
	bool is_very_deep; /* a stack had too many frames to add inlined ones */
	uint64_t looked_ns;
	uint64_t stack_start; /* of the frames seen last */
	uint64_t stack_end;
};

void gp_history_clear(struct gp_history *history);
void gp_history_keep_stacks(const struct gp_history *history, void (*keep)(void *context, gp_id stack),
			    void *context);

/* Looks at the live process from where a walk left its copy, unless a look since the capture has already
 * served. Leaves the walk's own frames as they were. */
void gp_history_look(struct gp_history *history, struct gp_walk *walk, struct gp_live_window *live);

/* Whether the thread has been seen too seldom to tell if its outer frames change. */
bool gp_history_is_young(const struct gp_history *history);

/* Finds the stack that called the outermost of frames. False if none is known, or more than one could be. */
bool gp_history_callers(const struct gp_history *history, const struct gp_frames *frames, uint64_t time_ns,
			gp_id *stack);

#endif
