/* The names that a host has given to its calls and ranges. */
#include "gp_records.h"
#include "sources/calls/calls.h"

static bool copy_name(const struct gp_calls_process *state, uint16_t name, char text[GP_CALL_NAME_BYTES])
{
	const struct gp_name_table *table = &state->process->shared->calls.names;

	if (!name || name >= GP_CALL_NAME_LIMIT)
		return false;
	/* Pairs with the store in the host's names.c. */
	uint32_t end = atomic_load(&table->ends[name]);
	size_t length = *(const volatile uint8_t *)&table->lengths[name];

	if (end <= length || end > GP_CALL_TEXT_BYTES)
		return false;
	memcpy(text, table->text + end - 1 - length, length);
	text[length] = '\0';
	return true;
}

gp_id gp_calls_string(struct gp_calls_process *state, uint16_t name)
{
	char text[GP_CALL_NAME_BYTES];

	if (name < state->strings.count && state->strings.items[name])
		return state->strings.items[name];
	if (!copy_name(state, name, text))
		return 0;
	gp_id string = gp_writer_string(state->collector->writer, text);

	if (name < state->strings.count || gp_vec_extend(&state->strings, name + 1 - state->strings.count))
		state->strings.items[name] = string;
	return string;
}

/* context is the process. */
const char *gp_calls_name_hook(void *context, uint64_t address, const char *symbol)
{
	static char text[GP_CALL_NAME_BYTES];
	const struct gp_calls_process *state = gp_calls_process(context);

	(void)symbol;
	if (!state)
		return NULL;
	const struct gp_shared_process_calls *shared = &state->process->shared->calls;
	uint64_t stub = (address - shared->stubs_address) / GP_STUB_BYTES;

	return stub < GP_STUB_LIMIT && copy_name(state, shared->stub_names[stub], text) ? text : NULL;
}

void gp_calls_find_gpu_wait(struct gp_collector *collector, struct gp_thread *thread, bool *is_found)
{
	const struct gp_calls_process *state = gp_calls_process(thread->process);
	char text[GP_CALL_NAME_BYTES];

	(void)collector;
	for (size_t i = 1; state && thread->shared && i <= GP_CALL_DEPTH; i++) {
		struct gp_open_call open =
			*(const volatile struct gp_open_call *)&thread->shared->calls.open[i];

		*is_found |=
			open.start && copy_name(state, open.inside.name, text) && gp_call_waits_for_gpu(text);
	}
}
