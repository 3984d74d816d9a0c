#include "util/launch.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/message.h"
#include "gp_clock.h"
#include "gp_containers.h"
#include "gp_program.h"
#include "util/observer.h"
#include "util/relay.h"
#include "util/target.h"

#define LIBRARY_NAME "libgpuprof.so"
#define FILES_PATIENCE_NS (30 * GP_SECOND)
/* The rest of a pipeline, say, ends just after the command. */
#define STRAGGLER_PATIENCE_NS (300 * GP_MS)

struct setting {
	const char *variable;
	const char *flag;
	const char *value;
};

#define SETTING_COUNT 9

struct plan {
	const struct gp_launch *launch;
	struct setting settings[SETTING_COUNT];
	char output[2 * PATH_MAX];
	char library[PATH_MAX];
	char program[PATH_MAX];
	int log_fd;
	struct gp_observer observer;
	struct gp_relay relay;
};

static int find_part(const char *relative, char path[PATH_MAX])
{
	char wanted[PATH_MAX + 64] = "";
	char *slash = readlink("/proc/self/exe", wanted, PATH_MAX - 1) > 0 ? strrchr(wanted, '/') : NULL;

	if (!slash)
		return gp_fail("cannot find gpuprof's own folder; mount /proc");
	strcpy(slash + 1, relative);
	if (!realpath(wanted, path))
		return gp_fail("cannot find %s: %s; build or install gpuprof again", wanted, strerror(errno));
	return 0;
}

int gp_launch_find_library(char path[PATH_MAX])
{
	return find_part("../lib/" LIBRARY_NAME, path);
}

int gp_launch_find_collector(char path[PATH_MAX])
{
	return find_part(GP_COLLECTOR_PATH, path);
}

int gp_launch_become_collector(char *const *arguments)
{
	char path[PATH_MAX];
	size_t count = 0;
	int err = gp_launch_find_collector(path);

	while (arguments[count])
		count++;
	char **words = err ? NULL : calloc(count + 2, sizeof(*words));

	if (!words)
		return err ? err : gp_fail_memory();
	words[0] = path;
	memcpy(words + 1, arguments, count * sizeof(*words));
	fflush(NULL);
	execv(path, words);
	err = gp_fail("cannot run %s: %s; build or install gpuprof again", path, strerror(errno));
	free(words);
	return err;
}

static const char *output_pattern(struct plan *plan)
{
	const char *output = plan->launch->output;
	char *end = plan->output;

	if (!output || !plan->launch->literal_output)
		return output;
	for (size_t i = 0; output[i] && i < PATH_MAX - 1; i++) {
		if (output[i] == '%')
			*end++ = '%';
		*end++ = output[i];
	}
	return plan->output;
}

static int check_settings(struct plan *plan)
{
	const struct gp_launch *launch = plan->launch;
	const struct setting settings[SETTING_COUNT] = {
		{ "GPUPROF_OUTPUT", "--output", output_pattern(plan) },
		{ "GPUPROF_FREQ", "--freq", launch->frequency },
		{ "GPUPROF_EVENTS", "--events", launch->events },
		{ "GPUPROF_MODE", "--mode", launch->mode },
		{ "GPUPROF_SAMPLER", "--sampler", launch->sampler },
		{ "GPUPROF_ACTIVITIES", "--activities", launch->activities },
		{ "GPUPROF_RANKS", "--ranks", launch->ranks },
		{ "GPUPROF_SYSTEM", "--system", launch->whole_machine ? "1" : NULL },
		{ "GPUPROF_QUIET", "--quiet", launch->quiet ? "1" : NULL },
	};

	memcpy(plan->settings, settings, sizeof(settings));
	for (const struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++) {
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

static void append_to_variable(const char *name, const char *item)
{
	const char *items = gp_config_value(environ, name);
	char *joined = NULL;

	if (asprintf(&joined, "%s%s%s", items ? items : "", items ? ":" : "", item) >= 0)
		setenv(name, joined, 1);
	free(joined);
}

/* A second copy of the library, from another installation, would record everything twice. */
static void drop_our_preloads(void)
{
	const char *preloads = getenv("LD_PRELOAD");
	char *copy = preloads ? strdup(preloads) : NULL;
	char *rest = NULL;

	if (!copy)
		return;
	unsetenv("LD_PRELOAD");
	for (char *item = strtok_r(copy, ": ", &rest); item; item = strtok_r(NULL, ": ", &rest))
		if (strcmp(basename(item), LIBRARY_NAME) != 0)
			append_to_variable("LD_PRELOAD", item);
	free(copy);
}

static void set_environment(struct plan *plan)
{
	for (const char *const *variable = plan->launch->variables; variable && *variable; variable++)
		putenv((char *)*variable);
	for (size_t i = 0; i < SETTING_COUNT; i++)
		if (plan->settings[i].value)
			setenv(plan->settings[i].variable, plan->settings[i].value, 1);
	unsetenv(GP_SESSION_VARIABLE);
	setenv(GP_OBSERVER_VARIABLE, plan->observer.address, 1);
	drop_our_preloads();
	if (!strchr(plan->library, ' ')) {
		append_to_variable("LD_PRELOAD", plan->library);
		return;
	}
	/* LD_PRELOAD cannot quote a space, which the search path may hold. */
	*strrchr(plan->library, '/') = '\0';
	append_to_variable("LD_LIBRARY_PATH", plan->library);
	append_to_variable("LD_PRELOAD", LIBRARY_NAME);
}

/* Sends back the errno of a failed exec. */
static _Noreturn void become_command(struct plan *plan, int failure_fd)
{
	set_environment(plan);
	if (plan->log_fd >= 0) {
		dup2(plan->log_fd, STDOUT_FILENO);
		dup2(plan->log_fd, STDERR_FILENO);
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	} else if (plan->launch->stdout_to_stderr) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
	}
	gp_relay_restore(&plan->relay);
	execvp(plan->program, plan->launch->command);

	int error_number = errno;

	send(failure_fd, &error_number, sizeof(error_number), MSG_NOSIGNAL);
	_exit(127);
}

/* Returns its process id, or a negative errno. */
static pid_t start_command(struct plan *plan)
{
	int error_number = 0;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;
	fflush(NULL);

	pid_t pid = fork();

	if (!pid)
		become_command(plan, ends[1]);
	error_number = pid < 0 ? errno : 0;
	close(ends[1]);
	if (pid > 0 && read(ends[0], &error_number, sizeof(error_number)) > 0)
		waitpid(pid, NULL, 0);
	close(ends[0]);
	return error_number ? -error_number : pid;
}

static void wait_for_files(struct plan *plan)
{
	uint64_t start_ns = gp_now_ns();

	/* A signal that comes now means that the user has waited enough. */
	int interrupt = plan->relay.interrupt;

	plan->relay.interrupt = 0;
	gp_observer_listen(&plan->observer, plan->relay.fd, 0);
	while (plan->observer.count && !plan->relay.interrupt &&
	       gp_now_ns() - start_ns < (gp_observer_awaits_files(&plan->observer) ? FILES_PATIENCE_NS
										   : STRAGGLER_PATIENCE_NS)) {
		gp_observer_listen(&plan->observer, plan->relay.fd, 20);
		gp_relay_pass_on(&plan->relay, 0);
	}
	if (interrupt)
		plan->relay.interrupt = interrupt;
}

static bool is_unchosen_rank(const struct gp_launch *launch)
{
	const char *chosen = launch->ranks ? launch->ranks : gp_config_value(environ, "GPUPROF_RANKS");
	struct gp_rank rank = gp_config_rank(environ);

	return chosen && rank.known && !gp_config_ranks_hold(chosen, rank.number);
}

static int run(struct plan *plan, struct gp_launch_result *result)
{
	const char *name = plan->launch->command[0];
	const char *obstacle = gp_target_obstacle(plan->program);

	if (obstacle)
		gp_warn("'%s' runs unrecorded: it is %s", name, obstacle);
	uint64_t start_ns = gp_now_ns();
	pid_t pid = start_command(plan);

	if (pid < 0) {
		gp_say("cannot run '%s': %s", name,
		       pid == -ENOENT ? "its interpreter or loader is missing" : strerror(-pid));
		return pid;
	}
	while (!waitpid(pid, &result->wait_status, WNOHANG)) {
		gp_observer_listen(&plan->observer, plan->relay.fd, -1);
		gp_relay_pass_on(&plan->relay, pid);
	}
	result->wall_ns = gp_now_ns() - start_ns;
	wait_for_files(plan);
	result->recorded = plan->observer.directory[0];
	result->live = plan->observer.count;
	memcpy(result->directory, plan->observer.directory, PATH_MAX);
	if (!plan->observer.has_heard && !obstacle && !is_unchosen_rank(plan->launch))
		gp_warn("nothing was recorded: '%s' started no collector", name);
	return 0;
}

static int prepare(struct plan *plan)
{
	const struct gp_launch *launch = plan->launch;
	int err = check_settings(plan);

	if (!err)
		err = gp_launch_find_library(plan->library);
	if (err)
		return err;
	if (strchr(plan->library, ':'))
		return gp_fail("cannot preload %s, whose path holds a colon; install gpuprof elsewhere",
			       plan->library);
	err = gp_program_find(launch->command[0], plan->program);
	if (err) {
		bool was_searched = err == -ENOENT && !strchr(launch->command[0], '/');

		gp_say("cannot run '%s': %s", launch->command[0],
		       was_searched ? "it is not in PATH; for a file here, begin with ./" : strerror(-err));
		return err;
	}
	if (launch->log_path &&
	    (plan->log_fd =
		     open(launch->log_path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600)) < 0)
		return gp_fail("cannot write '%s': %s", launch->log_path, strerror(errno));
	return 0;
}

int gp_launch_run(const struct gp_launch *launch, struct gp_launch_result *result)
{
	struct plan plan = { .launch = launch, .log_fd = -1, .observer.socket = -1 };
	int err = prepare(&plan);

	*result = (struct gp_launch_result){ 0 };
	if (err)
		return err;
	err = gp_relay_open(&plan.relay);
	if (!err)
		err = gp_observer_open(&plan.observer);
	if (err)
		gp_say("cannot start '%s': %s; check the limits that 'ulimit -a' shows", launch->command[0],
		       strerror(-err));
	else
		err = run(&plan, result);
	gp_observer_close(&plan.observer);
	gp_relay_close(&plan.relay);
	result->interrupt = plan.relay.interrupt;
	if (plan.log_fd >= 0)
		close(plan.log_fd);
	return err;
}

int gp_launch_shell_status(int wait_status)
{
	return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int gp_launch_end_like(int wait_status)
{
	sigset_t fatal;

	if (WIFSIGNALED(wait_status)) {
		/* Our core dump would replace the command's. */
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
		fflush(NULL);
		signal(WTERMSIG(wait_status), SIG_DFL);
		sigemptyset(&fatal);
		sigaddset(&fatal, WTERMSIG(wait_status));
		sigprocmask(SIG_UNBLOCK, &fatal, NULL);
		raise(WTERMSIG(wait_status));
	}
	return gp_launch_shell_status(wait_status);
}
