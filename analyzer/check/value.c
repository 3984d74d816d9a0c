/* From the rows that a figure names to one value, or to the reason why there is none. */
#include <fnmatch.h>
#include <math.h>

#include "base/message.h"
#include "check/figure.h"
#include "model/findings.h"

#define IS_AMONG(text, ...) is_among(text, (const char *const[]){ __VA_ARGS__, NULL })

static bool is_among(const char *text, const char *const *words)
{
	while (*words && strcmp(text, *words) != 0)
		words++;
	return *words;
}

enum gp_dimension gp_field_dimension(const char *field)
{
	const char *ending = strrchr(field, '_');

	ending = ending ? ending + 1 : field;
	if (!strcmp(ending, "ns"))
		return GP_DURATION;
	if (!strcmp(ending, "bytes"))
		return GP_BYTES;
	return strcmp(ending, "percent") != 0 ? GP_PLAIN : GP_PERCENT;
}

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

static bool calls_runtime(const json_t *report)
{
	const json_t *row;
	size_t index;

	json_array_foreach(json_object_get(report, "calls"), index, row)
		if (!strncmp(gp_row_text(row, "name"), "cuda", 4))
			return true;
	return false;
}

static const json_t *note_of(const json_t *report, const char *id)
{
	return gp_row_find(report, "notes", "id", id);
}

/* Whether a figure's name, which is NULL for all rows, takes in this finding. */
static bool takes_finding(const struct gp_figure *figure, const char *name, const char *id)
{
	return !strcmp(figure->section, "findings") && (!name || !fnmatch(name, id, 0));
}

/* The recorder's word that it left out some of what a figure counts, or NULL. */
static const json_t *note_of_gap(const struct gp_figure *figure, const json_t *report, const char *name)
{
	const json_t *note = note_of(report, "calls-unseen");

	if (note)
		return note;
	if (!strcmp(figure->section, "sites"))
		return note_of(report, "sites-skipped");
	if (!strcmp(figure->section, "ranges"))
		return note_of(report, "ranges-dropped") ?: note_of(report, "ranges-unnamed") ?: note_of(report, "ranges-unseen");
	for (const struct gp_finding_kind *kind = gp_finding_kinds; kind->id; kind++)
		if (!strcmp(figure->section, "allocations") ||
		    (kind->needs_allocations && takes_finding(figure, name, kind->id)))
			return note_of(report, "memory-incomplete");
	return NULL;
}

static int refuse_missed_process(struct gp_figure *figure, const json_t *report)
{
	const json_t *process;
	size_t index;

	json_array_foreach(json_object_get(report, "processes"), index, process)
		if (json_is_true(json_object_get(process, "calls_missed")))
			return gp_check_refuse(
				&figure->error,
				"not measured: %s (pid %.0f) loaded libcuda without libgpuprof.so; "
				"let it inherit LD_PRELOAD, or choose the others with --process or --rank",
				gp_text_clip(gp_row_text(process, "command"), 60).text,
				gp_row_number(process, "pid"));
	return 0;
}

static int refuse_unjudged_finding(struct gp_figure *figure, const char *name)
{
	for (const struct gp_finding_kind *kind = gp_finding_kinds; kind->id; kind++)
		if (kind->needs_whole_run && takes_finding(figure, name, kind->id))
			return gp_check_refuse(
				&figure->error,
				"not measured: %s judges a whole run; leave out --phase, --cpu, --from and --to",
				kind->id);
	return 0;
}

static int refuse_unseen_calls(struct gp_figure *figure, const json_t *report, const char *name)
{
	double lost = gp_row_number(json_object_get(report, "lost"), "calls");
	const json_t *gap = note_of_gap(figure, report, name);

	if (!json_is_true(json_object_get(json_object_get(report, "measured"), "calls")))
		return gp_check_refuse(
			&figure->error,
			"not measured: calls are seen only in a program that ran with libgpuprof.so preloaded");
	if (lost > 0)
		return gp_check_refuse(&figure->error, "not measured: the recording lost %.0f calls", lost);
	if (!strcmp(figure->field, "expected") && json_is_null(json_object_get(report, "expected")))
		return gp_check_refuse(
			&figure->error,
			"not measured: this recording counts expected results as errors; record it again");
	if (gap)
		return gp_check_refuse(&figure->error, "not measured in full: %s",
				       gp_row_text(gap, "message"));
	if (name && !strncmp(name, "cuda", 4) && !figure->is_absent && !json_array_size(figure->rows) &&
	    gp_row_number(report, "call_count") > 0 && !calls_runtime(report))
		return gp_check_refuse(
			&figure->error,
			"not measured: runtime calls show only with a shared libcudart, and nvcc links "
			"it statically by default; name the driver call, such as cuMemAlloc for cudaMalloc");
	return refuse_missed_process(figure, report);
}

static int refuse_unseen_samples(struct gp_figure *figure, const json_t *report, const char *name)
{
	const char *level = gp_row_text(report, "sampler");

	if (!json_array_size(json_object_get(report, "activities")) &&
	    !json_array_size(json_object_get(report, "functions")))
		return gp_check_refuse(&figure->error,
				       "not measured: this run has no samples; raise GPUPROF_FREQ");
	if (name && !strcmp(figure->section, "activities") && !json_array_size(figure->rows) &&
	    IS_AMONG(level, "user", "timer") && IS_AMONG(name, "fault-service", "migration", "eviction"))
		return gp_check_refuse(
			&figure->error,
			"not measured: %s is the kernel's work, which the %s level cannot see; run 'gpuprof doctor'",
			name, level);
	if (figure->phase && !strcmp(figure->phase, "exit") && IS_AMONG(level, "kernel", "user", "timer"))
		return gp_check_refuse(
			&figure->error,
			"not measured: the %s level takes no samples after exit; run 'gpuprof doctor'",
			level);
	return 0;
}

int gp_figure_refuse_unseen(struct gp_figure *figure, const struct gp_subject *subject, const char *name)
{
	const json_t *report = subject->report;
	enum gp_list_need need = figure->list ? figure->list->need : GP_NEEDS_NOTHING;

	if (need == GP_NEEDS_CALLS || IS_AMONG(figure->section, "managed", "device", "pinned") ||
	    (!*figure->section && IS_AMONG(figure->field, "errors", "expected", "call_count")))
		return refuse_unseen_calls(figure, report, name)
			       ?: subject->is_whole_run ? 0
							: refuse_unjudged_finding(figure, name);
	if (need == GP_NEEDS_SAMPLES || (figure->phase && IS_AMONG(figure->field, "samples", "percent")))
		return refuse_unseen_samples(figure, report, name);
	/* Such a process has no phases of its own, so its init would count for nothing. */
	return figure->phase ? refuse_missed_process(figure, report) : 0;
}

static enum gp_dimension dimension_of(const struct gp_figure *figure, const json_t *report)
{
	const char *counter = strcmp(figure->field, "value") != 0 ? figure->field : figure->counter;
	const json_t *row;
	size_t index;

	json_array_foreach(json_object_get(report, "counters"), index, row) {
		if (!counter || !gp_row_is(row, "name", counter))
			continue;
		if (gp_row_is(row, "unit", "ns"))
			return GP_DURATION;
		return IS_AMONG(gp_row_text(row, "unit"), "bytes", "B") ? GP_BYTES : GP_PLAIN;
	}
	return gp_field_dimension(figure->field);
}

enum combination {
	SUM,
	HIGHEST,
	SAME, /* the rows must agree */
};

static enum combination combination_of(const struct gp_figure *figure, const json_t *row)
{
	bool is_elapsed =
		IS_AMONG(figure->section, "processes", "in_progress") && !strcmp(figure->field, "wall_ns");

	if (is_elapsed || IS_AMONG(figure->field, "max_ns", "exit_status", "size_bytes", "lifetime_ns"))
		return HIGHEST;
	if (!json_object_get(row, figure->field))
		return SUM; /* a thread's counter */
	return IS_AMONG(figure->field, "count", "errors", "wall_ns", "cpu_ns", "samples", "percent",
			"self_percent", "self_samples", "freed", "leaked", "cached", "expected", "prefetches",
			"prefetched_bytes", "advises", "faults")
		       ? SUM
		       : SAME;
}

/* Threads have a row for each phase. */
static int count_rows(struct gp_figure *figure)
{
	GP_TABLE(struct { double key[2]; }) threads = { 0 };
	const json_t *row;
	size_t index;
	int err = 0;

	json_array_foreach(figure->rows, index, row) {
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
		figure->field);
}

static int value_of_no_rows(struct gp_figure *figure)
{
	for (size_t i = 0; figure->list && figure->list->zero_fields[i]; i++)
		if (!strcmp(figure->field, figure->list->zero_fields[i]))
			return 0;
	return figure->is_absent ? -EINVAL : refuse_null(figure);
}

int gp_figure_combine(struct gp_figure *figure, const json_t *report)
{
	const json_t *first = NULL, *row;
	size_t index;

	figure->dimension = dimension_of(figure, report);
	if (!json_array_size(figure->rows))
		return value_of_no_rows(figure);
	if (!strcmp(figure->field, "count") && !json_object_get(json_array_get(figure->rows, 0), "count"))
		return count_rows(figure);
	json_array_foreach(figure->rows, index, row) {
		const json_t *value = gp_row_field(row, figure->field);
		enum combination combination = combination_of(figure, row);

		/* A thread's counters end with its code, and their totals leave exit out as well. */
		if (json_is_null(value) && !json_object_get(row, figure->field) &&
		    gp_row_is(row, "phase", "exit"))
			continue;
		if (!value || json_is_null(value))
			return refuse_null(figure);
		if (first && combination == SAME &&
		    (!json_equal(first, value) || !strcmp(figure->field, "total_percent")))
			return gp_check_refuse(&figure->error,
					       "it takes %zu rows, whose %s cannot be added up; name one",
					       json_array_size(figure->rows), figure->field);
		if (combination == SUM)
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
