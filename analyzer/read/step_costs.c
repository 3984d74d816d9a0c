/* Sums the calls, waits and samples of each slow step, and of the other steps after the warm-up. */
#include "model/waits.h"
#include "read/observations.h"
#include "read/steps.h"

/* An observation, spread evenly over its time. */
struct spent {
	struct gp_step_cost_key key;
	gp_id thread, stack;
	uint64_t start_ns, end_ns;
	uint64_t wall_ns, count;
	bool is_total; /* it does not tell which step had more */
};

static void add(struct gp_recording *recording, struct gp_loop *loop, struct spent *spent, uint32_t slow,
		uint64_t within_ns)
{
	double share = (double)within_ns / (double)(spent->end_ns - spent->start_ns);

	if (!within_ns)
		return;
	spent->key.slow = slow;
	spent->key.stack = gp_observed_site(recording, spent->stack);

	struct gp_step_cost *cost = gp_recording_need(recording, gp_table_get(&loop->costs, &spent->key));

	if (cost) {
		cost->wall_ns += share * (double)spent->wall_ns;
		cost->count += share * (double)spent->count;
	}
}

static uint64_t overlap_ns(const struct spent *spent, uint64_t start_ns, uint64_t end_ns)
{
	start_ns = gp_max(start_ns, spent->start_ns);
	return gp_max(start_ns, gp_min(end_ns, spent->end_ns)) - start_ns;
}

static size_t first_slow_after(const struct gp_loop *loop, uint64_t time_ns)
{
	return gp_bisect(i, loop->slow.count, loop->slow.items[i].row->end_ns <= time_ns);
}

/* Another thread's waits and spinning grow with a slow step, and so explain nothing. Its calls may. */
static void spread(struct gp_recording *recording, struct spent spent)
{
	uint32_t thread = gp_entity_index(recording, spent.thread, GP_REC_THREAD);
	struct gp_process_timing *timing = thread != GP_NONE ? gp_thread_timing(recording, thread) : NULL;
	struct gp_loop *loop = timing ? timing->loop : NULL;
	bool is_call = spent.key.kind == GP_STEP_COST_CALL;

	if (!loop)
		return;
	spent.start_ns = gp_recording_time(recording, spent.start_ns);
	spent.end_ns = gp_max(spent.start_ns + 1, gp_recording_time(recording, spent.end_ns));

	uint64_t usual_ns = overlap_ns(&spent, loop->figures.rest_start_ns, loop->figures.rest_end_ns);

	for (size_t i = first_slow_after(loop, spent.start_ns);
	     !spent.is_total && i < loop->slow.count && loop->slow.items[i].row->start_ns < spent.end_ns;
	     i++) {
		const struct gp_step_row *row = loop->slow.items[i].row;
		uint64_t within_ns = overlap_ns(&spent, row->start_ns, row->end_ns);

		/* A fold's fast calls are not more frequent in a slow step. */
		if (is_call ? spent.count == 1 : thread == row->thread) {
			add(recording, loop, &spent, (uint32_t)i, within_ns);
			usual_ns -= gp_min(usual_ns, within_ns);
		}
	}
	if (is_call || thread == loop->thread)
		add(recording, loop, &spent, GP_NONE, usual_ns);
}

void gp_steps_observe(struct gp_recording *recording, const struct gp_record *record)
{
	const struct gp_rec_call *call = (const void *)record;
	const struct gp_rec_wait *wait = (const void *)record;
	const struct gp_rec_samples *samples = (const void *)record;
	const struct gp_rec_sample *sample =
		record->type == GP_REC_SAMPLES ? &samples->all : (const void *)record;
	bool is_total = record->flags & GP_SUMMED;

	if (record->type == GP_REC_CALL && call->class != GP_CALL_RANGE && !call->outer_call)
		spread(recording, (struct spent){ { gp_entity_text(recording, call->name),
						    .kind = GP_STEP_COST_CALL, call->class },
						  call->thread,
						  call->site,
						  record->time_ns,
						  call->tally.end_ns,
						  call->tally.wall_ns,
						  call->tally.count,
						  is_total });
	if (!recording->has_slow_steps)
		return;
	if (record->type == GP_REC_WAIT && wait->reason < GP_WAIT_REASONS && wait->reason != GP_WAIT_GPU)
		spread(recording,
		       (struct spent){ { gp_wait_reason_name(wait->reason), .kind = GP_STEP_COST_WAIT },
				       wait->thread,
				       wait->stack,
				       record->time_ns,
				       wait->end_ns,
				       wait->wall_ns,
				       1,
				       is_total });

	uint32_t event = record->type == GP_REC_SAMPLE || record->type == GP_REC_SAMPLES
				 ? gp_entity_index(recording, sample->event, GP_REC_EVENT)
				 : GP_NONE;

	if (event != GP_NONE && recording->profile->events.items[event].flags & GP_EVENT_TIME)
		spread(recording,
		       (struct spent){ { .kind = GP_STEP_COST_RUNNING },
				       sample->thread,
				       sample->stack,
				       record->time_ns,
				       record->type == GP_REC_SAMPLES ? samples->end_ns : record->time_ns,
				       sample->weight,
				       1,
				       is_total });
}

static int draw(struct gp_profile *profile, const struct gp_loop *loop)
{
	static const struct gp_lane_kind kind = { "step", .mark = "slow" };
	size_t next_slow = 0;
	int err = 0;

	gp_each(row, &loop->rows) {
		const struct gp_slow_step *slow =
			next_slow < loop->slow.count && loop->slow.items[next_slow].row == row
				? &loop->slow.items[next_slow++]
				: NULL;

		if (!err && row->selected > 0)
			err = gp_lane_add(profile, &kind, loop->process, "steps",
					  (struct gp_lane_item){ row->start_ns, row->end_ns,
								 gp_step_row_name(loop, row).text,
								 slow ? slow->cause : NULL,
								 .stack = slow ? slow->stack : GP_NONE,
								 .has_stack = slow, .is_marked = slow });
	}
	return err;
}

static uint64_t paused_ns(const struct gp_recording *recording, uint64_t start_ns, uint64_t end_ns)
{
	return end_ns > start_ns
		       ? gp_paused_part(recording, &(struct gp_pieces){ start_ns, .end_ns = end_ns },
					&(struct gp_piece){ .start_ns = start_ns, .end_ns = end_ns },
					end_ns - start_ns)
		       : 0;
}

static void mark_unseen(const struct gp_recording *recording, struct gp_loop *loop)
{
	uint64_t start_ns = loop->figures.rest_start_ns, end_ns = loop->figures.rest_end_ns;

	loop->paused_share =
		gp_percent((double)paused_ns(recording, start_ns, end_ns), (double)(end_ns - start_ns)) / 100;
	gp_each(slow, &loop->slow)
		slow->cause = gp_coverage_lack(recording, slow->row->start_ns, slow->row->end_ns);
}

void gp_steps_explain(struct gp_recording *recording)
{
	struct gp_profile *profile = recording->profile;

	gp_each(timing, &recording->timings) {
		if (!timing->loop)
			continue;
		mark_unseen(recording, timing->loop);
		if (gp_loop_explain(timing->loop, profile) ||
		    (profile->lanes.limit && draw(profile, timing->loop)))
			gp_recording_need(recording, NULL);
		gp_vec_sort(&timing->loop->slow, gp_slowest_first);
	}
}
