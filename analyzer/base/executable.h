/* Opens ELF files, and tells what kind of program one is. */
#ifndef GP_EXECUTABLE_H
#define GP_EXECUTABLE_H
#include <gelf.h>
#include <stdbool.h>

/* NULL for anything but a readable ELF file. It keeps no descriptor; release it with elf_end. */
Elf *gp_elf_open(const char *path);

struct gp_executable {
	bool is_32_bit;
	bool is_static;
	bool is_position_independent;
	uint64_t code_start; /* as linked */
	uint64_t code_end;
};

/* False for a script, or a file that cannot be read. */
bool gp_executable_describe(const char *path, struct gp_executable *executable);

#endif
