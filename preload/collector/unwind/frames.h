/* The frames of one user stack, as they are unwound. */
#ifndef GP_FRAMES_H
#define GP_FRAMES_H
#include "gp_format.h"

struct gp_frame {
	uint64_t address; /* a return address, but in the innermost frame and under a signal's */
	uint64_t slot;	  /* where on the stack the address was read; 0 if that is not known */
	uint64_t cfa;	  /* the caller's stack pointer; 0 if that is not known */
	gp_id function;	  /* 0 for one to hide */
	uint32_t offset;
	uint32_t source; /* as in gp_code_site */
};

/* Innermost first. */
struct gp_frames {
	struct gp_frame *items;
	size_t count;
};

#endif
