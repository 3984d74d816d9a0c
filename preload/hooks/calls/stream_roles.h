/* What each entry point means for the order of the GPU's work. */
#ifndef GP_HOST_STREAM_ROLES_H
#define GP_HOST_STREAM_ROLES_H
#include <stdbool.h>

#include "calls/classes.h"
#include "calls/stubs.h"

/* The driver's handles for its default streams. Any higher number is a stream's own. */
enum gp_default_stream {
	GP_STREAM_UNKNOWN,
	GP_STREAM_LEGACY,
	GP_STREAM_PER_THREAD
};

#define GP_NO_ARGUMENT UINT8_MAX

/* Each says what its argument is. */
enum gp_role_kind {
	GP_ROLE_NONE,
	GP_ROLE_RUNTIME_WAITS,
	GP_ROLE_AWAITS_STREAM,	/* the stream */
	GP_ROLE_AWAITS_EVENT,	/* the event */
	GP_ROLE_AWAITS_CONTEXT, /* the context; none for the current one */
	GP_ROLE_RECORDS_EVENT,	/* flags, after the event and the stream */
	GP_ROLE_JOINS_EVENT,	/* flags, after the stream and the event */
	GP_ROLE_CHANGES_EVENT,	/* the event */
	GP_ROLE_MAKES_EVENT,	/* where it goes */
	GP_ROLE_MAKES_STREAM,	/* flags, after where it goes; none if its context is not the current one */
	GP_ROLE_BEGINS_CAPTURE, /* the stream */
	GP_ROLE_ENDS_CAPTURE,
	GP_ROLE_CHANGES_CONTEXT,
	/* The rest submit work. */
	GP_ROLE_RUNTIME_SUBMITS, /* its size in bytes, if any. A driver call beneath it does the work. */
	GP_ROLE_SUBMITS,	 /* the stream; none for the default one */
	GP_ROLE_SUBMITS_AS_CONFIGURED, /* a CUlaunchConfig */
	GP_ROLE_MAY_SUBMIT,	       /* to any stream of any context */
};

struct gp_stream_role {
	uint8_t kind;		/* enum gp_role_kind */
	uint8_t argument;	/* its index */
	uint8_t default_stream; /* what a null stream stands for */
	uint8_t is_plain_copy;
};

extern GP_HIDDEN struct gp_stream_role gp_stream_roles[GP_STUB_LIMIT];

/* name has no _v2 or _ptsz. symbol is the exported name, or NULL if it is to be found beside function. */
struct gp_stream_role gp_stream_role_of(const char *name, struct gp_call_nature nature, const char *symbol,
					const void *function);

#endif
