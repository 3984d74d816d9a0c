#include "base/strings.h"

#include <stdio.h>

/* The length of the printable character at the start of bytes, or 0 if there is none. */
static size_t printable_length(const unsigned char *bytes, size_t size_bytes)
{
	static const uint32_t lowest[] = { 0, 0, 0xa0, 0x800, 0x10000 };

	if (bytes[0] < 0x80)
		return bytes[0] >= 0x20 && bytes[0] != 0x7f;

	size_t length = bytes[0] >= 0xf8   ? 0
			: bytes[0] >= 0xf0 ? 4
			: bytes[0] >= 0xe0 ? 3
			: bytes[0] >= 0xc0 ? 2
					   : 0;

	if (!length || length > size_bytes)
		return 0;

	uint32_t code = bytes[0] & 0x7fU >> length;

	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3fU);
	}
	bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
	bool moves_text = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
	bool breaks_xml = code == 0xfffe || code == 0xffff;

	return code < lowest[length] || code > 0x10ffff || is_surrogate || moves_text || breaks_xml ? 0
												    : length;
}

char *gp_string_clean(const char *bytes, size_t size_bytes)
{
	size_t plain_bytes = 0;

	while (plain_bytes < size_bytes && bytes[plain_bytes] >= ' ' && bytes[plain_bytes] <= '~')
		plain_bytes++;
	if (plain_bytes == size_bytes)
		return strndup(bytes, size_bytes);

	char *clean = malloc(size_bytes * 4 + 1);
	size_t used = 0;

	if (!clean)
		return NULL;
	for (size_t at = 0; at < size_bytes;) {
		size_t length = printable_length((const unsigned char *)bytes + at, size_bytes - at);

		if (!length)
			used += (size_t)sprintf(clean + used, "\\x%02x", (unsigned char)bytes[at++]);
		for (; length; length--)
			clean[used++] = bytes[at++];
	}
	clean[used] = '\0';

	char *shrunk = realloc(clean, used + 1);

	return shrunk ? shrunk : clean;
}

const char *gp_strings_add(struct gp_strings *strings, const char *text)
{
	char *clean = gp_string_clean(text, strlen(text));

	if (!clean)
		return NULL;
	for (GP_KEY(&strings->stored) key = { gp_hash(clean, strlen(clean)), 0 };; key.collisions++) {
		struct gp_stored_string *stored = gp_table_get(&strings->stored, &key);

		if (stored && !stored->text)
			return stored->text = clean;
		if (!stored || !strcmp(stored->text, clean)) {
			free(clean);
			return stored ? stored->text : NULL;
		}
	}
}

const char *gp_strings_find(const struct gp_strings *strings, const char *text)
{
	for (GP_KEY(&strings->stored) key = { gp_hash(text, strlen(text)), 0 };; key.collisions++) {
		const struct gp_stored_string *stored = gp_table_find(&strings->stored, &key);

		if (!stored || !strcmp(stored->text, text))
			return stored ? stored->text : NULL;
	}
}

void gp_strings_free(struct gp_strings *strings)
{
	gp_each(stored, &strings->stored)
		free(stored->text);
	gp_table_free(&strings->stored);
}
