/* Judges a rule on some runs, against some baseline runs. */
#ifndef GP_CHECK_VERDICT_H
#define GP_CHECK_VERDICT_H
#include "check/figure.h"
#include "check/subject.h"

enum gp_outcome {
	GP_PASSED,
	GP_FAILED,
	GP_NOT_JUDGED,
	GP_OUTCOME_COUNT
};

struct gp_verdict {
	const struct gp_check_rule *rule;
	enum gp_outcome outcome;
	char *value;	 /* as people read it, with the spread of repeats */
	char *limit;	 /* likewise, with the baseline that it comes from */
	char *error;	 /* why it was not judged */
	char *detail;	 /* lines of evidence for a failure, or a caution; may be NULL */
	bool lacks_name; /* not judged for a name that a further run might have */
};

typedef GP_VEC(struct gp_verdict) gp_verdict_list;

/* Each appends a verdict, and returns 0, or -ENOMEM after a message. The first finds what needs no run to be
 * seen, and appends nothing for a sound rule. */
int gp_verdict_inspect(gp_verdict_list *verdicts, const struct gp_check_rule *rule, bool has_baseline);
int gp_verdict_judge(gp_verdict_list *verdicts, const struct gp_check_rule *rule, const gp_subject_list *runs,
		     const gp_subject_list *baselines);

size_t gp_verdicts_count(const gp_verdict_list *verdicts, enum gp_outcome outcome);
void gp_verdicts_free(gp_verdict_list *verdicts);

/* Prints what is behind a figure: its largest rows, and the stacks that made them. baseline may be NULL. */
void gp_evidence_print(const struct gp_figure *figure, struct gp_report *report, struct gp_report *baseline,
		       FILE *out);

#endif
