#include "render/html/page.h"

#include <stdbool.h>
#include <string.h>

#include "base/message.h"

#define DATA_TAG "<script id=\"data\" type=\"application/json\">"
#define DUMP_FLAGS (JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(12))

static const unsigned char template[] = {
#include "page.html.inc"
	0
};

struct sink {
	FILE *out; /* NULL to measure */
	size_t size_bytes;
};

static void put(struct sink *sink, const char *bytes, size_t size_bytes)
{
	if (sink->out)
		fwrite(bytes, 1, size_bytes, sink->out);
	sink->size_bytes += size_bytes;
}

/* Only "</" and "<!" mean anything to HTML inside a script. C++ names are full of other angle brackets,
 * which would take six times the room if escaped. */
static int put_escaped(const char *bytes, size_t size_bytes, void *sink)
{
	static const char escape[] = "\\u003c";
	const char *end = bytes + size_bytes;

	for (const char *bracket; (bracket = memchr(bytes, '<', end - bytes)); bytes = bracket + 1) {
		bool is_markup = bracket + 1 == end || bracket[1] == '/' || bracket[1] == '!';

		put(sink, bytes, bracket - bytes + !is_markup);
		if (is_markup)
			put(sink, escape, strlen(escape));
	}
	put(sink, bytes, end - bytes);
	return 0;
}

size_t gp_page_size_bytes(const json_t *value)
{
	struct sink sink = { 0 };

	json_dump_callback(value, put_escaped, &sink, DUMP_FLAGS);
	return sink.size_bytes;
}

static json_t *first_items(const json_t *list, size_t size_bytes)
{
	json_t *first = json_array();
	size_t used_bytes = 1;

	for (size_t i = 0; i < json_array_size(list); i++) {
		used_bytes += gp_page_size_bytes(json_array_get(list, i)) + 1;
		if (used_bytes > size_bytes)
			break;
		if (json_array_append(first, json_array_get(list, i))) {
			json_decref(first);
			return NULL;
		}
	}
	return first;
}

static json_t *cut_lists(json_t *object, const char *outer, size_t list_bytes, json_t *omitted)
{
	json_t *cut = json_object();
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value) {
		char path[128];

		snprintf(path, sizeof(path), "%s%s%s", outer, *outer ? "." : "", key);

		json_t *kept = json_is_array(value)    ? first_items(value, list_bytes)
			       : json_is_object(value) ? cut_lists(value, path, list_bytes, omitted)
						       : json_incref(value);
		size_t lost = json_array_size(value) - json_array_size(kept);

		if (json_object_set_new(cut, key, kept) ||
		    (lost && json_object_set_new(omitted, path, json_integer((json_int_t)lost)))) {
			json_decref(cut);
			return NULL;
		}
	}
	return cut;
}

json_t *gp_page_fit_lists(json_t *object, size_t size_bytes, json_t *omitted)
{
	for (size_t list_bytes = size_bytes;; list_bytes = list_bytes * 2 / 3) {
		json_object_clear(omitted);

		json_t *cut = cut_lists(object, "", list_bytes, omitted);

		if (!list_bytes || gp_page_size_bytes(cut) <= size_bytes)
			return cut;
		json_decref(cut);
	}
}

int gp_page_write(json_t *data, FILE *out)
{
	if (!data)
		return gp_fail_memory();

	const char *text = (const char *)template;
	const char *rest = strstr(text, DATA_TAG) + strlen(DATA_TAG);

	fwrite(text, 1, rest - text, out);
	int err = json_dump_callback(data, put_escaped, &(struct sink){ .out = out }, DUMP_FLAGS);

	fputs(rest, out);
	json_decref(data);
	return err ? gp_fail_memory() : 0;
}
