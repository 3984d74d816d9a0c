/* The steps of one process: found by the collector, or taken from NVTX ranges. */
#ifndef GP_LOOP_H
#define GP_LOOP_H
#include "base/units.h"
#include "model/profile.h"

/* Fewer, after the warm-up, give no finding. */
#define GP_JUDGED_STEPS 5U

/* One step, or a fold of several. */
struct gp_step_row {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t wall_ns;
	uint64_t max_ns;
	uint64_t index; /* of the first */
	uint64_t count;
	uint64_t launches, copies, waits, stall_ns; /* as in gp_rec_steps; 0 for ranges */
	uint32_t thread;
	uint32_t loop;
	uint32_t first_bin, bin_count; /* of a fold, in gp_loop.bins */
	double selected;	       /* the share of them that the selection keeps */
};

enum gp_step_cost_kind {
	GP_STEP_COST_CALL,
	GP_STEP_COST_WAIT,
	GP_STEP_COST_RUNNING,
};

/* What one slow step spent at one place, or all the others after the warm-up. */
struct gp_step_cost {
	struct gp_step_cost_key {
		const char *name; /* of a call, or of a wait's reason */
		uint32_t slow;	  /* in gp_loop.slow, or GP_NONE */
		uint32_t stack;	  /* or GP_NONE */
		uint32_t kind;
		uint32_t class; /* of a call */
	} key;
	double wall_ns;
	double count;
};

struct gp_slow_step {
	const struct gp_step_row *row;
	const char *cause;
	uint32_t stack; /* of its largest part, or GP_NONE */
};

/* Of the selected steps. From rest_count on, the warm-up is left out, and what they cannot give is NAN. */
struct gp_step_figures {
	uint64_t count, warmup_count, warmup_ns;
	uint64_t before_ns, outside_ns; /* of steady: before the first step, and between or after them */
	uint64_t rest_count, rest_ns, slow_count;
	uint64_t rest_start_ns, rest_end_ns;
	double median_ns, p99_ns, max_ns, drift_percent;
	double launches, copies, waits; /* in the median step */
	double stall_ns;		/* in all */
	bool interpolated;
};

struct gp_loop {
	uint32_t process;
	uint32_t thread;
	bool is_from_ranges;
	GP_VEC(struct gp_step_row) rows; /* by start */
	GP_VEC(struct gp_duration_bin) bins;
	uint64_t count, warmup_count; /* whatever the selection */
	double paused_share;	      /* of the time after the warm-up */
	struct gp_step_figures figures;
	GP_VEC(struct gp_slow_step)
	slow; /* the slowest: by start while the input is read, and then by length */
	GP_TABLE(struct gp_step_cost) costs;
};

void gp_loop_free(struct gp_loop *loop);

/* The one that stands for the run; NULL if no selected process has selected steps. */
const struct gp_loop *gp_leading_loop(const struct gp_profile *profile);

/* NULL if the process has no selected steps. */
const struct gp_loop *gp_process_loop(const struct gp_profile *profile, uint32_t process);

/* Keeps the kind of step that took longest, numbers those, and finds the warm-up. setups_ns holds the times
 * at which the process loaded or allocated, in order. These three return 0, or -ENOMEM. */
int gp_loop_settle(struct gp_loop *loop, const uint64_t *setups_ns, size_t setup_count);

/* Once each row's selected is set: fills in the figures, and chooses the slow steps. */
int gp_loop_measure(struct gp_loop *loop, const struct gp_interval *steady);

/* slow_steps.c. Once the costs are in: gives each slow step its cause. */
int gp_loop_explain(struct gp_loop *loop, struct gp_profile *profile);

/* For qsort, of slow steps. */
int gp_slowest_first(const void *left, const void *right);

/* When a step began, and when it ended; within a fold, by interpolation. */
uint64_t gp_loop_start_ns(const struct gp_loop *loop, uint64_t index);
uint64_t gp_loop_end_ns(const struct gp_loop *loop, uint64_t index);

/* How many of count calls from start_ns to end_ns came before a time, if every step makes as many. */
uint64_t gp_loop_calls_before(const struct gp_loop *loop, uint64_t start_ns, uint64_t end_ns, uint64_t count,
			      uint64_t time_ns);

/* "step 7", or "steps 10,000 to 10,499". */
struct gp_sentence gp_step_row_name(const struct gp_loop *loop, const struct gp_step_row *row);

#endif
