/* Finds that the GPU starves, and names the function that the loop runs meanwhile. */
#include "gp_clock.h"
#include "model/finders.h"
#include "model/idle.h"
#include "model/waits.h"

#define STARVED_PERCENT 20
#define STARVED_NS (100 * GP_MS)
/* Of the idle time, for one place to be named. */
#define NAMED_PERCENT 10

static const char *call_in(const struct gp_profile *profile, uint32_t stack)
{
	const char *outermost = NULL;

	for (; stack != GP_NONE; stack = profile->frames.items[stack].key.caller)
		if (gp_frame_function(profile, stack)->is_call)
			outermost = gp_frame_function(profile, stack)->key.name;
	return outermost;
}

static struct gp_sentence advice(const struct gp_summary *summary, const struct gp_idle_place *place)
{
	const struct gp_profile *profile = summary->profile;
	const struct gp_wait_row *stall = gp_find_stall(profile, GP_PHASE_STEADY).row;
	uint32_t stack = place->largest->key.stack;

	if (gp_is_in_data_loader(profile, stack))
		return gp_sentence("%s", place->key.reason == GP_RUNNING || !stall
						 ? "Let the DataLoader work ahead, with more num_workers."
						 : "It cannot go on before the next batch is there.");
	if (call_in(profile, stack))
		return gp_sentence("Call %s less often, or while the GPU has work.",
				   NAME(call_in(profile, stack)));
	return gp_sentence("Submit the GPU's next work before that, and synchronise after it%s.",
			   place->key.reason == GP_RUNNING ? ", or move it to another thread" : "");
}

/* For each function, whether work was seen to be submitted beneath it. NULL when memory has run out. */
static bool *find_feeders(const struct gp_profile *profile)
{
	bool *feeds = calloc(profile->functions.count + 1, sizeof(*feeds));

	gp_each(row, &profile->site_votes)
		for (uint32_t at = row->key.site; feeds && at != GP_NONE;
		     at = profile->frames.items[at].key.caller)
			feeds[profile->frames.items[at].key.function] = true;
	return feeds;
}

/* The part of a stack that ends with what the loop called, or all of it. */
static uint32_t called_by_loop(const struct gp_profile *profile, const bool *feeds, uint32_t stack)
{
	uint32_t outermost = stack;

	for (uint32_t at = stack; feeds && at != GP_NONE; at = profile->frames.items[at].key.caller) {
		const struct gp_function *function = gp_frame_function(profile, at);

		if (function->key.name != gp_caller_of(profile, at).own)
			continue;
		if (feeds[profile->frames.items[at].key.function])
			return outermost;
		outermost = at;
	}
	return stack;
}

/* Places beneath one function that the loop calls. */
struct task {
	struct {
		const char *function;
		uint64_t is_running;
	} key;
	struct gp_caller caller;
	uint64_t wall_ns;
	const struct gp_idle_place *largest;
};

typedef GP_TABLE(struct task) task_table;

static int longest_task_first(const void *left, const void *right)
{
	const struct task *a = left, *b = right;

	return GP_ORDER(b->wall_ns, a->wall_ns) ?: GP_ORDER(a->largest, b->largest);
}

static void find_tasks(task_table *tasks, const struct gp_profile *profile, const gp_idle_places *places)
{
	bool *feeds = find_feeders(profile);

	gp_each(place, places) {
		uint32_t stack = place->largest->key.stack, outer = called_by_loop(profile, feeds, stack);
		struct gp_caller caller = gp_caller_of(profile, outer);

		caller = caller.own == place->caller.own
				 ? place->caller
				 : (struct gp_caller){ .own = caller.own, .place = caller.place };

		GP_KEY(tasks) key = { caller.own ?: caller.library, place->key.reason == GP_RUNNING };
		struct task *task = key.function ? gp_table_get(tasks, &key) : NULL;

		if (task && !task->largest)
			*task = (struct task){ key, caller, 0, place };
		if (task)
			task->wall_ns += place->wall_ns;
	}
	free(feeds);
	gp_vec_sort(tasks, longest_task_first);
}

static struct gp_sentence task_text(const struct task *task)
{
	struct gp_caller inner = { .own = task->largest->caller.own, .place = task->largest->caller.place };
	bool is_mostly_one = task->largest->wall_ns >= task->wall_ns / 2;
	bool has_inner = inner.own != task->caller.own && is_mostly_one;
	struct gp_caller outer = { .own = task->caller.own };

	/* One of many lines would take the blame for all. */
	if (is_mostly_one || !outer.own) {
		outer.place = task->caller.place;
		outer.library = task->caller.library;
	}
	return gp_sentence("%s in %s%s%s", task->key.is_running ? "running" : "blocked",
			   gp_caller_text(outer).text, has_inner ? ", mostly in " : "",
			   has_inner ? gp_caller_text(inner).text : "");
}

/* The largest task, and the next if that is not most of the time. */
static struct gp_sentence causes_text(const struct gp_summary *summary, const struct gp_idle_time *idle)
{
	gp_idle_places places = { 0 };
	task_table tasks = { 0 };
	struct gp_sentence text = {
		"No one place stands out: synchronise less often, so that the host works ahead."
	};
	double percents[2] = { 0 };
	uint64_t seen_ns = idle->wall_ns - gp_min(idle->wall_ns, idle->rare_ns + idle->unseen_ns);

	if (idle->unseen_ns && seen_ns < STARVED_NS)
		return gp_sentence("Too little of that was sampled in detail to tell why.");
	gp_idle_places_find(&places, summary->profile, idle, false);
	find_tasks(&tasks, summary->profile, &places);
	for (size_t i = 0; i < gp_min(tasks.count, GP_COUNT(percents)); i++)
		percents[i] = gp_percent((double)tasks.items[i].wall_ns, (double)seen_ns);
	if (tasks.count && percents[0] >= NAMED_PERCENT)
		text = gp_sentence("For %.0f%% of %s, the host was %s%s. %s", percents[0],
				   idle->unseen_ns ? "what was sampled in detail" : "that",
				   task_text(tasks.items).text,
				   percents[0] < 50 && percents[1] >= NAMED_PERCENT
					   ? gp_sentence(", and for %.0f%% %s", percents[1],
							 task_text(&tasks.items[1]).text)
						     .text
					   : "",
				   advice(summary, tasks.items[0].largest).text);
	gp_table_free(&tasks);
	gp_table_free(&places);
	return text;
}

struct gp_sentence gp_find_starved_gpu(const struct gp_summary *summary)
{
	const struct gp_idle_time *idle = gp_idle_leading(summary->profile);
	uint64_t wall_ns = idle ? idle->wall_ns - idle->rare_ns : 0;

	/* A job that builds its optimiser after its first copy has one long gap, and is not starved. */
	if (wall_ns < STARVED_NS ||
	    gp_percent((double)wall_ns, (double)(idle->steady_ns - idle->rare_ns)) < STARVED_PERCENT)
		return GP_NO_FINDING;
	return gp_sentence("The GPU%s starves: it had no work for %s%s, %.0f%% of steady%s. %s",
			   summary->ranks.count > 1 && idle->key != GP_NONE
				   ? gp_sentence(" of rank %u", idle->key).text
				   : "",
			   idle->is_lower_bound ? "at least " : "", TIME(wall_ns),
			   gp_percent((double)wall_ns, (double)idle->steady_ns),
			   idle->rare_ns > idle->steady_ns / 100
				   ? gp_sentence(", besides %s that did not recur", TIME(idle->rare_ns)).text
				   : "",
			   causes_text(summary, idle).text);
}
