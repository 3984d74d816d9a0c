/* The open perf events: their rings, and the count of what they dropped. */
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "sources/perf/sampler.h"

#define LARGEST_RING_BYTES (16U << 20)
/* Moving an event to another ring waits for an RCU grace period, in which its thread cannot fork. */
#define GROWTH_PAUSE_NS (100 * GP_MS)

static int open_event(struct perf_event_attr *attr, pid_t tid, struct gp_tap *tap)
{
	attr->read_format = GP_PERF_FORMAT_LOST;

	int fd = gp_perf_open(attr, tid, (int)tap->cpu, -1);

	tap->counts_lost = fd >= 0;
	attr->read_format = 0;
	return fd == -EINVAL ? gp_perf_open(attr, tid, (int)tap->cpu, -1) : fd;
}

static int connect_to_ring(struct gp_sampler *sampler, const struct gp_tap *tap)
{
	struct gp_perf_cpu *cpu = &sampler->cpus.items[tap->cpu];
	struct gp_perf_ring *ring = NULL;

	if (cpu->ring)
		return ioctl(tap->fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->output_fd) ? -errno : 0;

	int ring_fd = gp_perf_rings_add(sampler->collector->rings, tap->cpu, cpu->ring_bytes, &ring);

	if (ring_fd < 0)
		return ring_fd;

	int err = ioctl(tap->fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) ? -errno : 0;

	close(ring_fd);
	if (!err) {
		cpu->ring = ring;
		cpu->output_fd = tap->fd;
	}
	return err;
}

int gp_tap_open(struct gp_sampler *sampler, struct perf_event_attr attr, pid_t tid, struct gp_tap tap)
{
	tap.period = attr.sample_period;
	tap.has_chain = attr.sample_type & PERF_SAMPLE_CALLCHAIN;
	tap.fd = open_event(&attr, tid, &tap);
	if (tap.fd < 0)
		return tap.fd;

	int err = ioctl(tap.fd, PERF_EVENT_IOC_ID, &tap.key) ? -errno : 0;
	struct gp_tap *stored = err ? NULL : gp_table_get(&sampler->taps, &tap.key);

	if (stored) {
		*stored = tap;
		err = connect_to_ring(sampler, &tap);
		if (!err)
			return 0;
		gp_table_remove(&sampler->taps, &tap.key);
	}
	close(tap.fd);
	return err ? err : -ENOMEM;
}

/* The kernel counts dropped records, of any kind. While a ring has room for the small ones, all are
 * samples. Otherwise the event's count tells how many samples there can have been. */
static void count_lost(struct gp_sampler *sampler, struct gp_tap *tap, bool was_full)
{
	struct gp_collector *collector = sampler->collector;
	uint64_t values[2] = { 0, tap->lost_reported };
	bool has_count = read(tap->fd, values, sizeof(values)) > 0;

	if (values[1] <= tap->lost_records)
		return;

	uint64_t records = values[1] - tap->lost_records;
	uint64_t samples = tap->period && tap->role != GP_TAP_FAULTS ? records : 0;

	if (samples && was_full && has_count) {
		uint64_t taken = values[0] / tap->period;
		uint64_t known = tap->received + tap->lost_samples;
		uint64_t missing = taken > known ? taken - known : 0;

		samples = missing < samples ? missing : samples;
	}
	tap->lost_records += records;
	tap->lost_samples += samples;
	collector->run->lost_samples += samples;
	collector->run->lost_details += records - samples;
	if (records > samples)
		gp_collector_note(
			collector, "records-lost", "%s",
			tap->role == GP_TAP_FAULTS
				? "page faults came faster than they were read, so the faults of managed allocations are too few"
				: "the kernel's ring was full, so some threads, names or cpu-migrations may be missing");
}

void gp_taps_note_lost(struct gp_sampler *sampler, const struct gp_perf_record *record)
{
	if (record->word_count < 2)
		return;
	sampler->cpus.items[record->cpu].has_lost = true;
	/* Before Linux 6.0 only the ring has a count, and not each of its events. */
	gp_each(tap, &sampler->taps) {
		if (tap->cpu != record->cpu || tap->role == GP_TAP_FAULTS)
			continue;
		if (!tap->counts_lost)
			tap->lost_reported += record->words[1];
		return;
	}
}

static void grow_ring(struct gp_sampler *sampler, uint32_t number)
{
	struct gp_perf_cpu *cpu = &sampler->cpus.items[number];
	size_t size_bytes =
		cpu->ring_bytes * 4 < LARGEST_RING_BYTES ? cpu->ring_bytes * 4 : LARGEST_RING_BYTES;
	struct gp_perf_ring *ring = NULL;
	int ring_fd = gp_perf_rings_add(sampler->collector->rings, number, size_bytes, &ring);

	/* After a refusal, ask no more. */
	cpu->ring_bytes = ring_fd < 0 ? LARGEST_RING_BYTES : size_bytes;
	if (ring_fd < 0)
		return;
	/* The other taps stay on the old ring, which is still read. */
	gp_each(tap, &sampler->taps) {
		if (tap->cpu == number && (tap->role == GP_TAP_TREE || tap->role == GP_TAP_CPU) &&
		    !ioctl(tap->fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd)) {
			cpu->ring = ring;
			cpu->output_fd = tap->fd;
		}
	}
	close(ring_fd);
}

void gp_taps_tend(struct gp_sampler *sampler, uint64_t now_ns, bool is_last)
{
	for (uint32_t number = 0; number < sampler->cpus.count; number++) {
		struct gp_perf_cpu *cpu = &sampler->cpus.items[number];

		if (!cpu->ring || !(cpu->has_lost || cpu->ring->was_crowded || (is_last && cpu->has_run)))
			continue;

		bool was_full = atomic_exchange(&cpu->ring->was_full, false);

		gp_each(tap, &sampler->taps)
			if (tap->cpu == number)
				count_lost(sampler, tap, was_full);
		cpu->has_lost = false;
		cpu->ring->was_crowded = false;
		if (!is_last && cpu->ring_bytes < LARGEST_RING_BYTES && now_ns >= sampler->next_growth_ns) {
			grow_ring(sampler, number);
			sampler->next_growth_ns = gp_now_ns() + GROWTH_PAUSE_NS;
		}
	}
}

void gp_taps_close_faults(struct gp_sampler *sampler, pid_t pid)
{
	for (size_t i = sampler->taps.count; i--;) {
		struct gp_tap tap = sampler->taps.items[i];

		if (tap.role != GP_TAP_FAULTS || tap.pid != pid)
			continue;
		count_lost(sampler, &tap, false);
		close(tap.fd);
		gp_table_remove(&sampler->taps, &tap.key);
	}
}

void gp_taps_close_all(struct gp_sampler *sampler)
{
	gp_each(tap, &sampler->taps)
		close(tap->fd);
	gp_table_free(&sampler->taps);
	gp_each(cpu, &sampler->cpus)
		cpu->ring = NULL;
	if (sampler->collector->rings)
		gp_perf_rings_clear(sampler->collector->rings);
}
