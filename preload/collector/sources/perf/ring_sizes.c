/* Which CPUs get a ring, and how large. Rings are locked memory, which the kernel clears at the start. */
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "sources/perf/sampler.h"

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)
/* The most that the kernel copies. */
#define LARGEST_STACK_BYTES (64 * KIB - 8)
/* For all the CPUs in the program's affinity mask, and for all those outside it. */
#define PREFERRED_BUDGET_BYTES (32 * MIB)
#define OTHER_BUDGET_BYTES (8 * MIB)

/* Left for the recording's files, the processes' sockets and the files that names are read from. */
#define SPARE_DESCRIPTORS 32

void gp_sampler_find_cpus(struct gp_sampler *sampler, pid_t pid)
{
	cpu_set_t affinity[GP_MAX_CPUS / CPU_SETSIZE];
	bool has_affinity = !sched_getaffinity(pid, sizeof(affinity), affinity);
	gp_numbers online = { 0 };
	gp_numbers allowed = { 0 };

	gp_kernel_online_cpus(&online);
	gp_kernel_allowed_cpus(&allowed);
	if (online.count)
		gp_vec_extend(&sampler->cpus, online.items[online.count - 1] + 1);
	gp_each(number, &online)
		if (*number < sampler->cpus.count)
			sampler->cpus.items[*number].is_online = true;
	gp_each(number, &allowed) {
		if (*number >= sampler->cpus.count)
			break;
		sampler->cpus.items[*number].is_allowed = true;
		sampler->cpus.items[*number].is_preferred =
			!has_affinity || CPU_ISSET_S(*number, sizeof(affinity), affinity);
	}
	gp_vec_free(&online);
	gp_vec_free(&allowed);
}

static size_t clamp(size_t value, size_t lowest, size_t highest)
{
	return value < lowest ? lowest : value > highest ? highest : value;
}

static size_t power_of_two_below(size_t value)
{
	while (value & (value - 1))
		value &= value - 1;
	return value;
}

static bool copies_stacks(const struct gp_sampler *sampler)
{
	return sampler->events.count && sampler->collector->wants_stacks;
}

/* Room for some 60 ms of samples at the default rate. */
static size_t wanted_ring_bytes(const struct gp_sampler *sampler)
{
	if (!sampler->events.count)
		return 256 * KIB;
	if (!copies_stacks(sampler))
		return 2 * MIB;
	return power_of_two_below(
		clamp((size_t)sampler->collector->options.frequency_hz * 4 * KIB, 4 * MIB, 8 * MIB));
}

/* A sample takes the whole size in the ring, however shallow its stack. */
static uint32_t stack_bytes(const struct gp_sampler *sampler, size_t ring_bytes)
{
	size_t sample_count = clamp(sampler->collector->options.frequency_hz / 64, 16, SIZE_MAX);

	if (!copies_stacks(sampler))
		return 0;
	return (uint32_t)clamp(power_of_two_below(ring_bytes / sample_count),
			       ring_bytes < 128 * KIB ? 8 * KIB : 16 * KIB, LARGEST_STACK_BYTES);
}

bool gp_sampler_size_rings(struct gp_sampler *sampler, unsigned shrink)
{
	size_t smallest_bytes = copies_stacks(sampler) ? 64 * KIB : 16 * KIB;
	size_t wanted_bytes = wanted_ring_bytes(sampler);
	size_t counts[2] = { 0 };
	bool has_changed = !shrink;

	gp_each(cpu, &sampler->cpus)
		counts[cpu->is_preferred] += cpu->is_allowed;
	gp_each(cpu, &sampler->cpus) {
		size_t budget_bytes = cpu->is_preferred ? PREFERRED_BUDGET_BYTES : OTHER_BUDGET_BYTES;
		size_t share_bytes =
			cpu->is_allowed ? budget_bytes / clamp(counts[cpu->is_preferred], 1, SIZE_MAX) : 0;
		size_t largest_bytes = clamp(wanted_bytes / (cpu->is_preferred ? 1 : 4), 128 * KIB, SIZE_MAX);
		size_t ring_bytes =
			power_of_two_below(clamp(share_bytes, 128 * KIB, largest_bytes)) >> shrink;

		has_changed |= ring_bytes >= smallest_bytes;
		cpu->ring_bytes = ring_bytes < smallest_bytes ? smallest_bytes : ring_bytes;
		cpu->stack_bytes = stack_bytes(sampler, cpu->ring_bytes);
	}
	return has_changed;
}

const struct gp_perf_cpu *gp_sampler_typical_cpu(const struct gp_sampler *sampler)
{
	gp_each(cpu, &sampler->cpus)
		if (cpu->is_preferred)
			return cpu;
	return NULL;
}

static uint32_t ranks_on_node(void)
{
	static const char *const variables[] = { "LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
						 "MV2_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS",
						 "SLURM_NTASKS_PER_NODE" };
	struct gp_rank rank = gp_config_rank(environ);

	for (size_t i = 0; rank.known && i < GP_COUNT(variables); i++)
		if (gp_config_parse_number(getenv(variables[i]), GP_MAX_RANK, &rank.count))
			break;
	return rank.count;
}

static uint64_t locked_bytes(const struct gp_sampler *sampler)
{
	uint64_t total = 0;

	gp_each(cpu, &sampler->cpus)
		total += cpu->is_allowed ? cpu->ring_bytes + (size_t)getpagesize() : 0;
	return total;
}

/* The kernel charges a pool that the user's processes share, and only then each one's own limit. */
unsigned gp_sampler_fair_shrink(struct gp_sampler *sampler)
{
	uint32_t ranks = ranks_on_node();
	int64_t pool_kib = 0;
	struct rlimit own;
	unsigned shrink = 0;

	if (!geteuid() || getrlimit(RLIMIT_MEMLOCK, &own) ||
	    !gp_kernel_setting("perf_event_mlock_kb", &pool_kib))
		return 0;

	uint64_t share_bytes = (uint64_t)pool_kib * KIB * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);

	if (own.rlim_cur == RLIM_INFINITY)
		return 0;
	if (ranks < 2)
		share_bytes += own.rlim_cur;
	else
		share_bytes = share_bytes / ranks > own.rlim_cur ? share_bytes / ranks : own.rlim_cur;
	gp_sampler_size_rings(sampler, 0);
	while (locked_bytes(sampler) > share_bytes && gp_sampler_size_rings(sampler, shrink + 1))
		shrink++;
	return shrink;
}

bool gp_sampler_raise_limits(const struct gp_sampler *sampler)
{
	size_t needed = SPARE_DESCRIPTORS;

	/* A tap and a file for each. */
	gp_each(cpu, &sampler->cpus)
		needed += cpu->is_allowed ? 2 : 0;
	gp_kernel_raise_limit(RLIMIT_MEMLOCK, RLIM_INFINITY);
	return gp_kernel_raise_limit(RLIMIT_NOFILE, RLIM_INFINITY) >= needed;
}
