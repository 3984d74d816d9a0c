/* From the rows that a figure names to one value, or to the reason why there is none. */
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>

#include "base/message.h"
#include "base/unit_text.h"
#include "check/figure.h"
#include "model/findings.h"
#include "model/loop.h"

json_t *gp_row_field(const json_t *row, const char *field)
{
	json_t *value = json_object_get(row, field);

	return value ? value : json_object_get(json_object_get(row, "counters"), field);
}

struct gp_text gp_quantity_text(double value, enum gp_dimension dimension)
{
	struct gp_text out;

	if (dimension == GP_DURATION)
		return gp_duration_text(value);
	if (dimension == GP_BYTES)
		return gp_bytes_text(value);
	if (dimension == GP_PLAIN && value == floor(value) && value >= 0 && value < 1e19)
		return gp_count_text((uint64_t)value);
	if (dimension == GP_PLAIN)
		snprintf(out.text, sizeof(out.text), "%.10g", value);
	else
		snprintf(out.text, sizeof(out.text), value < 999 ? "%.3g%s" : "%.0f%s", fmin(value, 1e19),
			 dimension == GP_PERCENT ? "%" : "x");
	return out;
}

static bool calls_runtime(const struct gp_summary *summary)
{
	gp_each(call, &summary->calls)
		if (!strncmp(call->key.name, "cuda", 4))
			return true;
	return false;
}

/* One part of a program may have the shared runtime, and another the static one. */
static bool is_in_static_runtime(const struct gp_profile *profile, const char *name)
{
	gp_each(row, &profile->calls) {
		const char *caller =
			row->key.outer_call ? NULL : gp_site_runtime_call(profile, row->key.site);

		if (caller && !fnmatch(name, caller, 0))
			return true;
	}
	return false;
}

/* Whether a figure's name, which is NULL for all rows, takes in this finding. */
static bool takes_finding(const struct gp_figure *figure, const char *name, const char *id)
{
	return figure->list == &gp_findings && (!name || !fnmatch(name, id, 0));
}

/* What --range could not tell about a figure of calls, or NULL. */
static const struct gp_note *doubt_of_range(const struct gp_figure *figure, const struct gp_profile *profile)
{
	bool has_marks = figure->list && gp_schema_column(figure->list, "interpolated");
	bool is_estimate = !*figure->section || figure->list == &gp_findings;

	gp_each_row(row, figure->rows)
		is_estimate |= json_is_true(json_object_get(row, "interpolated"));
	return (is_estimate ? gp_profile_find_note(profile, "range-estimated") : NULL)
		       ?: has_marks ? NULL
				    : gp_profile_find_note(profile, "range-brief");
}

/* The recorder's word that it left out some of what a figure counts, or NULL. */
static const struct gp_note *note_of_gap(const struct gp_figure *figure, const struct gp_profile *profile,
					 const char *name)
{
	const struct gp_schema *list = figure->list;

	for (const struct gp_finding_kind *kind = gp_finding_kinds; kind->id; kind++)
		if (kind->needs_allocations && takes_finding(figure, name, kind->id))
			list = &gp_allocations;

	const struct gp_note *gap = list ? gp_schema_gap(list, profile) : NULL;

	if (gap && name && !strcmp(gap->key.code, "ranges-unnamed") && gp_range_was_named(profile, name))
		gap = NULL;
	return gp_profile_find_note(profile, "calls-unseen") ?: gp_profile_find_note(profile, "calls-bypassed") ?: gap ?: doubt_of_range(figure, profile);
}

static int refuse_missed_process(struct gp_figure *figure, const struct gp_profile *profile)
{
	gp_each(process, &profile->processes)
		if (process->selected && gp_process_missed_calls(process))
			return gp_check_refuse(
				&figure->error,
				"not measured: %s (pid %u) loaded libcuda without libgpuprof.so; "
				"let it inherit LD_PRELOAD, or choose the others with --process or --rank",
				NAME(process->command), process->pid);
	return 0;
}

static int refuse_unjudged_finding(struct gp_figure *figure, const char *name)
{
	for (const struct gp_finding_kind *kind = gp_finding_kinds; kind->id; kind++)
		if (kind->needs_whole_run && takes_finding(figure, name, kind->id))
			return gp_check_refuse(
				&figure->error,
				"not measured: %s judges a whole run; leave out --phase, --cpu, --range, --steps, --after-warmup, --from and --to",
				kind->id);
	return 0;
}

static int refuse_without_python(struct gp_figure *figure)
{
	return gp_check_refuse(&figure->error,
			       "not measured: this run has no Python frames; 'gpuprof report' says why");
}

static int refuse_unseen_calls(struct gp_figure *figure, const struct gp_summary *summary, const char *name)
{
	const struct gp_profile *profile = summary->profile;
	const struct gp_note *gap = note_of_gap(figure, profile, name);

	if (!gp_measured(profile, GP_HAS_CALLS))
		return gp_check_refuse(
			&figure->error,
			"not measured: calls are seen only in a program that ran with libgpuprof.so preloaded");
	if (summary->lost_calls)
		return gp_check_refuse(&figure->error, "not measured: the recording lost %" PRIu64 " calls",
				       summary->lost_calls);
	if (!strcmp(figure->field.name, "expected") && !gp_measured(profile, GP_HAS_EXPECTED))
		return gp_check_refuse(
			&figure->error,
			"not measured: this recording counts expected results as errors; record it again");
	for (const struct gp_finding_kind *kind = gp_finding_kinds; name && kind->id; kind++)
		if (kind->needs_python && figure->list == &gp_findings && !strcmp(name, kind->id) &&
		    !gp_measured(profile, GP_HAS_PYTHON))
			return refuse_without_python(figure);
	if (gap)
		return gp_check_refuse(&figure->error, "not measured in full: %s", gap->key.message);
	if (name && !strncmp(name, "cuda", 4) && !figure->is_absent && !json_array_size(figure->rows) &&
	    summary->call_count && (!calls_runtime(summary) || is_in_static_runtime(profile, name)))
		return gp_check_refuse(
			&figure->error,
			"not measured: runtime calls show only with a shared libcudart, and nvcc links "
			"it statically by default; name the driver call, such as cuMemAlloc for cudaMalloc");
	return refuse_missed_process(figure, profile)
		       ?: profile->is_whole_run ? 0
						: refuse_unjudged_finding(figure, name);
}

static int refuse_unseen_gpu(struct gp_figure *figure, const struct gp_profile *profile, const char *name)
{
	unsigned needed = figure->list ? figure->list->measured : 0;

	if (!strcmp(figure->field.name, "gpu_ns"))
		needed |= GP_HAS_GPU_TIMES;
	for (const struct gp_finding_kind *kind = gp_finding_kinds; kind->id && name; kind++)
		needed |= figure->list == &gp_findings && !strcmp(name, kind->id) ? kind->measured : 0;

	const char *lack = gp_gpu_side_lack(profile, needed);

	return lack ? gp_check_refuse(&figure->error, "not measured: %s", lack) : 0;
}

static bool is_kernels_work(const char *activity)
{
	return !strcmp(activity, "fault-service") || !strcmp(activity, "migration") ||
	       !strcmp(activity, "eviction");
}

static int refuse_unseen_samples(struct gp_figure *figure, const struct gp_summary *summary, const char *name)
{
	const struct gp_note *brief = gp_profile_find_note(summary->profile, "range-brief");
	enum gp_level level = summary->level;

	if (brief)
		return gp_check_refuse(&figure->error, "not measured in full: %s", brief->key.message);
	if (!summary->activities.count && !summary->functions.count)
		return gp_check_refuse(&figure->error,
				       "not measured: this run has no samples; raise GPUPROF_FREQ");
	if (name && figure->list == &gp_activities && !json_array_size(figure->rows) && level &&
	    level < GP_LEVEL_KERNEL && is_kernels_work(name))
		return gp_check_refuse(
			&figure->error,
			"not measured: %s is the kernel's work, which the %s level cannot see; run 'gpuprof doctor'",
			name, gp_level_name(level));
	if (figure->phase && !strcmp(figure->phase, "exit") && level && level < GP_LEVEL_SYSTEM)
		return gp_check_refuse(
			&figure->error,
			"not measured: the %s level takes no samples after exit; run 'gpuprof doctor'",
			gp_level_name(level));
	return 0;
}

static int refuse_unseen_waits(struct gp_figure *figure, const struct gp_profile *profile, const char *name)
{
	const struct gp_note *gap = gp_schema_gap(&gp_waits, profile);
	bool needs_waits = figure->needs & GP_OF_WAITS;

	for (const struct gp_finding_kind *kind = gp_finding_kinds; kind->id && name; kind++) {
		needs_waits |= kind->needs_waits && takes_finding(figure, name, kind->id);
		if (kind->needs_idle && takes_finding(figure, name, kind->id) &&
		    !gp_measured(profile, GP_HAS_IDLE))
			return gp_check_refuse(&figure->error, "not measured: this run has no gpu_idle");
	}
	if (needs_waits && !gp_measured(profile, GP_HAS_WAITS))
		return gp_check_refuse(&figure->error, "not measured: this run has no waits");
	return needs_waits && gap
		       ? gp_check_refuse(&figure->error, "not measured in full: %s", gap->key.message)
		       : 0;
}

static int refuse_unseen_steps(struct gp_figure *figure, const struct gp_profile *profile, const char *name)
{
	const struct gp_loop *loop = gp_leading_loop(profile);
	const struct gp_note *gap = gp_schema_gap(&gp_steps, profile);

	if (gap && !strcmp(figure->section, "steps") && !loop->is_from_ranges)
		return gp_check_refuse(&figure->error, "not measured in full: %s", gap->key.message);
	for (const struct gp_finding_kind *kind = gp_finding_kinds; kind->id && name; kind++)
		if (kind->needs_steps && figure->list == &gp_findings && !strcmp(name, kind->id) &&
		    (!loop || loop->figures.rest_count < GP_JUDGED_STEPS ||
		     (kind->needs_order && loop->is_from_ranges)))
			return gp_check_refuse(
				&figure->error, "not measured: %s needs %u steps after the warm-up%s", name,
				GP_JUDGED_STEPS, kind->needs_order ? ", found without --steps-range" : "");
	return 0;
}

static int refuse_unseen_work(struct gp_figure *figure, const struct gp_profile *profile, const char *name)
{
	for (const struct gp_finding_kind *kind = gp_finding_kinds; kind->id && name; kind++)
		if (kind->needs_work && takes_finding(figure, name, kind->id) &&
		    (!gp_measured(profile, GP_HAS_WORK) || gp_schema_gap(&gp_copies, profile)))
			return gp_check_refuse(
				&figure->error,
				"not measured: this run does not tell the sizes of all copies");
	return 0;
}

/* A pause leaves the sampled figures short, and a filter that divides a total gives an estimate of any. */
static int refuse_uncovered(struct gp_figure *figure, const struct gp_profile *profile, const char *name)
{
	const struct gp_note *note = gp_profile_find_note(profile, "totals-estimated");
	bool needs_samples = figure->needs & (GP_OF_SAMPLES | GP_OF_WAITS | GP_OF_PYTHON);
	/* A phase's share is of the samples of all phases. */
	enum gp_phase phase =
		figure->phase && !gp_figure_is_share(figure) ? gp_phase_named(figure->phase) : GP_PHASE_COUNT;

	for (const struct gp_finding_kind *kind = gp_finding_kinds; kind->id; kind++)
		needs_samples |=
			(kind->needs_waits || kind->needs_python) && takes_finding(figure, name, kind->id);
	if (!note && needs_samples && gp_profile_was_paused(profile, phase))
		note = gp_profile_find_note(profile, "paused");
	if (!note && figure->needs & GP_OF_WAITS)
		note = gp_profile_find_note(profile, "rare-stacks");
	if (!note)
		note = gp_profile_find_note(profile, "threads-unselected");
	if (!note && !strcmp(figure->section, "threads"))
		note = gp_profile_find_note(profile, "threads-merged");
	return note ? gp_check_refuse(&figure->error, "not measured in full: %s", note->key.message) : 0;
}

int gp_figure_refuse_unseen(struct gp_figure *figure, const struct gp_summary *summary, const char *name)
{
	if (refuse_uncovered(figure, summary->profile, name) ||
	    refuse_unseen_waits(figure, summary->profile, name) ||
	    refuse_unseen_steps(figure, summary->profile, name) ||
	    refuse_unseen_work(figure, summary->profile, name))
		return -EINVAL;
	if (gp_figure_is_share(figure))
		figure->unsampled_percent = gp_summary_unsampled_percent(summary);
	if (refuse_unseen_gpu(figure, summary->profile, name))
		return -EINVAL;
	if (figure->needs & GP_OF_PYTHON && !gp_measured(summary->profile, GP_HAS_PYTHON))
		return refuse_without_python(figure);
	if (figure->needs & GP_OF_CALLS)
		return refuse_unseen_calls(figure, summary, name);
	if (figure->needs & GP_OF_SAMPLES)
		return refuse_unseen_samples(figure, summary, name);
	/* Such a process has no phases of its own, so its init would count for nothing. */
	return figure->phase ? refuse_missed_process(figure, summary->profile) : 0;
}

static enum gp_dimension dimension_of(const struct gp_figure *figure, const struct gp_profile *profile)
{
	const char *counter = figure->counter ?: figure->field.name;

	switch (figure->field.type) {
	case GP_TYPE_NS:
	case GP_TYPE_CLOCK:
		return GP_DURATION;
	case GP_TYPE_BYTES:
		return GP_BYTES;
	case GP_TYPE_PERCENT:
		return GP_PERCENT;
	case GP_TYPE_NUMBER:
		gp_each(event, &profile->events) {
			const char *unit = strcmp(event->key.name, counter) != 0 ? "" : gp_event_unit(event);

			if (!strcmp(unit, "ns"))
				return GP_DURATION;
			if (!strcmp(unit, "bytes") || !strcmp(unit, "B"))
				return GP_BYTES;
		}
		return GP_PLAIN;
	default:
		return GP_PLAIN;
	}
}

/* Threads have a row for each phase. */
static int count_rows(struct gp_figure *figure)
{
	GP_TABLE(struct { double key[2]; }) threads = { 0 };
	int err = 0;

	gp_each_row(row, figure->rows) {
		double ids[2] = { gp_row_number(row, "pid"), gp_row_number(row, "tid") };

		if (!ids[1])
			figure->value++;
		else if (!gp_table_get(&threads, &ids))
			err = -ENOMEM;
	}
	figure->value += (double)threads.count;
	gp_table_free(&threads);
	return err ? gp_fail_memory() : 0;
}

static int refuse_null(struct gp_figure *figure)
{
	return gp_check_refuse(
		&figure->error,
		"not measured: %s is null in this run; 'gpuprof report' says what it could not see",
		figure->field.name);
}

static int pool_rows(struct gp_figure *figure, const struct gp_summary *summary)
{
	if (figure->list->pool(&figure->value, summary, figure->rows, figure->field.name))
		return gp_fail_memory();
	return isnan(figure->value) ? refuse_null(figure) : 0;
}

int gp_figure_combine(struct gp_figure *figure, const struct gp_summary *summary)
{
	const char *field = figure->field.name;
	unsigned flags = figure->field.flags;
	const json_t *first = NULL;

	figure->dimension = dimension_of(figure, summary->profile);
	if (!json_array_size(figure->rows))
		return flags & GP_ZERO ? 0 : figure->is_absent ? -EINVAL : refuse_null(figure);
	if (flags & GP_POOLED)
		return pool_rows(figure, summary);
	if (!strcmp(field, "count") && !json_object_get(json_array_get(figure->rows, 0), "count"))
		return count_rows(figure);
	gp_each_row(row, figure->rows) {
		const json_t *value = gp_row_field(row, field);

		/* A thread's counters end with its code, and their totals leave exit out as well. */
		if (json_is_null(value) && !json_object_get(row, field) && gp_row_is(row, "phase", "exit"))
			continue;
		if (!value || json_is_null(value))
			return refuse_null(figure);
		if (figure->dimension == GP_DURATION && gp_row_number(row, "abandoned") > 0)
			return gp_check_refuse(
				&figure->error,
				"not measured in full: the program left %.0f of these calls without a "
				"return, and they have no time",
				gp_row_number(row, "abandoned"));
		if (first &&
		    (flags & GP_APART || (!(flags & (GP_SUM | GP_HIGHEST)) && !json_equal(first, value))))
			return gp_check_refuse(&figure->error,
					       "it takes %zu rows, whose %s cannot be added up; name one",
					       json_array_size(figure->rows), field);
		if (flags & GP_SUM)
			figure->value += json_number_value(value);
		else if (!first || json_number_value(value) > figure->value)
			figure->value = json_number_value(value);
		first = value;
	}
	if (json_is_boolean(first))
		figure->word = json_is_true(first) ? "true" : "false";
	else
		figure->word = json_string_value(first);
	return first ? 0 : refuse_null(figure);
}
