/* gpuprof-collector resolve EVENTS [SLOTS]
 *
 * Prints, as JSON, what each name of a list means here, and the first pass in which it has a counter to
 * itself. SLOTS limits the events in a pass; 0 leaves that to the hardware, and "any" makes one pass. */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/commands/commands.h"
#include "daemon/commands/json.h"
#include "events/probe.h"
#include "gp_config.h"

#define MOST_EVENTS 512U

struct plan {
	uint32_t slots;
	bool is_multiplexed;
	size_t count;
	struct gp_event_spec specs[MOST_EVENTS];
	size_t passes[MOST_EVENTS]; /* from 1; 0 for an event that cannot be counted */
};

static bool has_room(const struct plan *plan, size_t pass, const struct gp_event_spec *spec)
{
	const struct gp_event_spec *members[MOST_EVENTS];
	size_t count = 0;

	for (size_t i = 0; i < plan->count; i++)
		if (plan->passes[i] == pass)
			members[count++] = &plan->specs[i];
	if (!count || plan->is_multiplexed)
		return true;
	return (!plan->slots || count < plan->slots) && gp_event_fits(spec, members, count);
}

static json_t *describe_instance(const struct gp_event_instance *instance)
{
	const struct perf_event_attr *attr = &instance->attr;

	/* JSON's numbers cannot hold 64 bits. */
	return json_pack("{s:o, s:I, s:o, s:o, s:o, s:o, s:f, s:o, s:b, s:b, s:b}", "instance",
			 gp_json_text(instance->instance), "type", (json_int_t)attr->type, "config",
			 json_sprintf("0x%" PRIx64, (uint64_t)attr->config), "config1",
			 json_sprintf("0x%" PRIx64, (uint64_t)attr->config1), "config2",
			 json_sprintf("0x%" PRIx64, (uint64_t)attr->config2), "cpu",
			 instance->cpu < 0 ? json_null() : json_integer(instance->cpu), "scale",
			 instance->scale, "unit", gp_json_text(instance->unit), "gauge",
			 instance->reading != GP_READING_TOTAL, "exclude_user", (int)attr->exclude_user,
			 "exclude_kernel", (int)attr->exclude_kernel);
}

static bool is_repeated(const struct plan *plan, const struct gp_event_spec *spec)
{
	for (size_t i = 0; i < plan->count; i++)
		if (!strcmp(plan->specs[i].name, spec->name))
			return true;
	return false;
}

static json_t *place(struct plan *plan, const struct gp_event_spec *spec, const char *given)
{
	struct gp_event_probe probe = gp_event_probe(spec, 0);
	char error[GP_EVENT_ERROR_BYTES];
	json_t *instances = json_array();
	size_t pass = 0;

	/* Without perf events, the library still reads some of the kernel's own counts. */
	if (gp_event_is_open(probe) || (gp_event_is_software(spec) && !spec->machine_wide))
		while (!has_room(plan, ++pass, spec))
			;
	plan->passes[plan->count] = pass;
	gp_event_explain(spec, probe.error_number, error);
	gp_each(instance, &spec->instances)
		json_array_append_new(instances, describe_instance(instance));
	return json_pack("{s:o, s:o, s:b, s:o, s:b, s:o, s:o}", "given", gp_json_text(given), "name",
			 gp_json_text(spec->name), "known", true, "error",
			 gp_event_is_open(probe) ? json_null() : gp_json_text(error), "whole_machine",
			 spec->machine_wide, "pass", pass ? json_integer((json_int_t)pass) : json_null(),
			 "instances", instances);
}

static void add_event(struct plan *plan, json_t *events, const char *name)
{
	struct gp_event_spec *spec = &plan->specs[plan->count];
	char error[GP_EVENT_ERROR_BYTES];

	if (gp_event_resolve(spec, name, error)) {
		json_array_append_new(events, json_pack("{s:o, s:b, s:o}", "given", gp_json_text(name),
							"known", false, "error", gp_json_text(error)));
	} else if (is_repeated(plan, spec)) {
		gp_event_spec_free(spec);
	} else {
		json_array_append_new(events, place(plan, spec, name));
		plan->count++;
	}
}

int gp_collector_resolve_main(int argc, char **argv)
{
	static struct plan plan;
	const char *slots = argc == 3 ? argv[2] : "0";

	plan.is_multiplexed = !strcmp(slots, "any");
	if (argc < 2 || argc > 3 ||
	    (!plan.is_multiplexed && !gp_config_parse_number(slots, UINT32_MAX, &plan.slots))) {
		fputs("Usage: gpuprof-collector resolve EVENTS [SLOTS|any]\n", stderr);
		return 2;
	}

	json_t *events = json_array();
	const char *name;

	for (char *rest = argv[1]; (name = gp_event_list_next(&rest)) && plan.count < MOST_EVENTS;)
		add_event(&plan, events, name);
	int status = name || plan.count < json_array_size(events) ? 2 : 0;

	if (name)
		fprintf(stderr, "gpuprof: there are more than %u events; name fewer\n", MOST_EVENTS);
	else
		status |= gp_json_print("events", json_incref(events));
	json_decref(events);
	for (size_t i = 0; i < plan.count; i++)
		gp_event_spec_free(&plan.specs[i]);
	return status;
}
