/* Finds the source line of an instruction, in a module or in its separate debug file. */
#ifndef GP_SOURCE_LINES_H
#define GP_SOURCE_LINES_H
#include "model/profile.h"

struct gp_debug_module;

/* Zero it, and set debug_folder if there is one. */
struct gp_source_lines {
	const char *debug_folder; /* searched before /usr/lib/debug */
	GP_TABLE(struct gp_debug_module) modules;
};

struct gp_source_line {
	const char *file; /* NULL if not known; uncleaned, and valid until gp_source_lines_free */
	int line;
};

/* Uses no file whose build ID differs from the recorded one, and warns once about a rebuilt module. */
struct gp_source_line gp_source_lines_find(struct gp_source_lines *lines,
					   const struct gp_instruction_row *instruction);
void gp_source_lines_free(struct gp_source_lines *lines);

#endif
