#include "read/text/lines.h"

#include <ctype.h>
#include <iconv.h>

#include "gp_format.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

char *gp_trim(char *text)
{
	char *start = gp_skip_blanks(text);
	char *end = start + strlen(start);

	while (end > start && isspace((unsigned char)end[-1]))
		end--;
	*end = '\0';
	return start;
}

char *gp_scan_integer(const char *text, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)*text))
		return NULL;
	errno = 0;
	*value = strtoull(text, &end, 10);
	return errno ? NULL : end;
}

char *gp_scan_decimal(const char *text, double *value)
{
	uint64_t whole;
	char *at = gp_scan_integer(text, &whole);
	double fraction = 0, divisor = 1;

	if (!at)
		return NULL;
	if ((*at == '.' || *at == ',') && isdigit((unsigned char)at[1]))
		for (at++; isdigit((unsigned char)*at); at++)
			if (divisor < 1e18) {
				fraction = fraction * 10 + (*at - '0');
				divisor *= 10;
			}
	*value = (double)whole + fraction / divisor;
	return at;
}

char *gp_scan_percent(const char *text, double *value)
{
	char *end = gp_scan_decimal(text, value);

	if (end && *end == ' ')
		end++;
	return end && *end == '%' ? end + 1 : NULL;
}

/* PowerShell's > writes UTF-16. Its first line is in the buffer. */
static int convert_utf16(struct gp_lines *lines, size_t first_bytes)
{
	char *raw = NULL;
	size_t raw_bytes = 0;
	FILE *copy = open_memstream(&raw, &raw_bytes);

	if (!copy)
		return gp_fail_memory();
	fwrite(lines->buffer, 1, first_bytes, copy);
	for (int byte; (byte = getc(lines->file)) != EOF;)
		putc(byte, copy);

	size_t room_bytes = fclose(copy) ? 0 : 2 * raw_bytes + 1;
	char *in = raw;
	char *out = lines->converted_text = room_bytes ? malloc(room_bytes) : NULL;
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	bool can_convert = (intptr_t)converter != -1;
	int err = ferror(lines->file) ? gp_fail("cannot read all of %s", lines->name)
		  : out		      ? 0
				      : gp_fail_memory();

	if (!err && (!can_convert || iconv(converter, &in, &raw_bytes, &out, &room_bytes) == (size_t)-1))
		err = gp_fail_at(lines, 1, "cannot decode this UTF-16 text; save it as UTF-8");
	if (!err) {
		*out++ = '\n';
		lines->converted = fmemopen(lines->converted_text, out - lines->converted_text, "r");
		err = lines->converted ? 0 : gp_fail_memory();
	}
	if (can_convert)
		iconv_close(converter);
	free(raw);
	return err;
}

static int check_text(const struct gp_lines *lines, size_t size_bytes)
{
	size_t number = lines->read_count + 1;

	if (number == 1 && gp_after_prefix(lines->buffer, GP_FILE_MAGIC))
		return gp_fail_at(lines, 1,
				  "a recording that is compressed or piped; give it as a plain file");
	if (memchr(lines->buffer, '\0', size_bytes))
		return gp_fail_at(lines, number, "a NUL byte, so this is no text; check the path");
	return 0;
}

static int fill_buffer(struct gp_lines *lines)
{
	FILE *file = lines->converted ? lines->converted : lines->file;
	ssize_t size_bytes = getline(&lines->buffer, &lines->buffer_bytes, file);

	if (ferror(file))
		return errno == GP_READ_HAS_SAID_WHY
			       ? -EIO
			       : gp_fail("cannot read %s: %s", lines->name, strerror(errno));
	if (size_bytes < 0)
		return feof(file) ? 0 : gp_fail_memory();

	bool is_utf16 =
		!lines->read_count && !lines->converted &&
		(gp_after_prefix(lines->buffer, "\xff\xfe") || gp_after_prefix(lines->buffer, "\xfe\xff"));
	int err = is_utf16 ? convert_utf16(lines, size_bytes) : check_text(lines, size_bytes);

	if (err)
		return err;
	lines->rest = is_utf16 ? NULL : lines->buffer;
	return 1;
}

static char *cut_line(struct gp_lines *lines)
{
	char *text = lines->rest;
	char *end = text + strcspn(text, "\r\n");

	lines->rest = end[strspn(end, "\r\n")] ? end + 1 : NULL;
	*end = '\0';
	lines->read_count++;
	return text;
}

static void remove_decoration(char *text)
{
	char *out = strpbrk(text, "\033\xc2\xef");

	if (!out)
		return;
	for (const char *in = out; *in;) {
		size_t colour_bytes = gp_after_prefix(in, "\033[") ? 2 + strspn(in + 2, "0123456789;") : 0;

		if (colour_bytes && in[colour_bytes] == 'm') {
			in += colour_bytes + 1;
		} else if (gp_after_prefix(in, BYTE_ORDER_MARK)) {
			in += strlen(BYTE_ORDER_MARK);
		} else if (gp_after_prefix(in, NO_BREAK_SPACE)) {
			in += strlen(NO_BREAK_SPACE);
			*out++ = ' ';
		} else {
			*out++ = *in++;
		}
	}
	*out = '\0';
}

static bool is_fence(const char *text)
{
	return (gp_after_prefix(text, "```") || gp_after_prefix(text, "~~~")) && !strpbrk(text, ";%");
}

int gp_lines_next(struct gp_lines *lines)
{
	if (lines->replayed_count < lines->kept.count) {
		lines->line = lines->kept.items[lines->replayed_count++];
		return 1;
	}
	for (bool follows_blank = !lines->read_count;; follows_blank = true) {
		while (!lines->rest) {
			int filled = fill_buffer(lines);

			if (filled <= 0)
				return filled;
		}
		char *whole = cut_line(lines);

		remove_decoration(whole);

		char *text = gp_trim(whole);

		if (*text && !is_fence(text)) {
			lines->line = (struct gp_line){ text, text - whole, lines->read_count, follows_blank,
							memchr(whole, '\t', text - whole) };
			return 1;
		}
	}
}

int gp_lines_keep(struct gp_lines *lines)
{
	char *text = strdup(lines->line.text);
	struct gp_line *line = text ? gp_vec_push(&lines->kept) : NULL;

	if (!line) {
		free(text);
		return gp_fail_memory();
	}
	*line = lines->line;
	line->text = text;
	lines->replayed_count = lines->kept.count;
	return 0;
}

void gp_lines_replay(struct gp_lines *lines)
{
	lines->replayed_count = 0;
}

void gp_lines_free(struct gp_lines *lines)
{
	gp_each(line, &lines->kept)
		free(line->text);
	gp_vec_free(&lines->kept);
	if (lines->converted)
		fclose(lines->converted);
	free(lines->converted_text);
	free(lines->buffer);
}
