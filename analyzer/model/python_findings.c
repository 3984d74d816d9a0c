/* Findings on imports and on the garbage collector. */
#include "gp_clock.h"
#include "model/callers.h"
#include "model/finders.h"
#include "model/python.h"

#define SLOW_IMPORT_PERCENT 10
#define SLOW_IMPORT_NS (500 * GP_MS)
#define COMPILING_PERCENT 25
#define COLLECTOR_PERCENT 20
#define COLLECTOR_NS (200 * GP_MS)

struct gp_sentence gp_find_cuda_at_import(const struct gp_summary *summary)
{
	gp_each(import, &summary->imports)
		if (import->cuda_site)
			return gp_sentence(
				"Importing %s starts CUDA: cuInit was called%s. Every process that imports it pays for that, and cannot use CUDA after a fork. Move the call into a function.",
				NAME(import->key.name),
				gp_caller_at(summary->profile, import->cuda_site - 1).text);
	return GP_NO_FINDING;
}

/* Adds up the samples beneath some functions, in a process or with GP_NONE in all. */
static void weigh_beneath(const struct gp_profile *profile, bool (*is_wanted)(const char *function),
			  uint64_t process, double weights[GP_PHASE_COUNT])
{
	bool *wanted = calloc(profile->functions.count + 1, sizeof(*wanted));

	for (size_t i = 0; wanted && i < profile->functions.count; i++)
		wanted[i] = is_wanted(profile->functions.items[i].key.name);
	gp_each(row, &profile->samples) {
		uint32_t frame = row->key.stack;

		if (!wanted || !profile->events.items[row->key.event].selected ||
		    (process != GP_NONE && process != profile->threads.items[row->key.thread].process))
			continue;
		while (frame != GP_NONE && !wanted[profile->frames.items[frame].key.function])
			frame = profile->frames.items[frame].key.caller;
		weights[row->key.phase] += frame == GP_NONE ? 0 : row->weight;
	}
	free(wanted);
}

static struct gp_sentence import_advice(const struct gp_profile *profile, const struct gp_import *import)
{
	const struct gp_code_line *line =
		import->site == GP_NONE ? NULL : gp_frame_line(profile, import->site);
	double weights[GP_PHASE_COUNT] = { 0 }, compiling_ns = 0;

	weigh_beneath(profile, gp_is_compiler, import->key.process, weights);
	for (enum gp_phase phase = 0; phase < GP_PHASE_COUNT; phase++)
		compiling_ns += weights[phase];
	if (gp_percent(compiling_ns, import->wall_ns) >= COMPILING_PERCENT)
		return gp_sentence(
			"The process spent %s compiling modules that have no cached bytecode. If every run does, run 'python -m compileall' once on the environment.",
			TIME(compiling_ns));
	if (line && !line->is_own)
		return gp_sentence("A library imports it, once in each process, so do more work in each.");
	return gp_sentence(
		"Each process pays that once: import it only where it is needed, or do more work in each.");
}

struct gp_sentence gp_find_slow_import(const struct gp_summary *summary)
{
	const struct gp_import *import = summary->imports.items;
	double percent = summary->imports.count ? gp_percent(import->wall_ns, (double)summary->wall_ns) : 0;

	/* A pause may have hidden the rest of it, or a slower one. */
	if (!summary->profile->is_whole_run || gp_profile_was_paused(summary->profile, GP_PHASE_STARTUP) ||
	    !gp_summary_samples_time(summary) || percent < SLOW_IMPORT_PERCENT ||
	    import->wall_ns < SLOW_IMPORT_NS)
		return GP_NO_FINDING;
	return gp_sentence("import %s took %s%s, %.0f%% of the run. %s", NAME(import->key.name),
			   TIME(import->wall_ns), gp_caller_at(summary->profile, import->site).text, percent,
			   import_advice(summary->profile, import).text);
}

struct gp_sentence gp_find_garbage_collection(const struct gp_summary *summary)
{
	double weights[GP_PHASE_COUNT] = { 0 };
	enum gp_phase most = GP_PHASE_UNKNOWN;

	if (!gp_measured(summary->profile, GP_HAS_PYTHON) || !gp_summary_samples_time(summary))
		return GP_NO_FINDING;
	weigh_beneath(summary->profile, gp_is_collector, GP_NONE, weights);
	for (enum gp_phase phase = 0; phase < GP_PHASE_UNKNOWN; phase++)
		if (weights[phase] > weights[most] && weights[phase] >= COLLECTOR_NS &&
		    gp_percent(weights[phase], summary->phases[phase].weight) >= COLLECTOR_PERCENT)
			most = phase;
	if (most == GP_PHASE_UNKNOWN)
		return GP_NO_FINDING;
	return gp_sentence(
		"Python's garbage collector took %s, %.0f%% of the %sCPU time of %s. %s", TIME(weights[most]),
		gp_percent(weights[most], summary->phases[most].weight),
		gp_profile_was_paused(summary->profile, most) ? "sampled " : "", gp_phase_name(most),
		most == GP_PHASE_TEARDOWN
			? "Call gc.freeze() at the end of the script, so that the last collections skip what exists."
		: most == GP_PHASE_STARTUP
			? "Put gc.disable() before the imports, and gc.freeze() and gc.enable() after them."
			: "Call gc.freeze() once the model is built, or raise gc.set_threshold().");
}
