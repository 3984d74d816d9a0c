#include "check/lists.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/numbers.h"
#include "model/findings.h"
#include "model/request_names.h"

#define CALL_FIELDS "count", "errors", "wall_ns", "max_ns"

// clang-format off
static const struct gp_list lists[] = {
	{ "calls", { "name" }, "count", { CALL_FIELDS, "expected" }, GP_CALL_NAMES, GP_NEEDS_CALLS, true },
	{ "ioctls", { "name", "detail" }, "count", { CALL_FIELDS, "cpu_ns" },
	  GP_IOCTL_NAMES, GP_NEEDS_CALLS, true },
	/* Only some calls get a site, so an absent site does not mean an absent call. */
	{ "sites", { "name" }, "count", { CALL_FIELDS }, GP_ANY_NAME, GP_NEEDS_CALLS, false },
	{ "ranges", { "name" }, "count", { "count", "wall_ns", "max_ns" }, GP_ANY_NAME, GP_NEEDS_CALLS, true },
	{ "allocations", { "kind", "call" }, "count", { "count", "freed", "leaked", "cached", "prefetches", "advises" },
	  GP_MEMORY_NAMES, GP_NEEDS_CALLS, false },
	{ "in_progress", { "call" }, "count", { "count" }, GP_CALL_NAMES, GP_NEEDS_CALLS, false },
	{ "findings", { "id" }, "count", { "count" }, GP_FINDING_NAMES, GP_NEEDS_CALLS, false },
	{ "notes", { "id" }, "count", { "count" }, GP_ANY_NAME, GP_NEEDS_NOTHING, false },
	{ "functions", { "name", "module" }, NULL, { "self_percent", "total_percent", "self_samples" },
	  GP_ANY_NAME, GP_NEEDS_SAMPLES, false },
	{ "activities", { "name" }, "percent", { "percent" }, GP_ACTIVITY_NAMES, GP_NEEDS_SAMPLES, true },
	{ "cpus", { "cpu" }, "samples", { "samples" }, GP_ANY_NAME, GP_NEEDS_SAMPLES, false },
	{ "phases", { "phase" }, NULL, { NULL }, GP_ANY_NAME, GP_NEEDS_NOTHING, true },
	{ "processes", { "command", "pid" }, "count", { "count" }, GP_ANY_NAME, GP_NEEDS_NOTHING, true },
	{ "threads", { "name", "tid" }, "count", { "count" }, GP_ANY_NAME, GP_NEEDS_NOTHING, true },
	{ "counters", { "name" }, "value", { NULL }, GP_ANY_NAME, GP_NEEDS_NOTHING, true },
	{ "instances", { "instance" }, "value", { NULL }, GP_ANY_NAME, GP_NEEDS_NOTHING, true },
	{ "runs", { "host", "path" }, "count", { "count" }, GP_ANY_NAME, GP_NEEDS_NOTHING, false },
};
// clang-format on

const struct gp_list *gp_list_find(const char *name)
{
	static const struct gp_list other = { .name = "", .keys = { "name" }, .zero_fields = { "count" } };

	for (size_t i = 0; i < GP_COUNT(lists); i++)
		if (!strcmp(lists[i].name, name))
			return &lists[i];
	return &other;
}

bool gp_step_matches(const struct gp_step *step, const char *name)
{
	bool is_glob = !step->is_quoted && strpbrk(step->text, "*?");

	return !strcmp(step->text, name) || (is_glob && !fnmatch(step->text, name, 0));
}

#define NEAR_NAME_BYTES sizeof(((struct gp_name_search *)0)->nearest)

/* Levenshtein's, without regard to case. Both are shorter than NEAR_NAME_BYTES. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t row[NEAR_NAME_BYTES] = { 0 }, length = strlen(b);

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			bool differs = tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]);
			size_t best = gp_min(diagonal + differs, gp_min(row[j], row[j - 1]) + 1);

			diagonal = row[j];
			row[j] = best;
		}
	}
	return row[length];
}

void gp_name_search_try(struct gp_name_search *search, const char *name)
{
	const char *wanted = search->wanted->text;

	search->found |= gp_step_matches(search->wanted, name);
	if (search->found || strlen(name) >= NEAR_NAME_BYTES || strlen(wanted) >= NEAR_NAME_BYTES)
		return;
	size_t distance = edit_distance(wanted, name);

	if (distance > 1 + strlen(wanted) / 4 || (*search->nearest && distance >= search->distance))
		return;
	search->distance = distance;
	snprintf(search->nearest, sizeof(search->nearest), "%s", name);
}

static void try_each(struct gp_name_search *search, const char *const *names)
{
	for (; names && *names; names++)
		gp_name_search_try(search, *names);
}

void gp_name_search_vocabulary(struct gp_name_search *search, enum gp_vocabulary vocabulary,
			       const char *const *activities)
{
	static const char *const call_names[] = {
#include "cuda_call_names.inc"
		NULL
	};

	switch (vocabulary) {
	case GP_CALL_NAMES:
		try_each(search, call_names);
		break;
	case GP_IOCTL_NAMES:
		search->found |= gp_request_name_is_known(search->wanted->text);
		break;
	case GP_ACTIVITY_NAMES:
		try_each(search, activities);
		break;
	case GP_FINDING_NAMES:
		for (const struct gp_finding_kind *kind = gp_finding_kinds; kind->id; kind++)
			gp_name_search_try(search, kind->id);
		break;
	case GP_MEMORY_NAMES:
		for (enum gp_memory_kind kind = 0; kind < GP_MEMORY_KINDS; kind++)
			gp_name_search_try(search, gp_memory_kind_name(kind));
		break;
	case GP_ANY_NAME:
		break;
	}
}
