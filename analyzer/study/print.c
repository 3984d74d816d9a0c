/* A study as text or Markdown. */
#include <ctype.h>
#include <math.h>

#include "base/message.h"
#include "base/short_name.h"
#include "base/terminal.h"
#include "base/units.h"
#include "study/document.h"
#include "study/figures.h"
#include "study/matrix.h"

/* What a terminal gets. Markdown has whole names and stacks. */
#define TEXT_NAME_COLUMNS 56
#define TEXT_STACK_COUNT 3
#define TEXT_STACK_ENDS 4

struct printer {
	struct gp_study *study;
	enum gp_table_form form;
	FILE *out;
	struct gp_text_table table;
	bool has_printed;
	bool has_cut_rows;
	int err;
};

static bool is_markdown(const struct printer *printer)
{
	return printer->form == GP_FORM_MARKDOWN;
}

static void put_line(const struct printer *printer, const char *markdown_lead, const char *text_lead,
		     const char *text)
{
	fputs(is_markdown(printer) ? markdown_lead : text_lead, printer->out);
	if (is_markdown(printer))
		gp_markdown_put_text(text, printer->out);
	else
		fputs(text, printer->out);
	fputc('\n', printer->out);
}

static void put_heading(struct printer *printer, const char *text)
{
	FILE *out = printer->out;

	if (is_markdown(printer)) {
		put_line(printer, "\n## ", "", text);
		fputc('\n', out);
	} else {
		fprintf(out, "%s%s%s%s\n", printer->has_printed ? "\n" : "", gp_style(out, GP_STYLE_BOLD),
			text, gp_style(out, GP_STYLE_PLAIN));
	}
	printer->has_printed = true;
}

static void put_item(const struct printer *printer, const char *text)
{
	put_line(printer, "- ", "  - ", text);
}

static void add_columns(struct printer *printer, const char *const *titles, size_t text_count)
{
	for (size_t i = 0; titles[i]; i++)
		gp_text_table_column(&printer->table, titles[i], i >= text_count);
}

static void add_cell(struct printer *printer, const char *text)
{
	gp_text_table_cell(&printer->table, "%s", text);
}

static void add_name(struct printer *printer, const char *name)
{
	add_cell(printer, is_markdown(printer) ? name : gp_text_clip(name, TEXT_NAME_COLUMNS).text);
}

static void end_table(struct printer *printer)
{
	int err = gp_text_table_print(&printer->table, printer->form, printer->out);

	printer->err = printer->err ? printer->err : err;
}

static void print_configuration(struct printer *printer)
{
	struct gp_study *study = printer->study;

	put_heading(printer, "Configuration");
	gp_each(fact, &study->facts) {
		const char *values = gp_study_fact_values(study, fact);

		if (values)
			put_line(printer, "- ", "  ", gp_study_text(study, "%s: %s", fact->key.name, values));
	}
	gp_each(parameter, &study->parameters) {
		const char *line = gp_study_text(study, "parameter %s:", parameter->name);

		gp_each(value, &parameter->values)
			line = gp_study_text(study, "%s%s %s", line,
					     value > parameter->values.items ? "," : "", *value);
		put_line(printer, "- ", "  ", line);
	}
	gp_each(column, &study->columns)
		put_line(printer, "- ", "  ",
			 gp_study_text(study, "column %s: %s time of %s", column->name,
				       column->is_total ? "total" : "self", column->glob));
}

static void print_summary(struct printer *printer)
{
	struct gp_study *study = printer->study;

	if (study->failures.count)
		put_heading(printer, "Failed runs");
	gp_each(failure, &study->failures)
		put_item(printer, gp_study_text(study, "%s: %s (%s)", failure->study_case, failure->cause,
						failure->input));
	if (study->warnings.count)
		put_heading(printer, "Warnings");
	gp_each(warning, &study->warnings)
		put_item(printer, *warning);
	if (study->observations.count)
		put_heading(printer, "Observations");
	gp_each(observation, &study->observations)
		put_item(printer, *observation);
}

static void add_figure(struct printer *printer, uint32_t row, uint32_t study_case)
{
	struct gp_study *study = printer->study;
	enum gp_change change = gp_study_change(study, row, study_case);
	enum gp_type type = row == GP_NONE ? GP_TYPE_PERCENT : study->rows.items[row].key.metric->type;

	gp_text_table_cell(&printer->table, "%s%s",
			   change == GP_CHANGE_HIGHER  ? "\u2191 "
			   : change == GP_CHANGE_LOWER ? "\u2193 "
						       : "",
			   gp_spread_text(study, type, gp_study_cell(study, row, study_case)));
}

static void print_columns(struct printer *printer)
{
	struct gp_study *study = printer->study;

	if (!study->columns.count)
		return;
	put_heading(printer, "Chosen functions");
	gp_text_table_column(&printer->table, "Case", false);
	gp_each(column, &study->columns)
		gp_text_table_column(
			&printer->table,
			gp_study_text(study, "%s (%s)", column->name, column->is_total ? "total" : "self"),
			true);
	for (uint32_t i = 0; i < study->cases.count; i++) {
		add_cell(printer, study->cases.items[i].name);
		gp_each(column, &study->columns)
			add_figure(printer,
				   gp_study_find_row(study, &gp_chosen_section, column->name,
						     gp_chosen_metric(column)),
				   i);
	}
	end_table(printer);
}

static void print_scaling(struct printer *printer)
{
	struct gp_study *study = printer->study;

	if (study->scale == GP_NONE)
		return;

	const char *name = study->parameters.items[study->scale].name;
	bool has_fit = false;

	gp_each(group, &study->groups)
		has_fit |= group->fixed_ns.runs > 0;
	put_heading(printer, gp_study_text(study, "Scaling with %s", name));
	if (!has_fit) {
		put_line(
			printer, "", "  ",
			"Not measured: the fixed cost and the cost per iteration need wall times at two counts or "
			"more, and profile text has none.");
		return;
	}
	add_columns(printer,
		    (const char *[]){ "Mode", "Fixed cost", "Per iteration",
				      gp_study_text(study, "Init, teardown and exit under %d%% at %s",
						    GP_BREAK_EVEN_PERCENT, name),
				      NULL },
		    1);
	gp_each(group, &study->groups) {
		add_cell(printer, *group->name ? group->name : "all");
		add_cell(printer, gp_spread_text(study, GP_TYPE_NS, group->fixed_ns));
		add_cell(printer, group->growth == GP_CHANGE_WITHIN_SPREAD
					  ? "within the spread"
					  : gp_spread_text(study, GP_TYPE_NS, group->per_iteration_ns));
		add_cell(printer, gp_spread_text(study, GP_TYPE_COUNT, group->break_even));
	}
	end_table(printer);
}

/* Counts the names of a section as they pass, and says whether this one is beyond --top. */
struct name_limit {
	struct gp_study_row_key last;
	size_t count;
};

static bool is_beyond_top(struct printer *printer, struct name_limit *limit,
			  const struct gp_study_row_key *key)
{
	if (key->section != limit->last.section)
		limit->count = 0;
	limit->count += key->section != limit->last.section || key->name != limit->last.name;
	limit->last = *key;
	if (gp_section_place(key->section) < GP_LONG_SECTIONS || !printer->study->top_count ||
	    limit->count <= printer->study->top_count)
		return false;
	printer->has_cut_rows = true;
	return true;
}

static void add_row_title(struct printer *printer, const struct gp_study_row_key *key)
{
	const char *title = key->metric->title;

	add_cell(printer, key->section->compared.section);
	add_name(printer, key->section == &gp_kernels
				  ? gp_short_kernel_name(key->name, TEXT_NAME_COLUMNS).text
				  : key->name);
	gp_text_table_cell(&printer->table, "%c%s",
			   islower((unsigned char)title[1]) ? tolower((unsigned char)*title) : *title,
			   title + 1);
}

static void print_only(struct printer *printer)
{
	struct gp_study *study = printer->study;
	struct name_limit limit = { 0 };

	gp_each(only, &study->only) {
		const struct gp_study_row_key *key = &study->rows.items[only->row].key;

		if (only == study->only.items || only[-1].mode != only->mode) {
			end_table(printer);
			put_heading(printer, gp_study_text(study, "Only in %s", only->mode));
			add_columns(printer, (const char *[]){ "Kind", "Name", "Figure", "Up to", NULL }, 3);
			limit = (struct name_limit){ 0 };
		}
		if (is_beyond_top(printer, &limit, key))
			continue;
		add_row_title(printer, key);
		add_cell(printer, gp_figure_text(study, key->metric->type, only->value));
	}
	end_table(printer);
}

static void add_change(struct printer *printer, uint32_t row)
{
	struct gp_study *study = printer->study;
	enum gp_type type = study->rows.items[row].key.metric->type;
	enum gp_change change = gp_study_change(study, row, 1);
	double before = gp_study_cell(study, row, 0).median,
	       difference = gp_study_cell(study, row, 1).median - before;
	const char *doubt = change == GP_CHANGE_UNKNOWN ? "?" : "";

	if (change == GP_CHANGE_NONE || difference == 0)
		add_cell(printer, change == GP_CHANGE_NONE ? "-" : "=");
	else if (change == GP_CHANGE_WITHIN_SPREAD)
		add_cell(printer, "~");
	else if (type == GP_TYPE_PERCENT)
		gp_text_table_cell(&printer->table, "%+.2f%s", difference, doubt);
	else
		gp_text_table_cell(&printer->table, "%c%s%s", difference > 0 ? '+' : '-',
				   gp_figure_text(study, type, fabs(difference)), doubt);
}

static bool group_shows(struct gp_study *study, const struct gp_study_group *group, uint32_t row)
{
	gp_each(index, &group->cases)
		if (gp_study_cell(study, row, *index).max > 0)
			return study->rows.items[row].key.section != &gp_chosen_section;
	return false;
}

static bool has_change_column(const struct gp_study *study)
{
	return study->cases.count == 2 && study->scale == GP_NONE;
}

static const char *column_title(struct gp_study *study, uint32_t study_case)
{
	if (study->scale == GP_NONE)
		return study->cases.items[study_case].name;

	const struct gp_parameter *scale = &study->parameters.items[study->scale];

	return gp_study_text(study, "%s=%s", scale->name,
			     scale->values.items[gp_matrix_value_index(study, study_case, study->scale)]);
}

static void print_group(struct printer *printer, const struct gp_study_group *group)
{
	struct gp_study *study = printer->study;
	struct name_limit limit = { 0 };

	put_heading(printer, *group->name ? group->name : "Side by side");
	add_columns(printer, (const char *[]){ "Kind", "Name", "Figure", NULL }, 3);
	gp_each(index, &group->cases)
		gp_text_table_column(&printer->table, column_title(study, *index), true);
	if (has_change_column(study))
		gp_text_table_column(&printer->table, "Change", true);
	add_row_title(printer, &(struct gp_study_row_key){ "runs", &gp_run_section,
							   gp_schema_column(&gp_run_section, "count") });
	gp_each(index, &group->cases)
		gp_text_table_cell(&printer->table, "%zu", study->cases.items[*index].runs.count);
	if (has_change_column(study))
		add_cell(printer, "");
	gp_each(row, &study->order) {
		const struct gp_study_row_key *key = &study->rows.items[*row].key;

		if (!group_shows(study, group, *row) || is_beyond_top(printer, &limit, key))
			continue;
		add_row_title(printer, key);
		gp_each(index, &group->cases)
			add_figure(printer, *row, *index);
		if (has_change_column(study))
			add_change(printer, *row);
	}
	end_table(printer);
}

static const char *after_frames(const char *frames, size_t count)
{
	while (count--)
		frames = strstr(frames, GP_FRAME_END) + strlen(GP_FRAME_END);
	return frames;
}

static const char *stack_text(const struct printer *printer, const char *frames)
{
	const char *from_main = strstr(frames, GP_FRAME_END "main" GP_FRAME_END);
	size_t depth = 0;

	if (from_main)
		frames = from_main + strlen(GP_FRAME_END);
	for (const char *at = frames; (at = strstr(at, GP_FRAME_END)); at += strlen(GP_FRAME_END))
		depth++;
	if (!is_markdown(printer) && depth > 2 * TEXT_STACK_ENDS + 1)
		frames = gp_study_text(printer->study, "%.*s\u2026" GP_FRAME_END "%s",
				       (int)(after_frames(frames, TEXT_STACK_ENDS) - frames), frames,
				       after_frames(frames, depth - TEXT_STACK_ENDS));
	return gp_study_text(printer->study, "%.*s", (int)(strlen(frames) - strlen(GP_FRAME_END)), frames);
}

static void print_stacks(struct printer *printer, uint32_t study_case)
{
	struct gp_study *study = printer->study;
	const struct gp_study_run *run = gp_study_typical_run(study, study_case);

	if (!run || !run->driver_stacks.count)
		return;
	put_heading(printer,
		    gp_study_text(study, "Top driver stacks of %s", study->cases.items[study_case].name));
	gp_each(stack, &run->driver_stacks)
		if (is_markdown(printer) || stack - run->driver_stacks.items < TEXT_STACK_COUNT)
			put_item(printer,
				 gp_study_text(study, "%.2f%% %s: %s", stack->percent, stack->key.activity,
					       stack_text(printer, stack->key.frames)));
}

static void print_findings(struct printer *printer, uint32_t study_case)
{
	struct gp_study *study = printer->study;
	const struct gp_study_run *run = gp_study_typical_run(study, study_case);

	if (!run || !run->findings.count || !is_markdown(printer))
		return;
	put_heading(printer, gp_study_text(study, "Findings of %s", study->cases.items[study_case].name));
	gp_each(finding, &run->findings)
		put_item(printer, finding->message);
}

static const char *baseline_text(struct gp_study *study)
{
	if (study->groups.count == 1)
		return study->cases.items[study->groups.items[0].cases.items[0]].name;
	return gp_study_text(study, "%s at the same %s", study->groups.items[0].name,
			     study->parameters.items[study->scale].name);
}

static void print_notes(struct printer *printer)
{
	struct gp_study *study = printer->study;
	bool has_repeats = false, has_singles = false;

	gp_each(study_case, &study->cases) {
		has_repeats |= study_case->runs.count > 1;
		has_singles |= study_case->runs.count == 1;
	}
	put_heading(printer, "Notes");
	put_item(printer, "A dash is a figure that was not measured.");
	if (printer->has_cut_rows)
		put_item(printer,
			 gp_study_text(study, "Tables end after %zu names of each kind; --top 0 shows all.",
				       study->top_count));
	if (has_repeats)
		put_item(
			printer,
			"Figures are medians, with the lowest and highest run where those differ. Stacks and "
			"findings are those of the median run.");
	if (has_repeats && study->cases.count > 1)
		put_item(printer,
			 gp_study_text(
				 study,
				 "\u2191 and \u2193 mark a difference from %s that is beyond the spread%s.",
				 baseline_text(study),
				 has_change_column(study) ? ", and ~ one within it" : ""));
	if (has_singles && study->cases.count > 1)
		put_item(printer,
			 gp_study_text(study,
				       "A single run has no spread, so its differences%s may be noise.",
				       has_change_column(study) ? ", marked ?," : ""));
	gp_each(note, &study->notes)
		put_item(printer, note->key);
}

int gp_study_print(struct gp_study *study, enum gp_table_form form, FILE *out)
{
	struct printer printer = { .study = study, .form = form, .out = out };

	if (is_markdown(&printer))
		fprintf(out, "# gpuprof %s\n", study->is_sweep ? "sweep" : "comparison");
	print_configuration(&printer);
	print_summary(&printer);
	print_columns(&printer);
	print_scaling(&printer);
	gp_each(group, &study->groups)
		print_group(&printer, group);
	print_only(&printer);
	for (uint32_t i = 0; i < study->cases.count; i++) {
		print_stacks(&printer, i);
		print_findings(&printer, i);
	}
	print_notes(&printer);
	return printer.err;
}

int gp_study_print_summary(struct gp_study *study, FILE *out)
{
	struct printer printer = { .study = study, .form = GP_FORM_TEXT, .out = out };

	print_summary(&printer);
	print_columns(&printer);
	return printer.err;
}
