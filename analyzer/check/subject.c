#include "check/subject.h"

#include <sys/wait.h>

#include "base/message.h"
#include "base/unit_text.h"
#include "read/input.h"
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
	if (gp_profile_find_note(profile, "one-file"))
		return gp_fail("%s", gp_profile_find_note(profile, "one-file")->key.message);
	if (summary->ranks.missing.count)
		return gp_fail(
			"%s is incomplete: rank %u is missing; record it again, or choose ranks with --rank",
			path, summary->ranks.missing.items[0]);
	if (!summary->wall_ns && !summary->call_count && summary->whole_weight <= 0)
		return gp_fail("%s is empty: it holds no time, call or sample; record it again", path);
	return 0;
}

static int read_one(gp_subject_list *subjects, const char *path, const struct gp_selection *selection)
{
	struct gp_subject *subject = calloc(1, sizeof(*subject));

	if (!subject || !gp_vec_push(subjects)) {
		free(subject);
		return gp_fail_memory();
	}
	subjects->items[subjects->count - 1] = subject;
	subject->report.summary = &subject->summary;

	int err = gp_input_read(&subject->profile, path, selection);

	if (!err)
		err = gp_summary_build(&subject->summary, &subject->profile, selection);
	if (!err)
		err = refuse_partial(&subject->summary, strcmp(path, ".") != 0 ? path : "the recording in .");
	if (!err && selection->cpus && !subject->profile.cpus.count && !subject->profile.counters.count)
		err = gp_fail("--cpu leaves nothing of %s to judge; choose a CPU that the program ran on",
			      path);
	return err;
}

int gp_subjects_read(gp_subject_list *subjects, const char *path, const struct gp_selection *selection)
{
	struct gp_kept_runs runs = { .input = path };
	int found;

	while ((found = gp_kept_runs_next(&runs)) > 0)
		if (read_one(subjects, runs.path, selection))
			return -EINVAL;
	return found;
}

static bool warn_if_failed(const struct gp_profile *profile)
{
	size_t index = 0;

	gp_each(process, &profile->processes) {
		int status = process->flags & GP_PROCESS_STATUS ? (int)process->wait_status : 0;

		if (!process->selected || (index++ && !process->used_cuda) || !status)
			continue;
		gp_warn("%s ended with %s %d, so it may not have done its work", NAME(process->command),
			WIFSIGNALED(status) ? "signal" : "status",
			WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
		return true;
	}
	return false;
}

/* Without perf events, a short process can load libcuda unseen. */
static bool warn_if_unwatched(const struct gp_subject *subject)
{
	gp_each(process, &subject->profile.processes) {
		if (subject->summary.level != GP_LEVEL_TIMER || !process->selected ||
		    process->flags & GP_PROCESS_HOOKED)
			continue;
		gp_warn("process %u ran without libgpuprof.so, so any CUDA calls there were not counted",
			process->pid);
		return true;
	}
	return false;
}

static bool warn_if_driverless(const struct gp_subject *subject)
{
	if (!gp_measured(&subject->profile, GP_HAS_CALLS) || subject->summary.call_count ||
	    gp_unless_empty(subject->profile.runs.items[0].driver_version))
		return false;
	gp_warn("this run made no CUDA call, on a machine without NVIDIA's kernel driver; "
		"a program can call cuInit only where it finds libcuda.so.1");
	return true;
}

void gp_subjects_warn_if_idle(const gp_subject_list *subjects)
{
	gp_each(subject, subjects)
		if (warn_if_failed(&(*subject)->profile) || warn_if_unwatched(*subject) ||
		    warn_if_driverless(*subject))
			return;
}

void gp_subjects_free(gp_subject_list *subjects)
{
	gp_each(subject, subjects) {
		gp_report_free(&(*subject)->report);
		gp_summary_free(&(*subject)->summary);
		gp_profile_free(&(*subject)->profile);
		free(*subject);
	}
	gp_vec_free(subjects);
}
