/* What Python's frames tell: the time of each import, and of the garbage collector. */
#ifndef GP_PYTHON_H
#define GP_PYTHON_H
#include "model/summary.h"

#define GP_INTERPRETER_LABEL "[interpreter]"
#define GP_COLLECTOR_LABEL "[garbage collection]"

/* The frame that finds and loads a module is named "import MODULE". NULL for any other name. */
static inline const char *gp_imported_name(const char *function)
{
	return strncmp(function, "import ", 7) != 0 ? NULL : function + 7;
}

/* Whether CPython's garbage collector begins with a function of this name. */
bool gp_is_collector(const char *function);

/* The innermost import on a stack, or GP_NONE. */
uint32_t gp_import_frame(const struct gp_profile *profile, uint32_t stack);

/* A part of gp_summary_build. Returns 0 or -ENOMEM. */
int gp_summary_add_imports(struct gp_summary *summary);

#endif
