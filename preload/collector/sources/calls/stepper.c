#include "sources/calls/stepper.h"

#define ALL_THREADS GP_ACT_THREADS
#define TRIED_THREADS 4U
#define POOL_THREADS 3U

static uint64_t start_of(const struct gp_act *act)
{
	return act->end > act->length ? act->end - act->length : 1;
}

static const struct gp_act *act_at(const struct gp_stepper *stepper, size_t in_lane)
{
	return &stepper->acts.items[stepper->lane.places.items[in_lane]];
}

static bool has_room(struct gp_vec *vec, size_t item_bytes, size_t more)
{
	return more <= vec->capacity - vec->count || gp_vec_reserve(vec, item_bytes, more);
}

static void fill_lane(struct gp_stepper *stepper)
{
	struct gp_lane *lane = &stepper->lane;
	size_t count = lane->symbols.count, more = stepper->acts.count - lane->taken;

	if (!has_room(&lane->symbols.vec, sizeof(gp_symbol), more) ||
	    !has_room(&lane->places.vec, sizeof(uint32_t), more)) {
		stepper->has_failed = true;
		return;
	}
	for (size_t at = lane->taken; at < stepper->acts.count; at++) {
		if (lane->thread != ALL_THREADS && stepper->acts.items[at].thread != lane->thread)
			continue;
		lane->symbols.items[count] = stepper->acts.items[at].symbol;
		lane->places.items[count++] = (uint32_t)at;
	}
	lane->symbols.count = lane->places.count = count;
	lane->taken = stepper->acts.count;
}

static void set_lane(struct gp_stepper *stepper, uint32_t thread)
{
	stepper->lane.thread = thread;
	stepper->lane.taken = stepper->lane.symbols.count = stepper->lane.places.count = 0;
	fill_lane(stepper);
}

static void count_act(struct gp_stepper *stepper, struct gp_found_step *step, const struct gp_act *act)
{
	enum gp_symbol_kind kind = gp_symbol_kind(act->symbol);
	bool launches = gp_symbol_launches(act->symbol);

	step->launches += launches;
	step->copies += !launches && kind < GP_SYMBOL_WAIT;
	step->waits += gp_symbol_waits(act->symbol);
	if (kind == GP_SYMBOL_EVENT_WAIT)
		return;
	/* A download to pageable memory does the waiting for the synchronisation after it. */
	if (kind >= GP_SYMBOL_DOWNLOAD) {
		stepper->blocked += act->length;
		stepper->blocked_until = kind == GP_SYMBOL_DOWNLOAD ? stepper->blocked_until : act->end;
		return;
	}
	uint64_t fed = launches ? act->end : start_of(act);
	uint64_t idle =
		stepper->blocked_until && fed > stepper->blocked_until ? fed - stepper->blocked_until : 0;

	step->stall += idle < stepper->blocked ? idle : stepper->blocked;
	stepper->blocked = stepper->blocked_until = 0;
}

/* The step in progress ends with the act before this place of the lane. */
static void put_step(struct gp_stepper *stepper, size_t end)
{
	const struct gp_act *first = act_at(stepper, stepper->open), *last = act_at(stepper, end - 1);
	struct gp_found_step step = { .start = stepper->open_start,
				      .end = last->end > stepper->open_start ? last->end
									     : stepper->open_start,
				      .loop = stepper->loop,
				      .thread = first->thread };

	/* Other threads' acts since the end of the step before belong to this one. */
	while (first > stepper->acts.items && first[-1].end > step.start)
		first--;
	for (const struct gp_act *act = first; act <= last; act++)
		count_act(stepper, &step, act);
	stepper->put(stepper->context, &step);
	stepper->first_start = stepper->first_start ?: step.start;
	stepper->open_start = step.end;
}

static void meet_anchor(struct gp_stepper *stepper, size_t at)
{
	size_t start = at > stepper->period.lead ? at - stepper->period.lead : 0;

	if (stepper->has_open && start > stepper->open &&
	    gp_length_makes_step(start - stepper->open, stepper->period.length)) {
		put_step(stepper, start);
	} else {
		uint64_t time = start_of(act_at(stepper, start));

		stepper->open_start = time > stepper->open_start ? time : stepper->open_start;
		stepper->blocked = stepper->blocked_until = 0;
	}
	stepper->open = start;
	stepper->has_open = true;
}

static void scan(struct gp_stepper *stepper)
{
	const struct gp_period *period = &stepper->period;

	fill_lane(stepper);
	for (; period->length && stepper->scanned + period->anchor_length <= stepper->lane.symbols.count;
	     stepper->scanned++)
		if (gp_period_is_at(period, stepper->lane.symbols.items + stepper->scanned))
			meet_anchor(stepper, stepper->scanned);
}

/* No anchor follows the last step, so it is taken to have the usual length. Returns the acts that are done
 * with. */
static size_t close_loop(struct gp_stepper *stepper)
{
	size_t length = stepper->lane.symbols.count - stepper->open, end = stepper->open;

	if (!stepper->has_open)
		return 0;
	stepper->has_open = false;
	length = length < stepper->period.length ? length : stepper->period.length;
	if (gp_lengths_are_alike(length, stepper->period.length))
		put_step(stepper, end += length);
	return end ? stepper->lane.places.items[end - 1] + 1 : 0;
}

static struct gp_period search_lane(struct gp_stepper *stepper, uint32_t thread)
{
	struct gp_period period;

	set_lane(stepper, thread);
	if (gp_period_find(&period, stepper->lane.symbols.items, (uint32_t)stepper->lane.symbols.count))
		stepper->has_failed = true;
	return period;
}

/* Whether the threads of a pool take the steps in turn. The lane is that of all threads. */
static bool is_pool(const struct gp_stepper *stepper, const struct gp_period *period)
{
	const struct gp_act *acts = stepper->acts.items;
	size_t overlaps = 0, steps = 0, threads = 0;
	bool has_anchor[GP_ACT_THREADS] = { false };

	for (size_t at = period->first; at + period->anchor_length <= stepper->lane.symbols.count; at++) {
		overlaps += at && start_of(&acts[at]) < acts[at - 1].end;
		if (!gp_period_is_at(period, stepper->lane.symbols.items + at))
			continue;
		steps++;
		threads += !has_anchor[acts[at].thread];
		has_anchor[acts[at].thread] = true;
	}
	return threads >= POOL_THREADS && 8 * overlaps < steps;
}

/* Lists the threads with the most launches, and returns their number. */
static size_t find_busiest(const struct gp_stepper *stepper, uint32_t *threads)
{
	uint32_t launches[GP_ACT_THREADS] = { 0 };
	size_t count = 0;

	gp_each(act, &stepper->acts)
		launches[act->thread] += gp_symbol_launches(act->symbol);
	for (; count < TRIED_THREADS; launches[threads[count++]] = 0) {
		threads[count] = 0;
		for (uint32_t thread = 1; thread < GP_ACT_THREADS; thread++)
			threads[count] =
				launches[thread] > launches[threads[count]] ? thread : threads[count];
		if (!launches[threads[count]])
			break;
	}
	return count;
}

/* Threads interleave by chance, so one thread's order is searched. The steps of a thread that launches few
 * kernels count only if they began earlier and are no more frequent: those of the caller of a worker, and not
 * of a prefetcher. Leaves the lane as that of the period. */
static struct gp_period search(struct gp_stepper *stepper)
{
	uint32_t threads[TRIED_THREADS], best_thread = 0;
	size_t count = find_busiest(stepper, threads), best_start = 0, best_steps = 0;
	struct gp_period best =
		count >= POOL_THREADS ? search_lane(stepper, ALL_THREADS) : (struct gp_period){ 0 };

	if (best.length && is_pool(stepper, &best))
		return best;
	best.length = 0;
	for (size_t i = 0; i < count; i++) {
		struct gp_period period = search_lane(stepper, threads[i]);

		if (!period.length)
			continue;
		size_t start = stepper->lane.places.items[period.first],
		       steps = period.covered / period.length;

		if (best.length && (start > best_start || steps > best_steps + 1 + best_steps / 8 ||
				    16 * steps < best_steps || 16 * period.covered < best.covered))
			continue;
		best = period;
		best_thread = threads[i];
		best_start = start;
		best_steps = steps;
	}
	set_lane(stepper, best_thread);
	return best;
}

/* A loop that comes back after a long validation keeps its number. */
static uint32_t number_loop(const struct gp_stepper *stepper)
{
	const struct gp_period *period = &stepper->period;

	for (uint32_t age = 1; age <= stepper->loop_count && age <= GP_STEPPER_LOOPS; age++) {
		const struct gp_period *known =
			&stepper->loops[(stepper->loop_count - age) % GP_STEPPER_LOOPS];

		for (size_t i = 0; gp_lengths_are_alike(period->length, known->length) && i < period->length;
		     i++)
			if (stepper->lane.symbols.items[period->usual + i] == known->anchor[0])
				return stepper->loop_count - age;
	}
	return stepper->loop_count;
}

static void learn(struct gp_stepper *stepper)
{
	struct gp_period old = stepper->period;
	uint32_t old_thread = stepper->lane.thread;
	struct gp_period new = stepper->period = search(stepper);

	stepper->learned_count = stepper->acts.count;
	if (old.length && gp_lengths_are_alike(new.length, old.length) &&
	    old_thread == stepper->lane.thread && new.first == old.first &&new.lead == old.lead &&
	    !memcmp(new.anchor, old.anchor, sizeof(new.anchor)))
		return;
	if (stepper->first_start)
		stepper->withdraw(stepper->context, stepper->first_start);
	stepper->first_start = stepper->open_start = 0;
	stepper->has_open = false;
	stepper->scanned = new.first;
	stepper->loop = new.length ? number_loop(stepper) : 0;
}

static void drop_acts(struct gp_stepper *stepper, size_t count)
{
	stepper->acts.count -= count;
	if (stepper->acts.count)
		memmove(stepper->acts.items, stepper->acts.items + count,
			stepper->acts.count * sizeof(struct gp_act));
	set_lane(stepper, stepper->lane.thread);
}

/* The steps that were given stay for good. */
static void settle(struct gp_stepper *stepper)
{
	if (stepper->first_start && stepper->loop == stepper->loop_count)
		stepper->loops[stepper->loop_count++ % GP_STEPPER_LOOPS] = stepper->period;
	stepper->first_start = 0;
}

/* Starts over with what follows the loop. */
static void leave_loop(struct gp_stepper *stepper)
{
	size_t done = close_loop(stepper);

	settle(stepper);
	stepper->is_settled = false;
	stepper->period = (struct gp_period){ 0 };
	stepper->learned_count = 0;
	drop_acts(stepper, done);
}

static void make_room(struct gp_stepper *stepper)
{
	gp_stepper_advance(stepper);

	bool was_searched = !stepper->is_settled;

	if (stepper->has_open && stepper->lane.places.items[stepper->open] >= GP_STEPPER_ACTS / 2) {
		size_t done = stepper->open ? stepper->lane.places.items[stepper->open - 1] + 1 : 0;

		settle(stepper);
		stepper->is_settled = true;
		stepper->scanned -= stepper->open;
		stepper->open = 0;
		drop_acts(stepper, done);
	} else {
		leave_loop(stepper);
	}
	if (!was_searched && stepper->acts.count == GP_STEPPER_ACTS)
		leave_loop(stepper);
	if (!was_searched || stepper->acts.count <= GP_STEPPER_ACTS * 7 / 8)
		return;
	leave_loop(stepper);
	drop_acts(stepper, stepper->acts.count / 2);
	stepper->learned_count = GP_STEPPER_ACTS * 3 / 4;
}

void gp_stepper_add(struct gp_stepper *stepper, const struct gp_act *acts, size_t count)
{
	while (count) {
		while (stepper->acts.count == GP_STEPPER_ACTS)
			make_room(stepper);

		size_t room = GP_STEPPER_ACTS - stepper->acts.count, taken = count < room ? count : room;

		if (!has_room(&stepper->acts.vec, sizeof(*acts), taken)) {
			stepper->has_failed = true;
			return;
		}
		memcpy(stepper->acts.items + stepper->acts.count, acts, taken * sizeof(*acts));
		stepper->acts.count += taken;
		acts += taken;
		count -= taken;
	}
}

void gp_stepper_advance(struct gp_stepper *stepper)
{
	size_t count = stepper->acts.count;

	if (!stepper->is_settled && count > stepper->learned_count &&
	    (count >= 2 * stepper->learned_count || count == GP_STEPPER_ACTS))
		learn(stepper);
	scan(stepper);
}

void gp_stepper_break(struct gp_stepper *stepper)
{
	if (stepper->is_settled) {
		scan(stepper);
		leave_loop(stepper);
	}
	if (stepper->acts.count > stepper->learned_count)
		learn(stepper);
	scan(stepper);
	leave_loop(stepper);
	drop_acts(stepper, stepper->acts.count);
}

void gp_stepper_free(struct gp_stepper *stepper)
{
	gp_vec_free(&stepper->acts);
	gp_vec_free(&stepper->lane.symbols);
	gp_vec_free(&stepper->lane.places);
}
