/* A run as a whole: its settings, its record of the machine, the job and our own cost, and its last line. */
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "daemon/core.h"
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

	*options = (struct gp_options){ .frequency_hz = GP_DEFAULT_FREQUENCY_HZ,
					.highest_level = GP_LEVEL_SYSTEM,
					.first_cpu = cpu < 0 ? 0 : (uint32_t)cpu,
					.events = variable("GPUPROF_EVENTS"),
					.activities = variable("GPUPROF_ACTIVITIES") };
	gp_config_parse_number(variable("GPUPROF_FREQ"), GP_MAX_FREQUENCY_HZ, &options->frequency_hz);
	gp_config_parse_level(variable("GPUPROF_SAMPLER"), &options->highest_level);
	gp_config_parse_mode(variable("GPUPROF_MODE"), &options->mode);
	gp_config_parse_switch(variable("GPUPROF_QUIET"), &options->quiet);
	gp_config_parse_switch(variable("GPUPROF_SYSTEM"), &options->whole_machine);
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

/* Returns what follows label in a small file, or NULL. */
static const char *text_after(const char *path, const char *label, char *text, size_t size_bytes)
{
	const char *found = gp_kernel_read(text, size_bytes, "%s", path) ? strstr(text, label) : NULL;

	return found ? found + strlen(label) : NULL;
}

/* The first word like 595.58.03. Reading the file wakes no GPU. */
static gp_id driver_version(struct gp_writer *writer)
{
	char text[512];
	char *rest = NULL;

	if (!text_after("/proc/driver/nvidia/version", "NVRM", text, sizeof(text)))
		return 0;
	for (char *word = strtok_r(text, " \n", &rest); word; word = strtok_r(NULL, " \n", &rest))
		if (strchr(word, '.') && !word[strspn(word, "0123456789.")])
			return gp_writer_string(writer, word);
	return 0;
}

void gp_run_describe(struct gp_collector *collector)
{
	struct gp_rec_run *run = collector->run;
	struct utsname system = { 0 };

	uname(&system);
	run->host = gp_writer_string(collector->writer, system.nodename);
	run->kernel_version = gp_writer_string(collector->writer, system.release);
	run->driver_version = driver_version(collector->writer);
	run->writer_version = gp_writer_string(collector->writer, GP_VERSION);
	run->frequency_hz = collector->options.frequency_hz;
	if (collector->options.before_exec && !collector->options.awaits_library)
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
	char text[4096];
	/* Not getrusage, whose peak includes the copy of the host that we were before exec. */
	const char *peak_kib = text_after("/proc/self/status", "\nVmHWM:", text, sizeof(text));

	collector->run->collector_cpu_ns = gp_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	collector->run->collector_peak_bytes = peak_kib ? strtoull(peak_kib, NULL, 10) << 10 : 0;
}

void gp_core_check_write(struct gp_core *core, int err)
{
	if (!err || core->write_error)
		return;
	core->write_error = err;
	if (err == -ENOENT || err == -ESTALE)
		gp_messages_say(
			"the recording in '%.600s' was removed while it was being made; set GPUPROF_OUTPUT to a "
			"directory that is left alone",
			core->directory.path);
	else
		gp_messages_say(
			"cannot write in '%.600s': %s; the recording ends there and is incomplete; free some "
			"room, or set GPUPROF_OUTPUT",
			core->directory.path, strerror(-err));
}

void gp_core_note_stall(struct gp_core *core)
{
	core->collector.run->entity.record.flags |= GP_RUN_CUT_SHORT;
	gp_collector_warn(&core->collector, "collector-stalled",
			  "the collector was stopped or starved, and the program went on without it; the "
			  "recording is incomplete");
}

/* Says nothing that the rest of the run could make false, if the program has code left to run. */
static void describe_outcome(const struct gp_core *core, bool is_early, char *text, size_t size_bytes)
{
	const struct gp_rec_run *run = core->collector.run;
	uint64_t lost = run->lost_samples + run->lost_calls + run->lost_details;
	char losses[48] = "";
	char rank[32] = "";

	if (core->rank.known)
		snprintf(rank, sizeof(rank), "rank %u, ", core->rank.number);
	if (lost)
		snprintf(losses, sizeof(losses), ", %" PRIu64 " records lost", lost);
	snprintf(text, size_bytes, "%s%s sampler%s%s%s%s", rank,
		 run->level && run->frequency_hz ? gp_level_name(run->level) : "no",
		 core->used_cuda || is_early ? "" : ", no CUDA call", losses,
		 core->directory.moved_earlier ? ", last run moved to umon.old" : "",
		 core->directory.is_kept_apart ? ", apart from its parent" : "");
}

static bool speaks_for_its_job(const struct gp_core *core)
{
	const struct gp_rec_run *run = core->collector.run;
	const char *chosen = run->chosen_ranks ? variable("GPUPROF_RANKS") : NULL;

	if (!core->rank.known || run->expected_ranks <= MOST_SPEAKING_RANKS)
		return true;
	return !(chosen ? gp_config_ranks_count(chosen, core->rank.number) : core->rank.number);
}

void gp_core_say_closing_line(struct gp_core *core)
{
	const struct gp_directory *directory = &core->directory;
	const char *folder = strcmp(directory->job_folder, ".") ? directory->job_folder : "";
	const char *quote = strpbrk(folder, " \t\"$&()*;<>?[\\`|") ? "'" : "";
	bool is_early = core->collector.processes.count && !core->is_finishing;
	char outcome[256];

	/* After a failure, its own line has said it all. */
	if (core->collector.options.before_exec || core->has_said_closing_line || core->write_error ||
	    core->collector.run->entity.record.flags & GP_RUN_CUT_SHORT ||
	    (directory->is_kept_apart && !core->used_cuda))
		return;
	core->has_said_closing_line = true;
	describe_outcome(core, is_early, outcome, sizeof(outcome));
	if (faccessat(directory->fd, directory->first_file, F_OK, 0) && errno == ENOENT)
		gp_core_check_write(core, -ENOENT);
	else if (!core->collector.options.quiet && speaks_for_its_job(core))
		gp_messages_say("%s %s (%s); see: gpuprof report%s%s%.600s%s",
				is_early ? "recording" : "recorded", core->command, outcome,
				*folder ? " " : "", quote, folder, quote);
}
