/* What the files of the calls source share. Everything that comes from a host is untrusted. */
#ifndef GP_CALLS_H
#define GP_CALLS_H
#include "session/collector.h"
#include "sources/calls/ticks.h"

struct gp_calls {
	struct gp_ticks ticks;
	uint64_t last_poll_ns;
	uint32_t driver_release;
};

/* A mark is converted once. The call that set it must get the very same time, however long it lasts. */
struct gp_mark {
	uint64_t tick;
	uint64_t time_ns;
};

struct gp_memory;
struct gp_sequence;

/* For one program: an exec makes it anew. */
struct gp_calls_process {
	struct gp_collector *collector;
	struct gp_process *process;
	gp_id first_thread;
	GP_VEC(gp_id) strings; /* by the host's index of each name */
	GP_VEC(gp_id) works;   /* likewise */
	struct gp_mark first_call, first_work;
	uint64_t earlier_first_call_ns, earlier_first_work_ns; /* before the exec */
	uint64_t earlier_wait_ns;			       /* likewise */
	uint64_t spilled, lost_calls, lost_details;	       /* as far as they are in the recording */
	uint32_t troubles;
	struct gp_tick_tally *written_spills; /* GP_SPILL_LIMIT of them, or NULL */
	struct gp_memory *memory;
	struct gp_sequence *sequence;
};

/* How much of the fold in one slot is in the recording. */
struct gp_written_fold {
	struct gp_tick_tally tally;
	uint32_t *buckets; /* GP_DURATION_BUCKETS counts, once it has held ranges */
	uint32_t generation;
};

struct gp_calls_thread {
	GP_VEC(struct gp_written_fold) folds;
	uint64_t site_start; /* of the call that site belongs to */
	gp_id site;
	uint8_t (*kept_blocks)[GP_SITE_BLOCK_BYTES]; /* see struct gp_site */
};

static inline struct gp_calls *gp_calls_of(const struct gp_collector *collector)
{
	return collector->state[GP_SOURCE_calls];
}

static inline uint16_t gp_calls_checked_cpu(const struct gp_collector *collector, uint16_t cpu)
{
	return cpu < collector->cpu_count ? cpu : GP_CPU_UNKNOWN;
}

/* NULL while the process has no shared memory. */
static inline struct gp_calls_process *gp_calls_process(const struct gp_process *process)
{
	return process->state[GP_SOURCE_calls];
}

/* source.c. NULL when memory has run out. */
struct gp_calls_thread *gp_calls_thread(struct gp_thread *thread);

/* names.c */
void gp_calls_find_gpu_wait(struct gp_collector *collector, struct gp_thread *thread, bool *is_found);
bool gp_calls_copy_name(const struct gp_calls_process *state, uint16_t name, char text[GP_CALL_NAME_BYTES]);
gp_id gp_calls_string(struct gp_calls_process *state, uint16_t name);
gp_id gp_calls_work(struct gp_calls_process *state, uint32_t index);
gp_hook_namer gp_calls_name_hook;

/* marks.c */
uint64_t gp_calls_time_ns(const struct gp_calls_process *state, uint64_t tick);
void gp_marks_read_process(struct gp_calls_process *state);
void gp_marks_read_thread(struct gp_calls_process *state, const struct gp_thread *thread);
void gp_marks_read_inside(struct gp_calls_process *state, struct gp_thread *thread);
/* Changes whenever time_ns passes something that may bound a phase. */
unsigned gp_marks_passed(const struct gp_process *process, uint64_t time_ns);

/* folds.c. is_final says that the host will change nothing more. */
void gp_folds_put_call(struct gp_calls_process *state, struct gp_thread *thread,
		       const struct gp_finished_call *call, uint16_t cpu);
void gp_folds_close(struct gp_calls_process *state, struct gp_thread *thread,
		    const struct gp_closed_fold *closed, size_t size_bytes);
void gp_folds_read(struct gp_calls_process *state, struct gp_thread *thread, bool is_final);
void gp_folds_read_spills(struct gp_calls_process *state);
/* A range that was never ended lasts as long as its thread or process. */
void gp_folds_end_ranges(struct gp_calls_process *state, gp_id thread, const struct gp_open_range *ranges,
			 size_t count, uint64_t end_ns);

/* durations.c */
struct gp_duration_gain {
	const struct gp_duration_bucket *buckets; /* from first on */
	size_t first, count;
	bool is_early;
	struct gp_written_fold *written;
};

/* Writes how long the ranges of a fold's record took. False, and writes nothing, unless all are known. */
bool gp_durations_put(struct gp_calls_process *state, const struct gp_rec_call *call,
		      const struct gp_duration_gain *gain);

/* sequence.c: finds and writes the steps. is_final is as above. */
void gp_sequence_read(struct gp_calls_process *state, bool is_final);
void gp_sequence_name_thread(struct gp_calls_process *state, const struct gp_thread *thread);
void gp_sequence_flush(struct gp_calls_process *state);
void gp_sequence_close(struct gp_calls_process *state);

/* idle.c */
void gp_idle_put(struct gp_calls_process *state, gp_id thread, struct gp_idle_gap gap);

/* sites.c */
void gp_sites_add(struct gp_calls_process *state, struct gp_thread *thread, const struct gp_site *site,
		  size_t size_bytes);
gp_id gp_sites_find(const struct gp_thread *thread, uint64_t call_start);

/* memory.c. Events wait until all that came before them has been read, from every thread. */
void gp_memory_add_event(struct gp_calls_process *state, const struct gp_thread *thread,
			 const struct gp_memory_event *event, uint16_t cpu);
void gp_memory_end_context(struct gp_calls_process *state, const struct gp_thread *thread,
			   const struct gp_context_end *end);
/* One on no managed allocation is ignored. */
void gp_memory_add_fault(struct gp_collector *collector, struct gp_thread *thread, uint64_t time_ns,
			 uint64_t address, uint16_t cpu);
void gp_memory_settle(struct gp_calls_process *state, uint64_t before_ns);
void gp_memory_flush(struct gp_calls_process *state);
void gp_memory_keep_stacks(const struct gp_calls_process *state);
void gp_memory_close(struct gp_calls_process *state, uint64_t end_ns);

extern const struct gp_source gp_source_calls;

#endif
