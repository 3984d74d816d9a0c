/* Joins a capture's user and kernel frames into one stack, and holds back the samples that will be named
 * or completed better in a moment. */
#include "unwind/unwind.h"

#include <errno.h>

#include "gp_clock.h"
#include "unwind/kernel.h"
#include "unwind/walk.h"

#define MOST_HELD_BYTES (32U << 20)
#define LONGEST_DOUBT_NS GP_SECOND
#define SWEEP_INTERVAL_NS (250 * GP_MS)
#define MOST_HISTORIES 1024U
#define FRAME_CACHE_BITS 13

/* A capture whose copy has been unwound. */
struct draft {
	struct gp_space *space; /* set while the outer frames are still to be found */
	pid_t tid;
	uint64_t time_ns;
	struct gp_frames frames;
	struct gp_interpreted_frames interpreted;
	struct gp_unwound user; /* once space is NULL */
	const uint64_t *kernel_addresses;
	size_t kernel_count;
};

struct held_sample {
	struct gp_rec_sample sample;
	struct draft draft;
	size_t size_bytes;
	uint64_t arrays[]; /* the draft's */
};

struct cached_frame {
	uint64_t key; /* the caller above the function */
	gp_id id;
};

struct gp_unwinder {
	struct gp_stack_sink sink;
	struct gp_kernel *kernel;
	LIST_HEAD(, gp_space) open_spaces;
	GP_VEC(struct held_sample *) held;
	size_t held_bytes;
	uint64_t swept_ns;
	gp_id cut;
	struct cached_frame frame_cache[1U << FRAME_CACHE_BITS];
	struct gp_spaces spaces;
	struct gp_live_window live;
	struct gp_frame frames[GP_MOST_USER_FRAMES];
	struct gp_registers registers[GP_MOST_USER_FRAMES];
};

int gp_unwinder_open(struct gp_unwinder **opened, const struct gp_stack_sink *sink)
{
	struct gp_unwinder *unwinder = calloc(1, sizeof(*unwinder));

	if (!unwinder || !(unwinder->kernel = gp_kernel_open(&unwinder->sink))) {
		free(unwinder);
		return -ENOMEM;
	}
	unwinder->sink = *sink;
	unwinder->spaces.modules.sink = &unwinder->sink;
	*opened = unwinder;
	return 0;
}

void gp_unwinder_close(struct gp_unwinder *unwinder)
{
	if (!unwinder)
		return;
	gp_unwinder_settle(unwinder, true);
	gp_vec_free(&unwinder->held);
	gp_kernel_close(unwinder->kernel);
	gp_modules_close(&unwinder->spaces.modules);
	free(unwinder);
}

void gp_unwinder_poll_mappings(struct gp_unwinder *unwinder)
{
	unwinder->spaces.polls_mappings = true;
}

/* The sink's own table would take half of a sample's time. */
static inline gp_id frame_id(struct gp_unwinder *unwinder, gp_id caller, gp_id function)
{
	uint64_t key = (uint64_t)caller << 32 | function;
	struct cached_frame *slot =
		&unwinder->frame_cache[key * 0x9e3779b97f4a7c15U >> (64 - FRAME_CACHE_BITS)];

	if (slot->key != key)
		*slot = (struct cached_frame){ key, unwinder->sink.frame(unwinder->sink.context, caller,
									 function) };
	return slot->id;
}

static gp_id label(struct gp_unwinder *unwinder, gp_id caller, const char *text)
{
	return unwinder->sink.frame(
		unwinder->sink.context, caller,
		unwinder->sink.function(unwinder->sink.context, text, 0, 0, GP_FUNCTION_LABEL));
}

static gp_id cut_root(struct gp_unwinder *unwinder)
{
	if (!unwinder->cut)
		unwinder->cut = label(unwinder, 0, "[cut]");
	return unwinder->cut;
}

static inline void add_frame(struct gp_unwinder *unwinder, struct gp_unwound *unwound,
			     const struct gp_frame *frame, size_t *room)
{
	size_t count;
	const gp_id *functions = gp_frame_functions(&unwinder->spaces.modules, frame, room, &count);

	do
		unwound->stack = frame_id(unwinder, unwound->stack, *functions++);
	while (--count);
	unwound->offset = frame->offset;
}

static struct gp_unwound stack_of(struct gp_unwinder *unwinder, gp_id callers, const struct draft *draft,
				  uint16_t flags)
{
	const struct gp_frames *frames = &draft->frames;
	const struct gp_interpreted_frames *interpreted = &draft->interpreted;
	struct gp_unwound unwound = { .stack = callers, .flags = flags };
	size_t room =
		frames->count + interpreted->count <= GP_DEEPEST_WITH_SOURCES ? GP_MOST_INLINED_FRAMES : 0;

	for (size_t i = frames->count + 1, next = 0; i--;) {
		if (i < frames->count && frames->items[i].function)
			add_frame(unwinder, &unwound, &frames->items[i], &room);
		for (; next < interpreted->count && interpreted->items[next].caller == i; next++) {
			unwound.stack = frame_id(unwinder, unwound.stack, interpreted->items[next].function);
			unwound.offset = 0;
		}
	}
	if (!frames->count || !unwound.stack || unwound.stack == unwinder->cut)
		unwound.stack = label(unwinder, callers, "[unknown]");
	return unwound;
}

static const struct gp_history *history_of(const struct draft *draft)
{
	const struct gp_thread_history *thread = gp_table_find(&draft->space->histories, &draft->tid);

	return thread ? &thread->history : NULL;
}

static bool find_callers(const struct draft *draft, gp_id *callers)
{
	const struct gp_history *history = history_of(draft);

	return history && gp_history_callers(history, &draft->frames, draft->time_ns, callers);
}

/* Settles the user stack, unless more looks at the thread might settle it better and may_wait is set. */
static bool complete(struct gp_unwinder *unwinder, struct draft *draft, bool may_wait)
{
	gp_id callers;

	if (!draft->space)
		return true;

	bool found = find_callers(draft, &callers);

	if (may_wait && (!found || gp_history_is_young(history_of(draft))))
		return false;
	for (size_t i = 0; found && history_of(draft)->is_very_deep && i < draft->frames.count; i++)
		draft->frames.items[i].source = 0;
	draft->user =
		stack_of(unwinder, found ? callers : cut_root(unwinder), draft, found ? GP_SAMPLE_WHOLE : 0);
	draft->space = NULL;
	return true;
}

/* Nothing says when a thread has ended, so the one that was looked at longest ago makes room. */
static void forget_oldest_history(struct gp_space *space)
{
	struct gp_thread_history *oldest = space->histories.items;

	gp_each(thread, &space->histories)
		if (thread->history.looked_ns < oldest->history.looked_ns)
			oldest = thread;
	gp_history_clear(&oldest->history);
	gp_table_remove(&space->histories, &(pid_t){ oldest->key });
}

static void look_at_thread(struct gp_unwinder *unwinder, struct gp_walk *walk)
{
	struct gp_space *space = walk->space;

	/* The exit handlers have written over the outer frames and left the inner ones, and the two can pass
	 * for one stack. */
	if (space->has_ended && walk->capture->tid == space->pid)
		return;
	if (space->histories.count >= MOST_HISTORIES &&
	    !gp_table_find(&space->histories, &walk->capture->tid))
		forget_oldest_history(space);

	struct gp_thread_history *thread = gp_table_get(&space->histories, &walk->capture->tid);

	if (thread)
		gp_history_look(&thread->history, walk, &unwinder->live);
}

static struct gp_interpreted_frames find_interpreted(const struct gp_walk *walk, enum gp_walk_end end)
{
	struct gp_native_stack stack = { walk->capture, walk->frames, walk->kept, end == GP_WALK_WHOLE };
	struct gp_interpreted_frames none = { 0 };

	if (!walk->kept || !walk->frames.count || walk->capture->leaf_only)
		return none;

	struct gp_interpreted_frames found = walk->space->joiner(walk->space->joiner_context, &stack);

	return walk->frames.count + found.count <= GP_MOST_USER_FRAMES ? found : none;
}

static struct draft draft_of(struct gp_unwinder *unwinder, struct gp_space *space,
			     const struct gp_capture *capture)
{
	size_t most_kernel = capture->leaf_only ? 1 : GP_MOST_KERNEL_FRAMES;
	struct draft draft = {
		.tid = capture->tid,
		.time_ns = capture->time_ns,
		.kernel_addresses = capture->kernel_addresses,
		.kernel_count = capture->kernel_count < most_kernel ? capture->kernel_count : most_kernel,
	};

	if (capture->leaf_only && draft.kernel_count)
		return draft;
	if (!space || !capture->registers) {
		draft.user.flags = GP_SAMPLE_NO_USER;
		if (!draft.kernel_count)
			draft.user.stack = label(unwinder, 0, "[unknown]");
		return draft;
	}
	gp_space_visit(space, capture);
	unwinder->spaces.modules.wants_sources = !capture->leaf_only;

	struct gp_walk walk = { .space = space,
				.capture = capture,
				.frames.items = unwinder->frames,
				.kept = space->joiner ? unwinder->registers : NULL };
	enum gp_walk_end end =
		capture->is_blocked ? gp_walk_blocked(&walk, &unwinder->live) : gp_walk_start(&walk);

	draft.frames = walk.frames;
	draft.interpreted = find_interpreted(&walk, end);
	space->is_replacing &= !walk.frames.count;
	/* Late in an exec, the registers are still those of a program that is gone. */
	if (space->is_replacing && draft.kernel_count) {
		draft.user.flags = GP_SAMPLE_NO_USER;
	} else if (end == GP_WALK_PAST_COPY) {
		look_at_thread(unwinder, &walk);
		draft.space = space;
	} else if (end == GP_WALK_WHOLE) {
		draft.user = stack_of(unwinder, 0, &draft, GP_SAMPLE_WHOLE);
	} else {
		draft.user = stack_of(unwinder, capture->leaf_only ? 0 : cut_root(unwinder), &draft, 0);
	}
	return draft;
}

static bool is_ready(struct gp_unwinder *unwinder, struct draft *draft, bool wait)
{
	return complete(unwinder, draft, !wait) &&
	       gp_kernel_is_ready(unwinder->kernel, draft->kernel_addresses, draft->kernel_count, wait);
}

static struct gp_unwound with_kernel_frames(struct gp_unwinder *unwinder, const struct draft *draft)
{
	struct gp_unwound unwound = draft->user;
	bool caller_has_name = true;

	for (size_t i = draft->kernel_count; i--;) {
		struct gp_kernel_site site =
			gp_kernel_site(unwinder->kernel, draft->kernel_addresses[i] - (i > 0));

		if (site.name || caller_has_name)
			unwound.stack = frame_id(unwinder, unwound.stack, site.function);
		unwound.offset = site.offset;
		caller_has_name = site.name != NULL;
	}
	return unwound;
}

struct gp_unwound gp_unwind(struct gp_unwinder *unwinder, struct gp_space *space,
			    const struct gp_capture *capture)
{
	struct draft draft = draft_of(unwinder, space, capture);

	is_ready(unwinder, &draft, true);
	return with_kernel_frames(unwinder, &draft);
}

static void put(struct gp_unwinder *unwinder, struct gp_rec_sample sample, const struct draft *draft)
{
	struct gp_unwound unwound = with_kernel_frames(unwinder, draft);

	sample.stack = unwound.stack;
	sample.offset = unwound.offset;
	sample.record.flags |= unwound.flags;
	unwinder->sink.sample(unwinder->sink.context, &sample);
}

static bool hold(struct gp_unwinder *unwinder, const struct gp_rec_sample *sample, const struct draft *draft)
{
	size_t kernel_bytes = draft->kernel_count * sizeof(uint64_t);
	size_t frame_bytes = draft->space ? draft->frames.count * sizeof(struct gp_frame) : 0;
	size_t interpreted_bytes =
		draft->space ? draft->interpreted.count * sizeof(struct gp_interpreted_frame) : 0;
	size_t size_bytes = sizeof(struct held_sample) + kernel_bytes + frame_bytes + interpreted_bytes;
	struct held_sample *held =
		unwinder->held_bytes + size_bytes <= MOST_HELD_BYTES ? malloc(size_bytes) : NULL;
	struct held_sample **slot = held ? gp_vec_push(&unwinder->held) : NULL;

	if (!slot) {
		free(held);
		return false;
	}
	*held = (struct held_sample){ *sample, *draft, size_bytes };
	if (kernel_bytes)
		held->draft.kernel_addresses = memcpy(held->arrays, draft->kernel_addresses, kernel_bytes);
	if (frame_bytes)
		held->draft.frames.items =
			memcpy(held->arrays + draft->kernel_count, draft->frames.items, frame_bytes);
	if (interpreted_bytes)
		held->draft.interpreted.items = memcpy((char *)held->arrays + kernel_bytes + frame_bytes,
						       draft->interpreted.items, interpreted_bytes);
	unwinder->held_bytes += size_bytes;
	*slot = held;
	return true;
}

void gp_unwind_sample(struct gp_unwinder *unwinder, struct gp_space *space, const struct gp_capture *capture,
		      const struct gp_rec_sample *sample)
{
	struct draft draft = draft_of(unwinder, space, capture);

	if (!is_ready(unwinder, &draft, false)) {
		if (hold(unwinder, sample, &draft))
			return;
		is_ready(unwinder, &draft, true);
	}
	put(unwinder, *sample, &draft);
}

void gp_unwinder_settle(struct gp_unwinder *unwinder, bool wait)
{
	uint64_t now_ns = gp_now_ns();
	size_t kept = 0;

	gp_each(slot, &unwinder->held) {
		struct held_sample *held = *slot;

		if (now_ns - held->sample.record.time_ns > LONGEST_DOUBT_NS)
			complete(unwinder, &held->draft, false);
		if (!is_ready(unwinder, &held->draft, wait)) {
			unwinder->held.items[kept++] = held;
			continue;
		}
		put(unwinder, held->sample, &held->draft);
		unwinder->held_bytes -= held->size_bytes;
		free(held);
	}
	unwinder->held.count = kept;
	if (now_ns - unwinder->swept_ns > SWEEP_INTERVAL_NS) {
		unwinder->swept_ns = now_ns;
		gp_modules_sweep(&unwinder->spaces.modules);
	}
}

void gp_unwinder_keep_stacks(struct gp_unwinder *unwinder, void (*keep)(void *context, gp_id stack))
{
	const struct gp_space *space;

	memset(unwinder->frame_cache, 0, sizeof(unwinder->frame_cache));
	keep(unwinder->sink.context, unwinder->cut);
	gp_each(held, &unwinder->held)
		keep(unwinder->sink.context, (*held)->draft.user.stack);
	LIST_FOREACH(space, &unwinder->open_spaces, link)
	gp_each(thread, &space->histories)
		gp_history_keep_stacks(&thread->history, keep, unwinder->sink.context);
}

const char *gp_unwinder_kernel_name(struct gp_unwinder *unwinder, uint64_t address)
{
	gp_kernel_is_ready(unwinder->kernel, &address, 1, true);
	return gp_kernel_site(unwinder->kernel, address).name;
}

struct gp_space *gp_space_open(struct gp_unwinder *unwinder, pid_t pid, const struct gp_space *parent)
{
	struct gp_space *space = calloc(1, sizeof(*space));

	if (!space)
		return NULL;
	*space = (struct gp_space){ .unwinder = unwinder, .spaces = &unwinder->spaces, .pid = pid };
	LIST_INSERT_HEAD(&unwinder->open_spaces, space, link);
	gp_space_clear(space);
	if (parent)
		gp_space_inherit(space, parent);
	return space;
}

void gp_space_exec(struct gp_space *space)
{
	gp_each(held, &space->unwinder->held)
		if ((*held)->draft.space == space)
			complete(space->unwinder, &(*held)->draft, false);
	gp_space_clear(space);
	space->is_replacing = true;
}

void gp_space_close(struct gp_space *space)
{
	if (!space)
		return;
	gp_space_exec(space);
	LIST_REMOVE(space, link);
	free(space);
}
