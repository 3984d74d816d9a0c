#include "check/subject.h"

#include <dirent.h>
#include <unistd.h>

#include "base/message.h"
#include "base/units.h"
#include "read/input.h"
#include "read/umon_file.h"
#include "render/report_json.h"
#include "run/repeats.h"

static int refuse_partial(const struct gp_summary *summary, const char *path)
{
	const struct gp_profile *profile = summary->profile;

	gp_each(run, &profile->runs)
		if (run->live)
			return gp_fail("%s is still being recorded; check it when its last process has ended",
				       path);
	if (!summary->complete)
		return gp_fail("%s is incomplete, so its figures may be too low; record it again", path);
	gp_each(note, &profile->notes)
		if (!strcmp(note->key.code, "one-file"))
			return gp_fail("%s", note->key.message);
	if (summary->ranks.missing.count)
		return gp_fail(
			"%s is incomplete: rank %u is missing; record it again, or choose ranks with --rank",
			path, summary->ranks.missing.items[0]);
	if (!summary->wall_ns && !summary->call_count && summary->whole_weight <= 0)
		return gp_fail("%s is empty: it holds no time, call or sample; record it again", path);
	return 0;
}

static int keep(gp_subject_list *subjects, const struct gp_summary *summary, unsigned selected_phases)
{
	struct gp_subject *subject = gp_vec_push(subjects);

	if (!subject || !gp_vec_extend(&subject->activities, summary->rules.names.count + 1))
		return gp_fail_memory();
	for (size_t i = 0; i < summary->rules.names.count; i++) {
		subject->activities.items[i] = strdup(summary->rules.names.items[i]);
		if (!subject->activities.items[i])
			return gp_fail_memory();
	}
	subject->selected_phases = selected_phases;
	subject->is_whole_run = summary->profile->is_whole_run;
	subject->report = gp_report_json(summary);
	return subject->report ? 0 : gp_fail_memory();
}

static int read_one(gp_subject_list *subjects, const char *path, const struct gp_selection *selection)
{
	struct gp_profile profile = { 0 };
	struct gp_summary summary = { 0 };
	int err = gp_input_read(&profile, path, selection);

	if (!err)
		err = gp_summary_build(&summary, &profile, selection);
	if (!err)
		err = refuse_partial(&summary, strcmp(path, ".") != 0 ? path : "the recording in .");
	if (!err && selection->cpus && !profile.cpus.count && !profile.counters.count)
		err = gp_fail("--cpu leaves nothing of %s to judge; choose a CPU that the program ran on",
			      path);
	if (!err)
		err = keep(subjects, &summary, selection->phases);
	gp_summary_free(&summary);
	gp_profile_free(&profile);
	return err;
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

int gp_subjects_read(gp_subject_list *subjects, const char *path, const struct gp_selection *selection)
{
	for (unsigned number = 1;; number++) {
		char run[PATH_MAX];

		gp_repeats_path(run, path, number);

		bool exists = access(run, F_OK) == 0;
		int err = 0;

		if (exists && number == 1 && has_own_recording(path))
			err = gp_fail(
				"%s holds both a recording and the runs of an earlier check; remove one of them",
				path);
		else if (exists || number == 1)
			err = read_one(subjects, exists ? run : path, selection);
		if (err || !exists)
			return err;
	}
}

static bool warn_if_failed(const json_t *report)
{
	const json_t *process;
	size_t index;

	json_array_foreach(json_object_get(report, "processes"), index, process) {
		double status = gp_row_number(process, "exit_status"),
		       signal = gp_row_number(process, "signal");

		if (!(status || signal) || (index && !json_is_true(json_object_get(process, "used_cuda"))))
			continue;
		gp_warn("%s ended with %s %.0f, so it may not have done its work",
			gp_text_clip(gp_row_text(process, "command"), 60).text, status ? "status" : "signal",
			status + signal);
		return true;
	}
	return false;
}

/* Without perf events, a short process can load libcuda unseen. */
static bool warn_if_unwatched(const json_t *report)
{
	const json_t *process;
	size_t index;

	if (!gp_row_is(report, "sampler", "timer"))
		return false;
	json_array_foreach(json_object_get(report, "processes"), index, process) {
		if (!json_is_null(json_object_get(process, "used_cuda")))
			continue;
		gp_warn("process %.0f ran without libgpuprof.so, so any CUDA calls there were not counted",
			gp_row_number(process, "pid"));
		return true;
	}
	return false;
}

static bool warn_if_driverless(const json_t *report)
{
	const json_t *call_count = json_object_get(report, "call_count");
	const json_t *run = json_array_get(json_object_get(report, "runs"), 0);

	if (!json_is_integer(call_count) || json_integer_value(call_count) || *gp_row_text(run, "driver"))
		return false;
	gp_warn("this run made no CUDA call, on a machine without NVIDIA's kernel driver; "
		"a program can call cuInit only where it finds libcuda.so.1");
	return true;
}

void gp_subjects_warn_if_idle(const gp_subject_list *subjects)
{
	gp_each(subject, subjects)
		if (warn_if_failed(subject->report) || warn_if_unwatched(subject->report) ||
		    warn_if_driverless(subject->report))
			return;
}

void gp_subjects_free(gp_subject_list *subjects)
{
	gp_each(subject, subjects) {
		json_decref(subject->report);
		gp_each(name, &subject->activities)
			free(*name);
		gp_vec_free(&subject->activities);
	}
	gp_vec_free(subjects);
}
