/* Turns a recording's frames into the profile's, as they are first used. */
#include "model/python.h"
#include "read/recording.h"

static uint32_t need_index(struct gp_recording *recording, uint32_t index)
{
	gp_recording_need(recording, index == GP_NONE ? NULL : recording);
	return index;
}

static uint32_t add_function(struct gp_recording *recording, const struct gp_rec_function *function)
{
	const struct gp_rec_module *module = GP_ENTITY_AT(recording, function->module, module, MODULE);
	const char *name = gp_entity_string(recording, function->name);
	const char *path = module ? gp_entity_text(recording, module->path) : "";
	uint16_t flags = function->entity.record.flags;
	enum gp_code_kind kind = GP_CODE_PROGRAM;

	if (flags & GP_FUNCTION_PYTHON)
		return gp_profile_python_function(recording->profile, name ? name : "[unknown]",
						  gp_entity_text(recording, function->file));
	if (flags & GP_FUNCTION_CALL)
		kind = GP_CODE_DRIVER;
	else if (module && module->entity.record.flags & GP_MODULE_KERNEL)
		kind = GP_CODE_KERNEL;
	else if (flags & GP_FUNCTION_LABEL || !name)
		kind = GP_CODE_LABEL;

	uint32_t index = gp_profile_function(recording->profile, name ? name : "[unknown]",
					     strrchr(path, '/') ? strrchr(path, '/') + 1 : path, kind);

	if (index != GP_NONE && flags & GP_FUNCTION_CALL)
		recording->profile->functions.items[index].is_call = true;
	if (index != GP_NONE && flags & GP_FUNCTION_INLINED)
		recording->profile->functions.items[index].is_inlined = true;
	return index;
}

/* Damage can take a function's definition and leave its uses. */
static uint32_t function_of(struct gp_recording *recording, gp_id id)
{
	struct gp_known_entity *known = gp_entity_find(recording, id, GP_REC_FUNCTION);

	if (!known)
		return need_index(recording,
				  gp_profile_function(recording->profile, "[unknown]", "", GP_CODE_LABEL));
	if (!known->index)
		known->index =
			need_index(recording, add_function(recording, gp_entity_record(recording, known))) +
			1;
	return known->index - 1;
}

static uint32_t add_frame(struct gp_recording *recording, uint32_t caller, gp_id function_id)
{
	const struct gp_rec_function *rec = GP_ENTITY_AT(recording, function_id, function, FUNCTION);
	enum gp_python_role role = gp_python_role(recording, rec, caller);
	uint32_t function =
		role == GP_PYTHON_SHOWN ? function_of(recording, function_id)
		: role == GP_PYTHON_HIDDEN
			? GP_NONE
			: need_index(recording,
				     gp_profile_function(recording->profile,
							 role == GP_PYTHON_COLLECTOR ? GP_COLLECTOR_LABEL
										     : GP_INTERPRETER_LABEL,
							 "", GP_CODE_LABEL));
	uint32_t line = GP_NONE;

	if (role == GP_PYTHON_HIDDEN)
		return caller;
	if (role == GP_PYTHON_SHOWN && rec && rec->file && rec->line && !recording->reading->error)
		line = need_index(recording,
				  gp_profile_line(recording->profile, function,
						  gp_entity_text(recording, rec->file), rec->line));
	if (caller != GP_NONE && recording->profile->frames.items[caller].depth >= GP_MAX_STACK_DEPTH &&
	    !recording->reading->error)
		recording->reading->error = gp_fail(
			"%s: a stack is past the limit of 16,384 frames; gpuprof writes none, so record again",
			recording->file->path);
	if (recording->reading->error)
		return GP_NONE;
	return need_index(recording, gp_profile_frame_at(recording->profile, caller, function, line));
}

uint32_t gp_entity_stack(struct gp_recording *recording, gp_id id)
{
	struct gp_known_entity *known = gp_entity_find(recording, id, GP_REC_FRAME);
	uint32_t stack;

	/* A caller's id is below its callee's, which rules out loops. */
	for (recording->unresolved_frames.count = 0; known && !known->index;) {
		const struct gp_rec_frame *frame = gp_entity_record(recording, known);
		gp_id *unresolved = gp_recording_need(recording, gp_vec_push(&recording->unresolved_frames));

		if (!unresolved)
			return GP_NONE;
		*unresolved = id;
		known = frame->caller < id ? gp_entity_find(recording, frame->caller, GP_REC_FRAME) : NULL;
		id = frame->caller;
	}
	if (known)
		stack = known->index - 1;
	else
		stack = id || !recording->unresolved_frames.count ? add_frame(recording, GP_NONE, 0)
								  : GP_NONE;
	while (recording->unresolved_frames.count && !recording->reading->error) {
		id = recording->unresolved_frames.items[--recording->unresolved_frames.count];
		known = gp_entity_find(recording, id, GP_REC_FRAME);
		stack = add_frame(recording, stack, GP_ENTITY_AT(recording, id, frame, FRAME)->function);
		known->index = stack + 1;
	}
	return stack;
}
