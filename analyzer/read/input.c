#include "read/input.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/message.h"
#include "base/numbers.h"
#include "base/terminal.h"
#include "base/units.h"
#include "gp_clock.h"
#include "model/timeline.h"
#include "model/waits.h"
#include "read/ranks.h"
#include "read/steps.h"
#include "read/text/source.h"

#define STDIN_NAME "standard input"

static int refuse_event(const struct gp_profile *profile, const char *path, const char *event)
{
	char names[1024] = "";

	gp_each(known, &profile->events) {
		size_t length = strlen(names);
		bool is_repeat = known > profile->events.items && known[-1].key.name == known->key.name;

		if (!is_repeat)
			snprintf(names + length, sizeof(names) - length, "%s%s", length ? ", " : "",
				 known->key.name);
	}
	return gp_fail("--event: %s has no event '%s'; it has %s", path, event, *names ? names : "none");
}

/* A filter that matches nothing is more often a slip than a wish for an empty report. */
static int check_selection(const struct gp_reading *reading, const char *path)
{
	const struct gp_selection *selection = reading->selection;
	bool has_process = false, has_thread = false;

	gp_each(process, &reading->profile->processes)
		has_process |= process->selected;
	gp_each(thread, &reading->profile->threads)
		has_thread |= thread->selected;
	if (!has_process && (selection->processes || selection->ranks))
		return gp_fail("no process of %s matches %s%s%s; 'gpuprof report --all' lists them", path,
			       selection->processes ? "--process" : "",
			       selection->processes && selection->ranks ? " and " : "",
			       selection->ranks ? "--rank" : "");
	if (!has_thread && selection->threads)
		return gp_fail("--thread: no thread of %s matches '%s'; 'gpuprof report --all' lists them",
			       path, selection->threads);
	if (selection->event && !reading->found_event)
		return refuse_event(reading->profile, path, selection->event);
	if (selection->steady_range && !reading->found_range)
		return gp_fail(
			"--steady-range: %s has no finished NVTX range '%s'; 'gpuprof report --all' lists those that it has",
			path, selection->steady_range);
	if (gp_max(selection->from_ns, selection->steady_start_ns) > reading->profile->duration_ns)
		return gp_fail("%s is past the end of %s, which lasted %s",
			       selection->from_ns > selection->steady_start_ns ? "--from" : "--steady-start",
			       path, gp_duration_text((double)reading->profile->duration_ns).text);
	/* No slip for a script that asks about each CPU in turn. */
	if (selection->cpus && !reading->profile->cpus.count && !reading->profile->counters.count)
		gp_warn("--cpu: nothing in %s was sampled or counted on %s", path, selection->cpus);
	return 0;
}

static int read_recordings(struct gp_profile *profile, const char *path, const struct gp_selection *selection)
{
	struct gp_reading reading = { profile, selection, .start_unix_ns = UINT64_MAX,
				      .started_ns = gp_now_ns() };
	gp_recording_list recordings = { 0 };
	int err = gp_recordings_find(&recordings, path, true);

	profile->form = "recording";
	profile->selected_phases = selection->phases;
	profile->lanes.limit = selection->span_limit;
	gp_each(files, &recordings) {
		if (files->header.major)
			reading.start_unix_ns = gp_min(reading.start_unix_ns, files->header.start_unix_ns);
		gp_each(file, &files->files)
			reading.total_bytes += file->size_bytes;
	}
	profile->is_whole_run = !selection->phases && !selection->from_ns && !selection->to_ns &&
				!selection->range && !gp_selection_has_steps(selection);
	for (size_t i = 0; !err && i < recordings.count; i++)
		err = gp_recording_read(&reading, &recordings.items[i]);
	if (!err)
		profile->is_job = strcmp(recordings.items[0].path, path) != 0 ||
				  (recordings.items[0].is_directory && profile->processes.count &&
				   profile->processes.items[0].rank == GP_NONE);
	if (!err && selection->range)
		err = gp_ranges_finish(&reading, path);
	if (!err)
		err = gp_steps_finish(&reading, path);
	profile->measured = gp_recordings_measured(profile);
	if (!err)
		err = gp_coverage_tell(&reading);
	if (!err && (gp_waits_sum(profile) || gp_series_finish(profile)))
		err = gp_fail_memory();
	gp_spans_finish(profile, selection->span_limit);
	gp_lanes_fit(&profile->lanes);
	gp_progress_clear();
	gp_recordings_free(&recordings);
	gp_umon_decoder_free(&reading.decoder);
	gp_table_free(&reading.machine_counters);
	return err ? err : check_selection(&reading, path);
}

static bool starts_as_recording(FILE *file)
{
	char magic[sizeof(GP_FILE_MAGIC) - 1];

	return pread(fileno(file), magic, sizeof(magic), 0) == sizeof(magic) &&
	       !memcmp(magic, GP_FILE_MAGIC, sizeof(magic));
}

/* Closes the text, which is NULL after a message. */
static int read_text(struct gp_profile *profile, FILE *text, const char *name,
		     const struct gp_selection *selection)
{
	int err = text ? gp_text_read(profile, text, name, selection) : -EINVAL;

	if (text)
		fclose(text);
	return err;
}

/* perf record --threads makes a directory. */
static bool is_perf_directory(const char *path)
{
	char first[PATH_MAX];

	snprintf(first, sizeof(first), "%s/data.0", path);
	if (access(first, F_OK))
		return false;
	*strrchr(first, '.') = '\0';
	return !access(first, F_OK) && strstr(path, ".data");
}

int gp_input_read(struct gp_profile *profile, const char *path, const struct gp_selection *selection)
{
	struct stat status;

	if (!strcmp(path, "-"))
		return starts_as_recording(stdin)
			       ? read_recordings(profile, "/dev/stdin", selection)
			       : read_text(profile, gp_text_open(stdin, STDIN_NAME), STDIN_NAME, selection);
	if (stat(path, &status))
		return gp_fail("%s: %s; name a recording's directory, a " GP_FILE_NAME
			       " file or profile text",
			       path, strerror(errno));
	if (S_ISDIR(status.st_mode) && is_perf_directory(path))
		return read_text(profile, gp_text_open_perf_data(path, path), path, selection);
	if (S_ISDIR(status.st_mode) || gp_umon_is_name(basename(path)))
		return read_recordings(profile, path, selection);

	FILE *file = fopen(path, "re");

	if (!file)
		return gp_fail("%s: %s", path, strerror(errno));

	int err = starts_as_recording(file) ? read_recordings(profile, path, selection)
					    : read_text(profile, gp_text_open(file, path), path, selection);

	fclose(file);
	return err;
}
