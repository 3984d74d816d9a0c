/* Tells how far the memory above a stack frame can be read. */
#ifndef GP_HOST_READABLE_H
#define GP_HOST_READABLE_H
#include "core/host.h"

#define GP_SMALLEST_PAGE_BYTES 4096U

static inline size_t gp_bytes_left_in_page(const void *address)
{
	return GP_SMALLEST_PAGE_BYTES - (uintptr_t)address % GP_SMALLEST_PAGE_BYTES;
}

/* Whether size_bytes from a live frame on, at most a page, are mapped. A coroutine's stack may end a few
 * words above its first frame. It costs a system call where the thread has not been lately. */
bool gp_is_readable_above(const void *frame, size_t size_bytes);

/* Likewise for any address. A page that was mapped when the thread last asked is taken to be so still. */
bool gp_is_readable(const void *address, size_t size_bytes);

#endif
