#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/message.h"
#include "commands/commands.h"
#include "gp_containers.h"
#include "run/installation.h"

#define GP_COMMAND_ADDRESS(name) &gp_command_##name,
static const struct gp_command *const commands[] = { GP_COMMANDS(GP_COMMAND_ADDRESS) };

static void print_usage(FILE *out)
{
	fputs("Usage: gpuprof COMMAND [OPTION...] [ARGUMENT...]\n\n"
	      "Shows where a CUDA program's time went, from its start to its exit, without rebuilding it.\n\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < GP_COUNT(commands); i++)
		fprintf(out, "  %-8s  %s\n", commands[i]->name, commands[i]->summary);
	fputs("\nOptions:\n"
	      "  -h, --help  show this text; after a command, show that command's\n"
	      "  --library   show the path of libgpuprof.so, for LD_PRELOAD\n"
	      "  --version   show the version\n\n"
	      "Examples:\n"
	      "  LD_PRELOAD=libgpuprof.so ./app && gpuprof report\n"
	      "  LD_PRELOAD=$(gpuprof --library) python train.py\n"
	      "  gpuprof record -o run -- ./app && gpuprof check run 'init.wall < 500ms'\n",
	      out);
}

static bool asks_for_help(const char *argument)
{
	return !strcmp(argument, "-h") || !strcmp(argument, "--help");
}

static int run_command(const struct gp_command *command, int argc, char **argv)
{
	if (argc > 1 && asks_for_help(argv[1])) {
		fputs(command->help, stdout);
		return GP_EXIT_DONE;
	}
	if (argc > 1 && !strcmp(argv[1], "--version")) {
		puts("gpuprof " GP_VERSION);
		return GP_EXIT_DONE;
	}
	return command->run(argc, argv);
}

static int print_library(void)
{
	char path[PATH_MAX];

	if (gp_installation_find_library(path))
		return GP_EXIT_BAD_INPUT;
	puts(path);
	if (strpbrk(path, " :"))
		gp_warn("LD_PRELOAD cannot hold a space or a colon; move gpuprof to a path without");
	return GP_EXIT_DONE;
}

static int dispatch(int argc, char **argv)
{
	static char full_name[32];

	if (!strcmp(program_invocation_short_name, "uprofile")) {
		gp_message_set_program("uprofile");
		return run_command(&gp_command_uprofile, argc, argv);
	}
	if (argc < 2) {
		print_usage(stderr);
		return GP_EXIT_BAD_INPUT;
	}
	if (!strcmp(argv[1], "--version")) {
		puts("gpuprof " GP_VERSION);
		return GP_EXIT_DONE;
	}
	if (!strcmp(argv[1], "--library"))
		return print_library();

	bool is_help = asks_for_help(argv[1]) || !strcmp(argv[1], "help");

	if (is_help && argc == 2) {
		print_usage(stdout);
		return GP_EXIT_DONE;
	}
	const char *name = argv[is_help ? 2 : 1];

	for (size_t i = 0; i < GP_COUNT(commands); i++) {
		if (strcmp(name, commands[i]->name) != 0)
			continue;
		if (is_help) {
			fputs(commands[i]->help, stdout);
			return GP_EXIT_DONE;
		}
		/* getopt_long begins its messages with this. */
		snprintf(full_name, sizeof(full_name), "gpuprof %s", name);
		argv[1] = full_name;
		return run_command(commands[i], argc - 1, argv + 1);
	}
	gp_say("'%s' is not a command; 'gpuprof --help' lists them", name);
	return GP_EXIT_BAD_INPUT;
}

int main(int argc, char **argv)
{
	int status = dispatch(argc, argv);

	/* A reader that has seen enough, as head has, is no failure. */
	if ((fflush(stdout) || ferror(stdout)) && errno != EPIPE) {
		gp_say("cannot write the output: %s", strerror(errno));
		return GP_EXIT_BAD_INPUT;
	}
	return status;
}
