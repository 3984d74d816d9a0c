/* Divides the GPU's idle time among the stacks of the threads that it waited for. Their samples and waits
 * inside the gaps give the shares, and the gaps give the sum. */
#include <math.h>

#include "read/observations.h"

/* A record of waits that fills this much of its time is taken for a single one. */
#define SINGLE_WAIT_SHARE 0.9
/* Samples stand for at most this much more running than their own, since some levels miss the kernel's. */
#define SAMPLING_SLACK 1.25

enum evidence {
	SAMPLED,
	SINGLE_WAITS,
	SUMMED_WAITS, /* whose moments are not known */
	PREEMPTED,
	EVIDENCE_KINDS
};

enum gap_kind {
	USUAL,
	RARE,
	UNSEEN,
	EXAMPLE, /* apart, since one sample in it can weigh as much as seconds in the others */
	GAP_KINDS
};

struct account_key {
	uint32_t thread;
	uint32_t kind;
};

struct account {
	struct account_key key;
	double idle_ns;
	double likely_ns[EVIDENCE_KINDS];
	double most_ns[EVIDENCE_KINDS]; /* if every sum of waits lay in the gaps as far as it can */
	double scales[EVIDENCE_KINDS];
};

struct clue {
	struct {
		struct account_key account;
		uint32_t evidence;
		uint32_t stack;
		uint32_t reason;
	} key;
	double wall_ns;
};

struct gp_idle_clues {
	GP_TABLE(struct account) accounts;
	GP_TABLE(struct clue) list;
};

static const gp_gap_list *gaps_of(const struct gp_recording *recording, uint32_t thread)
{
	return &gp_recording_timing(recording, recording->profile->threads.items[thread].process)->idle;
}

static struct account *account_of(struct gp_recording *recording, struct account_key key)
{
	if (!recording->idle_clues)
		recording->idle_clues = gp_recording_need(recording, calloc(1, sizeof(struct gp_idle_clues)));
	return recording->idle_clues
		       ? gp_recording_need(recording, gp_table_get(&recording->idle_clues->accounts, &key))
		       : NULL;
}

static void add_clue(struct gp_recording *recording, struct clue found, double most_ns)
{
	struct account *account = account_of(recording, found.key.account);
	struct clue *clue =
		account ? gp_recording_need(recording, gp_table_get(&recording->idle_clues->list, &found.key))
			: NULL;

	if (!clue)
		return;
	clue->wall_ns += found.wall_ns;
	account->likely_ns[found.key.evidence] += found.wall_ns;
	account->most_ns[found.key.evidence] += most_ns;
}

static enum gap_kind kind_of(const struct gp_gap *gap)
{
	return gap->is_rare ? RARE : gap->is_unseen ? UNSEEN : gp_gap_is_example(gap) ? EXAMPLE : USUAL;
}

static double density(const struct gp_gap *gap)
{
	return (double)gap->wall_ns / (double)(gap->end_ns - gap->start_ns);
}

void gp_idle_add_sample(struct gp_recording *recording, struct gp_sample_key key, uint64_t time_ns,
			uint64_t weight)
{
	const gp_gap_list *gaps = gaps_of(recording, key.thread);
	size_t at = gp_gaps_after(gaps, time_ns);
	const struct gp_gap *gap = at < gaps->count ? &gaps->items[at] : NULL;

	if (gap && gap->start_ns <= time_ns && gap->thread == key.thread && !gap->is_unseen &&
	    recording->profile->events.items[key.event].flags & GP_EVENT_TIME)
		add_clue(recording,
			 (struct clue){ { { key.thread, kind_of(gap) }, SAMPLED, key.stack, GP_RUNNING },
					(double)weight * density(gap) },
			 0);
}

void gp_idle_add_wait(struct gp_recording *recording, struct gp_wait_key key, const struct gp_pieces *time,
		      uint64_t wall_ns)
{
	const gp_gap_list *gaps = gaps_of(recording, key.thread);
	double share = fmin(1, (double)wall_ns / (double)(time->end_ns - time->start_ns)),
	       covers_ns[GAP_KINDS] = { 0 };
	enum evidence evidence = key.reason == GP_WAIT_PREEMPTED ? PREEMPTED
				 : share >= SINGLE_WAIT_SHARE	 ? SINGLE_WAITS
								 : SUMMED_WAITS;

	for (size_t i = gp_gaps_after(gaps, time->start_ns);
	     i < gaps->count && gaps->items[i].start_ns < time->end_ns; i++) {
		const struct gp_gap *gap = &gaps->items[i];

		if (gap->thread == key.thread && !gap->is_unseen)
			covers_ns[kind_of(gap)] +=
				density(gap) * (double)(gp_min(gap->end_ns, time->end_ns) -
							gp_max(gap->start_ns, time->start_ns));
	}
	for (uint32_t kind = 0; kind < GAP_KINDS; kind++)
		if (covers_ns[kind] > 0)
			add_clue(recording,
				 (struct clue){ { { key.thread, kind }, evidence, key.stack, key.reason },
						share * covers_ns[kind] },
				 fmin((double)wall_ns, covers_ns[kind]));
}

static double ratio(double part, double whole)
{
	return whole > 0 ? part / whole : 0;
}

/* Preempted time has no stack, and goes to the code that was running. */
static void divide(struct account *account, bool was_sampled)
{
	const double *likely_ns = account->likely_ns;
	double single_ns = fmin(account->idle_ns, likely_ns[SINGLE_WAITS]),
	       rest_ns = account->idle_ns - single_ns;
	double summed_ns = was_sampled ? fmax(0, rest_ns - likely_ns[SAMPLED]) *
						 ratio(likely_ns[SUMMED_WAITS],
						       likely_ns[SUMMED_WAITS] + likely_ns[PREEMPTED])
				       : fmin(rest_ns, likely_ns[SUMMED_WAITS]);

	summed_ns = fmin(summed_ns, account->most_ns[SUMMED_WAITS]);
	account->scales[SINGLE_WAITS] = ratio(single_ns, likely_ns[SINGLE_WAITS]);
	account->scales[SUMMED_WAITS] = ratio(summed_ns, likely_ns[SUMMED_WAITS]);
	account->scales[SAMPLED] = ratio(
		fmin(rest_ns - summed_ns, SAMPLING_SLACK * likely_ns[SAMPLED] + account->most_ns[PREEMPTED]),
		likely_ns[SAMPLED]);
}

static void add_cause(struct gp_recording *recording, struct account *account, uint32_t stack,
		      uint32_t reason, double wall_ns)
{
	GP_KEY(&recording->profile->idle_causes)
	key = { account->key.thread, stack, reason, account->key.kind == RARE };

	wall_ns = fmin(round(wall_ns), account->idle_ns);

	struct gp_idle_cause *cause =
		wall_ns > 0
			? gp_recording_need(recording, gp_table_get(&recording->profile->idle_causes, &key))
			: NULL;

	account->idle_ns -= wall_ns;
	if (cause)
		cause->wall_ns += (uint64_t)wall_ns;
}

void gp_idle_finish(struct gp_recording *recording)
{
	bool was_sampled = false;

	gp_each(event, &recording->profile->events)
		was_sampled |= event->selected && event->flags & GP_EVENT_TIME;
	gp_each(timing, &recording->timings)
		gp_each(gap, &timing->idle) {
			struct account *account =
				account_of(recording, (struct account_key){ gap->thread, kind_of(gap) });

			if (account)
				account->idle_ns += (double)gap->wall_ns;
		}

	struct gp_idle_clues *clues = recording->idle_clues;

	if (!clues)
		return;
	gp_each(account, &clues->accounts)
		divide(account, was_sampled);
	gp_each(clue, &clues->list) {
		struct account *account = gp_table_find(&clues->accounts, &clue->key.account);

		add_cause(recording, account, clue->key.stack, clue->key.reason,
			  clue->wall_ns * account->scales[clue->key.evidence]);
	}
	/* Rounding may leave a nanosecond for each clue. */
	gp_each(account, &clues->accounts)
		if (account->idle_ns > (double)clues->list.count)
			add_cause(recording, account, GP_NONE, GP_UNEXPLAINED, account->idle_ns);
	gp_table_free(&clues->accounts);
	gp_table_free(&clues->list);
	free(clues);
}
