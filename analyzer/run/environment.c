#include "run/environment.h"

#include <stdio.h>

#include "base/message.h"
#include "gp_containers.h"
#include "gp_session.h"
#include "run/installation.h"

static const char *output_pattern(struct gp_environment *environment, const struct gp_launch *launch)
{
	const char *output = launch->output;
	char *end = environment->output;

	for (size_t i = 0; output && output[i] && end < environment->output + 2 * PATH_MAX - 2; i++) {
		if (output[i] == '%' && launch->literal_output)
			*end++ = '%';
		*end++ = output[i];
	}
	return output ? environment->output : NULL;
}

static int plan_settings(struct gp_environment *environment, const struct gp_launch *launch)
{
	const struct gp_setting settings[GP_COUNT(environment->settings)] = {
		{ "GPUPROF_OUTPUT", "--output", output_pattern(environment, launch) },
		{ "GPUPROF_FREQ", "--freq", launch->frequency },
		{ "GPUPROF_EVENTS", "--events", launch->events },
		{ "GPUPROF_MODE", "--mode", launch->mode },
		{ "GPUPROF_SAMPLER", "--sampler", launch->sampler },
		{ "GPUPROF_ACTIVITIES", "--activities", launch->activities },
		{ "GPUPROF_RANKS", "--ranks", launch->ranks },
		{ "GPUPROF_GPU", "--gpu", launch->gpu },
		{ "GPUPROF_DELAY", "--delay", launch->delay },
		{ "GPUPROF_DURATION", "--duration", launch->duration },
		{ "GPUPROF_MAX_SIZE", "--max-size", launch->max_size },
		{ "GPUPROF_SYSTEM", "--system", launch->whole_machine ? "1" : NULL },
		{ "GPUPROF_PYTHON", "--no-python", launch->no_python ? "0" : NULL },
		{ "GPUPROF_QUIET", "--quiet", launch->quiet ? "1" : NULL },
	};

	memcpy(environment->settings, settings, sizeof(settings));
	for (const struct gp_setting *setting = settings; setting < settings + GP_COUNT(settings);
	     setting++) {
		const char *allowed =
			setting->value ? gp_config_objection(setting->variable, setting->value) : NULL;

		if (allowed)
			return gp_fail("%s takes %s, not '%s'", setting->flag, allowed, setting->value);
		if (setting->value && !setting->value[0])
			return gp_fail("%s has an empty value; give it one, or leave it out", setting->flag);
	}
	if (launch->activities && access(launch->activities, R_OK))
		return gp_fail("cannot read the rules in '%s': %s", launch->activities, strerror(errno));
	return 0;
}

/* The others' preloads, and then library if there is one. A second copy of ours, from another installation,
 * would record everything twice. */
static int plan_preloads(struct gp_environment *environment, const char *library)
{
	char *others = strdup(getenv("LD_PRELOAD") ?: ""), *rest = NULL;
	size_t size_bytes;
	FILE *list = others ? open_memstream(&environment->preloads, &size_bytes) : NULL;

	for (char *item = list ? strtok_r(others, ": ", &rest) : NULL; item;
	     item = strtok_r(NULL, ": ", &rest))
		if (strcmp(basename(item), GP_LIBRARY_NAME) != 0)
			fprintf(list, "%s%s", ftell(list) ? ":" : "", item);
	free(others);
	if (list && *library)
		fprintf(list, "%s%s", ftell(list) ? ":" : "", library);
	return !list || fclose(list) ? gp_fail_memory() : 0;
}

int gp_environment_plan(struct gp_environment *environment, const struct gp_launch *launch)
{
	const char *folders = gp_config_value(environ, "LD_LIBRARY_PATH");
	char library[PATH_MAX] = "";
	int err = plan_settings(environment, launch);

	if (!err && (launch->recorder == GP_BY_LIBRARY || launch->recorder == GP_BY_BOTH))
		err = gp_installation_find_library(library);
	if (!err && strchr(library, ':'))
		err = gp_fail("cannot preload %s, whose path holds a colon; install gpuprof elsewhere",
			      library);
	if (err || !strchr(library, ' '))
		return err ?: plan_preloads(environment, library);
	/* LD_PRELOAD cannot quote a space, which the search path may hold. */
	*strrchr(library, '/') = '\0';
	if (asprintf(&environment->search_path, "%s%s%s", folders ?: "", folders ? ":" : "", library) >= 0)
		return plan_preloads(environment, GP_LIBRARY_NAME);
	environment->search_path = NULL;
	return gp_fail_memory();
}

void gp_environment_free(struct gp_environment *environment)
{
	free(environment->preloads);
	free(environment->search_path);
}

void gp_environment_apply(const struct gp_environment *environment, enum gp_recorder recorder,
			  const char *observer)
{
	if (environment->search_path)
		setenv("LD_LIBRARY_PATH", environment->search_path, 1);
	unsetenv("LD_PRELOAD");
	/* A collector that starts the command gets the rest as options, and runs under no preload itself. */
	if (recorder == GP_BY_COLLECTOR || recorder == GP_BY_BOTH)
		return;
	unsetenv(GP_SESSION_VARIABLE);
	setenv("LD_PRELOAD", environment->preloads, 1);
	if (recorder == GP_UNRECORDED)
		return;
	setenv(GP_OBSERVER_VARIABLE, observer, 1);
	for (size_t i = 0; i < GP_COUNT(environment->settings); i++)
		if (environment->settings[i].value)
			setenv(environment->settings[i].variable, environment->settings[i].value, 1);
}
