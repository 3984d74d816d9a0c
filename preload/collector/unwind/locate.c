#include "unwind/locate.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "gp_registers.h"
#include "unwind/image.h"

#define PAGE_BYTES 4096U
/* lld leaves a page between segments in memory, and none in the file. */
#define MOST_GAP_PAGES 3U

uint64_t gp_locate_base(pid_t tid, const struct gp_mapping *mapping, uint64_t base)
{
	for (uint64_t gap = 0; !base && gap <= MOST_GAP_PAGES; gap++) {
		uint64_t guess = mapping->start - mapping->file_offset - gap * GP_SEGMENT_ALIGNMENT_BYTES;
		char magic[SELFMAG];

		if (gp_process_memory_read(tid, guess, magic, SELFMAG) && !memcmp(magic, ELFMAG, SELFMAG))
			base = guess;
	}
	return base;
}

static bool is_file(const char *path, struct stat *status)
{
	return !stat(path, status) && S_ISREG(status->st_mode);
}

/* An overlay may put the number of a layer in an inode's high bits. */
static bool has_inode(const char *path, const struct gp_mapping *mapping, struct stat *status)
{
	return is_file(path, status) &&
	       (!mapping->inode || (uint32_t)status->st_ino == (uint32_t)mapping->inode);
}

static bool page_differs(pid_t tid, uint64_t address, const struct gp_image *image, uint64_t file_offset)
{
	uint8_t page[PAGE_BYTES];

	if (file_offset >= image->size_bytes)
		return true;

	size_t size_bytes =
		image->size_bytes - file_offset < PAGE_BYTES ? image->size_bytes - file_offset : PAGE_BYTES;

	return gp_process_memory_read(tid, address, page, size_bytes) &&
	       memcmp(page, image->bytes + file_offset, size_bytes) != 0;
}

/* Overlays and sandboxes can give one file two inode numbers. The first page holds the build ID. */
static bool has_contents(pid_t tid, const char *path, const struct gp_mapping *mapping, uint64_t base)
{
	struct gp_image image = { 0 };

	if (!gp_image_open(&image, path))
		return false;
	base = gp_locate_base(tid, mapping, base);

	bool differs = page_differs(tid, mapping->start, &image, mapping->file_offset) ||
		       (base && page_differs(tid, base, &image, 0));

	gp_image_close(&image);
	return !differs;
}

bool gp_locate_file(pid_t tid, const struct gp_mapping *mapping, uint64_t base, char found[PATH_MAX],
		    struct stat *status)
{
	snprintf(found, PATH_MAX, "%s", mapping->path);
	if (mapping->inode && has_inode(found, mapping, status))
		return true;
	snprintf(found, PATH_MAX, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start,
		 mapping->start + mapping->size_bytes);
	if (has_inode(found, mapping, status))
		return true;
	snprintf(found, PATH_MAX, "/proc/%d/root%s", tid, mapping->path);
	if (has_inode(found, mapping, status) ||
	    (is_file(found, status) && has_contents(tid, found, mapping, base)))
		return true;
	if (mapping->inode)
		snprintf(found, PATH_MAX, "/proc/%d/exe", tid);
	else
		snprintf(found, PATH_MAX, "%s", mapping->path);
	return has_inode(found, mapping, status);
}
