/* Finds the figure that a rule names, in one run's report. */
#ifndef GP_CHECK_FIGURE_H
#define GP_CHECK_FIGURE_H
#include "check/names.h"

struct gp_figure {
	double value;
	/* For a share of the samples: how much of the CPU time is in none, if that is worth a doubt. */
	double unsampled_percent;
	enum gp_dimension dimension;
	const char *word; /* in place of a value: a text, true or false */
	/* Why there is no figure. With is_absent, only a name is missing: if another run has it, the value
	 * here is 0. */
	char *error;
	bool is_absent;
	/* Where it was found, for its evidence. The strings belong to the report or the rule. */
	const char *section;	      /* the report's top-level key; "" for a figure of the whole run */
	const struct gp_schema *list; /* the last list on the way, or NULL */
	unsigned needs;		      /* GP_OF_CALLS and GP_OF_SAMPLES, of all on the way */
	json_t *rows;		      /* the objects that hold it */
	struct gp_column field;
	const char *phase;   /* or NULL */
	const char *counter; /* the name of the counter that it belongs to, or NULL */
};

/* Fills a zeroed figure, which the caller frees whatever the result. Returns 0; -EINVAL with error set; or
 * -ENOMEM after a message. */
int gp_figure_find(struct gp_figure *figure, const struct gp_check_rule *rule, struct gp_report *report);
void gp_figure_free(struct gp_figure *figure);

/* The second half of gp_figure_find: makes one value of the field of the rows. */
int gp_figure_combine(struct gp_figure *figure, const struct gp_summary *summary);

/* Refuses a figure that would read low because this run could not see all of it. name is that of the
 * rows, or NULL. */
int gp_figure_refuse_unseen(struct gp_figure *figure, const struct gp_summary *summary, const char *name);

/* Whether it is a share of the program's samples. */
static inline bool gp_figure_is_share(const struct gp_figure *figure)
{
	return figure->field.type == GP_TYPE_PERCENT &&
	       (figure->needs | figure->field.flags) & GP_OF_SAMPLES &&
	       strcmp(figure->section, "driver_threads") != 0;
}

/* A row's field, which for a thread may be one of its counters; or NULL. */
json_t *gp_row_field(const json_t *row, const char *field);

struct gp_text gp_quantity_text(double value, enum gp_dimension dimension);

#endif
