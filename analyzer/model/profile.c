#include "model/profile.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/message.h"
#include "model/loop.h"

const char *gp_phase_name(enum gp_phase phase)
{
	static const char *const names[GP_PHASE_COUNT] = { "startup",  "init", "steady",
							   "teardown", "exit", "unknown" };

	return names[phase];
}

enum gp_phase gp_phase_named(const char *name)
{
	enum gp_phase phase = 0;

	while (phase < GP_PHASE_COUNT && strcasecmp(name, gp_phase_name(phase)) != 0)
		phase++;
	return phase;
}

const char *gp_memory_kind_name(enum gp_memory_kind kind)
{
	static const char *const names[GP_MEMORY_KINDS] = { "managed", "device", "pinned" };

	return names[kind];
}

void gp_profile_free(struct gp_profile *profile)
{
	gp_strings_free(&profile->strings);
	gp_vec_free(&profile->runs);
	gp_vec_free(&profile->sampled);
	gp_vec_free(&profile->summed);
	gp_vec_free(&profile->processes);
	gp_vec_free(&profile->threads);
	gp_vec_free(&profile->spans);
	gp_table_free(&profile->functions);
	gp_table_free(&profile->lines);
	gp_table_free(&profile->frames);
	gp_table_free(&profile->events);
	gp_table_free(&profile->samples);
	gp_table_free(&profile->driver_samples);
	gp_table_free(&profile->waits);
	gp_table_free(&profile->wall_samples);
	gp_table_free(&profile->idle);
	gp_table_free(&profile->idle_causes);
	gp_table_free(&profile->cpus);
	gp_table_free(&profile->instructions);
	gp_table_free(&profile->stated_totals);
	gp_table_free(&profile->calls);
	gp_table_free(&profile->works);
	gp_table_free(&profile->site_votes);
	gp_table_free(&profile->submissions);
	gp_table_free(&profile->durations);
	gp_table_free(&profile->ioctls);
	gp_table_free(&profile->counters);
	gp_table_free(&profile->allocations);
	gp_gpu_side_free(&profile->gpu);
	gp_table_free(&profile->series);
	gp_lanes_free(&profile->lanes);
	gp_each(loop, &profile->loops)
		gp_loop_free(*loop);
	gp_vec_free(&profile->loops);
	gp_table_free(&profile->notes);
	*profile = (struct gp_profile){ 0 };
}

struct gp_run *gp_profile_run(struct gp_profile *profile, const char *path)
{
	const char *kept = gp_strings_add(&profile->strings, path);
	const char *none = gp_strings_add(&profile->strings, "");
	struct gp_run *run = kept && none ? gp_vec_push(&profile->runs) : NULL;

	if (run)
		*run = (struct gp_run){ kept, none, none, none, none, none, .complete = true };
	return run;
}

uint32_t gp_profile_event(struct gp_profile *profile, const char *name, const char *instance)
{
	GP_KEY(&profile->events)
	key = { gp_strings_add(&profile->strings, name), gp_strings_add(&profile->strings, instance) };
	struct gp_event *event = key.name && key.instance ? gp_table_get(&profile->events, &key) : NULL;

	if (!event)
		return GP_NONE;
	if (!event->unit)
		event->unit = "";
	return (uint32_t)(event - profile->events.items);
}

int gp_profile_note(struct gp_profile *profile, const char *code, const char *format, ...)
{
	char message[2 * GP_MAX_NAME_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);

	GP_KEY(&profile->notes)
	key = { gp_strings_add(&profile->strings, code), gp_strings_add(&profile->strings, message) };

	return key.code && key.message && gp_table_get(&profile->notes, &key) ? 0 : gp_fail_memory();
}

void gp_totals_add(struct gp_totals *sum, const struct gp_totals *part)
{
	sum->count += part->count;
	sum->errors += part->errors;
	sum->expected += part->expected;
	sum->abandoned = (int64_t)((uint64_t)sum->abandoned + (uint64_t)part->abandoned);
	sum->wall_ns += part->wall_ns;
	sum->max_ns = part->max_ns > sum->max_ns ? part->max_ns : sum->max_ns;
	sum->interpolated |= part->interpolated;
}

uint16_t gp_ioctl_flags_merge(const struct gp_ioctl_row *row, uint16_t flags)
{
	if (!row->totals.count)
		return flags;
	return (row->flags & flags & GP_IOCTL_CPU_TIME) | ((row->flags | flags) & ~GP_IOCTL_CPU_TIME);
}

static double paused_share(const struct gp_profile *profile, enum gp_phase wanted)
{
	double wall_ns = 0, paused_ns = 0;

	gp_each(process, &profile->processes)
		for (enum gp_phase phase = 0; process->selected && phase < GP_PHASE_COUNT; phase++)
			if (phase == wanted || wanted == GP_PHASE_COUNT) {
				wall_ns += (double)process->phases[phase].wall_ns;
				paused_ns += (double)process->phases[phase].paused_ns;
			}
	return wall_ns > 0 ? paused_ns / wall_ns : 0;
}

bool gp_profile_was_paused(const struct gp_profile *profile, enum gp_phase phase)
{
	return paused_share(profile, phase) > 0.01;
}

bool gp_profile_was_all_paused(const struct gp_profile *profile, enum gp_phase phase)
{
	return paused_share(profile, phase) >= 1;
}

double gp_profile_whole_weight(const struct gp_profile *profile)
{
	double weight = 0;

	gp_each(event, &profile->events)
		if (event->selected)
			weight += event->whole_weight;
	return weight;
}

const struct gp_note *gp_profile_find_note(const struct gp_profile *profile, const char *code)
{
	gp_each(note, &profile->notes)
		if (!strcmp(note->key.code, code))
			return note;
	return NULL;
}
