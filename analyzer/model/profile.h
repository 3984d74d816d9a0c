/* The one model that every reader fills and every view reads. Rows are sums, made while reading and
 * after the selection, so its size follows the variety of a run and not its length.
 *
 * Every string is valid UTF-8 without control characters, lives as long as the profile, and is stored
 * once, so equal strings have equal pointers. Rows refer to each other by index. Times are nanoseconds
 * from the start of the earliest recording. */
#ifndef GP_PROFILE_H
#define GP_PROFILE_H
#include "base/strings.h"
#include "gp_containers.h"
#include "gp_format.h"
#include "model/gpus.h"
#include "model/lanes.h"
#include "model/measured.h"

#define GP_NONE UINT32_MAX
#define GP_CPU_TIME_EVENT "task-clock"

enum gp_phase {
	GP_PHASE_STARTUP,
	GP_PHASE_INIT,
	GP_PHASE_STEADY,
	GP_PHASE_TEARDOWN,
	GP_PHASE_EXIT,
	GP_PHASE_UNKNOWN, /* text whose stack gives no phase; a histogram */
	GP_PHASE_COUNT,
};

const char *gp_phase_name(enum gp_phase phase);
/* In any letter case. GP_PHASE_COUNT if there is none. */
enum gp_phase gp_phase_named(const char *name);
const char *gp_memory_kind_name(enum gp_memory_kind kind);

enum gp_code_kind {
	GP_CODE_PROGRAM,
	GP_CODE_DRIVER,
	GP_CODE_KERNEL,
	GP_CODE_LABEL,
	GP_CODE_PYTHON,
};

const char *gp_code_kind_name(enum gp_code_kind kind);

struct gp_function {
	struct {
		const char *name;
		const char *module; /* a base name, "[kernel]", or "" */
		const char *script; /* the file of a Python function; otherwise NULL */
	} key;
	const char *file;	/* its source, or NULL */
	enum gp_code_kind kind; /* GP_CODE_DRIVER is NVIDIA's user-space code and intercepted calls */
	bool is_call;		/* an intercepted call in progress */
	bool is_inlined;
};

struct gp_code_line {
	struct {
		const char *file;
		uint32_t number;
		uint32_t function;
	} key;
	const char *place; /* train.py:15 */
	const char *label; /* step (train.py:15) */
	bool is_own;	   /* in no installed package or system header */
};

/* A stack is the index of its innermost frame. A caller's index is below its callees'. */
struct gp_frame {
	struct {
		uint32_t caller; /* GP_NONE at the root */
		uint32_t function;
		uint32_t line; /* or GP_NONE */
	} key;
	uint32_t depth; /* 1 at the root */
	uint32_t drawn; /* the same stack without the lines of native code, as graphs show it */
};

struct gp_event {
	struct {
		const char *name;
		const char *instance; /* "" for the only one */
	} key;
	const char *unit;
	uint16_t flags; /* enum gp_event_flag */
	uint32_t capacity;
	uint64_t period;
	bool is_gpu_status;	/* it has a series, and its sums are in gp_gpu_side */
	bool selected;		/* among the sampled events that percentages refer to; all have one name */
	double whole_weight;	/* 100%: the selected samples of a recording, the original whole of a text */
	double unlisted_weight; /* the part of the whole that a text does not list */
};

/* One recording, or one text. */
struct gp_run {
	const char *path;
	const char *host;
	const char *kernel_version;
	const char *driver_version;
	const char *level_reason;
	const char *chosen_ranks;
	struct gp_rec_run rec; /* for its numbers and flags; zero for a text */
	uint64_t origin_ns;    /* the host's CLOCK_MONOTONIC at our time 0 */
	uint64_t file_bytes;
	bool complete;
	bool live;
};

struct gp_interval {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t wall_ns;	  /* without gpuprof's own waits, and within the selected time */
	uint64_t counted_from_ns; /* the bounds of that, even in a phase that is not selected */
	uint64_t counted_to_ns;
	uint64_t paused_ns; /* the part of wall_ns in which nothing was sampled */
	bool known;	    /* false for a phase that the process lacks, or that was not measured */
};

struct gp_profile_process {
	uint32_t run;
	uint32_t pid; /* 0 if not known */
	uint32_t parent_pid;
	const char *command;
	uint32_t rank; /* or GP_NONE */
	uint32_t rank_count;
	uint16_t flags; /* enum gp_process_flag */
	uint32_t wait_status;
	bool used_cuda;
	bool did_work;	  /* its steady has a start of its own */
	bool is_launcher; /* it did none, and started a process that did, or a rank that used CUDA */
	bool ended;
	bool selected;
	uint64_t start_wait_ns; /* gpuprof's own */
	uint64_t end_wait_ns;
	uint64_t hook_wait_ns; /* this one is inside a phase, as the program's own clock would see it */
	struct gp_interval phases[GP_PHASE_COUNT];
};

/* A thread's latest stack, from a sample or a wait. */
struct gp_sighting {
	uint64_t time_ns; /* 0 if there is none */
	uint32_t stack;
	uint32_t reason; /* enum gp_wait_reason, or GP_NONE for a sample */
	bool is_blocked; /* from then to its end */
};

/* One thread in one phase. */
struct gp_wall_time {
	uint64_t wall_ns;
	uint64_t preempted_ns;
	uint64_t blocked_ns;
	uint64_t gpu_ns;	/* the part of that in CUDA's waits, whether it spun or not */
	uint64_t gpu_asleep_ns; /* and where it did not */
};

static inline uint64_t gp_wall_running_ns(const struct gp_wall_time *time)
{
	uint64_t waited_ns = time->preempted_ns + time->blocked_ns;

	return time->wall_ns > waited_ns ? time->wall_ns - waited_ns : 0;
}

struct gp_profile_thread {
	uint32_t process;
	uint32_t tid; /* 0 if not known */
	const char *name;
	uint64_t start_ns;
	uint64_t end_ns;
	bool selected;
	/* What it was inside when last seen; NULL for nothing. */
	const char *call;
	const char *outer_call;
	const char *request;
	const char *request_detail;
	uint64_t inside_ns;
	/* The rest is set with GP_HAS_WAITS. */
	struct gp_sighting last_seen;
	struct gp_wall_time times[GP_PHASE_EXIT];
	uint64_t submissions; /* launches and copies */
	bool has_wall;
	bool is_unfinished; /* it was alive at the end of the recording */
	bool leads;	    /* its process's pace is this thread's */
};

struct gp_sample_row {
	struct gp_sample_key {
		uint32_t thread;
		uint32_t stack;
		uint32_t event;
		uint32_t phase;
	} key;
	uint64_t count; /* 0 where a text gives only percentages */
	uint64_t whole_stacks;
	uint64_t user_stacks; /* the samples that had a user stack to unwind */
	double weight;
};

/* A thread's wall time that was not spent running. The rows never overlap, and none is of the exit phase. */
struct gp_wait_row {
	struct gp_wait_key {
		uint32_t thread;
		uint32_t stack;	 /* GP_NONE for preempted time, and where it was not seen */
		uint32_t reason; /* enum gp_wait_reason */
		uint32_t phase;
	} key;
	uint64_t wall_ns;
	bool interpolated; /* a sum of short waits lay across a bound, and was split by time */
};

/* The selected time of steady in which the GPU had no work from the processes of one rank. */
struct gp_idle_time {
	uint32_t key; /* the rank, or GP_NONE */
	uint64_t wall_ns;
	uint64_t rare_ns;   /* the part in gaps that are far longer than all but one or two others */
	uint64_t unseen_ns; /* the part of the rest in pauses, or of which only totals were kept */
	uint64_t steady_ns;
	bool is_lower_bound;
	bool interpolated; /* a filter has chosen among gaps that stand for others */
};

/* Beside enum gp_wait_reason. */
#define GP_RUNNING GP_WAIT_REASONS
#define GP_UNEXPLAINED (GP_WAIT_REASONS + 1)

/* Where the thread was that the GPU waited for. Those of a rank add up to its idle time. */
struct gp_idle_cause {
	struct {
		uint32_t thread;
		uint32_t stack; /* or GP_NONE */
		uint32_t reason;
		uint32_t is_rare;
	} key;
	uint64_t wall_ns;
};

struct gp_cpu_row {
	struct {
		uint32_t cpu;
	} key;
	uint64_t samples;
};

/* Only with gp_selection.keep_instructions. */
struct gp_instruction_row {
	struct {
		uint64_t address; /* as linked; in the kernel, the offset in the function */
		const char *module_path;
		const char *build_id;
		uint32_t function;
		uint32_t event;
		uint32_t cpu;	       /* or GP_CPU_UNKNOWN */
		uint32_t module_flags; /* enum gp_module_flag */
	} key;
	uint64_t function_address;
	uint64_t count;
	double weight;
	bool saturated;
};

/* A function's share with its callees, where a text states it and its stacks would give less. */
struct gp_stated_total {
	struct {
		uint32_t function;
		uint32_t event;
	} key;
	double weight;
};

struct gp_totals {
	uint64_t count;
	uint64_t errors;
	uint64_t expected; /* results that answer a question */
	int64_t abandoned; /* counted, but not timed; below 0 where only their late return is selected */
	uint64_t wall_ns;
	uint64_t max_ns;
	bool interpolated; /* a fold lay across a bound, and was split by time */
};

struct gp_call_row {
	struct {
		const char *name;
		const char *outer_call; /* or NULL */
		uint32_t thread;
		uint32_t site; /* a stack, or GP_NONE */
		uint32_t phase;
		uint32_t class; /* enum gp_call_class */
	} key;
	struct gp_totals totals;
	int32_t result; /* one that was not 0 */
};

struct gp_shape {
	uint32_t grid[3]; /* 0 if not known */
	uint32_t block[3];
};

/* A kernel with one shape, a graph, or copies or sets of about one size; see struct gp_rec_work. */
struct gp_profile_work {
	struct gp_work_key {
		const char *name; /* NULL for copies and sets */
		struct gp_shape shape;
		uint8_t kind;
		uint8_t direction;
		uint8_t pinning;
		uint8_t size_bits;
		uint32_t is_captured;
	} key;
	const char *label;
	uint32_t site; /* the stack that it was most often seen to come from, or GP_NONE */
	uint64_t site_votes;
};

struct gp_site_votes {
	struct {
		uint32_t work;
		uint32_t site;
	} key;
	uint64_t count;
};

/* The outermost calls that gave the GPU one work. */
struct gp_submission_row {
	struct {
		const char *call;
		uint32_t work;
		uint32_t phase;
	} key;
	struct gp_totals totals;
	uint64_t bytes;
	uint64_t end_ns; /* of the last */
	uint64_t gpu_ns;
	bool has_gpu_ns;
};

#define GP_DURATION_ROW_BITS 8
#define GP_UNKNOWN_DURATION 0

/* The ranges of one name that took about one time. */
struct gp_duration_row {
	struct {
		const char *name;
		uint32_t rank; /* or GP_NONE */
		uint16_t phase;
		uint16_t bucket; /* 1 + gp_log_bucket, or GP_UNKNOWN_DURATION for folds that do not tell */
	} key;
	uint64_t count;
	uint64_t wall_ns;
	uint64_t max_ns;
};

static inline void gp_duration_row_add(struct gp_duration_row *row, uint64_t count, uint64_t wall_ns,
				       uint64_t max_ns)
{
	row->count += count;
	row->wall_ns += wall_ns;
	row->max_ns = max_ns > row->max_ns ? max_ns : row->max_ns;
}

struct gp_ioctl_row {
	struct {
		const char *name;
		const char *detail;	/* or NULL */
		const char *call;	/* or NULL */
		const char *outer_call; /* or NULL */
		uint32_t thread;
		uint16_t phase;
		uint16_t family; /* enum gp_device_family */
	} key;
	struct gp_totals totals;
	uint64_t cpu_ns;
	uint16_t flags;	     /* enum gp_ioctl_flag */
	const char *failure; /* the name of one failing status or errno, or NULL */
};

struct gp_counter_row {
	struct {
		uint32_t process; /* GP_NONE for the machine */
		uint32_t thread;  /* GP_NONE for the machine or a whole process */
		uint32_t event;
		uint32_t phase;
	} key;
	uint64_t count;	       /* as counted; for a gauge, the highest level */
	double value;	       /* the same in the event's unit */
	uint64_t paused_count; /* the part of the count in which nothing was sampled */
	bool interpolated;
	bool scaled;
};

#define GP_LATE_PARTS 4

/* The allocations of one size and flags from one site. */
struct gp_allocation_row {
	struct {
		uint64_t size_bytes;
		const char *call;
		uint32_t process;
		uint32_t site; /* a stack, or GP_NONE */
		uint32_t kind; /* enum gp_memory_kind */
		uint32_t flags;
	} key;
	uint64_t count;
	uint64_t freed;
	uint64_t held;	      /* to the end of the process: leaked, or cached */
	uint64_t lifetime_ns; /* summed over the freed and the held */
	uint64_t peak_bytes;  /* the most of this kind that the process held, just after one of these */
	uint64_t prefetches;
	uint64_t prefetched_bytes;
	uint64_t advises;
	uint64_t faults;
	int64_t late_growth[GP_LATE_PARTS]; /* allocated less freed, in each part of steady's second half */
};

enum gp_span_kind {
	GP_SPAN_CALL,
	GP_SPAN_IOCTL,
	GP_SPAN_RANGE
};

/* One call, ioctl or range. Only with gp_selection.span_limit. */
struct gp_span {
	uint64_t start_ns;
	uint64_t end_ns;
	const char *name;
	const char *detail; /* or NULL */
	uint32_t thread;
	uint32_t site; /* a stack, or GP_NONE */
	enum gp_span_kind kind;
	bool failed;
};

/* An event over one slice of time, from bin * bin_ns on. Only with gp_selection.bin_count. */
struct gp_series_row {
	struct {
		uint32_t process; /* GP_NONE for the machine */
		uint32_t thread;  /* for a sampled event; counters are summed by process, with GP_NONE here */
		uint32_t event;
		uint32_t bin;
	} key;
	double value; /* in the event's unit; for a gauge, the highest level */
};

/* A part of one recording's selected time. */
struct gp_stretch {
	uint32_t run;
	uint64_t start_ns;
	uint64_t end_ns;
};

typedef GP_VEC(struct gp_stretch) gp_stretch_list;

struct gp_note {
	struct {
		const char *code;
		const char *message;
	} key;
};

typedef GP_TABLE(struct gp_sample_row) gp_sample_table;

struct gp_profile {
	struct gp_strings strings;
	const char *form;  /* "recording", or the form of the text */
	unsigned measured; /* enum gp_measured_flag */
	bool is_job;	   /* it stands for all ranks: the folders of a job, or a recorded launcher */
	bool is_whole_run; /* no phase, time or CPU was left out, and no range chosen */
	bool is_in_ranges; /* --range: a phase's wall time is only part of what lies between its bounds */
	uint64_t duration_ns;
	uint64_t bin_ns;
	uint64_t omitted_spans;	  /* shorter than those kept, or folded */
	unsigned selected_phases; /* a bit for each enum gp_phase; 0 for all */
	double stackless_weight;  /* of the selected samples whose inner frames were given up for room */
	GP_VEC(struct gp_run) runs;
	gp_stretch_list sampled;
	gp_stretch_list summed; /* where totals stand in place of detail */
	GP_VEC(struct gp_profile_process) processes;
	GP_VEC(struct gp_profile_thread) threads;
	GP_TABLE(struct gp_function) functions;
	GP_TABLE(struct gp_code_line) lines;
	GP_TABLE(struct gp_frame) frames;
	GP_TABLE(struct gp_event) events;
	gp_sample_table samples;	/* of every sampled event: see gp_event.selected */
	gp_sample_table driver_samples; /* of the driver's kernel threads, which other programs share */
	GP_TABLE(struct gp_wait_row) waits;
	gp_sample_table wall_samples; /* only after gp_wall_stacks_build */
	GP_TABLE(struct gp_idle_time) idle;
	GP_TABLE(struct gp_idle_cause) idle_causes;
	GP_TABLE(struct gp_cpu_row) cpus;
	GP_TABLE(struct gp_instruction_row) instructions;
	GP_TABLE(struct gp_stated_total) stated_totals;
	GP_TABLE(struct gp_call_row) calls;
	GP_TABLE(struct gp_profile_work) works;
	GP_TABLE(struct gp_site_votes) site_votes;
	GP_TABLE(struct gp_submission_row) submissions;
	GP_TABLE(struct gp_duration_row) durations;
	GP_TABLE(struct gp_ioctl_row) ioctls;
	GP_TABLE(struct gp_counter_row) counters;
	GP_TABLE(struct gp_allocation_row) allocations;
	struct gp_gpu_side gpu;
	GP_VEC(struct gp_span) spans; /* by start, and the longer first */
	GP_TABLE(struct gp_series_row) series;
	struct gp_lanes lanes;
	GP_VEC(struct gp_loop *) loops; /* see model/loop.h */
	GP_TABLE(struct gp_note) notes;
};

/* Whether it measured all of these. */
static inline bool gp_measured(const struct gp_profile *profile, unsigned flags)
{
	return (profile->measured & flags) == flags;
}

/* Whether --phase left it in. */
static inline bool gp_profile_has_phase(const struct gp_profile *profile, enum gp_phase phase)
{
	return !profile->selected_phases || profile->selected_phases & 1U << phase;
}

/* A zeroed profile is empty. */
void gp_profile_free(struct gp_profile *profile);

/* A new run, complete and with empty texts; NULL when memory has run out. */
struct gp_run *gp_profile_run(struct gp_profile *profile, const char *path);

/* Each returns the index of a new or equal row, or GP_NONE when memory has run out. They clean and copy
 * their strings. gp_profile_function tells the driver's modules from the program's by itself. */
uint32_t gp_profile_function(struct gp_profile *profile, const char *name, const char *module,
			     enum gp_code_kind kind);
uint32_t gp_profile_frame(struct gp_profile *profile, uint32_t caller, uint32_t function);
uint32_t gp_profile_python_function(struct gp_profile *profile, const char *name, const char *file);
uint32_t gp_profile_line(struct gp_profile *profile, uint32_t function, const char *file, uint32_t number);
uint32_t gp_profile_frame_at(struct gp_profile *profile, uint32_t caller, uint32_t function, uint32_t line);
uint32_t gp_profile_event(struct gp_profile *profile, const char *name, const char *instance);

__attribute__((format(printf, 3, 4))) int gp_profile_note(struct gp_profile *profile, const char *code,
							  const char *format, ...);

/* NULL if there is none. */
const struct gp_note *gp_profile_find_note(const struct gp_profile *profile, const char *code);

static inline const struct gp_function *gp_frame_function(const struct gp_profile *profile, uint32_t frame)
{
	return &profile->functions.items[profile->frames.items[frame].key.function];
}

/* NULL if it has none. */
static inline const struct gp_code_line *gp_frame_line(const struct gp_profile *profile, uint32_t frame)
{
	uint32_t line = profile->frames.items[frame].key.line;

	return line == GP_NONE ? NULL : &profile->lines.items[line];
}

/* Its function's name, and in Python its line too. */
static inline const char *gp_frame_label(const struct gp_profile *profile, uint32_t frame)
{
	const struct gp_code_line *line = gp_frame_line(profile, profile->frames.items[frame].drawn);

	return line ? line->label : gp_frame_function(profile, frame)->key.name;
}

/* Fills frames, which has room for GP_MAX_STACK_DEPTH, root first. Returns the depth: 0 for GP_NONE. */
size_t gp_profile_stack(const struct gp_profile *profile, uint32_t stack, uint32_t *frames);

/* Whether a stack stands for the part of a row that perf report gave no stacks for. It counts in self time.
 * A total is what the listed stacks give, or the self time if that is more. */
static inline bool gp_stack_is_bare_row(const struct gp_profile *profile, uint32_t stack)
{
	return gp_measured(profile, GP_HAS_BARE_ROWS) && profile->frames.items[stack].depth == 1;
}

static inline const char *gp_event_unit(const struct gp_event *event)
{
	return event->flags & GP_EVENT_TIME ? "ns" : event->unit;
}

/* Such a gauge is never summed: two engines at 1 GHz make no 2 GHz. */
static inline bool gp_event_is_frequency(const struct gp_event *event)
{
	size_t length = strlen(event->unit);

	return event->flags & GP_EVENT_GAUGE && length >= 2 && !strcmp(event->unit + length - 2, "Hz");
}

static inline bool gp_process_is_ours(const struct gp_profile_process *process)
{
	return !(process->flags & (GP_PROCESS_FOREIGN | GP_PROCESS_DRIVER));
}

/* Whether it was seen to load libcuda without gpuprof's library. */
static inline bool gp_process_missed_calls(const struct gp_profile_process *process)
{
	return (process->flags & (GP_PROCESS_HOOKED | GP_PROCESS_LIBCUDA)) == GP_PROCESS_LIBCUDA;
}

void gp_totals_add(struct gp_totals *sum, const struct gp_totals *part);

static inline uint64_t gp_totals_abandoned(const struct gp_totals *totals)
{
	return totals->abandoned > 0 ? (uint64_t)totals->abandoned : 0;
}

/* The flags of a row that is about to take in more ioctls: it has a time only if all of them do. */
uint16_t gp_ioctl_flags_merge(const struct gp_ioctl_row *row, uint16_t flags);

/* Whether a pause took more than a trace of the selected processes' time in a phase, or with GP_PHASE_COUNT
 * in all; and whether it took all. */
bool gp_profile_was_paused(const struct gp_profile *profile, enum gp_phase phase);
bool gp_profile_was_all_paused(const struct gp_profile *profile, enum gp_phase phase);

/* The weight that is 100%: the sum of whole_weight over the selected events. */
double gp_profile_whole_weight(const struct gp_profile *profile);

#endif
