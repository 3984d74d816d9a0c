/* gpuprof-collector launch [OPTION...] -- [STATISTIC...] [--] COMMAND [ARGUMENT...]
 *
 * Records a command from its exec on, for uprofile and stat. --preload is the command's whole
 * LD_PRELOAD, and --library says that ours is in it.
 * The descriptor of --result gets the command's process id at once, and at the end its wait status, the
 * recording's directory and the program's path, each ended by a NUL. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/commands/commands.h"
#include "daemon/daemon.h"
#include "events/statistics.h"
#include "gp_program.h"
#include "gp_session.h"

struct launch {
	struct gp_options options;
	const char *output;   /* a pattern */
	const char *preloads; /* or NULL */
	bool has_library;
	int result_fd;
	char *const *command;
	char program[PATH_MAX];
	char sampled_events[GP_COUNTER_COUNT][160];
};

__attribute__((format(printf, 2, 3))) static void say(const struct launch *launch, const char *format, ...)
{
	char message[2 * GP_EVENT_ERROR_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	fprintf(stderr, "%s: %s\n", launch->options.bucket_bits ? "uprofile" : "gpuprof", message);
}

#define fail(...) (say(__VA_ARGS__), -EINVAL)

static int parse_options(struct launch *launch, int argc, char **argv)
{
	static const struct option options[] = {
		{ "bits", required_argument, NULL, 'b' },
		{ "mode", required_argument, NULL, 'm' },
		{ "count", required_argument, NULL, 'c' },
		{ "output", required_argument, NULL, 'o' },
		{ "result", required_argument, NULL, 'r' },
		{ "kernel", no_argument, NULL, 'k' },
		{ "system", no_argument, NULL, 's' },
		{ "quiet", no_argument, NULL, 'q' },
		{ "preload", required_argument, NULL, 'p' },
		{ "library", no_argument, NULL, 'l' },
		{ 0 },
	};
	struct gp_options *chosen = &launch->options;
	uint32_t result_fd = 0;
	bool is_valid = true;

	for (int option; (option = getopt_long(argc, argv, "+", options, NULL)) != -1;) {
		if (option == 'b')
			is_valid &= gp_config_parse_number(optarg, 32, &chosen->bucket_bits);
		else if (option == 'm')
			is_valid &= gp_config_parse_mode(optarg, &chosen->mode);
		else if (option == 'r')
			is_valid &= gp_config_parse_number(optarg, INT_MAX, &result_fd);
		else if (option == 'c')
			chosen->events = optarg;
		else if (option == 'o')
			launch->output = optarg;
		else if (option == 'p')
			launch->preloads = optarg;
		launch->has_library |= option == 'l';
		chosen->kernel_only |= option == 'k';
		chosen->whole_machine |= option == 's';
		chosen->quiet |= option == 'q';
		is_valid &= option != '?';
	}
	launch->result_fd = (int)result_fd;
	launch->command = argv + optind;
	if (!is_valid || !*launch->command || result_fd <= STDERR_FILENO ||
	    fcntl(launch->result_fd, F_SETFD, FD_CLOEXEC))
		return fail(launch,
			    "'gpuprof-collector launch' is run by uprofile and 'gpuprof stat'; use those");
	return 0;
}

static bool is_program(const char *word)
{
	char path[PATH_MAX];

	return !gp_program_find(word, path);
}

static bool begins_command(char *const *words)
{
	const char *next = words[1];

	/* A name such as tsc may be both. It is a statistic only if a command can still follow. */
	if (is_program(words[0]))
		return !next || !gp_statistic_is_word(words[0]) ||
		       (strcmp(next, "--") != 0 && !is_program(next) && !gp_statistic_is_word(next));
	return (words[0][0] == '/' || words[0][0] == '.' || !next) && !gp_statistic_is_word(words[0]);
}

/* A -- after the command's name is the command's own. */
static size_t count_statistics(char *const *words)
{
	size_t count = 0;

	while (words[count] && strcmp(words[count], "--") != 0 && !begins_command(words + count))
		count++;
	return count;
}

/* The kernel takes perf events away from such a program, which would look as if it did nothing. */
static bool changes_privileges(const char *path)
{
	struct stat status;
	struct statvfs mount;

	if (stat(path, &status) || statvfs(path, &mount) || mount.f_flag & ST_NOSUID ||
	    prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
		return false;
	return (status.st_mode & S_ISUID && status.st_uid != geteuid()) ||
	       (status.st_mode & S_ISGID && status.st_gid != getegid());
}

static int find_program(struct launch *launch)
{
	const char *name = *launch->command;
	int err = name ? gp_program_find(name, launch->program) : 0;

	if (!name)
		return fail(launch, "name a command to profile, as in 'uprofile cycles ./app'");
	if (err == -ENOENT && !strchr(name, '/'))
		return fail(launch, "cannot run '%s': it is not in PATH; for a file here, begin with ./",
			    name);
	if (!err && !launch->options.whole_machine && changes_privileges(launch->program))
		return fail(
			launch,
			"'%s' is setuid or setgid, so the kernel would stop its counters; use a plain copy",
			name);
	return err ? fail(launch, "cannot run '%s': %s", name, strerror(-err)) : 0;
}

static int check_words(const struct launch *launch, char *const *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		char error[GP_EVENT_ERROR_BYTES];
		struct gp_event_spec spec;

		if (gp_statistic_is_word(words[i]))
			continue;
		gp_event_resolve(&spec, words[i], error);
		gp_event_spec_free(&spec);
		return fail(launch, "'%s' is neither a program nor a statistic: %s", words[i], error);
	}
	return 0;
}

static int choose_statistics(struct launch *launch)
{
	struct gp_statistic counters[GP_COUNTER_COUNT] = { 0 };
	char error[GP_EVENT_ERROR_BYTES];
	char *const *words = launch->command;
	size_t count = count_statistics(words);
	size_t sampled = 0;

	launch->command += count + (words[count] && !strcmp(words[count], "--"));
	if (check_words(launch, words, count))
		return -EINVAL;
	if (gp_statistics_assign(counters, words, count, error))
		return fail(launch, "%s", error);
	if (find_program(launch))
		return -EINVAL;
	for (size_t i = 0; i < GP_COUNTER_COUNT; i++)
		if (counters[i].word &&
		    gp_statistic_choose(&counters[i], launch->options.highest_level, error))
			return fail(launch, "%s", error);
	if (!strcmp(counters[0].event, counters[1].event))
		return fail(launch, "both counters would count %s; use 0disabled, or another statistic",
			    counters[0].event);
	for (size_t i = 0; i < GP_COUNTER_COUNT; i++) {
		if (!counters[i].word)
			continue;
		for (size_t note = 0; note < GP_COUNT(counters[i].notes); note++)
			if (counters[i].notes[note][0])
				say(launch, "%s", counters[i].notes[note]);
		snprintf(launch->sampled_events[i], sizeof(launch->sampled_events[i]), "%s@%" PRIu64,
			 counters[i].event, counters[i].period);
		launch->options.sampled_events[sampled++] = launch->sampled_events[i];
	}
	return 0;
}

static int check_level(const struct launch *launch)
{
	const struct gp_options *options = &launch->options;
	enum gp_level needed = options->whole_machine ? GP_LEVEL_SYSTEM
			       : options->kernel_only ? GP_LEVEL_KERNEL
						      : GP_LEVEL_USER;
	char error[GP_EVENT_ERROR_BYTES];

	if (options->highest_level < needed)
		return fail(launch, "this needs the %s level, and GPUPROF_SAMPLER is %s; unset it",
			    gp_level_name(needed), gp_level_name(options->highest_level));
	if (gp_statistics_check_level(needed, error))
		return needed == GP_LEVEL_USER
			       ? fail(launch, "%s. 'gpuprof record' works without perf events", error)
			       : fail(launch, "%s: %s", options->whole_machine ? "--system" : "--kernel",
				      error);
	return 0;
}

static void note_roaming(const struct launch *launch)
{
	cpu_set_t allowed;

	if (launch->options.mode == GP_MODE_ONE &&
	    (sched_getaffinity(0, sizeof(allowed), &allowed) || CPU_COUNT(&allowed) > 1))
		say(launch,
		    "-one profiles CPU %u alone, and the command may leave it; to pin it, "
		    "begin with 'taskset -c %u'",
		    launch->options.first_cpu, launch->options.first_cpu);
}

/* Sends back one byte when it waits, and then the errno of a failed exec. */
static _Noreturn void become_command(const struct launch *launch, int fd)
{
	char session[2 * sizeof(struct gp_session) + 2] = "";

	if (send(fd, "", 1, MSG_NOSIGNAL) != 1 || read(fd, session, sizeof(session) - 1) <= 0)
		_exit(127);
	if (launch->preloads)
		setenv("LD_PRELOAD", launch->preloads, 1);
	if (launch->has_library) {
		setenv(GP_SESSION_VARIABLE, session, 1);
		unsetenv("GPUPROF_OUTPUT");
	}
	execvp(launch->program, launch->command);

	int error_number = errno;

	send(fd, &error_number, sizeof(error_number), MSG_NOSIGNAL);
	_exit(127);
}

/* What is sent to the command's process group, even SIGKILL, must not cost the histogram. */
static void stand_apart(const struct launch *launch, pid_t command)
{
	dprintf(launch->result_fd, "%d%c", (int)command, 0);
	signal(SIGTTOU, SIG_IGN);
	setpgid(0, 0);
}

static const struct gp_run_mode *mode_of(const struct launch *launch)
{
	if (launch->options.bucket_bits)
		return launch->options.whole_machine ? &gp_mode_uprofile_machine : &gp_mode_uprofile;
	return launch->has_library ? &gp_mode_stat_with_library : &gp_mode_stat;
}

static int record(const struct launch *launch)
{
	struct sigaction inherited;
	char directory[PATH_MAX] = "";
	int error_number = 0;
	int status = 0;
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds))
		return fail(launch, "cannot start %s: %s", *launch->command, strerror(errno));
	/* With SIGCHLD ignored, the command's status would be thrown away. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &inherited);

	pid_t pid = fork();

	if (!pid) {
		sigaction(SIGCHLD, &inherited, NULL);
		close(fds[0]);
		become_command(launch, fds[1]);
	}
	int err = pid < 0 ? fail(launch, "cannot start %s: %s", *launch->command, strerror(errno)) : 0;

	close(fds[1]);
	/* What the child does on its way there must not count as the command's. */
	if (!err && read(fds[0], &(char){ 0 }, 1) != 1)
		err = fail(launch, "cannot start %s: its process ended at once", *launch->command);
	if (!err) {
		stand_apart(launch, pid);
		err = gp_collector_record(mode_of(launch), &launch->options, launch->output, pid,
					  launch->program, fds[0], directory);
	}
	shutdown(fds[0], SHUT_WR);
	while (pid > 0 && waitpid(pid, &status, 0) < 0 && errno == EINTR)
		;
	if (recv(fds[0], &error_number, sizeof(error_number), MSG_DONTWAIT) > 0)
		err = fail(launch, "cannot run '%s': %s", launch->program,
			   error_number == ENOENT ? "its interpreter or loader is missing"
						  : strerror(error_number));
	close(fds[0]);
	if (!err)
		dprintf(launch->result_fd, "%d%c%s%c%s%c", status, 0, directory, 0, launch->program, 0);
	return err;
}

int gp_collector_launch_main(int argc, char **argv)
{
	struct launch launch = { 0 };
	struct gp_options environment;

	gp_options_from_environment(&environment);
	launch.options = (struct gp_options){ .highest_level = environment.highest_level,
					      .mode = GP_MODE_ALL,
					      .first_cpu = (uint32_t)sched_getcpu() };

	int err = parse_options(&launch, argc, argv);

	if (!err && launch.options.bucket_bits)
		err = check_level(&launch);
	if (!err)
		err = launch.options.bucket_bits ? choose_statistics(&launch) : find_program(&launch);
	if (err)
		return 2;
	note_roaming(&launch);
	return record(&launch) ? 2 : 0;
}
