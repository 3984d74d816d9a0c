/* Ranks that keep in step all take equally long. The one that holds them up is the one that waits least. */
#include <errno.h>
#include <fnmatch.h>
#include <math.h>

#include "base/spread.h"
#include "gp_clock.h"
#include "model/finders.h"
#include "model/waits.h"

/* How much longer than the straggler the median of the others waits, at least. */
#define LAG_PERCENT 10
#define LAG_NS (50 * GP_MS)

enum doing {
	OWN_WORK,
	FOR_GPU, /* whose work may be a collective's kernel */
	COMMUNICATES,
	MAY_COMMUNICATE, /* blocked on something that another process could be behind */
	DOINGS
};

/* Some of a thread's wall time in steady. */
struct stint {
	uint32_t process;
	uint32_t stack;
	enum doing doing;
	bool leads;
	double wall_ns;
};

typedef GP_VEC(struct stint) stint_list;

static bool communicates(const struct gp_function *function)
{
	return !fnmatch("@(?(P)MPI_[A-Z]|?(p)nccl[A-Z]|c10d::|gloo::)*", function->key.name, FNM_EXTMATCH) ||
	       !fnmatch("lib@(mpi|nccl|gloo)*", function->key.module, FNM_EXTMATCH) ||
	       !fnmatch("*/distributed_c10d.py", function->key.script ?: "", 0);
}

/* For each stack, or NULL when memory has run out. */
static bool *find_communication(const struct gp_profile *profile)
{
	bool *of_stacks = calloc(profile->frames.count + profile->functions.count + 1, sizeof(*of_stacks));
	bool *of_functions = of_stacks ? of_stacks + profile->frames.count : NULL;

	for (size_t i = 0; of_stacks && i < profile->functions.count; i++)
		of_functions[i] = communicates(&profile->functions.items[i]);
	for (size_t i = 0; of_stacks && i < profile->frames.count; i++) {
		const struct gp_frame *frame = &profile->frames.items[i];

		of_stacks[i] = of_functions[frame->key.function] ||
			       (frame->key.caller != GP_NONE && of_stacks[frame->key.caller]);
	}
	return of_stacks;
}

/* A library's own threads wait all the time. */
static bool add_stint(stint_list *stints, const struct gp_profile_thread *thread, uint32_t stack,
		      enum doing doing, double wall_ns)
{
	struct stint own, *stint = thread->leads || thread->submissions ? gp_vec_push(stints) : &own;

	if (stint)
		*stint = (struct stint){ thread->process, stack, doing, thread->leads, wall_ns };
	return stint;
}

static enum doing doing_in_wait(const struct gp_wait_row *row, const bool *is_communication)
{
	if (row->key.reason == GP_WAIT_GPU)
		return FOR_GPU;
	if (row->key.stack != GP_NONE && is_communication[row->key.stack])
		return COMMUNICATES;
	return row->key.reason == GP_WAIT_SLEEP || row->key.reason == GP_WAIT_CHILD ? OWN_WORK
										    : MAY_COMMUNICATE;
}

static bool is_steady_time(const struct gp_profile *profile, const struct gp_sample_row *row)
{
	const struct gp_event *event = &profile->events.items[row->key.event];

	return row->key.phase == GP_PHASE_STEADY && row->key.stack != GP_NONE && event->selected &&
	       event->flags & GP_EVENT_TIME;
}

static double sampled_steady_ns(const struct gp_profile *profile, uint32_t process)
{
	const struct gp_interval *steady = &profile->processes.items[process].phases[GP_PHASE_STEADY];

	return (double)(steady->wall_ns - steady->paused_ns);
}

static double sampled_share(const struct gp_profile *profile, uint32_t process)
{
	return sampled_steady_ns(profile, process) /
	       fmax(1, (double)profile->processes.items[process].phases[GP_PHASE_STEADY].wall_ns);
}

static int list_stints(stint_list *stints, const struct gp_profile *profile)
{
	const struct gp_profile_thread *threads = profile->threads.items;
	bool *is_communication = find_communication(profile), fits = is_communication;

	gp_each(row, &profile->waits)
		if (fits && row->key.phase == GP_PHASE_STEADY && row->key.reason != GP_WAIT_PREEMPTED)
			fits = add_stint(stints, &threads[row->key.thread], row->key.stack,
					 doing_in_wait(row, is_communication), (double)row->wall_ns);
	/* A launch blocks while the GPU's queue is full. */
	gp_each(row, &profile->calls)
		if (fits && row->key.phase == GP_PHASE_STEADY && row->key.class == GP_CALL_LAUNCH &&
		    !row->key.outer_call)
			fits = add_stint(stints, &threads[row->key.thread], GP_NONE, FOR_GPU,
					 (double)row->totals.wall_ns *
						 sampled_share(profile, threads[row->key.thread].process));
	/* MPI spins. Preempted time goes to the code that was running. */
	gp_each(row, &profile->samples) {
		const struct gp_wall_time *time = &threads[row->key.thread].times[GP_PHASE_STEADY];

		if (fits && is_steady_time(profile, row))
			fits = add_stint(
				stints, &threads[row->key.thread], row->key.stack,
				is_communication[row->key.stack] ? COMMUNICATES : OWN_WORK,
				row->weight * (1 + (double)time->preempted_ns /
							   (double)gp_max(GP_MS, gp_wall_running_ns(time))));
	}
	free(is_communication);
	return fits ? 0 : -ENOMEM;
}

/* Where no known library is seen, any wait for a lock, pipe or socket may be one for the other ranks. */
static int sum_waits(double *waits_ns, const struct gp_profile *profile)
{
	stint_list stints = { 0 };
	int err = list_stints(&stints, profile);
	bool is_known = false;

	gp_each(stint, &stints)
		is_known |= stint->doing == COMMUNICATES;
	gp_each(stint, &stints)
		if (stint->doing == MAY_COMMUNICATE ? !is_known && stint->leads : stint->doing != OWN_WORK)
			waits_ns[stint->process] += stint->wall_ns;
	gp_vec_free(&stints);
	return err;
}

static void choose(struct gp_summary *summary, const double *waits_ns, double *others)
{
	const struct gp_profile_process *processes = summary->profile->processes.items;
	struct gp_rank_summary *ranks = &summary->ranks;
	uint32_t least = ranks->leaders.items[0];
	size_t count = 0;

	gp_each(process, &ranks->leaders)
		least = waits_ns[*process] < waits_ns[least] ? *process : least;
	gp_each(process, &ranks->leaders)
		if (*process != least)
			others[count++] = waits_ns[*process];

	const struct gp_interval *steady = &processes[least].phases[GP_PHASE_STEADY];
	double lag_ns = fmin(gp_spread_of(others, count).median - waits_ns[least], (double)steady->wall_ns);

	count = 0;
	gp_each(process, &ranks->leaders)
		if (*process != least)
			others[count++] = (double)processes[*process].phases[GP_PHASE_STEADY].end_ns;
	/* If the others go on for long after it, they wait for something else. */
	if (lag_ns < LAG_NS || gp_percent(lag_ns, sampled_steady_ns(summary->profile, least)) < LAG_PERCENT ||
	    gp_spread_of(others, count).median - (double)steady->end_ns > lag_ns / 2)
		return;
	ranks->lag_ns = (uint64_t)lag_ns;
	ranks->straggler = ranks->phases[GP_PHASE_STEADY].slowest_process = least;
}

/* Otherwise the rank that was sampled least would seem to wait least. */
static bool were_sampled_alike(const struct gp_summary *summary)
{
	double least_ns = INFINITY, most_ns = 0;

	gp_each(process, &summary->ranks.leaders) {
		least_ns = fmin(least_ns, sampled_steady_ns(summary->profile, *process));
		most_ns = fmax(most_ns, sampled_steady_ns(summary->profile, *process));
	}
	return !gp_profile_was_paused(summary->profile, GP_PHASE_STEADY) ||
	       gp_percent(most_ns - least_ns, most_ns) < LAG_PERCENT / 2.0;
}

int gp_summary_add_straggler(struct gp_summary *summary)
{
	const struct gp_profile *profile = summary->profile;

	if (summary->ranks.leaders.count < 2 || !gp_measured(profile, GP_HAS_WAITS) ||
	    !were_sampled_alike(summary))
		return 0;

	double *waits_ns = calloc(2 * profile->processes.count, sizeof(*waits_ns));
	int err = waits_ns ? sum_waits(waits_ns, profile) : -ENOMEM;

	if (!err)
		choose(summary, waits_ns, waits_ns + profile->processes.count);
	free(waits_ns);
	return err;
}

struct place {
	const char *key; /* a function */
	double excess_ns;
	double largest_ns;
	struct gp_caller caller;
};

/* Where its leading thread spent the most time beyond the mean of the others'. */
static struct place find_excess(const struct gp_summary *summary)
{
	GP_TABLE(struct place) places = { 0 };
	stint_list stints = { 0 };
	struct place most = { 0 };

	list_stints(&stints, summary->profile);
	gp_each(stint, &stints) {
		if (!stint->leads || stint->doing == FOR_GPU || stint->doing == COMMUNICATES)
			continue;

		struct gp_caller caller = gp_caller_of(summary->profile, stint->stack);
		struct place *place = caller.own ? gp_table_get(&places, &caller.own) : NULL;
		bool is_own = stint->process == summary->ranks.straggler;

		if (place)
			place->excess_ns +=
				is_own ? stint->wall_ns
				       : -stint->wall_ns / (double)(summary->ranks.leaders.count - 1);
		if (place && is_own && stint->wall_ns > place->largest_ns) {
			place->largest_ns = stint->wall_ns;
			place->caller = (struct gp_caller){ .own = caller.own, .place = caller.place };
		}
	}
	gp_each(place, &places)
		most = place->excess_ns > most.excess_ns ? *place : most;
	gp_table_free(&places);
	gp_vec_free(&stints);
	return most;
}

struct gp_sentence gp_find_straggler(const struct gp_summary *summary)
{
	double lag_ns = (double)summary->ranks.lag_ns;

	if (!summary->ranks.lag_ns)
		return GP_NO_FINDING;

	const struct gp_profile_process *process =
		&summary->profile->processes.items[summary->ranks.straggler];
	const char *host = summary->profile->runs.items[process->run].host;
	struct place excess = find_excess(summary);

	return gp_sentence(
		"The other ranks wait for rank %u%s%s: %s longer than it does, %.0f%% of %ssteady. %s",
		process->rank, *host ? " on " : "", NAME(host), TIME(lag_ns),
		gp_percent(lag_ns, sampled_steady_ns(summary->profile, summary->ranks.straggler)),
		gp_profile_was_paused(summary->profile, GP_PHASE_STEADY) ? "the sampled part of " : "",
		excess.excess_ns >= lag_ns / 4
			? gp_sentence(
				  "It spent %s more than they did in %s: share that out, or take it out of the step.",
				  TIME(excess.excess_ns), gp_caller_text(excess.caller).text)
				  .text
			: gp_sentence(
				  "No one place stands out, so look at its machine and its share of the work, with --rank %u.",
				  process->rank)
				  .text);
}
