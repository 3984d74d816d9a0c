/* What blocked.c shares with its part for one processor. */
#ifndef GP_BLOCKED_H
#define GP_BLOCKED_H
#include "unwind/walk.h"

/* Where the call before a return address leads; 0 if the code does not tell. */
uint64_t gp_blocked_call_target(struct gp_walk *walk, uint64_t address);
gp_id gp_blocked_called_function(struct gp_walk *walk, uint64_t address);

/* Goes on from a last frame that needs a register which no callee has saved. */
enum gp_walk_end gp_blocked_find_callers(struct gp_walk *walk);

#endif
