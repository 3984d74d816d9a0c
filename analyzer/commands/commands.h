/* gpuprof's commands. Each is defined in the file of its name, and resume beside pause. */
#ifndef GP_COMMANDS_H
#define GP_COMMANDS_H
#include <getopt.h>

enum gp_exit_status {
	GP_EXIT_DONE = 0,
	GP_EXIT_CHECK_FAILED = 1,
	GP_EXIT_BAD_INPUT = 2
};

struct gp_command {
	const char *name;
	const char *summary; /* one line, for the list of commands */
	/* "Usage: ...", a description, sections of options, then "Examples:". The manual pages and the shell
	 * completion are made from it. */
	const char *help;
	int (*run)(int argc, char **argv); /* argv[0] is "gpuprof NAME"; returns the exit status */
};

/* As getopt_long. For -h and --help, it prints the command's help and exits. */
int gp_next_option(const struct gp_command *command, int argc, char **argv, const char *letters,
		   const struct option *options);

#define GP_COMMANDS(X) \
	X(record)      \
	X(top)         \
	X(pause)       \
	X(resume)      \
	X(report) X(compare) X(sweep) X(check) X(export) X(prof) X(stat) X(list) X(doctor) X(selftest)

#define GP_COMMAND_DECLARE(name) extern const struct gp_command gp_command_##name;
GP_COMMANDS(GP_COMMAND_DECLARE)
GP_COMMAND_DECLARE(uprofile) /* the same program, run under that name */
#undef GP_COMMAND_DECLARE

#endif
