/* The rules that name activities and the driver's kernel threads: those of activities.rules, then the
 * user's. They allocate, so the host never uses them. */
#ifndef GP_RULES_H
#define GP_RULES_H
#include <errno.h>
#include <stdio.h>

#include "gp_containers.h"

#define GP_ACTIVITIES(X)                      \
	X(DRIVER_INIT, "driver-init")         \
	X(MODULE_LOAD, "module-load")         \
	X(ALLOCATION, "allocation")           \
	X(LAUNCH, "launch")                   \
	X(COPY, "copy")                       \
	X(WAIT, "wait")                       \
	X(FAULT_SERVICE, "fault-service")     \
	X(MIGRATION, "migration")             \
	X(EVICTION, "eviction")               \
	X(DRIVER_TEARDOWN, "driver-teardown") \
	X(APPLICATION, "application")         \
	X(MEMORY_RELEASE, "memory-release")   \
	X(OTHER, "other")

#define GP_ACTIVITY_ID(id, name) GP_ACTIVITY_##id,
enum gp_activity {
	GP_ACTIVITIES(GP_ACTIVITY_ID) GP_ACTIVITY_BUILT_IN_COUNT,
	GP_ACTIVITY_LIMIT = 256,
	/* What a rule can name instead of an activity. */
	GP_RULE_FIRMWARE_POLL,
	GP_RULE_DRIVER_THREAD,
	GP_RULE_CACHING_ALLOCATOR,
	GP_RULE_NONE,
};
#undef GP_ACTIVITY_ID

struct gp_rule {
	char *glob;
	size_t literal_bytes; /* before the first wildcard */
	uint16_t target;      /* an index in activities, or a GP_RULE_ value */
};

struct gp_rules {
	GP_VEC(char *) activities; /* those of enum gp_activity, then the user's */
	GP_VEC(struct gp_rule) rules;
	size_t built_in_count; /* the rules after these are the user's */
	char error[1024];      /* after a failure: the file, the line and the cause */
};

struct gp_rule_match {
	uint16_t activity; /* GP_RULE_NONE for a function that is no marker */
	bool firmware_poll;
	bool driver_thread;
	bool caching_allocator;
};

void gp_rules_free(struct gp_rules *rules);

/* The length of a function's name without what compilers and linkers append: .isra.0, [clone .cold],
 * @@GLIBC_2.34. */
size_t gp_symbol_stem(const char *name);

/* Cuts a name to its stem, and a CUDA call's to its plain form, without _v2 or _ptsz. */
void gp_symbol_shorten(char *name);

/* name is a function's or a thread's. A C++ function matches with or without its parameters. */
struct gp_rule_match gp_rules_match(const struct gp_rules *rules, const char *name);

/* Whether a function or a library of this name keeps the memory that it allocates for later use. */
bool gp_rules_caching_allocator(const struct gp_rules *rules, const char *name);

/* Whether a kernel thread with this name, or with this function on its stack, is the driver's. */
bool gp_rules_driver_thread(const struct gp_rules *rules, const char *name);

/* Whether the user's file has a driver-thread rule. */
bool gp_rules_adds_driver_threads(const struct gp_rules *rules);

/* Adds a file's rules. Returns 0, or -EINVAL with rules->error set. */
int gp_rules_add_file(struct gp_rules *rules, FILE *file, const char *name);

/* Fills zeroed rules with the built-in ones and those at path, which is NULL for GPUPROF_ACTIVITIES.
 * Returns 0, or a negative errno with rules->error set; the rules before the bad line are still usable.
 * The caller frees them whatever the result. */
int gp_rules_load(struct gp_rules *rules, const char *path);

#endif
