/* Small builders for JSON documents. Each takes the references that it is given, and passes a failure on as
 * NULL, so that a whole document needs one check. */
#ifndef GP_JSON_VALUES_H
#define GP_JSON_VALUES_H
#include <jansson.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline json_t *gp_json_count(uint64_t count)
{
	return json_integer(count < INT64_MAX ? (json_int_t)count : INT64_MAX);
}

static inline json_t *gp_json_count_if(bool measured, uint64_t count)
{
	return measured ? gp_json_count(count) : json_null();
}

static inline json_t *gp_json_real_if(bool measured, double value)
{
	return measured && isfinite(value) ? json_real(value) : json_null();
}

/* An integer where the value is one. */
static inline json_t *gp_json_number_if(bool measured, double value)
{
	return measured && value == floor(value) && fabs(value) < 9e18 ? json_integer((json_int_t)value)
								       : gp_json_real_if(measured, value);
}

/* null for NULL or "". */
static inline json_t *gp_json_text(const char *text)
{
	return text && *text ? json_string(text) : json_null();
}

/* On failure, frees the array or object and sets it to NULL. */
static inline void gp_json_append(json_t **array, json_t *item)
{
	if (json_array_append_new(*array, item)) {
		json_decref(*array);
		*array = NULL;
	}
}

static inline void gp_json_put(json_t **object, const char *key, json_t *value)
{
	if (json_object_set_new(*object, key, value)) {
		json_decref(*object);
		*object = NULL;
	}
}

/* "" where the row has no such text. */
static inline const char *gp_row_text(const json_t *row, const char *key)
{
	return json_string_value(json_object_get(row, key)) ?: "";
}

/* 0 where the row has no such number. */
static inline double gp_row_number(const json_t *row, const char *key)
{
	return json_number_value(json_object_get(row, key));
}

static inline bool gp_row_is(const json_t *row, const char *key, const char *text)
{
	return !strcmp(gp_row_text(row, key), text);
}

/* Visits each row of a list, which may be NULL. */
#define gp_each_row(row, list)                                                            \
	for (size_t row##_index = 0, row##_goes_on = 1; row##_goes_on; row##_goes_on = 0) \
		for (json_t * row; (row = json_array_get(list, row##_index)); row##_index++)

#endif
