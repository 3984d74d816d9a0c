/* Findings on where the time went. Each gives only the advice that the recording supports. */
#include "gp_clock.h"
#include "model/callers.h"
#include "model/finders.h"

#define DOMINANT_PERCENT 30
#define DOMINANT_NS (10 * GP_MS)
#define SETUP_PERCENT 1
#define SETUP_NS GP_MS
#define MANY_FREES 100

static const char once_a_process[] = "Each process pays this once, so do more work in each.";

/* "init took 1.2 s, 80% of the run", or nothing if the phase does not dominate. */
static struct gp_sentence dominance(const struct gp_summary *summary, enum gp_phase phase)
{
	const struct gp_phase_summary *figures = &summary->phases[phase];
	double percent = gp_percent((double)figures->wall_ns, (double)summary->wall_ns);

	if (!gp_measured(summary->profile, GP_HAS_TIMES) && figures->percent >= DOMINANT_PERCENT)
		return gp_sentence("%s holds %.0f%% of the samples", gp_phase_name(phase), figures->percent);
	if (summary->profile->is_whole_run && percent >= DOMINANT_PERCENT && figures->wall_ns >= DOMINANT_NS)
		return gp_sentence("%s took %s, %.0f%% of the run", gp_phase_name(phase),
				   TIME(figures->wall_ns), percent);
	return GP_NO_FINDING;
}

static const struct gp_call_summary *longest_call(const struct gp_summary *summary, enum gp_phase phase)
{
	gp_each(call, &summary->calls)
		if (call->key.phase == phase)
			return call;
	return NULL;
}

/* " (1.1 s in cuInit)". Calls that ran side by side can add up to more than their phase. */
static struct gp_sentence time_in(const struct gp_summary *summary, const struct gp_call_summary *call)
{
	if (!call)
		return GP_NO_FINDING;
	return gp_sentence(" (%s in %s%s)", TIME(call->totals.wall_ns), NAME(call->key.name),
			   call->totals.wall_ns > summary->phases[call->key.phase].wall_ns
				   ? ", summed over threads and processes"
				   : "");
}

/* Whether CUDA calls, rather than the program's own code, filled half of a phase. */
static bool is_spent_in_calls(const struct gp_summary *summary, enum gp_phase phase)
{
	uint64_t wall_ns = 0;

	gp_each(row, &summary->profile->calls)
		if (row->key.phase == phase && !row->key.outer_call && row->key.class != GP_CALL_RANGE)
			wall_ns += row->totals.wall_ns;
	return !gp_measured(summary->profile, GP_HAS_TIMES) || wall_ns >= summary->phases[phase].wall_ns / 2;
}

static bool was_sampled(const struct gp_summary *summary, const char *function_or_module)
{
	gp_each(row, &summary->functions) {
		const struct gp_function *function = &summary->profile->functions.items[row->function];

		if (!strcmp(function->key.name, function_or_module) ||
		    !strncmp(function->key.module, function_or_module, strlen(function_or_module)))
			return true;
	}
	return false;
}

/* cuInit registers every visible GPU with the UVM driver. */
static uint64_t gpus_of_a_process(const struct gp_summary *summary)
{
	uint64_t registered = 0, process_count = 0;

	gp_each(ioctl, &summary->ioctls)
		if (ioctl->key.phase == GP_PHASE_INIT && !strcmp(ioctl->key.name, "UVM_REGISTER_GPU"))
			registered += ioctl->totals.count - ioctl->totals.errors;
	gp_each(process, &summary->profile->processes)
		process_count += process->selected && process->used_cuda;
	return registered / gp_max(1, process_count);
}

/* Whether most of these loads were made on behalf of a runtime call that asked for none. */
static bool is_lazy_load(const struct gp_summary *summary, const struct gp_call_summary *call)
{
	uint64_t wall_ns = 0;

	gp_each(row, &summary->profile->calls) {
		if (row->key.phase != call->key.phase || strcmp(row->key.name, call->key.name) != 0)
			continue;

		const char *outer =
			row->key.outer_call ?: gp_site_runtime_call(summary->profile, row->key.site);

		if (outer && !strstr(outer, "Library"))
			wall_ns += row->totals.wall_ns;
	}
	return wall_ns > call->totals.wall_ns / 2;
}

/* A static runtime's own calls are not seen, and in a stripped program they have no names either. */
static bool may_have_runtime(const struct gp_summary *summary)
{
	gp_each(call, &summary->calls)
		if (!strcmp(call->key.name, "cuGetProcAddress") ||
		    !strcmp(call->key.name, "cuGetExportTable"))
			return true;
	return false;
}

static struct gp_sentence init_advice(const struct gp_summary *summary, const struct gp_call_summary *call)
{
	if (call && call->key.class == GP_CALL_MODULE && was_sampled(summary, "libnvidia-ptxjitcompiler"))
		return gp_sentence(
			"The driver compiled PTX: use a build for this GPU, or keep the result with CUDA_CACHE_PATH and CUDA_CACHE_MAXSIZE.");
	if (call && call->key.class == GP_CALL_MODULE && is_lazy_load(summary, call))
		return gp_sentence(
			"The runtime was loading kernels. CUDA_MODULE_LOADING=LAZY, the default since CUDA 12.2, loads only those that run.");
	if (call && call->key.class == GP_CALL_MODULE)
		return gp_sentence(
			"Load fewer modules; CUDA_MODULE_LOADING=LAZY loads only the kernels that run.");
	if (call && call->key.class == GP_CALL_ALLOCATION)
		return gp_sentence(
			"Allocate less at the start, or in fewer pieces; 'gpuprof report --callers %s' shows who asked.",
			NAME(call->key.name));
	if (was_sampled(summary, "rm_init_adapter") || was_sampled(summary, "RmInitAdapter"))
		return gp_sentence(
			"The driver had to start the GPU: keep it started with nvidia-persistenced.");
	if (gpus_of_a_process(summary) > 1)
		return gp_sentence(
			"The driver set up %s GPUs: hide those that a process does not use with CUDA_VISIBLE_DEVICES.",
			COUNT(gpus_of_a_process(summary)));
	return gp_sentence("%s", once_a_process);
}

struct gp_sentence gp_find_slow_init(const struct gp_summary *summary)
{
	struct gp_sentence share = dominance(summary, GP_PHASE_INIT);
	const struct gp_call_summary *call = longest_call(summary, GP_PHASE_INIT);

	if (!*share.text)
		return share;
	if (!is_spent_in_calls(summary, GP_PHASE_INIT) && (!summary->complete || summary->lost_calls))
		return gp_sentence("%s. The recording lacks some calls, so it cannot tell why.", share.text);
	if (!is_spent_in_calls(summary, GP_PHASE_INIT))
		return gp_sentence(
			"%s, most of it outside CUDA calls. See 'gpuprof report --phase init' for the program's own work there.",
			share.text);
	return gp_sentence("%s%s. %s", share.text, time_in(summary, call).text,
			   init_advice(summary, call).text);
}

struct gp_sentence gp_find_slow_teardown(const struct gp_summary *summary)
{
	struct gp_sentence share = dominance(summary, GP_PHASE_TEARDOWN);
	const struct gp_call_summary *call = longest_call(summary, GP_PHASE_TEARDOWN);

	if (!*share.text || !call || !is_spent_in_calls(summary, GP_PHASE_TEARDOWN))
		return GP_NO_FINDING;
	return gp_sentence("%s%s. %s", share.text, time_in(summary, call).text,
			   call->key.class == GP_CALL_FREE && call->totals.count >= MANY_FREES
				   ? "Use fewer, larger allocations."
				   : once_a_process);
}

static const char *exit_advice(const struct gp_summary *summary)
{
	double half = summary->phases[GP_PHASE_EXIT].percent / 2;

	if (summary->phases[GP_PHASE_EXIT].is_unsampled)
		return "No sample shows why, since sampling was paused.";
	if (half <= 0)
		return "No sample shows why: that takes the system level, and 'gpuprof doctor' says how to get it.";
	if (gp_activity_percent(summary, GP_ACTIVITY_MEMORY_RELEASE, GP_PHASE_EXIT) >= half)
		return "Most of that was for its memory: hold less, or use huge pages.";
	if (was_sampled(summary, "RmShutdownAdapter"))
		return "The driver shut the GPU down: keep it started with nvidia-persistenced.";
	if (gp_activity_percent(summary, GP_ACTIVITY_DRIVER_TEARDOWN, GP_PHASE_EXIT) >= half)
		return "Most of that was the GPU's driver. Each process pays it once, so do more work in each.";
	return "See 'gpuprof report --phase exit' for what it did.";
}

struct gp_sentence gp_find_slow_exit(const struct gp_summary *summary)
{
	struct gp_sentence share = dominance(summary, GP_PHASE_EXIT);

	return *share.text ? gp_sentence("%s, while the kernel released the process. %s", share.text,
					 exit_advice(summary))
			   : share;
}

static struct gp_sentence steady_advice(const struct gp_summary *summary, const struct gp_call_summary *call)
{
	static const char eager[] =
		"CUDA_MODULE_LOADING=EAGER loads them all at the start, which takes longer and more GPU memory.";
	bool is_load = call->key.class == GP_CALL_MODULE;

	if (is_load && is_lazy_load(summary, call))
		return gp_sentence("The runtime loads each kernel at its first use. %s", eager);
	if (is_load && may_have_runtime(summary))
		return gp_sentence(
			"'gpuprof report --callers %s' shows who made them. If it is the runtime, which loads each kernel at its first use, %s",
			NAME(call->key.name), eager);
	return gp_sentence("%s; 'gpuprof report --callers %s' shows who made them.",
			   strstr(call->key.name, "GraphInstantiate")
				   ? "Instantiate each graph once, and update it in place"
				   : "Make such calls once, before the first launch",
			   NAME(call->key.name));
}

struct gp_sentence gp_find_setup_in_steady(const struct gp_summary *summary)
{
	gp_each(call, &summary->calls) {
		double percent = gp_percent((double)call->totals.wall_ns,
					    (double)summary->phases[GP_PHASE_STEADY].wall_ns);

		/* A graph is often built once, after a warm-up. */
		if (strstr(call->key.name, "GraphInstantiate") && call->totals.count == 1)
			continue;
		/* Frameworks call cudaSetDevice all the time; only a slow one sets anything up. */
		if (call->key.phase == GP_PHASE_STEADY && percent >= SETUP_PERCENT &&
		    call->totals.max_ns >= SETUP_NS &&
		    (call->key.class == GP_CALL_SETUP || call->key.class == GP_CALL_MODULE))
			return gp_sentence("Set-up ran inside steady: %s took %s in %s call%s. %s",
					   NAME(call->key.name), TIME(call->totals.wall_ns),
					   COUNT(call->totals.count), call->totals.count == 1 ? "" : "s",
					   steady_advice(summary, call).text);
	}
	return GP_NO_FINDING;
}
