#include "selftest/session.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/message.h"
#include "base/strings.h"
#include "base/unit_text.h"
#include "gp_clock.h"
#include "run/installation.h"

#define LOG_NAME "selftest.log"
#define TOOL_LIMIT_NS (10 * GP_SECOND)
/* Leaves room under 16 MB for the log, and for tar's own bytes. */
#define MOST_KEPT_BYTES 15000000

struct gp_path gp_path_in(const char *folder, const char *format, ...)
{
	struct gp_path path;
	int length = snprintf(path.text, sizeof(path.text), "%s/", folder);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path.text + length, sizeof(path.text) - length, format, arguments);
	va_end(arguments);
	return path;
}

/* The checks hold for the default settings. GPUPROF_SAMPLER stays, as the highest level to try. */
static void drop_settings(void)
{
	for (char **entry = environ; *entry;) {
		char name[64];

		snprintf(name, sizeof(name), "%.*s", (int)strcspn(*entry, "="), *entry);

		bool is_setting = !fnmatch("GPUPROF_*", name, 0) && getenv(name) &&
				  strcmp(name, "GPUPROF_SAMPLER") != 0 && strcmp(name, "GPUPROF_NVML") != 0 &&
				  strcmp(name, "GPUPROF_CUPTI") != 0;

		entry = is_setting && !unsetenv(name) ? environ : entry + 1;
	}
}

int gp_selftest_open(struct gp_selftest *test)
{
	char library[PATH_MAX];
	int err = gp_installation_find("gpuprof", test->gpuprof) ?: gp_installation_find_library(library);

	drop_settings();
	test->runs.name = "selftest";
	err = err ?: gp_installation_find("../libexec/gpuprof/selftest", test->jobs);
	err = err ?: gp_repeats_open(&test->runs, NULL);
	if (!err && (mkdir(gp_path_in(test->runs.temporary, GP_SELFTEST_KEPT).text, 0777) ||
		     !(test->log = fopen(gp_path_in(test->runs.temporary, GP_SELFTEST_KEPT "/" LOG_NAME).text,
					 "we"))))
		err = gp_fail("cannot write in %s: %s; set TMPDIR to another directory", test->runs.temporary,
			      strerror(errno));
	return err;
}

void gp_selftest_close(struct gp_selftest *test)
{
	if (test->log)
		fclose(test->log);
	gp_repeats_close(&test->runs);
}

uint64_t gp_selftest_time_left_ns(const struct gp_selftest *test)
{
	uint64_t now_ns = gp_now_ns();

	return !test->runs.interrupt && now_ns < test->deadline_ns ? test->deadline_ns - now_ns : 0;
}

static void print_line(struct gp_selftest *test, const char *start, const char *format, va_list arguments)
{
	char line[4096];

	vsnprintf(line, sizeof(line), format, arguments);

	char *clean = test->runs.interrupt ? NULL : gp_string_clean(line, strlen(line));

	if (clean) {
		printf("%s%s\n", start, clean);
		fprintf(test->log, "%s%s\n", start, clean);
		fflush(NULL);
	}
	free(clean);
}

void gp_selftest_print(struct gp_selftest *test, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_line(test, "", format, arguments);
	va_end(arguments);
}

void gp_selftest_mark(struct gp_selftest *test, enum gp_mark mark, const char *part, const char *check,
		      const char *format, ...)
{
	static const char *const words[GP_MARK_COUNT] = { "pass", "skip", "fail" };
	va_list arguments;
	char start[64];

	test->counts[mark]++;
	snprintf(start, sizeof(start), "%s  %-11s  %-8s  ", words[mark], part, check);
	va_start(arguments, format);
	print_line(test, start, format, arguments);
	va_end(arguments);
}

/* The last that is not blank, for the caller to free; or NULL. */
static char *last_line(const char *path)
{
	FILE *file = fopen(path, "re");
	char *line = NULL, *last = NULL;
	size_t capacity = 0;

	while (file && getline(&line, &capacity, file) > 0) {
		if (!line[strspn(line, " \t\r\n")])
			continue;
		free(last);
		last = strndup(line, strcspn(line, "\n"));
	}
	free(line);
	if (file)
		fclose(file);
	return last;
}

static void describe_end(struct gp_outcome *outcome, const struct gp_launch *launch)
{
	int status = outcome->run.wait_status;
	char *words = last_line(launch->log_path);
	char end[64];

	if (outcome->run.timed_out)
		snprintf(end, sizeof(end), "was still running after %s", TIME(launch->limit_ns));
	else if (WIFSIGNALED(status))
		snprintf(end, sizeof(end), "ended by signal %d, %s", WTERMSIG(status),
			 strsignal(WTERMSIG(status)));
	else
		snprintf(end, sizeof(end), "ended with status %d", WEXITSTATUS(status));
	snprintf(outcome->problem, sizeof(outcome->problem), "%s%s%.400s", end, words ? ": " : "",
		 words ? words : "");
	free(words);
}

static void run(struct gp_selftest *test, struct gp_launch launch, struct gp_outcome *outcome)
{
	json_decref(outcome->run.json);
	*outcome = (struct gp_outcome){ .problem = "could not be started" };
	if (test->runs.interrupt || launch.stdout_fd < 0 ||
	    gp_repeats_run_next(&test->runs, launch, &outcome->run))
		return;
	*outcome->problem = '\0';
	if (outcome->run.wait_status)
		describe_end(outcome, &launch);
}

void gp_selftest_run(struct gp_selftest *test, const char *name, struct gp_launch launch,
		     struct gp_outcome *outcome)
{
	struct gp_path recording = gp_path_in(test->runs.temporary, GP_SELFTEST_KEPT "/%s", name);
	struct gp_path out = gp_path_in(test->runs.temporary, GP_SELFTEST_KEPT "/%s.out", name);
	struct gp_path log = gp_path_in(test->runs.temporary, GP_SELFTEST_KEPT "/%s.err", name);

	launch.output = recording.text;
	launch.log_path = log.text;
	launch.stdout_fd = open(out.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	run(test, launch, outcome);
	if (launch.stdout_fd >= 0)
		close(launch.stdout_fd);

	char *line = last_line(out.text);

	outcome->run.json = line ? json_loads(line, 0, NULL) : NULL;
	free(line);
}

/* Its stdout goes to the descriptor, or with 0 becomes the outcome's JSON. */
static void run_tool(struct gp_selftest *test, char *const *command, int stdout_fd,
		     struct gp_outcome *outcome)
{
	struct gp_path log = gp_path_in(test->runs.temporary, "tool.err");
	struct gp_launch launch = { .command = command,
				    .recorder = GP_UNRECORDED,
				    .log_path = log.text,
				    .stdout_fd = stdout_fd,
				    .prints_json = !stdout_fd,
				    .limit_ns = TOOL_LIMIT_NS };

	run(test, launch, outcome);
}

void gp_selftest_ask(struct gp_selftest *test, char *const *arguments, struct gp_outcome *outcome)
{
	char *command[10] = { test->gpuprof };

	for (size_t i = 0; arguments[i]; i++)
		command[i + 1] = arguments[i];
	run_tool(test, command, 0, outcome);
	if (!*outcome->problem && !outcome->run.json)
		snprintf(outcome->problem, sizeof(outcome->problem), "printed no JSON");
}

/* nftw passes nothing of ours to its callback. */
static struct gp_selftest *packed_test;
static off_t kept_bytes;

static int keep_if_it_fits(const char *path, const struct stat *status, int kind, struct FTW *position)
{
	if (kind != FTW_F || !strcmp(path + position->base, LOG_NAME))
		return 0;
	if (kept_bytes + status->st_size <= MOST_KEPT_BYTES) {
		kept_bytes += status->st_size;
		return 0;
	}
	gp_selftest_print(packed_test, "Left out of the archive, for its size of %s: %s",
			  BYTES(status->st_size), path + strlen(packed_test->runs.temporary) + 1);
	return unlink(path);
}

int gp_selftest_pack(struct gp_selftest *test, int fd)
{
	char *const command[] = { "tar", "-czf", "-", "-C", test->runs.temporary, GP_SELFTEST_KEPT, NULL };
	struct gp_outcome outcome = { 0 };

	packed_test = test;
	nftw(gp_path_in(test->runs.temporary, GP_SELFTEST_KEPT).text, keep_if_it_fits, 8, FTW_PHYS);
	run_tool(test, command, fd, &outcome);
	return *outcome.problem ? gp_fail("cannot write the archive: tar %s", outcome.problem) : 0;
}
