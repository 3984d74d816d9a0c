#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gp_containers.h"
#include "output/directory.h"

#define OLD_FOLDER "umon.old"

struct file_name {
	char text[32];
};

typedef GP_VEC(struct file_name) file_names;

static bool is_recording_name(const char *name)
{
	const char *rest = name + strlen(GP_FILE_NAME);

	_Static_assert(sizeof(GP_FILE_NAME) == sizeof(GP_REWRITE_NAME), "the rest begins at one place");
	/* A collector that was killed while it made room leaves the second kind. */
	if ((strncmp(name, GP_FILE_NAME, strlen(GP_FILE_NAME)) != 0 &&
	     strncmp(name, GP_REWRITE_NAME, strlen(GP_REWRITE_NAME)) != 0) ||
	    strlen(name) >= sizeof(struct file_name))
		return false;
	return !*rest || (*rest == '.' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

static int list_files(int folder, file_names *names)
{
	int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	int err = listing ? 0 : -errno;

	for (const struct dirent *entry; listing && !err && (entry = readdir(listing));) {
		if (!is_recording_name(entry->d_name))
			continue;
		struct file_name *name = gp_vec_push(names);

		if (name)
			strcpy(name->text, entry->d_name);
		else
			err = -ENOMEM;
	}
	if (listing)
		closedir(listing);
	else if (fd >= 0)
		close(fd);
	return err;
}

static bool is_finishing(int fd)
{
	struct gp_chunk_header chunk;
	uint32_t flags = 0;

	for (off_t at = sizeof(struct gp_file_header);
	     pread(fd, &chunk, sizeof(chunk), at) == sizeof(chunk) && chunk.magic == GP_CHUNK_MAGIC;
	     at += (off_t)sizeof(chunk) + chunk.stored_bytes)
		flags = chunk.flags;
	return flags & (GP_CHUNK_FINISHING | GP_CHUNK_LAST);
}

static enum gp_occupant examine(int folder, const char *name)
{
	static const enum gp_occupant of_kind[] = { [GP_FILE_FOREIGN] = GP_OCCUPANT_FOREIGN,
						    [GP_FILE_WITHOUT_CUDA] = GP_OCCUPANT_WITHOUT_CUDA,
						    [GP_FILE_WITH_CUDA] = GP_OCCUPANT_WITH_CUDA };
	struct stat status;

	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW))
		return GP_OCCUPANT_NONE;
	/* A link holds nothing itself, and is moved without being followed. */
	if (!S_ISREG(status.st_mode))
		return S_ISLNK(status.st_mode) ? GP_OCCUPANT_WITHOUT_CUDA : GP_OCCUPANT_FOREIGN;

	int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	enum gp_occupant occupant = GP_OCCUPANT_WITHOUT_CUDA;

	if (fd < 0)
		return GP_OCCUPANT_FOREIGN;
	if (flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK)
		occupant = is_finishing(fd) ? GP_OCCUPANT_FINISHING : GP_OCCUPANT_LIVE;
	else if (!fstat(fd, &status) && !status.st_nlink)
		occupant = GP_OCCUPANT_LIVE; /* its collector has just replaced it */
	else if (status.st_size)
		occupant = of_kind[gp_file_classify(fd)];
	close(fd);
	return occupant;
}

enum gp_occupant gp_earlier_find(int folder)
{
	file_names names = { 0 };
	enum gp_occupant found = list_files(folder, &names) ? GP_OCCUPANT_FOREIGN : GP_OCCUPANT_NONE;

	gp_each(name, &names) {
		enum gp_occupant occupant = examine(folder, name->text);

		found = occupant > found ? occupant : found;
	}
	gp_vec_free(&names);
	return found;
}

/* To the folder to, or away if that is -1. */
static int move_files(int from, int to)
{
	file_names names = { 0 };
	int err = list_files(from, &names);

	gp_each(name, &names)
		if (!err &&
		    (to < 0 ? unlinkat(from, name->text, 0) : renameat(from, name->text, to, name->text)))
			err = -errno;
	gp_vec_free(&names);
	return err;
}

int gp_earlier_remove(int folder)
{
	return move_files(folder, -1);
}

int gp_earlier_move(int folder, enum gp_occupant occupant)
{
	if (mkdirat(folder, OLD_FOLDER, 0777) && errno != EEXIST)
		return -errno;
	int old = gp_open_subfolder(folder, OLD_FOLDER);

	if (old < 0)
		return -errno;
	enum gp_occupant older = gp_earlier_find(old);
	int result;

	if (older > GP_OCCUPANT_WITH_CUDA)
		result = -EEXIST;
	else if (older > occupant)
		result = gp_earlier_remove(folder);
	else if (!(result = gp_earlier_remove(old)) && !(result = move_files(folder, old)))
		result = 1;
	close(old);
	return result;
}
