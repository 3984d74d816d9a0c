/* The pieces of the calls source and of the naming of requests that need no process. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "model/request_names.h"
#include "sources/calls/calls.h"
#include "sys/nvidia.h"

#define HOUR_NS (3600 * GP_SECOND)

static struct gp_ticks ticks;

static void ticks_agree_with_the_clock(void **state)
{
	(void)state;
	gp_ticks_open(&ticks);
	for (int i = 0; i < 1000; i++) {
		uint64_t before_ns = gp_now_ns();
		uint64_t tick = ticks.are_cycles ? gp_cycles_in_order() : gp_now_ns();
		uint64_t after_ns = gp_now_ns();

		assert_in_range(gp_ticks_time_ns(&ticks, tick), before_ns - 20 * GP_US,
				after_ns + 20 * GP_US);
	}
	assert_int_equal(gp_ticks_time_ns(&ticks, 0), ticks.anchors[0].time_ns);

	uint64_t latest_ns = gp_ticks_time_ns(&ticks, UINT64_MAX);

	assert_true(latest_ns <= gp_now_ns());
}

/* Three ticks a nanosecond, on a clock that is slowed by 100 ppm in its second hour. */
static uint64_t true_time_ns(uint64_t tick)
{
	return tick / 3 - (tick / 3 > HOUR_NS ? (tick / 3 - HOUR_NS) / 10000 : 0);
}

static void ticks_follow_an_adjusted_clock_in_bounded_room(void **state)
{
	const uint64_t step = 20 * GP_MS * 3, last = 2 * HOUR_NS * 3;
	uint64_t previous_ns = 0;

	(void)state;
	ticks.count = 0;
	for (uint64_t tick = step; tick <= last; tick += step) {
		gp_ticks_add_anchor(&ticks, (struct gp_anchor){ tick, true_time_ns(tick) });
		gp_ticks_add_anchor(&ticks, (struct gp_anchor){ tick - 1, UINT64_MAX });

		uint64_t recent = tick > 30 * step ? tick - 25 * step - 999 : tick;

		assert_in_range(gp_ticks_time_ns(&ticks, recent), true_time_ns(recent) - 2,
				true_time_ns(recent) + 2);
	}
	for (uint64_t tick = step; tick <= last; tick += last / 10007) {
		uint64_t time_ns = gp_ticks_time_ns(&ticks, tick);

		assert_true(time_ns > previous_ns);
		previous_ns = time_ns;
	}
	assert_in_range(gp_ticks_per_ms(&ticks), 3000000, 3000300);
}

static void driver_versions_are_found(void **state)
{
	static const struct {
		const char *line;
		const char *version;
		uint32_t release;
	} cases[] = {
		{ "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05  Sat Aug 19 2023\n",
		  "535.104.05", 535 },
		{ "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  550.67  Release Build", "550.67",
		  550 },
		{ "595.45.04\r\n", "595.45.04", 595 },
		{ "GCC version:  gcc version 12.2.0", "", 0 },
		{ "595. 595 595.45x 99999999999.1 595.1111111111111111111111111111111111", "", 0 },
		{ "", "", 0 },
	};

	(void)state;
	for (size_t i = 0; i < GP_COUNT(cases); i++) {
		char version[32] = "";

		assert_int_equal(gp_driver_parse_version(cases[i].line, version, sizeof(version)),
				 cases[i].release);
		assert_string_equal(version, cases[i].version);
	}
}

static void request_names_are_told_from_misspellings(void **state)
{
	static const char *const known[] = { "UVM_MIGRATE", "NV_ESC_RM_FREE",	"NV01_DEVICE_0", "0x20808159",
					     "UVM_0x1f4",   "DRM_COMMAND_0x04", "other" };
	static const char *const unknown[] = {
		"UVM_MIGRAT", "UVM_0x33", "NV_OK", "DRM_IOCTL_0x44", "0x", ""
	};

	(void)state;
	for (size_t i = 0; i < GP_COUNT(known); i++)
		assert_true(gp_request_name_is_known(known[i]));
	for (size_t i = 0; i < GP_COUNT(unknown); i++)
		assert_false(gp_request_name_is_known(unknown[i]));
	assert_string_equal(gp_nvidia_status_name(0x10006), "NV_WARN_NOTHING_TO_DO");
	assert_null(gp_nvidia_status_name(0x12345));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ticks_agree_with_the_clock),
		cmocka_unit_test(ticks_follow_an_adjusted_clock_in_bounded_room),
		cmocka_unit_test(driver_versions_are_found),
		cmocka_unit_test(request_names_are_told_from_misspellings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
