/* Plays a long job to the writer, within a size and without one, and reads it back as the analyzer does. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "long_job.h"
#include "output/directory.h"
#include "read/input.h"
#include "read/umon_file.h"
#include "tables/report.h"

#include <cmocka.h>

#define SIZE_BYTES 800000
#define KILL_STRIDE 12 /* of writes; every rename and removal has its kill */
#define INIT_TICK 200

/* What the writer does to its directory, as seen from the three calls below. Shared with a forked writer. */
static struct {
	pthread_mutex_t lock;
	uint64_t most_bytes;
	uint64_t renames;
	uint64_t changes; /* made while a new file exists */
	uint64_t fatal_change;
	_Atomic uint64_t flushed_ticks;
} * watch;

static const struct job *played;

static uint64_t disk_bytes(const char *path, bool *is_rewriting)
{
	DIR *directory = opendir(path);
	uint64_t bytes = 0;
	struct stat status;

	for (const struct dirent *entry; (entry = readdir(directory));) {
		if (entry->d_name[0] != '.' && !fstatat(dirfd(directory), entry->d_name, &status, 0))
			bytes += ((uint64_t)status.st_size + 4095) / 4096 * 4096;
		*is_rewriting |= !strncmp(entry->d_name, GP_REWRITE_NAME, strlen(GP_REWRITE_NAME));
	}
	closedir(directory);
	return bytes;
}

static long change(long number, long a, long b, long c, long d)
{
	bool is_rewriting = false;

	if (!played)
		return syscall(number, a, b, c, d, 0L);
	pthread_mutex_lock(&watch->lock);

	disk_bytes(played->directory, &is_rewriting);

	bool is_fatal = is_rewriting &&
			(watch->changes += number == SYS_write ? 1 : KILL_STRIDE) >= watch->fatal_change &&
			watch->fatal_change;
	long result = syscall(number, a, b, is_fatal && number == SYS_write ? c / 2 : c, d, 0L);
	int saved_errno = errno;
	uint64_t bytes = disk_bytes(played->directory, &is_rewriting);

	watch->most_bytes = bytes > watch->most_bytes ? bytes : watch->most_bytes;
	watch->renames += number == SYS_renameat2;
	if (is_fatal)
		raise(SIGKILL);
	pthread_mutex_unlock(&watch->lock);
	errno = saved_errno;
	return result;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */
ssize_t write(int fd, const void *bytes, size_t size_bytes)
{
	return change(SYS_write, fd, (long)bytes, (long)size_bytes, 0);
}

int renameat(int from, const char *old, int to, const char *new)
{
	return (int)change(SYS_renameat2, from, (long)old, to, (long)new);
}

int unlinkat(int directory, const char *name, int flags)
{
	return (int)change(SYS_unlinkat, directory, (long)name, flags, 0);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static int play(const struct job *job)
{
	played = job;

	int err = play_job(job, &watch->flushed_ticks);

	played = NULL;
	return err;
}

static void play_and_exit(const struct job *job)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	_exit(play(job));
}

static struct job new_job(uint64_t max_bytes, uint64_t ticks)
{
	struct job job = { "/tmp/gpuprof-size-XXXXXX", max_bytes, ticks, INIT_TICK, 40, false };

	assert_non_null(mkdtemp(job.directory));
	watch = watch
			?: mmap(NULL, sizeof(*watch), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
				0);
	memset(watch, 0, sizeof(*watch));
	return job;
}

static void remove_job(const struct job *job)
{
	int fd = open(job->directory, O_DIRECTORY);

	assert_int_equal(gp_earlier_remove(fd), 0);
	assert_int_equal(rmdir(job->directory), 0);
	close(fd);
}

static json_t *report_of(const struct job *job, struct gp_selection selection)
{
	struct gp_profile profile = { 0 };
	struct gp_summary summary = { 0 };

	assert_int_equal(gp_input_read(&profile, job->directory, &selection), 0);
	assert_int_equal(gp_summary_build(&summary, &profile, &selection), 0);

	json_t *report = gp_report_json(&summary);

	gp_summary_free(&summary);
	gp_profile_free(&profile);
	return report;
}

static bool has_note(const json_t *report, const char *code)
{
	gp_each_row(note, json_object_get(report, "notes"))
		if (!strcmp(json_string_value(json_object_get(note, "id")), code))
			return true;
	return false;
}

/* Shares are sums of floating-point numbers, and percentiles come from bins. Totals have no causes. */
static void assert_alike(const char *key, json_t *found, json_t *wanted)
{
	const char *inner;
	json_t *value;
	size_t i;

	if (!strcmp(key, "causes"))
		return;
	if (json_is_real(wanted) || !strcmp(key, "median_ns") || !strcmp(key, "p99_ns")) {
		double error = json_number_value(found) - json_number_value(wanted);

		assert_true(error * error <= (json_is_real(wanted) ? 1e-8 : 1e-3) *
						     json_number_value(wanted) * json_number_value(wanted));
	} else if (json_is_object(wanted)) {
		json_object_foreach(wanted, inner, value)
			assert_alike(inner, json_object_get(found, inner), value);
	} else if (json_is_array(wanted) && json_array_size(wanted) == json_array_size(found)) {
		json_array_foreach(wanted, i, value)
			assert_alike(key, json_array_get(found, i), value);
	} else if (!json_equal(found, wanted)) {
		fail_msg("%s is %s, not %s", key, json_dumps(found, JSON_ENCODE_ANY),
			 json_dumps(wanted, JSON_ENCODE_ANY));
	}
}

static void assert_same_figures(const struct job *bounded, const struct job *whole,
				struct gp_selection selection, bool has_totals)
{
	static const char *const keys[] = { "samples",	 "phases",  "calls",  "ioctls",	     "ranges",
					    "functions", "waits",   "device", "allocations", "counters",
					    "threads",	 "cpus",    "steps",  "gpu_idle",    "gpus",
					    "streams",	 "complete" };
	json_t *found = report_of(bounded, selection), *wanted = report_of(whole, selection);

	for (size_t i = 0; i < GP_COUNT(keys); i++) {
		assert_true(selection.from_ns || selection.cpus ||
			    !json_is_null(json_object_get(wanted, keys[i])));
		assert_true(selection.from_ns || selection.cpus ||
			    !json_is_array(json_object_get(wanted, keys[i])) ||
			    json_array_size(json_object_get(wanted, keys[i])));
		assert_alike(keys[i], json_object_get(found, keys[i]), json_object_get(wanted, keys[i]));
	}
	assert_true(json_integer_value(json_object_get(found, "samples")) > 0);
	assert_int_equal(has_note(found, "totals"), has_totals);
	assert_false(has_note(found, "totals-estimated"));
	json_decref(found);
	json_decref(wanted);
}

static void totals_are_exact_and_both_ends_keep_their_detail(void **state)
{
	struct job whole = new_job(0, 60000), bounded = new_job(SIZE_BYTES, 60000);
	bool is_rewriting = false;

	(void)state;
	/* Its init comes long after the opening. */
	whole.init_tick = bounded.init_tick = 20000;
	assert_int_equal(play(&bounded), 0);
	assert_in_range(watch->most_bytes, SIZE_BYTES / 2, SIZE_BYTES);
	assert_true(watch->renames > 5 * CPUS);
	assert_int_equal(play(&whole), 0);
	assert_true(disk_bytes(whole.directory, &is_rewriting) > 3 * SIZE_BYTES);
	disk_bytes(bounded.directory, &is_rewriting);
	assert_false(is_rewriting);

	assert_same_figures(&bounded, &whole, (struct gp_selection){ 0 }, true);
	assert_same_figures(&bounded, &whole, (struct gp_selection){ .phases = 1 << GP_PHASE_STEADY }, true);
	assert_same_figures(&bounded, &whole, (struct gp_selection){ .cpus = "1" }, true);
	assert_same_figures(&bounded, &whole,
			    (struct gp_selection){ .from_ns = GP_SECOND, .to_ns = 3 * GP_SECOND }, false);
	assert_same_figures(&bounded, &whole,
			    (struct gp_selection){ .from_ns = 20060 * TICK_NS, .to_ns = 20190 * TICK_NS },
			    false);
	assert_same_figures(&bounded, &whole, (struct gp_selection){ .from_ns = 59000 * TICK_NS }, false);

	json_t *part = report_of(
		&bounded, (struct gp_selection){ .from_ns = 30000 * TICK_NS, .to_ns = 35000 * TICK_NS });

	assert_true(has_note(part, "totals-estimated"));
	assert_in_range(json_integer_value(json_object_get(part, "samples")), 4700, 5300);
	json_decref(part);
	remove_job(&bounded);
	remove_job(&whole);
}

static void assert_each_sample_once(const struct job *job, uint64_t least_ticks)
{
	for (unsigned cpu = 0; cpu < CPUS; cpu++) {
		struct gp_profile profile = { 0 };
		char number[] = { (char)('0' + cpu), 0 };
		uint64_t count = 0;

		assert_int_equal(
			gp_input_read(&profile, job->directory, &(struct gp_selection){ .cpus = number }), 0);
		gp_each(row, &profile.samples)
			count += row->count;
		assert_true(count >= least_ticks / CPUS);
		assert_int_equal((uint64_t)gp_profile_whole_weight(&profile),
				 count * GP_MS + count * (count - 1) / 2);
		assert_null(gp_profile_find_note(&profile, "damaged"));
		gp_profile_free(&profile);
	}
}

static void a_kill_at_any_step_of_making_room_loses_nothing(void **state)
{
	(void)state;
	for (uint64_t fatal = 1, renames = 0; renames < 2 * CPUS; fatal += KILL_STRIDE) {
		struct job job = new_job(SIZE_BYTES, 60000);
		int status;

		watch->fatal_change = fatal;
		if (!fork())
			play_and_exit(&job);
		wait(&status);
		assert_int_equal(status, SIGKILL);
		renames = watch->renames;
		assert_true(watch->most_bytes <= SIZE_BYTES);
		assert_each_sample_once(&job, watch->flushed_ticks);
		remove_job(&job);
	}
}

static void rare_stacks_make_way_for_exact_counts(void **state)
{
	struct job job = new_job(SIZE_BYTES, 60000);

	(void)state;
	job.stack_kinds = 1000000;
	assert_int_equal(play(&job), 0);
	assert_true(watch->most_bytes <= SIZE_BYTES);
	assert_each_sample_once(&job, job.ticks);

	json_t *report = report_of(&job, (struct gp_selection){ 0 });
	const json_t *first = json_array_get(json_object_get(report, "functions"), 0);
	double outer_percent = 0;

	assert_true(has_note(report, "rare-stacks"));
	assert_string_equal(json_string_value(json_object_get(first, "name")), "function1");
	assert_true(json_integer_value(json_object_get(first, "self_samples")) >= 30000);
	/* It is the outermost frame of an eighth of the rare half, and an inner one of more. */
	gp_each_row(row, json_object_get(report, "functions"))
		if (!strcmp(json_string_value(json_object_get(row, "name")), "function7"))
			outer_percent = json_number_value(json_object_get(row, "total_percent"));
	assert_true(outer_percent > 6);
	json_decref(report);
	remove_job(&job);
}

static void a_size_too_small_for_the_totals_ends_the_recording(void **state)
{
	struct job job = new_job(SIZE_BYTES, 60000);

	(void)state;
	job.has_short_threads = true;
	assert_int_equal(play(&job), -EOVERFLOW);
	assert_in_range(watch->most_bytes, SIZE_BYTES * 9 / 10, SIZE_BYTES);
	assert_each_sample_once(&job, watch->flushed_ticks);

	json_t *report = report_of(&job, (struct gp_selection){ 0 });

	assert_true(has_note(report, "size-too-small"));
	assert_true(json_is_false(json_object_get(report, "complete")));
	json_decref(report);
	remove_job(&job);
}

/* Several rewrites pass between the listing of the files and each pass over them. */
static int wait_for_rewrite(void *context, const struct gp_record *record)
{
	(void)record;
	for (uint64_t *renames = context; *renames && watch->renames < *renames + CPUS;)
		usleep(1000);
	*(uint64_t *)context = 0;
	return 0;
}

static void a_live_recording_reads_whole_while_room_is_made(void **state)
{
	struct job job = new_job(SIZE_BYTES, UINT32_MAX);
	struct gp_umon_decoder decoder = { 0 };
	struct gp_umon_file file = { 0 };
	pid_t writer = fork();

	(void)state;
	if (!writer)
		play_and_exit(&job);
	while (!watch->renames)
		usleep(1000);
	assert_true(asprintf(&file.path, "%s/umon.out.1", job.directory) > 0);
	assert_int_equal(gp_umon_inspect(&file), 0);
	wait_for_rewrite(&(uint64_t){ watch->renames }, NULL);
	gp_umon_pin(&file);
	for (enum gp_umon_pass pass = GP_UMON_ENTITIES; pass <= GP_UMON_OBSERVATIONS; pass++)
		assert_int_equal(
			gp_umon_walk(&file, &decoder, pass, wait_for_rewrite, &(uint64_t){ watch->renames }),
			0);
	gp_umon_unpin(&file);
	kill(writer, SIGKILL);
	waitpid(writer, NULL, 0);
	assert_false(file.damaged_bytes || file.has_gap);
	gp_umon_decoder_free(&decoder);
	free(file.path);
	remove_job(&job);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(totals_are_exact_and_both_ends_keep_their_detail),
		cmocka_unit_test(a_kill_at_any_step_of_making_room_loses_nothing),
		cmocka_unit_test(rare_stacks_make_way_for_exact_counts),
		cmocka_unit_test(a_size_too_small_for_the_totals_ends_the_recording),
		cmocka_unit_test(a_live_recording_reads_whole_while_room_is_made),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
