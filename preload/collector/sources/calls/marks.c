/* Copies the phase marks, and what each thread is inside, from the shared memory to the records. */
#include "sources/calls/calls.h"

uint64_t gp_calls_time_ns(const struct gp_calls_process *state, uint64_t tick)
{
	if (tick && tick == state->first_work.tick)
		return state->first_work.time_ns;
	if (tick && tick == state->first_call.tick)
		return state->first_call.time_ns;
	return gp_ticks_time_ns(&gp_calls_of(state->collector)->ticks, tick);
}

static uint64_t follow_mark(const struct gp_calls_process *state, struct gp_mark *mark, uint64_t tick)
{
	if (tick != mark->tick)
		*mark = (struct gp_mark){ tick, tick ? gp_calls_time_ns(state, tick) : 0 };
	return mark->time_ns;
}

static void raise_mark(const struct gp_calls_process *state, uint64_t *mark_ns, uint64_t tick)
{
	uint64_t time_ns = tick ? gp_calls_time_ns(state, tick) : 0;

	*mark_ns = time_ns > *mark_ns ? time_ns : *mark_ns;
}

void gp_marks_read_process(struct gp_calls_process *state)
{
	const struct gp_shared_process_calls *shared = &state->process->shared->calls;
	struct gp_rec_process *rec = &state->process->rec;
	uint64_t first_call_ns = follow_mark(state, &state->first_call, atomic_load(&shared->first_call));
	uint64_t first_work_ns = follow_mark(state, &state->first_work, atomic_load(&shared->first_work));

	rec->first_call_ns = state->earlier_first_call_ns ? state->earlier_first_call_ns : first_call_ns;
	rec->first_work_ns = state->earlier_first_work_ns ? state->earlier_first_work_ns : first_work_ns;
	if (!rec->profiler_start_ns)
		raise_mark(state, &rec->profiler_start_ns, atomic_load(&shared->profiler_start));
	raise_mark(state, &rec->profiler_stop_ns, atomic_load(&shared->profiler_stop));
	raise_mark(state, &rec->context_end_ns, atomic_load(&shared->context_end));
	/* An exit handler may go on to call exec. */
	rec->exit_call_ns = 0;
	raise_mark(state, &rec->exit_call_ns, atomic_load(&shared->exit_call));
}

void gp_marks_read_thread(struct gp_calls_process *state, const struct gp_thread *thread)
{
	const volatile struct gp_shared_thread_calls *shared = &thread->shared->calls;

	raise_mark(state, &state->process->rec.last_setup_ns, shared->last_setup);
	raise_mark(state, &state->process->rec.last_work_ns, shared->last_work);
	raise_mark(state, &state->process->rec.last_work_ns, shared->last_pending);
}

void gp_marks_read_inside(struct gp_calls_process *state, struct gp_thread *thread)
{
	const volatile struct gp_shared_thread_calls *shared = &thread->shared->calls;
	union gp_inside inside = { 0 };
	struct gp_call_key request = { 0 };
	uint64_t call_start = 0, request_start = 0;
	struct gp_rec_thread *rec = &thread->rec;

	for (size_t i = 1; i <= GP_CALL_DEPTH && shared->open[i].frame; i++) {
		struct gp_open_call open = shared->open[i];

		if (open.start && open.request.head) {
			request = open.request;
			request_start = open.start;
		} else if (open.start) {
			inside = open.inside;
			call_start = open.start;
		}
	}
	rec->call = gp_calls_string(state, inside.name);
	rec->outer_call = rec->call ? gp_calls_string(state, inside.outer) : 0;
	rec->call_start_ns = rec->call ? gp_calls_time_ns(state, call_start) : 0;
	rec->request = (struct gp_request){ 0 };
	rec->request_start_ns = 0;
	if (!request_start || request.kind != GP_KEY_IOCTL || request.family > GP_DEVICE_MALI)
		return;
	rec->request =
		(struct gp_request){ request.family, request.request_flags, request.number, request.detail };
	rec->request_start_ns = gp_calls_time_ns(state, request_start);
}

unsigned gp_marks_passed(const struct gp_process *process, uint64_t time_ns)
{
	const struct gp_rec_process *rec = &process->rec;
	const uint64_t marks[] = { rec->first_work_ns ? rec->first_work_ns : rec->last_setup_ns,
				   rec->last_work_ns, rec->profiler_start_ns, rec->profiler_stop_ns,
				   rec->last_code_ns };
	unsigned passed = 0;

	for (size_t i = 0; i < GP_COUNT(marks); i++)
		passed += marks[i] && time_ns >= marks[i];
	return passed;
}
