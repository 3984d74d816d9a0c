#include "model/findings.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/numbers.h"
#include "base/unit_text.h"
#include "gp_clock.h"

/* docs/report.md states these thresholds. */
#define DOMINANT_PERCENT 30
#define DOMINANT_NS (10 * GP_MS)
#define SETUP_PERCENT 1
#define SETUP_NS GP_MS
#define MANY_FAULTS 256
#define FAULT_SERVICE_PERCENT 5
#define ENOUGH_SAMPLES 100

const char *const gp_finding_ids[] = {
	"failed-calls",	  "init-dominates", "teardown-dominates", "exit-dominates", "setup-in-steady",
	"managed-faults", "leaks",	    "several-processes",  "few-samples",    NULL,
};

__attribute__((format(printf, 3, 4))) static int find(gp_finding_list *findings, const char *id,
						      const char *format, ...)
{
	struct gp_finding *finding = gp_vec_push(findings);
	va_list arguments;

	if (!finding)
		return -ENOMEM;
	finding->id = id;
	va_start(arguments, format);

	int length = vasprintf(&finding->message, format, arguments);

	va_end(arguments);
	findings->count -= length < 0;
	return length < 0 ? -ENOMEM : 0;
}

struct clause {
	char text[512];
};

/* "init took 1.2 s, 80% of the run", or "" if the phase does not dominate. */
static struct clause dominance(const struct gp_summary *summary, enum gp_phase phase)
{
	const struct gp_phase_summary *figures = &summary->phases[phase];
	double percent = gp_percent((double)figures->wall_ns, (double)summary->wall_ns);
	struct clause clause = { "" };

	if (summary->profile->is_text && figures->percent >= DOMINANT_PERCENT)
		snprintf(clause.text, sizeof(clause.text), "%s holds %.0f%% of the samples",
			 gp_phase_name(phase), figures->percent);
	else if (summary->profile->is_whole_run && percent >= DOMINANT_PERCENT &&
		 figures->wall_ns >= DOMINANT_NS)
		snprintf(clause.text, sizeof(clause.text), "%s took %s, %.0f%% of the run",
			 gp_phase_name(phase), TIME(figures->wall_ns), percent);
	return clause;
}

static const struct gp_call_summary *longest_call(const struct gp_summary *summary, enum gp_phase phase)
{
	gp_each(call, &summary->calls)
		if (call->key.phase == phase)
			return call;
	return NULL;
}

/* " (1.1 s in cuInit)". Calls that ran side by side can add up to more than their phase. */
static struct clause time_in(const struct gp_summary *summary, const struct gp_call_summary *call)
{
	struct clause clause = { "" };

	if (call)
		snprintf(clause.text, sizeof(clause.text), " (%s in %.100s%s)", TIME(call->totals.wall_ns),
			 call->key.name,
			 call->totals.wall_ns > summary->phases[call->key.phase].wall_ns
				 ? ", summed over threads and processes"
				 : "");
	return clause;
}

/* Whether CUDA calls, rather than the program's own code, filled half of a phase. */
static bool is_spent_in_calls(const struct gp_summary *summary, enum gp_phase phase)
{
	uint64_t wall_ns = 0;

	gp_each(row, &summary->profile->calls)
		if (row->key.phase == phase && !row->key.outer_call && row->key.class != GP_CALL_RANGE)
			wall_ns += row->totals.wall_ns;
	return summary->profile->is_text || wall_ns >= summary->phases[phase].wall_ns / 2;
}

static int find_slow_init(gp_finding_list *findings, const struct gp_summary *summary)
{
	struct clause share = dominance(summary, GP_PHASE_INIT);

	if (!*share.text)
		return 0;
	if (!is_spent_in_calls(summary, GP_PHASE_INIT))
		return find(
			findings, "init-dominates",
			"%s, most of it outside CUDA calls. See 'gpuprof report --phase init' for the program's own work there.",
			share.text);
	return find(
		findings, "init-dominates",
		"%s%s. Keep the driver warm with nvidia-persistenced, hide unused GPUs with CUDA_VISIBLE_DEVICES, or do more work in each process.",
		share.text, time_in(summary, longest_call(summary, GP_PHASE_INIT)).text);
}

static int find_slow_end(gp_finding_list *findings, const struct gp_summary *summary)
{
	struct clause teardown = dominance(summary, GP_PHASE_TEARDOWN),
		      exit = dominance(summary, GP_PHASE_EXIT);
	const struct gp_call_summary *call = longest_call(summary, GP_PHASE_TEARDOWN);

	if (*teardown.text && call && is_spent_in_calls(summary, GP_PHASE_TEARDOWN) &&
	    find(findings, "teardown-dominates",
		 "%s%s. Free fewer, larger allocations, or do more work in each process.", teardown.text,
		 time_in(summary, call).text))
		return -ENOMEM;
	if (!*exit.text)
		return 0;
	return find(
		findings, "exit-dominates", "%s, while the kernel released the process. %s", exit.text,
		summary->used_cuda || summary->profile->is_text
			? "Keep the driver warm with nvidia-persistenced, hold less memory at the end, or do more work in each process."
			: "Hold less memory at the end, or use huge pages.");
}

static int find_setup_in_steady(gp_finding_list *findings, const struct gp_summary *summary)
{
	gp_each(call, &summary->calls) {
		double percent = gp_percent((double)call->totals.wall_ns,
					    (double)summary->phases[GP_PHASE_STEADY].wall_ns);

		/* Frameworks call cudaSetDevice all the time, at no cost; only a slow one sets anything up.
		 */
		if (call->key.phase == GP_PHASE_STEADY && percent >= SETUP_PERCENT &&
		    call->totals.max_ns >= SETUP_NS &&
		    (call->key.class == GP_CALL_SETUP || call->key.class == GP_CALL_MODULE))
			return find(
				findings, "setup-in-steady",
				"Set-up ran inside steady: %s took %s in %s call%s. Make such calls once, before the first launch; 'gpuprof report --callers %s' shows who made them.",
				call->key.name, TIME(call->totals.wall_ns), COUNT(call->totals.count),
				call->totals.count == 1 ? "" : "s", call->key.name);
	}
	return 0;
}

static double activity_percent(const struct gp_summary *summary, enum gp_activity wanted)
{
	gp_each(activity, &summary->activities)
		if (activity->name == summary->rules.names.items[wanted])
			return activity->percent;
	return 0;
}

static uint64_t faults_after_startup(const struct gp_summary *summary)
{
	gp_each(counter, &summary->counters)
		if (!strcmp(counter->event->key.name, "page-faults"))
			return (uint64_t)(counter->phases[GP_PHASE_INIT].value +
					  counter->phases[GP_PHASE_STEADY].value +
					  counter->phases[GP_PHASE_TEARDOWN].value);
	return 0;
}

static int find_managed_faults(gp_finding_list *findings, const struct gp_summary *summary)
{
	static const char remedy[] =
		"Move it with cudaMemPrefetchAsync before it is used, or use device memory and explicit copies.";
	double service_percent = activity_percent(summary, GP_ACTIVITY_FAULT_SERVICE);
	uint64_t bytes = 0, faults = 0;

	if (summary->profile->is_text && service_percent >= FAULT_SERVICE_PERCENT)
		return find(findings, "managed-faults",
			    "Serving faults on managed memory holds %.1f%% of the samples. %s",
			    service_percent, remedy);
	/* A prefetch in a part that was left out would go unseen. */
	if (!summary->profile->is_whole_run)
		return 0;
	gp_each(row, &summary->profile->allocations) {
		if (row->key.kind != GP_MEMORY_MANAGED || row->prefetches ||
		    (summary->has_faults && !row->faults))
			continue;
		bytes += row->count * row->key.size_bytes;
		faults += row->faults;
	}
	if (faults >= MANY_FAULTS)
		return find(findings, "managed-faults",
			    "%s of managed memory took %s CPU page faults, with no prefetch. %s",
			    BYTES(bytes), COUNT(faults), remedy);
	if (summary->has_faults || bytes < MANY_FAULTS * 4096 || faults_after_startup(summary) < MANY_FAULTS)
		return 0;
	return find(
		findings, "managed-faults",
		"%s of managed memory was never prefetched, and the program took %s page faults (on which memory was not measured). %s",
		BYTES(bytes), COUNT(faults_after_startup(summary)), remedy);
}

/* The innermost function of a site that is the program's own, and no runtime's. */
static struct clause caller_at(const struct gp_profile *profile, uint32_t site)
{
	struct clause clause = { "" };

	for (; site != GP_NONE && !*clause.text; site = profile->frames.items[site].key.caller) {
		const struct gp_function *function = gp_frame_function(profile, site);

		if (gp_function_is_own(function))
			snprintf(clause.text, sizeof(clause.text), " in %s",
				 gp_text_clip(function->key.name, 60).text);
	}
	return clause;
}

static int find_leaks(gp_finding_list *findings, const struct gp_summary *summary)
{
	const struct gp_allocation_row *worst = NULL;
	uint64_t bytes = 0, count = 0;

	gp_each(row, &summary->profile->allocations) {
		bytes += row->leaked * row->key.size_bytes;
		count += row->leaked;
		if (row->leaked &&
		    (!worst || row->leaked * row->key.size_bytes > worst->leaked * worst->key.size_bytes))
			worst = row;
	}
	if (!worst || !summary->has_peaks)
		return 0;
	return find(
		findings, "leaks",
		"%s in %s allocation%s never freed; %s of it came from %s%s. Free it once it has served, or the driver must at exit.",
		BYTES(bytes), COUNT(count), count == 1 ? " was" : "s were",
		BYTES(worst->leaked * worst->key.size_bytes), worst->key.call,
		caller_at(summary->profile, worst->key.site).text);
}

static int find_failed_calls(gp_finding_list *findings, const struct gp_summary *summary)
{
	const struct gp_call_row *worst = NULL;

	gp_each(row, &summary->profile->calls)
		if (!row->key.outer_call && row->key.class != GP_CALL_RANGE && row->totals.errors &&
		    (!worst || row->key.phase < worst->key.phase ||
		     (row->key.phase == worst->key.phase && row->totals.errors > worst->totals.errors)))
			worst = row;
	if (!worst)
		return 0;
	return find(
		findings, "failed-calls",
		"%s CUDA call%s failed%s %s%s, with result %d, during %s. Check the results of CUDA calls: later figures may be of an error path.",
		COUNT(summary->call_errors), summary->call_errors == 1 ? "" : "s",
		summary->call_errors == worst->totals.errors ? ":" : ", among them", worst->key.name,
		caller_at(summary->profile, worst->key.site).text, worst->result,
		gp_phase_name(worst->key.phase));
}

static int find_several_processes(gp_finding_list *findings, const struct gp_summary *summary)
{
	uint64_t count = 0, init_ns = 0;

	gp_each(process, &summary->profile->processes) {
		count += process->selected && process->used_cuda;
		init_ns += process->selected ? process->phases[GP_PHASE_INIT].wall_ns : 0;
	}
	/* One for each rank is what a job is for. */
	if (count <= gp_max(1, summary->ranks.count) || !summary->profile->is_whole_run)
		return 0;
	return find(
		findings, "several-processes",
		"CUDA was initialised in %s processes, for %s of init in all. Let one long-lived process do the GPU work, or keep CUDA out of those that need none.",
		COUNT(count), TIME(init_ns));
}

static int find_few_samples(gp_finding_list *findings, const struct gp_summary *summary)
{
	if (!summary->has_samples || !summary->profile->has_counts || summary->samples >= ENOUGH_SAMPLES)
		return 0;
	return find(
		findings, "few-samples",
		"%s sample%s too few to judge functions and activities by; counts and times are exact. Run longer, or sample faster%s.",
		COUNT(summary->samples), summary->samples == 1 ? " is" : "s are",
		summary->has_stacks ? " with GPUPROF_FREQ" : "");
}

int gp_findings_find(gp_finding_list *findings, const struct gp_summary *summary)
{
	static int (*const finders[])(gp_finding_list *, const struct gp_summary *) = {
		find_failed_calls,   find_slow_init, find_slow_end,	     find_setup_in_steady,
		find_managed_faults, find_leaks,     find_several_processes, find_few_samples,
	};
	int err = 0;

	for (size_t i = 0; !err && i < GP_COUNT(finders); i++)
		err = finders[i](findings, summary);
	return err;
}

void gp_findings_free(gp_finding_list *findings)
{
	gp_each(finding, findings)
		free(finding->message);
	gp_vec_free(findings);
}
