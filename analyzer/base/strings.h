/* Stores each name once, made safe to print. Names come from the profiled program, so bytes that are
 * control characters or no UTF-8 become \xNN here, and no view needs to look for them. */
#ifndef GP_STRINGS_H
#define GP_STRINGS_H
#include "gp_containers.h"

struct gp_stored_string {
	struct {
		uint64_t hash;
		uint64_t collisions; /* how many earlier strings have this hash */
	} key;
	char *text;
};

struct gp_strings {
	GP_TABLE(struct gp_stored_string) stored;
};

/* Returns a string that lives until gp_strings_free, or NULL when memory has run out. */
const char *gp_strings_add(struct gp_strings *strings, const char *text);
/* The stored copy of a text that is already clean, or NULL. */
const char *gp_strings_find(const struct gp_strings *strings, const char *text);
void gp_strings_free(struct gp_strings *strings);

/* The same cleaning, for the caller to free. */
char *gp_string_clean(const char *bytes, size_t size_bytes);

#endif
