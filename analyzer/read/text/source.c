#include "read/text/source.h"

#include <archive.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gp_program.h"
#include "read/text/lines.h"

#define PERF_MAGIC "PERFILE2"

struct source {
	const char *name;
	struct archive *archive;
	const char *block; /* what is left of the latest */
	size_t block_bytes;
	pid_t perf;
	int perf_output;
};

static int fail_unpacking(const struct source *source)
{
	return gp_fail("cannot read %s: %s; copy it again", source->name,
		       archive_error_string(source->archive) ?: "its compressed data is cut short");
}

static int fill_block(struct source *source)
{
	la_int64_t offset;
	int status = source->block_bytes
			     ? ARCHIVE_OK
			     : archive_read_data_block(source->archive, (const void **)&source->block,
						       &source->block_bytes, &offset);

	return status == ARCHIVE_OK || status == ARCHIVE_EOF ? 0 : fail_unpacking(source);
}

static ssize_t read_unpacked(void *context, char *to, size_t size_bytes)
{
	struct source *source = context;

	if (fill_block(source)) {
		errno = GP_READ_HAS_SAID_WHY;
		return -1;
	}
	size_bytes = size_bytes < source->block_bytes ? size_bytes : source->block_bytes;
	if (size_bytes) {
		memcpy(to, source->block, size_bytes);
		source->block += size_bytes;
		source->block_bytes -= size_bytes;
	}
	return (ssize_t)size_bytes;
}

static ssize_t read_perf(void *context, char *to, size_t size_bytes)
{
	struct source *source = context;
	ssize_t got = TEMP_FAILURE_RETRY(read(source->perf_output, to, size_bytes));
	int status = 0;

	if (got > 0 || !source->perf)
		return got;
	TEMP_FAILURE_RETRY(waitpid(source->perf, &status, 0));
	source->perf = 0;
	if (!got && !status)
		return 0;
	gp_say("'perf script' failed on %s; run it where the data was recorded, and give its text",
	       source->name);
	errno = GP_READ_HAS_SAID_WHY;
	return -1;
}

static int close_source(void *context)
{
	struct source *source = context;

	archive_read_free(source->archive);
	if (source->perf > 0 && !kill(source->perf, SIGKILL))
		waitpid(source->perf, NULL, 0);
	if (source->perf_output >= 0)
		close(source->perf_output);
	free(source);
	return 0;
}

static FILE *open_source(struct source **source, const char *name, cookie_read_function_t *reader)
{
	FILE *text =
		(*source = malloc(sizeof(**source)))
			? fopencookie(*source, "r", (cookie_io_functions_t){ reader, .close = close_source })
			: NULL;

	if (text) {
		**source = (struct source){ .name = name, .perf_output = -1 };
	} else {
		free(*source);
		(void)gp_fail_memory();
	}
	return text;
}

static int start_perf(struct source *source, const char *path)
{
	char perf[PATH_MAX];
	int ends[2];

	if (gp_program_find("perf", perf))
		return gp_fail("%s is perf's data, and perf is not in PATH; install it, or give the text of "
			       "'perf script'",
			       source->name);
	if (pipe2(ends, O_CLOEXEC))
		return gp_fail("cannot run perf: %s", strerror(errno));
	source->perf_output = ends[0];
	source->perf = fork();
	if (!source->perf) {
		dup2(ends[1], STDOUT_FILENO);
		setenv("DEBUGINFOD_URLS", "", 1);
		execl(perf, "perf", "script", "--header", "--show-lost-events", "-F", "+pid", "-i", path,
		      NULL);
		_exit(127);
	}

	int err = source->perf < 0 ? gp_fail("cannot run perf: %s", strerror(errno)) : 0;

	close(ends[1]);
	return err;
}

FILE *gp_text_open_perf_data(const char *path, const char *name)
{
	struct source *source;
	FILE *text = open_source(&source, name, read_perf);

	if (!text || !start_perf(source, path))
		return text;
	fclose(text);
	return NULL;
}

/* perf reads only a file that it can map. */
static FILE *open_copy_with_perf(struct source *source)
{
	int copy = memfd_create("perf.data", 0);
	int err = copy < 0 ? gp_fail_memory() : 0;
	char path[32];

	while (!err && !(err = fill_block(source)) && source->block_bytes) {
		if (write(copy, source->block, source->block_bytes) != (ssize_t)source->block_bytes)
			err = gp_fail("cannot unpack %s in memory; unpack it to a file", source->name);
		source->block_bytes = 0;
	}
	snprintf(path, sizeof(path), "/proc/self/fd/%d", copy);

	FILE *text = err ? NULL : gp_text_open_perf_data(path, source->name);

	if (copy >= 0)
		close(copy);
	return text;
}

static int start_unpacking(struct source *source, FILE *file)
{
	struct archive *archive = source->archive = archive_read_new();
	struct archive_entry *entry;

	if (!archive)
		return gp_fail_memory();
	archive_read_support_filter_gzip(archive);
	archive_read_support_filter_zstd(archive);
	archive_read_support_filter_xz(archive);
	archive_read_support_filter_bzip2(archive);
	archive_read_support_format_raw(archive);
	archive_read_support_format_empty(archive);

	int status = archive_read_open_FILE(archive, file) ?: archive_read_next_header(archive, &entry);

	if (status == ARCHIVE_EOF)
		return gp_fail("%s:1: the text has no sample; check the command that made it", source->name);
	return status == ARCHIVE_OK ? fill_block(source) : fail_unpacking(source);
}

static bool starts_as_perf_data(const char *start, size_t size_bytes)
{
	return size_bytes >= strlen(PERF_MAGIC) && !memcmp(start, PERF_MAGIC, strlen(PERF_MAGIC));
}

FILE *gp_text_open(FILE *file, const char *name)
{
	struct source *source;
	FILE *text = open_source(&source, name, read_unpacked), *from_perf = NULL;
	int err = text ? start_unpacking(source, file) : -ENOMEM;

	if (!err && !starts_as_perf_data(source->block, source->block_bytes))
		return text;

	bool is_plain_file =
		!err && archive_filter_count(source->archive) == 1 && file != stdin && ftello(file) > 0;

	if (!err)
		from_perf = is_plain_file ? gp_text_open_perf_data(name, name) : open_copy_with_perf(source);
	if (text)
		fclose(text);
	return from_perf;
}
