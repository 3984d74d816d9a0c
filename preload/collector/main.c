#include <stdio.h>

#include "daemon/commands/commands.h"
#include "gp_containers.h"

#define GP_COMMAND_ENTRY(name) { #name, gp_collector_##name##_main },

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
} commands[] = { GP_COLLECTOR_COMMANDS(GP_COMMAND_ENTRY) };

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < GP_COUNT(commands); i++)
		if (!strcmp(argv[1], commands[i].name))
			return commands[i].run(argc - 1, argv + 1);
	fputs("gpuprof-collector " GP_VERSION
	      " is started by libgpuprof.so and by gpuprof; see 'gpuprof --help'\n",
	      stderr);
	return 2;
}
