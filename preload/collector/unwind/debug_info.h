/* A file's DWARF: the source line of an instruction, and the inlined functions that it is in. All addresses
 * are as linked. */
#ifndef GP_DEBUG_INFO_H
#define GP_DEBUG_INFO_H
#include "unwind/binary.h"

#define GP_MOST_SOURCE_FRAMES 32U

struct gp_debug_info;

struct gp_source_frame {
	const char *name; /* mangled; NULL for the function that holds the code */
	const char *file; /* NULL if it is not known, as is the line */
	uint32_t line;
};

/* Borrows the binary, whose image must be one that gp_image_open gave. NULL without usable DWARF; sets
 * is_skipped if that is for its size. path is where the file lies. */
struct gp_debug_info *gp_debug_info_open(const struct gp_binary *binary, const char *path, bool *is_skipped);
void gp_debug_info_close(struct gp_debug_info *info);

/* Outermost first. Returns their count, 0 where nothing is known. libdw keeps what it has read of a unit, so
 * a new unit's size is taken from room_bytes; one that does not fit sets is_skipped. */
size_t gp_debug_info_find(struct gp_debug_info *info, uint64_t address, uint64_t *room_bytes,
			  bool *is_skipped, struct gp_source_frame frames[GP_MOST_SOURCE_FRAMES]);

#endif
