/* Finds a thread's state in the interpreter, and walks its frames. */
#include "gp_containers.h"
#include "gp_python.h"

#define MOST_STATES 8192U
#define MOST_TRIES 2U
/* How far the stack pointer can be from the innermost evaluator's frame. Stacks lie further apart. */
#define NEAR_BYTES (1U << 20)
/* A thread's state is listed just before it gets the thread's id, so one miss proves nothing. */
#define SURE_MISSES 2U
/* In 3.10, the field that later gives a frame's owner gives its state. */
#define FRAME_EXECUTING 0

struct walk {
	struct gp_python_reader *reader;
	const struct gp_python_layout *layout;
	struct gp_python_raw_frame *frames;
	size_t count;
	bool has_failed;
};

/* The bytes from address to the end of their aligned word. Frames lie close together, so whole pages are
 * read. */
static uint64_t peek(struct walk *walk, uint64_t address)
{
	struct gp_python_reader *reader = walk->reader;
	uint64_t page = address - address % GP_PYTHON_PAGE_BYTES;
	size_t kept = reader->pages_read < GP_PYTHON_PAGES ? reader->pages_read : GP_PYTHON_PAGES, slot = 0;

	while (slot < kept && reader->page_addresses[slot] != page)
		slot++;
	if (slot == kept && !walk->has_failed) {
		slot = reader->pages_read++ % GP_PYTHON_PAGES;
		reader->page_addresses[slot] = page;
		walk->has_failed = !gp_python_fetch(reader, reader->pages[slot], page, GP_PYTHON_PAGE_BYTES);
	}
	if (walk->has_failed)
		return 0;
	reader->is_page_used[slot] = true;
	return reader->pages[slot][(address - page) / 8] >> address % 8 * 8;
}

static void start_afresh(struct walk *walk)
{
	walk->reader->pages_read = 0;
	walk->count = 0;
	walk->has_failed = false;
}

static void remember_pages(const struct gp_python_reader *reader, struct gp_python_thread *thread)
{
	thread->page_count = 0;
	for (size_t i = 0; i < reader->pages_read && i < GP_PYTHON_PAGES; i++)
		if (reader->is_page_used[i])
			thread->pages[thread->page_count++] = reader->page_addresses[i];
}

/* A walk mostly needs the pages of the thread's last one, which one system call reads. That also keeps two
 * walks close enough in time to find a short function in both. */
static void start_from_last_pages(struct walk *walk, const struct gp_python_thread *thread)
{
	struct gp_python_reader *reader = walk->reader;

	start_afresh(walk);
	for (size_t i = 0; i < thread->page_count; i++) {
		reader->page_addresses[i] = thread->pages[i];
		reader->is_page_used[i] = false;
		reader->to[i] = (struct iovec){ reader->pages[i], GP_PYTHON_PAGE_BYTES };
		reader->from[i] = (struct iovec){ (void *)(uintptr_t)thread->pages[i], GP_PYTHON_PAGE_BYTES };
	}
	if (thread->page_count &&
	    reader->port->read(reader->port->context, reader->to, reader->from, thread->page_count))
		reader->pages_read = thread->page_count;
}

static uint64_t innermost_frame(struct walk *walk, uint64_t state)
{
	const struct gp_python_layout *layout = walk->layout;

	if (layout->thread_frame)
		return peek(walk, state + layout->thread_frame);
	return peek(walk, peek(walk, state + layout->thread_cframe) + layout->cframe_frame);
}

/* Before 3.13 the kernel's id is absent, or stale after a fork, but the state points into its stack. */
static bool is_state_of(struct walk *walk, uint64_t state, const struct gp_python_thread *thread)
{
	const struct gp_python_layout *layout = walk->layout;

	if (thread->pthread)
		return peek(walk, state + layout->thread_id) == thread->pthread;
	if (!layout->thread_cframe)
		return peek(walk, state + layout->thread_native_id) == thread->tid;

	uint64_t cframe = peek(walk, state + layout->thread_cframe);

	return cframe - thread->stack_pointer + NEAR_BYTES / 16 < NEAR_BYTES;
}

static uint64_t first_interpreter(struct walk *walk)
{
	return peek(walk, walk->reader->target->runtime + walk->layout->runtime_interpreters);
}

/* New states go to the head of their interpreter's list. */
static uint64_t hash_newest_states(struct walk *walk)
{
	const struct gp_python_layout *layout = walk->layout;
	uint64_t words[3] = { 0 }, at = first_interpreter(walk);

	for (size_t seen = 0; at && seen < MOST_STATES;
	     seen++, at = peek(walk, at + layout->interpreter_next)) {
		words[1] = peek(walk, at + layout->interpreter_threads);
		words[2] = words[1] ? peek(walk, words[1] + layout->thread_serial) : 0;
		words[0] = gp_hash(words, sizeof(words));
	}
	return words[0];
}

static uint64_t distance_to_evaluator(struct walk *walk, uint64_t state,
				      const struct gp_python_thread *thread)
{
	if (thread->pthread || !walk->layout->thread_cframe)
		return 0;

	uint64_t cframe = peek(walk, state + walk->layout->thread_cframe);

	return cframe > thread->stack_pointer ? cframe - thread->stack_pointer
					      : thread->stack_pointer - cframe;
}

/* With subinterpreters a thread has several states, and one with frames is the better. Returns how many
 * states it has read. */
static size_t search(struct walk *walk, struct gp_python_thread *thread)
{
	const struct gp_python_layout *layout = walk->layout;
	uint64_t least = UINT64_MAX;
	size_t seen = 0;

	for (uint64_t interpreter = first_interpreter(walk); interpreter && seen++ < MOST_STATES;
	     interpreter = peek(walk, interpreter + layout->interpreter_next)) {
		for (uint64_t state = peek(walk, interpreter + layout->interpreter_threads);
		     state && least && seen++ < MOST_STATES;
		     state = peek(walk, state + layout->thread_next)) {
			if (!is_state_of(walk, state, thread))
				continue;

			uint64_t distance = innermost_frame(walk, state)
						    ? distance_to_evaluator(walk, state, thread)
						    : NEAR_BYTES;

			if (distance < least) {
				least = distance;
				thread->state = state;
			}
		}
	}
	return seen;
}

static bool has_frames(struct walk *walk, const struct gp_python_thread *thread)
{
	return thread->state && is_state_of(walk, thread->state, thread) &&
	       innermost_frame(walk, thread->state);
}

/* Threads without Python may be many, and must not go through all the states each time. */
static bool find_state(struct walk *walk, struct gp_python_thread *thread)
{
	if (has_frames(walk, thread))
		return true;
	start_afresh(walk);

	uint64_t newest = hash_newest_states(walk);

	if (newest != thread->newest_states)
		thread->misses = 0;
	thread->newest_states = newest;
	if (thread->misses++ >= SURE_MISSES && thread->misses % (thread->search_cost / 4 + 1))
		return false;
	thread->search_cost = (uint32_t)search(walk, thread);
	if (!has_frames(walk, thread))
		return false;
	thread->misses = 0;
	return true;
}

static void follow_links(struct walk *walk, uint64_t address)
{
	const struct gp_python_layout *layout = walk->layout;

	for (; address && walk->count < GP_PYTHON_MOST_FRAMES;
	     address = peek(walk, address + layout->frame_previous))
		walk->frames[walk->count++] = (struct gp_python_raw_frame){
			.address = address,
			.code = peek(walk, address + layout->frame_code) & ~(uint64_t)layout->code_tags,
			.instruction = peek(walk, address + layout->frame_instruction),
			.owner = (uint8_t)peek(walk, address + layout->frame_owner),
		};
}

/* From 3.12, each evaluator has a frame on its C stack, which its first Python frame links to. */
static bool anchor_at_entries(struct walk *walk)
{
	uint64_t anchor = 0;

	for (size_t i = walk->count; i--;) {
		struct gp_python_raw_frame *frame = &walk->frames[i];

		if (frame->owner >= walk->layout->entry_owner) {
			anchor = frame->address;
			frame->code = 0;
		}
		if (!(frame->anchor = anchor))
			return false;
	}
	return true;
}

/* In 3.11, each evaluator has a cframe, which names its innermost Python frame. */
static bool anchor_at_cframes(struct walk *walk, uint64_t cframe)
{
	const struct gp_python_layout *layout = walk->layout;
	size_t i = 0;

	for (size_t seen = 0; i < walk->count && seen < GP_PYTHON_MOST_FRAMES; seen++) {
		uint64_t outer = peek(walk, cframe + layout->cframe_previous);
		uint64_t end = peek(walk, outer + layout->cframe_frame);

		for (; i < walk->count && walk->frames[i].address != end; i++)
			walk->frames[i].anchor = cframe;
		if (i == walk->count)
			return !end;
		cframe = outer;
	}
	return !walk->count;
}

/* In 3.10, each executing frame has a cframe. Neither names the other, and they come and go a moment apart,
 * so they are counted from the outermost. */
static bool anchor_by_counting(struct walk *walk, uint64_t cframe, uint64_t root)
{
	size_t executing = 0, cframes = 0, first = 0;

	for (size_t i = 0; i < walk->count; i++)
		executing += walk->frames[i].owner == FRAME_EXECUTING;
	for (uint64_t at = cframe; at != root; at = peek(walk, at + walk->layout->cframe_previous))
		if (++cframes > executing + 1)
			return false;
	if (cframes < executing)
		return false;
	if (cframes > executing)
		cframe = peek(walk, cframe + walk->layout->cframe_previous);
	for (; first < walk->count && walk->frames[first].owner != FRAME_EXECUTING; first++)
		walk->frames[first].code = 0;
	for (size_t i = first; i < walk->count; i++) {
		walk->frames[i].anchor = cframe;
		if (walk->frames[i].owner == FRAME_EXECUTING)
			cframe = peek(walk, cframe + walk->layout->cframe_previous);
	}
	return true;
}

static bool walk_frames(struct walk *walk, uint64_t state)
{
	const struct gp_python_layout *layout = walk->layout;
	uint64_t cframe = layout->thread_cframe ? peek(walk, state + layout->thread_cframe) : 0;

	follow_links(walk, innermost_frame(walk, state));
	if (walk->count == GP_PYTHON_MOST_FRAMES)
		return false;
	return (layout->entry_owner   ? anchor_at_entries(walk)
		: layout->minor == 11 ? anchor_at_cframes(walk, cframe)
				      : anchor_by_counting(walk, cframe, state + layout->root_cframe)) &&
	       !walk->has_failed;
}

/* A frame that has just returned still links to where its caller was, which may be another's by now. So only
 * what a second walk finds too counts. Returns how many of the outermost frames that is. */
static size_t count_steady(const struct walk *first, const struct gp_python_thread *thread)
{
	struct walk second = { .reader = first->reader,
			       .layout = first->layout,
			       .frames = first->reader->walks[1] };
	size_t count = 0;

	start_from_last_pages(&second, thread);
	if (!walk_frames(&second, thread->state))
		return 0;
	while (count < first->count && count < second.count) {
		const struct gp_python_raw_frame *a = &first->frames[first->count - 1 - count];
		const struct gp_python_raw_frame *b = &second.frames[second.count - 1 - count];

		if (a->address != b->address || a->code != b->code || a->anchor != b->anchor)
			break;
		count++;
		if (a->code && a->instruction != b->instruction)
			break;
	}
	return count;
}

static enum gp_python_outcome read_once(struct gp_python_reader *reader, struct gp_python_thread *thread,
					struct gp_python_stack *stack)
{
	struct walk walk = { .reader = reader,
			     .layout = &reader->target->layout,
			     .frames = reader->walks[0] };

	start_from_last_pages(&walk, thread);
	thread->page_count = 0;
	if (!find_state(&walk, thread)) {
		if (!walk.has_failed)
			return GP_PYTHON_WHOLE;
		start_afresh(&walk);
		first_interpreter(&walk);
		return walk.has_failed ? GP_PYTHON_UNREADABLE : GP_PYTHON_TORN;
	}
	if (!walk_frames(&walk, thread->state))
		return walk.count == GP_PYTHON_MOST_FRAMES ? GP_PYTHON_TOO_DEEP : GP_PYTHON_TORN;
	remember_pages(reader, thread);

	size_t count = reader->port->thread_runs_on ? count_steady(&walk, thread) : walk.count;

	if (!count || !gp_python_identify(reader, walk.frames + walk.count - count, count, stack))
		return GP_PYTHON_TORN;
	return count < walk.count ? GP_PYTHON_MOVED : GP_PYTHON_WHOLE;
}

void gp_python_read(struct gp_python_reader *reader, const struct gp_python_target *target,
		    const struct gp_python_port *port, struct gp_python_thread *thread)
{
	struct gp_python_stack *stack = (struct gp_python_stack *)reader->stack;
	unsigned tries = port->thread_runs_on ? MOST_TRIES : 1;

	reader->target = target;
	reader->port = port;
	do {
		*stack = (struct gp_python_stack){ .stack_pointer = thread->stack_pointer };
		stack->outcome = read_once(reader, thread, stack);
	} while (stack->outcome == GP_PYTHON_TORN && --tries);
	if (stack->outcome > GP_PYTHON_MOVED)
		stack->count = 0;
	port->send(port->context, GP_MESSAGE_PYTHON_STACK, stack,
		   sizeof(*stack) + stack->count * sizeof(*stack->frames));
}
