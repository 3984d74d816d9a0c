/* Finds a function's entry in .eh_frame, and copies it out. libdw and libunwind trust what they read, so they
 * see only such a copy, once it has been checked. All addresses are as linked. */
#ifndef GP_EH_FRAME_H
#define GP_EH_FRAME_H
#include "unwind/binary.h"

/* As in .eh_frame_hdr: distances from the table's base. */
struct gp_eh_entry {
	int32_t start;
	int32_t fde;
};

struct gp_eh_frame {
	struct gp_image frames; /* .eh_frame, and whatever follows it in its segment */
	uint64_t frames_address;
	const struct gp_eh_entry *table;
	size_t table_count;
	uint64_t table_base;
	GP_VEC(struct gp_eh_entry) built_table; /* for a file without .eh_frame_hdr; the owner frees it */
};

/* An ELF file that describes one function, as if its code began at the file's own address in memory. */
struct gp_excerpt {
	Elf64_Ehdr file;
	Elf64_Phdr segment;
	struct {
		uint8_t form[4];
		uint32_t frames;
	} header;
	struct {
		uint32_t length, id;
		uint8_t version, augmentation, code_factor, data_factor, return_column, instructions[51];
	} cie;
	struct {
		uint32_t length, to_cie;
		uint64_t start, range;
	} fde;
	uint8_t instructions[];
};

struct gp_eh_function {
	uint64_t start; /* without an excerpt, of the gap between two functions, or 0 */
	bool is_signal_frame;
	size_t excerpt_bytes;
	struct gp_excerpt *excerpt; /* the caller frees it */
};

/* Borrows the binary. False when it has no usable .eh_frame. */
bool gp_eh_frame_open(struct gp_eh_frame *eh_frame, const struct gp_binary *binary);
struct gp_eh_function gp_eh_frame_find(const struct gp_eh_frame *eh_frame, uint64_t address);

#endif
