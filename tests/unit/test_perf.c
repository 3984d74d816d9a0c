#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>

#include "events/level.h"
#include "sources/perf/sampler.h"
#include "sys/registers.h"

#define RING_WORDS 512
#define STACK_WORDS 100

/* A ring that the test writes as the kernel would. */
struct test_ring {
	struct perf_event_mmap_page control;
	uint64_t words[RING_WORDS];
	struct gp_perf_ring ring;
};

static void lay_out(struct test_ring *test, struct gp_perf_rings *rings, uint16_t cpu)
{
	*test = (struct test_ring){ .ring = { .control = &test->control,
					      .data = (const uint8_t *)test->words,
					      .size_bytes = sizeof(test->words),
					      .cpu = cpu } };
	assert_int_equal(gp_perf_rings_adopt(rings, &test->ring), 0);
}

static void put(struct test_ring *test, uint64_t word)
{
	test->words[test->control.data_head / 8 % RING_WORDS] = word;
	test->control.data_head += 8;
}

static bool has_room(const struct test_ring *test)
{
	return test->control.data_head - test->control.data_tail < sizeof(test->words) / 2;
}

/* A sample's stack holds time_ns % STACK_WORDS words, each of them its time. */
static void put_record(struct test_ring *test, uint64_t time_ns, bool is_sample)
{
	uint64_t count = is_sample ? 9 + GP_REGISTER_COUNT + STACK_WORDS + 1 : 4;
	uint64_t ids = (uint64_t)8 << 32 | 7;

	put(test, count * 8 << 48 | (is_sample ? PERF_RECORD_SAMPLE : PERF_RECORD_SWITCH));
	if (!is_sample) {
		put(test, ids), put(test, time_ns), put(test, 42);
		return;
	}
	put(test, 42), put(test, 0x1000), put(test, ids), put(test, time_ns);
	put(test, 1), put(test, 0xffffffff81000000), put(test, PERF_SAMPLE_REGS_ABI_64);
	for (unsigned i = 0; i < GP_REGISTER_COUNT; i++)
		put(test, i);
	put(test, STACK_WORDS * UINT64_C(8));
	for (unsigned i = 0; i < STACK_WORDS; i++)
		put(test, i < time_ns % STACK_WORDS ? time_ns : 0);
	put(test, time_ns % STACK_WORDS * 8);
}

static void expect_next(void *context, const struct gp_perf_record *record)
{
	uint64_t *last_ns = context;
	size_t stack = 4 + GP_REGISTER_COUNT;

	assert_int_equal(record->time_ns, ++*last_ns);
	assert_true(record->id == 42 && record->pid == 7 && record->tid == 8);
	if (record->type != PERF_RECORD_SAMPLE)
		return;
	assert_int_equal(record->word_count, stack + 1 + record->time_ns % STACK_WORDS);
	assert_int_equal(record->words[stack], record->time_ns % STACK_WORDS * 8);
	for (size_t i = stack + 1; i < record->word_count; i++)
		assert_int_equal(record->words[i], record->time_ns);
}

static void records_come_once_in_order_and_without_unused_stack(void **state)
{
	static struct test_ring tests[5];
	struct gp_perf_rings *rings;
	uint64_t written_ns = 0, read_ns = 0, seed = 1;

	(void)state;
	assert_int_equal(gp_perf_rings_open(&rings), 0);
	for (uint16_t cpu = 0; cpu < (uint16_t)GP_COUNT(tests); cpu++)
		lay_out(&tests[cpu], rings, cpu);
	while (written_ns < 20000) {
		seed = seed * 6364136223846793005U + 1442695040888963407U;

		struct test_ring *test = &tests[(seed >> 33) % GP_COUNT(tests)];
		uint64_t until_ns = read_ns + (seed >> 40) % (written_ns - read_ns + 1);

		if (has_room(test)) {
			put_record(test, ++written_ns, seed >> 63);
			continue;
		}
		gp_perf_rings_read(rings, until_ns, expect_next, &read_ns);
		assert_int_equal(read_ns, until_ns);
		assert_true(has_room(test));
	}
	gp_perf_rings_read(rings, UINT64_MAX, expect_next, &read_ns);
	assert_int_equal(read_ns, written_ns);
	gp_perf_rings_close(rings);
}

static void an_ignored_process_loses_only_its_samples_and_only_for_a_time(void **state)
{
	static struct test_ring test;
	struct gp_perf_rings *rings;
	uint64_t read_ns = 1;

	(void)state;
	assert_int_equal(gp_perf_rings_open(&rings), 0);
	lay_out(&test, rings, 0);
	gp_perf_rings_hint(rings, (struct gp_perf_hint){ 7, .ignored_until_ns = 3 });
	gp_perf_rings_hint(rings, (struct gp_perf_hint){ 8, .ignored_until_ns = 9 });
	put_record(&test, 1, true);
	put_record(&test, 2, false);
	put_record(&test, 3, true);
	gp_perf_rings_read(rings, UINT64_MAX, expect_next, &read_ns);
	assert_int_equal(read_ns, 3);
	gp_perf_rings_close(rings);
}

static void note_stack_bytes(void *context, const struct gp_perf_record *record)
{
	*(uint64_t *)context = record->words[4 + GP_REGISTER_COUNT];
}

static void a_stack_is_cut_only_at_a_top_within_it(void **state)
{
	static struct test_ring test;
	struct gp_perf_rings *rings;
	struct gp_registers registers;
	uint64_t words[GP_REGISTER_COUNT], stack_bytes = 0;
	const int64_t tops[][2] = { { 80, 88 }, { -1, 400 }, { 4000, 400 } };

	(void)state;
	for (size_t i = 0; i < GP_COUNT(words); i++)
		words[i] = i;
	gp_perf_registers_convert(&registers, words);
	assert_int_equal(gp_perf_rings_open(&rings), 0);
	lay_out(&test, rings, 0);
	for (size_t i = 0; i < GP_COUNT(tops); i++) {
		gp_perf_rings_hint(rings,
				   (struct gp_perf_hint){ 7, .stack_top = registers.value[GP_REGISTER_SP] +
									  (uint64_t)tops[i][0] });
		put_record(&test, 50, true);
		gp_perf_rings_read(rings, UINT64_MAX, note_stack_bytes, &stack_bytes);
		assert_int_equal(stack_bytes, tops[i][1]);
	}
	gp_perf_rings_close(rings);
}

static void size_node(struct gp_sampler *sampler, size_t cpu_count, size_t preferred_count)
{
	assert_non_null(gp_vec_push(&sampler->events));
	assert_non_null(gp_vec_extend(&sampler->cpus, cpu_count));
	for (size_t i = 0; i < cpu_count; i++)
		sampler->cpus.items[i] =
			(struct gp_perf_cpu){ .is_allowed = true, .is_preferred = i < preferred_count };
	assert_true(gp_sampler_size_rings(sampler, 0));
}

static void large_node_gets_small_rings_outside_the_affinity_mask(void **state)
{
	struct gp_collector collector = { .options.frequency_hz = GP_DEFAULT_FREQUENCY_HZ,
					  .wants_stacks = true };
	struct gp_sampler sampler = { .collector = &collector };
	unsigned shrink = 0;

	(void)state;
	size_node(&sampler, 256, 16);
	assert_int_equal(sampler.cpus.items[0].ring_bytes, 2 << 20);
	assert_true(sampler.cpus.items[0].stack_bytes > 48 << 10);
	assert_int_equal(sampler.cpus.items[255].ring_bytes, 128 << 10);
	while (gp_sampler_size_rings(&sampler, ++shrink))
		gp_each(cpu, &sampler.cpus)
			assert_in_range(cpu->stack_bytes, 8 << 10, cpu->ring_bytes / 8);
	assert_int_equal(sampler.cpus.items[0].ring_bytes, 64 << 10);
	gp_vec_free(&sampler.events);
	gp_vec_free(&sampler.cpus);
}

static void assert_advice(struct gp_level_facts facts, const char *reason, const char *setting,
			  const char *docker)
{
	struct gp_level_advice advice;

	gp_level_advise(&facts, &advice);
	assert_non_null(strstr(advice.reason, reason));
	assert_non_null(strstr(advice.setting, setting));
	assert_string_equal(advice.docker, docker);
}

static void each_obstacle_has_its_remedy(void **state)
{
	(void)state;
	assert_advice((struct gp_level_facts){ GP_LEVEL_KERNEL, EACCES, true, .paranoid = 1 },
		      "system level needs 0", "paranoid=0", "--cap-add PERFMON");
	assert_advice((struct gp_level_facts){ GP_LEVEL_TIMER, EACCES, true, .paranoid = 4 }, "paranoid is 4",
		      "paranoid=2", "--cap-add SYS_ADMIN");
	assert_advice((struct gp_level_facts){ GP_LEVEL_TIMER, EPERM, true, .paranoid = 2,
					       .has_seccomp_filter = true },
		      "seccomp", "perf_event_open", "--cap-add PERFMON");
	assert_advice((struct gp_level_facts){ GP_LEVEL_USER, EACCES, true, .paranoid = 2,
					       .has_capability = true, .in_user_namespace = true },
		      "outside this user namespace", "paranoid=1", "");
	assert_advice((struct gp_level_facts){ GP_LEVEL_TIMER, .refusal = ENODEV }, "no perf events",
		      "gVisor", "--runtime runc --cap-add PERFMON");
	assert_advice((struct gp_level_facts){ GP_LEVEL_TIMER, EACCES, true, .paranoid = 2 },
		      "security module", "policy", "--cap-add PERFMON --security-opt label=disable");
}

static void kernel_texts_are_read(void **state)
{
	gp_numbers cpus = { 0 };
	uint64_t value = 0;

	(void)state;
	assert_true(gp_kernel_parse_list(&cpus, "0-2,8,10-11\n"));
	assert_int_equal(cpus.count, 6);
	assert_int_equal(cpus.items[3], 8);
	assert_false(gp_kernel_parse_list(&cpus, "14-12"));
	assert_false(gp_kernel_parse_list(&cpus, "12 x"));
	gp_vec_free(&cpus);
	assert_true(gp_kernel_stat_field("12 (a) 1 (b) S 40 50\n", 5, &value));
	assert_int_equal(value, 50);
	assert_false(gp_kernel_stat_field("12 (a) S 40\n", 5, &value));
	assert_true(gp_kernel_field("nonvoluntary:\t3\nvoluntary_too: 4\nvoluntary   :   5\n", "voluntary",
				    10, &value));
	assert_int_equal(value, 5);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_come_once_in_order_and_without_unused_stack),
		cmocka_unit_test(an_ignored_process_loses_only_its_samples_and_only_for_a_time),
		cmocka_unit_test(a_stack_is_cut_only_at_a_top_within_it),
		cmocka_unit_test(large_node_gets_small_rings_outside_the_affinity_mask),
		cmocka_unit_test(each_obstacle_has_its_remedy),
		cmocka_unit_test(kernel_texts_are_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
