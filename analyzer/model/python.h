/* What Python's frames tell: the time of each import, and of the garbage collector. */
#ifndef GP_PYTHON_H
#define GP_PYTHON_H
#include "model/summary.h"

#define GP_INTERPRETER_LABEL "[interpreter]"
#define GP_COLLECTOR_LABEL "[garbage collection]"

/* importlib's function that finds and loads a module. Its other frames are hidden. */
static inline bool gp_is_importer(const char *function)
{
	return !strcmp(function, "_find_and_load");
}

/* Whether CPython's garbage collector begins with a function of this name. */
bool gp_is_collector(const char *function);

/* A part of gp_summary_build. Returns 0 or -ENOMEM. */
int gp_summary_add_imports(struct gp_summary *summary);

#endif
