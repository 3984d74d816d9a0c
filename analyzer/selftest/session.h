/* One self-test: its folders, its time, its log, and the programs that it runs. */
#ifndef GP_SELFTEST_SESSION_H
#define GP_SELFTEST_SESSION_H
#include <stdio.h>

#include "run/repeats.h"
#include "selftest/verdict.h"

/* The folder, inside the temporary one, that goes into the archive. */
#define GP_SELFTEST_KEPT "gpuprof-selftest"

struct gp_selftest {
	bool uses_managed;
	uint64_t deadline_ns;
	struct gp_repeats runs; /* in a temporary directory */
	char gpuprof[PATH_MAX];
	char jobs[PATH_MAX]; /* the folder of the programs to profile */
	FILE *log;
	unsigned counts[GP_MARK_COUNT];
};

struct gp_path {
	char text[2 * PATH_MAX];
};

__attribute__((format(printf, 2, 3))) struct gp_path gp_path_in(const char *folder, const char *format, ...);

/* What came of running a program. */
struct gp_outcome {
	struct gp_launch_result run;
	char problem[512]; /* "ended with status 1: its last words"; empty if it succeeded */
};

/* Returns 0, or a negative errno after a message. Close it either way. */
int gp_selftest_open(struct gp_selftest *test);
void gp_selftest_close(struct gp_selftest *test);

uint64_t gp_selftest_time_left_ns(const struct gp_selftest *test);

/* These print a line, and keep it in the log. After an interrupt they do nothing. */
__attribute__((format(printf, 2, 3))) void gp_selftest_print(struct gp_selftest *test, const char *format,
							     ...);
__attribute__((format(printf, 5, 6))) void gp_selftest_mark(struct gp_selftest *test, enum gp_mark mark,
							    const char *part, const char *check,
							    const char *format, ...);

/* Runs a job, whose JSON is its last line. Keeps NAME.out, NAME.err and any recording, NAME/. Releases the
 * JSON that the outcome held before, so that must be zeroed or used. */
void gp_selftest_run(struct gp_selftest *test, const char *name, struct gp_launch launch,
		     struct gp_outcome *outcome);

/* Runs gpuprof with at most 8 arguments, NULL-terminated, for the JSON that it prints. Likewise. */
void gp_selftest_ask(struct gp_selftest *test, char *const *arguments, struct gp_outcome *outcome);

/* Writes the kept folder as a .tar.gz of less than 16 MB. Returns 0, or a negative errno after a message. */
int gp_selftest_pack(struct gp_selftest *test, int fd);

#endif
