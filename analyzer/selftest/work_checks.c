/* Checks of the kernels and the copies. */
#include <string.h>

#include "selftest/checks.h"
#include "tables/json_values.h"

/* Sums a column over the rows that have all the cells of wanted. */
static double sum_of(const json_t *rows, json_t *wanted, const char *column)
{
	double sum = 0;

	gp_each_row(row, rows) {
		bool has_all = true;
		const char *key;
		json_t *cell;

		json_object_foreach(wanted, key, cell)
			has_all &= !strcmp(key, column) || json_equal(cell, json_object_get(row, key));
		sum += has_all ? gp_number_at(row, column) : 0;
	}
	return sum;
}

/* The account lists the rows of a table as the report should have them. Returns the column's total. */
static double expect_rows(struct gp_selftest_verdict *verdict, const struct gp_trial *trial,
			  const char *table, const char *name, const char *column)
{
	const json_t *rows = json_object_get(trial->report.run.json, table);
	double wanted_total = 0, total = sum_of(rows, NULL, column);

	gp_each_row(wanted, json_object_get(trial->recorded.run.json, table)) {
		double amount = gp_number_at(wanted, column), seen = sum_of(rows, wanted, column);

		gp_expect(verdict, seen == amount, "expected %s %.0f for %s, saw %.0f", column, amount,
			  gp_text_at(wanted, name), seen);
		wanted_total += amount;
	}
	gp_expect(verdict, total == wanted_total, "expected %s %.0f for all %s, saw %.0f", column,
		  wanted_total, table, total);
	return total;
}

void gp_check_kernels(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	gp_conclude(verdict, GP_PASS, "%.0f launches, each with its name, grid and block",
		    expect_rows(verdict, trial, "kernels", "name", "count"));
}

void gp_check_copies(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	gp_conclude(verdict, GP_PASS, "%.0f bytes, by direction and pinning",
		    expect_rows(verdict, trial, "copies", "direction", "bytes"));
}

/* Only a real runtime shows whether its lookups and launches of kernels pass through the hooks. */
void gp_check_kernel_names(struct gp_selftest_verdict *verdict, const struct gp_trial *trial)
{
	double wanted = gp_number_at(trial->recorded.run.json, "launches"), named = 0, unnamed = 0;

	gp_each_row(row, json_object_get(trial->report.run.json, "kernels"))
		*(gp_row_is(row, "name", "[unnamed]") ? &unnamed : &named) += gp_number_at(row, "count");
	gp_expect(verdict, named >= wanted && !unnamed,
		  "expected at least %.0f launches, all with names, saw %.0f with and %.0f without", wanted,
		  named, unnamed);
	gp_conclude(verdict, GP_PASS, "%.0f launches, all with names", named);
}
