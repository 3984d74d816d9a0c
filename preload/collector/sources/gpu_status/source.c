/* GPUPROF_GPU=status: reads the gauges of the GPUs that have a context, on a thread, since NVML waits for the
 * driver's locks. NVML would keep the driver initialised, and so shorten init and exit. Therefore it is open
 * only while some process that has a context still has code to run. */
#include <pthread.h>

#include "session/collector.h"
#include "sources/gpu_status/gauges.h"

#define SHORTEST_INTERVAL_NS (50 * GP_MS)
#define LONGEST_INTERVAL_NS GP_SECOND
#define READINGS_IN_A_RUN 200U
/* The interval is also this many times what a reading takes, since it may hold up the program's calls. */
#define IDLE_FACTOR 20U
/* Well within what a process waits for us at its end. */
#define CLOSING_PATIENCE_NS (2 * GP_SECOND)
#define UNAVAILABLE "gpu-status-unavailable"

struct gpu {
	uint8_t uuid[GP_UUID_BYTES];
	/* The thread's own. The device does not change once it has a reading. */
	struct gp_nvml_device device;
	bool was_sought;
	uint64_t read_ns;
};

struct reading {
	const struct gp_nvml_device *device;
	struct gp_rec_gpu_status rec;
};

/* Static, since a thread that NVML holds may outlive the source. */
static struct {
	pthread_mutex_t lock;
	pthread_cond_t is_closing;
	struct gpu gpus[GP_GPU_LIMIT];
	size_t gpu_count;
	GP_VEC(struct reading) readings;
	char problem[GP_PROBLEM_BYTES];
	bool must_close;
} shared = { PTHREAD_MUTEX_INITIALIZER, .is_closing = PTHREAD_COND_INITIALIZER };

struct status {
	pthread_t thread;
	bool is_open;
	bool is_stuck;
	bool was_opened;
};

/* What a process's state points to once it needs NVML no longer. */
static char has_left;

/* Called with the lock, which it lets go meanwhile. Returns how long the gauges took. */
static uint64_t read_gpu(struct gpu *gpu)
{
	struct gp_rec_gpu_status rec = { GP_RECORD(gpu_status, GPU_STATUS), .record.time_ns = gpu->read_ns };
	char problem[GP_PROBLEM_BYTES] = "";

	pthread_mutex_unlock(&shared.lock);
	if (!gpu->was_sought)
		gp_nvml_find(&gpu->device, gpu->uuid, problem);
	gpu->was_sought = true;

	uint64_t start_ns = gp_now_ns();

	if (gpu->device.handle)
		gp_nvml_read(&gpu->device, &rec);
	rec.end_ns = gpu->read_ns = gp_now_ns();
	pthread_mutex_lock(&shared.lock);

	struct reading *reading = gpu->device.handle ? gp_vec_push(&shared.readings) : NULL;

	if (reading)
		*reading = (struct reading){ &gpu->device, rec };
	if (*problem)
		memcpy(shared.problem, problem, sizeof(problem));
	return rec.end_ns - start_ns;
}

static void read_until_closed(void)
{
	uint64_t start_ns = gp_now_ns();

	for (bool is_last = false; !is_last;) {
		uint64_t interval_ns = (gp_now_ns() - start_ns) / READINGS_IN_A_RUN, cost_ns = 0;

		is_last = shared.must_close;
		for (size_t i = 0; i < shared.gpu_count; i++)
			cost_ns += read_gpu(&shared.gpus[i]);
		if (interval_ns < cost_ns * IDLE_FACTOR)
			interval_ns = cost_ns * IDLE_FACTOR;
		if (interval_ns < SHORTEST_INTERVAL_NS)
			interval_ns = SHORTEST_INTERVAL_NS;

		struct timespec due =
			gp_deadline(interval_ns < LONGEST_INTERVAL_NS ? interval_ns : LONGEST_INTERVAL_NS);

		if (!shared.must_close)
			pthread_cond_timedwait(&shared.is_closing, &shared.lock, &due);
	}
}

static void *use_nvml(void *unused)
{
	char problem[GP_PROBLEM_BYTES] = "";
	bool is_open = gp_nvml_open(problem);

	pthread_mutex_lock(&shared.lock);
	memcpy(shared.problem, problem, sizeof(problem));
	if (is_open)
		read_until_closed();
	pthread_mutex_unlock(&shared.lock);
	if (is_open)
		gp_nvml_close();
	return unused;
}

static void write_readings(struct gp_collector *collector)
{
	pthread_mutex_lock(&shared.lock);
	gp_each(reading, &shared.readings) {
		reading->rec.uuid = gp_writer_string(collector->writer, reading->device->uuid);
		reading->rec.model = gp_writer_string(collector->writer, reading->device->model);
		reading->rec.index = reading->device->index;
		gp_writer_put(collector->writer, GP_CPU_UNKNOWN, &reading->rec.record);
	}
	gp_vec_free(&shared.readings);
	if (*shared.problem)
		gp_collector_warn(collector, UNAVAILABLE, "no GPU status: %s", shared.problem);
	*shared.problem = '\0';
	pthread_mutex_unlock(&shared.lock);
}

static void watch_gpu(const uint8_t *untrusted_uuid, uint64_t now_ns)
{
	struct gpu added = { .read_ns = now_ns };
	size_t i = 0;

	memcpy(added.uuid, untrusted_uuid, GP_UUID_BYTES);
	pthread_mutex_lock(&shared.lock);
	while (i < shared.gpu_count && memcmp(shared.gpus[i].uuid, added.uuid, GP_UUID_BYTES) != 0)
		i++;
	if (i == shared.gpu_count && i < GP_GPU_LIMIT)
		shared.gpus[shared.gpu_count++] = added;
	pthread_mutex_unlock(&shared.lock);
}

static uint64_t devices_of(const struct gp_process *process)
{
	return process->shared && !process->state[GP_SOURCE_gpu_status] ? process->shared->gpu.used_devices
									: 0;
}

static void take_turn(struct gp_collector *collector, uint64_t now_ns)
{
	struct status *status = collector->state[GP_SOURCE_gpu_status];

	if (!(collector->options.gpu_sources & GP_GPU_STATUS) || status->is_stuck)
		return;
	gp_each(process, &collector->processes)
		for (uint64_t devices = devices_of(*process); devices; devices &= devices - 1)
			watch_gpu((*process)->shared->gpu.uuids[__builtin_ctzll(devices)], now_ns);
	if (!status->is_open && shared.gpu_count) {
		status->was_opened = true;
		status->is_open = !pthread_create(&status->thread, NULL, use_nvml, NULL);
		if (!status->is_open)
			gp_collector_warn(collector, UNAVAILABLE,
					  "no GPU status: no further thread is allowed; raise 'ulimit -u'");
	}
	write_readings(collector);
}

static void close_nvml(struct gp_collector *collector, struct status *status)
{
	struct timespec due = gp_deadline(CLOSING_PATIENCE_NS);

	pthread_mutex_lock(&shared.lock);
	shared.must_close = true;
	pthread_cond_signal(&shared.is_closing);
	pthread_mutex_unlock(&shared.lock);
	status->is_open = false;
	status->is_stuck = pthread_timedjoin_np(status->thread, NULL, &due) != 0;
	write_readings(collector);
	if (status->is_stuck) {
		gp_collector_warn(
			collector, UNAVAILABLE,
			"NVML stopped answering, so the GPU's status is incomplete, and exit may be "
			"shorter than usual; see whether nvidia-smi works");
	} else {
		shared.must_close = false;
		shared.gpu_count = 0;
	}
}

static void joined(struct gp_collector *collector, struct gp_process *process)
{
	process->shared->gpu.sources |= collector->options.gpu_sources & GP_GPU_STATUS;
	process->state[GP_SOURCE_gpu_status] = NULL;
}

static void leaving(struct gp_collector *collector, struct gp_process *process)
{
	struct status *status = collector->state[GP_SOURCE_gpu_status];

	process->state[GP_SOURCE_gpu_status] = &has_left;
	if (!status->is_open)
		return;
	gp_each(other, &collector->processes)
		if (devices_of(*other))
			return;
	close_nvml(collector, status);
}

static void stop(struct gp_collector *collector)
{
	const struct status *status = collector->state[GP_SOURCE_gpu_status];

	if (collector->options.gpu_sources & GP_GPU_STATUS && !status->was_opened)
		gp_collector_note(collector, UNAVAILABLE, "no GPU status: no process created a CUDA context");
}

const struct gp_source gp_source_gpu_status = {
	.id = GP_SOURCE_gpu_status,
	.state_bytes = sizeof(struct status),
	.joined = joined,
	.poll = take_turn,
	.exiting = leaving,
	.leaving = leaving,
	.stop = stop,
};
