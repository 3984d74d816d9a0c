/* The state that the files of the perf source share. */
#ifndef GP_PERF_SAMPLER_H
#define GP_PERF_SAMPLER_H
#include "session/collector.h"

/* An event to sample on. A hybrid CPU has one for each type of core. */
struct gp_sampled_event {
	struct perf_event_attr attr;
	gp_id id;
};

enum gp_tap_role {
	GP_TAP_TREE,	/* follows the program and its descendants */
	GP_TAP_MACHINE, /* sees every thread on its CPU */
	GP_TAP_CPU,	/* likewise, in place of the tree's while many threads are short */
	GP_TAP_FAULTS,	/* follows the page faults of a process with managed memory */
};

/* One open perf event, on one CPU. */
struct gp_tap {
	uint64_t key; /* the kernel's id */
	int fd;
	enum gp_tap_role role;
	uint32_t cpu;
	pid_t pid; /* that it was opened for */
	gp_id event;
	uint64_t period;
	bool has_chain;
	bool counts_lost; /* reading it tells how many records were dropped */
	uint64_t received;
	uint64_t lost_reported; /* by PERF_RECORD_LOST */
	uint64_t lost_records;	/* already added to the run's totals */
	uint64_t lost_samples;
};

struct gp_perf_cpu {
	bool is_online;
	bool is_allowed;   /* the program could run here */
	bool is_preferred; /* in its affinity mask */
	bool has_lost;
	bool has_run;
	bool has_own_tap; /* of the role GP_TAP_CPU */
	uint32_t stack_bytes;
	size_t ring_bytes;
	struct gp_perf_ring *ring; /* the latest */
	int output_fd;		   /* a tap that writes to it */
};

struct gp_ending_thread {
	pid_t tid;
	uint64_t end_ns;
};

struct gp_short_lives {
	uint64_t count; /* since the last pause */
	uint64_t last_end_ns;
	uint64_t wanted_until_ns;
	uint64_t on_ns,
		off_ns; /* the latest time that the CPUs' taps were on; to UINT64_MAX while they are */
};

struct gp_sampler {
	struct gp_collector *collector;
	GP_VEC(struct gp_sampled_event) events;
	GP_VEC(struct gp_perf_cpu) cpus; /* by number */
	GP_TABLE(struct gp_tap) taps;
	GP_VEC(struct gp_ending_thread) ending;
	struct gp_machine *machine; /* NULL below the system level */
	struct gp_short_lives short_lives;
	uint64_t next_growth_ns;
	bool owes_switch; /* a thread that was being created may have inherited the state from before a pause
			     or its end */
};

/* The perf source's slot in a process. */
struct gp_perf_process {
	uint64_t joined_ns;
	uint64_t exec_ns;
	uint64_t exiting_ns; /* its last code has run, or its last thread has begun to end */
	bool has_slow_exit;  /* expected, so system-wide sampling starts at once */
	bool has_managed;
	bool has_told_stack_top;
	bool leader_has_ended;
	bool is_exit_checked;
	bool was_seen_alive;
	bool ended_unwatched; /* it came and went between two turns, so nobody timed its release */
	bool is_detached;     /* it lives on without the tree's taps */
	uint64_t left_ns;     /* the tree's taps have left its last thread */
	pid_t faults_pid;     /* the process whose taps sample its faults: itself or an ancestor */
};

/* NULL when memory has run out. */
struct gp_perf_process *gp_perf_process(struct gp_process *process);

/* taps.c */

/* Opens an event on one CPU, with a ring if the CPU has none. Returns 0 or a negative errno. */
int gp_tap_open(struct gp_sampler *sampler, struct perf_event_attr attr, pid_t tid, struct gp_tap tap);
void gp_taps_close_faults(struct gp_sampler *sampler, pid_t pid);
void gp_taps_close_all(struct gp_sampler *sampler);
void gp_taps_note_lost(struct gp_sampler *sampler, const struct gp_perf_record *record);

/* Counts what was dropped, and enlarges a ring that was crowded. is_last looks at every ring. */
void gp_taps_tend(struct gp_sampler *sampler, uint64_t now_ns, bool is_last);

/* setup.c */

/* Opens the tree's taps and sets the run's level, if perf events are allowed. */
void gp_sampler_set_up(struct gp_sampler *sampler, struct gp_process *first);
bool gp_sampler_samples_cpu(const struct gp_sampler *sampler, uint32_t cpu);

/* With the CPU's copy of the user's stack. */
struct perf_event_attr gp_sampler_attr_on(const struct gp_sampled_event *event,
					  const struct gp_perf_cpu *cpu);

/* ring_sizes.c */

void gp_sampler_find_cpus(struct gp_sampler *sampler, pid_t pid);

/* Takes all the locked memory and descriptors that we may. False if the descriptors are too few. */
bool gp_sampler_raise_limits(const struct gp_sampler *sampler);

/* Sizes each CPU's ring and stack copy, halved shrink times. False when they can be no smaller than with
 * one halving less. */
bool gp_sampler_size_rings(struct gp_sampler *sampler, unsigned shrink);

/* One in the program's affinity mask, or NULL. */
const struct gp_perf_cpu *gp_sampler_typical_cpu(const struct gp_sampler *sampler);

/* What the kernel's defaults grant each CPU. A ring that was shrunk below this is worth a word. */
#define GP_AMPLE_RING_BYTES (512U << 10)

/* The halvings that fit the limits on locked memory, and leave the node's other ranks their share. */
unsigned gp_sampler_fair_shrink(struct gp_sampler *sampler);

/* samples.c */

/* The kernel's frames of a sample, innermost first. */
size_t gp_sample_kernel_frames(const struct gp_tap *tap, const struct gp_perf_record *record,
			       const uint64_t **addresses);

/* space is NULL for a thread without user memory. */
void gp_sample_put(struct gp_collector *collector, const struct gp_tap *tap,
		   const struct gp_perf_record *record, gp_id thread, struct gp_space *space);

/* The fields of PERF_RECORD_FORK and PERF_RECORD_EXIT. */
struct gp_perf_task {
	uint32_t pid;
	uint32_t parent_pid;
	uint32_t tid;
	uint32_t parent_tid;
};

/* The text that ends a record, from this word on; NULL if it has no end. */
const char *gp_perf_record_text(const struct gp_perf_record *record, size_t word);

/* Returns the path that was mapped, or NULL. */
const char *gp_perf_record_map(const struct gp_perf_record *record, struct gp_space *space);

/* tree.c */

void gp_tree_handle(struct gp_sampler *sampler, struct gp_tap *tap, const struct gp_perf_record *record);

/* Whether the tree's taps have left the thread, which happens early in its exit. */
bool gp_tree_thread_has_left(const struct gp_thread *thread);

/* Tells the daemon of the threads that ended before this time. */
void gp_tree_end_threads(struct gp_sampler *sampler, uint64_t before_ns);
void gp_tree_forget_thread(struct gp_thread *thread);

/* Looks at the processes that the taps have left without a word from the library. The kernel also takes perf
 * events from a process that runs a set-id program, which looks like an exit. */
void gp_tree_check_exits(struct gp_sampler *sampler);

/* short_lives.c */

void gp_short_lives_note_end(struct gp_sampler *sampler, const struct gp_thread *thread, uint64_t end_ns);
void gp_short_lives_update(struct gp_sampler *sampler, uint64_t now_ns);

/* Whether the CPU's own tap sampled that moment, so that the tree's sample would count it again. */
bool gp_short_lives_cover(const struct gp_sampler *sampler, const struct gp_perf_record *record);
void gp_short_lives_handle(struct gp_sampler *sampler, const struct gp_tap *tap,
			   const struct gp_perf_record *record);

/* faults.c */

void gp_faults_watch(struct gp_sampler *sampler, struct gp_process *process);
void gp_faults_handle(struct gp_sampler *sampler, const struct gp_perf_record *record);
void gp_faults_forget(struct gp_sampler *sampler, const struct gp_process *process);

/* machine.c */

void gp_machine_close(struct gp_sampler *sampler);

/* Turns system-wide sampling on while it has something to see, and off otherwise. */
void gp_machine_update(struct gp_sampler *sampler, uint64_t now_ns);
void gp_machine_handle(struct gp_sampler *sampler, struct gp_tap *tap, const struct gp_perf_record *record);

#endif
