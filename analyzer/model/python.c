#include "model/python.h"

#include <errno.h>
#include <fnmatch.h>
#include <math.h>

#include "base/numbers.h"
#include "base/units.h"

bool gp_is_collector(const char *function)
{
	return !strcmp(function, GP_COLLECTOR_LABEL) ||
	       !fnmatch(
		       "@(gc_collect_@(main|young|increment|full|region|with_callback|generations)|?(_)PyGC_Collect*|_Py_RunGC)?(.*)",
		       function, FNM_EXTMATCH);
}

static bool is_package(const struct gp_profile *profile, const char *file, size_t folder_length)
{
	gp_each(function, &profile->functions)
		if (function->key.script && !strncmp(function->key.script, file, folder_length) &&
		    !strcmp(function->key.script + folder_length, "/__init__.py"))
			return true;
	return false;
}

/* The part of a path that names the module. Outside the library's folders, that is the packages that ran. */
static const char *module_path(const struct gp_profile *profile, const char *file)
{
	const char *start = file + strlen(file);

	for (const char *at = file; (at = strchr(at, '/')); at++)
		if (!fnmatch("/@(site-packages|dist-packages|python3.+([0-9]))/*", at, FNM_EXTMATCH))
			start = strchr(at + 1, '/') + 1;
	if (*start)
		return start;
	while ((start = memrchr(file, '/', (size_t)(start - file))) &&
	       is_package(profile, file, (size_t)(start - file)))
		;
	return start ? start + 1 : file;
}

/* The module whose body or extension this function is; "" if it is neither. */
static struct gp_clipped module_name(const struct gp_profile *profile, const struct gp_function *function)
{
	const char *file = function->key.script;
	bool is_frozen = file && !strncmp(file, "<frozen ", 8);
	struct gp_clipped name = { "" };

	if (file && !strcmp(function->key.name, "<module>"))
		name = gp_text_clip(is_frozen ? file + 8 : module_path(profile, file), 120);
	else if (!file && !fnmatch("*.@(cpython-*|abi3).so", function->key.module, FNM_EXTMATCH))
		name = gp_text_clip(function->key.module, 120);
	*(strstr(name.text, "/__init__.py") ?: name.text + strcspn(name.text, is_frozen ? ">" : ".")) = '\0';
	for (char *slash = name.text; (slash = strchr(slash, '/'));)
		*slash = '.';
	return name;
}

struct importer {
	uint32_t open; /* 1 + the importer above this frame whose module has not begun; or 0 */
	/* Of an importer's own frame, which is one import statement. */
	const char *module; /* the only one seen beneath it; "" for several */
	bool loads_extension;
};

struct importing {
	struct gp_summary *summary;
	const char **module_names;  /* by function; NULL until it is needed */
	struct importer *importers; /* by frame */
	uint64_t visit;
};

static const char *module_at(struct importing *importing, uint32_t frame)
{
	const struct gp_profile *profile = importing->summary->profile;
	const char **name = &importing->module_names[profile->frames.items[frame].key.function];

	return *name = *name
			       ?: gp_strings_add(
					  &importing->summary->strings,
					  module_name(profile, gp_frame_function(profile, frame)).text);
}

/* The time to find, read and link a module comes before any frame of its own. Other samples of the same
 * statement tell which it was. */
static int name_importers(struct importing *importing)
{
	const struct gp_profile *profile = importing->summary->profile;

	for (uint32_t frame = 0; frame < profile->frames.count; frame++) {
		uint32_t caller = profile->frames.items[frame].key.caller,
			 open = caller == GP_NONE ? 0 : importing->importers[caller].open;
		const char *function = gp_frame_function(profile, frame)->key.name,
			   *module = module_at(importing, frame);
		struct importer *importer = open ? &importing->importers[open - 1] : NULL;

		if (!module)
			return -ENOMEM;
		importing->importers[frame].open = gp_is_importer(function) ? frame + 1 : *module ? 0 : open;
		if (importer && *module)
			importer->module = !importer->module || importer->module == module ? module : "";
		if (importer && strstr(function, "dlopen"))
			importer->loads_extension = true;
	}
	return 0;
}

/* NULL if it is not known. An extension may leave no frame that names it. */
static const char *imported_at(struct importing *importing, uint32_t frame)
{
	const struct gp_profile *profile = importing->summary->profile;
	const struct importer *importer = &importing->importers[frame];
	uint32_t caller = profile->frames.items[frame].key.caller;
	const struct gp_code_line *line = caller == GP_NONE ? NULL : gp_frame_line(profile, caller);

	if (importer->module || !importer->loads_extension || !line)
		return importer->module && *importer->module ? importer->module : NULL;
	return gp_strings_add(&importing->summary->strings,
			      gp_sentence("[extension at %s]", line->place).text);
}

/* Adds to each import on a stack, and once to one that is there twice. */
static int add_to_imports(struct importing *importing, uint32_t thread, uint32_t stack, double wall_ns,
			  uint64_t cuda_inits)
{
	struct gp_summary *summary = importing->summary;
	const struct gp_profile *profile = summary->profile;
	GP_KEY(&summary->imports) key = { NULL, profile->threads.items[thread].process };
	size_t inner = SIZE_MAX;

	importing->visit++;
	for (uint32_t frame = stack; frame != GP_NONE; frame = profile->frames.items[frame].key.caller) {
		const char *module = module_at(importing, frame);

		key.name = *module ? module : key.name;
		if (!gp_is_importer(gp_frame_function(profile, frame)->key.name) ||
		    !(key.name = key.name ?: imported_at(importing, frame)))
			continue;
		struct gp_import *import = gp_table_get(&summary->imports, &key);

		if (!import)
			return -ENOMEM;
		key.name = NULL;
		if (import->last_visit == importing->visit)
			continue;
		if (inner != SIZE_MAX)
			summary->imports.items[inner].is_nested = true;
		else if (cuda_inits)
			import->cuda_site = stack + 1;
		inner = (size_t)(import - summary->imports.items);
		import->site = profile->frames.items[frame].key.caller;
		import->last_visit = importing->visit;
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
			stretch->running_ns += (double)(row->count - row->paused_count);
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
	struct importing importing = { summary, calloc(profile->functions.count, sizeof(const char *)),
				       calloc(profile->frames.count + 1, sizeof(struct importer)), 0 };
	int err = importing.module_names && importing.importers
			  ? name_importers(&importing) ?: weigh_stretches(&stretches, profile)
			  : -ENOMEM;

	gp_each(row, &profile->samples)
		if (!err && row->weight > 0 && profile->events.items[row->key.event].selected)
			err = add_to_imports(&importing, row->key.thread, row->key.stack,
					     wall_ns_of(&stretches, row), 0);
	gp_table_free(&stretches);
	/* A wait for the GPU spins, and is in the samples. */
	gp_each(row, &profile->waits)
		if (!err && row->key.reason != GP_WAIT_GPU)
			err = add_to_imports(&importing, row->key.thread, row->key.stack,
					     (double)row->wall_ns, 0);
	gp_each(row, &profile->calls)
		if (!err && !strcmp(row->key.name, "cuInit"))
			err = add_to_imports(&importing, row->key.thread, row->key.site, 0,
					     row->totals.count);
	free(importing.importers);
	free(importing.module_names);
	gp_vec_sort(&summary->imports, longest_first);
	return err;
}
