/* Keeps each thread's Python stacks until the captures that they belong to come. */
#include "sources/python/python.h"

static struct gp_python_stack *copy_stack(const struct gp_python_stack *stack, size_t size_bytes)
{
	if (size_bytes < sizeof(*stack) || stack->outcome >= GP_PYTHON_OUTCOME_COUNT ||
	    stack->count > GP_PYTHON_MOST_FRAMES ||
	    size_bytes != sizeof(*stack) + stack->count * sizeof(*stack->frames))
		return NULL;

	struct gp_python_stack *copy = malloc(size_bytes);

	return copy ? memcpy(copy, stack, size_bytes) : NULL;
}

void gp_snapshots_take_sent(struct gp_python_process *state, pid_t tid, const struct gp_python_stack *stack,
			    size_t size_bytes)
{
	struct gp_python_thread_state *thread = gp_table_get(&state->threads, &tid);

	if (!thread)
		return;
	if (thread->sent[0]) {
		free(thread->sent[1]);
		thread->sent[1] = thread->sent[0];
	}
	thread->sent[0] = copy_stack(stack, size_bytes);
	if (thread->sent[0])
		state->outcomes[stack->outcome]++;
}

static void take_letter(struct gp_python_process *state, const struct gp_letter *letter)
{
	if (letter->type == GP_MESSAGE_PYTHON_CODE) {
		gp_codes_add(&state->codes, (const void *)letter->body, letter->size_bytes);
		return;
	}

	struct gp_python_thread_state *thread = gp_table_get(&state->threads, &letter->tid);
	struct gp_python_stack *stack =
		thread ? copy_stack((const void *)letter->body, letter->size_bytes) : NULL;
	struct gp_snapshot *snapshot = stack ? gp_vec_push(&thread->waiting) : NULL;

	if (snapshot)
		*snapshot = (struct gp_snapshot){ .time_ns = letter->time_ns, .stack = stack };
	else
		free(stack);
}

static void collect(struct gp_python_process *state)
{
	struct gp_python *python = gp_python_of(state->collector);

	gp_python_watch_collect(&python->watch, (pid_t)state->process->rec.pid, &python->letters);
	for (size_t at = 0; at < python->letters.count;) {
		const struct gp_letter *letter = (const void *)&python->letters.items[at];

		take_letter(state, letter);
		at += (sizeof(*letter) + letter->size_bytes) / sizeof(uint64_t);
	}
}

static size_t count_shared(const struct gp_python_stack *before, const struct gp_python_stack *after)
{
	size_t shared = 0;

	for (size_t i = before ? before->count : 0, j = after->count; i-- && j-- && shared % 2 == 0;) {
		const struct gp_python_frame *a = &before->frames[i], *b = &after->frames[j];

		if (a->anchor != b->anchor || a->address != b->address || a->code != b->code)
			break;
		shared += a->offset == b->offset ? 2 : 1;
	}
	return shared;
}

static void advance(struct gp_python_process *state, struct gp_python_thread_state *thread, uint64_t time_ns)
{
	size_t used = 0;

	for (; used < thread->waiting.count && thread->after.time_ns < time_ns; used++) {
		free(thread->before.stack);
		thread->before = thread->after;
		thread->after = thread->waiting.items[used];
		state->outcomes[thread->after.stack->outcome]++;
		memmove(thread->shared + 1, thread->shared, sizeof(thread->shared) - sizeof(*thread->shared));
		thread->shared[0] = count_shared(thread->before.stack, thread->after.stack);
		thread->after.number = gp_python_sightings_add(&state->sightings, thread->after.stack,
							       thread->before.number);
	}
	thread->waiting.count -= used;
	if (used)
		memmove(thread->waiting.items, thread->waiting.items + used,
			thread->waiting.count * sizeof(struct gp_snapshot));
}

static bool has_reached(struct gp_python_process *state, pid_t tid, uint64_t time_ns)
{
	struct gp_python_thread_state *thread = gp_table_find(&state->threads, &tid);

	if (thread)
		advance(state, thread, time_ns);
	return thread && thread->after.time_ns >= time_ns;
}

void gp_snapshots_surround(struct gp_python_process *state, pid_t tid, const struct gp_capture *capture)
{
	struct gp_sampled_thread sampled = { (pid_t)state->process->rec.pid, tid,
					     capture->registers->value[GP_REGISTER_SP] };
	uint64_t time_ns = capture->time_ns ? capture->time_ns : gp_now_ns();

	if (has_reached(state, tid, time_ns))
		return;
	collect(state);
	if (has_reached(state, tid, time_ns))
		return;
	gp_python_watch_look(&gp_python_of(state->collector)->watch, &sampled);
	collect(state);
	has_reached(state, tid, time_ns);
}

void gp_snapshots_catch_up(struct gp_python_process *state, uint64_t time_ns)
{
	collect(state);
	gp_each(thread, &state->threads)
		advance(state, thread, time_ns);
}

void gp_snapshots_free(struct gp_python_thread_state *thread)
{
	gp_each(snapshot, &thread->waiting)
		free(snapshot->stack);
	gp_vec_free(&thread->waiting);
	free(thread->before.stack);
	free(thread->after.stack);
	free(thread->sent[0]);
	free(thread->sent[1]);
}
