/* Writes one counter's readings over time, joining those that say nothing new. */
#ifndef GP_DEVICES_TRACK_H
#define GP_DEVICES_TRACK_H
#include "output/writer.h"

/* Set the first three, and leave the rest zero. */
struct gp_track {
	gp_id owner;
	gp_id event;
	bool is_gauge;
	struct gp_rec_counter held;
	unsigned held_readings;
};

/* value is what was counted between the two times, or a gauge's level. flags are enum gp_counter_flag. */
void gp_track_add(struct gp_track *track, struct gp_writer *writer, uint64_t start_ns, uint64_t end_ns,
		  uint64_t value, uint16_t flags);

/* Writes what is held back. */
void gp_track_flush(struct gp_track *track, struct gp_writer *writer);

#endif
