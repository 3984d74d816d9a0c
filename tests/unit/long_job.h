/* Gives the writer every kind of record of a made-up job, the same each time, and as fast as it takes them.
 */
#ifndef GP_TEST_LONG_JOB_H
#define GP_TEST_LONG_JOB_H
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "gp_clock.h"
#include "gp_containers.h"
#include "output/writer.h"

#define CPUS 3
#define START_NS (5 * GP_SECOND)
#define TICK_NS (10 * GP_MS)

struct job {
	char directory[64];
	uint64_t max_bytes;
	uint64_t ticks;
	uint64_t init_tick;
	unsigned stack_kinds;
	bool has_short_threads;
};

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
				      .request = { GP_DEVICE_NVIDIA_UVM, .number = 37 },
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
	struct gp_rec_idle idle = { GP_RECORD(idle, IDLE), .record.time_ns = now_ns,
				    .end_ns = now_ns + 4 * GP_MS, .wall_ns = 4 * GP_MS, .thread = thread };

	status.gauges[GP_GAUGE_UTILIZATION] = tick % 97;
	status.gauges[GP_GAUGE_MEMORY_BYTES] = tick << 20;
	status.gauges[GP_GAUGE_THROTTLE_REASONS] = tick % 7 ? 0 : 4;
	gp_writer_put(writer, GP_CPU_UNKNOWN, &status.record);
	gp_writer_put(writer, GP_CPU_UNKNOWN, &work.record);
	gp_writer_put(writer, GP_CPU_UNKNOWN, &idle.record);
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

static int play_job(const struct job *job, _Atomic uint64_t *flushed_ticks)
{
	struct gp_writer_options options = { open(job->directory, O_DIRECTORY), .start_ns = START_NS,
					     .max_bytes = job->max_bytes };
	struct gp_rec_process process = { GP_ENTITY(process, PROCESS), .entity.record.time_ns = START_NS,
					  .entity.record.flags = GP_PROCESS_HOOKED, .pid = 100 };
	struct gp_rec_thread thread = { GP_ENTITY(thread, THREAD), .entity.record.time_ns = START_NS,
					.tid = 100 };
	struct gp_writer *writer;

	srandom(1);
	if (gp_writer_open(&writer, &options))
		abort();
	gp_writer_run(writer)->entity.record.flags = GP_RUN_WAITS | GP_RUN_IDLE;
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
			*flushed_ticks = tick + 1;
	}
	process.last_code_ns = process.end_ns = time_of(job->ticks);
	process.end_wait_ns = 1;
	gp_writer_update(writer, &process.entity);

	int err = gp_writer_close(writer, process.end_ns);

	close(options.directory_fd);
	return err;
}

#endif
