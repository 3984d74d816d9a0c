/* The figures that reports share, summed over a profile's threads. Strings are the profile's. */
#ifndef GP_SUMMARY_H
#define GP_SUMMARY_H
#include "model/activities.h"
#include "model/range_sums.h"
#include "model/selection.h"
#include "model/standing.h"

struct gp_phase_summary {
	uint64_t wall_ns;
	uint64_t cpu_ns;	/* from task-clock, never from samples */
	uint64_t paused_cpu_ns; /* the part of that in pauses */
	uint64_t samples;
	double weight;
	double percent; /* of the samples' whole weight */
	bool has_wall;
	bool has_cpu;
	bool cpu_interpolated;
	bool is_unsampled; /* it lay within a pause */
};

struct gp_process_summary {
	struct gp_phase_summary phases[GP_PHASE_COUNT];
};

struct gp_function_summary {
	uint32_t function;
	uint64_t self_samples;
	double self_percent;
	double total_percent;
};

struct gp_line_summary {
	uint32_t line;
	size_t last_row;     /* plus 1, so that a recursion counts once */
	double self_percent; /* where it is the innermost line */
	double own_percent;  /* where it is the innermost of the user's own */
	double total_percent;
};

typedef GP_VEC(struct gp_line_summary) gp_line_list;

struct gp_import {
	struct {
		const char *name;
		uint64_t process;
	} key;
	double wall_ns; /* with what it imports in turn */
	uint64_t cuda_inits;
	uint64_t last_visit;
	uint32_t site;	    /* the stack that asked for it */
	uint32_t cuda_site; /* 1 + that of a cuInit, if no import beneath this one called it; else 0 */
	bool is_nested;
};

struct gp_activity_summary {
	const char *name;
	double percent;
	double phase_percent[GP_PHASE_COUNT]; /* also of the whole */
};

struct gp_call_summary {
	struct {
		const char *name;
		uint32_t phase;
		uint32_t class;
	} key;
	struct gp_totals totals;
	int32_t result;
};

struct gp_site_summary {
	struct {
		const char *name;
		uint32_t stack;
		uint32_t class;
	} key;
	struct gp_totals totals;
};

struct gp_memory_summary {
	uint64_t allocations;
	uint64_t bytes;
	uint64_t peak_bytes; /* the sum of each process's peak */
	uint64_t leaked_bytes;
	uint64_t cached_bytes;
	uint64_t prefetches;
	uint64_t prefetched_bytes;
	uint64_t advises;
	uint64_t faults;
};

#define GP_ALL_PHASES GP_PHASE_COUNT

struct gp_counter_value {
	double value; /* in the event's unit; for a gauge, the highest level */
	bool measured;
	bool interpolated;
	bool scaled;
};

/* A counter over all its threads or processes. */
struct gp_counter_summary {
	const struct gp_event *event; /* for a sum of instances, the first of them */
	uint32_t instance_count;      /* on a sum, which its instances follow; 0 on those */
	struct gp_counter_value phases[GP_ALL_PHASES + 1];
};

/* One phase's wall time over the ranks. */
struct gp_rank_spread {
	uint32_t rank_count; /* 0 if none has the phase */
	uint64_t min_ns;
	uint64_t median_ns;
	uint64_t max_ns;
	uint32_t slowest_process;
};

struct gp_rank_summary {
	uint32_t count;
	GP_VEC(uint32_t) missing;
	struct gp_rank_spread phases[GP_PHASE_COUNT];
	GP_VEC(uint32_t) leaders; /* the process that stands for each rank that has a steady */
	/* How much longer the others wait than this one of them does; 0 if none holds them up. */
	uint64_t lag_ns;
	uint32_t straggler;
};

/* What gpuprof itself took. */
struct gp_cost {
	uint64_t start_wait_ns; /* the longest among the processes */
	uint64_t end_wait_ns;
	uint64_t hooks_ns; /* the calls times the cost of one, and waits in them; 0 if not measured */
	uint64_t collector_cpu_ns;
	uint64_t collector_peak_bytes; /* the largest among the collectors */
	uint64_t file_bytes;
};

typedef GP_VEC(struct gp_function_summary) gp_function_list;
typedef GP_TABLE(struct gp_call_summary) gp_call_list;

struct gp_named_share {
	const char *key;
	uint64_t samples;
	double weight;
};

typedef GP_TABLE(struct gp_named_share) gp_share_list;

/* The driver's kernel threads. They may serve other programs too, so they are in no other figure. */
struct gp_driver_summary {
	uint64_t samples;
	double weight; /* their own 100% */
	gp_share_list threads;
	gp_share_list activities;
	gp_function_list functions;
};

/* Lists come with the largest first: by self time, or by wall time. */
struct gp_summary {
	const struct gp_profile *profile;
	struct gp_activities rules;
	enum gp_level level; /* the lowest among the runs */
	bool complete;
	bool used_cuda;
	enum gp_standing standing;    /* of the processes that set the wall times */
	const struct gp_event *event; /* the first of the selected ones, or NULL */
	double whole_weight;
	uint64_t samples;
	uint64_t whole_stacks;
	uint64_t user_stacks;
	uint64_t lost_samples;
	uint64_t lost_calls;
	uint64_t lost_details;
	uint64_t call_count;
	bool calls_interpolated;
	uint64_t call_errors;  /* a failure counts once, though a runtime call passes it on from the driver */
	uint64_t call_answers; /* likewise */
	uint64_t wall_ns;      /* the sum of the phases' */
	uint64_t lead_in_ns;   /* the part of that which passed in a launcher, before the first worker */
	double unlisted_percent;
	double firmware_percent[GP_PHASE_COUNT]; /* polling the GPU's firmware */
	struct gp_phase_summary phases[GP_PHASE_COUNT];
	struct gp_process_summary *processes; /* one for each of the profile's */
	gp_function_list functions;
	GP_VEC(struct gp_activity_summary) activities; /* those with samples */
	GP_TABLE(struct gp_import) imports;
	struct gp_strings strings; /* the imports' names */
	gp_call_list calls;
	struct gp_range_sums ranges;
	GP_TABLE(struct gp_site_summary) sites;
	GP_TABLE(struct gp_ioctl_row) ioctls; /* with GP_NONE for the thread */
	struct gp_memory_summary memory[GP_MEMORY_KINDS];
	GP_VEC(struct gp_counter_summary) counters;
	struct gp_rank_summary ranks;
	struct gp_driver_summary driver;
	struct gp_cost cost;
};

/* Fills a zeroed summary, which the caller frees whatever the result. Returns 0, or a negative errno
 * after a message. */
int gp_summary_build(struct gp_summary *summary, const struct gp_profile *profile,
		     const struct gp_selection *selection);
void gp_summary_free(struct gp_summary *summary);

/* Whether reports have a row for this phase: of one process, or with NULL of the whole. */
bool gp_summary_shows_phase(const struct gp_summary *summary, const struct gp_profile_process *process,
			    enum gp_phase phase);

static inline bool gp_allocation_is_cache(const struct gp_summary *summary,
					  const struct gp_allocation_row *row)
{
	return row->key.site != GP_NONE && summary->rules.of_stack[row->key.site].is_cache;
}

static inline uint64_t gp_allocation_leaked(const struct gp_summary *summary,
					    const struct gp_allocation_row *row)
{
	return gp_allocation_is_cache(summary, row) ? 0 : row->held;
}

static inline uint64_t gp_allocation_cached(const struct gp_summary *summary,
					    const struct gp_allocation_row *row)
{
	return row->held - gp_allocation_leaked(summary, row);
}

/* Whether a phase has enough samples to say what it mostly did. */
static inline bool gp_summary_has_telling_samples(const struct gp_summary *summary, enum gp_phase phase)
{
	return !gp_measured(summary->profile, GP_HAS_COUNTS) || summary->phases[phase].samples >= 5;
}

/* A phase's share of the wall time; its percent is of the samples. */
double gp_summary_wall_percent(const struct gp_summary *summary, enum gp_phase phase);

/* The level's name, or "none" where no samples were taken. */
const char *gp_summary_sampler(const struct gp_summary *summary);

/* A sentence on what a level cannot see; NULL for the highest, and for none. */
const char *gp_level_blind_spot(enum gp_level level);

struct gp_cpu_time {
	uint64_t total_ns;
	uint64_t paused_ns; /* the part of that in pauses, which is not in the next */
	uint64_t
		unsampled_ns; /* counted, but in no sample: short threads, and the kernel at the user level */
	bool measured;
	bool has_unsampled;
};

struct gp_cpu_time gp_summary_cpu_time(const struct gp_summary *summary);

/* The share of the CPU time that is in no sample, or of the samples that were lost. 0 where it is small
 * enough to be the usual few periods at the ends. Samples that have lost their stacks add to it. */
double gp_summary_unsampled_percent(const struct gp_summary *summary);

/* Samples for each second of the CPU time that they stand for; NAN if they stand for none. */
double gp_summary_rate_hz(const struct gp_summary *summary);

/* Whether the samples' weights are nanoseconds. */
static inline bool gp_summary_samples_time(const struct gp_summary *summary)
{
	return summary->event && summary->event->flags & GP_EVENT_TIME &&
	       gp_measured(summary->profile, GP_HAS_WEIGHTS);
}

/* How busy an engine was in a phase or GP_ALL_PHASES, in percent; NAN if that has no meaning. */
double gp_counter_busy_percent(const struct gp_summary *summary, const struct gp_counter_summary *counter,
			       unsigned phase);

/* Parts of gp_summary_build. Each returns 0 or -ENOMEM, the first after a message. */
int gp_summary_add_calls(struct gp_summary *summary);
int gp_summary_add_wall_times(struct gp_summary *summary);
int gp_summary_add_counters(struct gp_summary *summary);
int gp_summary_add_straggler(struct gp_summary *summary);
int gp_summary_add_ranks(struct gp_summary *summary, const struct gp_selection *selection);

/* Fills a zeroed list, with the user's own lines first. Returns 0 or -ENOMEM. */
int gp_line_shares(gp_line_list *lines, const struct gp_summary *summary);

/* Self and total shares of whole_weight, among the selected events' rows of any sample table. */
int gp_function_shares(gp_function_list *list, const struct gp_profile *profile,
		       const gp_sample_table *samples, double whole_weight);

#endif
