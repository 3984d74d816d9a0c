/* What Python's frames tell: the time of each import, and of the garbage collector. */
#ifndef GP_MODEL_PYTHON_H
#define GP_MODEL_PYTHON_H
#include "model/summary.h"

#define GP_INTERPRETER_LABEL "[interpreter]"
#define GP_COLLECTOR_LABEL "[garbage collection]"

/* Of importlib's frames, only these two are shown. The first finds and loads a module. */
static inline bool gp_is_importer(const char *function)
{
	return !strcmp(function, "_find_and_load");
}

/* It compiles a module that has no cached bytecode. 3.10 leaves the class out. */
static inline bool gp_is_compiler(const char *function)
{
	return !strcmp(function, "SourceLoader.source_to_code") || !strcmp(function, "source_to_code");
}

/* Whether CPython's garbage collector begins with a function of this name. */
bool gp_is_collector(const char *function);

/* A part of gp_summary_build. Returns 0 or -ENOMEM. */
int gp_summary_add_imports(struct gp_summary *summary);

#endif
