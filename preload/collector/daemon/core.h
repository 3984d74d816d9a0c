/* What the files of the collector's core share. Sources use collector.h. */
#ifndef GP_COLLECTOR_CORE_H
#define GP_COLLECTOR_CORE_H
#include "daemon/channel.h"
#include "daemon/watcher.h"
#include "output/directory.h"
#include "session/collector.h"

/* Each of these three begins with the part that sources see. */

struct gp_core_thread {
	struct gp_thread thread;
	uint64_t retire_ns; /* once it has ended: when no ring can hold more of it */
};

struct gp_core_process {
	struct gp_process process;
	struct gp_channel channel; /* its control is NULL without the library */
	int pidfd;		   /* -1 without one; /proc is then polled */
	pid_t own_pid;		   /* in its own PID namespace */
	bool is_watched;
	bool is_gone;
	bool is_exiting;
	bool was_forked;     /* and has not called exec since */
	bool waits_at_start; /* it had not called CUDA when this program joined */
	bool has_ended_threads;
	uint32_t asked; /* what to answer at the end of this turn */
	uint32_t answered;
	uint64_t earlier_start_wait_ns; /* in the programs that it ran before this one */
};

struct gp_known_process {
	pid_t key;
	struct gp_core_process *process;
};

struct gp_known_thread {
	pid_t key;
	struct gp_core_thread *thread;
};

/* A connection that has not yet been answered. */
struct gp_caller {
	int socket;
	pid_t pid;
	uint64_t deadline_ns;
	bool has_spoken;
	struct gp_hello hello;
};

struct gp_server {
	int socket;   /* -1 when there is none */
	int spare_fd; /* given up to turn a caller away when no other is free */
	struct gp_session session;
	struct gp_shared_object bell;
	GP_VEC(struct gp_caller) callers;
	int64_t forks_awaited;
	uint64_t last_fork_ns;
};

struct gp_core {
	struct gp_collector collector;
	struct gp_directory directory;
	struct gp_server server;
	struct gp_watcher *watcher;
	int epoll_fd;
	int signal_fd;
	pid_t first_pid;
	pid_t stub_pid;
	struct gp_rank rank;	       /* of the first process */
	struct gp_core_process *first; /* NULL once it has ended */
	char command[GP_NAME_BYTES];
	GP_TABLE(struct gp_known_process) processes;
	GP_TABLE(struct gp_known_thread) threads;
	uint32_t cpu_count;
	uint32_t nameless_threads;
	uint64_t stderr_device;
	uint64_t stderr_inode;
	uint64_t start_ns;
	uint64_t next_flush_ns;
	uint64_t stop_ns; /* when to stop, whatever still runs */
	bool wants_flush;
	bool is_finishing;
	bool wants_names; /* the next flush waits for samples that lack the kernel's names */
	bool has_said_closing_line;
	bool has_told_of_others;
	bool used_cuda;
	int write_error;
};

static inline struct gp_core *gp_core_of(struct gp_collector *collector)
{
	return (struct gp_core *)collector;
}

static inline struct gp_core_process *gp_core_process_of(struct gp_process *process)
{
	return (struct gp_core_process *)process;
}

/* Another program or a kernel thread does not keep the recording going. */
static inline bool gp_process_is_ours(const struct gp_process *process)
{
	return !(process->rec.entity.record.flags & (GP_PROCESS_FOREIGN | GP_PROCESS_DRIVER));
}

/* sources.c */
extern const struct gp_source *const gp_sources[GP_SOURCE_COUNT];

#define GP_TELL_SOURCES(event, ...)                                      \
	do {                                                             \
		for (int source = 0; source < GP_SOURCE_COUNT; source++) \
			if (gp_sources[source]->event)                   \
				gp_sources[source]->event(__VA_ARGS__);  \
	} while (0)

/* processes.c */
void gp_process_watch(struct gp_core *core, struct gp_core_process *process);
void gp_process_mark_gone(struct gp_core_process *process, uint64_t end_ns);
void gp_process_adopt_children(struct gp_core *core, struct gp_process *process);
void gp_process_refresh_names(struct gp_core *core, struct gp_process *process);
void gp_process_store(struct gp_core *core, struct gp_process *process);
void gp_process_retire_threads(struct gp_core *core, struct gp_core_process *process, uint64_t now_ns);
void gp_process_retire(struct gp_core *core, struct gp_core_process *retired);

/* hosts.c: what the core does with the shared memory of a process that has the library. */
int gp_host_attach(struct gp_core *core, struct gp_core_process *host, const struct gp_hello *hello);
void gp_host_read_marks(struct gp_core *core, struct gp_core_process *host);
void gp_host_read_rings(struct gp_core *core, struct gp_core_process *host);
void gp_host_begin_exit(struct gp_core *core, struct gp_core_process *host);
void gp_host_answer(struct gp_core *core, struct gp_core_process *host);
void gp_host_detach(struct gp_core *core, struct gp_core_process *host);

/* server.c */
int gp_server_open(struct gp_core *core);
void gp_server_accept(struct gp_core *core);
void gp_server_listen(struct gp_core *core, uint64_t now_ns);
void gp_server_answer(struct gp_core *core);
void gp_server_welcome(struct gp_core *core, struct gp_core_process *host, int socket);
void gp_server_refuse(int socket);
bool gp_server_expects_callers(const struct gp_server *server, uint64_t now_ns);
void gp_server_close(struct gp_server *server);
/* Returns 1 with a sound hello, 0 if none has come yet, or a negative errno. sender, unless NULL, gets the id
 * that the kernel has put on it. */
int gp_hello_receive(int socket, struct gp_hello *hello, pid_t *sender);
uint64_t gp_hello_start_ns(const struct gp_hello *hello, pid_t pid);

/* run.c */
void gp_run_describe(struct gp_collector *collector);
void gp_process_set_rank(struct gp_collector *collector, struct gp_process *process,
			 const struct gp_hello *hello);
void gp_run_measure(struct gp_collector *collector);
void gp_options_check(struct gp_collector *collector);
void gp_core_check_write(struct gp_core *core, int err);
void gp_core_note_stall(struct gp_core *core);
void gp_core_say_closing_line(struct gp_core *core);

/* loop.c. open needs the options, command and start_ns. After it, run ends the recording and frees all. */
int gp_core_open(struct gp_core *core, const struct gp_directory_request *request);
int gp_core_run(struct gp_core *core);
void gp_core_flush(struct gp_core *core);

/* serve.c: the collector that the library starts. */
int gp_collector_serve_main(int argc, char **argv);

#endif
