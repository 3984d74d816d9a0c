#include "output/directory.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "gp_clock.h"
#include "output/messages.h"

/* A collector needs a moment to notice that its program was killed, and then to finish. */
#define LIVE_PATIENCE_NS (60 * GP_MS)
#define FINISHING_PATIENCE_NS (5 * GP_SECOND)
#define LOCK_PATIENCE_NS (500 * GP_MS)
#define PAUSE_US 500

static const char *placeholder_value(const char *at, size_t length,
				     const struct gp_directory_request *request, char text[NAME_MAX])
{
	struct utsname system = { 0 };

	if (at[1] == 'q') {
		snprintf(text, NAME_MAX, "%.*s", (int)length - 4, at + 3);

		const char *value = gp_config_value(environ, text);

		if (!value)
			gp_messages_say("GPUPROF_OUTPUT names %s, which is not set; using 'unset'", text);
		return value ? value : "unset";
	}
	if (at[1] == 'h' && !uname(&system))
		snprintf(text, NAME_MAX, "%s", system.nodename);
	else
		snprintf(text, NAME_MAX, "%u", at[1] == 'p' ? (uint32_t)request->pid : request->rank.number);
	return at[1] == '%' ? "%" : text;
}

int gp_directory_expand(const struct gp_directory_request *request, char path[PATH_MAX])
{
	/* Leaves room for our own folders. */
	size_t room_bytes = PATH_MAX - 64;
	size_t used = 0;

	path[0] = '\0';
	for (const char *at = request->pattern ? request->pattern : "."; *at && used < room_bytes;) {
		size_t length = *at == '%' ? gp_config_placeholder_length(at) : 0;
		char text[NAME_MAX] = { *at };

		used += (size_t)snprintf(path + used, room_bytes - used, "%s",
					 length ? placeholder_value(at, length, request, text) : text);
		at += length ? length : 1;
	}
	return used < room_bytes ? 0 : -ENAMETOOLONG;
}

static bool names_rank(const char *pattern)
{
	for (const char *at = pattern; at && (at = strchr(at, '%')); at += gp_config_placeholder_length(at))
		if (at[1] == 'r')
			return true;
	return false;
}

static int open_with_parents(char *path)
{
	int cause = 0;

	for (char *at = path + 1; at[-1]; at++) {
		char kept = *at;

		if (kept && kept != '/')
			continue;
		*at = '\0';
		if (mkdir(path, 0777) && errno != EEXIST && errno != ENOENT)
			cause = errno;
		*at = kept;
	}
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd >= 0 ? fd : errno == ENOENT && cause ? -cause : -errno;
}

/* The names that we choose could be planted as links, unlike the one that the user gave. */
int gp_open_subfolder(int folder, const char *name)
{
	int fd = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat opened, named;

	/* With O_DIRECTORY, gVisor follows a link in spite of O_NOFOLLOW. */
	if (fd < 0 || (!fstat(fd, &opened) && !fstatat(folder, name, &named, AT_SYMLINK_NOFOLLOW) &&
		       opened.st_ino == named.st_ino && opened.st_dev == named.st_dev))
		return fd;
	close(fd);
	errno = ENOTDIR;
	return -1;
}

static int descend(struct gp_directory *directory, const char *name, bool must_be_new)
{
	if (mkdirat(directory->fd, name, 0777) && (errno != EEXIST || must_be_new))
		return -errno;
	int fd = gp_open_subfolder(directory->fd, name);
	int err = -errno;
	size_t length = strlen(directory->shown);

	if (!strcmp(directory->shown, "."))
		directory->shown[0] = '\0';
	else if (directory->shown[length - 1] != '/')
		gp_config_append(directory->shown, PATH_MAX, "/");
	gp_config_append(directory->shown, PATH_MAX, name);
	if (fd < 0)
		return err;
	close(directory->fd);
	directory->fd = fd;
	return 0;
}

static int take_own_folder(struct gp_directory *directory, pid_t pid)
{
	char name[32];

	snprintf(name, sizeof(name), "umon.%d", pid);

	int err = descend(directory, name, true);

	/* Containers, and other hosts of a shared file system, use the same process ids. */
	for (int number = 2; err == -EEXIST && number < 100000; number++) {
		snprintf(name, sizeof(name), "umon.%d-%d", pid, number);
		err = descend(directory, name, true);
	}
	return err;
}

/* Keeps two starting collectors apart. A program may hold this lock for its own ends, so the wait is short.
 */
static void lock_folder(int fd)
{
	uint64_t deadline_ns = gp_now_ns() + LOCK_PATIENCE_NS;

	while (flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK && gp_now_ns() < deadline_ns)
		usleep(PAUSE_US);
}

/* Returns with the folder locked. */
static enum gp_occupant wait_for_occupant(int fd)
{
	for (uint64_t start_ns = gp_now_ns();; usleep(PAUSE_US)) {
		lock_folder(fd);

		enum gp_occupant occupant = gp_earlier_find(fd);
		uint64_t patience_ns =
			occupant == GP_OCCUPANT_LIVE ? LIVE_PATIENCE_NS : FINISHING_PATIENCE_NS;

		if (occupant < GP_OCCUPANT_FINISHING || gp_now_ns() - start_ns > patience_ns)
			return occupant;
		flock(fd, LOCK_UN);
	}
}

/* Returns 0, a negative errno, or 1 with the reason why this folder cannot be had. */
static int take_folder(struct gp_directory *directory, const struct gp_writer_options *options,
		       struct gp_writer **writer, const char **reason)
{
	enum gp_occupant occupant = wait_for_occupant(directory->fd);
	int moved = 0;
	int result = 1;

	*reason = "another recording is being made in";
	if (occupant == GP_OCCUPANT_WITHOUT_CUDA || occupant == GP_OCCUPANT_WITH_CUDA)
		moved = gp_earlier_move(directory->fd, occupant);
	if (occupant == GP_OCCUPANT_FOREIGN)
		*reason = "a umon.out file that gpuprof cannot read is in";
	else if (moved < 0)
		*reason = "the last recording cannot be moved to umon.old in";
	else if (occupant < GP_OCCUPANT_FOREIGN)
		result = gp_writer_open(writer, options);
	flock(directory->fd, LOCK_UN);
	directory->moved_earlier = moved > 0;
	return result == -EEXIST ? 1 : result;
}

static int place_recording(struct gp_directory *directory, const struct gp_directory_request *request,
			   struct gp_writer_options *options, struct gp_writer **writer)
{
	char wanted[PATH_MAX];
	const char *reason = NULL;

	options->directory_fd = directory->fd;
	directory->is_kept_apart = request->keep_apart && gp_earlier_find(directory->fd) != GP_OCCUPANT_LIVE;

	int result = directory->is_kept_apart ? 1 : take_folder(directory, options, writer, &reason);

	if (result <= 0)
		return result;
	strcpy(wanted, directory->shown);
	result = take_own_folder(directory, request->pid);
	strcpy(directory->job_folder, directory->shown);
	options->directory_fd = directory->fd;
	if (!result)
		result = gp_writer_open(writer, options);
	if (!result && reason)
		gp_messages_say("%s '%s', so this one goes to '%s'", reason, wanted, directory->shown);
	return result;
}

int gp_directory_open(struct gp_directory *directory, const struct gp_directory_request *request,
		      struct gp_writer_options *options, struct gp_writer **writer)
{
	int err = gp_directory_expand(request, directory->shown);
	char rank_folder[32];

	directory->fd = err ? err : open_with_parents(directory->shown);
	err = directory->fd < 0 ? directory->fd : 0;
	strcpy(directory->job_folder, directory->shown);
	snprintf(rank_folder, sizeof(rank_folder), "rank-%u", request->rank.number);
	if (!err && request->rank.known && !names_rank(request->pattern))
		err = descend(directory, rank_folder, false);
	if (!err)
		err = place_recording(directory, request, options, writer);
	snprintf(directory->first_file, sizeof(directory->first_file),
		 options->single_file ? GP_FILE_NAME : GP_FILE_NAME ".%u", options->first_cpu);
	if ((err && strcmp(directory->shown, ".") != 0) || !realpath(directory->shown, directory->path))
		strcpy(directory->path, directory->shown);
	if (err) {
		gp_messages_say(
			"not recording: cannot write in '%.600s': %s; %s", directory->path, strerror(-err),
			err == -EMFILE ? "raise 'ulimit -Hn'" : "set GPUPROF_OUTPUT to another directory");
		if (directory->fd >= 0)
			close(directory->fd);
		directory->fd = -1;
	}
	return err;
}

void gp_directory_discard(const struct gp_directory *directory)
{
	const char *slash = strrchr(directory->shown, '/');
	int parent = openat(directory->fd, "..", O_PATH | O_CLOEXEC);

	if (parent < 0)
		return;
	if (!gp_earlier_remove(directory->fd))
		unlinkat(parent, slash ? slash + 1 : directory->shown, AT_REMOVEDIR);
	close(parent);
}
