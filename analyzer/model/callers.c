#include "model/callers.h"

#include <ctype.h>

#include "base/numbers.h"
#include "base/short_name.h"
#include "model/python.h"

#define NAME_COLUMNS 36
#define FRAMES_BENEATH_PYTHON 2
#define TELLING_SAMPLES 20
#define TORCH_OPERATOR "at::_ops::"

enum origin {
	PLUMBING,
	LIBRARY,
	INTERPRETER,
	OWN
};

#define BEGINS(text, ...) begins(text, (const char *const[]){ __VA_ARGS__, NULL })

static bool begins(const char *text, const char *const *prefixes)
{
	while (*prefixes && strncmp(text, *prefixes, strlen(*prefixes)) != 0)
		prefixes++;
	return *prefixes;
}

/* Templates are compiled into the user's own module, and known only by their names. */
static enum origin origin_of(const struct gp_function *function)
{
	const char *module = function->key.module, *name = function->key.name;

	if (function->kind == GP_CODE_PYTHON || !strcmp(name, GP_INTERPRETER_LABEL))
		return INTERPRETER;
	if (function->kind != GP_CODE_PROGRAM || !strcmp(name, "_start") ||
	    BEGINS(name, "cuda", "__cuda", "libcudart_static", "pthread_once", "__pthread_once",
		   "std::", "void std::") ||
	    BEGINS(module, "libc.so", "libpthread", "ld-linux", "libstdc++", "libffi", "_ctypes", "[vdso]"))
		return PLUMBING;
	if (BEGINS(module, "python", "libpython"))
		return INTERPRETER;
	name += BEGINS(name, "void ") ? strlen("void ") : 0;
	return BEGINS(name, "thrust::", "cub::", "at::", "c10::", "Kokkos::") ||
			       BEGINS(module, "libtorch", "libc10", "libtensorflow", "libonnxruntime",
				      "libcublas", "libcudnn", "libnccl", "libcufft", "libcurand",
				      "libcusolver", "libcusparse", "libnvinfer")
		       ? LIBRARY
		       : OWN;
}

const char *gp_site_runtime_call(const struct gp_profile *profile, uint32_t site)
{
	const char *outermost = NULL;

	for (; site != GP_NONE; site = profile->frames.items[site].key.caller) {
		const char *name = gp_frame_function(profile, site)->key.name;

		name += strspn(name, "_");
		/* A C++ template's name has a signature, and the plain function follows it. */
		if (!strncmp(name, "cuda", 4) && isupper((unsigned char)name[4]) && !strpbrk(name, " <(:"))
			outermost = name;
	}
	return outermost;
}

/* The innermost Python frame of the user's own, or else the innermost of all, or GP_NONE. */
static uint32_t python_caller(const struct gp_profile *profile, uint32_t site)
{
	uint32_t innermost = GP_NONE;

	for (; site != GP_NONE; site = profile->frames.items[site].key.caller) {
		const struct gp_function *function = gp_frame_function(profile, site);
		const struct gp_code_line *line = gp_frame_line(profile, site);

		if (function->kind != GP_CODE_PYTHON)
			continue;
		if (line && line->is_own)
			return site;
		innermost = innermost == GP_NONE ? site : innermost;
	}
	return innermost;
}

static const char *with_line(const struct gp_profile *profile, uint32_t frame)
{
	const struct gp_code_line *line = gp_frame_line(profile, frame);

	return line ? line->label : gp_frame_function(profile, frame)->key.name;
}

struct gp_caller gp_caller_of(const struct gp_profile *profile, uint32_t site)
{
	struct gp_caller caller = { .runtime_call = gp_site_runtime_call(profile, site) };
	uint32_t python = python_caller(profile, site);
	const char *innermost_library = NULL;

	for (; site != GP_NONE && !caller.outer_own; site = profile->frames.items[site].key.caller) {
		const struct gp_function *function = gp_frame_function(profile, site);
		const char *name = function->key.name;
		enum origin origin = origin_of(function);

		if (origin == INTERPRETER || (caller.own && !strcmp(caller.own, "main")))
			break;
		/* Beneath Python, all native code is a library. */
		origin = origin == OWN && python != GP_NONE ? LIBRARY : origin;
		/* Above a PyTorch operator there are only bindings and the autograd engine. */
		if (!caller.own && origin == LIBRARY &&
		    (BEGINS(name, TORCH_OPERATOR) || !caller.library ||
		     !BEGINS(caller.library, TORCH_OPERATOR)))
			caller.library = name;
		innermost_library = innermost_library ?: caller.library;
		if (origin != OWN && strcmp(name, "exit") != 0)
			continue;
		if (!caller.own && gp_frame_line(profile, site))
			caller.place = gp_frame_line(profile, site)->place;
		*(caller.own ? &caller.outer_own : &caller.own) = name;
	}
	/* The outermost frame of a framework's own thread says nothing of the call. */
	if (!caller.own && python == GP_NONE && caller.library && !BEGINS(caller.library, TORCH_OPERATOR))
		caller.library = innermost_library;
	if (python != GP_NONE) {
		caller.own = gp_frame_function(profile, python)->key.name;
		caller.place = gp_frame_line(profile, python) ? gp_frame_line(profile, python)->place : NULL;
	}
	return caller;
}

size_t gp_site_labels(const struct gp_profile *profile, uint32_t site, const char **labels, size_t room)
{
	bool awaits_python = python_caller(profile, site) != GP_NONE;
	size_t count = 0;

	for (; site != GP_NONE && count < room; site = profile->frames.items[site].key.caller) {
		awaits_python &= gp_frame_function(profile, site)->kind != GP_CODE_PYTHON;
		if (!awaits_python || count < FRAMES_BENEATH_PYTHON)
			labels[count++] = with_line(profile, site);
		else if (count == FRAMES_BENEATH_PYTHON)
			labels[count++] = "...";
	}
	return count;
}

/* PyTorch's users know an operator by the name that its profiler gives. */
static struct gp_clipped short_name(const char *name)
{
	if (!BEGINS(name, TORCH_OPERATOR))
		return gp_short_name(name, NAME_COLUMNS);
	struct gp_clipped rest = gp_text_clip(name + strlen(TORCH_OPERATOR), 100);

	return gp_text_clip(gp_sentence("aten::%.*s", (int)strcspn(rest.text, ":"), rest.text).text,
			    NAME_COLUMNS);
}

struct gp_sentence gp_caller_text(struct gp_caller caller)
{
	const char *names[] = { caller.outer_own, caller.own, caller.library, caller.runtime_call };
	struct gp_sentence text = { "" };

	for (size_t i = 0; i < GP_COUNT(names); i++) {
		if (names[i])
			text = gp_sentence("%s%s%s", text.text, *text.text ? GP_ARROW : "",
					   short_name(names[i]).text);
		if (i == 1 && caller.place)
			text = gp_sentence("%s (%s)", text.text,
					   gp_text_clip(caller.place, NAME_COLUMNS).text);
	}
	return text;
}

struct tally {
	GP_TABLE(struct {
		struct gp_caller key;
		double weight;
	})
	callers;
	struct gp_caller most;
	double most_weight;
	double weight;
	uint64_t count;
};

static void add(struct tally *tally, const struct gp_profile *profile, uint32_t site, double weight,
		uint64_t count)
{
	struct gp_caller caller = gp_caller_of(profile, site);
	__typeof__(tally->callers.items) known = gp_table_get(&tally->callers, &caller);

	tally->weight += weight;
	tally->count += count;
	if (known && (known->weight += weight) > tally->most_weight) {
		tally->most = caller;
		tally->most_weight = known->weight;
	}
}

static struct tally tally_sites(const struct gp_profile *profile, const struct gp_call_summary *call)
{
	struct tally tally = { 0 };

	gp_each(row, &profile->calls)
		if (row->key.name == call->key.name && row->key.phase == call->key.phase &&
		    row->key.site != GP_NONE)
			add(&tally, profile, row->key.site,
			    (double)(call->totals.errors ? row->totals.errors : row->totals.wall_ns),
			    row->totals.count);
	gp_table_free(&tally.callers);
	return tally;
}

static struct tally tally_samples(const struct gp_profile *profile, const struct gp_call_summary *call)
{
	/* For each stack, 1 + its frame that is this call. */
	uint32_t *calls = calloc(profile->frames.count + 1, sizeof(*calls));
	struct tally tally = { 0 };

	for (uint32_t i = 0; calls && i < profile->frames.count; i++) {
		uint32_t caller = profile->frames.items[i].key.caller;

		calls[i] = caller == GP_NONE ? 0 : calls[caller];
		if (!calls[i] && gp_frame_function(profile, i)->key.name == call->key.name)
			calls[i] = i + 1;
	}
	gp_each(row, &profile->samples)
		if (calls && row->key.phase == call->key.phase && row->key.stack != GP_NONE &&
		    calls[row->key.stack] && profile->events.items[row->key.event].selected)
			add(&tally, profile, profile->frames.items[calls[row->key.stack] - 1].key.caller,
			    row->weight, row->count);
	gp_table_free(&tally.callers);
	free(calls);
	return tally;
}

/* Only slow calls have sites. Where those leave out much of the time, the samples inside the call are fair.
 */
struct gp_sentence gp_main_caller_text(const struct gp_profile *profile, const struct gp_call_summary *call)
{
	struct tally tally = tally_sites(profile, call);
	double whole = (double)(call->totals.errors ? call->totals.errors : call->totals.wall_ns);

	if (!call->totals.errors && tally.most_weight < whole / 2 && tally.weight < whole * 0.9) {
		tally = tally_samples(profile, call);
		whole = tally.weight;
		if (tally.count < TELLING_SAMPLES)
			return gp_sentence("%s", "");
	}
	struct gp_sentence text = gp_caller_text(tally.most);

	if (tally.most_weight >= whole / 2 || !*text.text)
		return text;
	return gp_sentence("various; %.0f%% %s", gp_percent(tally.most_weight, whole), text.text);
}

const char *gp_call_as_written(const char *name)
{
	static const char *const pairs[][2] = {
		{ "__cudaLaunchKernel", "cudaLaunchKernel" },
		{ "cudaLaunchKernelExC", "cudaLaunchKernelEx" },
		{ "cudaHostAlloc", "cudaMallocHost" },
		{ "cudaMallocFromPoolAsync", "cudaMallocAsync" },
		{ "cudaEventCreateWithFlags", "cudaEventCreate" },
		{ "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
		  "cudaOccupancyMaxActiveBlocksPerMultiprocessor" },
		{ "cuGraphInstantiateWithFlags", "cuGraphInstantiate" },
	};

	for (size_t i = 0; i < GP_COUNT(pairs); i++)
		if (!strcmp(name, pairs[i][0]))
			return pairs[i][1];
	return NULL;
}
