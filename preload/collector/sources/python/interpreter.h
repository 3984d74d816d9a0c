/* Recognises CPython by its file, so that it needs no right to read the process. */
#ifndef GP_PYTHON_INTERPRETER_H
#define GP_PYTHON_INTERPRETER_H
#include "gp_channel.h"
#include "unwind/space.h"

struct gp_interpreter {
	struct gp_python_target target;
	uint64_t code_start; /* the mapping that holds the evaluator */
	uint64_t code_end;
	uint64_t evaluator_start; /* _PyEval_EvalFrameDefault, without its cold part */
	uint64_t evaluator_end;
	char unknown[64]; /* what it is, if its layout is not known; else empty */
};

/* False if the process has no CPython, as far as its mappings are known. */
bool gp_interpreter_find(struct gp_interpreter *interpreter, const struct gp_space *space);

#endif
