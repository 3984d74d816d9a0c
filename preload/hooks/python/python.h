/* Sends the calling thread's Python frames, which are exact since the thread stands still meanwhile. */
#ifndef GP_HOST_PYTHON_H
#define GP_HOST_PYTHON_H
#include <stdbool.h>
#include <stdint.h>

/* For the capture with this stack pointer that the thread sends next. Call it with no message reserved.
 * It cannot fault, preserves errno, needs no GIL and is safe in signal handlers. False without Python. */
bool gp_python_send(uint64_t stack_pointer);

#endif
