#include "model/python.h"

#include <errno.h>
#include <fnmatch.h>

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

int gp_summary_add_imports(struct gp_summary *summary)
{
	const struct gp_profile *profile = summary->profile;
	int err = 0;

	if (!gp_measured(profile, GP_HAS_PYTHON))
		return 0;
	gp_each(row, &profile->samples)
		if (!err && profile->events.items[row->key.event].selected)
			err = add_to_imports(summary, row->key.thread, row->key.stack, row->weight, 0);
	gp_each(row, &profile->calls)
		if (!err && !strcmp(row->key.name, "cuInit"))
			err = add_to_imports(summary, row->key.thread, row->key.site, 0, row->totals.count);
	gp_vec_sort(&summary->imports, longest_first);
	return err;
}
