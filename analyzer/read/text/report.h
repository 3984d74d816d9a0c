/* perf report --stdio. report_row.c reads one row and report_tree.c one line of a tree. report.c gathers a
 * section's rows and stacks, report_stacks.c works out the stacks' shares, and report_section.c makes
 * samples. */
#ifndef GP_TEXT_REPORT_H
#define GP_TEXT_REPORT_H
#include "read/text/builder.h"

#define GP_REPORT_MAX_COLUMNS 32
#define GP_REPORT_MAX_GROUP 16
/* perf prints hundredths of a percent. */
#define GP_REPORT_ROUNDING 0.00501

enum gp_report_column {
	GP_REPORT_IGNORED,
	GP_REPORT_SELF,
	GP_REPORT_CHILDREN,
	GP_REPORT_SAMPLES,
	GP_REPORT_PERIOD,
	GP_REPORT_COMMAND,
	GP_REPORT_TID_COMMAND,
	GP_REPORT_MODULE,
	GP_REPORT_SYMBOL,
	GP_REPORT_CPU,
	GP_REPORT_COLUMN_KINDS
};

/* Zeroed for an excerpt with no header. */
struct gp_report_header {
	enum gp_report_column columns[GP_REPORT_MAX_COLUMNS];
	size_t starts[GP_REPORT_MAX_COLUMNS];  /* from the line of dots, if has_starts */
	uint8_t levels[GP_REPORT_MAX_COLUMNS]; /* of --hierarchy, from 1; 0 for a column that every row has */
	size_t column_count;
	uint8_t level_count;
	bool has_starts;
	char separator; /* of perf report -t, or 0 */
};

struct gp_report_amount {
	double self_percent;
	double children_percent;
	uint64_t samples;
	uint64_t period;
};

/* A row as written. The strings point into its line. */
struct gp_report_cells {
	struct gp_report_amount amounts[GP_REPORT_MAX_GROUP];
	size_t group_size; /* 1 for a lone event */
	uint8_t level;
	const char *command;
	const char *module;
	const char *symbol; /* NULL if the report is not by symbol */
	uint32_t tid;
	uint32_t cpu;
	bool is_kernel;
	bool has_children;
	bool has_samples;
};

struct gp_report_row {
	struct gp_text_sample_key key; /* but for the stack */
	uint32_t function;	       /* GP_NONE if not known */
	const char *symbol;	       /* as its stacks spell it, or NULL */
	struct gp_report_amount amount;
	size_t line_number;
	size_t first_stack;
	size_t stack_count;
	bool is_kernel;
	bool is_cut_off; /* it stands for the rows, cut from the text, that its stacks had */
};

struct gp_report_stack {
	double value;
	bool is_percent; /* and not a count or a period */
	size_t line_number;
	size_t first_name;
	size_t depth;
	/* For a branch of a tree: */
	size_t parent; /* its index plus 1, or 0 */
	size_t column;
	bool is_root; /* it has no value, since it is the row's only one */
	size_t branch_count;
	double below;
};

struct gp_report_section {
	uint32_t event; /* GP_NONE until it is named, or has a row */
	uint64_t event_count;
	size_t line_number;
	struct gp_report_header header;
	bool has_children;
	bool has_samples;
	bool has_trees;
	bool has_flat_stacks;
	/* A group's further events have amounts in each row, but no stacks. */
	GP_VEC(uint32_t) members;
	GP_VEC(struct gp_report_amount) member_amounts;
	GP_VEC(struct gp_report_row) rows;
	GP_VEC(struct gp_report_stack) stacks;
	GP_VEC(const char *) names; /* the stacks' frames, as written; stored in the profile's strings */
};

#define gp_each_stack(stack, section, row)                                                     \
	for (struct gp_report_stack *stack =                                                   \
		     (row)->stack_count ? &(section)->stacks.items[(row)->first_stack] : NULL; \
	     stack && stack < (section)->stacks.items + (row)->first_stack + (row)->stack_count; stack++)

/* Whether a comment, without its #, holds the titles of the columns. */
bool gp_report_is_header(const char *comment);

/* These return NULL, or what is wrong. They change the text. The caller sets the cells' group_size
 * and level, and the names from the levels above. */
const char *gp_report_parse_header(struct gp_report_header *header, char *comment);
const char *gp_report_parse_row(const struct gp_report_header *header, const struct gp_line *line,
				struct gp_report_cells *cells);

void gp_report_parse_dots(struct gp_report_header *header, const char *line);

/* Whether a line that starts with a number is a row, and not one of a row's stacks. */
bool gp_report_is_row(const struct gp_report_header *header, const char *line);

/* Whether a line shows that a tree has begun. */
bool gp_report_is_tree(const char *text);

/* These return 0, or a negative errno after a message. The first takes a line of the last row's tree, and
 * gives the frame, or "", that is to be added to the last stack. */
int gp_report_read_branch(struct gp_report_section *section, const struct gp_lines *lines, char **frame);
int gp_report_settle_stacks(struct gp_report_section *section, const struct gp_lines *lines);
int gp_report_add_section(struct gp_text_builder *builder, const struct gp_report_section *section);

#endif
