#include "render/output.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/message.h"
#include "gp_format.h"

static int fail_to_write(const char *path)
{
	return gp_fail("cannot write %s: %s; choose another place", path, strerror(errno));
}

static bool holds_recording(const char *path)
{
	char magic[sizeof(GP_FILE_MAGIC) - 1];
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;
	bool matches = read(fd, magic, sizeof(magic)) == (ssize_t)sizeof(magic) &&
		       !memcmp(magic, GP_FILE_MAGIC, sizeof(magic));

	close(fd);
	return matches;
}

bool gp_is_same_file(const char *path, const char *other_path)
{
	struct stat one, other;

	return !stat(path, &one) && !stat(other_path, &other) && S_ISREG(one.st_mode) &&
	       one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

static mode_t new_file_mode(void)
{
	mode_t mask = umask(0);

	umask(mask);
	return 0666 & ~mask;
}

/* The partial file lies beside the final one, since rename does not cross file systems. */
static int open_partial(struct gp_output *output, mode_t mode)
{
	const char *slash = strrchr(output->final_path, '/');
	int directory_length = slash ? (int)(slash - output->final_path) + 1 : 0;
	char *path;

	if (asprintf(&path, "%.*s.gpuprof-XXXXXX", directory_length, output->final_path) < 0)
		return gp_fail_memory();

	int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0) {
		int err = fail_to_write(output->path);

		free(path);
		return err;
	}
	output->partial_path = path;
	/* Some file systems have no modes, and the result is worth having there too. */
	(void)fchmod(fd, mode);
	output->file = fdopen(fd, "w");
	if (output->file)
		return 0;
	close(fd);
	return gp_fail_memory();
}

int gp_output_open(struct gp_output *output, const char *path)
{
	struct stat status;

	*output = (struct gp_output){ .path = path };
	if (!path || !strcmp(path, "-") || !strcmp(path, "/dev/stdout")) {
		output->file = stdout;
		return 0;
	}
	bool exists = !stat(path, &status);

	if (exists && !S_ISREG(status.st_mode)) {
		output->file = fopen(path, "we");
		return output->file ? 0 : fail_to_write(path);
	}
	if (exists && holds_recording(path))
		return gp_fail("%s is a recording, which would be lost; choose another name", path);
	if (exists && access(path, W_OK))
		return fail_to_write(path);
	output->final_path = exists ? realpath(path, NULL) : strdup(path);
	if (!output->final_path)
		return fail_to_write(path);

	int err = open_partial(output, exists ? status.st_mode & 0777 : new_file_mode());

	return err ? gp_output_close(output, err) : 0;
}

int gp_output_close(struct gp_output *output, int err)
{
	if (output->file && output->file != stdout) {
		bool failed = ferror(output->file);

		if ((fclose(output->file) || failed) && !err)
			err = fail_to_write(output->path);
	}
	if (output->partial_path) {
		if (!err && rename(output->partial_path, output->final_path))
			err = fail_to_write(output->path);
		if (err)
			unlink(output->partial_path);
	}
	free(output->partial_path);
	free(output->final_path);
	*output = (struct gp_output){ 0 };
	return err;
}
