/* Writes the gaps in which a host found its GPU without work. */
#include "sources/calls/calls.h"

void gp_idle_put(struct gp_calls_process *state, gp_id thread, struct gp_idle_gap gap)
{
	struct gp_rec_idle rec = {
		GP_RECORD(idle, IDLE),
		.record.time_ns = gp_calls_time_ns(state, gap.start),
		.end_ns = gp_calls_time_ns(state, gap.end),
		.thread = gap.is_for_main_thread ? state->first_thread : thread,
	};

	if (!gap.wall || rec.end_ns < rec.record.time_ns)
		return;
	rec.wall_ns = gap.wall == gap.end - gap.start
			      ? rec.end_ns - rec.record.time_ns
			      : gp_ticks_length_ns(&gp_calls_of(state->collector)->ticks, gap.wall);
	rec.end_ns += rec.end_ns == rec.record.time_ns;
	gp_writer_put(state->collector->writer, GP_CPU_UNKNOWN, &rec.record);
}
