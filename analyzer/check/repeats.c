#include "check/repeats.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/message.h"
#include "util/launch.h"

static int make_temporary(struct gp_repeats *repeats)
{
	const char *parent = getenv("TMPDIR");
	char *path;

	parent = parent && *parent ? parent : "/tmp";
	if (asprintf(&path, "%s/gpuprof-check-XXXXXX", parent) < 0)
		return gp_fail_memory();
	if (!mkdtemp(path)) {
		int err = gp_fail("cannot make a directory in %s: %s; name one with --output", parent,
				  strerror(errno));

		free(path);
		return err;
	}
	repeats->directory = repeats->temporary = path;
	return 0;
}

static int record(struct gp_repeats *repeats, const char *path)
{
	struct gp_launch launch = { .command = repeats->command,
				    .output = path,
				    .literal_output = true,
				    .quiet = true,
				    .stdout_to_stderr = true };
	struct gp_launch_result result = { 0 };

	/* An earlier check may have had more runs, which would then count as this one's. */
	if (access(path, F_OK) == 0)
		return gp_fail(
			"%s holds the runs of an earlier check; remove it, or give --output another directory",
			repeats->directory);
	int err = gp_launch_run(&launch, &result);

	if (err)
		return err;
	repeats->interrupt = result.interrupt;
	if (result.interrupt)
		return gp_fail("interrupted in run %u of %u", repeats->done_count, repeats->count);
	if (result.wait_status)
		return gp_fail(
			"%s ended with %s %d in run %u of %u; to judge a failing command, record it and check the recording",
			repeats->command[0], WIFSIGNALED(result.wait_status) ? "signal" : "status",
			WIFSIGNALED(result.wait_status) ? WTERMSIG(result.wait_status)
							: WEXITSTATUS(result.wait_status),
			repeats->done_count, repeats->count);
	if (!result.recorded)
		return gp_fail("%s left no recording; 'gpuprof record' and 'gpuprof doctor' explain why",
			       repeats->command[0]);
	return 0;
}

int gp_repeats_run_next(struct gp_repeats *repeats, gp_subject_list *runs,
			const struct gp_selection *selection)
{
	int err = repeats->directory ? 0 : make_temporary(repeats);

	if (err)
		return err;
	char *path = gp_subject_run_path(repeats->directory, ++repeats->done_count);

	if (!path)
		return gp_fail_memory();
	if (repeats->count > 1 && isatty(STDERR_FILENO))
		gp_say("run %u of %u", repeats->done_count, repeats->count);
	err = record(repeats, path);
	if (!err)
		err = gp_subjects_read(runs, path, selection);
	free(path);
	return err;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position)
{
	(void)status, (void)kind, (void)position;
	remove(path);
	return 0;
}

void gp_repeats_finish(struct gp_repeats *repeats)
{
	if (repeats->temporary)
		nftw(repeats->temporary, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	free(repeats->temporary);
	repeats->temporary = NULL;
}
