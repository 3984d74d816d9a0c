/* What the files of the daemon share. */
#ifndef GP_DAEMON_H
#define GP_DAEMON_H
#include "daemon/channel.h"
#include "daemon/modes.h"
#include "daemon/watcher.h"
#include "output/directory.h"
#include "session/upkeep.h"

struct gp_daemon_process {
	struct gp_process process; /* first */
	struct gp_channel channel; /* its control is NULL without the library */
	int pidfd;
	pid_t own_pid;	/* in its own PID namespace */
	bool has_pidfd; /* without one, /proc is polled */
	bool is_watched;
	bool is_gone;
	bool is_exiting;
	bool was_forked;     /* and has not called exec since */
	bool waits_at_start; /* it had not called CUDA when this program joined */
	uint32_t asked;	     /* what to answer at the end of this turn */
	uint32_t answered;
	uint64_t earlier_start_wait_ns; /* in the programs that it ran before this one */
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

struct gp_pauses {
	uint64_t next_change_ns; /* by GPUPROF_DELAY and GPUPROF_DURATION; 0 for none */
	uint64_t next_look_ns;
	char requests[2][GP_REQUEST_NAME_BYTES]; /* to resume, and to pause */
};

struct gp_daemon {
	struct gp_collector collector;
	const struct gp_run_mode *mode;
	struct gp_directory directory;
	struct gp_server server;
	struct gp_pauses pauses;
	struct gp_watcher *watcher;
	int signal_fd;
	pid_t first_pid;
	pid_t stub_pid;
	struct gp_rank rank;		 /* of the first process */
	struct gp_daemon_process *first; /* NULL once it has ended */
	char command[GP_NAME_BYTES];
	uint32_t nameless_threads;
	uint64_t stderr_device;
	uint64_t stderr_inode;
	uint64_t start_ns;
	uint64_t next_flush_ns;
	uint64_t stop_ns; /* when to stop, whatever still runs */
	bool is_parent;	  /* of the first process; a user then waits for us, and sends us its signals */
	bool wants_flush;
	bool is_finishing;
	bool wants_names; /* the next flush waits for samples that lack the kernel's names */
	bool owes_closing_line;
	bool has_told_of_others;
	int write_error;
};

static inline struct gp_daemon_process *gp_daemon_process_of(struct gp_process *process)
{
	return (struct gp_daemon_process *)process;
}

/* Another program or a kernel thread does not keep the recording going. */
static inline bool gp_process_is_ours(const struct gp_process *process)
{
	return !(process->rec.entity.record.flags & (GP_PROCESS_FOREIGN | GP_PROCESS_DRIVER));
}

/* processes.c */
void gp_process_watch(struct gp_daemon *daemon, struct gp_daemon_process *process);
void gp_process_mark_gone(struct gp_daemon_process *process, uint64_t end_ns);
void gp_process_adopt_children(struct gp_daemon *daemon, struct gp_process *process);
void gp_process_refresh_names(struct gp_daemon *daemon, struct gp_process *process);
void gp_process_retire(struct gp_daemon *daemon, struct gp_daemon_process *retired);

/* hosts.c: what the daemon does with the shared memory of a process that has the library. */
int gp_host_attach(struct gp_daemon *daemon, struct gp_daemon_process *host, const struct gp_hello *hello);
void gp_host_read_marks(struct gp_daemon *daemon, struct gp_daemon_process *host);
void gp_host_read_rings(struct gp_daemon *daemon, struct gp_daemon_process *host);
void gp_host_begin_exit(struct gp_daemon *daemon, struct gp_daemon_process *host);
void gp_host_answer(struct gp_daemon *daemon, struct gp_daemon_process *host);
void gp_host_detach(struct gp_daemon *daemon, struct gp_daemon_process *host);

/* server.c */
int gp_server_open(struct gp_daemon *daemon);
void gp_server_accept(struct gp_daemon *daemon);
void gp_server_listen(struct gp_daemon *daemon, uint64_t now_ns);
void gp_server_answer(struct gp_daemon *daemon);
void gp_server_welcome(struct gp_daemon *daemon, struct gp_daemon_process *host, int socket);
void gp_server_refuse(int socket);
bool gp_server_expects_callers(const struct gp_server *server, uint64_t now_ns);
void gp_server_close(struct gp_server *server);
/* Returns 1 with a sound hello, 0 if none has come yet, or a negative errno. sender, unless NULL, gets the id
 * that the kernel has put on it. */
int gp_hello_receive(int socket, struct gp_hello *hello, pid_t *sender);
uint64_t gp_hello_start_ns(const struct gp_hello *hello, pid_t pid);

/* pauses.c. open comes before the sources start. */
void gp_pauses_open(struct gp_daemon *daemon);
void gp_pauses_follow(struct gp_daemon *daemon);
void gp_pauses_close(struct gp_daemon *daemon);

/* run.c */
/* Fills options from the GPUPROF_ variables, with the default in place of a bad value. */
void gp_options_from_environment(struct gp_options *options);
void gp_run_describe(struct gp_daemon *daemon);
void gp_process_set_rank(struct gp_collector *collector, struct gp_process *process,
			 const struct gp_hello *hello);
void gp_run_measure(struct gp_collector *collector);
void gp_options_check(struct gp_collector *collector);
void gp_daemon_check_write(struct gp_daemon *daemon, int err);
void gp_daemon_note_stall(struct gp_daemon *daemon);
void gp_daemon_say_closing_line(struct gp_daemon *daemon);

/* loop.c. open needs the mode, options, command and start_ns. run ends the recording and frees all. */
int gp_daemon_open(struct gp_daemon *daemon, const struct gp_directory_request *request);
int gp_daemon_run(struct gp_daemon *daemon);
void gp_daemon_flush(struct gp_daemon *daemon);

/* serve.c. Records pid and its descendants until just after its end. pid is a child of ours that waits to
 * call exec: one byte is written to release_fd when it may, and the caller reaps it afterwards. In a mode
 * with the library, the value for GPUPROF_SESSION and its NUL are written instead. output is a pattern, as
 * GPUPROF_OUTPUT is, or NULL for the current directory. Messages go to stderr. directory receives the
 * absolute path of the recording, which may be a folder of its own. Returns 0, or a negative errno after a
 * message; nothing is written to release_fd if no recording began. It leaves SIGINT, SIGQUIT, SIGTERM and
 * SIGHUP blocked, and passes the last two on to pid. */
int gp_collector_record(const struct gp_run_mode *mode, const struct gp_options *options, const char *output,
			pid_t pid, const char *command, int release_fd, char directory[PATH_MAX]);

#endif
