/* A lane keeps its totals in any room, and both the trace and the page's data show it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "render/formats/formats.h"
#include "render/html/data.h"
#include "tables/json_values.h"

static const struct gp_lane_kind step = { "step", .mark = "slow" };
static const struct gp_lane_kind power = { "power", .unit = "W" };

static void add(struct gp_profile *profile, const struct gp_lane_kind *kind, struct gp_lane_item item)
{
	assert_int_equal(gp_lane_add(profile, kind, GP_NONE, kind->name, item), 0);
}

static void short_spans_are_joined_and_a_long_one_stays(void **state)
{
	struct gp_profile profile = { .lanes.limit = 100 };
	uint64_t count = 0, covered_ns = 0;

	(void)state;
	add(&profile, &step, (struct gp_lane_item){ 0, 50000, "first", .is_marked = true });
	for (uint64_t i = 0; i < 10000; i++) {
		add(&profile, &step,
		    (struct gp_lane_item){ .start_ns = 50000 + i * 10, .end_ns = 50003 + i * 10 });
		add(&profile, &power, (struct gp_lane_item){ i * 4, i * 4 + 1, .value = 100 });
		add(&profile, &power, (struct gp_lane_item){ i * 4 + 1, i * 4 + 4, .value = 300 });
	}
	gp_lanes_fit(&profile.lanes);

	const gp_lane_items *steps = &profile.lanes.list.items[0].items,
			    *watts = &profile.lanes.list.items[1].items;

	assert_in_range(steps->count + watts->count, 20, 100);
	assert_string_equal(steps->items[0].name, "first");
	assert_int_equal(steps->items[0].count, 1);
	gp_each(item, steps) {
		count += item->count;
		covered_ns += item->covered_ns;
	}
	assert_int_equal(count, 10001);
	assert_int_equal(covered_ns, 80000);
	assert_in_range((int)watts->items[1].value, 249, 250);
	gp_profile_free(&profile);
}

static void both_writers_show_lanes(void **state)
{
	struct gp_profile profile = { .lanes.limit = 100, .measured = GP_HAS_TIMES };
	FILE *file = tmpfile();
	char seen[256] = "";

	(void)state;
	add(&profile, &step, (struct gp_lane_item){ 2000, 5000, "b\n", .is_marked = true });
	add(&profile, &step, (struct gp_lane_item){ .start_ns = 1000, .end_ns = 3000 });
	add(&profile, &power, (struct gp_lane_item){ 1000, 4000, .value = 250 });
	gp_lanes_fit(&profile.lanes);
	assert_int_equal(gp_export_trace(&profile, file), 0);
	rewind(file);

	json_t *trace = json_loadf(file, 0, NULL);
	json_t *timeline =
		gp_html_timeline(&profile, &(struct gp_timeline_limits){ .threads = 1, .spans = 100 });

	gp_each_row(event, json_object_get(trace, "traceEvents")) {
		const json_t *arguments = json_object_get(event, "args");

		if (!gp_row_is(event, "ph", "M"))
			snprintf(seen + strlen(seen), sizeof(seen) - strlen(seen), "%s@%g:%s%g ",
				 gp_row_text(event, "name"), gp_row_number(event, "ts"),
				 gp_row_text(arguments, "mark"),
				 gp_row_number(event, "dur") + gp_row_number(arguments, "W"));
	}
	assert_string_equal(seen, "step@1:2 b\\x0a@2:slow3 power@1:250 power@4:0 ");
	assert_int_equal(json_array_size(json_object_get(
				 json_array_get(json_object_get(timeline, "lanes"), 0), "items")),
			 2);
	assert_int_equal((int)gp_row_number(json_object_get(timeline, "omitted"), "lanes"), 1);
	json_decref(trace);
	json_decref(timeline);
	fclose(file);
	gp_profile_free(&profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(short_spans_are_joined_and_a_long_one_stays),
		cmocka_unit_test(both_writers_show_lanes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
