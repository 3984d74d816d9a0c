/* Stores each sample with its whole stack. */
#include "session/collector.h"

static void start(struct gp_collector *collector, struct gp_process *first)
{
	(void)first;
	collector->wants_stacks = true;
}

static void store_sample(struct gp_collector *collector, struct gp_space *space,
			 const struct gp_capture *capture, const struct gp_rec_sample *sample)
{
	gp_unwind_sample(collector->unwinder, space, capture, sample);
}

const struct gp_source gp_source_stacks = { .start = start, .sampled = store_sample };
