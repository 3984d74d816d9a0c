#include "study/matrix.h"

#include <ctype.h>
#include <math.h>

#include "base/message.h"
#include "read/text/lines.h"

#define MAX_CASES 10000

static size_t name_length(const char *text)
{
	size_t length = 0;

	while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '-')
		length++;
	return isalpha((unsigned char)*text) || *text == '_' ? length : 0;
}

int gp_matrix_add_parameter(struct gp_study *study, const char *name)
{
	const char *stored = gp_study_text(study, "%s", name);

	if (!*name || name[name_length(name)])
		return gp_fail("-p: '%s' is no name for a parameter; use letters, digits, - and _", name);
	gp_each(parameter, &study->parameters)
		if (parameter->name == stored)
			return gp_fail("-p %s is given twice; list all its values in one, as in -p %s=a,b",
				       name, name);
	gp_study_append(study, &study->parameters, { .name = stored });
	return study->out_of_memory ? gp_fail_memory() : 0;
}

int gp_matrix_add_value(struct gp_study *study, const char *value)
{
	struct gp_parameter *parameter = &study->parameters.items[study->parameters.count - 1];
	const char *stored = gp_study_text(study, "%s", value);

	gp_each(known, &parameter->values)
		if (*known == stored)
			return gp_fail(
				"-p %s lists '%s' twice; give each value once, and numbers without commas",
				parameter->name, value);

	char **raw = gp_vec_push(&parameter->raw_values);

	if (raw)
		*raw = strdup(value);
	gp_study_append(study, &parameter->values, stored);
	return !raw || !*raw || study->out_of_memory ? gp_fail_memory() : 0;
}

/* Cuts off a value at the next comma that has no backslash before it. */
static char *next_value(char **list)
{
	char *value = *list, *in = value, *out = value;

	for (; *in && *in != ','; *out++ = *in++)
		in += in[0] == '\\' && in[1] == ',';
	*list = *in ? in + 1 : NULL;
	*out = '\0';
	return gp_trim(value);
}

int gp_matrix_parse_parameter(struct gp_study *study, const char *text)
{
	const char *equals = strchr(text, '=');

	if (!equals || !equals[1])
		return gp_fail("-p %s has no values; write -p NAME=VALUE,VALUE", text);

	char *name = strdup(text);

	if (!name)
		return gp_fail_memory();

	char *list = name + (equals - text);

	*list++ = '\0';

	int err = gp_matrix_add_parameter(study, gp_trim(name));

	while (!err && list)
		err = gp_matrix_add_value(study, next_value(&list));
	free(name);
	return err;
}

/* The parameter that {NAME} at the start of text names, or GP_NONE. */
static uint32_t placeholder_at(const struct gp_study *study, const char *text)
{
	for (uint32_t i = 0; *text == '{' && i < study->parameters.count; i++) {
		const char *end = gp_after_prefix(text + 1, study->parameters.items[i].name);

		if (end && *end == '}')
			return i;
	}
	return GP_NONE;
}

static bool is_used(const struct gp_study *study, char *const *patterns, uint32_t parameter)
{
	for (; *patterns; patterns++)
		for (const char *at = *patterns; (at = strchr(at, '{')); at++)
			if (placeholder_at(study, at) == parameter)
				return true;
	return false;
}

int gp_matrix_check_patterns(const struct gp_study *study, char *const *patterns, const char *what)
{
	for (uint32_t i = 0; i < study->parameters.count; i++)
		if (!is_used(study, patterns, i))
			return gp_fail(
				"{%s} is nowhere in %s; put it where its values go, or leave out its -p",
				study->parameters.items[i].name, what);
	for (; *patterns; patterns++)
		for (const char *at = *patterns; (at = strchr(at, '{')); at++) {
			int length = (int)name_length(at + 1);

			if (length && at[1 + length] == '}' && placeholder_at(study, at) == GP_NONE &&
			    (at == *patterns || !strchr("$q", at[-1])))
				gp_warn("{%.*s} has no -p, and stays as it is", length, at + 1);
		}
	return 0;
}

size_t gp_matrix_value_index(const struct gp_study *study, uint32_t study_case, uint32_t parameter)
{
	size_t index = study_case;

	for (size_t i = parameter + 1; i < study->parameters.count; i++)
		index /= study->parameters.items[i].values.count;
	return index % study->parameters.items[parameter].values.count;
}

double gp_matrix_number(const char *value)
{
	char *end;
	double number = strtod(value, &end);

	return isdigit((unsigned char)*value) && !*end && isfinite(number) ? number : NAN;
}

const char *gp_matrix_name(struct gp_study *study, uint32_t study_case, uint32_t left_out)
{
	const char *name = gp_study_text(study, "%s", "");

	for (uint32_t i = 0; i < study->parameters.count; i++) {
		const struct gp_parameter *parameter = &study->parameters.items[i];

		if (i != left_out)
			name = gp_study_text(
				study, "%s%s%s=%s", name, *name ? " " : "", parameter->name,
				parameter->values.items[gp_matrix_value_index(study, study_case, i)]);
	}
	return name;
}

char *gp_matrix_expand(const struct gp_study *study, uint32_t study_case, const char *pattern)
{
	char *text = NULL;
	size_t size_bytes;
	FILE *out = open_memstream(&text, &size_bytes);

	while (out && *pattern) {
		uint32_t index = placeholder_at(study, pattern);

		if (index == GP_NONE) {
			fputc(*pattern++, out);
			continue;
		}
		const struct gp_parameter *parameter = &study->parameters.items[index];

		fputs(parameter->raw_values.items[gp_matrix_value_index(study, study_case, index)], out);
		pattern += strlen(parameter->name) + 2;
	}
	if (out && !fclose(out))
		return text;
	free(text);
	return NULL;
}

static bool can_scale(const struct gp_parameter *parameter)
{
	gp_each(value, &parameter->values)
		if (isnan(gp_matrix_number(*value)))
			return false;
	return parameter->values.count > 1;
}

static int choose_scale(struct gp_study *study)
{
	const char *wanted = study->scale_name;

	study->scale = GP_NONE;
	for (uint32_t i = 0; i < study->parameters.count; i++)
		if (can_scale(&study->parameters.items[i]) &&
		    (!wanted || !strcmp(wanted, study->parameters.items[i].name)))
			study->scale = i;
	if (wanted && study->scale == GP_NONE && strcmp(wanted, "none") != 0)
		return gp_fail("--scale %s: name a -p whose values are two or more numbers, or none", wanted);
	return 0;
}

int gp_matrix_add_cases(struct gp_study *study)
{
	size_t count = 1;

	gp_each(parameter, &study->parameters)
		if ((count *= parameter->values.count) > MAX_CASES)
			return gp_fail("the parameters make more than %d combinations; give fewer values",
				       MAX_CASES);
	for (uint32_t i = 0; i < count; i++)
		gp_study_append(
			study, &study->cases,
			{ .name = study->parameters.count ? gp_matrix_name(study, i, GP_NONE) : "all" });
	return study->out_of_memory ? gp_fail_memory() : choose_scale(study);
}
