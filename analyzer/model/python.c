#include "model/python.h"

#include <errno.h>
#include <fnmatch.h>
#include <math.h>

#include "base/numbers.h"

bool gp_is_collector(const char *function)
{
	return !strcmp(function, GP_COLLECTOR_LABEL) ||
	       !fnmatch(
		       "@(gc_collect_@(main|young|increment|full|region|with_callback|generations)|?(_)PyGC_Collect*|_Py_RunGC)?(.*)",
		       function, FNM_EXTMATCH);
}

uint32_t gp_import_frame(const struct gp_profile *profile, uint32_t stack)
{
	for (; stack != GP_NONE; stack = profile->frames.items[stack].key.caller) {
		const struct gp_function *function = gp_frame_function(profile, stack);

		if (function->kind == GP_CODE_PYTHON && gp_imported_name(function->key.name))
			break;
	}
	return stack;
}

/* Adds to each import on a stack, and once to one that is there twice. */
static int add_to_imports(struct gp_summary *summary, uint32_t thread, uint32_t stack, double wall_ns,
			  uint64_t cuda_inits)
{
	const struct gp_profile *profile = summary->profile;
	uint32_t process = profile->threads.items[thread].process;
	uint64_t visit = ++summary->import_visits;

	for (uint32_t frame = gp_import_frame(profile, stack), outer; frame != GP_NONE; frame = outer) {
		struct gp_import *import = gp_table_get(
			&summary->imports,
			&(GP_KEY(&summary->imports)){
				gp_imported_name(gp_frame_function(profile, frame)->key.name), process });

		if (!import)
			return -ENOMEM;
		outer = gp_import_frame(profile, profile->frames.items[frame].key.caller);
		import->site = profile->frames.items[frame].key.caller;
		import->is_nested = outer != GP_NONE;
		if (import->last_visit == visit)
			continue;
		import->last_visit = visit;
		import->wall_ns += wall_ns;
		import->cuda_inits += cuda_inits;
	}
	return 0;
}

static int longest_first(const void *left, const void *right)
{
	const struct gp_import *a = left, *b = right;

	return a->wall_ns != b->wall_ns ? GP_ORDER(b->wall_ns, a->wall_ns) : strcmp(a->key.name, b->key.name);
}

/* A thread's phase: what its samples weigh, and the time that they stand for. */
struct stretch {
	struct {
		uint32_t thread;
		uint32_t phase;
	} key;
	double sampled_ns;
	double running_ns;
	double preempted_ns;
};

typedef GP_TABLE(struct stretch) stretch_table;

static int weigh_stretches(stretch_table *stretches, const struct gp_profile *profile)
{
	struct stretch *stretch;

	gp_each(row, &profile->samples) {
		if (!(stretch = gp_table_get(stretches,
					     &(GP_KEY(stretches)){ row->key.thread, row->key.phase })))
			return -ENOMEM;
		stretch->sampled_ns += profile->events.items[row->key.event].selected ? row->weight : 0;
	}
	gp_each(row, &profile->counters)
		if ((stretch = gp_table_find(stretches,
					     &(GP_KEY(stretches)){ row->key.thread, row->key.phase })) &&
		    !strcmp(profile->events.items[row->key.event].key.name, GP_CPU_TIME_EVENT))
			stretch->running_ns += (double)row->count;
	gp_each(row, &profile->waits)
		if ((stretch = gp_table_find(stretches,
					     &(GP_KEY(stretches)){ row->key.thread, row->key.phase })) &&
		    row->key.reason == GP_WAIT_PREEMPTED)
			stretch->preempted_ns += (double)row->wall_ns;
	return 0;
}

/* Time in the kernel at the user level, and time waiting for a CPU, have no stacks. They are shared out as
 * the samples are. */
static double wall_ns_of(const stretch_table *stretches, const struct gp_sample_row *row)
{
	const struct stretch *stretch =
		gp_table_find(stretches, &(GP_KEY(stretches)){ row->key.thread, row->key.phase });

	return row->weight / stretch->sampled_ns *
	       (fmax(stretch->running_ns, stretch->sampled_ns) + stretch->preempted_ns);
}

int gp_summary_add_imports(struct gp_summary *summary)
{
	const struct gp_profile *profile = summary->profile;
	stretch_table stretches = { 0 };

	if (!gp_measured(profile, GP_HAS_PYTHON))
		return 0;
	int err = weigh_stretches(&stretches, profile);

	gp_each(row, &profile->samples)
		if (!err && row->weight > 0 && profile->events.items[row->key.event].selected)
			err = add_to_imports(summary, row->key.thread, row->key.stack,
					     wall_ns_of(&stretches, row), 0);
	gp_table_free(&stretches);
	/* A wait for the GPU spins, and is in the samples. */
	gp_each(row, &profile->waits)
		if (!err && row->key.reason != GP_WAIT_GPU)
			err = add_to_imports(summary, row->key.thread, row->key.stack, (double)row->wall_ns,
					     0);
	gp_each(row, &profile->calls)
		if (!err && !strcmp(row->key.name, "cuInit"))
			err = add_to_imports(summary, row->key.thread, row->key.site, 0, row->totals.count);
	gp_vec_sort(&summary->imports, longest_first);
	return err;
}
