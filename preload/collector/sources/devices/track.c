#include "sources/devices/track.h"

/* Bounds how far a live recording lags behind for a counter that stands still. */
#define MOST_HELD_READINGS 32U

void gp_track_flush(struct gp_track *track, struct gp_writer *writer)
{
	if (track->held_readings)
		gp_writer_put(writer, GP_CPU_UNKNOWN, &track->held.record);
	track->held_readings = 0;
}

void gp_track_add(struct gp_track *track, struct gp_writer *writer, uint64_t start_ns, uint64_t end_ns,
		  uint64_t value, uint16_t flags)
{
	bool can_join = track->is_gauge || !value;

	if (!can_join || value != track->held.value || flags != track->held.record.flags)
		gp_track_flush(track, writer);
	if (!track->held_readings)
		track->held = (struct gp_rec_counter){ GP_RECORD(counter, COUNTER), .record.flags = flags,
						       .record.time_ns = start_ns,  .value = value,
						       .owner = track->owner,	    .event = track->event };
	track->held.end_ns = end_ns;
	if (++track->held_readings == MOST_HELD_READINGS || !can_join)
		gp_track_flush(track, writer);
}
