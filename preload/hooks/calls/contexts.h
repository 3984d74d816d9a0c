/* Follows which context is current on each thread, and when one ends, without asking the driver. */
#ifndef GP_HOST_CONTEXTS_H
#define GP_HOST_CONTEXTS_H
#include "calls/tally.h"

/* With the call's first arguments. */
enum gp_context_change {
	GP_CONTEXT_CREATE,  /* where the context goes */
	GP_CONTEXT_DESTROY, /* context */
	GP_CONTEXT_SET,	    /* context */
	GP_CONTEXT_PUSH,    /* context */
	GP_CONTEXT_POP,
	GP_CONTEXT_RETAIN,  /* where the context goes, device */
	GP_CONTEXT_RELEASE, /* device */
	GP_CONTEXT_RESET,   /* device */
};

/* After a call that succeeded. Returns the context that it ended, or 0. */
uint64_t gp_context_change(gp_thread_calls *calls, enum gp_context_change change, const uint64_t *arguments);

uint64_t gp_context_current(const gp_thread_calls *calls);

/* The same without a guess: 0 where the thread may have any of several. */
uint64_t gp_context_known(const gp_thread_calls *calls);
bool gp_contexts_are_several(void);

#endif
