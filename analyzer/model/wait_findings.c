/* Finds the wait that holds a run up, and leaves out those in which the work goes on elsewhere. */
#include "gp_clock.h"
#include "model/finders.h"
#include "model/waits.h"

#define STALL_PERCENT 30
#define STALL_NS (100 * GP_MS)
/* Of the process's life, for a phase other than steady. */
#define OUTSIDE_STEADY_PERCENT 20

struct place {
	struct {
		struct gp_caller caller;
		uint64_t may_be_for_thread;
	} key;
	struct gp_stall stall;
};

/* A launch blocks while the GPU's queue is full, and a slow call has its own row. */
static bool is_inside_cuda(const struct gp_profile *profile, uint32_t stack)
{
	while (stack != GP_NONE && !gp_frame_function(profile, stack)->is_call)
		stack = profile->frames.items[stack].key.caller;
	return stack != GP_NONE;
}

static bool polls_gpu(const struct gp_profile *profile, uint32_t thread, enum gp_phase phase)
{
	gp_each(row, &profile->calls)
		if (row->key.thread == thread && row->key.phase == phase && row->totals.expected &&
		    strstr(row->key.name, "Query"))
			return true;
	return false;
}

/* How long other threads did the leader's work: fed the GPU or waited for it, or without one, ran. */
static uint64_t delegated_ns(const struct gp_profile *profile, const struct gp_profile_thread *leader,
			     enum gp_phase phase)
{
	uint64_t wall_ns = 0;

	gp_each(thread, &profile->threads) {
		const struct gp_wall_time *time = &thread->times[phase];

		if (thread == leader || thread->process != leader->process)
			continue;
		wall_ns += time->gpu_ns;
		if (thread->submissions || !leader->submissions)
			wall_ns += gp_wall_running_ns(time) + time->preempted_ns;
	}
	return wall_ns;
}

static bool can_stall(const struct gp_profile *profile, const struct gp_wait_row *row, bool sleeps_for_gpu)
{
	const struct gp_profile_thread *thread = &profile->threads.items[row->key.thread];
	enum gp_wait_reason reason = row->key.reason;

	/* Without CUDA, the leader may be a shell or a launcher. */
	if (reason == GP_WAIT_CHILD && !profile->processes.items[thread->process].used_cuda)
		return false;
	return reason != GP_WAIT_GPU && reason != GP_WAIT_PREEMPTED &&
	       !(reason == GP_WAIT_SLEEP && sleeps_for_gpu) && !is_inside_cuda(profile, row->key.stack);
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return gp_max(a, b) - gp_min(a, b);
}

static struct gp_stall longest_stall(const struct gp_profile *profile, uint32_t thread, enum gp_phase phase)
{
	GP_TABLE(struct place) places = { 0 };
	bool sleeps_for_gpu = polls_gpu(profile, thread, phase);
	uint64_t others_ns = delegated_ns(profile, &profile->threads.items[thread], phase), most_ns = 0;
	const struct place *for_others = NULL;
	struct gp_stall most = { 0 };

	gp_each(row, &profile->waits) {
		if (row->key.thread != thread || row->key.phase != phase ||
		    !can_stall(profile, row, sleeps_for_gpu))
			continue;

		struct gp_caller caller = gp_wait_caller(profile, row);
		GP_KEY(&places)
		key = { caller, row->key.reason == GP_WAIT_LOCK || row->key.stack == GP_NONE };
		struct place *place = gp_table_get(&places, &key);

		if (!place)
			break;
		place->stall.wall_ns += row->wall_ns;
		if (!place->stall.row || row->wall_ns > place->stall.row->wall_ns)
			place->stall.row = row;
	}
	/* The wait for the other threads is the one that is most nearly as long as their work. */
	gp_each(place, &places)
		if (place->key.may_be_for_thread &&
		    (!for_others || distance(place->stall.wall_ns, others_ns) <
					    distance(for_others->stall.wall_ns, others_ns)))
			for_others = place;
	gp_each(place, &places) {
		uint64_t wall_ns = place->stall.wall_ns -
				   (place == for_others ? gp_min(others_ns, place->stall.wall_ns) : 0);

		most = wall_ns > most_ns ? place->stall : most;
		most_ns = gp_max(most_ns, wall_ns);
	}
	gp_table_free(&places);

	const struct gp_interval *whole =
		&profile->processes.items[profile->threads.items[thread].process].phases[phase];
	double phase_ns = (double)(whole->wall_ns - whole->paused_ns);

	most.percent = gp_percent((double)most.wall_ns, phase_ns);
	return most_ns >= STALL_NS && gp_percent((double)most_ns, phase_ns) >= STALL_PERCENT
		       ? most
		       : (struct gp_stall){ 0 };
}

struct gp_stall gp_find_stall(const struct gp_profile *profile, unsigned wanted)
{
	struct gp_stall most = { 0 };

	for (uint32_t i = 0; i < profile->threads.count; i++) {
		const struct gp_profile_thread *thread = &profile->threads.items[i];
		uint64_t life_ns = 0;

		for (enum gp_phase phase = 0; thread->leads && phase < GP_PHASE_EXIT; phase++)
			life_ns += profile->processes.items[thread->process].phases[phase].wall_ns;
		for (enum gp_phase phase = 0; thread->leads && phase < GP_PHASE_EXIT; phase++) {
			if ((wanted != GP_ALL_PHASES && wanted != phase) ||
			    thread->times[phase].blocked_ns < gp_max(STALL_NS, most.wall_ns))
				continue;

			struct gp_stall stall = longest_stall(profile, i, phase);

			if (stall.wall_ns > most.wall_ns &&
			    (phase == GP_PHASE_STEADY ||
			     gp_percent((double)stall.wall_ns, (double)life_ns) >= OUTSIDE_STEADY_PERCENT))
				most = stall;
		}
	}
	return most;
}

bool gp_is_in_data_loader(const struct gp_profile *profile, uint32_t stack)
{
	for (; stack != GP_NONE; stack = profile->frames.items[stack].key.caller)
		if (strstr(gp_frame_function(profile, stack)->key.name, "DataLoaderIter."))
			return true;
	return false;
}

static const char *advice(const struct gp_profile *profile, const struct gp_wait_row *row)
{
	static const char *const by_reason[GP_WAIT_REASONS] = {
		[GP_WAIT_OTHER] = "'gpuprof export --format folded --wall' has the whole stacks.",
		[GP_WAIT_SLEEP] = "It slept: sleep less, or on another thread.",
		[GP_WAIT_LOCK] = "It waited for another thread: speed that one up, or let it work ahead.",
		[GP_WAIT_IO] =
			"It waited for a file, pipe or socket: read ahead, or write on another thread.",
		[GP_WAIT_POLL] =
			"It waited for a pipe or socket: speed up the other end, or let it work ahead.",
		[GP_WAIT_CHILD] =
			"It waited for a child process: run that earlier, or beside the GPU's work.",
	};

	if (gp_is_in_data_loader(profile, row->key.stack))
		return "The DataLoader had no batch ready: raise num_workers, or make the dataset faster.";
	if (row->key.stack == GP_NONE)
		return gp_profile_find_note(profile, "wait-stacks-unread")
			       ? "The place was not measured, since its stack could not be read."
			       : "The waits were too short for their stacks to be seen.";
	return by_reason[row->key.reason];
}

struct gp_sentence gp_find_waiting(const struct gp_summary *summary)
{
	const struct gp_profile *profile = summary->profile;
	struct gp_stall stall = gp_find_stall(profile, GP_ALL_PHASES);
	uint32_t process = stall.row ? profile->threads.items[stall.row->key.thread].process : GP_NONE;

	/* Where ranks wait for a straggler, it is that one which must change. */
	if (!stall.row || (summary->ranks.lag_ns && stall.row->key.phase == GP_PHASE_STEADY &&
			   process != summary->ranks.straggler))
		return GP_NO_FINDING;

	uint32_t rank = profile->processes.items[process].rank;
	struct gp_caller caller = gp_wait_caller(profile, stall.row);
	struct gp_sentence place =
		gp_caller_text((struct gp_caller){ .own = caller.own, .library = caller.library });

	return gp_sentence("%s%s%s spent %s (%.0f%%) waiting%s%s%s%s. %s",
			   gp_profile_was_paused(profile, stall.row->key.phase) ? "The sampled part of " : "",
			   gp_phase_name(stall.row->key.phase),
			   summary->ranks.count > 1 && rank != GP_NONE ? gp_sentence(" of rank %u", rank).text
								       : "",
			   TIME(stall.wall_ns), stall.percent, *place.text ? " in " : "", place.text,
			   caller.place ? ", " : "", NAME(caller.place ?: ""), advice(profile, stall.row));
}
