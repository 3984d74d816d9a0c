/* Reads a file of rules, judges each on a fixture, and writes every form of the results. */
#include "check/results.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	static const struct gp_selection everything;
	static gp_subject_list runs;
	static FILE *sink;

	while (runs.count < 2)
		if (gp_subjects_read(&runs, "tests/fixtures/format-1.1/python", &everything))
			abort();
	if (!sink && !(sink = fopen("/dev/null", "w")))
		abort();

	FILE *file = size_bytes ? fmemopen((void *)data, size_bytes, "r") : NULL;
	gp_check_rule_list rules = { 0 };
	gp_verdict_list verdicts = { 0 };

	if (!file)
		return 0;
	gp_check_rules_read(&rules, file, "rules");
	gp_each(rule, &rules) {
		if (rule->error)
			gp_verdict_inspect(&verdicts, rule, true);
		else
			gp_verdict_judge(&verdicts, rule, &runs, &runs);
	}
	gp_results_print_text(&verdicts, sink);
	gp_results_print_junit(&verdicts, sink);
	gp_results_print_markdown(&verdicts, sink);
	gp_verdicts_free(&verdicts);
	gp_check_rules_free(&rules);
	fclose(file);
	return 0;
}
