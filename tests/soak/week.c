/* week FOLDER MAX_BYTES DAYS: plays a job to the collector's session and writer, with no waiting. Prints, as
 * JSON, what it played, the most that the folder took, and its own peak memory after each tenth of the time.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "session/upkeep.h"
#include "sys/kernel.h"

#define CPUS 4
#define SAMPLES_PER_SECOND 100
#define THREADS_PER_SECOND 2
#define LAUNCHES_PER_FOLD 5000
#define SECONDS_PER_PROCESS 60
#define FUNCTIONS 16
#define COMMON_STACKS 300
#define KERNELS 200
#define FIRST_PID 100

static struct gp_collector collector;
static gp_id functions[FUNCTIONS], kernels[KERNELS], clock_event, launch_name;
static unsigned long samples, launches, allocations, threads, processes;

static void need(bool holds, const char *what)
{
	if (holds)
		return;
	fprintf(stderr, "week: %s failed\n", what);
	exit(1);
}

static gp_id stack_of(unsigned long number)
{
	gp_id stack = 0;

	for (number++; number; number /= FUNCTIONS)
		stack = gp_writer_frame(collector.writer, stack, functions[number % FUNCTIONS]);
	return stack;
}

static void put_sample(const struct gp_thread *thread, uint64_t time_ns, unsigned long stack)
{
	struct gp_rec_sample sample = { GP_RECORD(sample, SAMPLE),
					.record.flags = GP_SAMPLE_WHOLE,
					.record.time_ns = time_ns,
					.thread = thread->rec.entity.id,
					.event = clock_event,
					.weight = GP_SECOND / SAMPLES_PER_SECOND,
					.cpu = time_ns / GP_SECOND % CPUS,
					.stack = stack_of(stack) };

	gp_writer_put(collector.writer, sample.cpu, &sample.record);
	samples++;
}

static void put_launches(const struct gp_thread *thread, uint64_t time_ns, uint64_t count)
{
	struct gp_rec_call call = { GP_RECORD(call, CALL),
				    .record.time_ns = time_ns,
				    .tally = { time_ns + count * 10 * GP_US, count, 0, count * GP_US, GP_US },
				    .thread = thread->rec.entity.id,
				    .name = launch_name,
				    .class = GP_CALL_LAUNCH,
				    .work = kernels[random() % KERNELS] };

	gp_writer_put(collector.writer, call.cpu, &call.record);
	launches += count;
}

static void put_pair(const struct gp_thread *thread, uint64_t time_ns)
{
	struct gp_rec_memory memory = { GP_RECORD(memory, MEMORY),
					.record.time_ns = time_ns,
					.allocated_ns = time_ns,
					.size_bytes = 4096,
					.amount = 4096,
					.thread = thread->rec.entity.id,
					.site = stack_of(0),
					.kind = GP_MEMORY_DEVICE };

	gp_writer_put(collector.writer, memory.cpu, &memory.record);
	memory.record.time_ns += GP_MS;
	memory.action = GP_MEMORY_FREE;
	gp_writer_put(collector.writer, memory.cpu, &memory.record);
	allocations++;
}

static struct gp_thread *start_process(pid_t pid, uint64_t time_ns)
{
	struct gp_process *process =
		gp_process_get(&collector, pid, pid == FIRST_PID ? 0 : FIRST_PID, time_ns);
	struct gp_thread *first = process ? gp_thread_get(&collector, process, pid, time_ns) : NULL;

	need(first, "a process");
	process->rec.entity.record.flags |= GP_PROCESS_HOOKED;
	processes++;
	return first;
}

static void end_process(struct gp_process *process, uint64_t time_ns)
{
	process->rec.last_code_ns = process->rec.end_ns = time_ns;
	process->rec.end_wait_ns = 1;
	gp_process_remove(&collector, process);
}

static void serve_request(struct gp_process *process, uint64_t time_ns)
{
	struct gp_thread *thread = gp_thread_get(&collector, process, 1000 + ++threads % 30000, time_ns);
	char name[32];

	need(thread, "a thread");
	snprintf(name, sizeof(name), "request-%lu", threads);
	gp_thread_set_name(&collector, thread, name);
	put_launches(thread, time_ns, 1);
	put_sample(thread, time_ns, 0);
	gp_thread_end(thread, time_ns + 20 * GP_MS);
	gp_process_retire_threads(&collector, process, UINT64_MAX);
}

static void play_second(struct gp_thread *first, uint64_t now_ns)
{
	for (int i = 0; i < SAMPLES_PER_SECOND; i++)
		put_sample(first, now_ns + i * GP_SECOND / SAMPLES_PER_SECOND + random() % GP_US,
			   i ? (unsigned long)random() % COMMON_STACKS : now_ns / GP_SECOND);
	for (int i = 0; i < THREADS_PER_SECOND; i++)
		serve_request(first->process, now_ns + i * GP_SECOND / THREADS_PER_SECOND);
	put_launches(first, now_ns, LAUNCHES_PER_FOLD);
	put_pair(first, now_ns);
	if (now_ns / GP_SECOND % SECONDS_PER_PROCESS == 0) {
		struct gp_thread *child = start_process(FIRST_PID + 1, now_ns);

		put_sample(child, now_ns, 1);
		end_process(child->process, now_ns + 50 * GP_MS);
	}
	first->process->rec.last_work_ns = now_ns + GP_SECOND;
	gp_collector_sweep_stacks(&collector);
}

static void open_session(const struct gp_writer_options *options)
{
	static const struct gp_source *const no_sources[] = { NULL };
	char name[32];

	need(!gp_collector_open(&collector, no_sources, sizeof(struct gp_process)) &&
		     !gp_writer_open(&collector.writer, options) && !gp_collector_open_unwinder(&collector),
	     "opening");
	collector.run = gp_writer_run(collector.writer);
	collector.run->level = GP_LEVEL_USER;
	collector.run->entity.record.flags = GP_RUN_WORK;
	launch_name = gp_writer_string(collector.writer, "cuLaunchKernel");
	clock_event = gp_writer_event(
		collector.writer,
		&(struct gp_rec_event){ .entity.record.flags = GP_EVENT_SAMPLED | GP_EVENT_TIME,
					.name = gp_writer_string(collector.writer, "cpu-clock") });
	for (int i = 0; i < KERNELS; i++) {
		snprintf(name, sizeof(name), "function%d", i);
		kernels[i] = gp_writer_work(
			collector.writer,
			&(struct gp_rec_work){ GP_ENTITY(work, WORK), .kind = GP_WORK_KERNEL }, name);
		if (i < FUNCTIONS)
			functions[i] = gp_writer_function(collector.writer, name, 0, 0, 0);
	}
}

static uint64_t disk_bytes(const char *path)
{
	DIR *folder = opendir(path);
	uint64_t bytes = 0;
	struct stat status;

	need(folder, path);
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_name[0] != '.' && !fstatat(dirfd(folder), entry->d_name, &status, 0))
			bytes += (uint64_t)status.st_size;
	closedir(folder);
	return bytes;
}

static unsigned long peak_bytes(void)
{
	uint64_t peak_kib = 0;
	char text[4096];

	need(gp_kernel_read(text, sizeof(text), "/proc/self/status") &&
		     gp_kernel_field(text, "VmHWM", 10, &peak_kib),
	     "reading /proc");
	return peak_kib << 10;
}

int main(int argc, char **argv)
{
	need(argc == 4, "reading the arguments");

	uint64_t seconds = strtoul(argv[3], NULL, 10) * 24 * 3600, now_ns = GP_SECOND, most_disk_bytes = 0;

	open_session(&(struct gp_writer_options){ open(argv[1], O_DIRECTORY), .start_ns = now_ns,
						  .max_bytes = strtoul(argv[2], NULL, 10) });

	struct gp_thread *first = start_process(FIRST_PID, now_ns);

	first->process->rec.first_call_ns = first->process->rec.first_work_ns = now_ns;
	printf("{\"peak_bytes\": [");
	for (uint64_t second = 1; second <= seconds; second++) {
		play_second(first, now_ns);
		now_ns += GP_SECOND;
		/* The collector flushes twice a second, which here would be most of the work. */
		if (second % 60)
			continue;
		gp_process_store(&collector, first->process);
		need(!gp_writer_flush(collector.writer, now_ns), "writing");

		uint64_t bytes = disk_bytes(argv[1]);

		most_disk_bytes = MAX(most_disk_bytes, bytes);
		if (second % (seconds / 10) == 0)
			printf("%lu%s", peak_bytes(), second < seconds ? ", " : "");
	}
	end_process(first->process, now_ns);
	need(!gp_writer_close(collector.writer, now_ns), "closing");
	printf("], \"disk_bytes\": %lu, \"samples\": %lu, \"launches\": %lu, \"allocations\": %lu, \"threads\": %lu, "
	       "\"processes\": %lu}\n",
	       (unsigned long)most_disk_bytes, samples, launches, allocations, threads, processes);
	return 0;
}
