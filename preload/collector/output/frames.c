#include "output/frames.h"

static int by_id(const void *id, const void *frame)
{
	gp_id a = *(const gp_id *)id, b = ((const struct gp_known_frame *)frame)->id;

	return (a > b) - (a < b);
}

struct gp_known_frame *gp_frame_table_find(const gp_frame_table *frames, gp_id id)
{
	return frames->count ? bsearch(&id, frames->items, frames->count, sizeof(*frames->items), by_id)
			     : NULL;
}

size_t gp_frame_table_keep(gp_frame_table *frames, gp_id id)
{
	size_t count = 0;

	for (struct gp_known_frame *frame; (frame = gp_frame_table_find(frames, id)) && !frame->is_kept;
	     count++) {
		frame->is_kept = true;
		id = frame->key.caller;
	}
	return count;
}

bool gp_frame_table_sweep(gp_frame_table *frames, size_t most_reused)
{
	size_t count = frames->count, reused_count = 0;

	/* The oldest first: they have proved themselves in earlier sweeps. */
	gp_each(frame, frames)
		if (frame->was_reused && reused_count < most_reused)
			reused_count += gp_frame_table_keep(frames, frame->id);
	frames->count = 0;
	for (const struct gp_known_frame *frame = frames->items; count--; frame++)
		if (frame->is_kept)
			frames->items[frames->count++] =
				(struct gp_known_frame){ frame->key, .id = frame->id };
	/* The index is made anew at twice this size. */
	frames->table.slot_count /= 2;
	return gp_table_reindex(&frames->table, sizeof(*frames->items), sizeof(frames->items->key));
}
