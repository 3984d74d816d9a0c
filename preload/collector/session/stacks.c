/* Connects the unwinder to the writer. */
#include "session/upkeep.h"

static gp_id write_module(void *writer, const char *path, const char *build_id, uint16_t flags)
{
	return gp_writer_module(writer, path, build_id, flags);
}

static gp_id write_function(void *writer, const char *name, gp_id module, uint64_t address, uint16_t flags)
{
	return gp_writer_function(writer, name, module, address, flags);
}

static gp_id write_frame(void *writer, gp_id caller, gp_id function)
{
	return gp_writer_frame(writer, caller, function);
}

static void write_sample(void *writer, const struct gp_rec_sample *sample)
{
	gp_writer_put(writer, sample->cpu, &sample->record);
}

static gp_id write_function_at(void *writer, gp_id function, const char *file, uint32_t line)
{
	return gp_writer_function_at(writer, function, file, line);
}

static void write_note(void *writer, const char *code, const char *message)
{
	gp_writer_note(writer, code, message);
}

static void keep_stack(void *writer, gp_id stack)
{
	gp_writer_keep_stack(writer, stack);
}

void gp_collector_sweep_stacks(struct gp_collector *collector)
{
	if (!gp_writer_has_many_stacks(collector->writer))
		return;
	gp_unwinder_keep_stacks(collector->unwinder, keep_stack);
	GP_TELL_SOURCES(keep_stacks, collector);
	gp_writer_sweep_stacks(collector->writer);
}

int gp_collector_open_unwinder(struct gp_collector *collector)
{
	struct gp_stack_sink sink = { collector->writer, write_module,	    write_function, write_frame,
				      write_sample,	 write_function_at, write_note };

	return gp_unwinder_open(&collector->unwinder, &sink);
}
