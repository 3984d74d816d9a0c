/* A recording in progress, as its sources see it. Only the loop's thread may use any of it. */
#ifndef GP_COLLECTOR_H
#define GP_COLLECTOR_H
#include <limits.h>
#include <sys/types.h>

#include "events/events.h"
#include "gp_channel.h"
#include "gp_clock.h"
#include "gp_config.h"
#include "gp_containers.h"
#include "output/writer.h"
#include "session/source.h"
#include "sys/rings.h"
#include "unwind/unwind.h"

struct gp_options {
	uint32_t frequency_hz;
	enum gp_level highest_level;
	enum gp_mode mode;
	uint32_t first_cpu;	/* where the program started; the only CPU sampled in GP_MODE_ONE */
	const char *events;	/* further counters, or NULL */
	const char *activities; /* the user's rules file, or NULL */
	unsigned gpu_sources;	/* enum gp_gpu_source */
	uint64_t delay_ns;
	uint64_t duration_ns; /* of sampling; 0 for no end */
	uint64_t max_bytes;   /* on disk; 0 for no limit */
	bool quiet;
	bool no_python;
	bool whole_machine;	       /* keep other programs' samples */
	const char *sampled_events[2]; /* NAME@PERIOD, in place of the clock */
	bool kernel_only;	       /* take no samples in user mode */
	uint32_t bucket_bits;	       /* of a histogram: 16 or 32 */
};

struct gp_thread {
	struct gp_rec_thread rec; /* change it in place: it is stored before each flush */
	struct gp_process *process;
	struct gp_shared_thread *shared; /* NULL until the thread has claimed its part; untrusted */
	uint16_t last_cpu;
	bool was_merged;
	uint32_t seat; /* 1 + its index in its process's seats while it is merged, and has that id; or 0 */
	uint64_t retire_ns; /* once it has ended: when no ring can hold more of it */
	/* A large pool's idle thread did not run between these, and is not worth asking again. Otherwise 0.
	 */
	uint64_t idle_from_ns;
	uint64_t idle_to_ns;
	void *state[GP_SOURCE_COUNT];
};

/* Records that a process's short threads take turns at. */
struct gp_seats {
	GP_VEC(struct gp_rec_thread) recs; /* one without an end is taken */
	size_t next;
	uint64_t youth_ns; /* how long a thread stays merged; 0 until many have ended */
	uint32_t ended_count;
};

struct gp_process {
	struct gp_rec_process rec; /* likewise */
	struct gp_space *space;
	struct gp_shared_process *shared; /* NULL without the library; untrusted */
	GP_VEC(struct gp_thread *) threads;
	struct gp_seats seats;
	bool has_ended_threads;
	bool awaits_answer; /* from us, in this turn */
	void *state[GP_SOURCE_COUNT];
};

#define GP_LIBCUDA_PATH_PART "/libcuda.so"

struct gp_known_process {
	pid_t key;
	struct gp_process *process;
};

struct gp_known_thread {
	pid_t key;
	struct gp_thread *thread;
};

struct gp_collector {
	struct gp_options options;
	const struct gp_source *const *sources; /* ends with NULL */
	struct gp_writer *writer;
	struct gp_rec_run *run; /* the writer's */
	struct gp_unwinder *unwinder;
	GP_VEC(struct gp_process *) processes; /* those that have not ended */
	uint32_t cpu_count;
	bool first_awaits_exec; /* the first process began as a copy of us, and counts from its exec on */
	bool wants_stacks;	/* set by a source that takes samples, before those that make them start */
	bool used_cuda;
	bool can_pause;
	bool is_paused;		   /* no samples are taken, and no waits recorded */
	struct gp_rec_pause pause; /* the latest */
	void *state[GP_SOURCE_COUNT];

	/* No source uses these. */
	size_t process_bytes; /* of the daemon's structure, which begins with a struct gp_process */
	GP_TABLE(struct gp_known_process) known_processes;
	GP_TABLE(struct gp_known_thread) known_threads;
	struct gp_perf_rings *rings;
	bool is_reading_rings;
	int epoll_fd;
	int timer_fd;
	uint64_t timer_ns;
	uint64_t wake_ns;
};

/* Ids are those of the collector's PID namespace. get adds what find would not have found, and
 * returns NULL only when memory has run out. What they return already has its entity id. */
struct gp_process *gp_process_find(struct gp_collector *collector, pid_t pid);
struct gp_process *gp_process_get(struct gp_collector *collector, pid_t pid, pid_t parent_pid,
				  uint64_t start_ns);
struct gp_thread *gp_thread_find(struct gp_collector *collector, pid_t tid);
struct gp_thread *gp_thread_get(struct gp_collector *collector, struct gp_process *process, pid_t tid,
				uint64_t start_ns);

/* A merged thread stays without a name. */
void gp_thread_set_name(struct gp_collector *collector, struct gp_thread *thread, const char *name);

/* Other CPUs' rings are read well within this. */
#define GP_THREAD_LINGER_NS (50 * GP_MS)

/* Notes the end. The thread can be found until its process ends or a later turn of the loop, since
 * other CPUs' rings may still hold its samples. */
void gp_thread_end(struct gp_thread *thread, uint64_t end_ns);

/* Makes the loop turn when fd is readable. */
int gp_collector_watch(struct gp_collector *collector, int fd);

/* Makes the loop's next turn come no later than this. It holds for one turn, so ask again at each poll. */
void gp_collector_wake_by(struct gp_collector *collector, uint64_t time_ns);

/* The perf rings that all sources share. NULL when resources have run out. */
struct gp_perf_rings *gp_collector_rings(struct gp_collector *collector);

/* Hands out their records up to now, as each turn and each flush does first. */
void gp_collector_read_rings(struct gp_collector *collector);

/* Hands a sample to the mode's first source that takes samples. */
static inline void gp_collector_put_sample(struct gp_collector *collector, struct gp_space *space,
					   const struct gp_capture *capture,
					   const struct gp_rec_sample *sample)
{
	const struct gp_source *const *source = collector->sources;

	/* A thread may take a moment to learn of a pause. */
	if (collector->pause.entity.id && sample->record.time_ns >= collector->pause.entity.record.time_ns &&
	    (collector->is_paused || sample->record.time_ns < collector->pause.end_ns))
		return;
	while (*source && !(*source)->sampled)
		source++;
	if (*source)
		(*source)->sampled(collector, space, capture, sample);
}

/* Puts an event in the recording. rec brings the flags, and the period or the scale. */
gp_id gp_collector_add_event(struct gp_collector *collector, const struct gp_event_spec *spec,
			     const struct gp_event_instance *instance, struct gp_rec_event rec);

/* Puts the version of NVIDIA's kernel module in the run's record, and returns 595 for 595.45.04; or 0. */
uint32_t gp_collector_find_driver(struct gp_collector *collector);

/* Keeps a note in the recording, once for each text. warn also shows it to the user, as one line. */
__attribute__((format(printf, 3, 4))) void gp_collector_note(struct gp_collector *collector, const char *code,
							     const char *format, ...);
__attribute__((format(printf, 3, 4))) void gp_collector_warn(struct gp_collector *collector, const char *code,
							     const char *format, ...);

#endif
