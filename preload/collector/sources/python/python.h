/* What the files of the Python source share. */
#ifndef GP_PYTHON_SOURCE_H
#define GP_PYTHON_SOURCE_H
#include "session/collector.h"
#include "sources/python/interpreter.h"
#include "sources/python/sightings.h"
#include "sources/python/watch.h"
#include "unwind/interpreted.h"

/* Frames that this many snapshots in a row share with the one before are taken to have stayed all along. */
#define GP_STEADY_SNAPSHOTS 4U

struct gp_snapshot {
	uint64_t time_ns;
	uint64_t number;	       /* once it is among the sightings */
	struct gp_python_stack *stack; /* NULL for none */
};

struct gp_python_thread_state {
	pid_t key;
	/* From the host. A timer's sample may come between a call site's frames and the site. */
	struct gp_python_stack *sent[2];
	struct gp_snapshot before;
	struct gp_snapshot after;
	/* What each of the last snapshots shared with the one before, from the outermost frame in: 2 for each
	 * frame at the same instruction, and 1 for a further one that has moved on within its code. */
	size_t shared[GP_STEADY_SNAPSHOTS];
	GP_VEC(struct gp_snapshot) waiting; /* in order */
};

struct gp_python {
	struct gp_python_watch watch;
	gp_letters letters;
	gp_functions functions;
	GP_VEC(struct gp_interpreted_frame) joined;
};

struct gp_python_process {
	struct gp_collector *collector;
	struct gp_process *process;
	struct gp_interpreter interpreter;
	uint64_t evaluator_frame_bytes; /* 0 until one has been seen */
	struct gp_codes codes;
	struct gp_python_sightings sightings;
	GP_TABLE(struct gp_python_thread_state) threads;
	uint64_t outcomes[GP_PYTHON_OUTCOME_COUNT];
};

static inline struct gp_python *gp_python_of(const struct gp_collector *collector)
{
	return collector->state[GP_SOURCE_python];
}

/* In snapshots.c. */

/* Take the body of a host's message, which is untrusted. */
void gp_snapshots_take_sent(struct gp_python_process *state, pid_t tid, const struct gp_python_stack *stack,
			    size_t size_bytes);
/* Moves a thread's before and after to either side of a capture, with a new snapshot if need be. */
void gp_snapshots_surround(struct gp_python_process *state, pid_t tid, const struct gp_capture *capture);
/* Uses up those that no sample is left for. */
void gp_snapshots_catch_up(struct gp_python_process *state, uint64_t time_ns);
void gp_snapshots_free(struct gp_python_thread_state *thread);

/* In join.c. The context is a struct gp_python_process. */
gp_frame_joiner gp_python_join;

#endif
