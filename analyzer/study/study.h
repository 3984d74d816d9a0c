/* What compare and sweep share. A study has cases, such as "mode=uvm n=100"; a case has repeated runs; a
 * row is one figure, with a value in each run. Functions that return int give 0, or a negative errno after
 * a message. Strings are the study's own, and safe to print, unless said otherwise. */
#ifndef GP_STUDY_H
#define GP_STUDY_H
#include "base/spread.h"
#include "tables/report.h"

/* Init, teardown and exit count as amortised below this share of the wall time. */
#define GP_BREAK_EVEN_PERCENT 5

/* A row is in the section of a table that is compared, or in one of these two: the chosen functions, and the
 * figures of the whole run. */
extern const struct gp_schema gp_chosen_section, gp_run_section;

struct gp_parameter {
	const char *name;
	GP_VEC(const char *) values;
	GP_VEC(char *) raw_values; /* as the command gets them */
};

/* Chosen functions. */
struct gp_study_column {
	const char *name;
	const char *glob;
	bool is_total;
};

struct gp_study_row {
	struct gp_study_row_key {
		const char *name;
		const struct gp_schema *section;
		const struct gp_column *metric;
	} key;
};

struct gp_driver_stack {
	struct {
		const char *frames; /* root first, each ended by GP_FRAME_END */
		const char *activity;
	} key;
	double percent;
};

#define GP_FRAME_END " \u2192 "

struct gp_study_finding {
	const char *id;
	const char *message;
};

struct gp_study_run {
	const char *input;
	GP_TABLE(struct { const struct gp_column *key; }) whole_metrics; /* in which a missing row means 0 */
	GP_TABLE(struct {
		uint32_t key;
		double value;
	})
	values;						/* by row */
	GP_TABLE(struct gp_driver_stack) driver_stacks; /* the largest few, in order */
	GP_VEC(struct gp_study_finding) findings;
	json_t *flames;
	double samples;	 /* NAN if not counted */
	bool is_partial; /* see gp_run_is_partial */
};

struct gp_study_case {
	const char *name;
	uint32_t baseline; /* the case that changes refer to, or GP_NONE */
	GP_VEC(struct gp_study_run) runs;
};

struct gp_scaling_point {
	uint32_t study_case;
	double value;
	struct gp_spread wall_ns;
	struct gp_spread overhead_percent;
};

/* The cases that differ only in the scale parameter. */
struct gp_study_group {
	const char *name;
	GP_VEC(uint32_t) cases; /* by rising scale */
	GP_VEC(struct gp_scaling_point) points;
	struct gp_spread fixed_ns;
	struct gp_spread per_iteration_ns;
	struct gp_spread break_even;
	enum gp_change growth; /* of the wall time, over the scale */
};

/* A row that one mode has, and no other. */
struct gp_study_only {
	const char *mode;
	uint32_t row;
	double value;
};

struct gp_study_failure {
	const char *study_case;
	const char *input;
	const char *cause;
};

struct gp_study_fact {
	struct {
		const char *name;
		const char *value;
	} key;
};

enum gp_study_format {
	GP_STUDY_TEXT,
	GP_STUDY_MARKDOWN,
	GP_STUDY_CSV,
	GP_STUDY_JSON,
	GP_STUDY_HTML
};

struct gp_study {
	struct gp_strings strings;
	bool out_of_memory; /* some addition failed; gp_study_finish and gp_study_write report it */
	/* From the command line. */
	bool is_sweep;
	bool keeps_flames;
	size_t top_count;
	const char *scale_name; /* borrowed */
	struct gp_selection selection;
	GP_VEC(struct gp_parameter) parameters;
	GP_VEC(struct gp_study_column) columns;
	/* From the runs. */
	GP_TABLE(struct gp_study_fact) facts;
	GP_TABLE(struct { const char *key; }) notes;
	GP_VEC(const char *) warnings;
	GP_TABLE(struct gp_study_row) rows;
	GP_TABLE(struct {
		const char *key;
		uint32_t class;
	})
	own_calls; /* those that the program made itself */
	GP_VEC(struct gp_study_case) cases;
	GP_VEC(struct gp_study_failure) failures;
	/* From gp_study_finish. */
	uint32_t scale;		/* a parameter, or GP_NONE */
	GP_VEC(uint32_t) order; /* the rows worth showing */
	GP_VEC(struct gp_study_group) groups;
	GP_VEC(struct gp_study_only) only;
	GP_VEC(const char *) observations;
};

void gp_study_free(struct gp_study *study);

/* Never NULL: "" when memory has run out. */
__attribute__((format(printf, 2, 3))) const char *gp_study_text(struct gp_study *study, const char *format,
								...);

/* Appends an item to one of the study's arrays. */
#define gp_study_append(study, v, ...)                         \
	do {                                                   \
		__typeof__(*(v)->items) item_ = __VA_ARGS__;   \
		__typeof__((v)->items) slot_ = gp_vec_push(v); \
		if (slot_)                                     \
			*slot_ = item_;                        \
		else                                           \
			(study)->out_of_memory = true;         \
	} while (0)

/* A line of the configuration. Each is kept once, as are notes. */
void gp_study_add_fact(struct gp_study *study, const char *name, const char *value);
void gp_study_add_note(struct gp_study *study, const char *note);

/* Reads an input as one more run of a case, or each of the runs that check --repeat kept. */
int gp_study_add_run(struct gp_study *study, uint32_t study_case, const char *input);

/* Orders the rows, and works out the groups, their scaling, what only one mode shows, and the observations.
 */
int gp_study_finish(struct gp_study *study);

/* path may be NULL for standard output. */
int gp_study_write(struct gp_study *study, enum gp_study_format format, const char *path);

/* GP_NONE if no run has it. */
uint32_t gp_study_find_row(struct gp_study *study, const struct gp_schema *section, const char *name,
			   const char *metric);

/* NAN if not measured. row may be GP_NONE. */
double gp_study_value(const struct gp_study *study, const struct gp_study_run *run, uint32_t row);
struct gp_spread gp_study_cell(struct gp_study *study, uint32_t row, uint32_t study_case);

enum gp_change gp_study_change_between(struct gp_study *study, uint32_t row, uint32_t from, uint32_t to);

/* Against the case's baseline. */
enum gp_change gp_study_change(struct gp_study *study, uint32_t row, uint32_t study_case);

/* The run with the median wall time, or NULL if the case has none. */
const struct gp_study_run *gp_study_typical_run(struct gp_study *study, uint32_t study_case);

/* The place of a section in every form of the study. Those from GP_LONG_SECTIONS on can have any length. */
#define GP_LONG_SECTIONS 5
size_t gp_section_place(const struct gp_schema *section);

static inline const char *gp_chosen_metric(const struct gp_study_column *column)
{
	return column->is_total ? "total_percent" : "self_percent";
}

#endif
