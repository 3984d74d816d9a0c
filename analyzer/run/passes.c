#include "run/passes.h"

#include <ftw.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/message.h"
#include "model/fault_split.h"
#include "read/input.h"
#include "run/collector_child.h"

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

static int plan(const struct gp_passes *passes, struct gp_counts *counts, uint32_t *pass_count)
{
	json_t *events = gp_collector_resolve(passes->events, passes->slots);
	json_t *event;
	size_t index;
	int err = events ? 0 : -EINVAL;

	json_array_foreach(events, index, event)
		if (!json_is_true(json_object_get(event, "known")))
			err = gp_fail("%s", json_string_value(json_object_get(event, "error")));
	json_array_foreach(events, index, event)
		if (!err)
			err = plan_event(counts, event);
	json_decref(events);
	gp_each(planned, &counts->events)
		*pass_count = planned->pass > *pass_count ? planned->pass : *pass_count;
	if (!err && !*pass_count)
		err = gp_fail("there is no event to count here, so %s was not run", *passes->command);
	return err;
}

/* For the caller to free; NULL when memory has run out. */
static char *list_events(const struct gp_counts *counts, uint32_t pass, bool is_for_collector)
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

static int record(const struct gp_passes *passes, const char *events, const char *folder,
		  struct gp_launch_result *result)
{
	const char *options[10] = { "--quiet", "--count", events, "--directory", folder };
	char library[PATH_MAX];
	char program[PATH_MAX];
	size_t count = 5;

	if (passes->stdout_to_stderr)
		options[count++] = "--stdout-to-stderr";
	if (passes->wants_phases) {
		if (gp_launch_find_library(library))
			return -ENOENT;
		options[count++] = "--preload";
		options[count] = library;
	}
	return gp_collector_launch(options, passes->command, result, program);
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

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position)
{
	(void)status;
	(void)kind;
	(void)position;
	remove(path);
	return 0;
}

static int run_pass(struct gp_passes *passes, struct gp_counts *counts, uint32_t pass, uint32_t pass_count)
{
	const char *temporary = getenv("TMPDIR");
	struct gp_launch_result result = { 0 };
	char folder[PATH_MAX];

	snprintf(folder, sizeof(folder), "%s/gpuprof-stat-XXXXXX",
		 temporary && *temporary ? temporary : "/tmp");
	if (!mkdtemp(folder))
		return gp_fail("cannot make %s: %s; set TMPDIR to a directory that you may write to", folder,
			       strerror(errno));
	char *events = list_events(counts, pass, true);
	char *names = list_events(counts, pass, false);
	int err = events && names ? 0 : gp_fail_memory();

	if (!err && pass_count > 1 && !passes->is_quiet)
		gp_say("pass %u of %u: %s", pass, pass_count, names + sizeof(NO_DEFAULTS));
	if (!err)
		err = record(passes, events, folder, &result);
	passes->interrupt = result.interrupt;
	if (!err)
		err = take_counts(counts, &result);
	nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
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
	uint32_t pass_count = 0;
	int err = plan(passes, counts, &pass_count);

	if (!err && pass_count > 1 && has_piped_input())
		gp_counts_warn(counts,
			       "standard input is a pipe, which only one of the %u passes can read; "
			       "use a file, or --multiplex",
			       pass_count);
	for (uint32_t pass = 1; !err && !passes->interrupt && pass <= pass_count; pass++) {
		if (input_start >= 0)
			lseek(STDIN_FILENO, input_start, SEEK_SET);
		err = run_pass(passes, counts, pass, pass_count);
	}
	if (!passes->wants_phases)
		counts->phases = 0;
	if (!err && passes->interrupt)
		gp_counts_warn(counts, "interrupted in pass %zu of %u", counts->passes.count, pass_count);
	return err;
}
