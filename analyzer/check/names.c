#include "check/names.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/numbers.h"
#include "model/findings.h"
#include "model/request_names.h"
#include "model/waits.h"
#include "model/work.h"

bool gp_step_matches(const struct gp_step *step, const char *name)
{
	return !strcmp(step->text, name) ||
	       (!step->is_quoted && strpbrk(step->text, "*?") && !fnmatch(step->text, name, 0));
}

#define NEAR_NAME_BYTES sizeof(((struct gp_name_search *)0)->nearest)

/* Levenshtein's, without regard to case. Both are shorter than NEAR_NAME_BYTES. */
static size_t edit_distance(const char *a, const char *b)
{
	for (; *a && *a == *b; a++)
		b++;

	size_t row[NEAR_NAME_BYTES], length = strlen(b);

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
	if (search->found || (*search->nearest && search->distance <= 1) || strlen(name) >= NEAR_NAME_BYTES ||
	    strlen(wanted) >= NEAR_NAME_BYTES)
		return;
	size_t limit = 1 + strlen(wanted) / 4;
	size_t distance = strlen(name) > strlen(wanted) + limit ? SIZE_MAX : edit_distance(wanted, name);

	if (distance > limit || (*search->nearest && distance >= search->distance))
		return;
	search->distance = distance;
	snprintf(search->nearest, sizeof(search->nearest), "%s", name);
}

void gp_name_search_vocabulary(struct gp_name_search *search, enum gp_vocabulary vocabulary,
			       const struct gp_summary *summary)
{
	static const char *const call_names[] = {
#include "cuda_call_names.inc"
	};

	switch (vocabulary) {
	case GP_CALL_NAMES:
		for (size_t i = 0; i < GP_COUNT(call_names); i++) {
			gp_name_search_try(search, call_names[i]);
			gp_name_search_try(search, gp_call_as_written(call_names[i]) ?: call_names[i]);
		}
		break;
	case GP_IOCTL_NAMES:
		gp_name_search_try(search, "gpu");
		search->found |= gp_request_name_is_known(search->wanted->text);
		break;
	case GP_ACTIVITY_NAMES:
		gp_each(name, &summary->rules.names)
			gp_name_search_try(search, *name);
		break;
	case GP_FINDING_NAMES:
		for (const struct gp_finding_kind *kind = gp_finding_kinds; kind->id; kind++)
			gp_name_search_try(search, kind->id);
		break;
	case GP_MEMORY_NAMES:
		for (enum gp_memory_kind kind = 0; kind < GP_MEMORY_KINDS; kind++)
			gp_name_search_try(search, gp_memory_kind_name(kind));
		break;
	case GP_WAIT_NAMES:
		for (enum gp_wait_reason reason = 0; reason < GP_WAIT_REASONS; reason++)
			gp_name_search_try(search, gp_wait_reason_name(reason));
		break;
	case GP_COPY_NAMES:
		for (unsigned direction = 0; direction <= GP_DIRECTION_DEVICE_TO_DEVICE; direction++)
			gp_name_search_try(search,
					   gp_copy_name(&(struct gp_work_key){ .direction = direction }));
		for (const char *const *name = GP_NAMES("set", "pinned", "pageable"); *name; name++)
			gp_name_search_try(search, *name);
		break;
	case GP_ANY_NAME:
		break;
	}
}
