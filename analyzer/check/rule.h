/* Rules such as "init.wall < 500ms", from the command line or a file. */
#ifndef GP_CHECK_RULE_H
#define GP_CHECK_RULE_H
#include <stdio.h>

#include "base/units.h"
#include "gp_containers.h"

#define GP_RULE_MAX_BYTES 4096
#define GP_RULE_MAX_STEPS 16
#define GP_RULE_MAX_COUNT 10000

enum gp_comparison {
	GP_BELOW,
	GP_AT_MOST,
	GP_EQUAL,
	GP_UNEQUAL,
	GP_AT_LEAST,
	GP_ABOVE
};

/* One of a figure's dot-separated parts. */
struct gp_step {
	char *text;
	bool is_quoted; /* and so a row's name, taken literally */
};

struct gp_check_rule {
	char *text;   /* as written, and safe to print */
	char *origin; /* FILE:LINE, or NULL on the command line */
	char *error;  /* why it cannot be read; if set, what follows is not */
	char *figure;
	struct gp_step steps[GP_RULE_MAX_STEPS];
	size_t step_count;
	enum gp_comparison comparison;
	struct gp_quantity limit;
	char *word; /* the limit, where it is one such as true */
};

typedef GP_VEC(struct gp_check_rule) gp_check_rule_list;

/* Each appends, a malformed rule too. They return 0, or a negative errno after a message. */
int gp_check_rules_add(gp_check_rule_list *rules, const char *text);
int gp_check_rules_read(gp_check_rule_list *rules, FILE *file, const char *name);
void gp_check_rules_free(gp_check_rule_list *rules);

const char *gp_comparison_text(enum gp_comparison comparison);
bool gp_comparison_holds(enum gp_comparison comparison, double value, double limit);
bool gp_has_comparison(const char *text);

/* Keeps a sentence in *error. Returns -EINVAL, or -ENOMEM after a message. */
__attribute__((format(printf, 2, 3))) int gp_check_refuse(char **error, const char *format, ...);

#endif
