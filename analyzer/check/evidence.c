#include "base/numbers.h"
#include "base/short_name.h"
#include "base/terminal.h"
#include "base/unit_text.h"
#include "check/verdict.h"

#define SHOWN_ROWS 3
#define SHOWN_FRAMES 40
#define LINE_COLUMNS 96

struct evidence {
	const struct gp_figure *figure;
	struct gp_report *report;
	struct gp_report *baseline; /* or NULL */
	FILE *out;
};

/* The rows that weigh most, the heaviest first. */
struct ranking {
	const json_t *rows[SHOWN_ROWS];
	double weights[SHOWN_ROWS];
	size_t count; /* of all that were offered */
};

static void rank(struct ranking *ranking, const json_t *row, double weight)
{
	if (weight <= 0)
		return;
	size_t at = ranking->count < SHOWN_ROWS ? ranking->count : SHOWN_ROWS;

	ranking->count++;
	for (; at > 0 && weight > ranking->weights[at - 1]; at--)
		if (at < SHOWN_ROWS) {
			ranking->rows[at] = ranking->rows[at - 1];
			ranking->weights[at] = ranking->weights[at - 1];
		}
	if (at < SHOWN_ROWS) {
		ranking->rows[at] = row;
		ranking->weights[at] = weight;
	}
}

/* The rows of a list whose key has this text (all, for NULL), by a field. */
static struct ranking rank_list(const json_t *list, const char *key, const char *text, const char *field)
{
	struct ranking ranking = { 0 };

	gp_each_row(row, list)
		if (!text || gp_row_is(row, key, text))
			rank(&ranking, row, json_number_value(gp_row_field(row, field)));
	return ranking;
}

static void print_each(const struct evidence *evidence, struct ranking ranking,
		       void (*print)(const struct evidence *, const json_t *))
{
	for (size_t i = 0; i < ranking.count && i < SHOWN_ROWS; i++)
		print(evidence, ranking.rows[i]);
	if (ranking.count > SHOWN_ROWS)
		fprintf(evidence->out, "and %zu smaller\n", ranking.count - SHOWN_ROWS);
}

static const char *plural(double count)
{
	return count == 1 ? "" : "s";
}

/* The innermost frame first. */
static void print_stack(const json_t *row, const char *call, FILE *out)
{
	const json_t *stack = json_object_get(row, "stack"), *lines = json_object_get(row, "lines");
	size_t depth = json_array_size(stack), column = 0, shown = 0;

	if (depth && !strcmp(call, json_string_value(json_array_get(stack, depth - 1)) ?: ""))
		depth--;
	for (; depth && shown < SHOWN_FRAMES; shown++) {
		struct gp_clipped name =
			gp_short_name(json_string_value(json_array_get(stack, --depth)) ?: "", 80);
		const char *place = basename(json_string_value(json_array_get(lines, depth)) ?: "");

		if (column && column + gp_text_width(name.text) > LINE_COLUMNS) {
			fputs("\n     ", out);
			column = 0;
		}
		column += fprintf(out, "%s%s%s%s%s", shown ? " <- " : "  from ", name.text,
				  *place ? " (" : "", place, *place ? ")" : "");
	}
	if (shown)
		fputs(depth ? " <- ...\n" : "\n", out);
}

struct site {
	uint32_t key;
	uint64_t weight;
};

static int heaviest_site_first(const void *left, const void *right)
{
	const struct site *a = left, *b = right;

	return a->weight != b->weight ? GP_ORDER(b->weight, a->weight) : GP_ORDER(a->key, b->key);
}

/* Those of one phase, which the table of sites does not tell apart. Returns how many calls had one. */
static uint64_t print_sites(const struct evidence *evidence, const char *call, const char *phase,
			    bool by_errors)
{
	const struct gp_profile *profile = evidence->report->summary->profile;
	GP_TABLE(struct site) sites = { 0 };
	enum gp_phase wanted = gp_phase_named(phase);
	uint64_t count = 0;

	gp_each(row, &profile->calls) {
		uint64_t weight = by_errors ? row->totals.errors : row->totals.wall_ns;
		struct site *site = weight && row->key.site != GP_NONE && row->key.phase == wanted &&
						    !strcmp(row->key.name, call)
					    ? gp_table_get(&sites, &row->key.site)
					    : NULL;

		if (site) {
			site->weight += weight;
			count += by_errors ? row->totals.errors : row->totals.count;
		}
	}
	gp_vec_sort(&sites, heaviest_site_first);
	for (size_t i = 0; i < sites.count && i < SHOWN_ROWS; i++) {
		const struct gp_rows rows = { .profile = profile };
		json_t *stack = json_pack("{so so}", "stack", gp_rows_stack(&rows, sites.items[i].key),
					  "lines", gp_rows_lines(&rows, sites.items[i].key));

		print_stack(stack, call, evidence->out);
		json_decref(stack);
	}
	if (sites.count > SHOWN_ROWS)
		fprintf(evidence->out, "  and from %zu more\n", sites.count - SHOWN_ROWS);
	gp_table_free(&sites);
	return count;
}

/* A field of the baseline's rows for the same call in the same phase. */
static double in_baseline(const struct evidence *evidence, const json_t *call, const char *field)
{
	double sum = 0;

	gp_each_row(row, evidence->baseline ? gp_report_get(evidence->baseline, "calls") : NULL)
		if (gp_row_is(row, "name", gp_row_text(call, "name")) &&
		    gp_row_is(row, "phase", gp_row_text(call, "phase")))
			sum += gp_row_number(row, field);
	return sum;
}

static void print_totals(const json_t *row, FILE *out)
{
	fprintf(out, "%s call%s", COUNT((uint64_t)gp_row_number(row, "count")),
		plural(gp_row_number(row, "count")));
	if (json_is_number(json_object_get(row, "wall_ns")))
		fprintf(out, ", %s", TIME(gp_row_number(row, "wall_ns")));
	if (gp_row_number(row, "errors") > 0)
		fprintf(out, ", %s failed", COUNT((uint64_t)gp_row_number(row, "errors")));
}

static void print_call(const struct evidence *evidence, const json_t *row)
{
	const char *name = gp_row_text(row, "name");
	bool is_about_errors = !strcmp(evidence->figure->field.name, "errors");

	fprintf(evidence->out, "%s in %s: ", name, gp_row_text(row, "phase"));
	print_totals(row, evidence->out);
	if (json_is_integer(json_object_get(row, "result")))
		fprintf(evidence->out, " with %.0f", gp_row_number(row, "result"));
	if (evidence->baseline)
		fprintf(evidence->out, "; in the baseline %s, %s",
			gp_quantity_text(in_baseline(evidence, row, "count"), GP_PLAIN).text,
			gp_duration_text(in_baseline(evidence, row, "wall_ns")).text);
	fputc('\n', evidence->out);

	uint64_t sited_count = print_sites(evidence, name, gp_row_text(row, "phase"), is_about_errors);

	if (sited_count && (double)sited_count < gp_row_number(row, is_about_errors ? "errors" : "count"))
		fprintf(evidence->out, "  (only the callers of %s slow or early call%s were kept)\n",
			COUNT(sited_count), plural((double)sited_count));
}

static void print_site(const struct evidence *evidence, const json_t *row)
{
	fprintf(evidence->out, "%s: ", gp_row_text(row, "name"));
	print_totals(row, evidence->out);
	fputc('\n', evidence->out);
	print_stack(row, gp_row_text(row, "name"), evidence->out);
}

static void print_if_set(const json_t *row, const char *key, const char *before, FILE *out)
{
	if (*gp_row_text(row, key))
		fprintf(out, "%s%s", before, gp_text_clip(gp_row_text(row, key), 100).text);
}

static void print_ioctl(const struct evidence *evidence, const json_t *row)
{
	fputs(gp_row_text(row, "name"), evidence->out);
	print_if_set(row, "detail", " ", evidence->out);
	print_if_set(row, "call", " under ", evidence->out);
	fprintf(evidence->out, " in %s: ", gp_row_text(row, "phase"));
	print_totals(row, evidence->out);
	print_if_set(row, "failure", " with ", evidence->out);
	fputc('\n', evidence->out);
	print_sites(evidence, gp_row_text(row, "call"), gp_row_text(row, "phase"), false);
}

static void print_allocation(const struct evidence *evidence, const json_t *row)
{
	fprintf(evidence->out, "%s: %s of %s, %s never freed\n", gp_row_text(row, "call"),
		COUNT((uint64_t)gp_row_number(row, "count")), BYTES(gp_row_number(row, "size_bytes")),
		json_is_null(json_object_get(row, "leaked")) ? "some perhaps"
							     : COUNT((uint64_t)gp_row_number(row, "leaked")));
	print_stack(row, gp_row_text(row, "call"), evidence->out);
}

static void print_idle_cause(const struct evidence *evidence, const json_t *row)
{
	fprintf(evidence->out, "%s with the host %s\n", TIME(gp_row_number(row, "wall_ns")),
		gp_row_is(row, "reason", "running") ? "running"
		: *gp_row_text(row, "reason") ? gp_sentence("blocked (%s)", gp_row_text(row, "reason")).text
					      : "in no known place");
	print_stack(row, "", evidence->out);
}

static void print_message(const struct evidence *evidence, const json_t *row)
{
	fprintf(evidence->out, "%s\n", gp_row_text(row, "message"));
}

/* Any other row: what names it, and its part of the figure. */
static void print_row(const struct evidence *evidence, const json_t *row)
{
	static const char *const numbers[] = { "pid", "tid", "rank", "cpu" };
	const struct gp_figure *figure = evidence->figure;
	const json_t *value = gp_row_field(row, figure->field.name);

	print_if_set(row, "name", "", evidence->out);
	print_if_set(row, "command", "", evidence->out);
	print_if_set(row, "module", " in ", evidence->out);
	for (size_t i = 0; i < GP_COUNT(numbers); i++)
		if (json_is_integer(json_object_get(row, numbers[i])))
			fprintf(evidence->out, " %s %.0f", numbers[i], gp_row_number(row, numbers[i]));
	print_if_set(row, "phase", " in ", evidence->out);
	if (json_is_number(value))
		fprintf(evidence->out, ": %s",
			gp_quantity_text(json_number_value(value), figure->dimension).text);
	fputc('\n', evidence->out);
}

/* Against a baseline, the calls that grew the most. */
static void explain_calls(const struct evidence *evidence, const json_t *calls, const char *field)
{
	const char *phase = evidence->figure->phase;
	struct ranking ranking = { 0 };

	gp_each_row(row, calls)
		if (!phase || gp_row_is(row, "phase", phase))
			rank(&ranking, row,
			     gp_row_number(row, field) -
				     (strcmp(field, "max_ns") != 0 ? in_baseline(evidence, row, field) : 0));
	print_each(evidence, ranking, print_call);
}

static void explain_memory(const struct evidence *evidence)
{
	const struct gp_figure *figure = evidence->figure;
	const char *field = figure->field.name;
	struct ranking ranking = { 0 };

	gp_each_row(row, gp_report_get(evidence->report, "allocations")) {
		double weight = gp_row_number(row, !strcmp(field, "leaked_bytes")   ? "leaked"
						   : !strcmp(field, "cached_bytes") ? "cached"
										    : "count");

		if (json_object_get(row, field))
			weight = gp_row_number(row, field);
		else if (figure->dimension == GP_BYTES)
			weight *= gp_row_number(row, "size_bytes");
		if (gp_row_is(row, "kind", figure->section))
			rank(&ranking, row, weight);
	}
	print_each(evidence, ranking, print_allocation);
}

static const json_t *phase_in(const json_t *phases, const char *phase)
{
	gp_each_row(row, phases)
		if (gp_row_is(row, "phase", phase))
			return row;
	return NULL;
}

static const json_t *phase_of(const json_t *row, const char *phase)
{
	return phase_in(json_object_get(row, "phases"), phase);
}

static void print_activities(const struct evidence *evidence, const char *phase)
{
	struct ranking ranking = { 0 };
	double whole =
		phase ? gp_row_number(phase_in(gp_report_get(evidence->report, "phases"), phase), "percent")
		      : 100;

	gp_each_row(row, gp_report_get(evidence->report, "activities"))
		rank(&ranking, row, gp_row_number(phase ? phase_of(row, phase) : row, "percent"));
	if (!ranking.count || whole <= 0)
		return;
	fputs("Its samples:", evidence->out);
	for (size_t i = 0; i < ranking.count && i < SHOWN_ROWS; i++)
		fprintf(evidence->out, "%s %s %.0f%%", i ? "," : "", gp_row_text(ranking.rows[i], "name"),
			100 * ranking.weights[i] / whole);
	fputc('\n', evidence->out);
}

static void print_slowest_process(const struct evidence *evidence, const char *phase)
{
	struct ranking ranking = { 0 };

	gp_each_row(row, gp_report_get(evidence->report, "processes"))
		if (json_is_true(json_object_get(row, "used_cuda")))
			rank(&ranking, row, gp_row_number(phase_of(row, phase), "wall_ns"));
	if (ranking.count < 2)
		return;
	fprintf(evidence->out, "The slowest of %zu processes, at %s: ", ranking.count,
		gp_duration_text(ranking.weights[0]).text);
	print_row(evidence, ranking.rows[0]);
}

static void explain_time(const struct evidence *evidence)
{
	const char *phase = evidence->figure->phase;

	if (phase) {
		print_slowest_process(evidence, phase);
	} else {
		gp_each_row(row, gp_report_get(evidence->report, "phases"))
			if (json_is_number(json_object_get(row, "wall_ns")))
				fprintf(evidence->out, "%s %s %s",
					row_index ? "," : "Phases:", gp_row_text(row, "phase"),
					TIME(gp_row_number(row, "wall_ns")));
		fputc('\n', evidence->out);
	}
	explain_calls(evidence, gp_report_get(evidence->report, "calls"), "wall_ns");
	print_activities(evidence, phase);
}

static void explain_rows(const struct evidence *evidence,
			 void (*print)(const struct evidence *, const json_t *))
{
	struct ranking ranking = { 0 };

	gp_each_row(row, evidence->figure->rows) {
		const json_t *value = gp_row_field(row, evidence->figure->field.name);

		if (*gp_row_text(row, "name") || *gp_row_text(row, "command") || print != print_row)
			rank(&ranking, row, value ? json_number_value(value) : 1);
	}
	print_each(evidence, ranking, print);
}

static void explain_counter(const struct evidence *evidence)
{
	struct gp_figure by_thread = *evidence->figure;
	struct evidence threads = *evidence;

	by_thread.field.name = by_thread.counter;
	threads.figure = &by_thread;
	print_each(&threads,
		   rank_list(gp_report_get(evidence->report, "threads"), "phase", by_thread.phase,
			     by_thread.field.name),
		   print_row);
}

static void print_slow_step(const struct evidence *evidence, const json_t *row)
{
	fprintf(evidence->out, "step %.0f took %s: %s\n", gp_row_number(row, "index"),
		TIME(gp_row_number(row, "wall_ns")), gp_row_text(row, "cause"));
}

/* Slow steps do not move the median, and the calls may. */
static void explain_steps(const struct evidence *evidence)
{
	const char *field = evidence->figure->field.name;

	if (!strcmp(field, "median_ns") || !strcmp(field, "mean_ns")) {
		struct gp_figure in_steady = *evidence->figure;
		struct evidence calls = *evidence;

		in_steady.phase = gp_phase_name(GP_PHASE_STEADY);
		calls.figure = &in_steady;
		explain_calls(&calls, gp_report_get(evidence->report, "calls"), "wall_ns");
	} else if (evidence->figure->list || !strcmp(field, "p99_ns") || !strcmp(field, "max_ns") ||
		   !strcmp(field, "slow_count")) {
		print_each(evidence,
			   rank_list(json_object_get(gp_report_get(evidence->report, "steps"), "slow"), NULL,
				     NULL, "wall_ns"),
			   print_slow_step);
	}
}

void gp_evidence_print(const struct gp_figure *figure, struct gp_report *report, struct gp_report *baseline,
		       FILE *out)
{
	const struct evidence evidence = { figure, report, baseline, out };
	const char *section = figure->section;
	bool is_of_whole = !*section || !strcmp(section, "phases") || !strcmp(section, "ranks");

	if (!strcmp(section, "calls"))
		explain_calls(&evidence, figure->rows, figure->field.name);
	else if (!strcmp(section, "sites"))
		explain_rows(&evidence, print_site);
	else if (!strcmp(section, "steps"))
		explain_steps(&evidence);
	else if (!strcmp(section, "ioctls"))
		explain_rows(&evidence, print_ioctl);
	else if (!strcmp(section, "allocations"))
		explain_rows(&evidence, print_allocation);
	else if (!strcmp(section, "gpu_idle"))
		print_each(&evidence,
			   rank_list(figure->list ? figure->rows
						  : json_object_get(gp_report_get(report, section), "causes"),
				     NULL, NULL, "wall_ns"),
			   print_idle_cause);
	else if (!strcmp(section, "findings") || !strcmp(section, "notes"))
		explain_rows(&evidence, print_message);
	else if (json_object_get(gp_report_get(report, section), "leaked_bytes"))
		explain_memory(&evidence);
	else if (figure->counter)
		explain_counter(&evidence);
	else if (is_of_whole &&
		 (!strcmp(figure->field.name, "errors") || !strcmp(figure->field.name, "expected")))
		explain_calls(&evidence, gp_report_get(report, "calls"), figure->field.name);
	else if (is_of_whole && !strcmp(figure->field.name, "call_count"))
		explain_calls(&evidence, gp_report_get(report, "calls"), "count");
	else if ((is_of_whole && (figure->phase || figure->dimension == GP_DURATION)) ||
		 !strcmp(section, "activities"))
		explain_time(&evidence);
	else
		explain_rows(&evidence, print_row);
}
