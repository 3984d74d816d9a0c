#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "sources/devices/mali.h"

static struct gp_fdinfo info;

static uint64_t value_of(enum gp_fdinfo_kind kind, const char *subject)
{
	const struct gp_fdinfo_figure *figure = gp_fdinfo_find(&info, kind, subject);

	assert_non_null(figure);
	return figure ? figure->value : 0;
}

static void units_become_bytes_and_hertz(void **state)
{
	(void)state;
	assert_true(gp_fdinfo_parse(&info,
				    "drm-driver:\tmsm\ndrm-client-id:\t12\ndrm-memory-a:\t5\n"
				    "drm-shared-b:\t5 KiB\ndrm-active-c:\t5 MiB\ndrm-maxfreq-d:\t7 Hz\n"
				    "drm-curfreq-e:\t7 KHz\ndrm-curfreq-f: 7 MHz\r\n"));
	assert_string_equal(info.driver, "msm");
	assert_int_equal(info.client_id, 12);
	assert_int_equal(value_of(GP_FDINFO_MEMORY, "a"), 5);
	assert_int_equal(value_of(GP_FDINFO_MEMORY, "b"), 5 << 10);
	assert_int_equal(value_of(GP_FDINFO_MEMORY, "c"), 5 << 20);
	assert_int_equal(value_of(GP_FDINFO_FREQUENCY, "d"), 7);
	assert_int_equal(value_of(GP_FDINFO_FREQUENCY, "e"), 7000);
	assert_int_equal(value_of(GP_FDINFO_FREQUENCY, "f"), 7000000);
}

static void longer_prefixes_win(void **state)
{
	(void)state;
	assert_true(gp_fdinfo_parse(&info,
				    "drm-driver: xe\ndrm-total-cycles-vcs: 9\ndrm-engine-capacity-vcs: 2"));
	assert_int_equal(value_of(GP_FDINFO_TOTAL_CYCLES, "vcs"), 9);
	assert_int_equal(value_of(GP_FDINFO_CAPACITY, "vcs"), 2);
	assert_null(gp_fdinfo_find(&info, GP_FDINFO_MEMORY, NULL));
	assert_null(gp_fdinfo_find(&info, GP_FDINFO_BUSY, NULL));
}

static void doubtful_lines_are_left_out(void **state)
{
	(void)state;
	assert_true(gp_fdinfo_parse(&info, "drm-driver: i915\ndrm-engine-a: -1 ns\ndrm-engine-b: 5 ms\n"
					   "drm-engine-c: 1.5 ns\ndrm-engine-: 1 ns\ndrm-engine-d\n"
					   "drm-engine-e: 18446744073709551616 ns\ndrm-engine-f: 1,000 ns\n"
					   "drm-total-g: 18446744073709551615 MiB\n"
					   "drm-engine-kept: 3 ns\ndrm-engine-kept: 4 ns\n"));
	assert_int_equal(info.figure_count, 1);
	assert_int_equal(value_of(GP_FDINFO_BUSY, "kept"), 3);
}

static void other_files_are_no_clients(void **state)
{
	(void)state;
	assert_false(gp_fdinfo_parse(&info, "pos:\t0\nflags:\t02\nmnt_id:\t25\n"));
	assert_false(gp_fdinfo_parse(&info, ""));
}

static void malis_switch_shows_in_what_is_missing(void **state)
{
	(void)state;
	gp_fdinfo_parse(&info, "drm-driver: panthor\ndrm-cycles-panthor: 1\n");
	assert_true(gp_mali_switch_is_off(&info));
	gp_fdinfo_parse(&info, "drm-driver: panthor\ndrm-cycles-panthor: 0\ndrm-engine-panthor: 0 ns\n");
	assert_false(gp_mali_switch_is_off(&info));
	gp_fdinfo_parse(&info, "drm-driver: amdgpu\n");
	assert_false(gp_mali_switch_is_off(&info));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(units_become_bytes_and_hertz),
		cmocka_unit_test(longer_prefixes_win),
		cmocka_unit_test(doubtful_lines_are_left_out),
		cmocka_unit_test(other_files_are_no_clients),
		cmocka_unit_test(malis_switch_shows_in_what_is_missing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
