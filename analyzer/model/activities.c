#include "model/activities.h"

#include "base/message.h"

/* What the frames from the root down to one frame have shown. */
struct descent {
	uint16_t marker; /* the deciding marker's activity, or GP_RULE_NONE */
	bool by_runtime; /* that marker is a runtime call */
	bool has_program;
	bool has_driver;
	bool is_judged_site;
};

static bool is_runtime_call(const char *name)
{
	return !strncmp(name, "cuda", 4) || !strncmp(name, "__cuda", 6);
}

/* The runtime starts the driver and loads modules inside whichever call first needs them, so the name of
 * that call says nothing about the time. */
static bool is_lazy_setup(const struct descent *above, const char *name, uint16_t activity)
{
	return above->by_runtime && above->marker != GP_ACTIVITY_DRIVER_INIT &&
	       above->marker < GP_ACTIVITY_DRIVER_TEARDOWN && !strncmp(name, "cu", 2) &&
	       (activity == GP_ACTIVITY_DRIVER_INIT || activity == GP_ACTIVITY_MODULE_LOAD);
}

static struct descent descend(struct descent state, const struct gp_function *function, uint16_t activity)
{
	const char *name = function->key.name;

	/* The driver tears down its part of an address space while the kernel releases that. */
	if (activity != GP_RULE_NONE &&
	    (state.marker == GP_RULE_NONE || state.marker == GP_ACTIVITY_MEMORY_RELEASE ||
	     is_lazy_setup(&state, name, activity))) {
		state.marker = activity;
		state.by_runtime = is_runtime_call(name);
	}
	state.has_program |= function->kind == GP_CODE_PROGRAM || function->kind == GP_CODE_PYTHON;
	state.has_driver |= function->kind == GP_CODE_DRIVER || function->is_call;
	return state;
}

static uint16_t activity_of(const struct descent *state)
{
	if (state->marker != GP_RULE_NONE)
		return state->marker;
	return state->has_program && !state->has_driver ? GP_ACTIVITY_APPLICATION : GP_ACTIVITY_OTHER;
}

static bool is_cache(const struct gp_profile *profile, const struct gp_rules *rules, uint32_t site)
{
	for (; site != GP_NONE; site = profile->frames.items[site].key.caller) {
		const struct gp_function *function = gp_frame_function(profile, site);

		if (gp_rules_caching_allocator(rules, function->key.name) ||
		    gp_rules_caching_allocator(rules, function->key.module))
			return true;
	}
	return false;
}

static void mark_caches(struct gp_frame_activity *of_stack, struct descent *states,
			const struct gp_profile *profile, const struct gp_rules *rules)
{
	gp_each(row, &profile->allocations) {
		if (row->key.site == GP_NONE || states[row->key.site].is_judged_site)
			continue;
		states[row->key.site].is_judged_site = true;
		of_stack[row->key.site].is_cache = is_cache(profile, rules, row->key.site);
	}
}

static int classify(struct gp_frame_activity *of_stack, const struct gp_profile *profile,
		    const struct gp_rules *rules)
{
	struct gp_rule_match *matches = calloc(profile->functions.count + 1, sizeof(*matches));
	struct descent *states = calloc(profile->frames.count + 1, sizeof(*states));
	int err = matches && states ? 0 : gp_fail_memory();

	for (size_t i = 0; !err && i < profile->functions.count; i++)
		matches[i] = gp_rules_match(rules, profile->functions.items[i].key.name);
	for (uint32_t i = 0; !err && i < profile->frames.count; i++) {
		uint32_t caller = profile->frames.items[i].key.caller;
		const struct gp_rule_match *match = &matches[profile->frames.items[i].key.function];
		struct descent above =
			caller == GP_NONE ? (struct descent){ .marker = GP_RULE_NONE } : states[caller];

		states[i] = descend(above, gp_frame_function(profile, i), match->activity);
		of_stack[i].activity = activity_of(&states[i]);
		of_stack[i].polling_firmware =
			match->firmware_poll || (caller != GP_NONE && of_stack[caller].polling_firmware);
	}
	if (!err)
		mark_caches(of_stack, states, profile, rules);
	free(states);
	free(matches);
	return err;
}

int gp_activities_assign(struct gp_activities *activities, const struct gp_profile *profile,
			 const char *rules_path)
{
	struct gp_rules rules = { 0 };
	int err = gp_rules_load(&rules, rules_path);

	if (err) {
		gp_say("%s", rules.error);
		goto out;
	}
	activities->of_stack = calloc(profile->frames.count + 1, sizeof(*activities->of_stack));
	err = activities->of_stack ? classify(activities->of_stack, profile, &rules) : gp_fail_memory();
	activities->names.vec = rules.activities.vec;
	rules.activities.vec = (struct gp_vec){ 0 };
out:
	gp_rules_free(&rules);
	return err;
}

void gp_activities_free(struct gp_activities *activities)
{
	gp_each(name, &activities->names)
		free(*name);
	gp_vec_free(&activities->names);
	free(activities->of_stack);
	activities->of_stack = NULL;
}
