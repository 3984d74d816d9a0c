#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "gp_clock.h"
#include "sources/counters/scaling.h"
#include "sources/counters/timeline.h"

static void run(struct gp_timeline *timeline, uint64_t start_ms, uint64_t end_ms)
{
	gp_timeline_run(timeline, start_ms * GP_MS);
	gp_timeline_wait(timeline, end_ms * GP_MS);
}

static void count_stays_on_its_side_of_a_mark(void **state)
{
	const uint64_t marks[GP_TIMELINE_MARKS] = { 0, 0, 50 * GP_MS };
	struct gp_share shares[GP_TIMELINE_MARKS + 1];
	struct gp_timeline timeline = { 0 };

	(void)state;
	run(&timeline, 60, 70);
	assert_int_equal(
		gp_timeline_split(&timeline, (struct gp_share){ GP_MS, 200 * GP_MS, 8192 }, marks, shares),
		1);
	assert_int_equal(shares[0].start_ns, 60 * GP_MS);
	assert_int_equal(shares[0].end_ns, 70 * GP_MS);
	assert_int_equal(shares[0].value, 8192);
	gp_timeline_free(&timeline);
}

static void count_is_divided_by_time_on_a_cpu(void **state)
{
	const uint64_t marks[GP_TIMELINE_MARKS] = { 50 * GP_MS, 500 * GP_MS };
	struct gp_share shares[GP_TIMELINE_MARKS + 1];
	struct gp_timeline timeline = { 0 };

	(void)state;
	run(&timeline, 10, 40);
	gp_timeline_run(&timeline, 190 * GP_MS);
	assert_int_equal(
		gp_timeline_split(&timeline, (struct gp_share){ GP_MS, 200 * GP_MS, 1000 }, marks, shares),
		2);
	assert_int_equal(shares[0].value, 750);
	assert_int_equal(shares[1].value, 250);
	gp_timeline_free(&timeline);
}

static void empty_timeline_leaves_the_interval_whole(void **state)
{
	const uint64_t marks[GP_TIMELINE_MARKS] = { 5 };
	struct gp_share shares[GP_TIMELINE_MARKS + 1];
	struct gp_share whole = { 1, 9, UINT64_MAX };

	(void)state;
	assert_int_equal(gp_timeline_split(&(struct gp_timeline){ 0 }, whole, marks, shares), 1);
	assert_memory_equal(&shares[0], &whole, sizeof(whole));
}

static uint64_t next_random(uint64_t *seed, uint64_t limit)
{
	*seed = *seed * 6364136223846793005U + 1442695040888963407U;
	return (*seed >> 33) % limit;
}

static void any_history_is_bounded_and_keeps_its_totals(void **state)
{
	(void)state;
	for (uint64_t round = 1; round <= 50; round++) {
		struct gp_share shares[GP_TIMELINE_MARKS + 1];
		uint64_t marks[GP_TIMELINE_MARKS] = { 0 };
		struct gp_timeline timeline = { 0 };
		uint64_t seed = round, now_ns = 1, run_ns = 0, sum = 0;

		for (unsigned i = 0; i < 4000; i++) {
			uint64_t length_ns = 1 + next_random(&seed, GP_MS);

			gp_timeline_run(&timeline,
					now_ns += next_random(&seed, UINT64_C(1) << next_random(&seed, 28)));
			gp_timeline_wait(&timeline, now_ns += length_ns);
			run_ns += length_ns;
			marks[i / 500] = i % 500 == round ? now_ns : marks[i / 500];
			assert_true(timeline.spans.count <= GP_TIMELINE_SPANS);
		}
		assert_in_range(gp_timeline_narrow(&timeline, 0, now_ns).run_ns, run_ns - GP_TIMELINE_SPANS,
				run_ns);
		for (size_t i = gp_timeline_split(&timeline, (struct gp_share){ 1, now_ns, seed }, marks,
						  shares);
		     i--;)
			sum += shares[i].value;
		assert_int_equal(sum, seed);
		gp_timeline_free(&timeline);
	}
}

static void long_wait_outlives_many_short_ones(void **state)
{
	struct gp_timeline timeline = { 0 };

	(void)state;
	for (uint64_t ms = 1; ms < 1400; ms += ms == 499 ? 402 : 2)
		run(&timeline, ms, ms + 1);
	assert_int_equal(gp_timeline_narrow(&timeline, 510 * GP_MS, 890 * GP_MS).run_ns, 0);
	gp_timeline_free(&timeline);
}

static void multiplexed_count_is_scaled(void **state)
{
	(void)state;
	assert_true(gp_count_factor(&(struct gp_count){ 7, 80 * GP_MS, 80 * GP_MS }, 1, false) == 1);
	assert_true(gp_count_factor(&(struct gp_count){ 7, 80 * GP_MS, 20 * GP_MS }, 1, false) == 4);
	assert_true(gp_count_factor(&(struct gp_count){ 0, 80 * GP_MS, 0 }, 1, false) == 0);
	assert_true(gp_count_factor(&(struct gp_count){ 0 }, 1, false) == 1);
}

static void time_on_another_type_of_core_is_no_multiplexing(void **state)
{
	struct gp_count counts[] = { { 9, 100 * GP_MS, 70 * GP_MS },
				     { 4, 100 * GP_MS + 900, 30 * GP_MS - 500 } };

	(void)state;
	assert_true(gp_count_factor(counts, 2, true) == 1);
	counts[0].running_ns = counts[1].running_ns = 25 * GP_MS;
	assert_true(gp_count_factor(counts, 2, true) == 2);
}

/* The figures are those of one thread's two records. */
static void totals_of_several_cpus_are_one_count(void **state)
{
	struct gp_count sum = { 0 };

	(void)state;
	gp_count_add_cpu(&sum, (struct gp_count){ 0, 1068685, 0 });
	gp_count_add_cpu(&sum, (struct gp_count){ 68, 575118, 575118 });
	assert_int_equal(sum.value, 68);
	assert_true(gp_count_factor(&sum, 1, true) == 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(count_stays_on_its_side_of_a_mark),
		cmocka_unit_test(count_is_divided_by_time_on_a_cpu),
		cmocka_unit_test(empty_timeline_leaves_the_interval_whole),
		cmocka_unit_test(any_history_is_bounded_and_keeps_its_totals),
		cmocka_unit_test(long_wait_outlives_many_short_ones),
		cmocka_unit_test(multiplexed_count_is_scaled),
		cmocka_unit_test(time_on_another_type_of_core_is_no_multiplexing),
		cmocka_unit_test(totals_of_several_cpus_are_one_count),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
