/* What a launch changes in its command's environment. */
#ifndef GP_ENVIRONMENT_H
#define GP_ENVIRONMENT_H
#include "run/launch.h"

struct gp_environment {
	struct gp_setting {
		const char *variable;
		const char *flag;
		const char *value;
	} settings[14];
	char output[2 * PATH_MAX]; /* as a pattern; or empty */
	char *preloads;		   /* the command's LD_PRELOAD */
	char *search_path;	   /* its LD_LIBRARY_PATH, where that must change; or NULL */
};

/* Fills a zeroed one. Returns 0, or a negative errno after a message. Free it either way. */
int gp_environment_plan(struct gp_environment *environment, const struct gp_launch *launch);
void gp_environment_free(struct gp_environment *environment);

/* In the new child. observer is the address of ours. */
void gp_environment_apply(const struct gp_environment *environment, enum gp_recorder recorder,
			  const char *observer);

#endif
