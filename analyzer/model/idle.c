#include "model/idle.h"

#include <errno.h>

#include "base/numbers.h"
#include "model/waits.h"

double gp_idle_percent(const struct gp_idle_time *idle)
{
	return gp_percent((double)idle->wall_ns, (double)idle->steady_ns);
}

const struct gp_idle_time *gp_idle_leading(const struct gp_profile *profile)
{
	const struct gp_idle_time *most = NULL;

	gp_each(idle, &profile->idle)
		if (!most || gp_idle_percent(idle) > gp_idle_percent(most))
			most = idle;
	return gp_measured(profile, GP_HAS_IDLE) ? most : NULL;
}

const char *gp_idle_reason_name(uint32_t reason)
{
	return reason == GP_UNEXPLAINED ? NULL
	       : reason == GP_RUNNING	? "running"
					: gp_wait_reason_name(reason);
}

static int largest_first(const void *left, const void *right)
{
	const struct gp_idle_place *a = left, *b = right;

	return GP_ORDER(b->wall_ns, a->wall_ns) ?: GP_ORDER(a->largest, b->largest);
}

static bool add_to_place(gp_idle_places *places, struct gp_idle_place part)
{
	struct gp_idle_place *place = gp_table_get(places, &part.key);

	if (!place)
		return false;
	if (!place->largest || part.largest->wall_ns > place->largest->wall_ns)
		place->largest = part.largest;
	if (!place->wall_ns)
		place->caller = part.caller;
	place->wall_ns += part.wall_ns;
	return true;
}

int gp_idle_places_find(gp_idle_places *places, const struct gp_profile *profile,
			const struct gp_idle_time *idle, bool is_for_table)
{
	gp_idle_places lines = { 0 };
	bool fits = true;

	gp_each(cause, &profile->idle_causes) {
		if (!gp_idle_has_cause(profile, idle, cause) || (cause->key.is_rare && !is_for_table))
			continue;

		struct gp_caller caller = gp_caller_of(profile, cause->key.stack);

		if (caller.own)
			caller.library = caller.runtime_call = NULL;
		fits &= add_to_place(is_for_table ? places : &lines,
				     (struct gp_idle_place){
					     { caller, cause->key.reason }, cause->wall_ns, cause, caller });
	}
	gp_vec_sort(&lines, largest_first);
	gp_each(line, &lines) {
		line->key.caller.place = NULL;
		fits &= add_to_place(places, *line);
	}
	gp_table_free(&lines);
	gp_vec_sort(places, largest_first);
	return fits ? 0 : -ENOMEM;
}
