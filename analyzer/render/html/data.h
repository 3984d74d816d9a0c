/* The parts of a page's data. Each function returns a new reference, or NULL when memory has run out. */
#ifndef GP_HTML_DATA_H
#define GP_HTML_DATA_H
#include <jansson.h>

#include "model/profile.h"

/* A tree of stacks for the whole run, for each phase and for the driver's kernel threads, each with its
 * frame_limit widest frames. html/stacks.js reads it. */
json_t *gp_html_flames(const struct gp_profile *profile, size_t frame_limit);

/* A copy without the narrowest frames, so that it takes at most size_bytes of a page. */
json_t *gp_html_flames_fitted(const json_t *flames, size_t size_bytes);

struct gp_timeline_limits {
	size_t processes;
	size_t threads;
	size_t spans;
	size_t counters;
};

/* Processes, threads, spans and counters over time. html/timeline.js and html/counters.js read it. */
json_t *gp_html_timeline(const struct gp_profile *profile, const struct gp_timeline_limits *limits);

#endif
