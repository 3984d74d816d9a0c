/* Tells which code object each frame runs, and sends those that are new. */
#include "gp_containers.h"
#include "gp_python.h"

#define INSTRUCTION_BYTES 2
/* An immortal object's, and whatever older extensions have added to it. */
#define LARGEST_COUNT (UINT32_MAX + (UINT64_C(1) << 20))

/* A field of an object whose head has been read; it may be shorter than a word. */
static uint64_t field(const uint64_t *head, uint16_t offset)
{
	return head[offset % GP_PYTHON_HEAD_BYTES / 8] >> offset % 8 * 8;
}

size_t gp_python_head_bytes(const struct gp_python_layout *layout)
{
	uint16_t last =
		layout->code_lines > layout->code_bytecode ? layout->code_lines : layout->code_bytecode - 8;

	return last % GP_PYTHON_HEAD_BYTES / 8 * 8 + 8;
}

/* Addresses are used again as soon as an object is freed, so the key is made of all that names it. */
static uint64_t key_of(const struct gp_python_layout *layout, uint64_t address, const uint64_t *head)
{
	const uint64_t words[] = { address,
				   field(head, layout->object_type),
				   field(head, layout->code_name),
				   field(head, layout->code_file),
				   field(head, layout->code_lines),
				   (uint32_t)field(head, layout->code_first_line),
				   layout->code_version ? (uint32_t)field(head, layout->code_version) : 0,
				   field(head,
					 layout->minor == 10 ? layout->code_bytecode : layout->object_size) };
	uint64_t key = 0;

	for (size_t i = 0; i < GP_COUNT(words); i++) {
		key = (key ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
		key ^= key >> 32;
	}
	return key;
}

/* Returns where in the object the characters are, or 0 if it is no plain string. */
static size_t measure_text(const struct gp_python_target *target, const uint64_t *head,
			   struct gp_python_text *text)
{
	const struct gp_python_layout *layout = &target->layout;
	uint64_t state = field(head, layout->text_state), length = field(head, layout->text_length);
	uint16_t width = layout->text_width_unit ? state / layout->text_width_unit % 8 : 0;

	if (field(head, layout->object_type) != target->text_type || !(state & layout->text_is_compact) ||
	    (width != 1 && width != 2 && width != 4))
		return 0;
	*text = (struct gp_python_text){ length < GP_PYTHON_MOST_CHARACTERS ? length
									    : GP_PYTHON_MOST_CHARACTERS,
					 width };
	return state & layout->text_is_ascii ? layout->text_ascii_data : layout->text_data;
}

/* Returns where the next part goes, or NULL. A subclass of str, which a file's name can be, is left empty. */
static uint8_t *copy_text(const struct gp_python_reader *reader, uint64_t address,
			  struct gp_python_text *text, uint8_t *to)
{
	uint64_t head[GP_PYTHON_HEAD_BYTES / 8];

	*text = (struct gp_python_text){ 0, 1 };
	if (!to || !gp_python_fetch(reader, head, address, reader->target->layout.text_ascii_data))
		return NULL;

	size_t data = measure_text(reader->target, head, text);
	size_t size_bytes = gp_python_padded((size_t)text->length * text->width_bytes);

	return !size_bytes || gp_python_fetch(reader, to, address + data, size_bytes) ? to + size_bytes
										      : NULL;
}

static bool measure_bytes(const struct gp_python_reader *reader, uint64_t address, uint64_t *size_bytes)
{
	const struct gp_python_layout *layout = &reader->target->layout;
	uint64_t head[GP_PYTHON_HEAD_BYTES / 8];

	if (!gp_python_fetch(reader, head, address, layout->bytes_data))
		return false;
	*size_bytes = field(head, layout->object_size);
	return field(head, layout->object_type) == reader->target->bytes_type;
}

static uint64_t bytecode_of(const struct gp_python_layout *layout, uint64_t address, const uint64_t *head)
{
	return layout->minor == 10 ? field(head, layout->code_bytecode) + layout->bytes_data
				   : address + layout->code_bytecode;
}

/* A live object begins with a count, and from 3.14 with flags; a freed one with 0 or the allocator's link. */
bool gp_python_code_is_alive(const struct gp_python_layout *layout, const struct gp_python_code *code,
			     const uint64_t *head)
{
	return head[0] && (layout->minor > 13 || head[0] <= LARGEST_COUNT) &&
	       key_of(layout, code->address, head) == code->head_key;
}

static bool send_code(struct gp_python_reader *reader, uint64_t address, const uint64_t *head, uint64_t key)
{
	const struct gp_python_layout *layout = &reader->target->layout;
	struct gp_python_code *code = (struct gp_python_code *)reader->code;
	uint64_t lines = field(head, layout->code_lines), again[GP_PYTHON_HEAD_BYTES / 8];
	uint64_t bytecode_bytes = field(head, layout->object_size) * INSTRUCTION_BYTES;
	uint8_t *end = copy_text(reader, field(head, layout->code_name), &code->name, code->data);

	end = copy_text(reader, field(head, layout->code_file), &code->file, end);
	if (!end || !code->name.length || !measure_bytes(reader, lines, &code->lines_bytes) ||
	    (layout->minor == 10 &&
	     !measure_bytes(reader, field(head, layout->code_bytecode), &bytecode_bytes)) ||
	    bytecode_bytes > GP_PYTHON_MOST_BYTECODE_BYTES)
		return false;

	size_t head_bytes = (size_t)(end - (uint8_t *)code);

	if (code->lines_bytes > sizeof(reader->code) - head_bytes)
		code->lines_bytes = sizeof(reader->code) - head_bytes;
	code->key = key;
	code->address = address;
	code->head_key = key_of(layout, address, head);
	code->bytecode = bytecode_of(layout, address, head);
	code->bytecode_bytes = (uint32_t)bytecode_bytes;
	code->first_line = (int32_t)field(head, layout->code_first_line);
	return gp_python_fetch(reader, end, lines + layout->bytes_data,
			       gp_python_padded(code->lines_bytes)) &&
	       gp_python_fetch(reader, again, address, gp_python_head_bytes(layout)) &&
	       gp_python_code_is_alive(layout, code, again) &&
	       reader->port->send(reader->port->context, GP_MESSAGE_PYTHON_CODE, code,
				  head_bytes + gp_python_padded(code->lines_bytes));
}

static bool add_piece(struct gp_python_reader *reader, size_t index, uint64_t *to, uint64_t address,
		      size_t size_bytes)
{
	reader->to[index] = (struct iovec){ to, size_bytes };
	reader->from[index] = (struct iovec){ (void *)(uintptr_t)address, size_bytes };
	return address % 8 == 0;
}

/* Before 3.12 code has no serial number, and code made in a loop can take the same addresses for itself and
 * for its names. The start of each name then goes into the key. */
static bool hash_texts(struct gp_python_reader *reader, size_t count, uint64_t *keys)
{
	const struct gp_python_layout *layout = &reader->target->layout;

	for (size_t i = 0; i < 2 * count; i++) {
		uint64_t address = field(reader->heads[i / 2], i % 2 ? layout->code_file : layout->code_name);
		size_t left_bytes = GP_PYTHON_PAGE_BYTES - address % GP_PYTHON_PAGE_BYTES;

		if (left_bytes < layout->text_ascii_data + 8U)
			left_bytes = layout->text_ascii_data + 8U;
		if (!add_piece(reader, i, reader->heads[GP_PYTHON_BATCH + i], address,
			       left_bytes < GP_PYTHON_HEAD_BYTES ? left_bytes : GP_PYTHON_HEAD_BYTES))
			return false;
	}
	if (!reader->port->read(reader->port->context, reader->to, reader->from, 2 * count))
		return false;
	for (size_t i = 0; i < 2 * count; i++) {
		const uint64_t *head = reader->heads[GP_PYTHON_BATCH + i];
		struct gp_python_text text = { 0 };
		size_t data = measure_text(reader->target, head, &text);
		size_t size_bytes = (size_t)text.length * text.width_bytes;
		size_t read_bytes = data < reader->to[i].iov_len ? reader->to[i].iov_len - data : 0;

		keys[i / 2] = keys[i / 2] * 31 + size_bytes +
			      gp_hash((const uint8_t *)head + data,
				      size_bytes < read_bytes ? size_bytes : read_bytes);
	}
	return true;
}

static bool add_frame(struct gp_python_reader *reader, const struct gp_python_raw_frame *raw,
		      const uint64_t *head, uint64_t key, struct gp_python_stack *stack)
{
	const struct gp_python_layout *layout = &reader->target->layout;
	uint64_t *sent = &reader->sent_codes[key % GP_PYTHON_SENT_CODES];
	bool is_on_heap = layout->minor == 10 || raw->owner == layout->generator_owner;
	uint64_t address = layout->minor == 10 ? raw->code : is_on_heap ? 0 : raw->address;
	int64_t offset = layout->minor == 10
				 ? (int64_t)(int32_t)raw->instruction * INSTRUCTION_BYTES
				 : (int64_t)(raw->instruction - bytecode_of(layout, raw->code, head));

	if (field(head, layout->object_type) != reader->target->code_type || offset < -INSTRUCTION_BYTES)
		return false;
	/* As in a traceback: a frame that has not begun, or one of the interpreter's own, is none. */
	if (!is_on_heap &&
	    offset < (int64_t)(int32_t)field(head, layout->code_first_traceable) * INSTRUCTION_BYTES)
		return true;
	if (*sent != key && !send_code(reader, raw->code, head, key))
		return false;
	*sent = key;
	stack->frames[stack->count++] =
		(struct gp_python_frame){ raw->anchor, address, key, offset < 0 ? 0 : (uint64_t)offset };
	return true;
}

/* One system call reads a batch of code objects. */
static bool read_batch(struct gp_python_reader *reader, const uint64_t *codes, size_t count, uint64_t *keys)
{
	const struct gp_python_layout *layout = &reader->target->layout;

	for (size_t i = 0; i < count; i++)
		if (!add_piece(reader, i, reader->heads[i], codes[i], gp_python_head_bytes(layout)))
			return false;
	if (count && !reader->port->read(reader->port->context, reader->to, reader->from, count))
		return false;
	for (size_t i = 0; i < count; i++)
		keys[i] = key_of(layout, codes[i], reader->heads[i]);
	return !count || layout->code_version || hash_texts(reader, count, keys);
}

static size_t place_of(const uint64_t *codes, size_t count, uint64_t code)
{
	size_t place = 0;

	while (place < count && codes[place] != code)
		place++;
	return place;
}

/* Imports and nested modules repeat a few functions, which a batch holds once. */
bool gp_python_identify(struct gp_python_reader *reader, const struct gp_python_raw_frame *walk, size_t count,
			struct gp_python_stack *stack)
{
	for (size_t next = 0, end = 0; next < count;) {
		uint64_t codes[GP_PYTHON_BATCH], keys[GP_PYTHON_BATCH];
		size_t held = 0;

		for (; end < count && held < GP_PYTHON_BATCH; end++)
			if (walk[end].code && place_of(codes, held, walk[end].code) == held)
				codes[held++] = walk[end].code;
		if (!read_batch(reader, codes, held, keys))
			return false;
		for (; next < end; next++) {
			size_t place = place_of(codes, held, walk[next].code);

			if (place < held && !add_frame(reader, &walk[next], reader->heads[place],
						       keys[place] | UINT64_C(1) << 63, stack))
				return false;
		}
	}
	return true;
}
