/* Samples a real program through perf events, stops it, and then feeds those samples to the collector's
 * unwinder and writer as fast as they take them, spread over the files of a large node. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/modes.h"
#include "session/upkeep.h"
#include "sources/perf/sampler.h"
#include "sys/registers.h"

#define NODE_CPUS 256U
#define DEFAULT_HZ 999U
#define LOOP_FRAMES 30
#define STACK_BYTES 65528U
#define RING_BYTES (512U << 10)
#define SAMPLING_NS (2 * GP_SECOND)
#define ROUNDS 5
/* As much as that node gives the collector between two flushes. */
#define ROUND_SAMPLES (NODE_CPUS * DEFAULT_HZ / 2)

static const char usage[] =
	"Usage: replay [COMMAND [ARGUMENT...]]\n\n"
	"Prints, as JSON, how many samples a second one collector thread can unwind, name, compress\n"
	"and write. They are of COMMAND's first thread, which must run for over 2 s, or else of a\n"
	"30-frame loop.\n";

struct replay {
	struct gp_collector collector;
	struct gp_space *space;
	struct gp_tap tap;
	gp_id threads[NODE_CPUS];
	GP_VEC(struct gp_perf_record *) samples;
	uint64_t time_ns;
};

static int fail(const char *what, int err)
{
	fprintf(stderr, "replay: %s: %s\n", what, strerror(err));
	return 2;
}

static void descend(int levels);
static void (*volatile again)(int) = descend;

static void descend(int levels)
{
	volatile uint64_t room[8] = { 0 };

	if (levels > 1)
		again(levels - 1);
	while (room[0] != 1)
		room[1] = room[1] * 3 + room[2]++ % 7;
}

static pid_t start_program(char **command)
{
	pid_t pid = fork();

	if (pid)
		return pid;
	dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
	if (*command)
		execvp(*command, command);
	else
		descend(LOOP_FRAMES - 4);
	_exit(fail(*command, errno));
}

static void keep_sample(void *context, const struct gp_perf_record *record)
{
	struct replay *replay = context;
	size_t size_bytes = sizeof(*record) + record->word_count * sizeof(uint64_t);
	struct gp_perf_record *copy = record->type == PERF_RECORD_SAMPLE ? malloc(size_bytes) : NULL;
	struct gp_perf_record **slot = copy ? gp_vec_push(&replay->samples) : NULL;

	if (slot)
		*slot = memcpy(copy, record, size_bytes);
	else
		free(copy);
}

static int take_samples(struct replay *replay, struct gp_perf_rings *rings, pid_t pid)
{
	struct perf_event_attr attr = gp_perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	struct gp_perf_ring *ring;
	int cpu = sched_getcpu();
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_setaffinity(pid, sizeof(only), &only))
		return -errno;
	attr.sample_period = replay->tap.period;
	attr.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr.sample_regs_user = gp_perf_register_mask;
	attr.sample_stack_user = STACK_BYTES;
	attr.exclude_callchain_user = attr.exclude_callchain_kernel = attr.exclude_kernel = 1;
	attr.disabled = 0;

	int output = gp_perf_rings_add(rings, (uint32_t)cpu, RING_BYTES, &ring);
	int event = output < 0 ? -1 : (int)syscall(SYS_perf_event_open, &attr, pid, cpu, -1, 0UL);

	if (output < 0)
		return output;
	if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, output))
		return -errno;
	for (uint64_t end_ns = gp_now_ns() + SAMPLING_NS; gp_now_ns() < end_ns; poll(NULL, 0, 20))
		gp_perf_rings_read(rings, gp_now_ns(), keep_sample, replay);
	close(event);
	close(output);
	return replay->samples.count ? 0 : -ENODATA;
}

static int open_recording(struct replay *replay, const char *folder, pid_t pid)
{
	struct gp_writer_options options = { .directory_fd = open(folder, O_DIRECTORY),
					     .start_ns = gp_now_ns() };
	struct gp_rec_event event = { GP_ENTITY(event, EVENT), .period = replay->tap.period };
	struct gp_rec_process process = { GP_ENTITY(process, PROCESS), .pid = (uint32_t)pid };
	struct gp_collector *collector = &replay->collector;
	int err = gp_writer_open(&collector->writer, &options);

	collector->sources = gp_mode_record.sources;
	if (!err)
		err = gp_collector_open_unwinder(collector);
	if (err)
		return err;
	replay->tap.event = gp_writer_event(collector->writer, &event);
	gp_writer_update(collector->writer, &process.entity);
	for (uint32_t cpu = 0; cpu < NODE_CPUS; cpu++) {
		struct gp_rec_thread thread = { GP_ENTITY(thread, THREAD), .process = process.entity.id,
						.tid = cpu };

		gp_writer_update(collector->writer, &thread.entity);
		replay->threads[cpu] = thread.entity.id;
	}
	replay->space = gp_space_open(collector->unwinder, pid, NULL);
	return replay->space ? 0 : -ENOMEM;
}

/* Returns the samples a second of CPU time. */
static double run_round(struct replay *replay)
{
	uint64_t start_ns = gp_clock_ns(CLOCK_PROCESS_CPUTIME_ID);

	for (uint32_t i = 0; i < ROUND_SAMPLES; i++) {
		/* Each CPU goes through the samples in their order, from a different start. */
		uint32_t cpu = i % NODE_CPUS;
		struct gp_perf_record *record =
			replay->samples.items[(i / NODE_CPUS + cpu * (size_t)251) % replay->samples.count];

		replay->time_ns += replay->tap.period / NODE_CPUS + record->words[0] % 64;
		record->cpu = (uint16_t)cpu;
		record->time_ns = replay->time_ns;
		gp_sample_put(&replay->collector, &replay->tap, record, replay->threads[cpu], replay->space);
	}
	gp_unwinder_settle(replay->collector.unwinder, true);
	if (gp_writer_flush(replay->collector.writer, replay->time_ns))
		return 0;

	uint64_t count = ROUND_SAMPLES;

	return (double)(count * GP_SECOND) / (double)(gp_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns);
}

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int measure(struct replay *replay)
{
	double rates[ROUNDS];

	replay->time_ns = 1;
	gp_space_rescan(replay->space);
	/* The first round reads the symbols and makes the files. */
	run_round(replay);
	for (int round = 0; round < ROUNDS; round++)
		rates[round] = run_round(replay);
	qsort(rates, ROUNDS, sizeof(*rates), by_value);
	if (rates[0] > 0) {
		printf("{\"samples_per_second\": %.0f, \"needed\": %u, \"real_samples\": %zu, \"rounds\": [",
		       rates[ROUNDS / 2], NODE_CPUS * DEFAULT_HZ, replay->samples.count);
		for (int round = 0; round < ROUNDS; round++)
			printf("%.0f%s", rates[round], round + 1 < ROUNDS ? ", " : "]}\n");
	}
	gp_space_close(replay->space);
	gp_unwinder_close(replay->collector.unwinder);
	return gp_writer_close(replay->collector.writer, replay->time_ns);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static int replay_program(pid_t pid)
{
	static struct replay replay = { .tap = { .period = GP_SECOND / DEFAULT_HZ, .has_chain = true } };
	char folder[] = "/tmp/gpuprof-replay-XXXXXX";
	struct gp_perf_rings *rings = NULL;
	siginfo_t state = { 0 };
	int err = gp_perf_rings_open(&rings);

	if (!err)
		err = take_samples(&replay, rings, pid);
	gp_perf_rings_close(rings);
	if (err)
		return fail("cannot sample (see `gpuprof doctor`)", -err);
	kill(pid, SIGSTOP);
	if (waitid(P_PID, (id_t)pid, &state, WSTOPPED | WEXITED | WNOWAIT) || state.si_code != CLD_STOPPED)
		return fail("the command must run for over 2 s", ESRCH);
	if (!mkdtemp(folder))
		return fail(folder, errno);
	err = open_recording(&replay, folder, pid);
	if (!err)
		err = measure(&replay);
	nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
	return err ? fail("cannot write a recording", -err) : 0;
}

int main(int count, char **arguments)
{
	if (count > 1 && arguments[1][0] == '-') {
		fputs(usage, stdout);
		return strcmp(arguments[1], "--help") ? 2 : 0;
	}

	pid_t pid = start_program(arguments + 1);

	if (pid < 0)
		return fail("cannot fork", errno);

	int status = replay_program(pid);

	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	return status;
}
