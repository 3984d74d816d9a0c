/* The collector's core, as its sources of data see it. One thread runs everything. */
#ifndef GP_COLLECTOR_H
#define GP_COLLECTOR_H
#include <limits.h>
#include <sys/types.h>

#include "gp_channel.h"
#include "gp_clock.h"
#include "gp_config.h"
#include "gp_containers.h"
#include "output/writer.h"
#include "unwind/unwind.h"

struct gp_options {
	uint32_t frequency_hz;
	enum gp_level highest_level;
	enum gp_mode mode;
	uint32_t first_cpu;	/* where the program started; the only CPU sampled in GP_MODE_ONE */
	const char *events;	/* further counters, or NULL */
	const char *activities; /* the user's rules file, or NULL */
	bool quiet;
	bool whole_machine; /* keep other programs' samples */
	/* Set by uprofile alone. */
	const char *sampled_events[2]; /* NAME@PERIOD, in place of the clock */
	uint32_t bucket_bits;	       /* 16 or 32 for histograms; 0 for samples with stacks */
	bool kernel_only;
	bool before_exec;    /* the first process has no library, and waits to call exec */
	bool awaits_library; /* its next program will have it, and join */
};

struct gp_collector;
struct gp_process;
struct gp_thread;

/* Each source has one slot of its own in the collector, in each process and in each thread. */
#define GP_SOURCES(X) X(perf) X(timer) X(counters) X(calls) X(devices) X(histogram)

enum gp_source_id {
#define GP_SOURCE_ID(name) GP_SOURCE_##name,
	GP_SOURCES(GP_SOURCE_ID)
#undef GP_SOURCE_ID
	GP_SOURCE_COUNT
};

struct gp_thread {
	struct gp_rec_thread rec; /* change it in place: the core stores it before each flush */
	struct gp_process *process;
	struct gp_shared_thread *shared; /* NULL until the thread has claimed its part; untrusted */
	uint16_t last_cpu;
	void *state[GP_SOURCE_COUNT];
};

struct gp_process {
	struct gp_rec_process rec; /* likewise */
	struct gp_space *space;
	struct gp_shared_process *shared; /* NULL without the library; untrusted */
	GP_VEC(struct gp_thread *) threads;
	void *state[GP_SOURCE_COUNT];
};

static inline bool gp_path_is_libcuda(const char *path)
{
	return path && strstr(path, "/libcuda.so");
}

struct gp_collector {
	struct gp_options options;
	struct gp_writer *writer;
	struct gp_rec_run *run; /* the writer's */
	struct gp_unwinder *unwinder;
	GP_VEC(struct gp_process *) processes; /* those that have not ended */
	void *state[GP_SOURCE_COUNT];
};

/* Every member may be NULL. The core calls sources in the order of GP_SOURCES. */
struct gp_source {
	/* The first process is waiting. The perf source sets run->level here. */
	void (*start)(struct gp_collector *collector, struct gp_process *first);
	/* process->shared is new, after a start, fork or exec, and the process is waiting. */
	void (*joined)(struct gp_collector *collector, struct gp_process *process);
	/* process->shared is about to go, at an exec or at the end. Its rings have been read. */
	void (*leaving)(struct gp_collector *collector, struct gp_process *process);
	/* A private copy of a message from the thread's ring; its size is checked against the ring alone. */
	void (*message)(struct gp_collector *collector, struct gp_thread *thread,
			const struct gp_message *message);
	/* At every turn of the loop, before the hosts' rings are read. */
	void (*poll)(struct gp_collector *collector, uint64_t now_ns);
	/* Before each flush: hand the writer everything up to now. */
	void (*flush)(struct gp_collector *collector, uint64_t now_ns);
	/* The program's last code has run, and the process is waiting. */
	void (*exiting)(struct gp_collector *collector, struct gp_process *process);
	/* thread->shared is about to go or be reused. Its ring has been read. */
	void (*thread_leaving)(struct gp_collector *collector, struct gp_thread *thread);
	/* The last use of each: write what is left, and free the slot. */
	void (*thread_ended)(struct gp_collector *collector, struct gp_thread *thread);
	void (*process_ended)(struct gp_collector *collector, struct gp_process *process);
	void (*stop)(struct gp_collector *collector);
};

#define GP_SOURCE_DECLARE(name) extern const struct gp_source gp_source_##name;
GP_SOURCES(GP_SOURCE_DECLARE)
#undef GP_SOURCE_DECLARE

/* Ids are those of the collector's PID namespace. get adds what find would not have found, and
 * returns NULL only when memory has run out. What they return already has its entity id. */
struct gp_process *gp_process_find(struct gp_collector *collector, pid_t pid);
struct gp_process *gp_process_get(struct gp_collector *collector, pid_t pid, pid_t parent_pid,
				  uint64_t start_ns);
struct gp_thread *gp_thread_find(struct gp_collector *collector, pid_t tid);
struct gp_thread *gp_thread_get(struct gp_collector *collector, struct gp_process *process, pid_t tid,
				uint64_t start_ns);

/* Notes the end. The thread can be found until its process ends or a later turn of the loop, since
 * other CPUs' rings may still hold its samples. */
void gp_thread_end(struct gp_collector *collector, struct gp_thread *thread, uint64_t end_ns);

/* Needs the writer. Returns 0 or a negative errno. */
int gp_collector_open_unwinder(struct gp_collector *collector);

/* Makes the loop turn when fd is readable. */
int gp_collector_watch(struct gp_collector *collector, int fd);

/* Keeps a note in the recording, once for each text. warn also shows it to the user, as one line. */
__attribute__((format(printf, 3, 4))) void gp_collector_note(struct gp_collector *collector, const char *code,
							     const char *format, ...);
__attribute__((format(printf, 3, 4))) void gp_collector_warn(struct gp_collector *collector, const char *code,
							     const char *format, ...);

/* Fills options from the GPUPROF_ variables, with the default in place of a bad value. */
void gp_options_from_environment(struct gp_options *options);

/* Records pid and its descendants until just after its end, with options->before_exec. pid is a child of ours
 * that waits to call exec: one byte is written to release_fd when it may, and the caller reaps it afterwards.
 * With awaits_library, the value for GPUPROF_SESSION and its NUL are written instead.
 * output is a pattern, as GPUPROF_OUTPUT is, or NULL for the current directory. Messages go to stderr.
 * directory receives the absolute path of the recording, which may be a folder of its own.
 * Returns 0, or a negative errno after a message; nothing is written to release_fd if no recording began.
 * It leaves SIGINT, SIGQUIT, SIGTERM and SIGHUP blocked, and passes the last two on to pid. */
int gp_collector_record(const struct gp_options *options, const char *output, pid_t pid, const char *command,
			int release_fd, char directory[PATH_MAX]);

/* gpuprof-collector NAME ARGUMENT... calls gp_collector_NAME_main, with NAME as argv[0], for its exit status.
 */
#define GP_COLLECTOR_COMMANDS(X) X(list) X(resolve) X(launch) X(doctor)

#define GP_COLLECTOR_COMMAND_DECLARE(name) int gp_collector_##name##_main(int argc, char **argv);
GP_COLLECTOR_COMMANDS(GP_COLLECTOR_COMMAND_DECLARE)
#undef GP_COLLECTOR_COMMAND_DECLARE

#endif
