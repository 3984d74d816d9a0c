/* Runs the collector's sub-commands, which alone know events by name, and takes their answers. */
#ifndef GP_COLLECTOR_CHILD_H
#define GP_COLLECTOR_CHILD_H
#include <jansson.h>

#include "util/launch.h"

/* The "events" array of `resolve`, for the caller to release; NULL after a message. */
json_t *gp_collector_resolve(const char *events, const char *slots);

/* Records a command from its exec on. options and words are NULL-terminated, and are those of `launch`.
 * Returns 0 however the command ended, or a negative errno after a message. */
int gp_collector_launch(const char *const *options, char *const *words, struct gp_launch_result *result,
			char program[PATH_MAX]);

#endif
