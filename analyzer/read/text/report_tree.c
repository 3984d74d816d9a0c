/* Reads the call graphs that perf report draws as trees. Each branch becomes a stack from the root to its
 * last frame, whose value includes those of the branches below it. */
#include <ctype.h>

#include "read/text/report.h"

/* How much further right a branch starts than its parent, or than a root that has no value. */
#define BRANCH_STEP 11
#define ROOT_STEP 4

static char *after_bars(const char *text)
{
	return (char *)text + strspn(text, "| \t");
}

bool gp_report_is_tree(const char *text)
{
	const char *start = after_bars(text);

	return *text == '|' || (gp_after_prefix(start, "---") && start[3] && start[3] != '-') ||
	       (gp_after_prefix(start, "--") && isdigit((unsigned char)start[2]));
}

/* Reads "--12.50%--" or "--12--", and returns what follows. */
static char *scan_value(const char *text, struct gp_report_stack *branch)
{
	char *end = gp_after_prefix(text, "--") ? gp_scan_decimal(text + 2, &branch->value) : NULL;

	branch->is_percent = end && *end == '%';
	return end ? gp_after_prefix(end + branch->is_percent, "--") : NULL;
}

/* Returns false if no open branch lies at that column or one step to its left. */
static bool find_parent(const struct gp_report_section *section, struct gp_report_stack *branch)
{
	const struct gp_report_row *row = &section->rows.items[section->rows.count - 1];

	branch->parent = row->stack_count ? section->stacks.count : 0;
	for (const struct gp_report_stack *open; branch->parent; branch->parent = open->parent) {
		open = &section->stacks.items[branch->parent - 1];
		if (open->column == branch->column && open->is_root == branch->is_root) {
			branch->parent = open->parent;
			return true;
		}
		if (open->column < branch->column)
			return branch->column - open->column == (open->is_root ? ROOT_STEP : BRANCH_STEP);
	}
	return !row->stack_count;
}

static int add_branch(struct gp_report_section *section, const struct gp_report_stack *branch)
{
	struct gp_report_stack *added = gp_vec_push(&section->stacks);
	const struct gp_report_stack *parent =
		added && branch->parent ? &section->stacks.items[branch->parent - 1] : NULL;

	if (!added || (parent && parent->depth && !gp_vec_extend(&section->names, parent->depth)))
		return gp_fail_memory();
	*added = *branch;
	added->depth = parent ? parent->depth : 0;
	if (added->depth)
		memcpy((void *)&section->names.items[added->first_name],
		       (const void *)&section->names.items[parent->first_name],
		       added->depth * sizeof(*section->names.items));
	section->rows.items[section->rows.count - 1].stack_count++;
	section->has_trees = true;
	return 0;
}

int gp_report_read_branch(struct gp_report_section *section, const struct gp_lines *lines, char **frame)
{
	char *start = after_bars(lines->line.text);
	struct gp_report_stack branch = { .line_number = lines->line.number,
					  .first_name = section->names.count,
					  .column = lines->line.indent + (start - lines->line.text),
					  .is_root = gp_after_prefix(start, "---") };

	*frame = branch.is_root ? start + 3 : scan_value(start, &branch);
	if (!*frame) {
		*frame = start;
		return !*start || (*start != '-' && section->rows.items[section->rows.count - 1].stack_count)
			       ? 0
			       : gp_fail_line(
					 lines,
					 "this line of a call tree belongs to no branch; mend or remove it");
	}
	if (!find_parent(section, &branch))
		return gp_fail_line(
			lines, "this branch is out of line with the tree above it; keep perf's spaces, or "
			       "run perf report with -g folded");
	return add_branch(section, &branch);
}
