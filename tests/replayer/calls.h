/* Makes each call of a trace, with arguments that the trace shows or that contradict nothing in it. */
#ifndef REPLAYER_CALLS_H
#define REPLAYER_CALLS_H
#include "trace.h"

struct player {
	const char *name;
	cudaError_t (*play)(const struct call *call);
};

/* NULL for a call that cannot be replayed. */
const struct player *player_named(const char *name);

/* These call only the driver, so that every call of the runtime is one of the trace. */
void calls_prepare(const struct trace *trace);
void calls_finish(void);

#endif
