/* Gives each stack of a section the percentage of the samples that have just that stack, however perf wrote
 * it. */
#include <math.h>

#include "base/numbers.h"
#include "read/text/report.h"

static struct gp_report_stack *parent_of(const struct gp_report_section *section,
					 const struct gp_report_stack *stack)
{
	return stack->parent ? &section->stacks.items[stack->parent - 1] : NULL;
}

static double row_percent(const struct gp_report_section *section, const struct gp_report_row *row)
{
	return section->has_children ? row->amount.children_percent : row->amount.self_percent;
}

static int convert_counts(struct gp_report_section *section, const struct gp_lines *lines)
{
	double sum = 0;

	gp_each(stack, &section->stacks)
		if (!stack->is_percent && (!stack->parent || parent_of(section, stack)->is_root))
			sum += stack->value;

	/* Counts of samples are far below the count of events, unless each sample is one event. */
	bool are_periods = section->event_count && sum > 0.05 * (double)section->event_count;

	gp_each(row, &section->rows)
		gp_each_stack(stack, section, row) {
			const struct gp_report_amount *amount = &row->amount;

			if (!stack->depth)
				return gp_fail_at(lines, stack->line_number,
						  "a percentage with nothing after it; mend or remove it");
			if (stack->is_root)
				stack->value = row_percent(section, row);
			else if (stack->is_percent)
				continue;
			else if (are_periods)
				stack->value *= 100 / (double)section->event_count;
			else if (section->has_samples)
				stack->value *=
					amount->samples ? amount->self_percent / (double)amount->samples : 0;
			else
				return gp_fail_at(
					lines, stack->line_number,
					"a stack has a count, but the rows have none; run perf report with "
					"-n, or with '-g folded,0,percent'");
		}
	return 0;
}

static int deepest_first(const void *left, const void *right)
{
	const struct gp_report_stack *a = left, *b = right;

	return a->depth != b->depth ? GP_ORDER(b->depth, a->depth) : GP_ORDER(a->line_number, b->line_number);
}

/* With -g flat, a stack's value includes those of the longer stacks that start with it. */
static void separate_flat_stacks(struct gp_report_section *section, const struct gp_report_row *row)
{
	struct gp_report_stack *stacks = section->stacks.items + row->first_stack;

	qsort(stacks, row->stack_count, sizeof(*stacks), deepest_first);
	gp_each_stack(stack, section, row)
		for (const struct gp_report_stack *longer = stacks; longer->depth > stack->depth; longer++)
			if (!memcmp((const void *)&section->names.items[stack->first_name],
				    (const void *)&section->names.items[longer->first_name],
				    stack->depth * sizeof(*section->names.items)))
				stack->value = fmax(0, stack->value - longer->value);
}

/* -g fractal gives a share of the parent, and does not say so. Then the first branch of most small
 * parents exceeds them. */
static bool is_fractal(const struct gp_report_section *section)
{
	size_t exceeding = 0, within = 0;

	gp_each(row, &section->rows)
		gp_each_stack(stack, section, row) {
			const struct gp_report_stack *parent = parent_of(section, stack);
			double above = parent ? parent->value : row_percent(section, row);
			bool is_first_branch =
				stack == (parent ? parent + 1 : &section->stacks.items[row->first_stack]);

			if (stack->is_percent && is_first_branch) {
				exceeding += stack->value > above + 2 * GP_REPORT_ROUNDING;
				within += stack->value <= above && above < 50;
			}
		}
	return exceeding > within;
}

/* What fractal prints for the branches that it leaves out. */
static bool is_remainder(const struct gp_report_section *section, const struct gp_report_stack *stack)
{
	return gp_after_prefix(section->names.items[stack->first_name + stack->depth - 1], "[...]");
}

static int separate_branches(struct gp_report_section *section, const struct gp_lines *lines)
{
	bool are_relative = is_fractal(section);

	gp_each(row, &section->rows)
		gp_each_stack(stack, section, row) {
			struct gp_report_stack *parent = parent_of(section, stack);

			if (is_remainder(section, stack))
				stack->value = 0;
			else if (are_relative && !stack->is_root)
				stack->value *= (parent ? parent->value : row_percent(section, row)) / 100;
			if (parent) {
				parent->below += stack->value;
				parent->branch_count++;
			}
		}
	gp_each(stack, &section->stacks) {
		double slack =
			stack->branch_count ? GP_REPORT_ROUNDING * (double)(stack->branch_count + 1) : 0;

		/* Beside children, a count of samples is known only for a row's own. */
		if (stack->below > stack->value + slack && (stack->is_percent || !section->has_children))
			return gp_fail_at(
				lines, stack->line_number,
				"the branches below this one add up to %.2f%%, but it has %.2f%%; restore "
				"perf's lines",
				stack->below, stack->value);
		stack->value = stack->value - stack->below > slack ? stack->value - stack->below : 0;
	}
	return 0;
}

int gp_report_settle_stacks(struct gp_report_section *section, const struct gp_lines *lines)
{
	int err = convert_counts(section, lines);

	if (!err && section->has_trees)
		return separate_branches(section, lines);
	gp_each(row, &section->rows)
		if (!err && section->has_flat_stacks && row->stack_count)
			separate_flat_stacks(section, row);
	return err;
}
