#include "read/file_set.h"

#include <dirent.h>
#include <stdio.h>

#include "base/message.h"
#include "gp_clock.h"

#define LIVE_WAIT_NS GP_SECOND
#define FINISHING_WAIT_NS (60 * GP_SECOND)

static void forget_files(struct gp_recording_files *files)
{
	gp_each(file, &files->files)
		free(file->path);
	gp_vec_free(&files->files);
}

void gp_recording_files_free(struct gp_recording_files *files)
{
	forget_files(files);
	free(files->path);
	files->path = NULL;
}

static int add_file(struct gp_recording_files *files, const char *directory, const char *name)
{
	struct gp_umon_file *file = gp_vec_push(&files->files);

	if (!file)
		return gp_fail_memory();
	if (asprintf(&file->path, "%s%s%s", directory, *directory ? "/" : "", name) < 0) {
		files->files.count--;
		return gp_fail_memory();
	}
	return 0;
}

static int by_path(const void *a, const void *b)
{
	return strverscmp(((const struct gp_umon_file *)a)->path, ((const struct gp_umon_file *)b)->path);
}

static int list_names(struct gp_recording_files *files)
{
	DIR *directory = opendir(files->path);
	int err = 0;

	files->is_directory = directory != NULL;
	if (!directory)
		return errno == ENOTDIR ? add_file(files, "", files->path)
					: gp_fail("%s: %s", files->path, strerror(errno));
	for (const struct dirent *entry; !err && (entry = readdir(directory));)
		if (gp_umon_is_name(entry->d_name))
			err = add_file(files, files->path, entry->d_name);
	closedir(directory);
	gp_vec_sort(&files->files, by_path);
	return err;
}

static int list_once(struct gp_recording_files *files)
{
	forget_files(files);
	files->is_live = false;

	int err = list_names(files);

	for (size_t i = 0; !err && i < files->files.count; i++) {
		err = gp_umon_inspect(&files->files.items[i]);
		files->is_live |= files->files.items[i].is_locked;
	}
	return err;
}

static bool is_finishing(const struct gp_recording_files *files)
{
	struct gp_umon_decoder decoder = { 0 };
	uint32_t flags = 0;

	gp_each(file, &files->files) {
		struct gp_umon_file copy = *file;

		if (file->is_locked && !gp_umon_walk(&copy, &decoder, GP_UMON_HEADERS, NULL, NULL))
			flags |= copy.last_flags;
	}
	gp_umon_decoder_free(&decoder);
	return flags & (GP_CHUNK_FINISHING | GP_CHUNK_LAST);
}

static int list_when_settled(struct gp_recording_files *files, uint64_t *deadline_ns)
{
	for (uint64_t pause_ns = GP_MS;; pause_ns += pause_ns < 20 * GP_MS ? pause_ns / 2 : 0) {
		int err = list_once(files);
		uint64_t now_ns = gp_now_ns();

		if (err)
			return err;
		/* The collector may have added a file between the listing and the look at its lock. */
		if (!files->is_live)
			return list_once(files);
		if (!*deadline_ns)
			*deadline_ns = now_ns + LIVE_WAIT_NS;
		if (now_ns > *deadline_ns &&
		    (now_ns > *deadline_ns + FINISHING_WAIT_NS || !is_finishing(files)))
			return 0;
		nanosleep(&(struct timespec){ .tv_nsec = (long)pause_ns }, NULL);
	}
}

static int check_one_run(struct gp_recording_files *files)
{
	const struct gp_umon_file *first = NULL;
	uint8_t cpu_seen[GP_MAX_CPUS + 1] = { 0 };

	gp_each(file, &files->files) {
		if (!file->has_header)
			continue;
		first = first ? first : file;
		if (memcmp(file->header.run_id, first->header.run_id, sizeof(first->header.run_id)) != 0)
			return gp_fail(
				"%s and %s are of two different runs; keep each run in its own directory",
				first->path, file->path);
		if (cpu_seen[file->header.cpu < GP_MAX_CPUS ? file->header.cpu : GP_MAX_CPUS]++)
			return gp_fail("%s: a copy of another file in its directory; remove one of them",
				       file->path);
	}
	if (first)
		files->header = first->header;
	/* Its chunks carry their own checksums, so a damaged header need not cost the file. */
	else if (files->files.count && files->files.items[0].size_bytes <= sizeof(files->header))
		return gp_fail("%s: %s, so it holds nothing; record again", files->files.items[0].path,
			       files->files.items[0].size_bytes ? "cut or damaged inside its header"
								: "the file is empty");
	return 0;
}

int gp_recording_files_list(struct gp_recording_files *files, uint64_t *deadline_ns)
{
	int err = list_when_settled(files, deadline_ns);

	return err ? err : check_one_run(files);
}
