#include "model/range_sums.h"

#include <errno.h>
#include <math.h>

#include "base/numbers.h"
#include "gp_range_names.h"

/* The host gives their own names to the first of "step 1", "step 2" and so on, and "step *" to the rest. */
static const char *name_in_sums(const struct gp_profile *profile, const char *name, bool has_patterns)
{
	char pattern[GP_MAX_NAME_BYTES + 1];
	size_t length = has_patterns ? gp_range_pattern(pattern, name, strnlen(name, GP_MAX_NAME_BYTES)) : 0;

	pattern[length] = '\0';
	return (length ? gp_strings_find(&profile->strings, pattern) : NULL) ?: name;
}

static int add_to(gp_range_list *list, struct gp_range_key key, const struct gp_totals *totals,
		  uint32_t process)
{
	struct gp_range_summary *sum = gp_table_get(list, &key);

	if (!sum)
		return -ENOMEM;
	gp_totals_add(&sum->totals, totals);
	sum->process = process;
	return 0;
}

static int by_name_and_rank(const void *left, const void *right)
{
	const struct gp_range_key *a = left, *b = right;

	return (a->name != b->name ? strcmp(a->name, b->name) : 0) ?: GP_ORDER(a->rank, b->rank);
}

static int longest_first(const void *left, const void *right)
{
	const struct gp_range_summary *a = left, *b = right;

	return GP_ORDER(b->totals.wall_ns, a->totals.wall_ns) ?: GP_ORDER(b->totals.count, a->totals.count) ?: by_name_and_rank(a, b);
}

static int by_total_of_name(const void *left, const void *right, void *names)
{
	const struct gp_range_summary *a = left, *b = right;
	gp_range_list *totals = names;

	if (a->key.name == b->key.name)
		return GP_ORDER(a->key.rank, b->key.rank);
	return longest_first(gp_table_find(totals, &(struct gp_range_key){ .name = a->key.name }),
			     gp_table_find(totals, &(struct gp_range_key){ .name = b->key.name }));
}

static int sort_by_rank(gp_range_list *list)
{
	gp_range_list names = { 0 };
	int err = 0;

	gp_each(row, list)
		err = err ?: add_to(&names, (struct gp_range_key){ .name = row->key.name }, &row->totals, 0);
	if (!err && list->count)
		qsort_r(list->items, list->count, sizeof(*list->items), by_total_of_name, &names);
	gp_table_free(&names);
	return err;
}

int gp_range_sums_build(struct gp_range_sums *sums, const struct gp_profile *profile)
{
	bool has_patterns = gp_profile_find_note(profile, "ranges-numbered");

	gp_each(row, &profile->calls) {
		if (row->key.class != GP_CALL_RANGE)
			continue;

		const char *name = name_in_sums(profile, row->key.name, has_patterns);
		uint32_t process = profile->threads.items[row->key.thread].process;
		uint32_t rank = profile->processes.items[process].rank;

		if (add_to(&sums->by_phase, (struct gp_range_key){ name, row->key.phase, GP_NONE },
			   &row->totals, process) ||
		    (rank != GP_NONE && add_to(&sums->by_rank, (struct gp_range_key){ name, GP_NONE, rank },
					       &row->totals, process)))
			return -ENOMEM;
	}
	gp_each(row, &profile->durations) {
		struct gp_range_bin *bin = gp_vec_push(&sums->bins);

		if (!bin)
			return -ENOMEM;
		*bin = (struct gp_range_bin){ { name_in_sums(profile, row->key.name, has_patterns),
						row->key.phase, row->key.rank },
					      row };
	}
	gp_vec_sort(&sums->by_phase, longest_first);
	gp_vec_sort(&sums->bins, by_name_and_rank);
	return sort_by_rank(&sums->by_rank);
}

void gp_range_sums_free(struct gp_range_sums *sums)
{
	gp_table_free(&sums->by_phase);
	gp_table_free(&sums->by_rank);
	gp_vec_free(&sums->bins);
}

/* Durations, one row for each bucket. */
typedef GP_TABLE(struct gp_duration_row) histogram;

static int add_bins(histogram *pooled, const struct gp_range_sums *sums, const struct gp_range_key *wanted)
{
	struct gp_range_key first = { wanted->name, .rank = wanted->rank == GP_NONE ? 0 : wanted->rank };
	size_t at = gp_bisect(i, sums->bins.count, by_name_and_rank(&sums->bins.items[i], &first) < 0);

	for (; at < sums->bins.count && by_name_and_rank(&sums->bins.items[at], wanted) <= 0; at++) {
		const struct gp_duration_row *row = sums->bins.items[at].row;

		if (wanted->phase != GP_NONE && wanted->phase != row->key.phase)
			continue;

		struct gp_duration_row *sum =
			gp_table_get(pooled, &(GP_KEY(pooled)){ .bucket = row->key.bucket });

		if (!sum)
			return -ENOMEM;
		gp_duration_row_add(sum, row->count, row->wall_ns, row->max_ns);
	}
	return 0;
}

static int by_bucket(const void *a, const void *b)
{
	return GP_ORDER(((const struct gp_duration_row *)a)->key.bucket,
			((const struct gp_duration_row *)b)->key.bucket);
}

/* The duration that this many others come before. Those of unknown length are sorted first, which is right
 * for any place that holds one longer than all of them. */
static double duration_at(const histogram *pooled, uint64_t place)
{
	uint64_t least_ns = 0;

	gp_each(row, pooled) {
		bool is_known = row->key.bucket != GP_UNKNOWN_DURATION;
		double each_ns = (double)row->wall_ns / (double)row->count;

		least_ns = is_known ? least_ns : row->max_ns;
		if (place < row->count)
			return is_known && each_ns >= (double)least_ns ? each_ns : NAN;
		place -= row->count;
	}
	return NAN;
}

/* A bucket's middle may lie past the longest that is in it. */
static double at_most(double ns, uint64_t max_ns)
{
	return ns > (double)max_ns ? (double)max_ns : ns;
}

int gp_range_times_of(struct gp_range_times *times, const struct gp_range_sums *sums,
		      const struct gp_range_summary *rows, size_t row_count)
{
	struct gp_totals totals = { 0 };
	histogram pooled = { 0 };
	uint64_t count = 0;
	int err = 0;

	for (size_t i = 0; !err && i < row_count; i++) {
		gp_totals_add(&totals, &rows[i].totals);
		err = add_bins(&pooled, sums, &rows[i].key);
	}
	gp_vec_sort(&pooled, by_bucket);
	gp_each(row, &pooled)
		count += row->count;
	*times = (struct gp_range_times){
		totals.count ? (double)totals.wall_ns / (double)totals.count : NAN,
		at_most((duration_at(&pooled, (count - 1) / 2) + duration_at(&pooled, count / 2)) / 2,
			totals.max_ns),
		at_most(duration_at(&pooled, count - 1 - count / 100), totals.max_ns),
	};
	gp_table_free(&pooled);
	return err;
}

bool gp_range_was_named(const struct gp_profile *profile, const char *name)
{
	enum {
		HAS_NAME = 1,
		HAS_SHARED = 2
	};
	uint8_t *seen = strpbrk(name, "*?") ? NULL : calloc(profile->processes.count + 1, 1);

	if (!seen)
		return false;
	/* In one process, a name that has had room once has it always. */
	gp_each(row, &profile->calls) {
		const char *other = row->key.name;
		uint8_t *flags = &seen[profile->threads.items[row->key.thread].process];

		if (row->key.class == GP_CALL_RANGE &&
		    (strchr(other, '*') || !strcmp(other, GP_FURTHER_RANGES)))
			*flags |= HAS_SHARED;
		else if (row->key.class == GP_CALL_RANGE && !strcmp(other, name))
			*flags |= HAS_NAME;
	}

	bool was_named = !memchr(seen, HAS_SHARED, profile->processes.count);

	free(seen);
	return was_named;
}
