#include "selftest/verdict.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "tables/json_values.h"

static void append(struct gp_selftest_verdict *verdict, const char *format, va_list arguments)
{
	size_t length = strlen(verdict->text);

	if (length + sizeof("; ") > sizeof(verdict->text))
		return;
	length += (size_t)sprintf(verdict->text + length, "%s", length ? "; " : "");
	vsnprintf(verdict->text + length, sizeof(verdict->text) - length, format, arguments);
}

void gp_expect(struct gp_selftest_verdict *verdict, bool holds, const char *format, ...)
{
	va_list arguments;

	if (holds)
		return;
	verdict->mark = GP_FAIL;
	va_start(arguments, format);
	append(verdict, format, arguments);
	va_end(arguments);
}

void gp_conclude(struct gp_selftest_verdict *verdict, enum gp_mark mark, const char *format, ...)
{
	va_list arguments;

	if (verdict->mark == GP_FAIL)
		return;
	verdict->mark = mark;
	va_start(arguments, format);
	append(verdict, format, arguments);
	va_end(arguments);
}

double gp_number_at(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);

	return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *gp_text_at(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

bool gp_row_matches(const json_t *row, const char *key, const char *glob)
{
	return !fnmatch(glob, gp_text_at(row, key), 0);
}

const json_t *gp_row_where(const json_t *object, const char *table, const char *key, const char *glob)
{
	gp_each_row(row, json_object_get(object, table))
		if (gp_row_matches(row, key, glob))
			return row;
	return NULL;
}

double gp_sum_where(const json_t *object, const char *table, const char *column, const char *key,
		    const char *glob, const char *second_key, const char *second_glob)
{
	double sum = 0;

	gp_each_row(row, json_object_get(object, table))
		if (gp_row_matches(row, key, glob) &&
		    (!second_key || gp_row_matches(row, second_key, second_glob)))
			sum += gp_number_at(row, column);
	return sum;
}
