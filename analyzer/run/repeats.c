#include "run/repeats.h"

#include <dirent.h>
#include <ftw.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/message.h"
#include "read/umon_file.h"

void gp_repeats_path(char path[PATH_MAX], const char *directory, size_t number)
{
	snprintf(path, PATH_MAX, "%.4060s/repeat-%zu", directory, number);
}

static bool has_own_recording(const char *path)
{
	DIR *directory = opendir(path);
	bool found = false;

	if (!directory)
		return false;
	for (const struct dirent *entry; !found && (entry = readdir(directory));)
		found = gp_umon_is_name(entry->d_name) || !strncmp(entry->d_name, "rank-", 5);
	closedir(directory);
	return found;
}

int gp_kept_runs_next(struct gp_kept_runs *runs)
{
	gp_repeats_path(runs->kept, runs->input, ++runs->count);

	bool exists = access(runs->kept, F_OK) == 0;

	if (exists && runs->count == 1 && has_own_recording(runs->input))
		return gp_fail(
			"%s holds both a recording and the runs of an earlier check; remove one of them",
			runs->input);
	runs->path = exists ? runs->kept : runs->input;
	return exists || runs->count == 1;
}

int gp_repeats_open(struct gp_repeats *repeats, const char *remedy)
{
	const char *parent = getenv("TMPDIR");

	if (repeats->directory)
		return 0;
	parent = parent && *parent ? parent : "/tmp";
	snprintf(repeats->temporary, PATH_MAX, "%s/gpuprof-%s-XXXXXX", parent, repeats->name);
	repeats->directory = mkdtemp(repeats->temporary);
	if (repeats->directory)
		return 0;
	return gp_fail("cannot make a directory in %s: %s; %s", parent, strerror(errno),
		       remedy ?: "set TMPDIR to a directory that you may write to");
}

bool gp_repeats_remain(const struct gp_repeats *repeats)
{
	return !repeats->interrupt && repeats->done_count < repeats->count;
}

int gp_repeats_run_next(struct gp_repeats *repeats, struct gp_launch launch, struct gp_launch_result *result)
{
	char path[PATH_MAX];

	*result = (struct gp_launch_result){ 0 };
	if (!launch.output) {
		gp_repeats_path(path, repeats->directory, repeats->done_count + 1);
		/* There may have been more runs then, which would count as ours. */
		if (!access(path, F_OK))
			return gp_fail(
				"%s holds the runs of an earlier %s; remove it, or give --output another directory",
				repeats->directory, repeats->name);
		launch.output = path;
	}
	launch.literal_output = launch.quiet = true;

	int err = gp_launch_run(&launch, result);

	repeats->interrupt = result->interrupt;
	repeats->done_count += !result->interrupt;
	return err;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position)
{
	(void)status, (void)kind, (void)position;
	remove(path);
	return 0;
}

void gp_repeats_close(struct gp_repeats *repeats)
{
	if (repeats->directory == repeats->temporary)
		nftw(repeats->temporary, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

int gp_repeats_end(const struct gp_repeats *repeats, int status)
{
	return repeats->interrupt ? gp_launch_end_like(W_EXITCODE(0, repeats->interrupt)) : status;
}
