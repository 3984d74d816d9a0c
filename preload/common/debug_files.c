#include "gp_debug_files.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SYSTEM_FOLDER "/usr/lib/debug"

struct gp_build_id gp_build_id_of(Elf *elf)
{
	struct gp_build_id id = { "" };
	const void *bytes;
	ssize_t size_bytes = dwelf_elf_gnu_build_id(elf, &bytes);

	for (ssize_t i = 0; i < size_bytes && i < (ssize_t)sizeof(id.text) / 2; i++)
		snprintf(id.text + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
	return id;
}

__attribute__((format(printf, 2, 3))) static bool offer(const struct gp_debug_search *search,
							const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	return search->take(search->context, path);
}

static bool find_by_build_id(const struct gp_debug_search *search)
{
	const char *id = search->build_id, *folder = search->folder;
	const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");

	/* The ID may come from a recording, and becomes part of a path. */
	if (strlen(id) < 4 || id[strspn(id, "0123456789abcdef")])
		return false;
	if (folder && (offer(search, "%s/.build-id/%.2s/%s.debug", folder, id, id + 2) ||
		       offer(search, "%s/%s.debug", folder, basename(search->path)) ||
		       offer(search, "%s/%s", folder, basename(search->path))))
		return true;
	return offer(search, SYSTEM_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2) ||
	       (cache && offer(search, "%s/debuginfod_client/%s/debuginfo", cache, id)) ||
	       (home && offer(search, "%s/.cache/debuginfod_client/%s/debuginfo", home, id));
}

static bool find_by_link(const struct gp_debug_search *search)
{
	const char *path = search->path, *link = search->link;
	int length = (int)(basename(path) - path);

	return link && (offer(search, "%.*s%s", length, path, link) ||
			offer(search, "%.*s.debug/%s", length, path, link) ||
			offer(search, SYSTEM_FOLDER "%.*s%s", length, path, link));
}

bool gp_debug_file_find(const struct gp_debug_search *search)
{
	return find_by_build_id(search) || find_by_link(search);
}
