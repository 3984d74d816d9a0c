#include "check/verdict.h"

#include <math.h>
#include <stdarg.h>

#include "base/message.h"
#include "base/numbers.h"
#include "base/spread.h"

struct measure {
	struct gp_figure figure;
	struct gp_report *report;
};

/* One figure over several runs, from the lowest to the highest. */
typedef GP_VEC(struct measure) measure_list;

struct judging {
	struct gp_verdict *verdict;
	measure_list runs;
	measure_list baselines;
	struct gp_spread run_spread;
	struct gp_spread baseline_spread;
	enum gp_dimension dimension;
	double limit;
};

__attribute__((format(printf, 2, 3))) static int append_text(char **text, const char *format, ...)
{
	char *added, *joined;
	va_list arguments;

	va_start(arguments, format);
	int length = vasprintf(&added, format, arguments);

	va_end(arguments);
	if (length < 0)
		return gp_fail_memory();
	length = asprintf(&joined, "%s%s", *text ? *text : "", added);
	free(added);
	if (length < 0)
		return gp_fail_memory();
	free(*text);
	*text = joined;
	return 0;
}

static int by_value(const void *a, const void *b)
{
	return GP_ORDER(((const struct measure *)a)->figure.value, ((const struct measure *)b)->figure.value);
}

static int find_spread(struct gp_spread *spread, const measure_list *measures)
{
	double *values = calloc(measures->count + 1, sizeof(*values));

	if (!values)
		return gp_fail_memory();
	for (size_t i = 0; i < measures->count; i++)
		values[i] = measures->items[i].figure.value;
	*spread = gp_spread_of(values, measures->count);
	free(values);
	return 0;
}

static int measure_all(measure_list *measures, struct gp_verdict *verdict, const gp_subject_list *subjects,
		       const char *prefix)
{
	gp_each(subject, subjects) {
		struct measure *measure = gp_vec_push(measures);

		if (!measure)
			return gp_fail_memory();
		measure->report = &(*subject)->report;
		int err = gp_figure_find(&measure->figure, verdict->rule, measure->report);

		if (err)
			return err == -EINVAL ? gp_check_refuse(&verdict->error, "%s%s", prefix,
								measure->figure.error)
					      : err;
	}
	gp_vec_sort(measures, by_value);
	return 0;
}

static bool all_absent(const measure_list *measures)
{
	gp_each(measure, measures)
		if (!measure->figure.is_absent)
			return false;
	return true;
}

static int refuse_unit(struct gp_verdict *verdict, enum gp_dimension dimension)
{
	static const char *const wanted[] = {
		[GP_PLAIN] = "a plain number, so its limit takes no unit",
		[GP_DURATION] = "a time, so its limit needs a unit: ns, us, ms, s, min or h",
		[GP_BYTES] = "a size, so its limit needs a unit: B, kB, MB, GB, KiB, MiB or GiB",
		[GP_PERCENT] = "a share, so its limit needs the unit %",
	};

	return gp_check_refuse(&verdict->error, "%s is %s", verdict->rule->figure, wanted[dimension]);
}

static int judge_word(struct judging *judging)
{
	struct gp_verdict *verdict = judging->verdict;
	const struct gp_check_rule *rule = verdict->rule;
	const char *word = judging->runs.items[0].figure.word;

	if (!word)
		return gp_check_refuse(&verdict->error, "%s is a number, and '%s' is none", rule->figure,
				       rule->word);
	/* With !=, a misspelt word would always pass. */
	if (!rule->word || rule->comparison != GP_EQUAL)
		return gp_check_refuse(&verdict->error, "%s is a word, so the rule can only be like %s == %s",
				       rule->figure, rule->figure, word);
	gp_each(run, &judging->runs)
		if (run->figure.word && strcmp(run->figure.word, rule->word) != 0)
			word = run->figure.word;
	verdict->outcome = strcmp(word, rule->word) != 0 ? GP_FAILED : GP_PASSED;
	return append_text(&verdict->value, "%s", word) ?: append_text(&verdict->limit, "== %s", rule->word);
}

/* Where rounding would make a value look like its limit, both are given in full. */
static struct gp_text text_beside(const struct judging *judging, double shown, double other)
{
	static const char *const units[] = { "", " ns", " B", "%", "x" };
	struct gp_text text = gp_quantity_text(shown, judging->dimension);

	if (!gp_comparison_holds(GP_EQUAL, shown, other) &&
	    !strcmp(text.text, gp_quantity_text(other, judging->dimension).text))
		snprintf(text.text, sizeof(text.text), "%.15g%s", shown, units[judging->dimension]);
	return text;
}

static int append_spread(char **text, struct gp_spread spread, enum gp_dimension dimension)
{
	if (spread.runs < 2)
		return 0;
	return append_text(text, " (median of %zu, from %s to %s)", spread.runs,
			   gp_quantity_text(spread.min, dimension).text,
			   gp_quantity_text(spread.max, dimension).text);
}

static int describe(const struct judging *judging, double value)
{
	struct gp_verdict *verdict = judging->verdict;
	const struct gp_check_rule *rule = verdict->rule;
	/* A phase has a share of the wall time too. */
	bool is_of_phase = gp_figure_is_share(&judging->runs.items[0].figure) &&
			   !(judging->runs.items[0].figure.list && judging->runs.items[0].figure.list->needs);
	int err = append_text(&verdict->value, "%s%s", text_beside(judging, value, judging->limit).text, is_of_phase ? " of the samples" : "") ?:
		  append_spread(&verdict->value, judging->run_spread, judging->dimension) ?:
		  append_text(&verdict->limit, "%s %s", gp_comparison_text(rule->comparison), text_beside(judging, judging->limit, value).text);

	if (err || rule->limit.dimension != GP_RATIO)
		return err;
	double base = judging->baseline_spread.median;

	if (base > 0)
		err = append_text(&verdict->value, ", %s the baseline",
				  gp_quantity_text(value / base, GP_RATIO).text);
	return err ?: append_text(&verdict->limit, ", %gx the baseline's %s", rule->limit.value, gp_quantity_text(base, judging->dimension).text) ?:
		append_spread(&verdict->limit, judging->baseline_spread, judging->dimension);
}

/* The run nearest the median that breaks the limit itself, or failing that the middle one. */
static const struct measure *witness(const struct judging *judging, double value, size_t *breaking_count)
{
	const struct measure *nearest = NULL;

	gp_each(run, &judging->runs) {
		if (gp_comparison_holds(judging->verdict->rule->comparison, run->figure.value,
					judging->limit))
			continue;
		(*breaking_count)++;
		if (!nearest || fabs(run->figure.value - value) < fabs(nearest->figure.value - value))
			nearest = run;
	}
	return nearest ? nearest : &judging->runs.items[judging->runs.count / 2];
}

static int explain(const struct judging *judging, double value)
{
	struct gp_verdict *verdict = judging->verdict;
	const measure_list *baselines = &judging->baselines;
	size_t breaking_count = 0, size_bytes;
	const struct measure *run = witness(judging, value, &breaking_count);
	FILE *out = open_memstream(&verdict->detail, &size_bytes);

	if (!out)
		return gp_fail_memory();
	if (breaking_count && judging->runs.count > 1)
		fprintf(out, "%zu of %zu runs broke the limit.\n", breaking_count, judging->runs.count);
	if (verdict->outcome == GP_FAILED)
		gp_evidence_print(&run->figure, run->report,
				  verdict->rule->limit.dimension == GP_RATIO
					  ? baselines->items[baselines->count / 2].report
					  : NULL,
				  out);
	return fclose(out) || run->report->out_of_memory ? gp_fail_memory() : 0;
}

/* What a share would be if none, or all, of the time that is in no sample were its own. */
static double median_share(const measure_list *measures, bool takes_unsampled)
{
	double *values = calloc(measures->count + 1, sizeof(*values));

	for (size_t i = 0; values && i < measures->count; i++) {
		const struct gp_figure *figure = &measures->items[i].figure;

		values[i] = figure->value * (1 - figure->unsampled_percent / 100) +
			    (takes_unsampled ? figure->unsampled_percent : 0);
	}
	double middle = values ? gp_spread_of(values, measures->count).median : NAN;

	free(values);
	return middle;
}

static int refuse_if_unsampled_decides(struct judging *judging, bool holds)
{
	const struct gp_check_rule *rule = judging->verdict->rule;
	double unsampled_percent = 0;
	bool is_certain = true;

	gp_each(run, &judging->runs)
		unsampled_percent = fmax(unsampled_percent, run->figure.unsampled_percent);
	gp_each(run, &judging->baselines)
		unsampled_percent = fmax(unsampled_percent, run->figure.unsampled_percent);
	for (int is_high = 0; unsampled_percent > 0 && is_high <= 1; is_high++) {
		double limit =
			rule->limit.value *
			(rule->limit.dimension == GP_RATIO ? median_share(&judging->baselines, !is_high) : 1);

		is_certain &= gp_comparison_holds(rule->comparison, median_share(&judging->runs, is_high),
						  limit) == holds;
	}
	if (is_certain)
		return 0;
	return gp_check_refuse(
		&judging->verdict->error,
		"not measured in full: %.0f%% of the CPU time is in no sample, so the share lies between %s and %s; 'gpuprof report' says why",
		unsampled_percent, gp_quantity_text(median_share(&judging->runs, false), GP_PERCENT).text,
		gp_quantity_text(median_share(&judging->runs, true), GP_PERCENT).text);
}

static bool has_lower_bound(const measure_list *measures)
{
	gp_each(measure, measures)
		gp_each_row(row, measure->figure.field.flags & GP_LOWER_BOUND ? measure->figure.rows : NULL)
			if (!json_is_true(json_object_get(row, "exact")))
				return true;
	return false;
}

/* A lower bound decides a rule only by lying above its limit. */
static int refuse_if_bound_decides_nothing(struct judging *judging, double value, bool holds)
{
	const struct gp_check_rule *rule = judging->verdict->rule;
	bool is_decided = value >= judging->limit &&
			  gp_comparison_holds(rule->comparison, 2 * value + 1, judging->limit) == holds;

	if (!has_lower_bound(&judging->baselines) && (is_decided || !has_lower_bound(&judging->runs)))
		return 0;
	return gp_check_refuse(
		&judging->verdict->error,
		"not measured in full: it is at least %s, and the calls alone give no upper bound; record with --gpu trace, or judge gpu_idle.certain_%s",
		gp_quantity_text(value, judging->dimension).text,
		judging->dimension == GP_PERCENT ? "percent" : "ns");
}

static int judge_number(struct judging *judging)
{
	struct gp_verdict *verdict = judging->verdict;
	struct gp_quantity limit = verdict->rule->limit;

	if (find_spread(&judging->run_spread, &judging->runs) ||
	    find_spread(&judging->baseline_spread, &judging->baselines))
		return -ENOMEM;

	double value = judging->run_spread.median;

	judging->dimension = judging->runs.items[0].figure.dimension;
	/* Zero is zero in every unit. */
	if (limit.dimension != judging->dimension && limit.dimension != GP_RATIO &&
	    (limit.dimension != GP_PLAIN || limit.value != 0))
		return refuse_unit(verdict, judging->dimension);
	judging->limit = limit.value * (limit.dimension == GP_RATIO ? judging->baseline_spread.median : 1);

	bool holds = gp_comparison_holds(verdict->rule->comparison, value, judging->limit);
	int err = refuse_if_unsampled_decides(judging, holds)
			  ?: refuse_if_bound_decides_nothing(judging, value, holds);

	if (err)
		return err;
	verdict->outcome = holds ? GP_PASSED : GP_FAILED;
	return describe(judging, value) ?: explain(judging, value);
}

static int judge(struct judging *judging, const gp_subject_list *runs, const gp_subject_list *baselines)
{
	struct gp_verdict *verdict = judging->verdict;
	bool is_relative = verdict->rule->limit.dimension == GP_RATIO;
	int err = measure_all(&judging->runs, verdict, runs, "");

	if (!err && is_relative)
		err = measure_all(&judging->baselines, verdict, baselines, "in the baseline, ");
	if (err)
		return err;
	if (!judging->runs.count || (is_relative && !judging->baselines.count))
		return gp_check_refuse(&verdict->error, "there is no run to judge it on");
	if (all_absent(&judging->runs) && all_absent(&judging->baselines)) {
		verdict->lacks_name = judging->runs.items[0].figure.list->vocabulary == GP_ANY_NAME;
		return gp_check_refuse(&verdict->error, "%s", judging->runs.items[0].figure.error);
	}
	return verdict->rule->word || judging->runs.items[0].figure.word ? judge_word(judging)
									 : judge_number(judging);
}

static void free_measures(measure_list *measures)
{
	gp_each(measure, measures)
		gp_figure_free(&measure->figure);
	gp_vec_free(measures);
}

static struct gp_verdict *add_verdict(gp_verdict_list *verdicts, const struct gp_check_rule *rule)
{
	struct gp_verdict *verdict = gp_vec_push(verdicts);

	if (verdict)
		*verdict = (struct gp_verdict){ .rule = rule, .outcome = GP_NOT_JUDGED };
	return verdict;
}

int gp_verdict_inspect(gp_verdict_list *verdicts, const struct gp_check_rule *rule, bool has_baseline)
{
	const char *objection = rule->error;

	if (!objection && rule->limit.dimension == GP_RATIO && !has_baseline)
		objection = "its limit is a multiple of a baseline; name one with --baseline";
	if (!objection)
		return 0;
	struct gp_verdict *verdict = add_verdict(verdicts, rule);

	return verdict ? append_text(&verdict->error, "%s", objection) : gp_fail_memory();
}

int gp_verdict_judge(gp_verdict_list *verdicts, const struct gp_check_rule *rule, const gp_subject_list *runs,
		     const gp_subject_list *baselines)
{
	struct judging judging = { .verdict = add_verdict(verdicts, rule) };
	int err = judging.verdict ? judge(&judging, runs, baselines) : gp_fail_memory();

	free_measures(&judging.runs);
	free_measures(&judging.baselines);
	return err == -EINVAL ? 0 : err;
}

size_t gp_verdicts_count(const gp_verdict_list *verdicts, enum gp_outcome outcome)
{
	size_t count = 0;

	gp_each(verdict, verdicts)
		count += verdict->outcome == outcome;
	return count;
}

void gp_verdicts_free(gp_verdict_list *verdicts)
{
	gp_each(verdict, verdicts) {
		free(verdict->value);
		free(verdict->limit);
		free(verdict->error);
		free(verdict->detail);
	}
	gp_vec_free(verdicts);
}
