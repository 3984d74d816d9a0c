/* Reads recordings into a profile. Entities come first, from every file, since a process's last marks
 * decide the phase of its first sample. Observations are then summed as they pass. */
#ifndef GP_RECORDING_H
#define GP_RECORDING_H
#include "base/message.h"
#include "model/phases.h"
#include "read/file_set.h"
#include "read/gaps.h"
#include "read/windows.h"

/* The run whose counts of a whole machine stand for all the ranks on it. */
struct gp_machine_counter {
	struct {
		const char *host;
		uint64_t event;
	} key;
	uint32_t run;
};

/* What --range has met. The counts are of the selected time. */
struct gp_range_reading {
	double count;
	double brief_count;
	bool has_any;
	bool has_totals; /* which are left out: they do not tell what happened inside */
	bool has_estimates;
	bool lacks_counters;
};

/* What lasts from one recording of an input to the next. */
struct gp_reading {
	struct gp_profile *profile;
	const struct gp_selection *selection;
	struct gp_umon_decoder decoder;
	GP_TABLE(struct gp_machine_counter) machine_counters;
	uint64_t start_unix_ns; /* the profile's time 0 */
	uint64_t total_bytes;	/* for the progress bar */
	uint64_t started_ns;
	const char *sampled_event; /* the name of the selected one, once it is known */
	bool found_event;
	bool found_range; /* for steady */
	struct gp_range_reading ranges;
	bool has_totals;    /* in the selection */
	bool splits_totals; /* the selection takes a part of one */
	int error;	    /* the first; its message has been given */
};

struct gp_known_entity {
	gp_id key;
	uint32_t place; /* in gp_recording.store */
	uint32_t index; /* 1 + its index in the profile, or 0 before its first use */
	uint16_t type;
	bool is_counted; /* an event that the selection keeps as a counter */
	const char *text;
};

struct gp_far_number {
	gp_id key;
	uint32_t number;
};

struct gp_process_timing {
	struct gp_marks marks;
	struct gp_cuts cuts;
	struct gp_windows windows;
	struct gp_loop *loop; /* the profile's; NULL without steps */
	GP_VEC(uint64_t) setups_ns;
	gp_gap_list gaps; /* in its own work for the GPU */
	gp_gap_list idle; /* the parts of those that count */
};

struct gp_range_match {
	gp_id key; /* a name */
	bool is_steady;
	bool is_filter;
	bool is_step;
};

/* One thread's calls, ioctls or ranges of one name. */
struct gp_tally_kind {
	gp_id thread;
	gp_id name;
	gp_id outer_call;
	uint32_t family; /* 1 + an ioctl's */
	uint32_t number; /* of an ioctl; otherwise whether it is a range */
	uint32_t detail; /* of an ioctl; otherwise the work */
};

/* How many of them lay in the ranges that --range names. */
struct gp_kind_estimate {
	struct gp_tally_kind key;
	double inside;
	double in_exact; /* among those */
	double unsure;
	double owed; /* left over from rounding */
};

struct gp_counter_seen {
	struct {
		gp_id owner;
		gp_id event;
	} key;
};

/* The stacks that have samples are few among the entities, so a table of their own stays in the cache. */
struct gp_sampled_stack {
	gp_id key;
	uint32_t stack;
	uint32_t row; /* of its latest sample */
};

/* What a sample has in common with those that follow it, until its thread leaves the CPU or the phase. */
struct gp_streak {
	gp_id thread_id;
	gp_id event_id;
	uint32_t cpu;
	uint64_t start_ns;
	uint64_t end_ns;
	struct gp_sample_key key;
	uint64_t bin_start_ns;
	uint64_t bin_end_ns; /* 0 until series_row is known */
	size_t series_row;
};

struct gp_thread_waits {
	uint32_t key;		 /* the thread */
	uint64_t ended_ns;	 /* the latest end of a wait */
	struct gp_sighting open; /* the latest wait that was written before its end */
};

struct gp_recording {
	struct gp_reading *reading;
	struct gp_profile *profile;
	const struct gp_umon_file *file; /* being walked */
	GP_VEC(struct gp_known_entity) entities;
	GP_VEC(uint32_t) near_numbers; /* by id: 1 + the index in entities, or 0 */
	GP_TABLE(struct gp_far_number) far_numbers;
	GP_VEC(uint64_t) store;			  /* each entity's latest record */
	GP_VEC(struct gp_process_timing) timings; /* from first_process on */
	GP_VEC(gp_id) unresolved_frames;
	GP_TABLE(struct { gp_id key; }) interpreters; /* the modules whose frames are hidden */
	GP_TABLE(struct gp_counter_seen) counters_seen;
	GP_TABLE(struct gp_sampled_stack) sampled_stacks;
	GP_TABLE(struct gp_range_match) range_matches;
	GP_TABLE(struct gp_kind_estimate) estimates;
	bool needs_estimates;
	bool has_steps, has_slow_steps; /* selected, and after the warm-up */
	GP_TABLE(struct gp_thread_waits) thread_waits;
	struct gp_idle_clues *idle_clues;
	struct gp_streak streak;
	gp_window_list pauses;
	uint64_t totals_from_ns;
	uint64_t totals_to_ns; /* 0 if it has none */
	uint32_t run;
	uint32_t first_process;
	uint32_t lead_process; /* whose phases the machine's figures follow, or GP_NONE */
	uint64_t start_ns;     /* on the host's clock */
	uint64_t offset_ns;    /* the same moment in the profile's time */
	uint64_t end_ns;
	uint64_t orphan_count; /* observations whose thread or event was lost to damage */
	bool lacks_cpus;       /* the selection or the input leaves some out */
};

/* Returns 0, or a negative errno after a message. */
int gp_recording_read(struct gp_reading *reading, struct gp_recording_files *files);

/* The profile's time for one of the host's. */
static inline uint64_t gp_recording_time(const struct gp_recording *recording, uint64_t host_ns)
{
	uint64_t elapsed_ns = host_ns > recording->start_ns ? host_ns - recording->start_ns : 0;

	/* The bound keeps sums of any two times from wrapping. */
	return recording->offset_ns + (elapsed_ns < INT64_MAX / 4 ? elapsed_ns : INT64_MAX / 4);
}

static inline struct gp_process_timing *gp_recording_timing(const struct gp_recording *recording,
							    uint32_t process)
{
	return &recording->timings.items[process - recording->first_process];
}

/* Passes on a row that was just made, and keeps the error if there was no memory for it. */
static inline void *gp_recording_need(struct gp_recording *recording, void *row)
{
	if (!row && !recording->reading->error)
		recording->reading->error = gp_fail_memory();
	return row;
}

/* The profile's copy of a text; NULL for "". */
static inline const char *gp_recording_keep(struct gp_recording *recording, const char *text)
{
	return *text ? gp_recording_need(recording,
					 (void *)gp_strings_add(&recording->profile->strings, text))
		     : NULL;
}

/* entities.c. An id that is undefined, or of another type, gives NULL, or GP_NONE. */
int gp_entities_keep(void *context, const struct gp_record *record);
void gp_entities_free(struct gp_recording *recording);
struct gp_known_entity *gp_entity_find(const struct gp_recording *recording, gp_id id, uint16_t type);
const char *gp_entity_string(struct gp_recording *recording, gp_id id);
const char *gp_entity_text(struct gp_recording *recording, gp_id id); /* "" in place of NULL */
uint32_t gp_entity_index(const struct gp_recording *recording, gp_id id, uint16_t type);

static inline const void *gp_entity_record(const struct gp_recording *recording,
					   const struct gp_known_entity *known)
{
	return known ? &recording->store.items[known->place] : NULL;
}

/* The record of an id: GP_ENTITY_AT(recording, id, frame, FRAME)->caller. */
#define GP_ENTITY_AT(recording, id, name, NAME)                    \
	((const struct gp_rec_##name *)gp_entity_record(recording, \
							gp_entity_find(recording, id, GP_REC_##NAME)))

/* stacks.c; "[unknown]" if undefined */
uint32_t gp_entity_stack(struct gp_recording *recording, gp_id id);

/* The index among the profile's works, or GP_NONE. */
uint32_t gp_entity_work(struct gp_recording *recording, gp_id id);

/* interpreter.c: what becomes of a frame of CPython's own. */
enum gp_python_role {
	GP_PYTHON_SHOWN,
	GP_PYTHON_HIDDEN,
	GP_PYTHON_INTERPRETER, /* one frame stands for all until the first of Python's */
	GP_PYTHON_COLLECTOR,
};

void gp_interpreters_find(struct gp_recording *recording);
enum gp_python_role gp_python_role(struct gp_recording *recording, const struct gp_rec_function *function,
				   uint32_t caller);

/* events.c */
void gp_events_add(struct gp_recording *recording, struct gp_known_entity *known);
void gp_events_select(struct gp_recording *recording);

/* processes.c: adds the run, its events, notes, processes and threads to the profile; then draws phases. */
void gp_processes_add(struct gp_recording *recording);
void gp_processes_cut(struct gp_recording *recording);

/* ranges.c: finds them before phases are drawn, and for --range narrows the processes afterwards. */
const struct gp_range_match *gp_range_match(struct gp_recording *recording, gp_id name);
int gp_ranges_find(void *context, const struct gp_record *record);
void gp_ranges_narrow(struct gp_recording *recording);
/* After the last recording. Returns 0, or a negative errno after a message. */
int gp_ranges_finish(struct gp_reading *reading, const char *path);

/* idle.c: finds the gaps before phases are drawn, and counts them once those have been narrowed. */
bool gp_idle_is_recorded(const struct gp_recording *recording);
void gp_idle_find(struct gp_recording *recording, const struct gp_record *record);
void gp_idle_count(struct gp_recording *recording);

/* coverage.c: pauses are found after phases are drawn, and tell comes after the last recording. */
void gp_coverage_find_pauses(struct gp_recording *recording);
bool gp_coverage_takes_total(struct gp_recording *recording, const struct gp_record *record);
void gp_coverage_note_total(struct gp_recording *recording, uint64_t host_start_ns, uint64_t host_end_ns);
/* Why most of this time has no samples of its own; NULL if it has. */
const char *gp_coverage_lack(const struct gp_recording *recording, uint64_t start_ns, uint64_t end_ns);
void gp_coverage_finish(struct gp_recording *recording);
int gp_coverage_tell(struct gp_reading *reading);

/* measured.c: the value of gp_profile.measured, once every recording has been read. */
unsigned gp_recordings_measured(const struct gp_profile *profile);

#endif
