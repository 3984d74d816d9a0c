#include "unwind/history.h"

#include "gp_clock.h"
#include "unwind/walk.h"

#define MOST_SEEN_FRAMES 65536U
#define MOST_CANDIDATES 16U
#define MOST_TRIES 3U
#define YOUNG_LOOKS 8U
/* With fewer, a rival may have gone unseen, so the whole overlap has to agree. */
#define FEWEST_LOOKS 4U
/* Callers that swap at random are seen for two looks at a time, on average. */
#define STEADY_LOOKS 6U
/* One look in this many may meet return addresses that an earlier caller has left behind. */
#define STRAY_LOOKS 8U

/* A frame as it lay on the stack. Frames and candidates refer to each other by index + 1. */
struct gp_seen_frame {
	struct seen_key {
		uint64_t caller;
		uint64_t cfa;
		uint64_t address;
	} key;
	gp_id stack;
	gp_id placed_stack; /* with source lines and inlined functions */
	uint32_t last_look;
	uint32_t looks;
	uint32_t stays;	   /* runs of consecutive looks */
	uint64_t since_ns; /* the latest run */
	uint64_t until_ns;
};

/* A function at one place on the stack, with the callers that it has had there. */
struct gp_anchor {
	struct anchor_key {
		uint64_t cfa;
		uint64_t function;
	} key;
	uint32_t first;
	uint32_t count; /* above MOST_CANDIDATES when some were left out */
};

struct gp_candidate {
	uint32_t caller;
	uint32_t next;
};

void gp_history_clear(struct gp_history *history)
{
	gp_table_free(&history->frames);
	gp_table_free(&history->anchors);
	gp_vec_free(&history->candidates);
	*history = (struct gp_history){ 0 };
}

void gp_history_keep_stacks(const struct gp_history *history, void (*keep)(void *context, gp_id stack),
			    void *context)
{
	gp_each(seen, &history->frames) {
		keep(context, seen->stack);
		keep(context, seen->placed_stack);
	}
}

bool gp_history_is_young(const struct gp_history *history)
{
	return history->looks < YOUNG_LOOKS;
}

static const struct gp_anchor *find_anchor(const struct gp_history *history, const struct gp_frame *frame)
{
	return gp_table_find(&history->anchors, &(struct anchor_key){ frame->cfa, frame->function });
}

static void add_candidate(struct gp_history *history, const struct gp_frame *frame, uint32_t caller)
{
	struct gp_anchor *anchor =
		gp_table_get(&history->anchors, &(struct anchor_key){ frame->cfa, frame->function });

	if (!anchor || anchor->count > MOST_CANDIDATES)
		return;
	for (uint32_t at = anchor->first; at; at = history->candidates.items[at - 1].next)
		if (history->candidates.items[at - 1].caller == caller)
			return;

	struct gp_candidate *candidate = gp_vec_push(&history->candidates);

	anchor->count = candidate ? anchor->count + 1 : MOST_CANDIDATES + 1;
	if (candidate) {
		*candidate = (struct gp_candidate){ caller, anchor->first };
		anchor->first = (uint32_t)history->candidates.count;
	}
}

static void mark_seen(const struct gp_history *history, struct gp_seen_frame *seen)
{
	if (seen->last_look == history->looks)
		return;
	if (!seen->looks || seen->last_look + 1 != history->looks) {
		seen->stays++;
		seen->since_ns = history->looks == 1 ? 0 : history->looked_ns;
	}
	seen->looks++;
	seen->last_look = history->looks;
	seen->until_ns = history->looked_ns;
}

/* Remembers a whole stack, inwards as far as the frame at index innermost. */
static void remember(struct gp_history *history, const struct gp_modules *modules,
		     const struct gp_frames *frames, size_t innermost)
{
	const struct gp_stack_sink *sink = modules->sink;
	uint32_t caller = 0;
	gp_id stack = 0, placed_stack = 0;
	size_t room = GP_MOST_INLINED_FRAMES, count;

	history->is_very_deep |= frames->count > GP_DEEPEST_WITH_SOURCES;
	for (size_t i = frames->count; i-- > innermost;) {
		const struct gp_frame *frame = &frames->items[i];

		/* The sampled instruction is nowhere on the stack, and differs every time. */
		if (!i) {
			add_candidate(history, frame, caller);
			return;
		}

		struct gp_seen_frame *seen = gp_table_get(
			&history->frames, &(struct seen_key){ caller, frame->cfa, frame->address });
		const gp_id *functions = gp_frame_functions(modules, frame, &room, &count);

		if (!seen)
			return;
		if (!seen->looks) {
			for (seen->placed_stack = placed_stack; !history->is_very_deep && count--;
			     functions++)
				seen->placed_stack =
					sink->frame(sink->context, seen->placed_stack, *functions);
			seen->stack =
				frame->function ? sink->frame(sink->context, stack, frame->function) : stack;
			if (caller)
				add_candidate(history, frame, caller);
		}
		mark_seen(history, seen);
		stack = seen->stack;
		placed_stack = seen->placed_stack;
		caller = (uint32_t)(seen - history->frames.items) + 1;
	}
}

/* Compares the return addresses of frames [first, end) with the process, in the order of their addresses.
 * Returns the index from which all are still there, or end. */
static size_t compare_with_live(struct gp_walk *walk, size_t first, size_t end)
{
	size_t innermost = end;

	walk->live->size_bytes = 0;
	for (size_t i = first; i < end; i++) {
		const struct gp_frame *frame = &walk->frames.items[i];
		uint64_t value;

		if (!frame->slot)
			continue;
		if (!gp_walk_read_live(walk, frame->slot, &value) ||
		    gp_without_signature(value) != frame->address)
			innermost = end;
		else if (innermost == end)
			innermost = i;
	}
	return innermost;
}

/* Frames that were unwound one from the next, with no signal between them, lie on one stack. */
static void note_stack_range(struct gp_history *history, const struct gp_frames *frames)
{
	size_t first = frames->count - 1;

	while (first && frames->items[first - 1].slot)
		first--;
	history->stack_start = frames->items[first].slot;
	history->stack_end =
		history->stack_start ? frames->items[frames->count - 1].slot + sizeof(uint64_t) : 0;
}

/* Extends the walk to a whole stack that the thread has now, from the frame at index *innermost out. */
static bool read_live_stack(struct gp_walk *walk, size_t *innermost)
{
	size_t copied = walk->frames.count;

	*innermost = compare_with_live(walk, 0, copied);
	if ((*innermost == copied && copied > 1) || gp_walk_resume(walk) != GP_WALK_WHOLE)
		return false;
	/* With no return address in the copy, only the code can show that these are the leaf's callers. */
	if (copied == 1) {
		*innermost = 0;
		if (walk->frames.count < 2 || !gp_walk_is_plausible_call(walk, 1))
			return false;
	}
	/* The thread runs on while we read, so only what is there a second time counts. */
	*innermost = compare_with_live(walk, *innermost, walk->frames.count);
	if (copied == 1 && *innermost == 1)
		*innermost = 0;
	return *innermost < copied;
}

void gp_history_look(struct gp_history *history, struct gp_walk *walk, struct gp_live_window *live)
{
	size_t copied = walk->frames.count;
	bool is_due = !walk->capture->time_ns || walk->capture->time_ns > history->looked_ns;

	if (!is_due &&
	    (history->tries >= MOST_TRIES || find_anchor(history, &walk->frames.items[copied - 1])))
		return;
	if (history->frames.count > MOST_SEEN_FRAMES)
		gp_history_clear(history);
	history->tries = is_due ? 1 : history->tries + 1;
	history->looked_ns = gp_now_ns();

	size_t innermost;

	live->stack_start = history->stack_start;
	live->stack_end = history->stack_end;
	walk->live = live;
	if (read_live_stack(walk, &innermost)) {
		history->looks += is_due || !history->looks;
		remember(history, &walk->space->spaces->modules, &walk->frames, innermost);
		note_stack_range(history, &walk->frames);
	}
	walk->live = NULL;
	walk->frames.count = copied;
}

/* How many looks have seen every return address in frames under this caller. */
static uint32_t looks_with(const struct gp_history *history, uint64_t caller, const struct gp_frames *frames)
{
	for (size_t i = frames->count; --i;) {
		const struct gp_frame *frame = &frames->items[i];
		const struct gp_seen_frame *seen = gp_table_find(
			&history->frames, &(struct seen_key){ caller, frame->cfa, frame->address });

		if (!seen)
			return 0;
		caller = (uint64_t)(seen - history->frames.items) + 1;
	}
	return history->frames.items[caller - 1].looks;
}

static bool was_steady_at(const struct gp_seen_frame *seen, uint64_t time_ns)
{
	return seen->since_ns <= time_ns && time_ns <= seen->until_ns &&
	       seen->looks >= STEADY_LOOKS * seen->stays;
}

/* Candidates that differ only in where a function calls from give one stack, which has no lines. */
struct vote {
	gp_id stack;
	gp_id best;	/* the stack with lines, while all agree on them */
	uint32_t count; /* 2 for several different stacks */
};

static void vote_for(struct vote *vote, const struct gp_history *history, const struct gp_seen_frame *seen)
{
	if (!vote->count)
		*vote = (struct vote){ seen->stack, seen->placed_stack, 1 };
	else if (vote->stack != seen->stack)
		vote->count = 2;
	if (vote->best != seen->placed_stack || history->is_very_deep)
		vote->best = vote->stack;
}

static bool choose_among_rivals(const struct gp_history *history, const struct gp_anchor *anchor,
				const struct gp_frames *frames, uint64_t time_ns, gp_id *stack)
{
	struct vote steady = { 0 }, fitting = { 0 };
	bool steady_fits = false, all_well_known = anchor->count <= MOST_CANDIDATES;

	for (uint32_t at = anchor->first; at; at = history->candidates.items[at - 1].next) {
		uint32_t caller = history->candidates.items[at - 1].caller;
		const struct gp_seen_frame *seen = &history->frames.items[caller - 1];
		bool fits = looks_with(history, caller, frames) * STRAY_LOOKS > seen->looks;

		if (fits)
			vote_for(&fitting, history, seen);
		else
			all_well_known &= seen->looks >= STEADY_LOOKS;
		if (was_steady_at(seen, time_ns)) {
			vote_for(&steady, history, seen);
			steady_fits |= fits;
		}
	}
	if (steady.count == 1 && (steady_fits || !fitting.count)) {
		*stack = steady.best;
		return true;
	}
	*stack = fitting.best;
	return fitting.count == 1 && all_well_known && !steady.count;
}

bool gp_history_callers(const struct gp_history *history, const struct gp_frames *frames, uint64_t time_ns,
			gp_id *stack)
{
	const struct gp_frame *outermost = &frames->items[frames->count - 1];
	const struct gp_anchor *anchor = outermost->cfa ? find_anchor(history, outermost) : NULL;
	struct vote all = { 0 };
	bool is_sure = history->looks >= FEWEST_LOOKS;

	/* A single look may have come after the thread had returned, and later calls had written over the
	 * outer frames. */
	if (!anchor || (time_ns && history->looks < 2))
		return false;
	for (uint32_t at = anchor->first; at; at = history->candidates.items[at - 1].next) {
		uint32_t caller = history->candidates.items[at - 1].caller;

		vote_for(&all, history, &history->frames.items[caller - 1]);
		is_sure = is_sure || looks_with(history, caller, frames);
	}
	if (all.count != 1 || anchor->count > MOST_CANDIDATES)
		return choose_among_rivals(history, anchor, frames, time_ns ? time_ns : history->looked_ns,
					   stack);
	*stack = all.best;
	return is_sure;
}
