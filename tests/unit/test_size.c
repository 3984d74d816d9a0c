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

#include "gp_clock.h"
#include "output/directory.h"
#include "read/input.h"
#include "read/umon_file.h"
#include "tables/report.h"

#include <cmocka.h>

#define CPUS 3
#define SIZE_BYTES 800000
#define START_NS (5 * GP_SECOND)
#define TICK_NS (10 * GP_MS)
#define KILL_STRIDE 12 /* of writes; every rename and removal has its kill */
#define INIT_TICK 200

struct job {
	char directory[64];
	uint64_t max_bytes;
	uint64_t ticks;
	uint64_t init_tick;
	unsigned stack_kinds;
	bool has_short_threads;
};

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

static gp_id stack_of(struct gp_writer *writer, unsigned kind)
{
	gp_id stack = 0;
	char name[32];

	for (unsigned rest = kind + 1; rest; rest /= 8) {
		snprintf(name, sizeof(name), "function%u", rest % 8);
		stack = gp_writer_frame(writer, stack, gp_writer_function(writer, name, 0, 0, 0));
	}
	return stack;
}

static uint64_t time_of(uint64_t tick)
{
	return START_NS + tick * TICK_NS;
}

static struct gp_tally tally_at(uint64_t start_ns, uint64_t count)
{
	uint64_t wall_ns = GP_MS + (uint64_t)random() % GP_MS;

	return (struct gp_tally){ start_ns + wall_ns, count, random() % 50 == 0, wall_ns, wall_ns / count };
}

static void put_sample(struct gp_writer *writer, const struct job *job, gp_id thread, uint64_t tick)
{
	struct gp_rec_event event = { GP_ENTITY(event, EVENT), .name = gp_writer_string(writer, "cpu-clock"),
				      .entity.record.flags = GP_EVENT_SAMPLED | GP_EVENT_TIME };
	/* The weights on a CPU count up, so their sum tells whether each is there once. */
	struct gp_rec_sample sample = {
		GP_RECORD(sample, SAMPLE),
		.record.time_ns = time_of(tick) + (uint64_t)random() % GP_MS,
		.record.flags = GP_SAMPLE_WHOLE,
		.thread = thread,
		.event = gp_writer_event(writer, &event),
		.weight = GP_MS + tick / CPUS,
		.cpu = tick % CPUS,
		.stack = stack_of(writer, tick % 2 ? 0 : (unsigned)random() % job->stack_kinds)
	};

	gp_writer_put(writer, sample.cpu, &sample.record);
}

static void put_others(struct gp_writer *writer, gp_id thread, uint64_t tick)
{
	uint64_t now_ns = time_of(tick);
	uint16_t cpu = tick % CPUS;
	bool is_gauge = tick % 5 == 0;
	struct gp_rec_event event = { GP_ENTITY(event, EVENT),
				      .name = gp_writer_string(writer, is_gauge ? "level" : "task-clock"),
				      .entity.record.flags = is_gauge ? GP_EVENT_GAUGE : GP_EVENT_TIME };
	struct gp_rec_call call = { GP_RECORD(call, CALL),
				    .record.time_ns = now_ns,
				    .tally = tally_at(now_ns, 1 + tick % 4),
				    .thread = thread,
				    .name = gp_writer_string(writer, "cuLaunchKernel"),
				    .cpu = cpu,
				    .class = GP_CALL_LAUNCH };
	struct gp_rec_call range = { GP_RECORD(call, CALL),
				     .record.time_ns = now_ns,
				     .tally = tally_at(now_ns, 1),
				     .thread = thread,
				     .name = gp_writer_string(writer, "step"),
				     .cpu = cpu,
				     .class = GP_CALL_RANGE };
	struct gp_rec_ioctl ioctl = { GP_RECORD(ioctl, IOCTL),
				      .record.time_ns = now_ns,
				      .tally = tally_at(now_ns, 2),
				      .thread = thread,
				      .request = { GP_DEVICE_NVIDIA_UVM, 0, 37 },
				      .cpu = cpu };
	struct gp_rec_counter counter = { GP_RECORD(counter, COUNTER),
					  .record.time_ns = now_ns,
					  .end_ns = now_ns + TICK_NS,
					  .value = (uint64_t)random() % GP_MS,
					  .owner = thread,
					  .event = gp_writer_event(writer, &event) };
	struct gp_rec_wait wait = {
		GP_RECORD(wait, WAIT), .record.time_ns = now_ns, .end_ns = now_ns + 4 * GP_MS,
		.wall_ns = 3 * GP_MS,  .thread = thread,	 .stack = stack_of(writer, tick % 2),
		.reason = GP_WAIT_IO
	};
	struct gp_rec_memory memory = { GP_RECORD(memory, MEMORY),
					.record.time_ns = now_ns,
					.allocated_ns = now_ns,
					.size_bytes = 4096 << tick % 2,
					.amount = (uint64_t)random(),
					.thread = thread,
					.call = gp_writer_string(writer, "cuMemAlloc"),
					.kind = GP_MEMORY_DEVICE,
					.cpu = cpu };
	const struct gp_record *records[] = { &call.record, &range.record, &ioctl.record, &counter.record,
					      &memory.record };

	for (size_t i = 0; i < GP_COUNT(records); i++)
		gp_writer_put(writer, cpu, records[i]);
	gp_writer_put(writer, GP_CPU_UNKNOWN, &wait.record);
	memory.record.time_ns += (uint64_t)random() % GP_MS;
	memory.action = tick % 100 ? GP_MEMORY_FREE : GP_MEMORY_LEAK;
	gp_writer_put(writer, cpu, &memory.record);
}

static void put_gpu_side(struct gp_writer *writer, gp_id thread, uint64_t tick)
{
	uint64_t now_ns = time_of(tick);
	struct gp_rec_gpu_status status = { GP_RECORD(gpu_status, GPU_STATUS), .record.time_ns = now_ns,
					    .end_ns = now_ns + TICK_NS,
					    .uuid = gp_writer_string(writer, "GPU-1"), .known = ~0U };
	struct gp_rec_gpu_work work = { GP_RECORD(gpu_work, GPU_WORK),
					.record.time_ns = now_ns + 3 * TICK_NS,
					.end_ns = now_ns + 4 * TICK_NS,
					.queued_ns = 3 * TICK_NS,
					.count = 1,
					.gpu_ns = tick,
					.thread = thread };

	status.gauges[GP_GAUGE_UTILIZATION] = tick % 97;
	status.gauges[GP_GAUGE_MEMORY_BYTES] = tick << 20;
	status.gauges[GP_GAUGE_THROTTLE_REASONS] = tick % 7 ? 0 : 4;
	gp_writer_put(writer, GP_CPU_UNKNOWN, &status.record);
	gp_writer_put(writer, GP_CPU_UNKNOWN, &work.record);
}

/* Now and then the latest hundred are withdrawn, and given again. */
static void put_steps(struct gp_writer *writer, gp_id thread, uint64_t tick)
{
	struct gp_rec_steps step = { GP_RECORD(steps, STEPS), .record.flags = GP_STEPS_WITHDRAWN,
				     .thread = thread };
	uint64_t first = tick % 5000 == 4999 ? tick - 99 : tick;

	step.record.time_ns = step.end_ns = time_of(first);
	if (first < tick)
		gp_writer_put(writer, GP_CPU_UNKNOWN, &step.record);
	for (; first <= tick; first++) {
		step = (struct gp_rec_steps){ GP_RECORD(steps, STEPS),
					      .record.time_ns = time_of(first),
					      .end_ns =
						      time_of(first + 1) - (first % 5000 == 4899 ? GP_MS : 0),
					      .launches = 7,
					      .waits = 1,
					      .thread = thread,
					      .count = 1 };
		gp_writer_put(writer, GP_CPU_UNKNOWN, &step.record);
	}
}

static int play(const struct job *job)
{
	struct gp_writer_options options = { open(job->directory, O_DIRECTORY), .start_ns = START_NS,
					     .max_bytes = job->max_bytes };
	struct gp_rec_process process = { GP_ENTITY(process, PROCESS), .entity.record.time_ns = START_NS,
					  .entity.record.flags = GP_PROCESS_HOOKED, .pid = 100 };
	struct gp_rec_thread thread = { GP_ENTITY(thread, THREAD), .entity.record.time_ns = START_NS,
					.tid = 100 };
	struct gp_writer *writer;

	srandom(1);
	played = job;
	if (gp_writer_open(&writer, &options))
		abort();
	gp_writer_run(writer)->entity.record.flags = GP_RUN_WAITS;
	gp_writer_run(writer)->level = GP_LEVEL_KERNEL;
	gp_writer_update(writer, &process.entity);
	thread.process = process.entity.id;
	for (uint64_t tick = 0; tick < job->ticks; tick++) {
		thread.tid += job->has_short_threads * (uint32_t)random() % 1000;
		thread.entity.id *= !job->has_short_threads;
		gp_writer_update(writer, &thread.entity);
		put_sample(writer, job, thread.entity.id, tick);
		put_others(writer, thread.entity.id, tick);
		put_gpu_side(writer, thread.entity.id, tick);
		if (tick >= job->init_tick + 200 && tick + 101 < job->ticks)
			put_steps(writer, thread.entity.id, tick);
		process.first_call_ns = tick >= job->init_tick ? time_of(job->init_tick) : 0;
		process.first_work_ns = tick >= job->init_tick + 200 ? time_of(job->init_tick + 200) : 0;
		process.last_work_ns = process.first_work_ns && tick + 100 < job->ticks
					       ? time_of(tick + 1)
					       : process.last_work_ns;
		if (tick % 50 != 49)
			continue;
		gp_writer_update(writer, &process.entity);
		if (!gp_writer_flush(writer, time_of(tick + 1)))
			watch->flushed_ticks = tick + 1;
	}
	process.last_code_ns = process.end_ns = time_of(job->ticks);
	process.end_wait_ns = 1;
	gp_writer_update(writer, &process.entity);

	int err = gp_writer_close(writer, process.end_ns);

	played = NULL;
	close(options.directory_fd);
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

/* Shares are sums of floating-point numbers, and percentiles come from bins. */
static void assert_alike(const char *key, json_t *found, json_t *wanted)
{
	const char *inner;
	json_t *value;
	size_t i;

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
	static const char *const keys[] = { "samples",	   "phases",	"calls",   "ioctls",
					    "ranges",	   "functions", "waits",   "device",
					    "allocations", "counters",	"threads", "cpus",
					    "steps",	   "gpus",	"streams", "complete" };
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

	assert_true(has_note(report, "rare-stacks"));
	assert_string_equal(json_string_value(json_object_get(first, "name")), "function1");
	assert_true(json_integer_value(json_object_get(first, "self_samples")) >= 30000);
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
