/* Finding steps: in made-up sequences, and in those of real jobs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <zlib.h>

#include "sources/calls/stepper.h"

#define TRACES "../shared/data/traces/"
#define ACT_TIME 10U

static struct {
	struct gp_stepper stepper;
	GP_VEC(struct gp_found_step) steps;
	uint64_t now;
	uint32_t random;
	unsigned withdrawals;
} job;

static void put(void *context, const struct gp_found_step *step)
{
	(void)context;
	assert_true(!job.steps.count || job.steps.items[job.steps.count - 1].end <= step->start);
	*gp_vec_push(&job.steps) = *step;
}

static void withdraw(void *context, uint64_t since)
{
	(void)context;
	job.withdrawals++;
	while (job.steps.count && job.steps.items[job.steps.count - 1].start >= since)
		job.steps.count--;
}

static int begin(void **state)
{
	(void)state;
	gp_stepper_free(&job.stepper);
	gp_vec_free(&job.steps);
	job = (__typeof__(job)){ .stepper = { put, withdraw, .context = NULL },
				 .now = 1000,
				 .random = job.random + 1 };
	return 0;
}

static uint32_t random_below(uint32_t limit)
{
	job.random = job.random * 1664525 + 1013904223;
	return (job.random >> 12) % limit;
}

static void act(gp_symbol symbol, uint16_t thread)
{
	gp_stepper_add(&job.stepper, &(struct gp_act){ job.now += ACT_TIME, ACT_TIME / 2, symbol, thread },
		       1);
}

/* A letter launches its kernel. > uploads, < downloads, = copies on the device, . waits, * launches a graph.
 */
static void play_on(uint16_t thread, const char *text, unsigned times)
{
	static const char marks[] = "*=><?."; /* in the order of the kinds */

	while (times--) {
		for (const char *at = text; *at; at++)
			act(strchr(marks, *at) ? gp_symbol_of(1 + (unsigned)(strchr(marks, *at) - marks), 0)
					       : gp_symbol_of(GP_SYMBOL_KERNEL, (unsigned char)*at),
			    thread);
		gp_stepper_advance(&job.stepper);
	}
}

static void play(const char *text, unsigned times)
{
	play_on(1, text, times);
}

/* Of the first kind of step. */
static size_t finish(void)
{
	size_t count = 0;

	gp_stepper_break(&job.stepper);
	gp_each(step, &job.steps)
		count += step->loop == job.steps.items[0].loop;
	return count;
}

static size_t steps_in(const char *before, const char *body, unsigned times, const char *after)
{
	begin(NULL);
	play(before, 1);
	play(body, times);
	play(after, 1);
	return finish();
}

static void plain_loops_are_counted(void **state)
{
	(void)state;
	assert_int_equal(steps_in("", "a.", 50, ""), 50);
	assert_int_equal(steps_in("", "abc", 50, "."), 50);
	assert_int_equal(steps_in("", "aabb", 50, "."), 50);
	assert_int_equal(steps_in(">.>.x", ">abc<.", 3, "<."), 3);
	assert_int_equal(steps_in("", "ab.cd.", 50, ""), 50);
	assert_int_equal(steps_in("", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa.", 50, ""), 50);
	assert_int_equal(steps_in("abc.", "*", 50, "."), 50);
	assert_int_equal(steps_in("abc.", "=*<.", 50, ""), 50);
}

static void layers_are_no_steps(void **state)
{
	static const char *const frames[][3] = {
		{ "", "abc", "." }, { "", "abc", "<." },      { ">e", "abac=d", "hi<." },
		{ "e", "ab", "h" }, { ">e", "ab<.c", "h<." },
	};

	for (size_t i = 0; i < GP_COUNT(frames); i++) {
		begin(state);
		for (int step = 0; step < 20; step++) {
			play(frames[i][0], 1);
			play(frames[i][1], 48);
			play(frames[i][2], 1);
		}
		assert_int_equal(finish(), 20);
		assert_true(job.withdrawals);
	}
}

static void a_log_makes_no_longer_step(void **state)
{
	static const char *const bodies[] = { "a.", ">abc", ">abc<.", "*", "eababababababcdcdcdcdcdcdo" };

	for (size_t i = 0; i < GP_COUNT(bodies); i++) {
		begin(state);
		for (int tenth = 0; tenth < 20; tenth++) {
			play(bodies[i], 10);
			play("r<.", 1);
		}
		assert_int_equal(finish(), 200);
	}
}

static void micro_batches_belong_to_their_step(void **state)
{
	(void)state;
	assert_int_equal(steps_in("", ">abcd>abcd>abcd>abcdopq<.", 30, ""), 30);
}

static void a_step_begins_where_the_loops_body_does(void **state)
{
	(void)state;
	play(">.>.>.z", 1);

	uint64_t start = job.now;

	play(">>fgfgfglmnxxxxxyyyyyzo<.", 1);
	play(">>fgfgfglmnzo<.", 20);
	play(">.fgfgfgv<.", 10);
	assert_int_equal(finish(), 21);
	assert_int_equal(job.steps.items[0].start, start + ACT_TIME / 2);
	assert_int_equal(job.steps.items[1].start, start + 25 * ACT_TIME);
	assert_int_equal(job.steps.items[20].end, start + (25 + 20 * 15) * ACT_TIME);
	assert_int_equal(job.steps.items[20].launches, 11);
	assert_int_equal(job.steps.items[20].copies, 3);
	assert_int_equal(job.steps.items[20].waits, 1);
}

static void validation_is_no_step(void **state)
{
	(void)state;
	for (int epoch = 0; epoch < 6; epoch++) {
		play(">fghijklmnopqrstu<.", 100);
		play(">fghij<.", 30);
	}
	assert_int_equal(finish(), 600);
}

static void kernels_may_vary_with_the_input(void **state)
{
	(void)state;
	for (int step = 0; step < 100; step++) {
		play(">e", 1);
		for (unsigned i = 30 + random_below(3); i; i--)
			act(gp_symbol_of(GP_SYMBOL_KERNEL, random_below(40)), 1);
		play("h<.", 1);
	}
	assert_in_range(finish(), 99, 100);
}

static void a_worker_thread_is_counted_in_its_callers_steps(void **state)
{
	(void)state;
	for (int step = 0; step < 40; step++) {
		play(">abc", 1);
		play_on(2, "defghijklm", 1);
		play("o<.", 1);
	}
	assert_int_equal(finish(), 40);
	assert_int_equal(job.steps.items[7].thread, 1);
	assert_int_equal(job.steps.items[7].launches, 14);
}

static void independent_threads_do_not_add_up(void **state)
{
	const char *body = "abcde.";
	unsigned done[2] = { 0 };

	(void)state;
	while (done[0] < 600 || done[1] < 600) {
		uint16_t thread = (uint16_t)random_below(2);

		if (done[thread] < 600)
			play_on(thread + 1, (char[]){ body[done[thread]++ % 6], 0 }, 1);
	}
	assert_int_equal(finish(), 100);
}

static void a_pools_threads_do(void **state)
{
	(void)state;
	for (int step = 0; step < 100; step++)
		play_on((uint16_t)(1 + random_below(8)), ">abc<.", 1);
	assert_int_equal(finish(), 100);
}

static void chance_has_no_period(void **state)
{
	static const unsigned kernels[] = { 2, 3, 8, 50, 500 }, counts[] = { 100, 1000, 20000 };

	for (size_t round = 0; round < 4 * GP_COUNT(kernels) * GP_COUNT(counts); round++) {
		begin(state);
		for (unsigned i = 0; i < counts[round % GP_COUNT(counts)]; i++)
			act(random_below(10) ? gp_symbol_of(GP_SYMBOL_KERNEL,
							    random_below(kernels[round % GP_COUNT(kernels)]))
					     : gp_symbol_of(GP_SYMBOL_WAIT, 0),
			    1);
		assert_int_equal(finish(), 0);
	}
	assert_int_equal(steps_in("", "a", 1000, "."), 0);
	assert_int_equal(steps_in("", ">abc<.", 2, ""), 0);
}

static void a_long_job_takes_bounded_room(void **state)
{
	(void)state;
	for (unsigned i = 0; i < GP_STEPPER_ACTS * 3 / 2; i++)
		act(gp_symbol_of(GP_SYMBOL_KERNEL, 200 + random_below(50)), 1);
	for (int epoch = 0; epoch < 2; epoch++) {
		play(">abcdefg<.", GP_STEPPER_ACTS / 4);
		play(">vw<.", GP_STEPPER_ACTS / 4);
	}
	assert_in_range(job.stepper.acts.vec.capacity, 1, GP_STEPPER_ACTS * 2);
	assert_int_equal(finish(), GP_STEPPER_ACTS / 2);
}

static gp_symbol symbol_of_row(const char *kind, const char *name)
{
	if (!strcmp(kind, "kernel"))
		return gp_symbol_of(GP_SYMBOL_KERNEL, (unsigned)gp_hash(name, strlen(name)));
	return gp_symbol_of(strstr(name, "HtoD")			  ? GP_SYMBOL_UPLOAD
			    : strstr(name, "DtoH")			  ? GP_SYMBOL_DOWNLOAD
			    : *kind == 'c' && strstr(name, "Synchronize") ? GP_SYMBOL_WAIT
									  : GP_SYMBOL_LOCAL_COPY,
			    0);
}

/* Returns the number of steps that the program marked, and gives their ends. */
static size_t play_trace(const char *path, uint64_t *ends)
{
	static char line[1 << 16];
	gzFile file = gzopen(path, "r");
	struct gp_act call = { 0 };
	size_t count = 0;

	if (!file) {
		print_message("the third-party data %s is absent\n", path);
		skip();
	}
	gzgets(file, line, sizeof(line));
	while (gzgets(file, line, sizeof(line))) {
		char *rest = line, *kind = strsep(&rest, "\t"), *lane = strsep(&rest, "\t");
		uint64_t start = strtoull(strsep(&rest, "\t"), NULL, 10),
			 wall = strtoull(strsep(&rest, "\t"), NULL, 10);
		const char *name = strsep(&rest, "\t\n");

		if (!strcmp(kind, "call"))
			call = (struct gp_act){ start + wall, (uint32_t)wall, 0,
						(uint16_t)strtoul(lane, NULL, 10) };
		call.symbol = symbol_of_row(kind, name);
		if (!strcmp(kind, "step"))
			ends[count++] = start + wall;
		else if (strcmp(kind, "call") != 0 || gp_symbol_waits(call.symbol))
			gp_stepper_add(&job.stepper, &call, 1);
		gp_stepper_advance(&job.stepper);
	}
	gzclose(file);
	return count;
}

static void real_jobs_steps_end_near_their_marks(void **state)
{
	static const char *const paths[] = { TRACES "train-a100.tsv.gz", TRACES "train-v100.tsv.gz",
					     TRACES "nccl-a100.tsv.gz", TRACES "alexnet-a100.tsv.gz" };

	for (size_t i = 0; i < GP_COUNT(paths); i++) {
		uint64_t ends[16];

		begin(state);

		size_t count = play_trace(paths[i], ends);

		assert_int_equal(finish(), count);
		for (size_t step = 0; step < count; step++)
			assert_in_range(job.steps.items[step].end, ends[step] - ends[0] / 10,
					ends[step] + ends[0] / 10);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(plain_loops_are_counted, begin),
		cmocka_unit_test_setup(layers_are_no_steps, begin),
		cmocka_unit_test_setup(a_log_makes_no_longer_step, begin),
		cmocka_unit_test_setup(micro_batches_belong_to_their_step, begin),
		cmocka_unit_test_setup(a_step_begins_where_the_loops_body_does, begin),
		cmocka_unit_test_setup(validation_is_no_step, begin),
		cmocka_unit_test_setup(kernels_may_vary_with_the_input, begin),
		cmocka_unit_test_setup(a_worker_thread_is_counted_in_its_callers_steps, begin),
		cmocka_unit_test_setup(independent_threads_do_not_add_up, begin),
		cmocka_unit_test_setup(a_pools_threads_do, begin),
		cmocka_unit_test_setup(chance_has_no_period, begin),
		cmocka_unit_test_setup(a_long_job_takes_bounded_room, begin),
		cmocka_unit_test_setup(real_jobs_steps_end_near_their_marks, begin),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
