#include "calls/readable.h"

#include "core/stack_copy.h"

#define REMEMBERED_PAGES 4U

static bool page_is_readable(uintptr_t page)
{
	static __thread uintptr_t readable_pages[REMEMBERED_PAGES];
	uintptr_t *remembered = &readable_pages[page / GP_SMALLEST_PAGE_BYTES % REMEMBERED_PAGES];
	uint64_t word;

	if (!page || (*remembered != page && !gp_stack_copy(&word, page, sizeof(word))))
		return false;
	*remembered = page;
	return true;
}

bool gp_is_readable_above(const void *frame, size_t size_bytes)
{
	size_t left_bytes = gp_bytes_left_in_page(frame);

	return size_bytes <= left_bytes || page_is_readable((uintptr_t)frame + left_bytes);
}

bool gp_is_readable(const void *address, size_t size_bytes)
{
	return page_is_readable((uintptr_t)address / GP_SMALLEST_PAGE_BYTES * GP_SMALLEST_PAGE_BYTES) &&
	       gp_is_readable_above(address, size_bytes);
}
