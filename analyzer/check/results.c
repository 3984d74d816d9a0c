#include "check/results.h"

#include "base/table.h"
#include "base/terminal.h"

#define NOTHING_JUDGED "No rule could be judged. The job's log says why."

static const char *const labels[GP_OUTCOME_COUNT] = { "PASS", "FAIL", "ERROR" };

static bool has_detail(const struct gp_verdict *verdict)
{
	return verdict->detail && *verdict->detail;
}

static void print_totals(const gp_verdict_list *verdicts, FILE *out)
{
	size_t unjudged_count = gp_verdicts_count(verdicts, GP_NOT_JUDGED);

	if (unjudged_count == verdicts->count) {
		fputs("No rule was judged.\n", out);
		return;
	}
	fprintf(out, "%zu rule%s: %zu passed, %zu failed", verdicts->count, verdicts->count == 1 ? "" : "s",
		gp_verdicts_count(verdicts, GP_PASSED), gp_verdicts_count(verdicts, GP_FAILED));
	if (unjudged_count)
		fprintf(out, ", %zu not judged", unjudged_count);
	fputc('\n', out);
}

static void print_indented(const char *lines, int indent, FILE *out)
{
	for (const char *end; lines && (end = strchr(lines, '\n')); lines = end + 1)
		fprintf(out, "%*s%.*s\n", indent, "", (int)(end - lines), lines);
}

void gp_results_print_text(const gp_verdict_list *verdicts, FILE *out)
{
	static const char *const colours[GP_OUTCOME_COUNT] = { "\033[32m", "\033[1;31m", "\033[1;33m" };
	size_t width = 0;

	gp_each(verdict, verdicts)
		if (gp_text_width(verdict->rule->text) > width && gp_text_width(verdict->rule->text) < 60)
			width = gp_text_width(verdict->rule->text);
	gp_each(verdict, verdicts) {
		size_t own_width = gp_text_width(verdict->rule->text);

		fprintf(out, "%s%-5s%s %s%*s  ", gp_style(out, colours[verdict->outcome]),
			labels[verdict->outcome], gp_style(out, GP_STYLE_PLAIN), verdict->rule->text,
			own_width < width ? (int)(width - own_width) : 0, "");
		if (verdict->outcome == GP_FAILED)
			fprintf(out, "is %s; must be %s\n", verdict->value, verdict->limit);
		else if (verdict->outcome == GP_PASSED)
			fprintf(out, "is %s\n", verdict->value);
		else
			fputs("was not judged\n", out);
		print_indented(verdict->detail, 8, out);
	}
	print_totals(verdicts, out);
}

/* The text is valid UTF-8 whose only control character is the newline. */
static void put_xml(const char *text, FILE *out)
{
	for (; *text; text++) {
		/* XML has no U+FFFE and no U+FFFF, not even escaped. */
		if (!strncmp(text, "\xef\xbf\xbe", 3) || !strncmp(text, "\xef\xbf\xbf", 3)) {
			fputs("\ufffd", out);
			text += 2;
		} else if (strchr("<>&\"'", *text)) {
			fprintf(out, "&#%d;", *text);
		} else {
			fputc(*text, out);
		}
	}
}

static void put_value_and_limit(const struct gp_verdict *verdict, FILE *out)
{
	put_xml(verdict->rule->figure, out);
	fputs(" is ", out);
	put_xml(verdict->value, out);
	fputs("; must be ", out);
	put_xml(verdict->limit, out);
}

static void print_test_case(const struct gp_verdict *verdict, FILE *out)
{
	fputs("    <testcase classname=\"gpuprof\" time=\"0\" name=\"", out);
	put_xml(verdict->rule->text, out);
	fputs("\">\n      ", out);
	if (verdict->outcome == GP_NOT_JUDGED) {
		fputs("<error message=\"", out);
		put_xml(verdict->error, out);
		fputs("\">", out);
		put_xml(verdict->error, out);
		fputs("</error>\n    </testcase>\n", out);
		return;
	}
	if (verdict->outcome == GP_FAILED) {
		fputs("<failure message=\"", out);
		put_value_and_limit(verdict, out);
		fputs("\">", out);
	} else {
		fputs("<system-out>", out);
	}
	/* GitLab shows an element's text, and not its message. */
	put_value_and_limit(verdict, out);
	fputc('\n', out);
	put_xml(has_detail(verdict) ? verdict->detail : "", out);
	fprintf(out, "</%s>\n    </testcase>\n", verdict->outcome == GP_FAILED ? "failure" : "system-out");
}

void gp_results_print_junit(const gp_verdict_list *verdicts, FILE *out)
{
	char counts[96];

	snprintf(counts, sizeof(counts), "tests=\"%zu\" failures=\"%zu\" errors=\"%zu\"",
		 verdicts->count ?: 1, gp_verdicts_count(verdicts, GP_FAILED),
		 verdicts->count ? gp_verdicts_count(verdicts, GP_NOT_JUDGED) : 1);
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n"
		"  <testsuite name=\"gpuprof check\" %s skipped=\"0\" time=\"0\">\n",
		counts, counts);
	if (!verdicts->count)
		fputs("    <testcase classname=\"gpuprof\" time=\"0\" name=\"gpuprof check\">\n"
		      "      <error message=\"" NOTHING_JUDGED "\">" NOTHING_JUDGED
		      "</error>\n    </testcase>\n",
		      out);
	gp_each(verdict, verdicts)
		print_test_case(verdict, out);
	fputs("  </testsuite>\n</testsuites>\n", out);
}

static void put_cell(const char *text, FILE *out)
{
	fputc(' ', out);
	gp_markdown_put_text(text, out);
	fputs(" |", out);
}

void gp_results_print_markdown(const gp_verdict_list *verdicts, FILE *out)
{
	fputs("### gpuprof check\n\n", out);
	if (!verdicts->count) {
		fputs("**ERROR** " NOTHING_JUDGED "\n\n", out);
		return;
	}
	print_totals(verdicts, out);
	fputs("\n| Result | Rule | Value | Limit |\n|---|---|---|---|\n", out);
	gp_each(verdict, verdicts) {
		bool was_judged = verdict->outcome != GP_NOT_JUDGED;

		fprintf(out, verdict->outcome == GP_PASSED ? "| %s |" : "| **%s** |",
			labels[verdict->outcome]);
		put_cell(verdict->rule->text, out);
		put_cell(was_judged ? verdict->value : verdict->error, out);
		put_cell(was_judged ? verdict->limit : "", out);
		fputc('\n', out);
	}
	gp_each(verdict, verdicts) {
		if (!has_detail(verdict))
			continue;
		fputs("\n#### ", out);
		gp_markdown_put_text(verdict->rule->text, out);
		fputs("\n\n", out);
		/* No name can end an indented block, as it could a fenced one. */
		print_indented(verdict->detail, 4, out);
	}
	fputc('\n', out);
}
