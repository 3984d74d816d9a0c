#include "sources/python/codes.h"

#include "gp_clock.h"
#include "gp_python.h"
#include "unwind/image.h"

/* A program that compiles code without end gets no more names past this. */
#define MOST_BYTES (128U << 20)
#define TEXT_BYTES (4 * GP_PYTHON_MOST_CHARACTERS + 1)

void gp_codes_close(struct gp_codes *codes)
{
	gp_each(known, &codes->known)
		free(known->code);
	gp_table_free(&codes->known);
	gp_table_free(&codes->places);
}

static size_t text_bytes(struct gp_python_text text)
{
	return gp_python_padded((size_t)text.length * text.width_bytes);
}

static bool is_sound(struct gp_python_text text)
{
	return text.length <= GP_PYTHON_MOST_CHARACTERS && text.width_bytes <= sizeof(uint32_t);
}

void gp_codes_add(struct gp_codes *codes, const struct gp_python_code *code, size_t size_bytes)
{
	if (size_bytes < sizeof(*code) || !is_sound(code->name) || !is_sound(code->file) ||
	    code->bytecode_bytes > GP_PYTHON_MOST_BYTECODE_BYTES || code->lines_bytes > size_bytes ||
	    sizeof(*code) + text_bytes(code->name) + text_bytes(code->file) + code->lines_bytes >
		    size_bytes ||
	    codes->size_bytes > MOST_BYTES || gp_table_find(&codes->known, &code->key))
		return;

	struct gp_python_code *copy = malloc(size_bytes);
	struct gp_known_code *known = copy ? gp_table_get(&codes->known, &code->key) : NULL;

	if (!known) {
		free(copy);
		return;
	}
	known->code = memcpy(copy, code, size_bytes);
	codes->size_bytes += size_bytes;
}

uint32_t gp_codes_find(const struct gp_codes *codes, const struct gp_python_frame *frame)
{
	const struct gp_known_code *known = gp_table_find(&codes->known, &frame->code);

	return known && frame->offset < known->code->bytecode_bytes
		       ? (uint32_t)(known - codes->known.items) + 1
		       : 0;
}

bool gp_codes_outlived(struct gp_codes *codes, uint32_t number, uint64_t time_ns)
{
	struct gp_known_code *known = &codes->known.items[number - 1];
	uint64_t head[GP_PYTHON_HEAD_BYTES / 8];

	if (known->alive_ns >= time_ns || known->is_gone)
		return known->alive_ns >= time_ns;

	uint64_t now_ns = gp_now_ns();

	known->is_gone = !gp_process_memory_read(codes->pid, known->code->address, head,
						 gp_python_head_bytes(codes->layout)) ||
			 !gp_python_code_is_alive(codes->layout, known->code, head);
	if (!known->is_gone)
		known->alive_ns = now_ns;
	return !known->is_gone;
}

/* As UTF-8. Python keeps the bytes of a file's name that are no UTF-8 as surrogates from U+DC80. */
static const char *decode(char to[TEXT_BYTES], const uint8_t *from, struct gp_python_text text)
{
	char *at = to;

	for (size_t i = 0; i < text.length; i++) {
		uint32_t character = 0;

		memcpy(&character, from + i * text.width_bytes, text.width_bytes);

		unsigned following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

		if (!following || (character >= 0xdc80 && character <= 0xdcff)) {
			*at++ = (char)character;
			continue;
		}
		*at++ = (char)(0xff80U >> following | character >> 6 * following);
		while (following--)
			*at++ = (char)(0x80 | (character >> 6 * following & 0x3f));
	}
	*at = '\0';
	return to;
}

/* In 3.10: pairs of a length in bytes and a change of line. -128 means no line. */
static int64_t line_from_pairs(const uint8_t *at, const uint8_t *end, int64_t line, uint32_t offset)
{
	for (uint64_t reached = 0; end - at >= 2; at += 2) {
		bool has_line = (int8_t)at[1] != INT8_MIN;

		line += has_line ? (int8_t)at[1] : 0;
		reached += at[0];
		if (offset < reached)
			return has_line ? line : 0;
	}
	return 0;
}

/* Six bits to a byte, the lowest first, with the sign in the lowest of all. */
static int64_t signed_varint(const uint8_t *at, const uint8_t *end)
{
	uint64_t value = 0;

	for (unsigned shift = 0; at < end && shift < 36; shift += 6) {
		value |= (uint64_t)(*at & 63) << shift;
		if (!(*at++ & 64))
			break;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

enum location_form {
	SAME_LINE = 10, /* the next two add 1 and 2 */
	WITHOUT_COLUMNS = 13,
	NO_LOCATION = 15
};

/* From 3.11: an entry's first byte alone has the top bit, over a form and a length in instructions. */
static int64_t line_from_locations(const uint8_t *at, const uint8_t *end, int64_t line, uint32_t offset)
{
	for (uint64_t reached = 0; at < end; at++) {
		unsigned form = *at >> 3 & 15;

		if (!(*at & 128))
			continue;
		if (form >= SAME_LINE && form != NO_LOCATION)
			line += form < WITHOUT_COLUMNS ? form - SAME_LINE : signed_varint(at + 1, end);
		reached += (uint64_t)((*at & 7) + 1) * 2;
		if (offset < reached)
			return form == NO_LOCATION ? 0 : line;
	}
	return 0;
}

gp_id gp_codes_function(struct gp_codes *codes, uint32_t number, uint32_t offset)
{
	struct gp_code_place *place =
		gp_table_get(&codes->places, &(GP_KEY(&codes->places)){ number, offset });

	if (!place || place->function)
		return place ? place->function : 0;

	const struct gp_python_code *code = gp_codes_at(codes, number);
	const uint8_t *file = code->data + text_bytes(code->name), *lines = file + text_bytes(code->file);
	int64_t line = (codes->layout->minor == 10 ? line_from_pairs : line_from_locations)(
		lines, lines + code->lines_bytes, code->first_line, offset);
	char text[TEXT_BYTES];
	gp_id function = gp_writer_function(codes->writer, decode(text, code->data, code->name), 0, 0,
					    GP_FUNCTION_PYTHON);

	return place->function =
		       gp_writer_function_at(codes->writer, function, decode(text, file, code->file),
					     line > 0 && line <= INT32_MAX ? (uint32_t)line : 0);
}
