/* Copies the calling thread's stack for the collector to unwind. Nothing here can fault, and all of it
 * preserves errno and is safe in signal handlers. */
#ifndef GP_STACK_COPY_H
#define GP_STACK_COPY_H
#include <stddef.h>
#include <stdint.h>

#include "gp_registers.h"

/* How much to copy: the bytes from stack_pointer to the thread's entry, or a guess on a stack that the
 * program made itself. A multiple of 8, and at most limit_bytes. */
size_t gp_stack_extent(uint64_t stack_pointer, size_t limit_bytes);

/* Stops where readable memory does. Returns the bytes copied, a multiple of 8. */
size_t gp_stack_copy(void *to, uint64_t stack_pointer, size_t size_bytes);

#endif
