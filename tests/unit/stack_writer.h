/* Takes the place of the collector's writer, and turns what the unwinder gives it into text. */
#ifndef STACK_WRITER_H
#define STACK_WRITER_H
#include <stdio.h>

#include "gp_containers.h"
#include "unwind/sink.h"

struct written_function {
	uint64_t key; /* a hash of the name and flags */
	char *name;
	bool is_inlined;
};

struct written_frame {
	struct written_frame_key {
		gp_id caller;
		gp_id function;
	} key;
};

static GP_TABLE(struct written_function) written_functions;
static GP_TABLE(struct written_frame) written_frames;
static GP_VEC(struct gp_rec_sample) written_samples;

static gp_id write_module(void *unused, const char *path, const char *build_id, uint16_t flags)
{
	(void)unused, (void)path, (void)build_id, (void)flags;
	return 1;
}

static gp_id write_function(void *unused, const char *name, gp_id module, uint64_t address, uint16_t flags)
{
	struct written_function *function =
		gp_table_get(&written_functions, &(uint64_t){ gp_hash(name, strlen(name)) + flags });

	(void)unused, (void)module, (void)address;
	function->is_inlined = flags & GP_FUNCTION_INLINED;
	if (!function->name)
		function->name = strdup(name);
	return (gp_id)(function - written_functions.items) + 1;
}

static gp_id write_frame(void *unused, gp_id caller, gp_id function)
{
	const struct written_frame *frame =
		gp_table_get(&written_frames, &(struct written_frame_key){ caller, function });

	(void)unused;
	return (gp_id)(frame - written_frames.items) + 1;
}

static void write_sample(void *unused, const struct gp_rec_sample *sample)
{
	(void)unused;
	*gp_vec_push(&written_samples) = *sample;
}

static gp_id write_function_at(void *unused, gp_id function, const char *file, uint32_t line)
{
	(void)unused, (void)file, (void)line;
	return function;
}

static void write_note(void *unused, const char *code, const char *message)
{
	(void)unused, (void)code, (void)message;
}

static const struct gp_stack_sink text_sink = { NULL,	      write_module,	 write_function, write_frame,
						write_sample, write_function_at, write_note };

/* "leaf<caller<root<", without inlined functions; valid until the next call. */
static inline const char *stack_text(gp_id stack)
{
	static char text[1 << 16];
	size_t length = 0;

	for (text[0] = '\0'; stack && length < sizeof(text);
	     stack = written_frames.items[stack - 1].key.caller) {
		const struct written_function *function =
			&written_functions.items[written_frames.items[stack - 1].key.function - 1];

		if (!function->is_inlined)
			length +=
				(size_t)snprintf(text + length, sizeof(text) - length, "%s<", function->name);
	}
	return text;
}

#endif
