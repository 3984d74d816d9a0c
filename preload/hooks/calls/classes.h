/* What a call's name says about it. */
#ifndef GP_HOST_CLASSES_H
#define GP_HOST_CLASSES_H
#include <stddef.h>

#include "gp_format.h"

enum gp_call_trait {
	GP_TRAIT_PREPARES = 1, /* a program that submits no work has its `init` end after the last of these */
	GP_TRAIT_SUBMITS = 2,  /* the first begins `steady` */
	GP_TRAIT_COMPLETES = 4,	 /* returns once work is done */
	GP_TRAIT_NO_STATUS = 8,	 /* what it returns is not its own success or failure */
	GP_TRAIT_WIDE = 16,	 /* may have more arguments than struct gp_stack_arguments holds */
	GP_TRAIT_SITE = 32,	 /* its call site is wanted even when it is fast */
	GP_TRAIT_POLLS = 64,	 /* asks whether the work of its first argument is done */
	GP_TRAIT_SWITCHES = 128, /* starts or stops the profiler or a capture, or ends a context */
};

struct gp_call_nature {
	uint8_t class; /* enum gp_call_class */
	uint8_t traits;
};

/* name has no _v2 or _ptsz. */
struct gp_call_nature gp_call_nature(const char *name);

/* The length of a symbol without its _ptsz or _ptds, and also without its _v2. */
size_t gp_length_without_stream(const char *symbol);
size_t gp_length_without_version(const char *symbol);

#endif
