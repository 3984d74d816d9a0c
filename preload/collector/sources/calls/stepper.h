/* Cuts one process's launches, copies and waits into steps as they come, in bounded memory.
 *
 * Until its buffer first fills, it looks for the period again whenever the buffer has doubled, and takes back
 * the steps that it gave if the answer changes. From then on it only follows the anchor, until that stays
 * away. Times may have any unit. */
#ifndef GP_CALLS_STEPPER_H
#define GP_CALLS_STEPPER_H
#include "gp_containers.h"
#include "sources/calls/period.h"

#define GP_STEPPER_ACTS (1U << 18)
#define GP_STEPPER_LOOPS 16U
#define GP_ACT_THREADS 4096U

struct gp_act {
	uint64_t end;
	uint32_t length;
	gp_symbol symbol;
	uint16_t thread; /* below GP_ACT_THREADS */
};

struct gp_found_step {
	uint64_t start, end;
	uint64_t launches, copies, waits; /* of all threads */
	uint64_t stall;			  /* see gp_rec_steps.stall_ns */
	uint32_t loop;
	uint16_t thread;
};

/* The acts of one thread, or of all. */
struct gp_lane {
	GP_VEC(gp_symbol) symbols;
	GP_VEC(uint32_t) places; /* in the buffer */
	uint32_t thread;	 /* GP_ACT_THREADS for all */
	size_t taken;		 /* the acts that it has looked at */
};

/* Set the first three members of a zeroed one. */
struct gp_stepper {
	void (*put)(void *context, const struct gp_found_step *step);
	void (*withdraw)(void *context, uint64_t since); /* the steps that began then or later */
	void *context;

	GP_VEC(struct gp_act) acts;
	struct gp_lane lane;
	struct gp_period period;
	struct gp_period loops[GP_STEPPER_LOOPS]; /* the latest that it has settled on, by number modulo */
	uint32_t loop, loop_count;
	size_t learned_count; /* the acts in the latest search */
	size_t scanned;	      /* in the lane, as is open */
	size_t open;	      /* where the step in progress began */
	uint64_t open_start;
	uint64_t first_start; /* of the steps that may still be taken back; 0 for none */
	uint64_t blocked, blocked_until;
	bool has_open, is_settled;
	bool has_failed; /* memory ran out, and acts were dropped */
};

/* Gives steps only when it must make room. */
void gp_stepper_add(struct gp_stepper *stepper, const struct gp_act *acts, size_t count);

/* Gives the steps that have ended. */
void gp_stepper_advance(struct gp_stepper *stepper);

/* Gives the last step too, before a gap in the acts or at their end. */
void gp_stepper_break(struct gp_stepper *stepper);

void gp_stepper_free(struct gp_stepper *stepper);

#endif
