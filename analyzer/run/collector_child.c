#include "run/collector_child.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/message.h"
#include "gp_clock.h"
#include "util/relay.h"

struct child {
	char *const *arguments;
	int answer_fd;
	bool answers_on_stdout;
	int interrupt;
};

static _Noreturn void become_collector(const struct child *child, const struct gp_relay *relay)
{
	gp_relay_restore(relay);
	if (child->answers_on_stdout)
		dup2(child->answer_fd, STDOUT_FILENO);
	gp_launch_become_collector(child->arguments);
	_exit(2);
}

/* The command, once the collector has named it. Its id stays taken until the collector is about to end. */
static pid_t signalled_process(const struct child *child, pid_t collector)
{
	char text[16] = "";

	if (child->answers_on_stdout || pread(child->answer_fd, text, sizeof(text) - 1, 0) <= 0)
		return collector;
	return (pid_t)strtol(text, NULL, 10);
}

/* Returns the wait status, or a negative errno after a message. */
static int run_child(struct child *child)
{
	struct gp_relay relay;
	int status = gp_relay_open(&relay);

	fflush(NULL);

	pid_t pid = status ? -1 : fork();

	if (!pid)
		become_collector(child, &relay);
	if (pid < 0)
		status = gp_fail("cannot start the collector: %s", strerror(status ? -status : errno));
	while (pid > 0 && !waitpid(pid, &status, WNOHANG)) {
		poll(&(struct pollfd){ .fd = relay.fd, .events = POLLIN }, 1, -1);
		gp_relay_pass_on(&relay, signalled_process(child, pid));
	}
	gp_relay_close(&relay);
	child->interrupt = relay.interrupt;
	if (status > 0 && WIFSIGNALED(status))
		return gp_fail("the collector ended with a signal: %s", strsignal(WTERMSIG(status)));
	return status;
}

/* Never one of the standard descriptors, which the command must find as they were. */
static int open_answer(void)
{
	int first = memfd_create("gpuprof-answer", MFD_CLOEXEC);
	int fd = first < 0 ? -1 : fcntl(first, F_DUPFD, STDERR_FILENO + 1);

	if (fd < 0)
		gp_say("cannot talk to the collector: %s", strerror(errno));
	if (first >= 0)
		close(first);
	return fd;
}

json_t *gp_collector_resolve(const char *events, const char *slots)
{
	char *const arguments[] = { "resolve", (char *)events, (char *)slots, NULL };
	struct child child = { arguments, open_answer(), true, 0 };

	if (child.answer_fd < 0)
		return NULL;
	int status = run_child(&child);
	json_t *answer = lseek(child.answer_fd, 0, SEEK_SET) ? NULL : json_loadfd(child.answer_fd, 0, NULL);
	json_t *list = json_incref(json_object_get(answer, "events"));

	if (!list && !status)
		gp_say("the collector's answer makes no sense; install gpuprof again");
	json_decref(answer);
	close(child.answer_fd);
	return list;
}

static int read_launch_answer(int fd, struct gp_launch_result *result, char program[PATH_MAX])
{
	char answer[2 * PATH_MAX + 64] = "";

	if (pread(fd, answer, sizeof(answer) - 4, 0) <= 0)
		return -EINVAL;
	const char *status = answer + strlen(answer) + 1;
	const char *directory = status + strlen(status) + 1;

	result->wait_status = (int)strtol(status, NULL, 10);
	result->recorded = true;
	snprintf(result->directory, sizeof(result->directory), "%.4095s", directory);
	snprintf(program, PATH_MAX, "%.4095s", directory + strlen(directory) + 1);
	return 0;
}

static size_t count_words(const char *const *words)
{
	size_t count = 0;

	while (words[count])
		count++;
	return count;
}

int gp_collector_launch(const char *const *options, char *const *words, struct gp_launch_result *result,
			char program[PATH_MAX])
{
	size_t option_count = count_words(options);
	size_t word_count = count_words((const char *const *)words);
	char **arguments = calloc(option_count + word_count + 4, sizeof(*arguments));
	char result_option[32];

	*result = (struct gp_launch_result){ 0 };
	if (!arguments)
		return gp_fail_memory();

	struct child child = { arguments, open_answer(), false, 0 };
	uint64_t start_ns = gp_now_ns();

	snprintf(result_option, sizeof(result_option), "--result=%d", child.answer_fd);
	arguments[0] = "launch";
	arguments[1] = result_option;
	memcpy(arguments + 2, options, option_count * sizeof(*options));
	arguments[2 + option_count] = "--";
	memcpy(arguments + 3 + option_count, words, word_count * sizeof(*words));

	int err = child.answer_fd < 0 || run_child(&child)
			  ? -EINVAL
			  : read_launch_answer(child.answer_fd, result, program);

	result->wall_ns = gp_now_ns() - start_ns;
	result->interrupt = child.interrupt;
	if (child.answer_fd >= 0)
		close(child.answer_fd);
	free(arguments);
	return err;
}
