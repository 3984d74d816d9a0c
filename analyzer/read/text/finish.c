/* Chooses the event, gives each stack its phase, and moves the samples into the profile. */
#include "model/activities.h"
#include "read/text/builder.h"

static int check_filters(const struct gp_text_builder *builder)
{
	const struct gp_selection *selection = builder->selection;
	const struct {
		bool is_impossible;
		const char *lacking;
		const char *options;
	} filters[] = {
		{ selection->ranks, "ranks", "--rank" },
		{ selection->range, "NVTX ranges", "--range" },
		{ gp_selection_has_steps(selection) || selection->steps_range, "steps",
		  "--steps, --steps-range and --after-warmup" },
		{ selection->cpus && !builder->has_cpus, "CPU numbers", "--cpu" },
		{ (selection->threads || selection->processes) && !builder->has_threads, "thread names",
		  "--thread and --process" },
		{ (selection->from_ns || selection->to_ns) && !builder->has_times, "times",
		  "--from and --to" },
		{ selection->moves_steady_start || selection->moves_steady_end || selection->steady_range,
		  "phase boundaries", "the --steady options" },
	};

	for (size_t i = 0; i < GP_COUNT(filters); i++)
		if (filters[i].is_impossible)
			return gp_fail("%s: this text has no %s; leave out %s", builder->lines.name,
				       filters[i].lacking, filters[i].options);
	gp_each(thread, &builder->profile->threads)
		if (thread->selected)
			return 0;
	return gp_fail("no thread of %s matches --thread and --process; 'gpuprof report --all' lists them",
		       builder->lines.name);
}

/* The user may give perf's spelling, NAME or INSTANCE/NAME, with or without the modifiers. */
static bool is_named(const struct gp_text_builder *builder, size_t index, const char *wanted, bool exactly)
{
	const struct gp_event *event = &builder->profile->events.items[index];
	const char *after_instance = gp_after_prefix(wanted, event->key.instance);
	const char *name = *event->key.instance && after_instance && *after_instance == '/'
				   ? after_instance + 1
				   : wanted;
	size_t length = strlen(name);

	if (!strcmp(wanted, builder->events.items[index].key.spelling))
		return true;
	if (name != wanted && length && name[length - 1] == '/')
		length--;
	return !strncmp(event->key.name, name, length) &&
	       (!event->key.name[length] || (!exactly && event->key.name[length] == ':'));
}

static const struct gp_event *select_events(struct gp_text_builder *builder, const char *wanted, bool exactly)
{
	const struct gp_event *chosen = NULL;

	for (size_t i = 0; i < builder->events.count; i++) {
		struct gp_event *event = &builder->profile->events.items[i];

		event->selected = event->whole_weight > 0 &&
				  (!chosen || event->key.name == chosen->key.name) &&
				  (!wanted || is_named(builder, i, wanted, exactly));
		if (event->selected)
			chosen = event;
	}
	return chosen;
}

static void list_unselected(const struct gp_text_builder *builder, char *list, size_t room_bytes)
{
	size_t used = 0;

	*list = '\0';
	for (size_t i = 0; i < builder->events.count && used < room_bytes; i++) {
		const struct gp_event *event = &builder->profile->events.items[i];

		if (!event->selected && event->whole_weight > 0)
			used += snprintf(list + used, room_bytes - used, "%s%s", used ? ", " : "",
					 builder->events.items[i].key.spelling);
	}
}

static int choose_event(struct gp_text_builder *builder)
{
	const char *wanted = builder->selection->event;
	const struct gp_event *chosen = select_events(builder, wanted, true);
	char others[1024];

	if (!chosen)
		chosen = select_events(builder, wanted, false);
	list_unselected(builder, others, sizeof(others));
	if (!chosen && !*others)
		return gp_fail_line(&builder->lines,
				    "the text ends without a sample; check the command that made it");
	if (!chosen)
		return gp_fail("%s: no event is named '%s'; choose from %s", builder->lines.name, wanted,
			       others);
	if (wanted || !*others)
		return 0;
	return gp_profile_note(builder->profile, "other-events",
			       "Percentages are of %s. The text also has %s: choose with --event.",
			       chosen->key.name, others);
}

static enum gp_phase phase_of_activity(uint16_t activity)
{
	switch (activity) {
	case GP_ACTIVITY_DRIVER_INIT:
	case GP_ACTIVITY_MODULE_LOAD:
		return GP_PHASE_INIT;
	case GP_ACTIVITY_LAUNCH:
	case GP_ACTIVITY_COPY:
	case GP_ACTIVITY_WAIT:
	case GP_ACTIVITY_FAULT_SERVICE:
	case GP_ACTIVITY_MIGRATION:
	case GP_ACTIVITY_EVICTION:
		return GP_PHASE_STEADY;
	case GP_ACTIVITY_DRIVER_TEARDOWN:
		return GP_PHASE_TEARDOWN;
	default:
		return GP_PHASE_UNKNOWN;
	}
}

static bool is_exit(const char *name)
{
	return gp_after_prefix(name, "do_exit") && gp_symbol_stem(name) == strlen("do_exit");
}

static int find_phases(uint8_t *phases, const struct gp_text_builder *builder)
{
	const struct gp_profile *profile = builder->profile;
	struct gp_activities activities = { 0 };
	int err = gp_activities_assign(&activities, profile, builder->selection->activities);

	for (uint32_t i = 0; !err && i < profile->frames.count; i++) {
		uint32_t caller = profile->frames.items[i].key.caller;

		if ((caller != GP_NONE && phases[caller] == GP_PHASE_EXIT) ||
		    is_exit(gp_frame_function(profile, i)->key.name))
			phases[i] = GP_PHASE_EXIT;
		else
			phases[i] = phase_of_activity(activities.of_stack[i].activity);
	}
	gp_activities_free(&activities);
	return err;
}

static int move_sample(struct gp_profile *profile, const struct gp_text_sample *sample, enum gp_phase phase)
{
	struct gp_sample_key key = { sample->key.thread, sample->key.stack, sample->key.event, phase };
	struct gp_sample_row *row = gp_table_get(&profile->samples, &key);

	if (!row)
		return gp_fail_memory();
	row->count += gp_measured(profile, GP_HAS_COUNTS) ? sample->count : 0;
	row->weight += sample->weight;
	if (sample->key.cpu == GP_NONE || !gp_measured(profile, GP_HAS_COUNTS) ||
	    !profile->events.items[key.event].selected)
		return 0;

	struct gp_cpu_row *cpu = gp_table_get(&profile->cpus, &(GP_KEY(&profile->cpus)){ sample->key.cpu });

	if (!cpu)
		return gp_fail_memory();
	cpu->samples += sample->count;
	return 0;
}

static int move_samples(struct gp_text_builder *builder)
{
	struct gp_profile *profile = builder->profile;
	uint8_t *phases = calloc(profile->frames.count + 1, sizeof(*phases));
	int err = phases ? find_phases(phases, builder) : gp_fail_memory();

	gp_each(sample, &builder->samples)
		if (!err && gp_selection_has_phase(builder->selection, phases[sample->key.stack]))
			err = move_sample(profile, sample, phases[sample->key.stack]);
	free(phases);
	return err;
}

int gp_text_finish(struct gp_text_builder *builder)
{
	int err = choose_event(builder);

	if (!err)
		err = check_filters(builder);
	if (!err)
		err = move_samples(builder);
	if (!err && !builder->profile->samples.count && !builder->profile->stated_totals.count)
		gp_warn("%s: the filters leave no sample", builder->lines.name);
	return err;
}
