/* The runs that rules are judged on, each as the report's JSON. */
#ifndef GP_CHECK_SUBJECT_H
#define GP_CHECK_SUBJECT_H
#include <jansson.h>

#include "model/selection.h"

struct gp_subject {
	json_t *report;
	GP_VEC(char *) activities; /* every name that the rules know, then NULL */
	unsigned selected_phases;  /* a bit for each enum gp_phase; 0 for all */
	bool is_whole_run;
};

typedef GP_VEC(struct gp_subject) gp_subject_list;

/* Appends an INPUT, or each of the runs that --repeat kept in a directory. Refuses one that is empty or
 * incomplete. Returns 0, or a negative errno after a message. */
int gp_subjects_read(gp_subject_list *subjects, const char *path, const struct gp_selection *selection);
void gp_subjects_free(gp_subject_list *subjects);

/* A program that stopped early, or found no driver, passes most rules. */
void gp_subjects_warn_if_idle(const gp_subject_list *subjects);

/* "" where the row has no such text. */
static inline const char *gp_row_text(const json_t *row, const char *key)
{
	const char *text = json_string_value(json_object_get(row, key));

	return text ? text : "";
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

/* The first row of parent's list that has this text under key, or NULL. */
static inline const json_t *gp_row_find(const json_t *parent, const char *list, const char *key,
					const char *text)
{
	const json_t *row;
	size_t index;

	json_array_foreach(json_object_get(parent, list), index, row)
		if (gp_row_is(row, key, text))
			return row;
	return NULL;
}

#endif
