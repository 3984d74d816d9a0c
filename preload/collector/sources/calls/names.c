/* The names that a host has given to its calls, ranges and kernels. */
#include "gp_demangle.h"
#include "gp_records.h"
#include "sources/calls/calls.h"

bool gp_calls_copy_name(const struct gp_calls_process *state, uint16_t name, char text[GP_CALL_NAME_BYTES])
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
	if (!gp_calls_copy_name(state, name, text))
		return 0;
	gp_id string = gp_writer_string(state->collector->writer, text);

	if (name < state->strings.count || gp_vec_extend(&state->strings, name + 1 - state->strings.count))
		state->strings.items[name] = string;
	return string;
}

static const char *kernel_name(const struct gp_shared_work *table, size_t name)
{
	static char text[GP_MAX_KERNEL_NAME_BYTES + 1], demangled[sizeof(text)];
	size_t start = name + sizeof(struct gp_kernel_name);

	if (!name || start >= GP_KERNEL_TEXT_BYTES)
		return NULL;
	size_t room_bytes = GP_KERNEL_TEXT_BYTES - start;
	size_t length =
		strnlen(table->text + start, room_bytes < sizeof(text) ? room_bytes : sizeof(text) - 1);

	memcpy(text, table->text + start, length);
	text[length] = '\0';
	return gp_demangle(text, demangled, sizeof(demangled));
}

gp_id gp_calls_work(struct gp_calls_process *state, uint32_t index)
{
	const struct gp_shared_work *table = &state->process->shared->calls.work;

	if (!index || index >= GP_WORK_LIMIT ||
	    (index >= state->works.count && !gp_vec_extend(&state->works, index + 1 - state->works.count)))
		return 0;
	if (state->works.items[index])
		return state->works.items[index];

	struct gp_work work = *(const volatile struct gp_work *)&table->works[index];
	struct gp_rec_work rec = { GP_ENTITY(work, WORK),
				   .entity.record.flags = work.is_captured ? GP_WORK_CAPTURED : 0,
				   .grid = { work.grid[0], work.grid[1], work.grid[2] },
				   .block = { work.block[0], work.block[1], work.block[2] },
				   .kind = work.kind,
				   .direction = work.direction,
				   .pinning = work.pinning,
				   .size_bits = work.size_bits };

	return state->works.items[index] =
		       gp_writer_work(state->collector->writer, &rec, kernel_name(table, work.name));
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

	return stub < GP_STUB_LIMIT && gp_calls_copy_name(state, shared->stub_names[stub], text) ? text
												 : NULL;
}

void gp_calls_find_gpu_wait(struct gp_collector *collector, struct gp_thread *thread, bool *is_found)
{
	const struct gp_calls_process *state = gp_calls_process(thread->process);
	char text[GP_CALL_NAME_BYTES];

	(void)collector;
	for (size_t i = 1; state && thread->shared && i <= GP_CALL_DEPTH; i++) {
		struct gp_open_call open =
			*(const volatile struct gp_open_call *)&thread->shared->calls.open[i];

		*is_found |= open.start && gp_calls_copy_name(state, open.inside.name, text) &&
			     gp_call_waits_for_gpu(text);
	}
}
