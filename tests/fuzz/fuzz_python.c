/* A sound interpreter of any version, which the input then damages, before it is read and while it is. */
#include "gp_python.h"
#include "gp_registers.h"
#include "sources/python/sightings.h"

#define BASE 0x10000U
#define DEPTH 3U
#define POKE_BYTES 6

enum address {
	RUNTIME = BASE,
	INTERPRETER = BASE + 0x1000,
	STATE = BASE + 0x3000,
	C_STACK = BASE + 0x4000,
	FRAMES = BASE + 0x5000,
	CODES = BASE + 0x6000,
	OBJECTS = BASE + 0x7000,
	END = BASE + 0x8000
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

static const struct {
	struct gp_python_layout layout, entries;
	uint16_t free_threaded_entry;
} versions[] = {
#include "sources/python/layouts.inc"
};

static uint8_t memory[END - BASE];
static GP_VEC(uint64_t) fields;
static const uint8_t *pokes;
static size_t poke_count;
static struct gp_codes codes;
static struct gp_python_sightings sightings;
static struct gp_python_moment moment;
static size_t frames_named;

gp_id gp_writer_function(struct gp_writer *writer, const char *name, gp_id module, uint64_t address,
			 uint16_t flags)
{
	(void)writer, (void)module, (void)address, (void)flags;
	return (gp_id)strlen(name) + 1;
}

gp_id gp_writer_function_at(struct gp_writer *writer, gp_id function, const char *file, uint32_t line)
{
	(void)writer;
	return (function + (gp_id)strlen(file) + line) | 1U << 31;
}

static void put(uint64_t address, uint64_t value, size_t size_bytes)
{
	memcpy(memory + (address - BASE), &value, size_bytes);
	*gp_vec_push(&fields) = address;
}

static void put_code(const struct gp_python_target *target, uint64_t code, uint64_t text)
{
	const struct gp_python_layout *layout = &target->layout;
	uint64_t bytes = text + 0x100;

	put(code, 1, 8);
	put(code + layout->object_type, target->code_type, 8);
	put(code + layout->object_size, 16, 8);
	put(code + layout->code_name, text, 8);
	put(code + layout->code_file, text, 8);
	put(code + layout->code_lines, bytes, 8);
	put(code + layout->code_first_line, 7, 4);
	put(code + layout->code_bytecode, bytes, 8);
	put(text + layout->object_type, target->text_type, 8);
	put(text + layout->text_length, 4, 8);
	put(text + layout->text_state,
	    layout->text_width_unit | layout->text_is_compact | layout->text_is_ascii, 4);
	put(text + layout->text_ascii_data, 0x656d616e, 8);
	put(bytes + layout->object_type, target->bytes_type, 8);
	put(bytes + layout->object_size, 8, 8);
	put(bytes + layout->bytes_data, 0x0187024ef701d902, 8);
}

/* Frame 0 is the innermost. All are one evaluator's, but in 3.10. */
static void build(const struct gp_python_target *target)
{
	const struct gp_python_layout *layout = &target->layout;

	memset(memory, 0, sizeof(memory));
	fields.count = 0;
	put(RUNTIME + layout->runtime_interpreters, INTERPRETER, 8);
	put(INTERPRETER + layout->interpreter_next, 0, 8);
	put(INTERPRETER + layout->interpreter_threads, STATE, 8);
	put(STATE + layout->thread_next, 0, 8);
	put(STATE + layout->thread_id, 1, 8);
	put(STATE + layout->thread_native_id, 1, 8);
	put(STATE + layout->thread_cframe, C_STACK, 8);
	put(layout->thread_frame ? STATE + layout->thread_frame : C_STACK + layout->cframe_frame, FRAMES, 8);
	for (uint64_t i = 0; i < DEPTH; i++) {
		uint64_t frame = FRAMES + i * 0x100, code = CODES + i * 0x200, cframe = C_STACK + i * 0x100;
		uint64_t entry = layout->entry_owner ? C_STACK + 0x800 : 0;

		if (layout->cframe_previous)
			put(cframe + layout->cframe_previous,
			    i + 1 < DEPTH ? cframe + 0x100 : STATE + (uint64_t)layout->root_cframe, 8);
		put(frame + layout->frame_previous, i + 1 < DEPTH ? frame + 0x100 : entry, 8);
		put(frame + layout->frame_code, code, 8);
		put(frame + layout->frame_instruction,
		    layout->minor == 10 ? 1 : code + layout->code_bytecode + 2, layout->minor == 10 ? 4 : 8);
		put(frame + layout->frame_owner, 0, 1);
		put_code(target, code, OBJECTS + i * 0x200);
	}
	put(C_STACK + 0x800 + layout->frame_owner, layout->entry_owner, 1);
}

/* A field, a kind of value and the value. Random words would nearly all be unreadable addresses. */
static void poke(void)
{
	if (!poke_count)
		return;

	const uint8_t *at = pokes + --poke_count * POKE_BYTES;
	uint64_t address = fields.items[at[0] % fields.count], value = 0;

	memcpy(&value, at + 2, POKE_BYTES - 2);
	if (at[1] % 4 == 1)
		value = BASE + value % sizeof(memory);
	if (at[1] % 4 == 2)
		value = fields.items[value % fields.count] & ~UINT64_C(0xff);
	if (at[1] % 4 == 3)
		value = -value;
	memcpy(memory + (address - BASE), &value, sizeof(value));
}

static bool read_memory(void *context, const struct iovec *to, const struct iovec *from, size_t count)
{
	if (*(const bool *)context)
		poke();
	for (size_t i = 0; i < count; i++) {
		uint64_t address = (uintptr_t)from[i].iov_base;

		if (address % 8 || to[i].iov_len % 8 || to[i].iov_len != from[i].iov_len)
			abort();
		if (address < BASE || address >= END || to[i].iov_len > END - address)
			return false;
		memcpy(to[i].iov_base, memory + (address - BASE), to[i].iov_len);
	}
	return true;
}

static void match(const struct gp_python_frame *frame, uint32_t code)
{
	uint64_t words[GP_REGISTER_COUNT] = { frame->address, gp_codes_at(&codes, code)->bytecode };
	struct gp_python_evidence evidence = { .low = frame->anchor,
					       .high = frame->anchor + 0x100,
					       .registers = words,
					       .register_count = 2 + moment.after % 2,
					       .words = words,
					       .word_count = 3,
					       .is_surely_evaluator = true };
	gp_functions functions = { 0 };

	words[2] = words[1] + frame->offset + 2;
	if (gp_python_sightings_match(&sightings, &evidence, &moment, &functions) &&
	    !functions.items[functions.count - 1])
		abort();
	gp_vec_free(&functions);
}

static bool take(void *context, enum gp_python_message type, const void *body, size_t size_bytes)
{
	const struct gp_python_stack *stack = body;

	(void)context;
	if (type == GP_MESSAGE_PYTHON_CODE) {
		gp_codes_add(&codes, body, size_bytes);
		return true;
	}
	moment.before = moment.after;
	moment.after = gp_python_sightings_add(&sightings, stack, moment.before);
	for (size_t i = 0; i < stack->count; i++) {
		uint32_t code = gp_codes_find(&codes, &stack->frames[i]);

		if (code && gp_codes_function(&codes, code, (uint32_t)stack->frames[i].offset)) {
			frames_named++;
			match(&stack->frames[i], code);
		}
	}
	return true;
}

/* A host can also send any bytes for code. */
static void take_as_code(const uint8_t *data, size_t size_bytes)
{
	struct gp_python_code *code = malloc(size_bytes);
	size_t count = codes.known.count;

	gp_codes_add(&codes, memcpy(code, data, size_bytes), size_bytes);
	if (codes.known.count > count)
		gp_codes_function(&codes, (uint32_t)codes.known.count, data[0]);
	free(code);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	static struct gp_python_reader reader;
	bool is_damaging = false;

	if (!size_bytes)
		return 0;

	struct gp_python_target target = { versions[data[0] % GP_COUNT(versions)].layout, RUNTIME, 8, 16,
					   24 };
	struct gp_python_port port = { &is_damaging, read_memory, take, data[0] & 64 };
	struct gp_python_thread thread = { .pthread = data[0] >> 7, .tid = 1, .stack_pointer = C_STACK };

	build(&target);
	memset(reader.sent_codes, 0, sizeof(reader.sent_codes));
	codes = (struct gp_codes){ .layout = &target.layout };
	sightings = (struct gp_python_sightings){ .codes = &codes };
	moment = (struct gp_python_moment){ .time_ns = data[0] & 32 };
	frames_named = 0;
	gp_python_read(&reader, &target, &port, &thread);
	if (frames_named != DEPTH)
		abort();
	pokes = data + 1;
	is_damaging = true;
	for (poke_count = (size_bytes - 1) / POKE_BYTES; poke_count;)
		gp_python_read(&reader, &target, &port, &thread);
	gp_python_read(&reader, &target, &port, &thread);
	take_as_code(data, size_bytes);
	gp_python_sightings_clear(&sightings);
	gp_codes_close(&codes);
	return 0;
}
