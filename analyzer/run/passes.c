#include "run/passes.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/message.h"
#include "base/numbers.h"
#include "model/fault_split.h"
#include "read/input.h"
#include "run/installation.h"

/* Begins each pass's list, so that no default event takes one of the hardware's counters. */
#define NO_DEFAULTS "none"

/* A recording's page-faults is the kernel's own total, which also has the faults taken for a thread to
 * populate or pin memory. This is perf's, without them. */
#define PERF_PAGE_FAULTS "page-faults:uk"

static bool may_use_perf(void)
{
	const char *level = getenv("GPUPROF_SAMPLER");

	return !level || strcmp(level, gp_level_name(GP_LEVEL_TIMER)) != 0;
}

static int plan_event(struct gp_counts *counts, const json_t *event)
{
	const char *error = json_string_value(json_object_get(event, "error"));
	uint32_t pass = (uint32_t)json_integer_value(json_object_get(event, "pass"));
	int err = gp_counts_add_event(counts, json_string_value(json_object_get(event, "name")),
				      json_string_value(json_object_get(event, "given")), pass);

	if (err)
		return err;

	struct gp_counted_event *planned = &counts->events.items[counts->events.count - 1];

	if (json_is_true(json_object_get(event, "whole_machine")))
		planned->flags = GP_EVENT_MACHINE;
	if (may_use_perf() && !error && !strcmp(planned->name, "page-faults"))
		planned->given = planned->recorded_name = PERF_PAGE_FAULTS;
	if (!pass)
		gp_counts_warn(counts, "%s", error);
	return 0;
}

static int plan(struct gp_passes *passes, struct gp_counts *counts)
{
	char collector[PATH_MAX];
	/* Only the collector knows events by name. */
	char *const command[] = { collector, "resolve", (char *)passes->events, (char *)passes->slots, NULL };
	struct gp_launch launch = { .command = command, .recorder = GP_UNRECORDED, .prints_json = true };
	struct gp_launch_result result = { 0 };
	int err = gp_installation_find_collector(collector) ?: gp_launch_run(&launch, &result);
	json_t *events = json_object_get(result.json, "events"), *event;
	size_t index;

	if (!err && !events)
		err = gp_launch_check_collector(result.wait_status)
			      ?: gp_fail("the collector's answer makes no sense; install gpuprof again");
	json_array_foreach(events, index, event)
		if (!json_is_true(json_object_get(event, "known")))
			err = gp_fail("%s", json_string_value(json_object_get(event, "error")));
	json_array_foreach(events, index, event)
		if (!err)
			err = plan_event(counts, event);
	json_decref(result.json);
	gp_each(planned, &counts->events)
		passes->runs.count = gp_max(passes->runs.count, planned->pass);
	if (!err && !passes->runs.count)
		err = gp_fail("there is no event to count here, so %s was not run", *passes->command);
	return err;
}

/* For the caller to free; NULL when memory has run out. */
static char *list_events(const struct gp_counts *counts, size_t pass, bool is_for_collector)
{
	char *list = NULL;
	size_t size_bytes;
	FILE *out = open_memstream(&list, &size_bytes);

	if (!out)
		return NULL;
	fputs(NO_DEFAULTS, out);
	gp_each(event, &counts->events)
		if (event->pass == pass)
			fprintf(out, ",%s", is_for_collector ? event->given : event->name);
	if (!fclose(out))
		return list;
	free(list);
	return NULL;
}

static int take_counts(struct gp_counts *counts, const struct gp_launch_result *result)
{
	struct gp_profile profile = { 0 };
	int err = gp_input_read(&profile, result->directory, &(struct gp_selection){ 0 });

	if (!err) {
		gp_fault_split_sharpen(&profile);
		err = gp_counts_add_pass(counts, &profile, result->wait_status);
	}
	if (!err)
		gp_counts_take_notes(counts, &profile);

	gp_profile_free(&profile);
	return err;
}

static int run_pass(struct gp_passes *passes, struct gp_counts *counts)
{
	size_t pass = passes->runs.done_count + 1;
	char *events = list_events(counts, pass, true);
	char *names = list_events(counts, pass, false);
	struct gp_launch launch = { .command = passes->command,
				    .recorder = passes->wants_phases ? GP_BY_BOTH : GP_BY_COLLECTOR,
				    .collector_options = (char *[]){ "--count", events, NULL },
				    .stdout_fd = passes->stdout_to_stderr ? STDERR_FILENO : 0 };
	struct gp_launch_result result;
	int err = events && names ? 0 : gp_fail_memory();

	if (!err && passes->runs.count > 1 && !passes->is_quiet)
		gp_say("pass %zu of %zu: %s", pass, passes->runs.count, names + sizeof(NO_DEFAULTS));
	err = err ?: gp_repeats_run_next(&passes->runs, launch, &result) ?: take_counts(counts, &result);
	free(names);
	free(events);
	return err;
}

static bool has_piped_input(void)
{
	int waiting_bytes = 0;

	return !isatty(STDIN_FILENO) && lseek(STDIN_FILENO, 0, SEEK_CUR) < 0 &&
	       !ioctl(STDIN_FILENO, FIONREAD, &waiting_bytes) && waiting_bytes;
}

int gp_passes_run(struct gp_passes *passes, struct gp_counts *counts)
{
	off_t input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
	struct gp_repeats *runs = &passes->runs;
	int err = plan(passes, counts);

	if (!err && runs->count > 1 && has_piped_input())
		gp_counts_warn(counts,
			       "standard input is a pipe, which only one of the %zu passes can read; "
			       "use a file, or --multiplex",
			       runs->count);
	runs->name = "stat";
	err = err ?: gp_repeats_open(runs, NULL);
	while (!err && gp_repeats_remain(runs)) {
		if (input_start >= 0)
			lseek(STDIN_FILENO, input_start, SEEK_SET);
		err = run_pass(passes, counts);
	}
	gp_repeats_close(runs);
	if (!passes->wants_phases)
		counts->phases = 0;
	if (!err && runs->interrupt)
		gp_counts_warn(counts, "interrupted in pass %zu of %zu", counts->passes.count, runs->count);
	return err;
}
