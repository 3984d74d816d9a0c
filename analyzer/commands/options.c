/* Gives every command --help, wherever an option may stand. */
#include <stdio.h>
#include <stdlib.h>

#include "commands/commands.h"

#define MOST_OPTIONS 48

int gp_next_option(const struct gp_command *command, int argc, char **argv, const char *letters,
		   const struct option *options)
{
	struct option known[MOST_OPTIONS + 2] = { { "help", no_argument, NULL, 'h' } };
	char known_letters[64];

	for (size_t i = 0; i < MOST_OPTIONS && options[i].name; i++)
		known[i + 1] = options[i];
	snprintf(known_letters, sizeof(known_letters), "%sh", letters);

	int option = getopt_long(argc, argv, known_letters, known, NULL);

	if (option != 'h')
		return option;
	fputs(command->help, stdout);
	exit(GP_EXIT_DONE);
}
