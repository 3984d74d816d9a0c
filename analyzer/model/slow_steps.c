/* Says what each slow step did that a usual one does not. */
#include <errno.h>
#include <math.h>

#include "base/short_name.h"
#include "model/callers.h"
#include "model/finders.h"
#include "model/loop.h"
#include "model/python.h"

#define NAMED_PARTS 2U
#define NAME_COLUMNS 36
/* Of the time by which the step was too long. */
#define LEAST_PART 0.2

/* Costs, summed by the user's function that they are under. */
struct place {
	struct {
		const char *name;
		const char *function;
		const char *outer; /* of a wait, which is often in a helper that many call */
		uint32_t slow;
		uint32_t kind;
	} key;
	double wall_ns;
	double excess_ns, usual_ns;
	const struct gp_step_cost *largest;
};

typedef GP_TABLE(struct place) place_table;

/* A sample or a wait inside a CUDA call is left to the call's own time. */
static bool is_inside_call(const struct gp_profile *profile, uint32_t stack, const char **label)
{
	for (; stack != GP_NONE; stack = profile->frames.items[stack].key.caller) {
		const struct gp_function *function = gp_frame_function(profile, stack);

		if (function->is_call)
			return true;
		if (function->kind == GP_CODE_LABEL && !strcmp(function->key.name, GP_COLLECTOR_LABEL))
			*label = function->key.name;
	}
	return false;
}

static int sum_places(place_table *places, const struct gp_loop *loop, const struct gp_profile *profile)
{
	gp_each(cost, &loop->costs) {
		struct gp_caller caller = gp_caller_of(profile, cost->key.stack);
		GP_KEY(places)
		key = { cost->key.name, caller.own ?: caller.library,
			cost->key.kind == GP_STEP_COST_WAIT ? caller.outer_own : NULL, cost->key.slow,
			cost->key.kind };

		/* Only a slow call has its site, so a call is compared with all of its name. */
		if (key.kind == GP_STEP_COST_CALL)
			key.function = NULL;
		else if (is_inside_call(profile, cost->key.stack, &key.name))
			continue;

		struct place *place = gp_table_get(places, &key);

		if (!place)
			return -ENOMEM;
		place->wall_ns += cost->wall_ns;
		if (!place->largest || cost->wall_ns > place->largest->wall_ns)
			place->largest = cost;
	}
	return 0;
}

static int by_step_and_excess(const void *left, const void *right)
{
	const struct place *a = left, *b = right;

	return GP_ORDER(a->key.slow, b->key.slow) ?: GP_ORDER(b->excess_ns, a->excess_ns);
}

static struct gp_sentence describe(const struct gp_profile *profile, const struct place *place)
{
	struct gp_sentence where = gp_caller_at(profile, place->largest->key.stack);
	struct gp_sentence time = gp_sentence("%s%s", TIME(place->excess_ns),
					      place->usual_ns >= place->wall_ns / 20 ? " more" : "");

	if (place->key.kind == GP_STEP_COST_CALL)
		return gp_sentence("%s took %s%s", NAME(place->key.name), time.text, where.text);
	if (place->key.kind == GP_STEP_COST_RUNNING)
		return gp_sentence("%s for %s%s", place->key.name ? "collected garbage" : "ran", time.text,
				   where.text);
	if (!strcmp(place->key.name, "preempted"))
		return gp_sentence("was preempted for %s", time.text);
	if (place->key.outer && *where.text)
		where = gp_sentence(" in %s" GP_ARROW "%s",
				    gp_short_name(place->key.outer, NAME_COLUMNS).text,
				    where.text + strlen(" in "));
	return gp_sentence("waited (%s) for %s%s", place->key.name, time.text, where.text);
}

static void append(struct gp_sentence *cause, const char *part)
{
	*cause = gp_sentence("%s%s%s", cause->text, *cause->text ? "; " : "", part);
}

static void append_count(struct gp_sentence *cause, uint64_t count, double usual, const char *one,
			 const char *several)
{
	if ((double)count > usual)
		append(cause, gp_sentence("%s more %s", COUNT(count - (uint64_t)usual),
					  (double)count - usual > 1 ? several : one)
				      .text);
}

int gp_loop_explain(struct gp_loop *loop, struct gp_profile *profile)
{
	const struct gp_step_figures *figures = &loop->figures;
	place_table places = { 0 };
	int err = loop->slow.count ? sum_places(&places, loop, profile) : 0;
	size_t next = 0;

	gp_each(place, &places) {
		GP_KEY(&places) key = place->key;

		key.slow = GP_NONE;

		const struct place *usual = gp_table_find(&places, &key);

		double step_count = (double)(figures->rest_count - loop->slow.count) *
				    (key.kind == GP_STEP_COST_CALL ? 1 : 1 - loop->paused_share);

		place->usual_ns = usual ? usual->wall_ns / fmax(1, step_count) : 0;
		place->excess_ns = place->wall_ns - place->usual_ns;
	}
	gp_vec_sort(&places, by_step_and_excess);
	for (uint32_t i = 0; !err && i < loop->slow.count; i++) {
		struct gp_slow_step *slow = &loop->slow.items[i];
		double least_ns = LEAST_PART * ((double)slow->row->wall_ns - figures->median_ns);
		struct gp_sentence cause = { "" };

		for (size_t first = next; next < places.count && places.items[next].key.slow == i; next++) {
			if (next - first >= NAMED_PARTS || places.items[next].excess_ns < least_ns)
				continue;
			append(&cause, describe(profile, &places.items[next]).text);
			slow->stack = places.items[first].largest->key.stack;
		}
		append_count(&cause, slow->row->launches, figures->launches, "launch", "launches");
		append_count(&cause, slow->row->copies, figures->copies, "copy", "copies");
		append_count(&cause, slow->row->waits, figures->waits, "synchronisation", "synchronisations");
		slow->cause = gp_strings_add(
			&profile->strings, *cause.text ? cause.text : slow->cause ?: "nothing that was recorded stands out");
		err = slow->cause ? 0 : -ENOMEM;
	}
	gp_table_free(&places);
	return err;
}
