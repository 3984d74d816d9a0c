/* A sweep's directory, from which it resumes and is reported:
 *
 *   sweep.json                  the command, its parameters and the recorder's settings
 *   runs/CASE/REPEAT/           a recording, with the command's output in output.log
 *   runs/CASE/REPEAT/run.json   how the run ended; written last, so a run without it was interrupted */
#ifndef GP_JOURNAL_H
#define GP_JOURNAL_H
#include <limits.h>

#include "run/launch.h"
#include "study/study.h"

#define GP_MAX_REPEATS 10000

struct gp_journal_run {
	char directory[PATH_MAX];
	char log_path[PATH_MAX];
};

bool gp_journal_exists(const char *directory);

/* Creates the directory, or checks that it holds this sweep, and locks it. Returns a descriptor, which
 * holds the lock until it is closed, or a negative errno after a message. launch->command has the
 * placeholders. */
int gp_journal_open(struct gp_study *study, const char *directory, const struct gp_launch *launch,
		    size_t repeats);

/* Fills in the study's parameters and cases from sweep.json, and its columns unless it has some. */
int gp_journal_load(struct gp_study *study, const char *directory);

/* Repeats count from 0. */
int gp_journal_find_run(struct gp_journal_run *run, struct gp_study *study, const char *directory,
			uint32_t study_case, size_t repeat);
bool gp_journal_has_succeeded(const struct gp_journal_run *run);
int gp_journal_begin_run(const struct gp_journal_run *run);

/* Removes what is left of a run that could not start, so that a mistyped sweep can be given again. */
void gp_journal_forget_run(const struct gp_journal_run *run);

/* failure is NULL for a run that succeeded. */
int gp_journal_end_run(struct gp_study *study, const struct gp_journal_run *run, const char *recording,
		       const char *failure);

/* Adds the configuration, and every run that has ended, to a study that has its cases. */
int gp_journal_read_runs(struct gp_study *study, const char *directory);

#endif
