/* The frames that the writer remembers, in less room than a store's. A zeroed table is empty. */
#ifndef GP_OUTPUT_FRAMES_H
#define GP_OUTPUT_FRAMES_H
#include "gp_containers.h"
#include "gp_format.h"

struct gp_known_frame {
	struct {
		gp_id caller;
		gp_id function;
	} key;
	gp_id id;
	bool was_reused; /* since the last sweep */
	bool is_kept;
};

/* In the order of their ids, so a caller comes before what it calls. */
typedef GP_TABLE(struct gp_known_frame) gp_frame_table;

/* NULL for an id that is no frame's, or is forgotten. */
struct gp_known_frame *gp_frame_table_find(const gp_frame_table *frames, gp_id id);

/* Saves a frame and its callers from the next sweep. Returns how many that adds. */
size_t gp_frame_table_keep(gp_frame_table *frames, gp_id id);

/* Forgets all but those, and about most_reused that were reused. False when memory has run out. */
bool gp_frame_table_sweep(gp_frame_table *frames, size_t most_reused);

#endif
