/* Tells how two places on a thread's stacks stand to each other. A frame is a function's place, just above
 * its own variables. These make system calls, preserve errno and are safe in signal handlers. */
#ifndef GP_STACK_PLACE_H
#define GP_STACK_PLACE_H
#include <stdbool.h>
#include <stdint.h>

/* A coroutine's stack has no known bounds, so places this close are taken to be on one stack. */
#define GP_STACK_NEAR_BYTES (64U << 10)

#define GP_OWN_FRAME() ((uintptr_t)__builtin_dwarf_cfa())

/* Whether code at place seems to run inside frame's function, or in a handler that interrupted it. */
bool gp_stack_is_within(uintptr_t frame, uintptr_t place);

/* Whether code at place proves that frame's function will never go on. One on a coroutine's stack may. */
bool gp_stack_has_left(uintptr_t frame, uintptr_t place);

#endif
