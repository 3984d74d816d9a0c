/* gpuprof doctor: tries what a recording would, and says what stands in the way of more. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/commands/commands.h"
#include "events/events.h"
#include "events/level.h"
#include "gp_tracer.h"
#include "sources/gpu_status/gauges.h"
#include "sources/perf/sampler.h"

#define TEXT_COLUMNS 100

struct check {
	const char *id;
	bool is_ok;
	char message[GP_LEVEL_TEXT_BYTES];
};

struct diagnosis {
	struct gp_level_facts facts;
	struct gp_level_advice advice;
	enum gp_level next_level; /* GP_LEVEL_NONE at the top */
	struct check checks[8];
	size_t check_count;
};

static const char *const sights[] = {
	[GP_LEVEL_TIMER] = "user stacks, from a CPU timer in each thread, at the kernel's tick rate at most",
	[GP_LEVEL_USER] = "user stacks at the full rate, also of programs without the library",
	[GP_LEVEL_KERNEL] = "user and kernel stacks of the program's threads",
	[GP_LEVEL_SYSTEM] = "user and kernel stacks, those of the exit, and the driver's kernel threads",
};

__attribute__((format(printf, 4, 5))) static void add_check(struct diagnosis *diagnosis, const char *id,
							    bool is_ok, const char *format, ...)
{
	struct check *check = &diagnosis->checks[diagnosis->check_count++];
	va_list arguments;

	check->id = id;
	check->is_ok = is_ok;
	va_start(arguments, format);
	vsnprintf(check->message, sizeof(check->message), format, arguments);
	va_end(arguments);
}

static int map_rings(struct gp_sampler *sampler)
{
	int fd = 0;

	for (uint32_t cpu = 0; cpu < sampler->cpus.count && fd >= 0; cpu++) {
		struct gp_perf_ring *ring;

		if (sampler->cpus.items[cpu].is_allowed &&
		    (fd = gp_perf_rings_add(sampler->collector->rings, cpu,
					    sampler->cpus.items[cpu].ring_bytes, &ring)) >= 0)
			close(fd);
	}
	gp_perf_rings_clear(sampler->collector->rings);
	return fd >= 0 ? 0 : fd;
}

static void describe_rings(struct diagnosis *diagnosis, const struct gp_sampler *sampler, unsigned shrink)
{
	const struct gp_perf_cpu *cpu = gp_sampler_typical_cpu(sampler);

	if (!cpu)
		return;

	bool is_ample = !shrink || cpu->ring_bytes >= GP_AMPLE_RING_BYTES;

	add_check(diagnosis, "rings", is_ample, "%zu KiB a CPU, with %u KiB of each stack%s",
		  cpu->ring_bytes / 1024, (cpu->stack_bytes + 1023) / 1024,
		  is_ample ? ""
			   : "; locked memory is short, so raise 'ulimit -l' (Docker: --ulimit memlock=-1)");
}

/* Maps the rings of a recording at the default rate. */
static int check_rings(struct diagnosis *diagnosis)
{
	struct gp_collector collector = { .options.frequency_hz = GP_DEFAULT_FREQUENCY_HZ,
					  .wants_stacks = true };
	struct gp_sampler sampler = { .collector = &collector };
	int err = -EMFILE;

	gp_sampler_find_cpus(&sampler, 0);
	if (gp_vec_push(&sampler.events) && gp_sampler_raise_limits(&sampler) &&
	    !gp_perf_rings_open(&collector.rings)) {
		unsigned shrink = gp_sampler_fair_shrink(&sampler);

		while (gp_sampler_size_rings(&sampler, shrink) && (err = map_rings(&sampler)) == -ENOMEM)
			shrink++;
		if (!err)
			describe_rings(diagnosis, &sampler, shrink);
		gp_perf_rings_close(collector.rings);
	}
	gp_vec_free(&sampler.events);
	gp_vec_free(&sampler.cpus);
	return err;
}

static void check_rate(struct diagnosis *diagnosis)
{
	int64_t limit_hz = 0;

	if (gp_kernel_setting("perf_event_max_sample_rate", &limit_hz))
		add_check(diagnosis, "rate", limit_hz >= GP_DEFAULT_FREQUENCY_HZ,
			  "up to %lld samples a second%s", (long long)limit_hz,
			  limit_hz >= GP_DEFAULT_FREQUENCY_HZ
				  ? ""
				  : "; sudo sysctl kernel.perf_event_max_sample_rate=10000");
}

static void check_kernel_names(struct diagnosis *diagnosis)
{
	char text[4096];
	bool has_addresses = false;
	FILE *file = fopen("/proc/kallsyms", "re");

	/* Some data is at address 0 in truth, so look at the first function. */
	while (file && fgets(text, sizeof(text), file)) {
		char *kind;

		has_addresses = strtoull(text, &kind, 16);
		if (!strncmp(kind, " T ", 3) || !strncmp(kind, " t ", 3))
			break;
	}
	if (file)
		fclose(file);
	add_check(
		diagnosis, "kernel-names", has_addresses, "%s",
		has_addresses
			? "kernel functions can be named"
			: "/proc/kallsyms hides its addresses, so kernel frames have no names; sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1 (Docker: --cap-add SYSLOG)");
}

static void check_deep_stacks(struct diagnosis *diagnosis)
{
	int64_t scope = 0;

	gp_kernel_setting("yama/ptrace_scope", &scope);

	bool is_allowed = scope <= 1 || (scope == 2 && !geteuid());

	add_check(
		diagnosis, "deep-stacks", is_allowed, "%s",
		is_allowed
			? "Yama allows reading outer frames from the live process"
			: "kernel.yama.ptrace_scope forbids reading the program's memory, so deep stacks are cut; it needs 1 or less");
}

static void check_hardware(struct diagnosis *diagnosis)
{
	char error[GP_EVENT_ERROR_BYTES];
	struct gp_event_spec spec;
	int fd = -ENOENT;

	if (!gp_event_resolve(&spec, "cycles", error)) {
		spec.instances.items->attr.exclude_kernel = 1;
		fd = gp_event_open(&spec, &spec.instances.items->attr, -1, -1);
		gp_event_explain(&spec, -fd, error);
		gp_event_spec_free(&spec);
	}
	if (fd >= 0)
		close(fd);
	add_check(diagnosis, "hardware-counters", fd >= 0, "%s",
		  fd >= 0 ? "cycles and instructions are counted" : error);
}

static void check_gpu_status(struct diagnosis *diagnosis)
{
	char problem[GP_PROBLEM_BYTES];
	/* The toolkit's stub of NVML complains on stdout. */
	int out_fd = dup(STDOUT_FILENO), null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);

	dup2(null_fd, STDOUT_FILENO);

	bool is_open = gp_nvml_open(problem);

	if (is_open)
		gp_nvml_close();
	fflush(stdout);
	dup2(out_fd, STDOUT_FILENO);
	close(out_fd);
	close(null_fd);
	add_check(diagnosis, "gpu-status", is_open, "%s",
		  is_open ? "NVML answers, for --gpu status" : problem);
}

/* Only after a program's cuInit can CUPTI tell whether it suits the GPU. */
static void check_gpu_trace(struct diagnosis *diagnosis)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW),
	     *library = dlopen("$ORIGIN/" GP_TRACER_NAME, RTLD_NOW);
	int (*get_version)(int *version) = driver ? dlsym(driver, "cuDriverGetVersion") : NULL;
	const struct gp_tracer *tracer = library ? dlsym(library, GP_TRACER_SYMBOL) : NULL;
	char text[GP_PROBLEM_BYTES];
	int version = 0;

	if (!tracer)
		add_check(diagnosis, "gpu-trace", false, GP_TRACER_MISSING);
	else if (!get_version || get_version(&version))
		add_check(diagnosis, "gpu-trace", false, "there is no CUDA driver here");
	else if (tracer->find(version, text))
		add_check(diagnosis, "gpu-trace", true, "%s is there; 'gpuprof selftest trace' tries it",
			  text);
	else
		add_check(diagnosis, "gpu-trace", false,
			  "%s, unless the program brings its own, as PyTorch does", text);
}

static void diagnose(struct diagnosis *diagnosis)
{
	const char *chosen = gp_config_value(environ, "GPUPROF_SAMPLER");
	enum gp_level highest = GP_LEVEL_SYSTEM;

	if (chosen && !gp_config_parse_level(chosen, &highest))
		add_check(diagnosis, "settings", false, "GPUPROF_SAMPLER is ignored; it must be %s",
			  gp_config_objection("GPUPROF_SAMPLER", chosen));
	gp_level_probe(&diagnosis->facts, highest, true);
	gp_level_advise(&diagnosis->facts, &diagnosis->advice);

	enum gp_level *level = &diagnosis->facts.level;
	int err = *level > GP_LEVEL_TIMER ? check_rings(diagnosis) : 0;

	diagnosis->next_level = err ? *level : *level < GP_LEVEL_SYSTEM ? *level + 1 : GP_LEVEL_NONE;
	if (err) {
		gp_level_advise_failure(err, &diagnosis->advice);
		*level = GP_LEVEL_TIMER;
	}
	if (*level > GP_LEVEL_TIMER)
		check_rate(diagnosis);
	if (*level > GP_LEVEL_USER)
		check_kernel_names(diagnosis);
	check_deep_stacks(diagnosis);
	check_hardware(diagnosis);
	check_gpu_status(diagnosis);
	check_gpu_trace(diagnosis);
}

/* Prints text from this column on, broken between words. */
static void print_wrapped(int column, const char *text)
{
	for (size_t room = (size_t)(TEXT_COLUMNS - column); strlen(text) > room;) {
		const char *space = memrchr(text, ' ', room + 1);

		if (!space)
			break;
		printf("%.*s\n%*s", (int)(space - text), text, column, "");
		text = space + 1;
	}
	puts(text);
}

static void print_field(const char *label, const char *text)
{
	if (*text)
		print_wrapped(printf("  %-11s", label), text);
}

static void print_text(const struct diagnosis *diagnosis)
{
	printf("Sampler level: %s%s\n", gp_level_name(diagnosis->facts.level),
	       diagnosis->next_level ? "" : " (the highest)");
	print_field("Sees", sights[diagnosis->facts.level]);
	print_field("Because", diagnosis->advice.reason);
	if (diagnosis->next_level) {
		printf("\nNext level: %s\n", gp_level_name(diagnosis->next_level));
		print_field("Sees", sights[diagnosis->next_level]);
		print_field("On a host", diagnosis->advice.setting);
		if (*diagnosis->advice.docker)
			printf("  %-11sdocker run %s ...\n", "In Docker", diagnosis->advice.docker);
	}
	puts("\nChecks:");
	for (const struct check *check = diagnosis->checks;
	     check < diagnosis->checks + diagnosis->check_count; check++)
		print_wrapped(printf("  %-8s%-19s", check->is_ok ? "ok" : "limited", check->id),
			      check->message);
	puts("\nCalls, ioctls, the five phases and each thread's CPU time are recorded at every level.");
}

static const char *text_or_null(const char *text)
{
	return *text ? text : NULL;
}

static void print_json(const struct diagnosis *diagnosis)
{
	const struct gp_level_facts *facts = &diagnosis->facts;
	const struct gp_level_advice *advice = &diagnosis->advice;
	json_t *checks = json_array();
	json_t *next = NULL;

	for (const struct check *check = diagnosis->checks;
	     check < diagnosis->checks + diagnosis->check_count; check++)
		json_array_append_new(checks, json_pack("{s:s, s:b, s:s}", "id", check->id, "ok",
							check->is_ok, "message", check->message));
	if (diagnosis->next_level)
		next = json_pack("{s:s, s:s, s:s?, s:s?}", "sampler", gp_level_name(diagnosis->next_level),
				 "sees", sights[diagnosis->next_level], "setting",
				 text_or_null(advice->setting), "docker", text_or_null(advice->docker));

	json_t *document =
		json_pack("{s:i, s:s, s:s, s:s?, s:o?, s:o?, s:o}", "schema", 1, "sampler",
			  gp_level_name(facts->level), "sees", sights[facts->level], "reason",
			  text_or_null(advice->reason), "next", next, "perf_event_paranoid",
			  facts->has_paranoid ? json_integer(facts->paranoid) : NULL, "checks", checks);

	json_dumpf(document, stdout, JSON_INDENT(1));
	putchar('\n');
	json_decref(document);
}

/* Arguments: text or json, then the level that is required. */
int gp_collector_doctor_main(int argc, char **argv)
{
	struct diagnosis diagnosis = { 0 };
	enum gp_level required = GP_LEVEL_TIMER;

	if (argc > 3 || (argc == 3 && !gp_config_parse_level(argv[2], &required))) {
		fputs("Usage: gpuprof-collector doctor [text|json [LEVEL]]\n", stderr);
		return 2;
	}
	diagnose(&diagnosis);
	if (argc > 1 && !strcmp(argv[1], "json"))
		print_json(&diagnosis);
	else
		print_text(&diagnosis);
	if ((fflush(stdout) || ferror(stdout)) && errno != EPIPE) {
		perror("gpuprof: cannot write the output");
		return 2;
	}
	if (diagnosis.facts.level >= required)
		return 0;
	fprintf(stderr, "gpuprof: the level here is %s, and %s was required\n",
		gp_level_name(diagnosis.facts.level), gp_level_name(required));
	return 1;
}
