/* Turns one section of perf report into samples. A row gives its function's self time. Its stacks share
 * that time out, and what they leave has the function alone as its stack. */
#include <math.h>

#include "read/text/report.h"
#include "read/text/symbols.h"

/* The whole of a section with no event count: perf's hundredths of a percent stay whole numbers. */
#define UNCOUNTED_WHOLE 10000.0
#define PAGE_OFFSET_MASK 0xfff
#define NEARLY_ALL 0.95

/* A stack names no modules, so they come from the rows. */
struct known_symbol {
	struct {
		const char *symbol;
	} key;
	uint32_t function; /* GP_NONE if several modules have one of this name */
};

struct conversion {
	struct gp_text_builder *builder;
	const struct gp_report_section *section;
	double whole_weight;
	bool is_callee_first;
	bool lacks_rows; /* they do not add up to the whole */
	bool has_strays; /* some stack has lost its row */
	GP_TABLE(struct known_symbol) user_symbols;
};

static const struct gp_report_stack *stack_at(const struct conversion *conversion,
					      const struct gp_report_row *row, size_t index)
{
	return &conversion->section->stacks.items[row->first_stack + index];
}

/* Depth 0 is the root. */
static const char *name_at(const struct conversion *conversion, const struct gp_report_stack *stack,
			   size_t depth)
{
	size_t index = conversion->is_callee_first ? stack->depth - 1 - depth : depth;

	return conversion->section->names.items[stack->first_name + index];
}

/* A row has an address within its module, and its stacks the one at which that was loaded. */
static bool is_row_symbol(const struct gp_report_row *row, const char *name)
{
	uint64_t offset, address;

	return name == row->symbol ||
	       (row->symbol && gp_text_is_address(row->symbol, &offset) &&
		gp_text_is_address(name, &address) && !((offset ^ address) & PAGE_OFFSET_MASK));
}

static int is_root(const char *name)
{
	return gp_text_is_user_root(name) || gp_text_is_kernel_entry(name);
}

/* perf does not say which end comes first. With children, a stack that starts at its row's function may
 * be of either order, and one that only ends there is caller first. */
static void find_order(struct conversion *conversion)
{
	const struct gp_report_section *section = conversion->section;
	long starts_at_row = 0, ends_at_row = 0, ends_at_root = 0;

	gp_each(row, &section->rows)
		for (size_t i = 0; i < row->stack_count; i++) {
			const struct gp_report_stack *stack = stack_at(conversion, row, i);
			const char *first = section->names.items[stack->first_name];
			const char *last = section->names.items[stack->first_name + stack->depth - 1];

			starts_at_row += is_row_symbol(row, first) && !is_row_symbol(row, last);
			ends_at_row += is_row_symbol(row, last) && !is_row_symbol(row, first);
			ends_at_root += is_root(last) - is_root(first);
		}
	if (section->has_children)
		conversion->is_callee_first = ends_at_root > ends_at_row || (!ends_at_row && starts_at_row);
	else if (starts_at_row != ends_at_row)
		conversion->is_callee_first = starts_at_row > ends_at_row;
	else
		conversion->is_callee_first = ends_at_root >= 0;
}

/* How many frames lead to the row's function. A stack can run past it or stop short of it: through
 * inlined code, and because a precise event's address is a little older than its stack. */
static size_t caller_count(const struct conversion *conversion, const struct gp_report_row *row,
			   const struct gp_report_stack *stack)
{
	for (size_t depth = stack->depth; depth--;)
		if (is_row_symbol(row, name_at(conversion, stack, depth)))
			return depth;
	return stack->depth;
}

/* With children, a sample is listed under every function on its stack. It must count only under the last. A
 * tree that starts at the callers may stop anywhere, where its branches become too small. */
static bool is_self_stack(const struct conversion *conversion, const struct gp_report_row *row,
			  const struct gp_report_stack *stack)
{
	if (!conversion->section->has_children)
		return !conversion->section->has_trees || conversion->is_callee_first || !row->symbol ||
		       caller_count(conversion, row, stack) < stack->depth;
	if (conversion->is_callee_first)
		return row->symbol &&
		       row->amount.children_percent - row->amount.self_percent < GP_REPORT_ROUNDING;
	/* One that also starts there is a callee's: a recursion, or a namesake in another module. */
	return row->amount.self_percent > 0 &&
	       is_row_symbol(row, name_at(conversion, stack, stack->depth - 1)) &&
	       !is_row_symbol(row, name_at(conversion, stack, 0));
}

static int learn_symbols(struct conversion *conversion)
{
	gp_each(row, &conversion->section->rows) {
		if (!row->symbol || row->is_kernel)
			continue;

		size_t count = conversion->user_symbols.count;
		struct known_symbol *known = gp_table_get(
			&conversion->user_symbols, &(GP_KEY(&conversion->user_symbols)){ row->symbol });

		if (!known)
			return gp_fail_memory();
		known->function = conversion->user_symbols.count > count || known->function == row->function
					  ? row->function
					  : GP_NONE;
	}
	return 0;
}

static uint32_t function_of(const struct conversion *conversion, const char *name, bool is_kernel)
{
	const struct known_symbol *known =
		is_kernel ? NULL
			  : gp_table_find(&conversion->user_symbols,
					  &(GP_KEY(&conversion->user_symbols)){ name });

	if (known && known->function != GP_NONE)
		return known->function;
	return gp_text_function(conversion->builder->profile, name, "", is_kernel);
}

static size_t kernel_depth(const struct conversion *conversion, const struct gp_report_row *row,
			   const struct gp_report_stack *stack)
{
	size_t after_user = 0;

	for (size_t depth = 0; depth < stack->depth; depth++) {
		const char *name = name_at(conversion, stack, depth);

		if (gp_text_is_kernel_entry(name))
			return depth;
		if (gp_text_is_user_root(name) ||
		    gp_table_find(&conversion->user_symbols, &(GP_KEY(&conversion->user_symbols)){ name }))
			after_user = depth + 1;
	}
	return row->is_kernel ? after_user : stack->depth;
}

static uint32_t build_stack(const struct conversion *conversion, const struct gp_report_row *row,
			    const struct gp_report_stack *stack)
{
	struct gp_profile *profile = conversion->builder->profile;
	size_t first_kernel = kernel_depth(conversion, row, stack);
	uint32_t frame = GP_NONE;

	for (size_t depth = 0, count = caller_count(conversion, row, stack); depth < count; depth++) {
		uint32_t function =
			function_of(conversion, name_at(conversion, stack, depth), depth >= first_kernel);

		if (function == GP_NONE || (frame = gp_profile_frame(profile, frame, function)) == GP_NONE)
			return GP_NONE;
	}
	return row->symbol ? gp_profile_frame(profile, frame, row->function) : frame;
}

static double stack_percent(const struct conversion *conversion, const struct gp_report_row *row,
			    const struct gp_report_stack *stack)
{
	return is_self_stack(conversion, row, stack) ? stack->value : 0;
}

static double stacks_percent(const struct conversion *conversion, const struct gp_report_row *row)
{
	double percent = 0;

	for (size_t i = 0; i < row->stack_count; i++)
		percent += stack_percent(conversion, row, stack_at(conversion, row, i));
	return percent;
}

static double self_percent(const struct conversion *conversion, const struct gp_report_row *row)
{
	double exact = 100 * (double)row->amount.period / conversion->whole_weight;

	if (row->is_cut_off)
		return stacks_percent(conversion, row);
	return row->amount.period && fabs(exact - row->amount.self_percent) < GP_REPORT_ROUNDING
		       ? exact
		       : row->amount.self_percent;
}

/* An address cannot be compared: the row's and the stack's may be an instruction or a jump apart. */
static bool ends_elsewhere(const struct conversion *conversion, const struct gp_report_row *row,
			   const struct gp_report_stack *stack)
{
	size_t depth = stack->depth - 1;

	while (depth && !is_row_symbol(row, name_at(conversion, stack, depth)) &&
	       (gp_text_is_inlined(name_at(conversion, stack, depth)) ||
		gp_text_is_kernel_entry(name_at(conversion, stack, depth))))
		depth--;

	const char *last = name_at(conversion, stack, depth);

	return !is_row_symbol(row, last) &&
	       !(gp_text_is_address(last, NULL) && gp_text_is_address(row->symbol, NULL));
}

/* After grep, the stacks below a row may go on into those of rows that are gone. A precise event's stack may
 * end in another function too, but then it does so for most of the row, and no row need be missing. */
static size_t own_stack_count(const struct conversion *conversion, const struct gp_report_row *row)
{
	const struct gp_report_section *section = conversion->section;
	double self = row->amount.self_percent, sum = 0;

	if (!row->symbol || section->has_children || section->has_trees || section->has_flat_stacks)
		return row->stack_count;
	for (size_t i = 0; i < row->stack_count; i++) {
		const struct gp_report_stack *stack = stack_at(conversion, row, i);
		bool is_too_much = (sum += stack->value) > self + GP_REPORT_ROUNDING * (double)(i + 3);
		bool is_out_of_order = i && stack->value > stack[-1].value;

		if (ends_elsewhere(conversion, row, stack)
			    ? is_too_much ||
				      (conversion->lacks_rows && (is_out_of_order || sum < NEARLY_ALL * self))
			    : conversion->has_strays && (is_too_much || is_out_of_order))
			return i;
	}
	return row->stack_count;
}

static int add_row(const struct conversion *conversion, const struct gp_report_row *row)
{
	struct gp_text_builder *builder = conversion->builder;
	double self = self_percent(conversion, row), listed = stacks_percent(conversion, row);
	double percent_weight = conversion->whole_weight / 100;
	struct gp_text_sample_key key = row->key;
	uint64_t samples_left = row->amount.samples;

	if (listed > self + GP_REPORT_ROUNDING * (double)(row->stack_count + 2))
		return gp_fail_at(
			&builder->lines, row->line_number,
			"the stacks under this row add up to %.2f%%, but it has %.2f%%; restore the "
			"missing row, or remove the repeated stacks",
			listed, self);
	for (size_t i = 0; i < row->stack_count; i++) {
		const struct gp_report_stack *stack = stack_at(conversion, row, i);
		double percent = stack_percent(conversion, row, stack) * (listed > self ? self / listed : 1);

		if (percent <= 0)
			continue;

		uint64_t samples =
			(uint64_t)fmin(round((double)row->amount.samples * percent / self), 0x1p63);

		samples = samples < samples_left ? samples : samples_left;
		samples_left -= samples;
		key.stack = build_stack(conversion, row, stack);

		int err = gp_text_add_sample(builder, key, samples, percent * percent_weight);

		if (err)
			return err;
	}
	if (row->is_cut_off || (self - listed < 1e-9 && !samples_left))
		return 0;
	key.stack = gp_profile_frame(builder->profile, GP_NONE, row->function);
	return gp_text_add_sample(builder, key, samples_left, fmax(self - listed, 0) * percent_weight);
}

/* A stated total has no phase, so it cannot be filtered by one. */
static int add_total(const struct conversion *conversion, const struct gp_report_row *row)
{
	struct gp_text_builder *builder = conversion->builder;
	struct gp_profile *profile = builder->profile;

	if (!conversion->section->has_children || !row->symbol || builder->selection->phases ||
	    !gp_text_takes(builder, row->key.thread, row->key.cpu))
		return 0;

	struct gp_stated_total *total = gp_table_get(
		&profile->stated_totals, &(GP_KEY(&profile->stated_totals)){ row->function, row->key.event });

	if (!total)
		return gp_fail_memory();
	total->weight = fmin(total->weight + row->amount.children_percent * conversion->whole_weight / 100,
			     conversion->whole_weight);
	return 0;
}

static int look_for_strays(struct conversion *conversion)
{
	const struct gp_report_section *section = conversion->section;
	double listed = 0;
	size_t stray_line = 0;

	gp_each(row, &section->rows)
		listed += row->amount.self_percent + GP_REPORT_ROUNDING;
	conversion->lacks_rows = listed < 100;
	gp_each(row, &section->rows) {
		size_t own_count = row->is_cut_off ? 0 : own_stack_count(conversion, row);

		if (!stray_line && own_count < row->stack_count)
			stray_line = stack_at(conversion, row, own_count)->line_number;
	}
	conversion->has_strays = stray_line;
	if (!stray_line || section->has_children)
		return 0;
	return gp_profile_note(
		conversion->builder->profile, "rows-missing",
		"Some stacks, the first on line %zu, belong to rows that were cut from the text. Each "
		"counts for the function that it ends in, and for no thread.",
		stray_line);
}

/* perf sorts a section's rows, so without its comments a rise is all that shows where the next one starts. */
static int look_for_seam(const struct conversion *conversion)
{
	const struct gp_report_section *section = conversion->section;
	bool is_named =
		strcmp(conversion->builder->events.items[section->event].key.spelling, "unknown") != 0;

	gp_each(row, &section->rows)
		if (!is_named && !section->has_children && row > section->rows.items && !row[-1].is_cut_off &&
		    row->amount.self_percent > row[-1].amount.self_percent)
			return gp_profile_note(
				conversion->builder->profile, "sections-joined",
				"The percentages rise again on line %zu. If another event or type of core "
				"starts there, the sums are wrong: keep perf's '#' lines.",
				row->line_number);
	return 0;
}

/* Adds a row's share to listed, which must not pass the whole by more than slack. */
static int add_listed_row(const struct conversion *conversion, const struct gp_report_row *row,
			  double *listed, double *slack)
{
	const struct gp_lines *lines = &conversion->builder->lines;

	*listed += self_percent(conversion, row);
	*slack += GP_REPORT_ROUNDING * (double)(row->is_cut_off ? row->stack_count : 1);
	if (*listed > 100 + *slack)
		return gp_fail_at(lines, row->line_number,
				  "the rows up to here add up to %.2f%%; keep one report in a file, with its "
				  "'# Samples' lines",
				  *listed);
	if (row->is_cut_off && row->stack_count && conversion->section->has_children)
		gp_warn("%s:%zu: left out the stacks that have no row: with children, they may repeat others",
			lines->name, row->line_number);
	return add_row(conversion, row) ?: add_total(conversion, row);
}

static int add_rows(const struct conversion *conversion)
{
	const struct gp_report_section *section = conversion->section;
	struct gp_event *event = &conversion->builder->profile->events.items[section->event];
	double listed = 0, slack = 0;

	gp_each(row, &section->rows) {
		struct gp_report_row own = *row;

		own.stack_count = own_stack_count(conversion, row);

		struct gp_report_row gone = { .key = { GP_NONE, GP_NONE, section->event, GP_NONE },
					      .line_number = row->line_number,
					      .first_stack = row->first_stack + own.stack_count,
					      .stack_count = row->stack_count - own.stack_count,
					      .is_cut_off = true };
		int err = add_listed_row(conversion, &own, &listed, &slack);

		if (!err && gone.stack_count) {
			gone.key.thread = gp_text_thread(conversion->builder, "", 0, 0);
			err = add_listed_row(conversion, &gone, &listed, &slack);
		}
		if (err)
			return err;
	}
	event->whole_weight = conversion->whole_weight;
	event->unlisted_weight = listed < 100 - 1e-9 ? (100 - listed) * conversion->whole_weight / 100 : 0;
	return 0;
}

int gp_report_add_section(struct gp_text_builder *builder, const struct gp_report_section *section)
{
	struct conversion conversion = { .builder = builder,
					 .section = section,
					 .whole_weight = section->event_count ? (double)section->event_count
									      : UNCOUNTED_WHOLE };

	if (section->event_count)
		gp_text_event_has_periods(builder, section->event);
	if (section->rows.count && !section->has_samples)
		builder->profile->measured &= ~GP_HAS_COUNTS;
	find_order(&conversion);

	int err = learn_symbols(&conversion) ?: look_for_strays(&conversion) ?: look_for_seam(&conversion) ?: add_rows(&conversion);

	gp_table_free(&conversion.user_symbols);
	if (err)
		return err;
	return gp_profile_note(
		builder->profile, "partial-stacks",
		"perf report leaves out small stacks, so the shares of phases and activities%s are "
		"lower bounds.",
		section->has_children ? "" : ", and functions' totals,");
}
