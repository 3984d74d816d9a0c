/* What the host and the collector share about a CPython interpreter. */
#ifndef GP_CHANNEL_PYTHON_H
#define GP_CHANNEL_PYTHON_H
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum gp_python_message {
	GP_MESSAGE_PYTHON_CODE = 0x400,
	GP_MESSAGE_PYTHON_STACK,
};

/* Offsets in CPython's structures, and a few constants. scripts/python-layouts says what each one is. */
struct gp_python_layout {
	uint16_t minor;
	uint16_t runtime_interpreters, interpreter_next, interpreter_threads;
	uint16_t thread_next, thread_id, thread_native_id, thread_serial, thread_frame, thread_cframe;
	uint16_t root_cframe, cframe_previous, cframe_frame;
	uint16_t frame_previous, frame_code, frame_instruction, frame_owner;
	uint16_t code_tags, entry_owner, generator_owner;
	uint16_t code_name, code_file, code_lines, code_first_line, code_version, code_first_traceable;
	uint16_t code_bytecode;
	uint16_t object_type, object_size, bytes_data;
	uint16_t text_length, text_state, text_ascii_data, text_data;
	uint16_t text_width_unit, text_is_compact, text_is_ascii;
};

/* One process's interpreter. */
struct gp_python_target {
	struct gp_python_layout layout;
	uint64_t runtime;
	uint64_t code_type;
	uint64_t text_type;
	uint64_t bytes_type;
};

struct gp_shared_process_python {
	bool is_wanted;		     /* set by the collector before the host goes on */
	_Atomic uint32_t is_present; /* the host has seen an interpreter, and waits to be told of it */
	_Atomic uint32_t has_target; /* the collector has written target, which it never reads */
	struct gp_python_target target;
};

struct gp_python_text {
	uint16_t length;
	uint16_t width_bytes; /* of each character: 1, 2 or 4 */
};

/* A code object, before the first stack that has it. It may be freed before anyone else could read it. */
struct gp_python_code {
	uint64_t key; /* tells it from any other that had its address */
	uint64_t address;
	uint64_t head_key; /* of the object alone, without what it points to */
	uint64_t bytecode;
	uint32_t bytecode_bytes;
	int32_t first_line;
	struct gp_python_text name;
	struct gp_python_text file;
	uint64_t lines_bytes;
	uint8_t data[]; /* the name, the file and the line table, each padded to 8 bytes */
};

struct gp_python_frame {
	uint64_t anchor; /* an address in the native frame of the evaluator that runs it */
	/* Which tells of its callers; 0 in a generator. In 3.10, where functions can share their bytecode, it
	 * is that of the code object. */
	uint64_t address;
	uint64_t code;	 /* the key */
	uint64_t offset; /* of its instruction in the bytecode */
};

enum gp_python_outcome {
	GP_PYTHON_WHOLE,
	GP_PYTHON_MOVED, /* inner frames changed while they were read, and are left out */
	GP_PYTHON_TORN,
	GP_PYTHON_UNREADABLE,
	GP_PYTHON_TOO_DEEP,
	GP_PYTHON_OUTCOME_COUNT
};

#define GP_PYTHON_MOST_FRAMES 2048U

/* From a host, these are the frames of the thread's next capture that has this stack pointer. */
struct gp_python_stack {
	uint64_t stack_pointer;
	uint32_t outcome;
	uint32_t count;
	struct gp_python_frame frames[]; /* innermost first */
};

#endif
