#include "model/caveats.h"

#include <stdio.h>
#include <sys/wait.h>

#include "model/finders.h"
#include "model/standing.h"

#define MISSING_RANGES 20
#define LONGEST_REASON 400

const struct gp_profile_process *gp_main_process(const struct gp_profile *profile)
{
	const struct gp_profile_process *most = NULL;

	gp_each(process, &profile->processes)
		if (process->selected && gp_process_is_ours(process) &&
		    (!most || gp_process_weight(process) > gp_process_weight(most)))
			most = process;
	return gp_measured(profile, GP_HAS_PROCESSES) ? most : NULL;
}

/* Without a status, a process that used CUDA and never waited for the collector skipped its exit handlers. */
static bool was_killed(const struct gp_profile_process *process)
{
	return process->flags & GP_PROCESS_STATUS
		       ? WIFSIGNALED((int)process->wait_status)
		       : process->ended && process->used_cuda && !process->end_wait_ns;
}

static bool has_failed(const struct gp_profile_process *process)
{
	return process->flags & GP_PROCESS_STATUS && WIFEXITED((int)process->wait_status) &&
	       WEXITSTATUS((int)process->wait_status);
}

struct ending {
	struct gp_sentence who; /* the first to end so, which may have brought down the others */
	struct gp_sentence others;
	const struct gp_profile_process *process;
};

/* A shell's other children may end in any way: a closed pipe kills, and grep fails. */
static struct ending find_ending(const struct gp_profile *profile,
				 bool (*ended_so)(const struct gp_profile_process *))
{
	const struct gp_profile_process *lead = gp_main_process(profile), *first = NULL;
	uint64_t count = 0;

	gp_each(process, &profile->processes) {
		if (!process->selected || (process != lead && !process->used_cuda) || !ended_so(process))
			continue;
		if (!count++ || process->phases[GP_PHASE_EXIT].end_ns < first->phases[GP_PHASE_EXIT].end_ns)
			first = process;
	}
	if (!first)
		return (struct ending){ .process = NULL };
	return (struct ending){
		first->rank == GP_NONE ? gp_sentence("Process %u (%s)", first->pid, NAME(first->command))
				       : gp_sentence("Rank %u (%s)", first->rank, NAME(first->command)),
		count > 1 ? gp_sentence(", the first of %s to end so", COUNT(count)) : GP_NO_FINDING, first
	};
}

static struct gp_sentence find_killed(const struct gp_summary *summary)
{
	struct ending ending = find_ending(summary->profile, was_killed);

	if (!ending.process)
		return GP_NO_FINDING;

	int signal = WTERMSIG((int)ending.process->wait_status);

	return gp_sentence(
		"%s %s%s. The figures are not those of a finished run.", ending.who.text,
		ending.process->flags & GP_PROCESS_STATUS
			? gp_sentence("was killed by signal %d (%s)", signal, strsignal(signal)).text
			: "ended abruptly, as by a signal",
		ending.others.text);
}

static struct gp_sentence find_failed(const struct gp_summary *summary)
{
	struct ending ending = find_ending(summary->profile, has_failed);

	if (!ending.process)
		return GP_NO_FINDING;
	return gp_sentence("%s exited with status %d%s. The figures may be those of an error path.",
			   ending.who.text, WEXITSTATUS((int)ending.process->wait_status),
			   ending.others.text);
}

static struct gp_sentence find_incomplete(const struct gp_summary *summary)
{
	return summary->complete
		       ? GP_NO_FINDING
		       : gp_sentence("The recording is incomplete, so its counts and times may be too low.");
}

static bool has_losses(const struct gp_summary *summary)
{
	return summary->lost_samples || summary->lost_calls || summary->lost_details;
}

static struct gp_sentence find_losses(const struct gp_summary *summary)
{
	if (!has_losses(summary))
		return GP_NO_FINDING;
	return gp_sentence(
		"Lost: %s samples and %s calls, and the details of %s calls that were still counted.",
		COUNT(summary->lost_samples), COUNT(summary->lost_calls), COUNT(summary->lost_details));
}

static struct gp_sentence find_missing_ranks(const struct gp_summary *summary)
{
	const uint32_t *missing = summary->ranks.missing.items;
	size_t count = summary->ranks.missing.count, at = 0;
	char list[MISSING_RANGES * 24] = "";

	for (int ranges = 0; at < count && ranges < MISSING_RANGES; ranges++, at++) {
		size_t first = at;

		while (at + 1 < count && missing[at + 1] == missing[at] + 1)
			at++;
		snprintf(list + strlen(list), 12, "%s%u", ranges ? "," : "", missing[first]);
		if (at > first)
			snprintf(list + strlen(list), 12, "-%u", missing[at]);
	}
	if (!count)
		return GP_NO_FINDING;
	return gp_sentence("%s rank%s missing: %s%s", COUNT(count), count == 1 ? " is" : "s are", list,
			   at < count ? ",..." : ".");
}

const struct gp_finding_kind gp_warning_kinds[] = {
	{ .id = "killed", find_killed },
	{ .id = "failed", find_failed },
	{ .id = "incomplete", find_incomplete },
	{ .id = "lost", find_losses },
	{ .id = "missing-ranks", find_missing_ranks },
	{ .id = NULL },
};

bool gp_run_is_partial(const struct gp_summary *summary)
{
	return !summary->complete || find_ending(summary->profile, was_killed).process;
}

static struct gp_sentence find_text_limit(const struct gp_summary *summary)
{
	return gp_measured(summary->profile, GP_HAS_TIMES)
		       ? GP_NO_FINDING
		       : gp_sentence("A text has no times or calls, so its phases come from its stacks.");
}

static struct gp_sentence find_unlisted(const struct gp_summary *summary)
{
	if (summary->unlisted_percent < 0.005)
		return GP_NO_FINDING;
	return gp_sentence(
		"%.2f%% of the samples are unlisted in the text; percentages are of the original whole.",
		summary->unlisted_percent);
}

static struct gp_sentence find_blind_spot(const struct gp_summary *summary)
{
	const char *unseen = gp_level_blind_spot(summary->level), *reason = "";

	if (!gp_measured(summary->profile, GP_HAS_SAMPLES))
		return gp_sentence("No samples were taken, so functions were not measured.");
	if (!unseen)
		return GP_NO_FINDING;
	gp_each(run, &summary->profile->runs)
		reason = run->rec.level == summary->level && !*reason ? run->level_reason : reason;
	return gp_sentence("%s 'gpuprof doctor' tells how to see more%s%s%s.", unseen, *reason ? " (" : "",
			   strlen(reason) < LONGEST_REASON ? reason : NAME(reason), *reason ? ")" : "");
}

static struct gp_sentence find_no_losses(const struct gp_summary *summary)
{
	return gp_measured(summary->profile, GP_HAS_COLLECTOR) && summary->complete && !has_losses(summary)
		       ? gp_sentence("No sample or call was dropped.")
		       : GP_NO_FINDING;
}

static struct gp_sentence find_abandoned(const struct gp_summary *summary)
{
	uint64_t call_count = 0, ioctl_count = 0, most = 0;
	const char *name = NULL;

	gp_each(call, &summary->calls) {
		uint64_t count = gp_totals_abandoned(&call->totals);

		call_count += count;
		name = count > most ? call->key.name : name;
		most = gp_max(most, count);
	}
	gp_each(ioctl, &summary->ioctls)
		ioctl_count += gp_totals_abandoned(&ioctl->totals);
	if (!call_count && !ioctl_count)
		return GP_NO_FINDING;
	return gp_sentence("Left by an exception, a jump or a cancellation, and so counted but not timed: "
			   "%s of the calls%s%s%s and %s of the ioctls.",
			   COUNT(call_count), name ? " (most often " : "", NAME(name ?: ""), name ? ")" : "",
			   COUNT(ioctl_count));
}

static struct gp_sentence find_cut_stacks(const struct gp_summary *summary)
{
	uint64_t count = summary->user_stacks - summary->whole_stacks;

	if (!count || !gp_measured(summary->profile, GP_HAS_UNWINDING | GP_HAS_TIMES))
		return GP_NO_FINDING;
	return gp_sentence("%s of %s stacks (%.1f%%) do not reach their thread's entry.", COUNT(count),
			   COUNT(summary->user_stacks),
			   gp_percent((double)count, (double)summary->user_stacks));
}

static struct gp_sentence find_unknown_python(const struct gp_summary *summary)
{
	gp_each(row, &summary->functions)
		if (row->total_percent >= 1 &&
		    !strcmp(summary->profile->functions.items[row->function].key.name, "[python]"))
			return gp_sentence(
				"In %.0f%% of the samples, [python] stands for Python frames that returned before "
				"they could be read. GPUPROF_SAMPLER=timer reads them all.",
				row->total_percent);
	return GP_NO_FINDING;
}

static struct gp_sentence find_unsampled(const struct gp_summary *summary)
{
	struct gp_cpu_time cpu = gp_summary_cpu_time(summary);

	if (!cpu.has_unsampled || cpu.unsampled_ns <= (cpu.total_ns - cpu.paused_ns) / 20)
		return GP_NO_FINDING;
	return gp_sentence(
		"%s of the %s of CPU time%s is in no sample: %sshort threads, or the time before sampling began.%s",
		TIME(cpu.unsampled_ns), TIME(cpu.total_ns - cpu.paused_ns),
		cpu.paused_ns ? " outside pauses" : "", summary->level == GP_LEVEL_USER ? "the kernel, " : "",
		summary->level == GP_LEVEL_USER || summary->level == GP_LEVEL_KERNEL
			? " GPUPROF_SAMPLER=timer samples short threads."
			: "");
}

static struct gp_sentence find_unhooked(const struct gp_summary *summary)
{
	uint64_t count = 0;

	gp_each(process, &summary->profile->processes)
		count += process->selected && gp_process_is_ours(process) &&
			 !(process->flags & GP_PROCESS_HOOKED);
	if (!count || !gp_measured(summary->profile, GP_HAS_TIMES))
		return GP_NO_FINDING;
	if (!gp_measured(summary->profile, GP_HAS_CALLS))
		return gp_sentence("CUDA calls were not looked for.");
	return gp_sentence("%s process%s ran without the library, so any CUDA calls there were not counted.",
			   COUNT(count), count == 1 ? "" : "es");
}

const struct gp_finding_kind gp_limit_kinds[] = {
	{ .id = "text", find_text_limit },
	{ .id = "unlisted", find_unlisted },
	{ .id = "sampler", find_blind_spot },
	{ .id = "nothing-lost", find_no_losses },
	{ .id = "abandoned", find_abandoned },
	{ .id = "cut-stacks", find_cut_stacks },
	{ .id = "unknown-python", find_unknown_python },
	{ .id = "unsampled", find_unsampled },
	{ .id = "unhooked", find_unhooked },
	{ .id = NULL },
};
