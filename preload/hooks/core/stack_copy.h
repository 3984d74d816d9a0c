/* Copies the calling thread's stack for the collector to unwind. Nothing here can fault, and all of it
 * preserves errno and is safe in signal handlers. */
#ifndef GP_STACK_COPY_H
#define GP_STACK_COPY_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#include "gp_registers.h"

/* A stack pointer further than this from its thread's top is on a coroutine's or a handler's stack. */
#define GP_DEEPEST_STACK_BYTES (8U << 20)

/* Just above the calling thread's frames, if is_first says rightly whether it is the program's first. */
uintptr_t gp_stack_top(bool is_first);

/* How much to copy: the bytes from stack_pointer to the thread's entry, or a guess on a stack that the
 * program made itself. A multiple of 8, and at most limit_bytes. */
size_t gp_stack_extent(uint64_t stack_pointer, size_t limit_bytes);

/* Stops where readable memory does. Returns the bytes copied, a multiple of 8. */
size_t gp_stack_copy(void *to, uint64_t stack_pointer, size_t size_bytes);

/* The library's one use of process_vm_readv, which returns the bytes copied, or -1 if it is refused. Ask
 * before each burst of reads. These two change errno. */
bool gp_own_memory_may_read(void);
long gp_own_memory_read(long tid, const struct iovec *to, const struct iovec *from, size_t count);

#endif
