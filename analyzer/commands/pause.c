/* pause and resume: leave a request with each live recording, and wait until its collector has taken it. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/message.h"
#include "commands/commands.h"
#include "gp_session.h"
#include "read/ranks.h"

#define PATIENCE_NS (10 * GP_SECOND)

#define SHARED_HELP                                                                                       \
	"DIR is a recording's directory, or that of a job's ranks (default: the current one). Only the\n" \
	"recording's owner may ask. From then on, its --delay and --duration no longer apply.\n\n"        \
	"Examples:\n"

static const char pause_help[] =
	"Usage: gpuprof pause [DIR]\n\n"
	"Stops taking samples and waits in a recording that is being made. Calls, counters, phases and steps\n"
	"are still recorded, and stay exact.\n" SHARED_HELP "  gpuprof pause run\n";

static const char resume_help[] =
	"Usage: gpuprof resume [DIR]\n\n"
	"Takes samples and waits again, after 'gpuprof pause' or outside the time that --delay and --duration\n"
	"set.\n" SHARED_HELP "  gpuprof resume run && sleep 30 && gpuprof pause run\n";

struct request_path {
	char text[PATH_MAX];
};

static struct request_path request_for(const struct gp_recording_files *files, bool pauses)
{
	char name[GP_REQUEST_NAME_BYTES];
	struct request_path path;

	gp_request_file_name(name, &files->header, pauses);
	snprintf(path.text, sizeof(path.text), "%s/%s", files->path, name);
	return path;
}

static int check_live(const gp_recording_list *recordings, const char *path)
{
	bool has_live = false;
	struct stat status;

	gp_each(files, recordings) {
		if (!files->is_directory)
			return gp_fail("%s is a file; name the recording's directory", path);
		if (!stat(files->files.items[0].path, &status) && status.st_uid != geteuid())
			return gp_fail(
				"%s belongs to user %u, who alone may pause and resume it; run this as that user",
				files->path, status.st_uid);
		has_live |= files->is_live;
	}
	return has_live
		       ? 0
		       : gp_fail("%s is not being recorded: its program has ended; 'gpuprof report' reads it",
				 path);
}

static int ask(const struct gp_recording_files *files, bool pauses)
{
	int fd = open(request_for(files, pauses).text,
		      O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);

	if (fd < 0)
		return gp_fail("cannot leave the request in %s: %s; make that directory writable",
			       files->path, strerror(errno));
	close(fd);
	/* One that still waits must not undo this one. */
	unlink(request_for(files, !pauses).text);
	return 0;
}

static int await_answer(const struct gp_recording_files *files, bool pauses, uint64_t deadline_ns)
{
	while (!access(request_for(files, pauses).text, F_OK)) {
		if (gp_now_ns() > deadline_ns)
			return gp_fail(
				"the collector of %s has not answered; the request stays there, for when it does",
				files->path);
		usleep(10000);
	}
	return 0;
}

static int run(const struct gp_command *command, int argc, char **argv, bool pauses)
{
	gp_recording_list recordings = { 0 };

	if (gp_next_option(command, argc, argv, "", (const struct option[]){ { 0 } }) != -1 ||
	    argc > optind + 1) {
		gp_say("name one directory, as in 'gpuprof %s run'", command->name);
		return GP_EXIT_BAD_INPUT;
	}

	const char *path = argv[optind] ?: ".";
	int err = gp_recordings_find(&recordings, path, false) ?: check_live(&recordings, path);

	gp_each(files, &recordings)
		err = err ?: files->is_live ? ask(files, pauses) : 0;

	uint64_t deadline_ns = gp_now_ns() + PATIENCE_NS;

	gp_each(files, &recordings)
		err = err ?: files->is_live ? await_answer(files, pauses, deadline_ns) : 0;
	gp_recordings_free(&recordings);
	return err ? GP_EXIT_BAD_INPUT : GP_EXIT_DONE;
}

static int run_pause(int argc, char **argv)
{
	return run(&gp_command_pause, argc, argv, true);
}

static int run_resume(int argc, char **argv)
{
	return run(&gp_command_resume, argc, argv, false);
}

const struct gp_command gp_command_pause = { "pause", "stop sampling in a live recording", pause_help,
					     run_pause };
const struct gp_command gp_command_resume = { "resume", "sample again in a live recording", resume_help,
					      run_resume };
