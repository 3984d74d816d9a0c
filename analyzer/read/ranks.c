#include "read/ranks.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/message.h"
#include "base/numbers.h"
#include "read/recording.h"

#define DEEPEST_LEVEL 3
/* A younger recording may not have written its rank yet. */
#define SETTLED_SECONDS 5U
#define RANK_PREFIX "rank-"

/* What tells one job's recordings from another's. */
struct identity {
	uint64_t job_hash;
	uint32_t rank; /* of its first ranked process, or GP_NONE */
	uint32_t rank_count;
};

struct search {
	gp_recording_list *found;
	uint64_t deadline_ns;
};

void gp_recordings_free(gp_recording_list *recordings)
{
	gp_each(files, recordings)
		gp_recording_files_free(files);
	gp_vec_free(recordings);
}

/* Takes path. Returns 1 if there is a recording, 0 if there is none, or a negative errno. */
static int try_path(struct search *search, char *path)
{
	struct gp_recording_files *files = path ? gp_vec_push(search->found) : NULL;

	if (!files) {
		free(path);
		return gp_fail_memory();
	}
	files->path = path;

	int err = gp_recording_files_list(files, &search->deadline_ns);

	if (err || files->files.count)
		return err ? err : 1;
	gp_recording_files_free(files);
	search->found->count--;
	return 0;
}

static bool may_hold_ranks(DIR *directory, const struct dirent *entry, bool only_ranks)
{
	bool is_rank = !strncmp(entry->d_name, RANK_PREFIX, strlen(RANK_PREFIX));
	struct stat status;

	if (entry->d_name[0] == '.' || !strcmp(entry->d_name, "umon.old") || (only_ranks && !is_rank))
		return false;
	/* Only a rank's folder is followed through a link, or missed loudly when it cannot be read. */
	return !fstatat(dirfd(directory), entry->d_name, &status, is_rank ? 0 : AT_SYMLINK_NOFOLLOW) &&
	       S_ISDIR(status.st_mode) &&
	       (is_rank || !faccessat(dirfd(directory), entry->d_name, R_OK | X_OK, 0));
}

static int search_below(struct search *search, const char *path, int level, bool only_ranks)
{
	DIR *directory = opendir(path);
	int result = 0;

	if (!directory)
		return 0;
	for (const struct dirent *entry; result >= 0 && (entry = readdir(directory));) {
		char *below;

		if (!may_hold_ranks(directory, entry, only_ranks))
			continue;
		if (asprintf(&below, "%s/%s", path, entry->d_name) < 0) {
			result = gp_fail_memory();
			break;
		}
		result = try_path(search, strdup(below));
		if (!result && !only_ranks && level < DEEPEST_LEVEL)
			result = search_below(search, below, level + 1, false);
		free(below);
	}
	closedir(directory);
	return result < 0 ? result : 0;
}

static int keep_identity(void *recording, const struct gp_record *record)
{
	bool is_needed =
		record->type == GP_REC_STRING || record->type == GP_REC_RUN || record->type == GP_REC_PROCESS;

	return is_needed ? gp_entities_keep(recording, record) : 0;
}

static uint64_t hash_of_string(const struct gp_recording *recording, gp_id id)
{
	const struct gp_rec_string *string = GP_ENTITY_AT(recording, id, string, STRING);

	return string ? gp_hash(string->text, strlen(string->text)) : 0;
}

static int identify(const struct gp_recording_files *files, struct gp_umon_decoder *decoder,
		    struct identity *identity)
{
	struct gp_recording recording = { 0 };
	int err = 0;

	*identity = (struct identity){ .rank = GP_NONE };
	gp_each(file, &files->files) {
		struct gp_umon_file copy = *file;

		recording.file = file;
		if (!err && file->size_bytes >= sizeof(file->header))
			err = gp_umon_walk(&copy, decoder, GP_UMON_ENTITIES, keep_identity, &recording);
	}
	for (size_t i = 0; !err && i < recording.entities.count; i++) {
		const struct gp_record *record = gp_entity_record(&recording, &recording.entities.items[i]);
		const struct gp_rec_process *process = (const void *)record;
		const struct gp_rec_run *run = (const void *)record;

		if (record->type == GP_REC_RUN)
			identity->job_hash = hash_of_string(&recording, run->job) * 3 +
					     hash_of_string(&recording, run->chosen_ranks);
		if (record->type == GP_REC_PROCESS && record->flags & GP_PROCESS_RANKED &&
		    identity->rank == GP_NONE) {
			identity->rank = process->rank;
			identity->rank_count = process->rank_count;
		}
	}
	gp_entities_free(&recording);
	return err;
}

static int newest_first(const void *a, const void *b)
{
	return GP_ORDER(((const struct gp_recording_files *)b)->header.start_unix_ns,
			((const struct gp_recording_files *)a)->header.start_unix_ns);
}

static int by_path(const void *a, const void *b)
{
	return strverscmp(((const struct gp_recording_files *)a)->path,
			  ((const struct gp_recording_files *)b)->path);
}

struct seen_rank {
	uint32_t key;
};

/* Moves the recordings of the latest job to the front, each rank once, and counts them. */
static int gather_latest_job(gp_recording_list *recordings, size_t *count)
{
	GP_TABLE(struct seen_rank) seen = { 0 };
	struct gp_umon_decoder decoder = { 0 };
	struct identity latest = { 0 }, identity;
	int err = 0;

	gp_vec_sort(recordings, newest_first);
	for (size_t i = 0; !err && i < recordings->count; i++) {
		struct gp_recording_files files = recordings->items[i];

		err = identify(&files, &decoder, &identity);
		if (err || identity.rank == GP_NONE || gp_table_find(&seen, &identity.rank))
			continue;
		latest = *count ? latest : identity;
		if (identity.job_hash != latest.job_hash || identity.rank_count != latest.rank_count)
			continue;
		err = gp_table_get(&seen, &identity.rank) ? 0 : gp_fail_memory();
		recordings->items[i] = recordings->items[*count];
		recordings->items[(*count)++] = files;
	}
	gp_table_free(&seen);
	gp_umon_decoder_free(&decoder);
	return err;
}

static void keep_first(gp_recording_list *recordings, size_t count)
{
	while (recordings->count > count)
		gp_recording_files_free(&recordings->items[--recordings->count]);
}

static int choose_ranks(gp_recording_list *recordings, const char *path)
{
	size_t count = 0;
	int err = gather_latest_job(recordings, &count);

	if (err)
		return err;
	if (!count)
		return gp_fail(
			"%s holds no recording of its own, and those below it are no ranks of a job; name one, such as %s",
			path, recordings->items[0].path);
	if (count < recordings->count)
		gp_warn("left out %zu recording%s below %s that the latest job did not make, such as %s",
			recordings->count - count, recordings->count - count > 1 ? "s" : "", path,
			recordings->items[count].path);
	keep_first(recordings, count);
	gp_vec_sort(recordings, by_path);
	return 0;
}

/* A directory can hold a plain run's files and a job's folders. The later of the two is meant. */
static bool prefers_own(gp_recording_list *recordings, const char *path)
{
	struct gp_recording_files *own = recordings->items;

	for (size_t i = 1; i < recordings->count; i++) {
		if (recordings->items[i].header.start_unix_ns <= own->header.start_unix_ns)
			continue;
		gp_warn("%s also holds an earlier recording of its own; this reads its ranks", path);
		gp_recording_files_free(own);
		*own = recordings->items[--recordings->count];
		return false;
	}
	if (recordings->count > 1)
		gp_warn("%s also holds the ranks of an earlier job; this reads its own recording", path);
	keep_first(recordings, 1);
	return true;
}

int gp_recordings_find(gp_recording_list *recordings, const char *path, bool waits)
{
	struct search search = { recordings, .deadline_ns = !waits };
	int has_own = try_path(&search, strdup(path));
	int err = has_own < 0 ? has_own : search_below(&search, path, 1, has_own);

	if (err || (has_own && prefers_own(recordings, path)))
		return err;
	if (!recordings->count)
		return gp_fail("%s holds no recording (no " GP_FILE_NAME
			       " files); make one with 'gpuprof record -- COMMAND'",
			       strcmp(path, ".") ? path : "the current directory");
	return choose_ranks(recordings, path);
}

uint64_t gp_recordings_stamp(const char *path)
{
	gp_recording_list recordings = { 0 };
	struct search search = { &recordings, .deadline_ns = 1 };
	int has_own = try_path(&search, strdup(path));
	uint64_t stamp = has_own < 0 || search_below(&search, path, 1, has_own);
	uint64_t now_ns = gp_clock_ns(CLOCK_REALTIME);

	gp_each(files, &recordings)
		stamp += gp_hash(files->header.run_id, sizeof(files->header.run_id)) +
			 gp_min((now_ns - files->header.start_unix_ns) / GP_SECOND, SETTLED_SECONDS);
	gp_recordings_free(&recordings);
	return stamp;
}
