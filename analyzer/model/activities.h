/* Says what each stack was doing, from the call in progress and its marker functions. */
#ifndef GP_ACTIVITIES_H
#define GP_ACTIVITIES_H
#include "gp_rules.h" /* enum gp_activity indexes the built-in names */
#include "model/profile.h"

struct gp_frame_activity {
	uint16_t activity;     /* index in names, for a sample with this stack */
	bool polling_firmware; /* waiting for the GPU's firmware, whatever the activity */
	bool is_cache;	       /* only for an allocation's site: a caching allocator made it */
};

struct gp_activities {
	GP_VEC(char *) names;		    /* the built-in ones, then the user's */
	struct gp_frame_activity *of_stack; /* one for each of the profile's frames */
};

/* rules_path is the user's file, or NULL for GPUPROF_ACTIVITIES. Fills a zeroed struct, which the caller
 * frees whatever the result. Returns 0, or a negative errno after a message. */
int gp_activities_assign(struct gp_activities *activities, const struct gp_profile *profile,
			 const char *rules_path);
void gp_activities_free(struct gp_activities *activities);

#endif
