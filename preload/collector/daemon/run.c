/* A run as a whole: its settings, its record of the machine, the job and our own cost, and its last line. */
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "daemon/daemon.h"
#include "output/messages.h"
#include "sys/kernel.h"

/* In a larger job, only the lowest rank prints the closing line. */
#define MOST_SPEAKING_RANKS 8

static const char *variable(const char *name)
{
	return gp_config_value(environ, name);
}

void gp_options_from_environment(struct gp_options *options)
{
	int cpu = sched_getcpu();
	bool wants_python = true;

	*options = (struct gp_options){ .frequency_hz = GP_DEFAULT_FREQUENCY_HZ,
					.highest_level = GP_LEVEL_SYSTEM,
					.max_bytes = GP_DEFAULT_MAX_BYTES,
					.first_cpu = cpu < 0 ? 0 : (uint32_t)cpu,
					.events = variable("GPUPROF_EVENTS"),
					.activities = variable("GPUPROF_ACTIVITIES") };
	gp_config_parse_number(variable("GPUPROF_FREQ"), GP_MAX_FREQUENCY_HZ, &options->frequency_hz);
	gp_config_parse_level(variable("GPUPROF_SAMPLER"), &options->highest_level);
	gp_config_parse_gpu(variable("GPUPROF_GPU"), &options->gpu_sources);
	gp_config_parse_mode(variable("GPUPROF_MODE"), &options->mode);
	gp_config_parse_time(variable("GPUPROF_DELAY"), &options->delay_ns);
	gp_config_parse_time(variable("GPUPROF_DURATION"), &options->duration_ns);
	gp_config_parse_size(variable("GPUPROF_MAX_SIZE"), &options->max_bytes);
	gp_config_parse_switch(variable("GPUPROF_QUIET"), &options->quiet);
	gp_config_parse_switch(variable("GPUPROF_SYSTEM"), &options->whole_machine);
	gp_config_parse_switch(variable("GPUPROF_PYTHON"), &wants_python);
	options->no_python = !wants_python;
}

void gp_options_check(struct gp_collector *collector)
{
	for (char **entry = environ; *entry; entry++) {
		size_t length = strcspn(*entry, "=");
		char name[32];

		snprintf(name, sizeof(name), "%.*s", (int)length, *entry);

		const char *value = strncmp(name, "GPUPROF_", 8) ? NULL : variable(name);
		const char *allowed = value ? gp_config_objection(name, value) : NULL;

		if (allowed)
			gp_collector_warn(collector, "bad-variable", "%s='%.80s' is ignored: it takes %s",
					  name, value, allowed);
	}
}

void gp_run_describe(struct gp_daemon *daemon)
{
	struct gp_collector *collector = &daemon->collector;
	struct gp_rec_run *run = collector->run;
	struct utsname system = { 0 };

	uname(&system);
	run->host = gp_writer_string(collector->writer, system.nodename);
	run->kernel_version = gp_writer_string(collector->writer, system.release);
	gp_collector_find_driver(collector);
	run->writer_version = gp_writer_string(collector->writer, GP_VERSION);
	run->frequency_hz = collector->options.frequency_hz;
	if (!daemon->mode->has_library)
		run->entity.record.flags |= GP_RUN_NO_HOOKS;
}

void gp_process_set_rank(struct gp_collector *collector, struct gp_process *process,
			 const struct gp_hello *hello)
{
	struct gp_rec_run *run = collector->run;
	const char *chosen = variable("GPUPROF_RANKS");

	process->rec.entity.record.flags &= (uint16_t)~GP_PROCESS_RANKED;
	process->rec.entity.record.flags |= hello->rank.known ? GP_PROCESS_RANKED : 0;
	process->rec.rank = hello->rank.number;
	process->rec.rank_count = hello->rank.count;
	if (!hello->rank.known || run->expected_ranks)
		return;
	if (chosen && gp_config_ranks_hold(chosen, 0) < 0)
		chosen = NULL;
	run->job = gp_writer_string(collector->writer, hello->job);
	run->chosen_ranks = gp_writer_string(collector->writer, chosen);
	run->expected_ranks = chosen ? gp_config_ranks_count(chosen, hello->rank.count) : hello->rank.count;
}

void gp_run_measure(struct gp_collector *collector)
{
	uint64_t peak_kib = 0;
	char text[4096];

	/* Not getrusage, whose peak includes the copy of the host that we were before exec. */
	if (gp_kernel_read(text, sizeof(text), "/proc/self/status"))
		gp_kernel_field(text, "VmHWM", 10, &peak_kib);
	collector->run->collector_cpu_ns = gp_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	collector->run->collector_peak_bytes = peak_kib << 10;
}

void gp_daemon_check_write(struct gp_daemon *daemon, int err)
{
	if (!err || daemon->write_error)
		return;
	daemon->write_error = err;
	if (err == -ENOENT || err == -ESTALE)
		gp_messages_say(
			"the recording in '%.600s' was removed while it was being made; set GPUPROF_OUTPUT to a "
			"directory that is left alone",
			daemon->directory.path);
	else if (err == -EOVERFLOW)
		gp_messages_say(
			"the recording in '%.600s' has reached GPUPROF_MAX_SIZE, and no more room can be made; it ends "
			"there and is incomplete; raise the size",
			daemon->directory.path);
	else
		gp_messages_say(
			"cannot write in '%.600s': %s; the recording ends there and is incomplete; free some "
			"room, or set GPUPROF_OUTPUT",
			daemon->directory.path, strerror(-err));
}

void gp_daemon_note_stall(struct gp_daemon *daemon)
{
	daemon->collector.run->entity.record.flags |= GP_RUN_CUT_SHORT;
	gp_collector_warn(&daemon->collector, "collector-stalled",
			  "the collector was stopped or starved, and the program went on without it; the "
			  "recording is incomplete");
}

/* Says nothing that the rest of the run could make false, if the program has code left to run. */
static void describe_outcome(const struct gp_daemon *daemon, bool is_early, char *text, size_t size_bytes)
{
	const struct gp_rec_run *run = daemon->collector.run;
	uint64_t lost = run->lost_samples + run->lost_calls + run->lost_details;
	char losses[48] = "";
	char rank[32] = "";

	if (daemon->rank.known)
		snprintf(rank, sizeof(rank), "rank %u, ", daemon->rank.number);
	if (lost)
		snprintf(losses, sizeof(losses), ", %" PRIu64 " records lost", lost);
	snprintf(text, size_bytes, "%s%s sampler%s%s%s%s", rank,
		 run->level && run->frequency_hz ? gp_level_name(run->level) : "no",
		 daemon->collector.used_cuda || is_early ? "" : ", no CUDA call", losses,
		 daemon->directory.moved_earlier ? ", last run moved to umon.old" : "",
		 daemon->directory.is_kept_apart ? ", apart from its parent" : "");
}

static bool speaks_for_its_job(const struct gp_daemon *daemon)
{
	const struct gp_rec_run *run = daemon->collector.run;
	const char *chosen = run->chosen_ranks ? variable("GPUPROF_RANKS") : NULL;

	if (!daemon->rank.known || run->expected_ranks <= MOST_SPEAKING_RANKS)
		return true;
	return !(chosen ? gp_config_ranks_count(chosen, daemon->rank.number) : daemon->rank.number);
}

void gp_daemon_say_closing_line(struct gp_daemon *daemon)
{
	const struct gp_directory *directory = &daemon->directory;
	const char *folder = strcmp(directory->job_folder, ".") ? directory->job_folder : "";
	const char *quote = strpbrk(folder, " \t\"$&()*;<>?[\\`|") ? "'" : "";
	bool is_early = daemon->collector.processes.count && !daemon->is_finishing;
	char outcome[256];

	/* After a failure, its own line has said it all. */
	if (!daemon->owes_closing_line || daemon->write_error ||
	    daemon->collector.run->entity.record.flags & GP_RUN_CUT_SHORT ||
	    (directory->is_kept_apart && !daemon->collector.used_cuda))
		return;
	daemon->owes_closing_line = false;
	describe_outcome(daemon, is_early, outcome, sizeof(outcome));
	if (faccessat(directory->fd, directory->first_file, F_OK, 0) && errno == ENOENT)
		gp_daemon_check_write(daemon, -ENOENT);
	else if (!daemon->collector.options.quiet && speaks_for_its_job(daemon))
		gp_messages_say("%s %s (%s); see: gpuprof report%s%s%.600s%s",
				is_early ? "recording" : "recorded", daemon->command, outcome,
				*folder ? " " : "", quote, folder, quote);
}
