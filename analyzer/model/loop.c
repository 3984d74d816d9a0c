#include "model/loop.h"

#include <errno.h>
#include <math.h>

#include "base/numbers.h"
#include "base/unit_text.h"
#include "gp_clock.h"

/* docs/reference/steps.md states these. */
#define WARMUP_RATIO 1.25
#define SLOW_RATIO 1.5
#define OUTLIER_DEVIATIONS 7
#define SLOW_EXCESS_NS (100 * GP_US)
#define MOST_SLOW_STEPS 200U
#define DRIFT_STEPS 8U
#define SETUP_STEPS 200U

struct weighed {
	double value;
	double weight;
};

struct distribution {
	GP_VEC(struct weighed) values;
	double weight;
	bool is_sorted, has_unknown, out_of_memory;
};

static void add_value(struct distribution *all, double value, double weight)
{
	struct weighed *slot = weight > 0 ? gp_vec_push(&all->values) : NULL;

	all->out_of_memory |= weight > 0 && !slot;
	if (!slot)
		return;
	*slot = (struct weighed){ value, weight };
	all->weight += weight;
	all->is_sorted = false;
}

static void add_lengths(struct distribution *all, const struct gp_loop *loop, const struct gp_step_row *row,
			double share)
{
	if (!row->bin_count)
		add_value(all, (double)row->wall_ns / (double)row->count, share * (double)row->count);
	all->has_unknown |= share > 0 && !row->bin_count && row->count > 1;
	for (size_t i = row->first_bin; i < (size_t)row->first_bin + row->bin_count; i++)
		add_value(all, loop->bins.items[i].each_ns, share * loop->bins.items[i].count);
}

static int by_value(const void *left, const void *right)
{
	return GP_ORDER(((const struct weighed *)left)->value, ((const struct weighed *)right)->value);
}

/* The nearest rank; NAN of nothing. */
static double percentile(struct distribution *all, double percent)
{
	double weight = 0;

	if (!all->is_sorted)
		gp_vec_sort(&all->values, by_value);
	all->is_sorted = true;
	gp_each(item, &all->values)
		if ((weight += item->weight) * 100 >= all->weight * percent * (1 - 1e-12))
			return item->value;
	return NAN;
}

/* Empties it for another use, and keeps a failure. */
static void clear(struct distribution *all)
{
	gp_vec_free(&all->values);
	*all = (struct distribution){ .out_of_memory = all->out_of_memory };
}

static int finish(struct distribution *all)
{
	clear(all);
	return all->out_of_memory ? -ENOMEM : 0;
}

/* A step that is longer than this stands out, by a ratio and from the noise. */
static double outlier_bound(struct distribution *all, double ratio)
{
	struct distribution deviations = { 0 };
	double median = percentile(all, 50);

	gp_each(item, &all->values)
		add_value(&deviations, fabs(item->value - median), item->weight);

	double bound = fmax(ratio * median, median + OUTLIER_DEVIATIONS * percentile(&deviations, 50));

	all->out_of_memory |= finish(&deviations) != 0;
	return bound;
}

void gp_loop_free(struct gp_loop *loop)
{
	gp_vec_free(&loop->rows);
	gp_vec_free(&loop->bins);
	gp_vec_free(&loop->slow);
	gp_table_free(&loop->costs);
	free(loop);
}

const struct gp_loop *gp_process_loop(const struct gp_profile *profile, uint32_t process)
{
	gp_each(loop, &profile->loops)
		if ((*loop)->process == process && (*loop)->figures.count)
			return *loop;
	return NULL;
}

/* Ranks take about as long as each other, so the first of them leads. */
const struct gp_loop *gp_leading_loop(const struct gp_profile *profile)
{
	const struct gp_loop *leader = NULL;
	uint64_t most_ns = 0;

	gp_each(loop, &profile->loops)
		most_ns = gp_max(most_ns, (*loop)->figures.warmup_ns + (*loop)->figures.rest_ns);
	gp_each(loop, &profile->loops) {
		const struct gp_step_figures *figures = &(*loop)->figures;
		uint64_t wall_ns = figures->warmup_ns + figures->rest_ns;
		uint32_t rank = profile->processes.items[(*loop)->process].rank;

		if (figures->count && wall_ns >= (rank == GP_NONE ? most_ns : most_ns / 2) &&
		    (!leader || rank < profile->processes.items[leader->process].rank))
			leader = *loop;
	}
	return leader;
}

static int by_start(const void *left, const void *right)
{
	return GP_ORDER(((const struct gp_step_row *)left)->start_ns,
			((const struct gp_step_row *)right)->start_ns);
}

static int keep_longest_loop(struct gp_loop *loop)
{
	GP_TABLE(struct {
		uint32_t key;
		uint64_t wall_ns;
	})
	kinds = { 0 };
	uint64_t most_ns = 0;
	uint32_t longest = 0;
	size_t count = 0;

	gp_each(row, &loop->rows) {
		__typeof__(kinds.items) kind = gp_table_get(&kinds, &row->loop);

		if (!kind) {
			gp_table_free(&kinds);
			return -ENOMEM;
		}
		if ((kind->wall_ns += row->wall_ns) >= most_ns) {
			most_ns = kind->wall_ns;
			longest = row->loop;
		}
	}
	gp_table_free(&kinds);
	gp_each(row, &loop->rows)
		if (row->loop == longest)
			loop->rows.items[count++] = *row;
	loop->rows.count = count;
	return 0;
}

static size_t setups_before(const uint64_t *setups_ns, size_t count, uint64_t time_ns)
{
	return gp_bisect(i, count, setups_ns[i] < time_ns);
}

static double setups_in(const struct gp_step_row *row, const uint64_t *setups_ns, size_t count)
{
	return (double)(setups_before(setups_ns, count, row->end_ns) -
			setups_before(setups_ns, count, row->start_ns));
}

int gp_loop_settle(struct gp_loop *loop, const uint64_t *setups_ns, size_t setup_count)
{
	struct distribution all = { .out_of_memory = keep_longest_loop(loop) != 0 };

	gp_vec_sort(&loop->rows, by_start);
	gp_each(row, &loop->rows) {
		row->index = loop->count;
		loop->count += row->count;
		loop->thread = row->thread;
		if (row->index < SETUP_STEPS)
			add_value(&all, setups_in(row, setups_ns, setup_count), 1);
	}
	double usual_setups = percentile(&all, 50);

	clear(&all);
	gp_each(row, &loop->rows)
		add_lengths(&all, loop, row, row->index + row->count > loop->count / 2);

	double bound_ns = outlier_bound(&all, WARMUP_RATIO);

	/* The host's work before the first launch is not in step 0, which may so look fast. */
	gp_each(row, &loop->rows) {
		if (row->count > 1 || row->index >= loop->count / 2 ||
		    row->index > gp_max(1, loop->warmup_count))
			break;
		if ((double)row->wall_ns > bound_ns || setups_in(row, setups_ns, setup_count) > usual_setups)
			loop->warmup_count = row->index + 1;
	}
	return finish(&all);
}

static double share_in_rest(const struct gp_loop *loop, const struct gp_step_row *row)
{
	return row->index < loop->warmup_count ? 0 : row->selected;
}

static uint64_t whole(double number)
{
	return (uint64_t)fmin(fmax(0, round(number)), 1e18);
}

static void add_up(struct gp_loop *loop, const struct gp_interval *steady)
{
	struct gp_step_figures *figures = &loop->figures;
	uint64_t first_ns = UINT64_MAX;

	gp_each(row, &loop->rows) {
		uint64_t count = whole(row->selected * (double)row->count);
		uint64_t wall_ns = whole(row->selected * (double)row->wall_ns);

		if (!count)
			continue;
		first_ns = gp_min(first_ns, row->start_ns);
		figures->count += count;
		figures->interpolated |= count < row->count;
		if (row->index < loop->warmup_count) {
			figures->warmup_count += count;
			figures->warmup_ns += wall_ns;
			continue;
		}
		figures->rest_start_ns = figures->rest_count ? figures->rest_start_ns : row->start_ns;
		figures->rest_end_ns = gp_max(figures->rest_end_ns, row->end_ns);
		figures->rest_count += count;
		figures->rest_ns += wall_ns;
		figures->stall_ns += row->selected * (double)row->stall_ns;
		figures->max_ns = fmax(figures->max_ns, (double)row->max_ns);
	}
	figures->rest_start_ns = gp_max(figures->rest_start_ns, steady->counted_from_ns);
	figures->before_ns = gp_min(first_ns - gp_min(first_ns, steady->counted_from_ns), steady->wall_ns);
	figures->outside_ns =
		steady->wall_ns -
		gp_min(steady->wall_ns, figures->before_ns + figures->warmup_ns + figures->rest_ns);
}

/* Of the steps after the warm-up, from one fraction of their number to another. */
static double median_between(struct distribution *all, const struct gp_loop *loop, double from, double to)
{
	double before = 0;

	clear(all);
	from *= (double)loop->figures.rest_count;
	to *= (double)loop->figures.rest_count;
	gp_each(row, &loop->rows) {
		double after = before + share_in_rest(loop, row) * (double)row->count;

		add_lengths(all, loop, row, (fmin(after, to) - fmax(before, from)) / (double)row->count);
		before = after;
	}
	return percentile(all, 50);
}

static double usual_count(struct distribution *all, const struct gp_loop *loop, size_t offset)
{
	clear(all);
	gp_each(row, &loop->rows)
		add_value(all, (double)*(const uint64_t *)((const char *)row + offset) / (double)row->count,
			  share_in_rest(loop, row) * (double)row->count);
	return loop->is_from_ranges ? NAN : round(percentile(all, 50));
}

int gp_slowest_first(const void *left, const void *right)
{
	const struct gp_step_row *a = ((const struct gp_slow_step *)left)->row;
	const struct gp_step_row *b = ((const struct gp_slow_step *)right)->row;

	return GP_ORDER(b->wall_ns, a->wall_ns) ?: GP_ORDER(a, b);
}

static int earliest_first(const void *left, const void *right)
{
	return GP_ORDER(((const struct gp_slow_step *)left)->row, ((const struct gp_slow_step *)right)->row);
}

static void choose_slow(struct gp_loop *loop, struct distribution *all)
{
	double bound_ns = fmax(outlier_bound(all, SLOW_RATIO), percentile(all, 50) + SLOW_EXCESS_NS);
	double slow_count = 0;

	gp_each(item, &all->values)
		slow_count += item->value > bound_ns ? item->weight : 0;
	loop->figures.slow_count = whole(slow_count);
	gp_each(row, &loop->rows) {
		if (row->count > 1 || !share_in_rest(loop, row) || !((double)row->wall_ns > bound_ns))
			continue;
		struct gp_slow_step *slow = gp_vec_push(&loop->slow);

		all->out_of_memory |= !slow;
		if (slow)
			*slow = (struct gp_slow_step){ row, .stack = GP_NONE };
	}
	gp_vec_sort(&loop->slow, gp_slowest_first);
	loop->slow.count = gp_min(loop->slow.count, MOST_SLOW_STEPS);
	gp_vec_sort(&loop->slow, earliest_first);
}

int gp_loop_measure(struct gp_loop *loop, const struct gp_interval *steady)
{
	struct gp_step_figures *figures = &loop->figures;
	struct distribution all = { 0 };

	*figures = (struct gp_step_figures){ .max_ns = NAN, .drift_percent = NAN };
	add_up(loop, steady);
	figures->median_ns = median_between(&all, loop, 0, 1);
	figures->p99_ns = fmin(percentile(&all, 99), figures->max_ns);
	if (all.has_unknown)
		figures->median_ns = figures->p99_ns = NAN;
	else
		choose_slow(loop, &all);
	if (figures->rest_count >= DRIFT_STEPS && !all.has_unknown)
		figures->drift_percent =
			100 * (median_between(&all, loop, 0.75, 1) / median_between(&all, loop, 0, 0.25) - 1);
	figures->launches = usual_count(&all, loop, offsetof(struct gp_step_row, launches));
	figures->copies = usual_count(&all, loop, offsetof(struct gp_step_row, copies));
	figures->waits = usual_count(&all, loop, offsetof(struct gp_step_row, waits));
	return finish(&all);
}

/* The last of so many rows, or else the first. */
static const struct gp_step_row *last_of(const struct gp_loop *loop, size_t count)
{
	return &loop->rows.items[count ? count - 1 : 0];
}

static uint64_t edge_ns(const struct gp_loop *loop, uint64_t index, unsigned is_end)
{
	const struct gp_step_row *row =
		last_of(loop, gp_bisect(i, loop->rows.count, loop->rows.items[i].index <= index));

	return row->start_ns + gp_share(row->end_ns - row->start_ns, index - row->index + is_end, row->count);
}

uint64_t gp_loop_start_ns(const struct gp_loop *loop, uint64_t index)
{
	return edge_ns(loop, index, 0);
}

uint64_t gp_loop_end_ns(const struct gp_loop *loop, uint64_t index)
{
	return edge_ns(loop, index, 1);
}

/* In steps. Before the first and after the last, time passes at their pace. */
static double progress_at(const struct gp_loop *loop, uint64_t time_ns)
{
	const struct gp_step_row *row =
		last_of(loop, gp_bisect(i, loop->rows.count, loop->rows.items[i].start_ns <= time_ns));
	double share =
		((double)time_ns - (double)row->start_ns) / (double)gp_max(1, row->end_ns - row->start_ns);
	bool is_last = row == &loop->rows.items[loop->rows.count - 1];

	return (double)row->index + (double)row->count * (is_last ? share : fmin(share, 1));
}

uint64_t gp_loop_calls_before(const struct gp_loop *loop, uint64_t start_ns, uint64_t end_ns, uint64_t count,
			      uint64_t time_ns)
{
	if (time_ns <= start_ns || time_ns >= end_ns)
		return time_ns <= start_ns ? 0 : count;

	double from = progress_at(loop, start_ns), to = progress_at(loop, end_ns);
	double at = progress_at(loop, time_ns), steps = ceil(to) - floor(from);
	double each = ceil((double)count / steps), missing = each * steps - (double)count;

	if (!(to > from))
		return gp_share(count, time_ns - start_ns, end_ns - start_ns);
	/* Over many steps, only one whole number of calls in each fits. The rest are missing at the two ends.
	 */
	if (at != floor(at) || from < 0 || to > (double)loop->count || missing >= 2 * each ||
	    (missing > 0 && steps < 2 * each))
		return gp_min(whole((double)count * (at - from) / (to - from)), count);
	missing *= missing > 0 && steps > to - from ? (from - floor(from)) / (steps - (to - from)) : 0;
	return gp_min(whole(each * (at - floor(from)) - missing), count);
}

struct gp_sentence gp_step_row_name(const struct gp_loop *loop, const struct gp_step_row *row)
{
	if (row->count > 1)
		return gp_sentence("steps %s to %s", COUNT(row->index), COUNT(row->index + row->count - 1));
	return gp_sentence("step %s%s", COUNT(row->index),
			   row->index < loop->warmup_count ? " (warm-up)" : "");
}
