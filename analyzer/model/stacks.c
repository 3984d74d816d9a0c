/* A profile's functions, source lines and frames. */
#include <fnmatch.h>

#include "base/units.h"
#include "model/profile.h"

const char *gp_code_kind_name(enum gp_code_kind kind)
{
	static const char *const names[] = { "program", "driver", "kernel", "label", "python" };

	return names[kind];
}

static bool is_driver_module(const char *module)
{
	static const char *const prefixes[] = { "libcuda.so", "libcudart", "libnvidia-",
						"libnvcuvid", "libcupti",  "libgpuprof-tracer" };

	for (size_t i = 0; i < GP_COUNT(prefixes); i++)
		if (!strncmp(module, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}

static uint32_t add_function(struct gp_profile *profile, const char *name, const char *module,
			     const char *script, enum gp_code_kind kind)
{
	GP_KEY(&profile->functions)
	key = { gp_strings_add(&profile->strings, name), gp_strings_add(&profile->strings, module), script };
	size_t count = profile->functions.count;
	struct gp_function *function =
		key.name && key.module ? gp_table_get(&profile->functions, &key) : NULL;

	if (!function)
		return GP_NONE;
	if (profile->functions.count > count) {
		function->kind = kind == GP_CODE_PROGRAM && is_driver_module(module) ? GP_CODE_DRIVER : kind;
		function->file = script;
	}
	return (uint32_t)(function - profile->functions.items);
}

uint32_t gp_profile_function(struct gp_profile *profile, const char *name, const char *module,
			     enum gp_code_kind kind)
{
	return add_function(profile, name, module, NULL, kind);
}

/* Every package has an __init__.py. */
static const char *short_path(const char *file)
{
	const char *name = strrchr(file, '/');

	if (name && !strcmp(name, "/__init__.py"))
		name = memrchr(file, '/', (size_t)(name - file));
	return name ? name + 1 : file;
}

uint32_t gp_profile_python_function(struct gp_profile *profile, const char *name, const char *file)
{
	const char *script = gp_strings_add(&profile->strings, file);

	return script ? add_function(profile, name, short_path(script), script, GP_CODE_PYTHON) : GP_NONE;
}

static bool is_installed(const char *file)
{
	static const char *const patterns[] = { "*/site-packages/*", "*/dist-packages/*", "*/lib*/python3*/*",
						"<frozen *",	     "/usr/include/*",	  "/usr/lib/*" };

	for (size_t i = 0; i < GP_COUNT(patterns); i++)
		if (!fnmatch(patterns[i], file, 0))
			return true;
	return false;
}

uint32_t gp_profile_line(struct gp_profile *profile, uint32_t function, const char *file, uint32_t number)
{
	struct gp_function *owner = &profile->functions.items[function];
	GP_KEY(&profile->lines) key = { gp_strings_add(&profile->strings, file), number, function };
	struct gp_code_line *line = key.file ? gp_table_get(&profile->lines, &key) : NULL;

	if (line && !line->label) {
		struct gp_sentence place =
			gp_sentence("%s:%u", gp_text_clip(short_path(key.file), 60).text, number);

		owner->file = owner->file ?: key.file;
		line->is_own = owner->kind != GP_CODE_DRIVER && !is_installed(key.file);
		line->place = gp_strings_add(&profile->strings, place.text);
		line->label = gp_strings_add(
			&profile->strings,
			gp_sentence("%s (%s)", gp_text_clip(owner->key.name, 120).text, place.text).text);
	}
	return line && line->place && line->label ? (uint32_t)(line - profile->lines.items) : GP_NONE;
}

static uint32_t add_frame(struct gp_profile *profile, uint32_t caller, uint32_t function, uint32_t line,
			  uint32_t drawn)
{
	struct gp_frame *frame =
		gp_table_get(&profile->frames, &(GP_KEY(&profile->frames)){ caller, function, line });

	if (!frame)
		return GP_NONE;
	uint32_t index = (uint32_t)(frame - profile->frames.items);

	frame->depth = caller == GP_NONE ? 1 : profile->frames.items[caller].depth + 1;
	frame->drawn = drawn == GP_NONE ? index : drawn;
	return index;
}

uint32_t gp_profile_frame_at(struct gp_profile *profile, uint32_t caller, uint32_t function, uint32_t line)
{
	uint32_t drawn_caller = caller == GP_NONE ? GP_NONE : profile->frames.items[caller].drawn;
	uint32_t drawn_line =
		line != GP_NONE && profile->functions.items[function].kind == GP_CODE_PYTHON ? line : GP_NONE;
	uint32_t drawn = add_frame(profile, drawn_caller, function, drawn_line, GP_NONE);

	return drawn == GP_NONE || (drawn_caller == caller && drawn_line == line)
		       ? drawn
		       : add_frame(profile, caller, function, line, drawn);
}

uint32_t gp_profile_frame(struct gp_profile *profile, uint32_t caller, uint32_t function)
{
	return gp_profile_frame_at(profile, caller, function, GP_NONE);
}

size_t gp_profile_stack(const struct gp_profile *profile, uint32_t stack, uint32_t *frames)
{
	size_t depth = stack == GP_NONE ? 0 : profile->frames.items[stack].depth;

	for (size_t i = depth; i--; stack = profile->frames.items[stack].key.caller)
		frames[i] = stack;
	return depth;
}
