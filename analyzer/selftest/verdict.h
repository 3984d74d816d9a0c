/* What a check is made of: figures from JSON, and expectations that add up to a verdict. */
#ifndef GP_SELFTEST_VERDICT_H
#define GP_SELFTEST_VERDICT_H
#include <jansson.h>
#include <stdbool.h>

enum gp_mark {
	GP_PASS,
	GP_SKIP,
	GP_FAIL,
	GP_MARK_COUNT
};

struct gp_selftest_verdict {
	enum gp_mark mark;
	char text[2048];
};

/* Fails the check unless it holds. The text says what was expected, and what was seen. */
__attribute__((format(printf, 3, 4))) void gp_expect(struct gp_selftest_verdict *verdict, bool holds,
						     const char *format, ...);

/* Ends a check with a pass or a skip, unless it has failed. */
__attribute__((format(printf, 3, 4))) void gp_conclude(struct gp_selftest_verdict *verdict, enum gp_mark mark,
						       const char *format, ...);

/* Members of an object. What is missing or null is NAN, which fails every comparison, or "". */
double gp_number_at(const json_t *object, const char *key);
const char *gp_text_at(const json_t *object, const char *key);

bool gp_row_matches(const json_t *row, const char *key, const char *glob);

/* The first row whose key matches; or NULL. */
const json_t *gp_row_where(const json_t *object, const char *table, const char *key, const char *glob);

/* Sums a column over the rows that match both globs. The second key may be NULL. */
double gp_sum_where(const json_t *object, const char *table, const char *column, const char *key,
		    const char *glob, const char *second_key, const char *second_glob);

#endif
