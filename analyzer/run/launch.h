/* Runs a command, recorded or not, and waits for it. Every command that the analyzer measures starts here. */
#ifndef GP_LAUNCH_H
#define GP_LAUNCH_H
#include <jansson.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum gp_recorder {
	GP_BY_LIBRARY,	 /* which starts a collector, as under a plain LD_PRELOAD */
	GP_BY_COLLECTOR, /* which starts the command, and so sees it from its exec on */
	GP_BY_BOTH,	 /* the collector starts the command, with the library */
	GP_UNRECORDED,
};

struct gp_launch {
	char *const *command; /* NULL-terminated; looked up in PATH, and never given to a shell */
	enum gp_recorder recorder;
	const char *output;  /* a pattern, as GPUPROF_OUTPUT is */
	bool literal_output; /* a % in output is part of the name */

	/* For the library: the GPUPROF_ variables. NULL and false leave each as the environment has it. */
	const char *frequency;
	const char *events;
	const char *mode;
	const char *sampler;
	const char *activities;
	const char *ranks;
	const char *gpu;
	const char *delay;
	const char *duration;
	const char *max_size;
	bool whole_machine;
	bool no_python;
	bool quiet;

	/* For a collector that starts the command: further options of its `launch`, NULL-terminated. */
	char *const *collector_options;

	const char *log_path; /* takes the command's stdout and stderr, with no stdin; or NULL */
	int stdout_fd;	      /* takes its stdout, ahead of log_path; or 0 */
	bool prints_json;     /* an unrecorded command's stdout becomes the result's json */
	uint64_t limit_ns;    /* kills it after this long; or 0 */
};

struct gp_launch_result {
	int wait_status;
	uint64_t start_ns;
	uint64_t wall_ns;
	bool timed_out;
	int interrupt; /* SIGINT, SIGQUIT, SIGTERM or SIGHUP, if we got one meanwhile; otherwise 0 */
	bool recorded; /* a collector wrote a recording */
	bool live;     /* it goes on, for processes that the command left running */
	char directory[PATH_MAX]; /* where it is */
	char program[PATH_MAX];	  /* the file that ran */
	json_t *json;		  /* for the caller to release; NULL if none was printed */
};

/* Runs the command, and waits for it and for its recording. Returns 0 however the command ended, or a
 * negative errno after a message: -EINVAL for a bad setting, or the reason why it could not be started. */
int gp_launch_run(const struct gp_launch *launch, struct gp_launch_result *result);

/* Takes the wait status of a collector. Returns 0, or a negative errno after its message or ours. */
int gp_launch_check_collector(int wait_status);

/* Ends as the command did: raises its fatal signal, or returns its exit status. */
int gp_launch_end_like(int wait_status);

#endif
