/* Hides CPython's own frames where Python's were read, so that a line's time stays with the line. */
#include <fnmatch.h>

#include "model/python.h"
#include "read/recording.h"

static const struct gp_rec_function *function_of(const struct gp_recording *recording, gp_id frame_id)
{
	const struct gp_rec_frame *frame = GP_ENTITY_AT(recording, frame_id, frame, FRAME);

	return frame ? GP_ENTITY_AT(recording, frame->function, function, FUNCTION) : NULL;
}

static bool is_python(const struct gp_rec_function *function)
{
	return function && function->entity.record.flags & GP_FUNCTION_PYTHON;
}

/* A Python frame follows the native one that runs it. */
void gp_interpreters_find(struct gp_recording *recording)
{
	bool has_python = false;

	gp_each(known, &recording->entities)
		has_python |= known->type == GP_REC_FUNCTION && is_python(gp_entity_record(recording, known));
	gp_each(known, &recording->entities) {
		if (!has_python || known->type != GP_REC_FRAME ||
		    !is_python(function_of(recording, known->key)))
			continue;
		const struct gp_rec_frame *frame = gp_entity_record(recording, known);
		const struct gp_rec_function *runner = function_of(recording, frame->caller);

		if (runner && runner->module)
			gp_recording_need(recording, gp_table_get(&recording->interpreters, &runner->module));
	}
}

/* A program with CPython linked into it has code of its own in that module. */
static bool is_cpythons(struct gp_recording *recording, const struct gp_rec_function *function,
			const char *name)
{
	const struct gp_rec_module *module =
		gp_table_find(&recording->interpreters, &function->module)
			? GP_ENTITY_AT(recording, function->module, module, MODULE)
			: NULL;

	return module &&
	       (!fnmatch("?(lib)python*", basename(gp_entity_text(recording, module->path)), FNM_EXTMATCH) ||
		!fnmatch("?(_)Py*", name, FNM_EXTMATCH));
}

enum gp_python_role gp_python_role(struct gp_recording *recording, const struct gp_rec_function *function,
				   uint32_t caller)
{
	if (!function || !recording->interpreters.count)
		return GP_PYTHON_SHOWN;

	const struct gp_profile *profile = recording->profile;
	const char *name = gp_entity_text(recording, function->name);

	if (is_python(function))
		return caller != GP_NONE &&
				       !strncmp(gp_entity_text(recording, function->file),
						"<frozen importlib", 17) &&
				       !gp_is_importer(name) && !gp_is_compiler(name)
			       ? GP_PYTHON_HIDDEN
			       : GP_PYTHON_SHOWN;
	/* Under -X perf, a trampoline has the name of the function that follows it. */
	if (!function->address && !strncmp(name, "py::", 4))
		return GP_PYTHON_HIDDEN;
	if (!is_cpythons(recording, function, name) ||
	    !fnmatch("@(_start|Py_Initialize*|Py_Finalize*)", name, FNM_EXTMATCH))
		return GP_PYTHON_SHOWN;

	const char *above = caller == GP_NONE ? "" : gp_frame_function(profile, caller)->key.name;

	if (gp_is_collector(name))
		return strcmp(above, GP_COLLECTOR_LABEL) != 0 ? GP_PYTHON_COLLECTOR : GP_PYTHON_HIDDEN;
	if (!strcmp(above, GP_INTERPRETER_LABEL))
		return GP_PYTHON_HIDDEN;
	for (; caller != GP_NONE; caller = profile->frames.items[caller].key.caller)
		if (gp_frame_function(profile, caller)->kind == GP_CODE_PYTHON)
			return GP_PYTHON_HIDDEN;
	return GP_PYTHON_INTERPRETER;
}
