#include "calls/nesting.h"

#include "calls/entries.h"
#include "calls/phase_marks.h"

static struct gp_call_key key_of(const struct gp_open_call *open)
{
	uint8_t kind = GP_KEY_CALL | gp_entries[open->inside.stub % GP_STUB_LIMIT].nature.class;

	if (open->request.head)
		return open->request;
	return (struct gp_call_key){ .head = gp_key_head(open->inside, kind, GP_DEVICE_NONE) };
}

/* The phase that a call belongs to lasts until it is left. A poll that is left has no answer. */
static void move_marks(const struct gp_open_call *open, uint64_t start)
{
	struct gp_shared_thread *thread = gp_host_current;
	unsigned traits = gp_entries[open->inside.stub % GP_STUB_LIMIT].nature.traits;
	bool is_work = thread->calls.is_in_steady || thread->calls.holds_first_work;
	struct gp_finished_call call = { .start = start, .end = gp_tick(&thread->calls) };

	if (!open->request.head && !(traits & GP_TRAIT_POLLS) && (is_work || !(traits & GP_TRAIT_SUBMITS)))
		gp_phase_marks_move(thread, traits, &call);
}

/* is_seen says that the call is being left just now. */
static void abandon(gp_thread_calls *calls, struct gp_open_call *open, bool is_seen)
{
	struct gp_finished_call call = { .key = key_of(open), .start = open->start, .end = open->start };

	if (open->inside.decodes_memory && !gp_nesting_around(open).decodes_memory)
		atomic_fetch_or(&calls->process->troubles, GP_TROUBLE_MEMORY_ABANDONED);
	call.key.record_flags = GP_TALLY_ABANDONED;
	if (call.start)
		gp_tally_carefully(calls, &call);
	if (call.start && is_seen)
		move_marks(open, call.start);
	open->start = 0;
	open->request.head = 0;
	gp_nesting_end(open);
}

static void abandon_from(gp_thread_calls *calls, size_t depth, bool is_seen)
{
	for (size_t i = GP_CALL_DEPTH; i >= depth; i--)
		if (calls->open[i].frame)
			abandon(calls, &calls->open[i], is_seen);
	if (depth == 1)
		calls->holds_first_work = false;
}

static size_t depth_of(const gp_thread_calls *calls)
{
	size_t depth = 0;

	while (depth < GP_CALL_DEPTH && calls->open[depth + 1].frame)
		depth++;
	return depth;
}

/* How many of the open calls go on around the code at place. */
static size_t depth_at(const gp_thread_calls *calls, uintptr_t place)
{
	size_t depth = depth_of(calls);

	while (depth && !gp_stack_is_within(calls->open[depth].frame, place))
		depth--;
	return depth;
}

/* A hook that was left may have been writing. */
static void mend(gp_thread_calls *calls, uintptr_t place)
{
	gp_host_mend_ring(place);
	gp_tally_mend(calls, place);
}

struct gp_open_call *gp_nesting_find_carefully(gp_thread_calls *calls, uintptr_t frame,
					       struct gp_spare_call *spare)
{
	size_t depth = depth_at(calls, frame);

	if (depth == GP_CALL_DEPTH) {
		*spare = (struct gp_spare_call){ .around = calls->open[depth] };
		return &spare->open;
	}
	mend(calls, frame);
	abandon_from(calls, depth + 1, false);
	return &calls->open[depth + 1];
}

bool gp_nesting_resume(const struct gp_shared_thread *thread, struct gp_open_call *open, uintptr_t frame,
		       struct gp_finished_call call)
{
	/* In the child of a fork, that memory reads as zeros, and the call is the parent's to count. */
	struct gp_shared_thread *current = thread->calls.process ? gp_calls_thread() : NULL;

	call.key.record_flags |= GP_TALLY_RESUMED;
	if (current)
		gp_tally_carefully(&current->calls, &call);
	if (current == thread && open->frame == frame) {
		open->request.head = 0;
		gp_nesting_end(open);
	}
	return current == thread;
}

union gp_inside gp_nesting_innermost(const gp_thread_calls *calls)
{
	return calls->open[depth_of(calls)].inside;
}

static gp_thread_calls *calls_if_any(void)
{
	return gp_host_current && gp_host_current->calls.process ? &gp_host_current->calls : NULL;
}

void gp_nesting_jump(uintptr_t target)
{
	gp_thread_calls *calls = calls_if_any();

	if (!calls) {
		gp_host_mend_ring(target);
		return;
	}
	mend(calls, target);
	/* What lies below the jump itself is another stack, however near. */
	if (depth_of(calls))
		abandon_from(calls,
			     gp_stack_is_within(GP_OWN_FRAME(), target) ? 1 : depth_at(calls, target) + 1,
			     true);
}

void gp_nesting_unwind(void)
{
	gp_thread_calls *calls = calls_if_any();
	size_t depth = calls ? depth_of(calls) : 0;

	while (depth && calls->open[depth].request.head)
		depth--;
	if (!depth)
		return;
	mend(calls, calls->open[depth].frame);
	abandon_from(calls, depth, true);
}

void gp_nesting_end_thread(void)
{
	gp_thread_calls *calls = calls_if_any();

	if (calls)
		abandon_from(calls, 1, false);
}

void gp_nesting_restore(gp_thread_calls *calls, const struct gp_open_call kept[GP_CALL_DEPTH])
{
	for (size_t i = depth_of(calls); i < GP_CALL_DEPTH && kept[i].frame; i++) {
		gp_nesting_claim(&calls->open[i + 1], kept[i].frame, kept[i].inside);
		calls->open[i + 1].request = kept[i].request;
	}
}
