/* An ELF file's layout: where its code is, by the addresses that it was linked at. */
#ifndef GP_BINARY_H
#define GP_BINARY_H
#include <gelf.h>

#include "gp_containers.h"
#include "gp_debug_files.h"
#include "unwind/image.h"

struct gp_segment {
	uint64_t address;
	uint64_t file_offset;
	uint64_t size_bytes; /* in the file */
	bool is_code;
};

struct gp_binary {
	struct gp_image image; /* borrowed */
	Elf *elf;	       /* NULL unless it is an ELF file for this processor */
	GP_VEC(struct gp_segment) segments;
	uint64_t entry;
	uint64_t eh_frame_hdr; /* 0 if there is none */
	struct gp_build_id build_id;
};

/* A file that cannot be understood gives a binary with no segments. */
void gp_binary_open(struct gp_binary *binary, const struct gp_image *image);
void gp_binary_close(struct gp_binary *binary);

/* The bytes from an address to the end of its segment; none if the file does not hold them. */
struct gp_image gp_binary_from(const struct gp_binary *binary, uint64_t address);

/* The address of the code at an offset in the file; the offset itself if no segment has it. */
uint64_t gp_binary_address(const struct gp_binary *binary, uint64_t file_offset);

/* The first section of a type and a name; SHT_NULL and NULL match any. */
Elf_Scn *gp_binary_section(const struct gp_binary *binary, uint32_t type, const char *name,
			   GElf_Shdr *header);

#endif
