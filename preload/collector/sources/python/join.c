/* Puts each Python frame under the native frame of the evaluator that runs it. */
#include "sources/python/python.h"
#include "unwind/processor.h"

#define UNKNOWN_FRAMES "[python]"

struct join {
	struct gp_python_process *state;
	struct gp_python *python;
	const struct gp_native_stack *native;
	bool has_python;
	bool ends_in_doubt;
};

/* function is 0 for frames that are in doubt. */
static void add(struct join *join, size_t caller, gp_id function)
{
	if (!function && join->ends_in_doubt)
		return;

	struct gp_interpreted_frame *frame = gp_vec_push(&join->python->joined);

	join->has_python |= function != 0;
	join->ends_in_doubt = !function;
	if (!function)
		function = gp_writer_function(join->state->collector->writer, UNKNOWN_FRAMES, 0, 0,
					      GP_FUNCTION_LABEL);
	if (frame)
		*frame = (struct gp_interpreted_frame){ (uint32_t)caller, function };
}

static gp_id function_of(struct gp_codes *codes, const struct gp_python_frame *frame)
{
	uint32_t code = gp_codes_find(codes, frame);

	return code ? gp_codes_function(codes, code, (uint32_t)frame->offset) : 0;
}

static uint64_t low_of(const struct gp_native_stack *native, size_t index)
{
	return index ? native->frames.items[index - 1].cfa
		     : native->capture->registers->value[GP_REGISTER_SP];
}

static bool holds(const struct gp_native_stack *native, size_t index, uint64_t anchor)
{
	return low_of(native, index) <= anchor && anchor < native->frames.items[index].cfa;
}

static bool is_beyond(const struct gp_native_stack *native, uint64_t anchor)
{
	size_t last = native->frames.count - 1;

	return !native->is_whole && anchor >= low_of(native, last) && !holds(native, last, anchor);
}

/* For frames that were read while the thread stood where it was captured. */
static void join_exactly(struct join *join, const struct gp_python_stack *stack)
{
	const struct gp_native_stack *native = join->native;
	size_t caller = native->frames.count;

	for (size_t i = stack->count; i--;) {
		uint64_t anchor = stack->frames[i].anchor;
		size_t found = 0;

		while (found < caller && !holds(native, found, anchor))
			found++;
		/* Those on another stack, such as a coroutine's callers, have no place in this one. */
		if (found == caller && !(caller < native->frames.count ? holds(native, caller, anchor)
								       : is_beyond(native, anchor)))
			continue;
		caller = found;
		add(join, caller, function_of(&join->state->codes, &stack->frames[i]));
	}
}

static bool is_interpreters(const struct join *join, size_t index)
{
	const struct gp_interpreter *interpreter = &join->state->interpreter;
	uint64_t address = join->native->frames.items[index].address;

	return address >= interpreter->code_start && address < interpreter->code_end;
}

static bool is_surely_evaluator(const struct join *join, size_t index)
{
	const struct gp_interpreter *interpreter = &join->state->interpreter;
	uint64_t address = join->native->frames.items[index].address;

	return address >= interpreter->evaluator_start && address < interpreter->evaluator_end;
}

/* Its cold part has no symbol in a stripped file, but has the same size of frame. */
static bool may_be_evaluator(const struct join *join, size_t index)
{
	const struct gp_frame *frame = &join->native->frames.items[index];
	uint64_t size_bytes = frame->cfa - low_of(join->native, index);

	if (!frame->cfa || !size_bytes || !is_interpreters(join, index))
		return false;
	if (!is_surely_evaluator(join, index))
		return size_bytes == join->state->evaluator_frame_bytes;
	if (index)
		join->state->evaluator_frame_bytes = size_bytes;
	return true;
}

static bool has_evaluator(const struct join *join)
{
	for (size_t i = 0; i < join->native->frames.count; i++)
		if (may_be_evaluator(join, i))
			return true;
	return false;
}

/* Where the sample itself tells nothing: adds the frames with anchors in a range that have long stood still,
 * and then a mark for the rest. */
static void add_steady(struct join *join, size_t caller, const struct gp_python_thread_state *thread,
		       uint64_t low, uint64_t high)
{
	const struct gp_python_stack *stack = thread->after.stack;
	size_t shared = SIZE_MAX;

	for (size_t i = 0; i < GP_COUNT(thread->shared); i++)
		shared = thread->shared[i] < shared ? thread->shared[i] : shared;
	for (size_t depth = 0; depth < stack->count; depth++) {
		struct gp_python_frame frame = stack->frames[stack->count - 1 - depth];
		uint32_t code = gp_codes_find(&join->state->codes, &frame);

		if (frame.anchor >= high)
			continue;
		if (frame.anchor < low)
			break;
		if (code && shared > 2 * depth)
			add(join, caller,
			    gp_codes_function(&join->state->codes, code,
					      shared > 2 * depth + 1 ? (uint32_t)frame.offset
								     : GP_NO_OFFSET));
		if (!code || shared <= 2 * depth + 1) {
			add(join, caller, 0);
			break;
		}
	}
}

static bool calls_only_interpreter(const struct join *join, size_t index)
{
	if (join->native->capture->kernel_count)
		return false;
	while (index--)
		if (!is_interpreters(join, index) || is_surely_evaluator(join, index))
			return false;
	return true;
}

static bool join_evaluator(struct join *join, size_t index, const struct gp_python_thread_state *thread)
{
	const struct gp_capture *capture = join->native->capture;
	uint64_t registers[GP_REGISTER_COUNT];
	struct gp_python_evidence evidence = { .low = low_of(join->native, index),
					       .high = join->native->frames.items[index].cfa,
					       .registers = registers,
					       .is_surely_evaluator = is_surely_evaluator(join, index),
					       .scratch = index ? NULL : capture->registers->value,
					       .return_address =
						       index ? join->native->frames.items[index].address : 0,
					       .calls_only_interpreter =
						       calls_only_interpreter(join, index) };
	struct gp_python_moment moment = { capture->time_ns, thread->before.number, thread->after.number,
					   capture->time_ns - thread->before.time_ns <
						   thread->after.time_ns - capture->time_ns };
	uint64_t into = evidence.low - capture->registers->value[GP_REGISTER_SP];

	for (unsigned i = 0; i < GP_REGISTER_COUNT; i++)
		if (gp_processor_preserved_registers >> i & 1)
			registers[evidence.register_count++] = join->native->registers[index].value[i];
	if (into % 8 == 0 && into < capture->stack_bytes &&
	    evidence.high - evidence.low <= capture->stack_bytes - into) {
		evidence.words = (const uint64_t *)capture->stack + into / 8;
		evidence.word_count = (evidence.high - evidence.low) / 8;
	}
	if (!gp_python_sightings_match(&join->state->sightings, &evidence, &moment, &join->python->functions))
		return false;
	if (!join->python->functions.items[0])
		add_steady(join, index, thread, evidence.low, evidence.high);
	gp_each(function, &join->python->functions)
		add(join, index, *function);
	return true;
}

/* For a perf sample, whose thread ran on before anyone could look. */
static void join_by_evidence(struct join *join, const struct gp_python_thread_state *thread)
{
	const struct gp_native_stack *native = join->native;
	size_t count = native->frames.count;
	uint64_t end = native->frames.items[count - 1].cfa ? native->frames.items[count - 1].cfa
							   : low_of(native, count - 1);

	if (!native->is_whole)
		add_steady(join, count, thread, end, UINT64_MAX);
	for (size_t i = count; i--;) {
		if (!may_be_evaluator(join, i) || join_evaluator(join, i, thread) ||
		    !is_surely_evaluator(join, i))
			continue;
		add_steady(join, i, thread, low_of(native, i), native->frames.items[i].cfa);
		add(join, i, 0);
	}
}

static struct gp_python_stack *take_sent(struct gp_python_thread_state *thread,
					 const struct gp_capture *capture)
{
	for (size_t i = 0; thread && capture->time_ns && i < GP_COUNT(thread->sent); i++) {
		struct gp_python_stack *stack = thread->sent[i];

		if (stack && stack->stack_pointer == capture->registers->value[GP_REGISTER_SP]) {
			thread->sent[i] = NULL;
			return stack;
		}
	}
	return NULL;
}

static void join_from_outside(struct join *join)
{
	const struct gp_capture *capture = join->native->capture;

	if ((capture->time_ns && join->state->collector->run->level <= GP_LEVEL_TIMER) ||
	    (!has_evaluator(join) && join->native->is_whole))
		return;
	gp_snapshots_surround(join->state, capture->tid, capture);

	const struct gp_python_thread_state *thread = gp_table_find(&join->state->threads, &capture->tid);

	if (!thread || !thread->after.stack)
		return;
	if (capture->time_ns)
		join_by_evidence(join, thread);
	else if (thread->after.stack->outcome == GP_PYTHON_WHOLE)
		join_exactly(join, thread->after.stack);
}

struct gp_interpreted_frames gp_python_join(void *context, const struct gp_native_stack *stack)
{
	struct gp_python_process *state = context;
	struct join join = { .state = state, .python = gp_python_of(state->collector), .native = stack };
	struct gp_python_stack *sent =
		take_sent(gp_table_find(&state->threads, &stack->capture->tid), stack->capture);

	join.python->joined.count = 0;
	if (sent)
		join_exactly(&join, sent);
	else
		join_from_outside(&join);
	free(sent);
	return (struct gp_interpreted_frames){ join.python->joined.items,
					       join.has_python ? join.python->joined.count : 0 };
}
