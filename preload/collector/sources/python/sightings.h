/* What snapshots have shown of a process's Python frames, and what that tells of a perf sample, which was
 * taken a moment from any of them. docs/internals/python.md explains it. */
#ifndef GP_PYTHON_SIGHTINGS_H
#define GP_PYTHON_SIGHTINGS_H
#include "sources/python/codes.h"

/* The items of these tables refer to each other by index + 1. */

/* A frame with its callers under the same evaluator. */
struct gp_python_chain {
	struct {
		uint32_t callers;
		uint32_t code;
		uint32_t function; /* at its line */
	} key;
};

/* Code that has run in one evaluator's native frame, with its own frame at one address. */
struct gp_python_seat {
	struct {
		uint64_t anchor;
		uint64_t address;
		uint64_t code;
	} key;
	uint32_t next[2]; /* of the same code; and of that in the same block of the stack */
	uint32_t first_sighting;
	uint64_t count; /* of snapshots */
};

/* A seat with the callers that it has had. */
struct gp_python_sighting {
	struct {
		uint32_t seat;
		uint32_t callers;
	} key;
	uint32_t next;	/* of the same seat */
	uint32_t stays; /* runs of consecutive snapshots */
	uint64_t count;
	uint64_t seat_count;   /* when it was seen last */
	uint64_t snapshots[2]; /* the last two that had it, the later first */
};

struct gp_python_code_seats {
	struct {
		uint64_t code;
		uint64_t block; /* of their anchors; 0 for all of them */
	} key;
	uint32_t first_seat;
};

/* The codes whose bytecode reaches into an aligned block of memory. */
struct gp_python_block {
	uint64_t key;
	uint32_t first_link;
};

struct gp_python_block_link {
	uint32_t code;
	uint32_t next;
};

/* A bit for each word of the evaluator's frame that has always pointed into the running code at this call. */
struct gp_python_spill {
	uint64_t key; /* the return address */
	uint64_t words;
	uint64_t count; /* of samples that it rests on */
};

struct gp_python_sightings {
	struct gp_codes *codes;
	uint64_t snapshot_count;
	GP_TABLE(struct gp_python_chain) chains;
	GP_TABLE(struct gp_python_seat) seats;
	GP_TABLE(struct gp_python_sighting) sightings;
	GP_TABLE(struct gp_python_code_seats) code_seats;
	GP_TABLE(struct gp_python_block) blocks;
	GP_VEC(struct gp_python_block_link) links;
	GP_TABLE(struct gp_python_spill) spills;
	uint64_t register_votes[GP_REGISTER_COUNT];
};

/* The numbers of a thread's snapshots on either side of a sample; 0 for none. */
struct gp_python_moment {
	uint64_t time_ns; /* the sample's */
	uint64_t before;
	uint64_t after;
	bool before_is_nearer;
};

void gp_python_sightings_clear(struct gp_python_sightings *all);

/* Adds a snapshot, which follows the thread's one of the given number, and returns its own. */
uint64_t gp_python_sightings_add(struct gp_python_sightings *all, const struct gp_python_stack *stack,
				 uint64_t previous);

/* What a sample holds of one evaluator. */
struct gp_python_evidence {
	uint64_t low; /* the bounds of its native frame */
	uint64_t high;
	uint64_t return_address;   /* 0 if it is the innermost frame */
	const uint64_t *registers; /* those that calls preserve */
	size_t register_count;
	const uint64_t *scratch; /* of the innermost frame, all GP_REGISTER_COUNT of them; else NULL */
	const uint64_t *words;	 /* of that frame */
	size_t word_count;
	bool calls_only_interpreter;
	bool is_surely_evaluator;
};

typedef GP_VEC(gp_id) gp_functions;

/* Sets functions to the evaluator's Python frames, outermost first, with 0 in place of any number of them
 * that are in doubt. False if the evidence fits nothing that was seen. */
bool gp_python_sightings_match(struct gp_python_sightings *all, const struct gp_python_evidence *evidence,
			       const struct gp_python_moment *moment, gp_functions *functions);

#endif
