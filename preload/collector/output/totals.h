/* Adds up one file's observations, and appends the totals to another. No total lies across a phase mark, so
 * each phase keeps its exact figures. */
#ifndef GP_TOTALS_H
#define GP_TOTALS_H
#include "output/writer_file.h"

/* What totals give up in order to fit. Each step keeps the losses of those before it. */
enum gp_coarseness {
	GP_FINEST,
	GP_FEWER_SLICES,  /* of time; and the instructions within a function */
	GP_ONE_SLICE,	  /* even across pauses */
	GP_COMMON_STACKS, /* from here on, each step gives up stacks of up to four times the weight */
	GP_COARSEST = GP_COMMON_STACKS + 12, /* and the opening's detail too */
};

struct gp_total {
	struct gp_total_key {
		uint64_t since_ns; /* the latest mark or start of a slice */
		uint32_t hash;
		uint32_t collisions; /* how many earlier totals have the rest of this key */
	} key;
	struct gp_record *record;
};

struct gp_step_run {
	gp_id key;	/* a process */
	uint64_t count; /* of its steps so far */
	struct gp_total total;
};

#define GP_TOTAL_WORDS 32 /* of a record, without its bins */

struct gp_adder {
	struct gp_output_file *file;
	struct gp_file_set *set;
	unsigned coarseness;
	uint64_t span_ns; /* a power of two that the run is shorter than */
	const struct gp_rec_process *lead;
	GP_VEC(uint64_t) pause_bounds;
	GP_TABLE(struct gp_total) table;
	GP_TABLE(struct gp_step_run) step_runs;
	uint64_t key_masks[GP_REC_TYPE_LIMIT][GP_TOTAL_WORDS];
};

/* The set's store must hold the entities, and stay as it is. Errors are left in the set. */
void gp_adder_open(struct gp_adder *adder, struct gp_output_file *file, struct gp_file_set *set,
		   unsigned coarseness);
/* Takes the next record. With keeps, or if it cannot be added up, it is appended as it is. */
void gp_adder_take(struct gp_adder *adder, const struct gp_record *record, bool keeps);
void gp_adder_close(struct gp_adder *adder);

#endif
