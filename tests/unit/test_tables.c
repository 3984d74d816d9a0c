/* Every name that a table's declaration uses is one of its columns, and fit for that use. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tables/report.h"

static void check_titled(const struct gp_schema *schema, const char *const *names, bool needs_amount)
{
	for (; names && *names; names++) {
		const struct gp_column *column = gp_schema_column(schema, *names);

		if (!column || !column->title || (needs_amount && !gp_type_is_number(column->type)))
			fail_msg("%s is no column with a title, or no amount", *names);
	}
}

static size_t check_schema(const struct gp_schema *schema)
{
	const struct gp_column *phases = gp_schema_column(schema, "phases");
	size_t count = 1;

	assert_non_null(schema->fill);
	check_titled(schema, schema->text.columns, false);
	check_titled(schema, schema->compared.columns, true);
	assert_int_equal(!schema->compared.section, !schema->compared.columns);
	for (const char *const *name = schema->csv_first; name && *name; name++)
		assert_non_null(gp_schema_column(schema, *name));
	assert_true(!schema->usual || !strcmp(schema->usual, "count") ||
		    gp_schema_column(schema, schema->usual));
	assert_true(!schema->has_row_for_each_phase || phases);
	gp_each_column(column, schema) {
		assert_ptr_equal(gp_schema_column(schema, column->name), column);
		assert_int_equal(column->inner != NULL, column->type >= GP_TYPE_ROWS);
		count += column->inner ? check_schema(column->inner) : 0;
	}
	return count;
}

static void declarations_hold_together(void **state)
{
	(void)state;
	assert_true(check_schema(&gp_report_schema) > 30);
}

static void only_what_is_asked_for_is_built(void **state)
{
	struct gp_profile profile = { 0 };
	struct gp_report report = { .summary = &(struct gp_summary){ .profile = &profile } };

	(void)state;
	assert_true(json_is_null(gp_report_get(&report, "errors")));
	assert_true(json_is_array(gp_report_get(&report, "calls")));
	assert_null(gp_report_get(&report, "no such key"));
	assert_int_equal(json_object_size(report.built), 2);
	gp_report_free(&report);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(declarations_hold_together),
					    cmocka_unit_test(only_what_is_asked_for_is_built) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
