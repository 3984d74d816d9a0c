/* Finds the separate debug file of a module: where gdb does, on this machine alone. */
#ifndef GP_DEBUG_FILES_H
#define GP_DEBUG_FILES_H
#include <libelf.h>
#include <stdbool.h>

struct gp_build_id {
	char text[2 * 64 + 1]; /* in hexadecimal; empty for a file without one */
};

struct gp_build_id gp_build_id_of(Elf *elf);

struct gp_debug_search {
	const char *path;     /* of the module */
	const char *build_id; /* may be empty */
	const char *link;     /* the name in its .gnu_debuglink, or NULL */
	const char *folder;   /* the user's, which is searched first; or NULL */
	/* Opens a file that may not exist, and takes it if it is this module's and has what is wanted. */
	bool (*take)(void *context, const char *path);
	void *context;
};

/* Offers one place after another, until a file is taken. Returns whether one was. */
bool gp_debug_file_find(const struct gp_debug_search *search);

#endif
