/* A run's figures that come from its stacks: functions, chosen columns, and the driver's top stacks. */
#include <fnmatch.h>
#include <math.h>

#include "base/numbers.h"
#include "read/text/lines.h"
#include "read/text/symbols.h"
#include "study/measure.h"

#define DRIVER_STACK_COUNT 5

/* The functions that count as one: those of one name, or those that a column chooses. */
struct function_set {
	struct {
		const char *name;
	} key;
	double self_percent;
	double total_percent;
	size_t last_row; /* the last sample row counted in the total, plus 1 */
};

typedef GP_TABLE(struct function_set) set_table;

/* A bare address changes from run to run, and a compiler's suffix from build to build. */
static const char *common_name(struct gp_study *study, const struct gp_function *function)
{
	const char *name = function->key.name, *module = function->key.module;

	/* Python has a forward and a <module> in every file. */
	if (function->kind == GP_CODE_PYTHON)
		return gp_study_text(study, "%s (%s)", name, module);
	if (!gp_text_is_address(name, NULL))
		return gp_study_text(study, "%.*s", (int)gp_symbol_stem(name), name);
	if (gp_after_prefix(module, "[JIT]"))
		return gp_study_text(study, "[JIT]");
	return gp_study_text(study, *module == '[' ? "%s" : "[%s]", *module ? module : "unknown");
}

/* A sample counts once in a set's total, however many of its frames are in the set. */
static void share_out(const struct gp_profile *profile, const uint32_t *set_of, struct function_set *sets)
{
	for (size_t i = 0; i < profile->samples.count; i++) {
		const struct gp_sample_row *row = &profile->samples.items[i];
		double percent = gp_measure_percent(profile, row->key.event, row->weight);

		for (uint32_t frame = row->key.stack; frame != GP_NONE;
		     frame = profile->frames.items[frame].key.caller) {
			uint32_t index = set_of[profile->frames.items[frame].key.function];

			if (index == GP_NONE || sets[index].last_row == i + 1)
				continue;
			sets[index].last_row = i + 1;
			sets[index].total_percent +=
				gp_stack_is_bare_row(profile, row->key.stack) ? 0 : percent;
			sets[index].self_percent += frame == row->key.stack ? percent : 0;
		}
	}
}

/* A set has at least its self time, and the total that a text states for one of its functions. */
static void raise_totals(const struct gp_summary *summary, const uint32_t *set_of, struct function_set *sets)
{
	gp_each(function, &summary->functions) {
		uint32_t index = set_of[function->function];

		if (index != GP_NONE)
			sets[index].total_percent =
				fmax(fmax(sets[index].total_percent, sets[index].self_percent),
				     function->total_percent);
	}
}

static void measure_by_name(const struct gp_measurement *measurement, uint32_t *set_of)
{
	const struct gp_profile *profile = measurement->profile;
	set_table sets = { 0 };

	for (size_t i = 0; i < profile->functions.count; i++) {
		GP_KEY(&sets) key = { common_name(measurement->study, &profile->functions.items[i]) };
		const struct function_set *set = gp_table_get(&sets, &key);

		measurement->study->out_of_memory |= !set;
		set_of[i] = set ? (uint32_t)(set - sets.items) : GP_NONE;
	}
	if (sets.count) {
		share_out(profile, set_of, sets.items);
		raise_totals(measurement->summary, set_of, sets.items);
	}
	gp_each(set, &sets) {
		if (set->total_percent <= 0)
			continue;
		gp_measure_add(measurement, &gp_functions, set->key.name,
			       gp_schema_column(&gp_functions, "self_percent"), set->self_percent);
		gp_measure_add(measurement, &gp_functions, set->key.name,
			       gp_schema_column(&gp_functions, "total_percent"), set->total_percent);
	}
	gp_table_free(&sets);
}

static bool glob_takes(const char *glob, const char *name)
{
	return !strcmp(glob, name) || !fnmatch(glob, name, FNM_EXTMATCH);
}

/* As in the activity rules, a name also matches without its suffix, and without its parameters. */
static bool column_takes(const struct gp_study_column *column, const char *name)
{
	char stem[GP_MAX_NAME_BYTES + 1];

	snprintf(stem, sizeof(stem), "%s", name);
	gp_symbol_shorten(stem);
	if (glob_takes(column->glob, name) || glob_takes(column->glob, stem))
		return true;
	stem[strcspn(stem, "(")] = '\0';
	return glob_takes(column->glob, stem);
}

static void measure_column(const struct gp_measurement *measurement, const struct gp_study_column *column,
			   uint32_t *set_of)
{
	const struct gp_profile *profile = measurement->profile;
	struct function_set set = { 0 };

	for (size_t i = 0; i < profile->functions.count; i++)
		set_of[i] = column_takes(column, profile->functions.items[i].key.name) ? 0 : GP_NONE;
	share_out(profile, set_of, &set);
	raise_totals(measurement->summary, set_of, &set);
	gp_measure_add(measurement, &gp_chosen_section, column->name,
		       gp_schema_column(&gp_chosen_section, gp_chosen_metric(column)),
		       column->is_total ? set.total_percent : set.self_percent);
}

void gp_measure_functions(const struct gp_measurement *measurement)
{
	uint32_t *set_of = calloc(measurement->profile->functions.count + 1, sizeof(*set_of));

	if (!set_of) {
		measurement->study->out_of_memory = true;
		return;
	}
	measure_by_name(measurement, set_of);
	gp_each(column, &measurement->study->columns)
		measure_column(measurement, column, set_of);
	free(set_of);
}

static bool is_driver_stack(const struct gp_measurement *measurement, uint32_t stack)
{
	const struct gp_profile *profile = measurement->profile;
	const struct gp_frame_activity *facts = &measurement->summary->rules.of_stack[stack];

	if (facts->activity < GP_ACTIVITY_APPLICATION || facts->polling_firmware)
		return true;
	for (; stack != GP_NONE; stack = profile->frames.items[stack].key.caller) {
		const struct gp_function *function = gp_frame_function(profile, stack);

		if (function->kind == GP_CODE_DRIVER ||
		    (function->kind == GP_CODE_KERNEL &&
		     !fnmatch("@(uvm|nv|nvidia)_*", function->key.name, FNM_EXTMATCH)))
			return true;
	}
	return false;
}

/* The length of a name without its suffix and its C++ parameters. */
static int short_length(const char *name)
{
	size_t length = gp_symbol_stem(name);

	if (!length || name[length - 1] != ')')
		return (int)length;
	for (size_t at = length, depth = 0; --at;) {
		depth += name[at] == ')';
		if (name[at] == '(' && !--depth)
			return (int)(name[at - 1] == ' ' ? length : at);
	}
	return (int)length;
}

/* Frames without a name tell a reader nothing, so each stretch of them becomes its module, if known. */
static const char *describe_stack(const struct gp_measurement *measurement, uint32_t stack, uint32_t *frames)
{
	size_t depth = gp_profile_stack(measurement->profile, stack, frames), size_bytes;
	const char *unnamed_module = NULL, *described = "";
	char *text = NULL;
	FILE *out = open_memstream(&text, &size_bytes);

	for (size_t i = 0; out && i < depth; i++) {
		const struct gp_function *function = gp_frame_function(measurement->profile, frames[i]);
		const char *name = function->key.name, *module = function->key.module;
		bool is_unnamed = gp_text_is_address(name, NULL) || gp_text_offset(name);

		if (!is_unnamed)
			fprintf(out, "%.*s" GP_FRAME_END, short_length(name), name);
		else if (*module ? module != unnamed_module : i + 1 == depth)
			fprintf(out, *module == '[' ? "%s" GP_FRAME_END : "[%s]" GP_FRAME_END,
				*module ? module : "unknown");
		unnamed_module = is_unnamed ? module : NULL;
	}
	if (out && !fclose(out))
		described = gp_study_text(measurement->study, "%s", text);
	else
		measurement->study->out_of_memory = true;
	free(text);
	return described;
}

static int by_falling_percent(const void *left, const void *right)
{
	const struct gp_driver_stack *a = left, *b = right;

	return a->percent != b->percent ? GP_ORDER(b->percent, a->percent)
					: strcmp(a->key.frames, b->key.frames);
}

/* In a report with stacks, a lone function stands for all of its stacks that perf left out. */
static bool is_left_out(const struct gp_profile *profile, uint32_t stack)
{
	if (!gp_stack_is_bare_row(profile, stack))
		return false;
	gp_each(frame, &profile->frames)
		if (frame->depth > 1)
			return true;
	return false;
}

void gp_measure_driver_stacks(const struct gp_measurement *measurement)
{
	const struct gp_profile *profile = measurement->profile;
	const struct gp_activities *rules = &measurement->summary->rules;
	__typeof__(measurement->run->driver_stacks) *stacks = &measurement->run->driver_stacks;
	uint32_t *frames = malloc(GP_MAX_STACK_DEPTH * sizeof(*frames));

	measurement->study->out_of_memory |= !frames;
	gp_each(row, &profile->samples) {
		uint32_t stack = row->key.stack;
		double percent = gp_measure_percent(profile, row->key.event, row->weight);

		if (!frames || percent <= 0 || stack == GP_NONE || !is_driver_stack(measurement, stack) ||
		    is_left_out(profile, stack))
			continue;

		GP_KEY(stacks)
		key = { describe_stack(measurement, stack, frames),
			gp_study_text(measurement->study, "%s",
				      rules->names.items[rules->of_stack[stack].activity]) };
		struct gp_driver_stack *known = gp_table_get(stacks, &key);

		if (known)
			known->percent += percent;
		measurement->study->out_of_memory |= !known;
	}
	free(frames);
	gp_vec_sort(stacks, by_falling_percent);
	if (stacks->count > DRIVER_STACK_COUNT)
		stacks->count = DRIVER_STACK_COUNT;
}
