#include "run/launch.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/message.h"
#include "gp_clock.h"
#include "gp_containers.h"
#include "gp_program.h"
#include "run/environment.h"
#include "run/installation.h"
#include "run/observer.h"
#include "run/relay.h"
#include "run/target.h"

#define FILES_PATIENCE_NS (30 * GP_SECOND)
/* The rest of a pipeline, say, ends just after the command. */
#define STRAGGLER_PATIENCE_NS (300 * GP_MS)
/* A killed process that is stuck in a driver may never end. */
#define KILLED_PATIENCE_NS (5 * GP_SECOND)

struct plan {
	const struct gp_launch *launch;
	struct gp_launch_result *result;
	bool is_through_collector;
	struct gp_environment environment;
	GP_VEC(char *) words; /* of the child, which is the command or the collector */
	char result_option[32];
	int log_fd;
	int answer_fd; /* takes the JSON, or what the collector tells of the command */
	struct gp_observer observer;
	struct gp_relay relay;
};

static int add_words(struct plan *plan, char *const *words)
{
	for (; *words; words++) {
		if (!gp_vec_push(&plan->words))
			return gp_fail_memory();
		plan->words.items[plan->words.count - 1] = *words;
	}
	return 0;
}

#define ADD_WORDS(plan, ...) add_words(plan, (char *[]){ __VA_ARGS__, NULL })

static int plan_collector(struct plan *plan)
{
	int err = gp_installation_find_collector(plan->result->program);

	snprintf(plan->result_option, sizeof(plan->result_option), "--result=%d", plan->answer_fd);
	err = err ?: ADD_WORDS(plan, plan->result->program, "launch", plan->result_option, "--quiet");
	if (!err && plan->launch->output)
		err = ADD_WORDS(plan, "--output", plan->environment.output);
	if (!err && *plan->environment.preloads)
		err = ADD_WORDS(plan, "--preload", plan->environment.preloads);
	if (!err && plan->launch->recorder == GP_BY_BOTH)
		err = ADD_WORDS(plan, "--library");
	return err ?: add_words(plan, plan->launch->collector_options) ?: ADD_WORDS(plan, "--");
}

static int find_program(const char *name, char path[PATH_MAX])
{
	int err = gp_program_find(name, path);

	if (err == -ENOENT && !strchr(name, '/'))
		gp_say("cannot run '%s': it is not in PATH; for a file here, begin with ./", name);
	else if (err)
		gp_say("cannot run '%s': %s", name, strerror(-err));
	return err;
}

/* Never one of the standard descriptors, which the command must find as they were. */
static int open_answer(struct plan *plan)
{
	int first = memfd_create("gpuprof-answer", MFD_CLOEXEC);

	plan->answer_fd = first < 0 ? -1 : fcntl(first, F_DUPFD, STDERR_FILENO + 1);

	int err = plan->answer_fd < 0 ? gp_fail("cannot talk to the collector: %s", strerror(errno)) : 0;

	if (first >= 0)
		close(first);
	return err;
}

static int prepare(struct plan *plan)
{
	const struct gp_launch *launch = plan->launch;
	int err = gp_environment_plan(&plan->environment, launch);

	if (!err && (plan->is_through_collector || launch->prints_json))
		err = open_answer(plan);
	if (!err)
		err = plan->is_through_collector ? plan_collector(plan)
						 : find_program(*launch->command, plan->result->program);
	err = err ?: add_words(plan, launch->command);
	if (!err && !gp_vec_push(&plan->words))
		err = gp_fail_memory();
	if (!err && launch->log_path &&
	    (plan->log_fd =
		     open(launch->log_path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600)) < 0)
		err = gp_fail("cannot write '%s': %s", launch->log_path, strerror(errno));
	return err;
}

/* Sends back the errno of a failed exec. */
static _Noreturn void become_child(const struct plan *plan, int failure_fd)
{
	int stdout_fd = plan->launch->prints_json ? plan->answer_fd : plan->launch->stdout_fd;

	gp_environment_apply(&plan->environment, plan->launch->recorder, plan->observer.address);
	if (plan->log_fd >= 0) {
		dup2(plan->log_fd, STDOUT_FILENO);
		dup2(plan->log_fd, STDERR_FILENO);
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	}
	if (stdout_fd)
		dup2(stdout_fd, STDOUT_FILENO);
	gp_relay_restore(&plan->relay);
	execvp(plan->result->program, plan->words.items);

	int error_number = errno;

	send(failure_fd, &error_number, sizeof(error_number), MSG_NOSIGNAL);
	_exit(127);
}

/* Returns its process id, or a negative errno. */
static pid_t start_child(const struct plan *plan)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;
	fflush(NULL);

	pid_t pid = fork();

	if (!pid)
		become_child(plan, ends[1]);

	int error_number = pid < 0 ? errno : 0;

	close(ends[1]);
	if (pid > 0 && read(ends[0], &error_number, sizeof(error_number)) > 0)
		waitpid(pid, NULL, 0);
	close(ends[0]);
	return error_number ? -error_number : pid;
}

/* A collector names the command once it has started it, and keeps that id taken until it is about to end. */
static pid_t command_pid(const struct plan *plan, pid_t child)
{
	char text[16] = "";

	if (!plan->is_through_collector || pread(plan->answer_fd, text, sizeof(text) - 1, 0) <= 0)
		return child;
	return (pid_t)strtol(text, NULL, 10);
}

static void wait_for_child(struct plan *plan, pid_t child)
{
	struct gp_launch_result *result = plan->result;
	uint64_t limit_ns = plan->launch->limit_ns;

	while (!waitpid(child, &result->wait_status, WNOHANG)) {
		uint64_t elapsed_ns = gp_now_ns() - result->start_ns;

		if (limit_ns && elapsed_ns > limit_ns) {
			result->timed_out = true;
			result->wait_status = W_EXITCODE(0, SIGKILL);
			if (kill(child, SIGKILL) || elapsed_ns > limit_ns + KILLED_PATIENCE_NS)
				break;
		}
		gp_observer_listen(&plan->observer, plan->relay.fd, limit_ns ? 100 : -1);
		gp_relay_pass_on(&plan->relay, command_pid(plan, child));
	}
	result->wall_ns = gp_now_ns() - result->start_ns;
}

static void wait_for_files(struct plan *plan)
{
	uint64_t start_ns = gp_now_ns();
	uint64_t patience_ns = plan->launch->limit_ns ? KILLED_PATIENCE_NS : FILES_PATIENCE_NS;

	/* A signal that comes now means that the user has waited enough. */
	int interrupt = plan->relay.interrupt;

	plan->relay.interrupt = 0;
	gp_observer_listen(&plan->observer, plan->relay.fd, 0);
	while (plan->observer.count && !plan->relay.interrupt &&
	       gp_now_ns() - start_ns <
		       (gp_observer_awaits_files(&plan->observer) ? patience_ns : STRAGGLER_PATIENCE_NS)) {
		gp_observer_listen(&plan->observer, plan->relay.fd, 20);
		gp_relay_pass_on(&plan->relay, 0);
	}
	if (interrupt)
		plan->relay.interrupt = interrupt;
	plan->result->recorded = plan->observer.directory[0];
	plan->result->live = plan->observer.count;
	memcpy(plan->result->directory, plan->observer.directory, PATH_MAX);
}

int gp_launch_check_collector(int wait_status)
{
	if (WIFSIGNALED(wait_status))
		gp_say("the collector ended with a signal: %s", strsignal(WTERMSIG(wait_status)));
	return wait_status ? -EINVAL : 0;
}

/* The command's id, its wait status, the recording's directory and the program's path, each ended by a NUL.
 */
static int take_collectors_answer(int fd, struct gp_launch_result *result)
{
	char answer[2 * PATH_MAX + 64] = "";

	if (gp_launch_check_collector(result->wait_status) || pread(fd, answer, sizeof(answer) - 4, 0) <= 0)
		return -EINVAL;
	const char *status = answer + strlen(answer) + 1;
	const char *directory = status + strlen(status) + 1;

	result->wait_status = (int)strtol(status, NULL, 10);
	result->recorded = true;
	snprintf(result->directory, PATH_MAX, "%.4095s", directory);
	snprintf(result->program, PATH_MAX, "%.4095s", directory + strlen(directory) + 1);
	return 0;
}

static bool is_unchosen_rank(const struct gp_launch *launch)
{
	const char *chosen = launch->ranks ? launch->ranks : gp_config_value(environ, "GPUPROF_RANKS");
	struct gp_rank rank = gp_config_rank(environ);

	return chosen && rank.known && !gp_config_ranks_hold(chosen, rank.number);
}

static int run(struct plan *plan)
{
	struct gp_launch_result *result = plan->result;
	const char *name = *plan->words.items;
	bool is_by_library = plan->launch->recorder == GP_BY_LIBRARY;
	const char *obstacle = is_by_library ? gp_target_obstacle(result->program) : NULL;

	if (obstacle)
		gp_warn("'%s' runs unrecorded: it is %s", name, obstacle);
	result->start_ns = gp_now_ns();

	pid_t child = start_child(plan);

	if (child < 0) {
		gp_say("cannot run '%s': %s", name,
		       child == -ENOENT ? "its interpreter or loader is missing" : strerror(-child));
		return child;
	}
	wait_for_child(plan, child);
	if (plan->is_through_collector)
		return take_collectors_answer(plan->answer_fd, result);
	if (plan->launch->prints_json && !lseek(plan->answer_fd, 0, SEEK_SET))
		result->json = json_loadfd(plan->answer_fd, 0, NULL);
	wait_for_files(plan);
	if (is_by_library && !plan->observer.has_heard && !obstacle && !is_unchosen_rank(plan->launch))
		gp_warn("nothing was recorded: '%s' started no collector", name);
	return 0;
}

static int relay_and_run(struct plan *plan)
{
	int err = gp_relay_open(&plan->relay);

	if (!err && plan->launch->recorder == GP_BY_LIBRARY)
		err = gp_observer_open(&plan->observer);
	if (err)
		gp_say("cannot start '%s': %s; check the limits that 'ulimit -a' shows",
		       *plan->launch->command, strerror(-err));
	err = err ?: run(plan);
	gp_observer_close(&plan->observer);
	gp_relay_close(&plan->relay);
	plan->result->interrupt = plan->relay.interrupt;
	return err;
}

int gp_launch_run(const struct gp_launch *launch, struct gp_launch_result *result)
{
	struct plan plan = {
		.launch = launch,
		.result = result,
		.is_through_collector = launch->recorder == GP_BY_COLLECTOR || launch->recorder == GP_BY_BOTH,
		.log_fd = -1,
		.answer_fd = -1,
		.observer.socket = -1,
	};

	*result = (struct gp_launch_result){ 0 };

	int err = prepare(&plan) ?: relay_and_run(&plan);

	if (plan.log_fd >= 0)
		close(plan.log_fd);
	if (plan.answer_fd >= 0)
		close(plan.answer_fd);
	gp_vec_free(&plan.words);
	gp_environment_free(&plan.environment);
	return err;
}

int gp_launch_end_like(int wait_status)
{
	int number = WTERMSIG(wait_status);
	sigset_t fatal;

	if (!WIFSIGNALED(wait_status))
		return WEXITSTATUS(wait_status);
	/* Our core dump would replace the command's. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	fflush(NULL);
	signal(number, SIG_DFL);
	sigemptyset(&fatal);
	sigaddset(&fatal, number);
	sigprocmask(SIG_UNBLOCK, &fatal, NULL);
	raise(number);
	return 128 + number;
}
