/* What led a long startup, by the stacks of its samples. */
#include "gp_clock.h"
#include "model/callers.h"
#include "model/finders.h"
#include "model/python.h"

#define LONG_NS GP_SECOND
#define LONG_PERCENT 5
#define DOMINANT_NS (250 * GP_MS)
#define DOMINANT_PERCENT 30
#define ENOUGH_SAMPLES 20
#define TELLING_PERCENT 30

/* A stack that passes through both is an import. */
enum cause {
	OWN_CODE,
	LOADER,
	IMPORT,
	CAUSE_COUNT
};

struct shares {
	double of_cause[CAUSE_COUNT];
	gp_share_list of_function; /* by the innermost that is the user's, or else a library's */
};

static void add_sample(struct shares *shares, const struct gp_profile *profile,
		       const struct gp_sample_row *row)
{
	enum cause cause = OWN_CODE;
	struct gp_caller caller = gp_caller_of(profile, row->key.stack);
	const char *name = caller.own ?: caller.library;
	struct gp_named_share *share = name ? gp_table_get(&shares->of_function, &name) : NULL;

	for (uint32_t frame = row->key.stack; frame != GP_NONE;
	     frame = profile->frames.items[frame].key.caller) {
		const struct gp_function *function = gp_frame_function(profile, frame);

		if (gp_is_importer(function->key.name) ||
		    !strncmp(function->key.name, "PyImport_Import", strlen("PyImport_Import")))
			cause = IMPORT;
		else if (!strncmp(function->key.module, "ld-linux", strlen("ld-linux")) && cause != IMPORT)
			cause = LOADER;
	}
	shares->of_cause[cause] += row->weight;
	if (share)
		share->weight += row->weight;
}

static struct gp_sentence describe(const struct gp_summary *summary, const struct shares *shares)
{
	double whole = summary->phases[GP_PHASE_STARTUP].weight;
	double imports = gp_percent(shares->of_cause[IMPORT], whole);
	double loader = gp_percent(shares->of_cause[LOADER], whole);
	const struct gp_named_share *most = NULL;

	if (imports >= TELLING_PERCENT && imports >= loader)
		return gp_sentence("Importing Python modules took %.0f%% of its samples%s.", imports,
				   *gp_find_slow_import(summary).text
					   ? ""
					   : ": 'python -X importtime' shows the slow ones");
	if (loader >= TELLING_PERCENT)
		return gp_sentence(
			"Loading libraries and running their constructors took %.0f%% of its samples: 'gpuprof report --phase startup' shows which.",
			loader);
	gp_each(share, &shares->of_function)
		most = !most || share->weight > most->weight ? share : most;
	if (!most)
		return GP_NO_FINDING;
	return gp_sentence("%s led it, with %.0f%% of its samples: see 'gpuprof report --phase startup'.",
			   NAME(most->key), gp_percent(most->weight, whole));
}

static struct gp_sentence cause_in_samples(const struct gp_summary *summary)
{
	const struct gp_profile *profile = summary->profile;
	struct shares shares = { 0 };
	struct gp_sentence cause = GP_NO_FINDING;

	if (summary->phases[GP_PHASE_STARTUP].samples >= ENOUGH_SAMPLES &&
	    !gp_profile_was_paused(profile, GP_PHASE_STARTUP)) {
		gp_each(row, &profile->samples)
			if (row->key.phase == GP_PHASE_STARTUP &&
			    profile->events.items[row->key.event].selected)
				add_sample(&shares, profile, row);
		cause = describe(summary, &shares);
	}
	gp_table_free(&shares.of_function);
	return cause;
}

struct gp_sentence gp_find_slow_startup(const struct gp_summary *summary)
{
	const struct gp_phase_summary *startup = &summary->phases[GP_PHASE_STARTUP];
	double percent = gp_percent((double)startup->wall_ns, (double)summary->wall_ns);

	if (!summary->profile->is_whole_run || !summary->used_cuda ||
	    !((startup->wall_ns >= LONG_NS && percent >= LONG_PERCENT) ||
	      (startup->wall_ns >= DOMINANT_NS && percent >= DOMINANT_PERCENT)))
		return GP_NO_FINDING;

	struct gp_sentence cause = cause_in_samples(summary), idle = GP_NO_FINDING;

	if (startup->has_cpu && startup->cpu_ns < startup->wall_ns / 2)
		idle = gp_sentence(
			" It used only %s of CPU time, and otherwise slept or waited, as for files, the network or a free CPU.",
			TIME(startup->cpu_ns));
	/* A little CPU time explains nothing. */
	if (startup->has_cpu && startup->cpu_ns < startup->wall_ns / 10)
		cause = GP_NO_FINDING;
	return gp_sentence("startup took %s, %.0f%% of the run, %s.%s%s%s", TIME(startup->wall_ns), percent,
			   summary->lead_in_ns
				   ? gp_sentence("with %s in the launcher before any worker started",
						 TIME(summary->lead_in_ns))
					     .text
				   : "before the first CUDA call",
			   idle.text, *cause.text ? " " : "", cause.text);
}
