#include <getopt.h>

#include "base/message.h"
#include "commands/commands.h"
#include "gp_config.h"
#include "run/installation.h"

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "require", required_argument, NULL, 'r' },
		{ 0 },
	};
	char *form = "text";
	char *required = NULL;
	enum gp_level level;

	for (int option; (option = gp_next_option(&gp_command_doctor, argc, argv, "", options)) != -1;) {
		if (option == 'j')
			form = "json";
		else if (option == 'r')
			required = optarg;
		else
			return GP_EXIT_BAD_INPUT;
	}
	if (optind < argc)
		gp_say("doctor looks at this machine, and takes no argument such as '%s'", argv[optind]);
	else if (required && !gp_config_parse_level(required, &level))
		gp_say("--require takes system, kernel, user or timer, not '%s'", required);
	else
		gp_become_collector((char *[]){ NULL, "doctor", form, required, NULL });
	return GP_EXIT_BAD_INPUT;
}

const struct gp_command gp_command_doctor = {
	.name = "doctor",
	.summary = "say which sampler level this machine allows, and how to get the next",
	.help = "Usage: gpuprof doctor [OPTION...]\n\n"
		"Tries what a recording would, and says which sampler level you get here (system, kernel, user or\n"
		"timer), why, and the setting or Docker flag for the next one. It changes nothing. Run it as the\n"
		"user, and in the container, that the program will run in.\n\n"
		"Options:\n"
		"  --json           print JSON\n"
		"  --require LEVEL  exit with status 1 if the level is below this one\n\n"
		"Examples:\n"
		"  gpuprof doctor\n"
		"  gpuprof doctor --require kernel\n",
	.run = run,
};
